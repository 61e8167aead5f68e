"""Corrects gunicorn, which functions-framework starts with no way to configure it."""

import os
import socket
import time
from contextlib import suppress
from typing import Any

from gunicorn.workers.gthread import ThreadWorker

from podmend.cluster import shutdown

_SECONDS_TO_SEND = 10


def correct() -> None:
    """Before the server starts."""
    # Threads start only as needed. With one for each connection that it accepts, /healthz never queues.
    os.environ.setdefault("THREADS", "1000")
    handle, notify, handle_exit = ThreadWorker.handle, ThreadWorker.notify, ThreadWorker.handle_exit
    deadlines: dict[socket.socket, float] = {}

    def handle_in_time(worker: Any, connection: Any) -> Any:
        deadlines[connection.sock] = time.monotonic() + _SECONDS_TO_SEND
        keep = handle(worker, connection)
        late = deadlines.pop(connection.sock, None) is None
        if late or not keep:
            # Otherwise the main thread would wait for each stalled client in turn, as it closes their connections.
            _stop_reading(connection.sock)
        return False if late else keep

    def notify_and_end_stalls(worker: Any) -> None:
        """gunicorn waits for a request for ever. One that has arrived whole still gets its answer."""
        now = time.monotonic()
        for sock, deadline in deadlines.copy().items():
            if deadline < now:
                deadlines.pop(sock, None)
                _stop_reading(sock)
        notify(worker)

    def stop_and_exit(worker: Any, *arguments: object) -> None:
        shutdown.begin()
        handle_exit(worker, *arguments)

    ThreadWorker.handle, ThreadWorker.notify, ThreadWorker.handle_exit = (
        handle_in_time,
        notify_and_end_stalls,
        stop_and_exit,
    )


def _stop_reading(sock: socket.socket) -> None:
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RD)

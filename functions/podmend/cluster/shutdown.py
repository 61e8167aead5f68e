"""After SIGTERM no call starts but those that release a Lease or tell of what was done, and the process soon ends."""

import os
import threading

STOPPING = threading.Event()
_SECONDS = 9


def begin(status: int = 0) -> None:
    if not STOPPING.is_set():
        STOPPING.set()
        timer = threading.Timer(_SECONDS, os._exit, [status])
        timer.daemon = True
        timer.start()

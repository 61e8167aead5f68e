"""Asks a pod whether it is idle.

Whoever may edit a resource chooses the port and the path. So the request is a bare GET to the pod's own address: it has
no credential, takes no proxy and follows no redirect. Of the answer, one bit is kept.
"""

import json
import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from ipaddress import ip_address
from urllib.parse import quote

from podmend.model.idle import AskIdle

_SECONDS = 2
_MOST_BYTES = 64 * 1024
_APPLICATIONS = "/api/v1/applications"


def is_idle(question: AskIdle) -> bool | None:
    try:
        if question.path is not None:
            return 200 <= _get(question, question.path, 0)[0] < 300
        return _spark_is_idle(question)
    except (OSError, HTTPException, ValueError, LookupError, TypeError, RecursionError):
        return None


def _spark_is_idle(question: AskIdle) -> bool | None:
    """A driver's UI lists one application, its own. The list of its running jobs may be too long to read whole."""
    (application,) = json.loads(_get(question, _APPLICATIONS, _MOST_BYTES)[1])
    jobs = f"{_APPLICATIONS}/{quote(application['id'], safe='')}/jobs?status=running"
    status, body = _get(question, jobs, _MOST_BYTES)
    return {b"[]": True, b"[{": False}.get(b"".join(body.split())[:2]) if status == 200 else None


def _get(question: AskIdle, path: str, at_most: int) -> tuple[int, bytes]:
    with closing(HTTPConnection(str(ip_address(question.address)), question.port, _SECONDS)) as connection:
        connection.connect()
        # The timeout is for each read, so an answer that trickles in needs a deadline as well.
        deadline = threading.Timer(_SECONDS, _cut, [connection.sock])
        deadline.start()
        try:
            connection.request("GET", path, headers={"User-Agent": "podmend"})
            with connection.getresponse() as answer:
                # read(at_most) would take all that comes after a negative chunk size.
                body = bytearray(at_most)
                return answer.status, bytes(body[: answer.readinto(body)]) if at_most else b""
        finally:
            deadline.cancel()


def _cut(sock: socket.socket) -> None:
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)

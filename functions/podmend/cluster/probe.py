"""Asks a pod whether it is idle.

Whoever may edit a resource chooses the port and the path. So the request is a bare GET to the pod's own address: it has
no credential, takes no proxy and follows no redirect. Of the answer, only its status and one bit are kept.
"""

import json
import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from ipaddress import ip_address
from urllib.parse import quote

from podmend.model.idle import AskIdle, Unclear

_SECONDS = 2
_MOST_BYTES = 64 * 1024
_MOST_THREAD_BYTES = 8 * 1024 * 1024
"""A thread takes about a kilobyte."""
_BUSY = (409, 423, 429, 503)
"""Conflict, Locked, Too Many Requests and Service Unavailable."""
_APPLICATIONS = "/api/v1/applications"
_STREAMING_THREADS = ("stream execution thread", "RecurringTimer - JobGenerator")
"""How Spark names the thread that drives a query of Structured Streaming, and the one that drives DStreams."""
_NO_ANSWER = (OSError, HTTPException, ValueError)


def is_idle(question: AskIdle) -> bool | Unclear | None:
    try:
        if question.path is None:
            return _spark_is_idle(question)
        status, _ = _get(question, question.path, 0)
    except _NO_ANSWER:
        return None
    if 200 <= status < 300:
        return True
    return False if status in _BUSY else Unclear(status)


def _spark_is_idle(question: AskIdle) -> bool | Unclear:
    """A driver's UI lists one application, its own."""
    status, body = _get(question, _APPLICATIONS, _MOST_BYTES)
    if status != 200:
        return Unclear(status)
    try:
        (application,) = json.loads(body)
        path = f"{_APPLICATIONS}/{quote(application['id'], safe='')}"
        no_job = _runs_no_job(question, path)
        return _runs_no_stream(question, path) if no_job is True else no_job
    except (*_NO_ANSWER, LookupError, TypeError, AttributeError, RecursionError):
        return Unclear()


def _runs_no_job(question: AskIdle, application: str) -> bool | Unclear:
    """The list of running jobs may be too long to read whole."""
    status, body = _get(question, f"{application}/jobs?status=running", _MOST_BYTES)
    if status != 200:
        return Unclear(status)
    jobs = b"".join(body.split())
    if jobs == b"[]":
        return True
    return False if jobs.startswith(b"[{") else Unclear()


def _runs_no_stream(question: AskIdle, application: str) -> bool | Unclear:
    """A streaming query runs no job between its batches, but has a thread in the driver from its start to its end.

    The REST API lists no queries. The UI's page of them is missing both before the first query and where it is turned
    off, so its absence proves nothing.
    """
    status, body = _get(question, f"{application}/executors/driver/threads", _MOST_THREAD_BYTES)
    if status != 200:
        return Unclear(status)
    threads = [thread["threadName"] for thread in json.loads(body)]
    if not threads:
        return Unclear()
    return not any(thread.startswith(_STREAMING_THREADS) for thread in threads)


def _get(question: AskIdle, path: str, at_most: int) -> tuple[int, bytes]:
    with closing(HTTPConnection(str(ip_address(question.address)), question.port, _SECONDS)) as connection:
        connection.connect()
        # The timeout is for each read, so an answer that trickles in needs a deadline as well.
        deadline = threading.Timer(_SECONDS, _cut, [connection.sock])
        deadline.start()
        try:
            connection.request("GET", path, headers={"User-Agent": "podmend"})
            with connection.getresponse() as answer:
                return answer.status, _start_of(answer, at_most)
        finally:
            deadline.cancel()


def _start_of(answer: HTTPResponse, at_most: int) -> bytes:
    # read(at_most) would take all that comes after a negative chunk size.
    body, piece = bytearray(), bytearray(_MOST_BYTES)
    while len(body) < at_most:
        length = answer.readinto(piece)
        if not length:
            break
        body += piece[:length]
    return bytes(body)


def _cut(sock: socket.socket) -> None:
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)

"""A loopback proxy before the real API server. It records calls, shifts the clock, and injects faults."""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from email.utils import format_datetime, parsedate_to_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3


@dataclass
class Call:
    method: str
    path: str
    body: bytes
    status: int = 0

    @property
    def writes(self):
        return self.method != "GET" and "dryRun" not in self.path and "accessreviews" not in self.path

    @property
    def evicts(self):
        return self.writes and "/eviction" in self.path

    def __repr__(self):
        return f"{self.method} {self.path.partition('/namespaces/')[2] or self.path} {self.status}"


class Proxy:
    """`fault` is asked before each call. It may block, and may name what to do instead of passing the call on."""

    def __init__(self, plane):
        self.calls, self.shift, self.fault, self.watches = [], timedelta(0), lambda call: None, set()
        self.retry_after, self.delay = 0, lambda call: 0
        self._upstream = urllib3.HTTPSConnectionPool(
            "127.0.0.1", plane.port, ca_certs=str(plane.certificate), maxsize=32, retries=False
        )
        handle = self._handle

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def relay(self):
                try:
                    handle(self)
                except (OSError, urllib3.exceptions.HTTPError):
                    self.close_connection = True

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, *_):
                pass  # A killed client resets its connections.

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def _handle(self, request):
        call = Call(request.command, request.path, request.rfile.read(int(request.headers.get("Content-Length", 0))))
        self.calls.append(call)
        fault = self.fault(call)
        time.sleep(self.delay(call))
        if fault in ("kill", "hang"):
            if fault == "hang":
                request.rfile.read(1)  # Until the client gives up.
            raise ConnectionError
        if isinstance(fault, int):
            call.status = fault
            return self._reply(request, fault, {"Retry-After": self.retry_after}, json.dumps({"code": fault}).encode())
        headers = {
            key: request.headers[key] for key in ("Authorization", "Accept", "Content-Type") if key in request.headers
        }
        watch = "watch=true" in call.path
        answer = self._upstream.urlopen(call.method, call.path, call.body or None, headers, preload_content=not watch)
        call.status = answer.status
        if fault == "drop":
            raise ConnectionError
        if watch and answer.status == 200:
            return self._stream(request, answer)
        kept = {key: answer.headers[key] for key in ("Content-Type", "Warning", "Retry-After") if key in answer.headers}
        kept["Date"] = format_datetime(parsedate_to_datetime(answer.headers["Date"]) + self.shift, usegmt=True)
        return self._reply(request, answer.status, kept, answer.data)

    @staticmethod
    def _reply(request, status, headers, body):
        head = "".join(f"{key}: {value}\r\n" for key, value in (headers | {"Content-Length": len(body)}).items())
        request.wfile.write(f"HTTP/1.1 {status} -\r\n{head}\r\n".encode() + body)

    def _stream(self, request, answer):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        self.watches.add(request.connection)
        try:
            for chunk in answer.stream():
                request.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            request.wfile.write(b"0\r\n\r\n")
        finally:
            self.watches.discard(request.connection)
            answer.close()

    def cut_watches(self):
        for connection in list(self.watches):
            self.watches.discard(connection)
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def expire_watches(self):
        """Ends each watch as the API server does when its version has been compacted."""
        gone = json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 410}}).encode() + b"\n"
        for connection in list(self.watches):
            self.watches.discard(connection)
            with suppress(OSError):
                connection.sendall(b"%x\r\n%s\r\n" % (len(gone), gone))

    def close(self):
        self.cut_watches()
        self._server.shutdown()
        self._server.server_close()

"""A server on loopback that answers the idle probe for a pod."""

import itertools
import json
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

from tests.support.tools import FIXTURES

RECORDED = {key: text.encode() for key, text in json.loads((FIXTURES / "spark-ui.json").read_text()).items()}
APPLICATIONS = "/api/v1/applications"
APPLICATION = f"{APPLICATIONS}/{json.loads(RECORDED['applications'])[0]['id']}"
JOBS, THREADS = f"{APPLICATION}/jobs?status=running", f"{APPLICATION}/executors/driver/threads"
STREAMING = json.loads((FIXTURES / "spark-streaming.json").read_text())


def answer(status, body=b"", header="Connection: close"):
    return [f"HTTP/1.1 {status} -\r\n{header}\r\n\r\n".encode() + body]


def spark(moment="no query yet"):
    """The answers of a real Spark Connect server at that moment."""
    return {
        APPLICATIONS: answer(200, RECORDED["applications"]),
        JOBS: answer(200, STREAMING[moment]["jobs"].encode()),
        THREADS: answer(200, json.dumps(STREAMING[moment]["threads"]).encode()),
    }


def endless(start, piece, pause=0):
    yield from start
    for each in itertools.repeat(piece):
        time.sleep(pause)
        yield each


class Workload(ThreadingTCPServer):
    """Sends the pieces that `answers` has for a path, and keeps the lines of each request."""

    daemon_threads = True

    def __init__(self):
        self.answers, self.requests, self.sent = {}, [], 0
        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_address[1]


class Handler(StreamRequestHandler):
    def handle(self):
        lines = [line.decode().strip() for line in itertools.takewhile(bytes.strip, self.rfile)]
        self.server.requests.append(lines)
        with suppress(OSError):
            for piece in self.server.answers.get(lines[0].split()[1], answer(404)):
                self.server.sent += self.wfile.write(piece)


@contextmanager
def serving():
    with Workload() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()

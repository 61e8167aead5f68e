"""A sink on loopback, where Knative's Broker would be."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from podmend.events.parse import parse


@contextmanager
def sink(status=lambda subject: 202):
    """Yields the variables that point a function at it, and the subjects of the events that it gets."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(parse(dict(self.headers), self.rfile.read(int(self.headers["Content-Length"]))).subject)
            self.send_response(status(received[-1]))
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield {"K_SINK": f"http://127.0.0.1:{server.server_port}"}, received
        server.shutdown()

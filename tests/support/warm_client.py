"""What runs in the place of a program that warm.py forks. It imports little, so that it starts at once."""

import json
import os
import signal
import socket
import sys

with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as fork:
    fork.connect(sys.argv[1])
    request = [sys.argv[2:], dict(os.environ), os.getcwd()]  # noqa: PTH109
    socket.send_fds(fork, [json.dumps(request).encode()], [0, 1, 2])
    for passed_on in (signal.SIGINT, signal.SIGTERM):
        signal.signal(passed_on, lambda number, _: fork.send(bytes([number])))
    status = int(fork.recv(8))
sys.exit(status if status >= 0 else 128 - status)

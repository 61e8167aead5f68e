"""Starts podmend's programs by forking a process that has imported them, since the imports take most of a second.

`programs()` is a folder with stand-ins for `podmend` and `functions-framework`. Each hands its arguments, variables,
folder and streams to a fork, passes signals on, and ends with the fork's status. A test of the process itself, such
as its memory, its limits or Python's own variables, must start the real program in `tools.BIN`.
"""

import atexit
import functools
import gc
import json
import os
import shlex
import signal
import socket
import sys
import threading
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

from podmend.local.processes import Processes, until

PROGRAMS = ("podmend", "functions-framework")
LOADED_LATE = ("podmend.events.web", "podmend.events.server", "podmend.events.relay", "functions_framework._http")


@functools.cache
def programs():
    processes = Processes()
    atexit.register(processes.__exit__)
    address = processes.folder / "socket"
    for program in PROGRAMS:
        client = [sys.executable, "-IS", Path(__file__).with_name("warm_client.py"), address, program]
        (processes.folder / program).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, client))} "$@"\n')
        (processes.folder / program).chmod(0o755)
    pid = processes.start("warm", [sys.executable, "-P", __file__, address])
    until(lambda: processes.check("warm", pid) or processes.log("warm").endswith("ready\n"), "the imports")
    return processes.folder


def fork_for_each_client(address):
    """Returns only in a fork, with its client's connection."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.bind(address)
        server.listen(64)
        print("ready", flush=True)
        while True:
            with server.accept()[0] as client:
                if not os.fork():
                    os.setsid()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    return client.dup()


def supervise(client, pid):
    def pass_signals_on():
        try:
            while number := client.recv(1):
                os.kill(pid, number[0])
        finally:
            os.killpg(0, signal.SIGKILL)  # The client has ended, or was killed.

    threading.Thread(target=pass_signals_on).start()
    client.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    threading.Event().wait()


def main(address):
    mains = {name: entry_points(group="console_scripts")[name].load() for name in PROGRAMS}
    for module in LOADED_LATE:
        import_module(module)
    gc.freeze()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts its background jobs with it ignored.
    with fork_for_each_client(address) as client:
        request, streams, *_ = socket.recv_fds(client, 2**20, 3)
        if pid := os.fork():
            for stream in streams:
                os.close(stream)
            supervise(client, pid)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv, environ, folder = json.loads(request)
    os.environ.clear()
    os.environ.update(environ)
    os.chdir(folder)
    # Python's own streams remember what kind of file they were opened on.
    sys.stdin, sys.stdout = open(0, closefd=False), open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    sys.exit(mains[sys.argv[0]]())


if __name__ == "__main__":
    main(sys.argv[1])

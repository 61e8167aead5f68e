"""Child processes and a scratch folder that never outlive this process, even if it is killed."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from podmend.model.errors import Unavailable

T = TypeVar("T")

# Reads process groups until the pipe closes, which the kernel does however its writer ends.
_WATCHDOG = 'for group in $(cat); do kill -9 "-$group"; done 2>/dev/null; rm -rf "$1" || { sleep 1; rm -rf "$1"; }'


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def until(condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise Unavailable(f"gave up after {seconds:.0f} s of waiting for {what}")
        time.sleep(0.03)
    return value


class Processes:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="podmend-"))
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._watchdog = subprocess.Popen(
            ["sh", "-c", _WATCHDOG, "sh", self.folder], stdin=subprocess.PIPE, bufsize=0, start_new_session=True
        )

    def start(self, name: str, command: Sequence[str | Path], environ: Mapping[str, str] | None = None) -> int:
        with (self.folder / f"{name}.log").open("ab") as log:
            child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environ, start_new_session=True
            )
        self._children[f"{name} {child.pid}"] = child
        assert self._watchdog.stdin
        self._watchdog.stdin.write(b"%d\n" % child.pid)
        return child.pid

    def kill(self, pid: int) -> None:
        """The child is reaped only at the end, so that no other process takes an ID which the watchdog holds."""
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def check(self, name: str, pid: int) -> None:
        if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            raise Unavailable(f"{name} stopped: {(self.log(name).strip().splitlines() or ['no output'])[-1]}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._watchdog.communicate()
        for child in self._children.values():
            child.wait()

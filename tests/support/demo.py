"""A real `podmend demo --keep`, and the second terminal that it asks for."""

import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from tests.support.tools import run, tools


@dataclass(frozen=True)
class Demo:
    pid: int
    printed: list[str]

    def shell(self, line):
        setup = "".join(each for each in self.printed if each.startswith(("export ", "cd ")))
        return run("sh", "-c", f'exec 2>&1\n{setup}export KUBECACHEDIR="$PWD/.kube"\n{line}')


@contextmanager
def kept_demo(podmend, **options):
    """It ends with SIGKILL."""
    environ = os.environ | {"PATH": f"{tools()}{os.pathsep}{os.environ['PATH']}"}
    with subprocess.Popen(
        [podmend, "demo", "--keep"], stdout=subprocess.PIPE, text=True, env=environ, **options
    ) as demo:
        try:
            lines = iter(demo.stdout.readline, "Ctrl-C stops it and cleans up.\n")
            yield Demo(demo.pid, [line for line in lines if line or pytest.fail("the demo has ended")])
        finally:
            demo.kill()

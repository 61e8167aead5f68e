"""What only a person at a terminal sees."""

import os
import pty
import subprocess
from contextlib import suppress

import pytest

from podmend.local.function import clean_environment
from tests.support import scenarios
from tests.support.tools import BIN
from tests.support.world import variables


def in_a_terminal(world, *words, typed):
    ours, theirs = pty.openpty()
    env = clean_environment(world.kubeconfig, variables(world.settings) | {"TERM": "xterm"})
    with os.fdopen(ours, "r+b", buffering=0) as terminal:
        process = subprocess.Popen([BIN / "podmend", *words], stdin=theirs, stdout=theirs, stderr=theirs, env=env)
        os.close(theirs)
        terminal.write(typed.encode())
        shown = b""
        with suppress(OSError):  # How a terminal says that its program has ended.
            while part := terminal.read(4096):
                shown += part
    return process.wait(), shown.decode()


@pytest.mark.parametrize(("typed", "code", "evictions"), [("n\n", 1, 0), ("y\n", 0, 2)])
def test_reconcile_shows_its_progress_and_asks_before_several_evictions(world, typed, code, evictions):
    for box in world.fleet(2):
        world.edit(box, scenarios.NEW)
    assert "Planning" not in world.cli("plan", "-n", world.ns).stderr
    ended, shown = in_a_terminal(world, "reconcile", "-n", world.ns, typed=typed)
    assert ("Planning" in shown, "2/2" in shown, "Evict the pods of these 2 resources?" in shown) == (True,) * 3, shown
    assert (ended, world.evictions) == (code, evictions)

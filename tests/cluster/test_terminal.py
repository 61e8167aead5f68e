"""What only a person at a terminal sees."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

import pytest

from podmend.local import samples
from podmend.local.function import clean_environment
from tests.support import scenarios
from tests.support.tools import BIN, run
from tests.support.world import variables


def in_a_terminal(world, *words, typed=""):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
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
    assert ("Planning" in shown, "2/2" in shown, "Restart or resize these 2 resources?" in shown) == (True,) * 3, shown
    assert (ended, world.evictions) == (code, evictions)


@pytest.mark.parametrize(("command", "question"), [("approve", "Approve these 2 restarts?"), ("rollout", "Start?")])
def test_a_command_shows_what_it_would_let_through_and_asks(world, command, question):
    for box in world.fleet(2):
        world.edit(box, scenarios.NEW)
    world.settings["mode"], start = "report", len(world.proxy.calls)
    ended, shown = in_a_terminal(world, command, "-n", world.ns, typed="n\n")
    assert (ended, "image changed" in shown.partition(question)[0], question in shown) == (1, True, True), shown
    assert not any(call.writes for call in world.proxy.calls[start:])


def test_tables_fit_eighty_columns_with_no_name_split(world):
    long = "notebook-of-the-quarterly-revenue-forecasting-team"
    world.edit(world.running(samples.sandbox(long), busy="true"), scenarios.NEW)
    for words in (["status"], ["plan", "-o", "wide"], ["explain", "sandbox", long]):
        _, shown = in_a_terminal(world, *words, "-n", world.ns)
        # What stands before the table is the context, and a progress bar.
        table = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", shown)
        table = table[re.search(r"NAMESPACE|sandbox/", table).start() :]
        assert (max(len(line.rstrip()) for line in table.splitlines()) <= 80, f"sandbox/{long}" in table) == (
            True,
            True,
        )


def test_bash_completes_commands_and_kinds():
    def completed(*words):
        call = f"COMP_WORDS=(podmend {' '.join(words)}); COMP_CWORD={len(words)}; _podmend_completion podmend"
        return run("bash", "-c", f'eval "$(podmend completion bash)"; {call}; echo "${{COMPREPLY[@]}}"').stdout.split()

    assert (completed("rol"), completed("status", "sand")) == (["rollout"], ["sandbox"])

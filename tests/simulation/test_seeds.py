"""podmend keeps its promises in each of the fixed seeds, and a seed is the same run in any process."""

import os
import subprocess
import sys

import pytest

from tests.simulation import planted
from tests.simulation.run import play

SEEDS = range(60)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_promise_holds(seed):
    result = play(seed)
    if result.violation:
        pytest.fail(result.story(), pytrace=False)


def test_a_seed_is_the_same_run_in_any_process():
    seeds = (86, 119, 156)
    script = f"from tests.simulation.run import play\nfor seed in {seeds}: print(play(seed).world.trace.fingerprint())"

    def in_another_process(hash_seed):
        environ = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-c", script], env=environ, text=True).split()

    here = [play(seed).world.trace.fingerprint() for seed in reversed(seeds)][::-1]
    assert in_another_process("1") == here
    assert in_another_process("2") == here


def test_a_planted_fault_is_found():
    assert planted.find("budget-ignored")


def test_a_fault_whose_function_is_gone_says_so(monkeypatch):
    monkeypatch.setitem(planted.PLANTS, "astray", planted.Plant("podmend.cluster.api:absent", print, ()))
    with pytest.raises(LookupError, match="absent is gone: aim astray at another function"):
        planted.find("astray")

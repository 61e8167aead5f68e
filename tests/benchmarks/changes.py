"""What the canary costs, beside `canary: false`."""

from contextlib import contextmanager

from tests.support import rollouts, scenarios
from tests.support.world import World


@contextmanager
def team(plane, canary):
    plane.account_token, plane.replacement_check = plane.token, "pod"
    with World(plane) as world:
        world.add(scenarios.config_map("podmend"))  # Or it would take the other benchmarks' home.
        world.stand_ins, world.settings["canary"] = scenarios.BOXES, canary
        yield world


def calls(plane, canary):
    with team(plane, canary) as world:
        return rollouts.calls_for_each_restart(world, replicas=1, size=40)


def rounds(plane, canary, size=200):
    """How often `min-ready` must pass, with the clock moved on, and a sweep's calls for the first round's waiters."""
    with team(plane, canary) as world:
        world.settings["min_ready"] = "1m"
        for box in world.fleet(size):
            world.edit(box, scenarios.NEW)
        for_waiters = []
        while world.evictions < size:
            world.sweep()
            world.settle()
            world.sweep()
            for_waiters.append(sum("/box-" in call.path for call in world.calls_of(world.sweep)))
            world.later(seconds=61)
        return len(for_waiters), for_waiters[0]


def canary(plane):
    ours, without = calls(plane, "true"), calls(plane, "false")
    yield f"{ours:.1f} calls for a restart beside {without:.1f}: {ours - without:+.1f} (target 3)"
    (ours, for_waiters), (without, _) = rounds(plane, "true"), rounds(plane, "false")
    yield f"{for_waiters} calls in a sweep for the 199 that wait for the canary (target 0)"
    yield f"200 pods take {ours} rounds of min-ready beside {without}: {ours - without:+} (target 4)"

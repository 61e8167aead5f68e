"""A fault at each API call in turn. `make soak` tries every pair of call and fault, and `make test` a few."""

import itertools
import os
import random

import pytest

from podmend.events.parse import ResourceEvent
from podmend.model.errors import PodmendError
from tests.support import scenarios
from tests.support.stream_scenarios import stream_rotation
from tests.support.world import World

FAULTS = ("kill", "drop", 429, 500, "hang")


def story(world, resources, index=None, fault=None):
    """Events, the operators' answers, and their events. Returns the calls made."""
    start, dead = len(world.proxy.calls), []

    def inject(call):
        if dead or len(world.proxy.calls) - start - 1 == index:
            if fault == "kill":
                dead.append(True)  # A killed invocation makes no further call.
            return fault
        return None

    settings = {"api_timeout": "400ms"} if fault == "hang" else {}
    world.proxy.fault = inject
    for minutes in (0, 0, 2):
        world.later(minutes=minutes)
        for resource in resources:
            try:
                world.send(ResourceEvent(world.ref(resource)), **settings)
            except PodmendError:
                assert index is not None
            dead.clear()
        world.settle()
    world.proxy.fault = lambda call: None
    return world.proxy.calls[start:]


def recover(world):
    """Sweeps, over a minute apart, until one finds nothing to do."""
    for _ in range(8):
        world.later(seconds=61)
        writes = world.writes_of(world.sweep)
        world.settle()
        if not writes:
            return
    raise AssertionError(f"the sweeps never end: {writes}")


@pytest.mark.parametrize("scenario", [*scenarios.ALL, stream_rotation])
def test_after_any_fault_the_sweeps_reach_the_clean_runs_end(plane, scenario):
    with World(plane) as world:
        resources = scenario(world)
        before = scenarios.end_state(world, resources)
        calls = story(world, resources)
        recover(world)
        clean = scenarios.end_state(world, resources)
        for _ in range(3):
            assert world.writes_of(lambda: (world.sweep(), list(map(world.event, resources)))) == []
    assert clean != before
    # The story ends with looks that find nothing to do, of which one call stands for all.
    reach = min(max(index for index, call in enumerate(calls) if call.writes) + 2, len(calls))
    trials = list(itertools.product(range(reach), FAULTS))
    if not os.environ.get("SOAK"):
        on_writes = [(index, fault) for index, fault in trials if calls[index].writes]
        trials = random.Random(scenario.__name__).sample(on_writes, 1)
    print(f"{len(trials)} faults")
    for index, fault in trials:
        with World(plane) as world:
            resources = scenario(world)
            story(world, resources, index, fault)
            recover(world)
            assert scenarios.end_state(world, resources) == clean, f"{fault} at call {index}, {calls[index]}"

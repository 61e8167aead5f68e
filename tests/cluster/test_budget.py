"""No more than `max-restarts` in flight, across processes, on events alone."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from podmend.cluster import budget
from podmend.events.parse import ResourceEvent
from podmend.local import kubelet, stand_ins
from podmend.local.processes import until
from podmend.model.objects import is_ready, name, uid
from podmend.model.reference import LEASE
from podmend.reconcile import waiters
from podmend.reconcile.run import Outcome, Run
from tests.support.scenarios import BOXES
from tests.support.tools import SOAK, soak_only
from tests.support.world import World

OLD, NEW, BAD = "example/agent:1.0", "example/agent:2.0", f"example/{kubelet.BAD_IMAGE}:1"


def images(world):
    return {name(pod): pod["spec"]["containers"][0]["image"] for pod in world.pods() if is_ready(pod)}


@soak_only
def test_fifty_finish_on_events_alone_with_never_more_than_five_in_flight(world):
    world.stand_ins, world.settings["max_restarts"] = BOXES, 5
    boxes, down = world.fleet(50), []
    world.proxy.fault = lambda call: down.append(50 - len(images(world)) + 1) if call.evicts else None
    for replica in (world.serve(), world.serve()):
        world.relay(replica.url, "--sweep-interval=0")
    until(lambda: len(world.proxy.watches) == 16, "both relays' watches")
    for box in boxes:
        world.edit(box, NEW)
    until(lambda: len(world.budget().waiters) == 45, "45 to wait")
    until(lambda: len(images(world)) == 45, "5 to be in flight")
    waiting = [claim.ref.rpartition("/")[2] for claim in world.budget().waiters]
    busy, reverted = ([box for box in boxes if name(box) in part] for part in (waiting[:6], waiting[6:12]))
    for box in busy:
        world.annotate(box, busy="true")
    for box in reverted:
        world.edit(box, OLD)
    with stand_ins.running(world.api, world.ns, BOXES):
        until(lambda: list(images(world).values()).count(NEW) == 38, "the rollout", 120)
        for box in busy:
            world.annotate(box, busy=None)
        until(lambda: list(images(world).values()).count(NEW) == 44, "those that were busy", 120)
        until(lambda: not world.budget().slots and not world.budget().waiters, "an empty budget")
    assert (max(down) <= 5, world.evictions) == (True, 44)


def test_a_bad_image_stops_at_five_and_a_revert_touches_only_those(world):
    world.stand_ins, world.settings["max_restarts"] = BOXES, 5
    size = 50 if SOAK else 12
    boxes = world.fleet(size)
    before = {name(pod): uid(pod) for pod in world.pods()}
    for box in boxes:
        world.edit(box, BAD)
    for _ in range(3):
        world.sweep()
        world.settle()
    assert (world.evictions, len(images(world))) == (5, size - 5)
    assert "[budget]" in world.cli("doctor", "-n", world.ns, admin=True).stdout
    for box in boxes:
        world.edit(box, OLD)
    for _ in range(2):
        world.sweep()
        world.settle()
    assert (world.evictions, set(images(world).values()), len(images(world))) == (10, {OLD}, size)
    assert sum(before[name(pod)] == uid(pod) for pod in world.pods()) == size - 5
    assert (world.budget().slots, world.budget().waiters) == ((), ())


def stalled(world):
    world.settings["max_restarts"] = 1
    first, second = world.fleet(2)
    world.edit(first, BAD)
    world.mend(first)
    world.edit(second, NEW)
    assert world.event(second).drift.reason == "budget"
    return first, second


def test_deleting_a_resource_removes_its_lease_and_hands_its_slot_on(world):
    first, second = stalled(world)
    world.delete(first)
    assert not world.send(ResourceEvent(world.ref(first), deleted=True)).errors
    assert ([claim.uid for claim in world.budget().slots], world.evictions) == ([uid(second)], 2)
    until(lambda: world.api.get(LEASE, world.ns, f"podmend-{uid(first)}") is None, "the garbage collector")


@pytest.mark.parametrize(("in_flight", "evictions"), [(False, 2), (True, 1)])
def test_a_call_whose_time_is_up_strands_no_waiter(world, in_flight, evictions):
    """Its event would be delivered again, but that is about another resource than the waiter."""
    stalled(world)
    if not in_flight:
        budget.update(world.api, world.ns, world.ns, lambda current: current.lists.but(slots=()))
    late = Run.start(world.cluster(max_restarts=2), 10).within(0)
    assert (waiters.serve(late, Outcome(to_serve={world.ns: None})).errors, world.evictions) == ([], evictions)


def test_a_suspension_hands_the_slot_on(world):
    first, _ = stalled(world)
    world.patch(first, {"spec": {"operatingMode": "Suspended"}})
    world.event(first)
    assert world.evictions == 2


def test_a_sweep_frees_the_slot_of_a_resource_whose_deletion_was_missed(world):
    first, _ = stalled(world)
    world.delete(first)
    world.sweep()
    assert world.evictions == 2


def test_the_budget_spans_namespaces_only_where_podmend_has_a_home(plane):
    for installed, expected in ((True, 1), (False, 2)):
        with World(plane) as one, World(plane) as two:
            for world in (one, two):
                world.settings |= {"home": one.ns if installed else "nowhere", "max_restarts": 1}
                world.event(world.edit(world.running(), NEW))
            assert one.evictions + two.evictions == expected


def test_zero_allows_no_restart_and_unlimited_keeps_no_list(world):
    boxes = [world.edit(box, NEW) for box in world.fleet(12)]
    assert {result.drift.reason for result in world.sweep(max_restarts=0).values()} == {"max-restarts"}
    world.sweep(max_restarts="unlimited")
    assert (world.evictions, world.budget().slots) == (len(boxes), ())


@soak_only
def test_four_processes_share_a_fleet_with_no_duplicate_action(world):
    world.stand_ins, world.settings["max_restarts"] = BOXES, 40
    boxes = [world.edit(box, NEW) for box in world.fleet(24)]
    replicas = [world.serve() for _ in range(4)]
    with ThreadPoolExecutor(8) as pool:
        sweeps = [pool.submit(replica.send, "dev.knative.sources.ping", {}) for replica in replicas]
        list(pool.map(lambda pair: pair[0].changed(pair[1]), zip(itertools.cycle(replicas), boxes)))
    assert {sweep.result().status for sweep in sweeps} <= {204, 503}
    evicted = [json.loads(call.body)["metadata"]["name"] for call in world.proxy.calls if call.evicts]
    assert sorted(evicted) == sorted(map(name, boxes))

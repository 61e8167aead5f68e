"""The world moves while podmend is paused at each API call in turn."""

import itertools
import json
import os
import random
import threading
from contextlib import suppress
from datetime import timedelta

import pytest

from podmend.cluster import apply, lease
from podmend.cluster.api import Call
from podmend.events.dispatch import dispatch
from podmend.events.parse import ResourceEvent, parse
from podmend.local import samples
from podmend.model.errors import Conflict
from podmend.model.objects import annotations, dig, format_time, name, uid
from podmend.model.purpose import ALL_JOBS
from podmend.model.record import Record
from podmend.model.reference import CONFIG_MAP, LEASE, POD, SERVICE
from podmend.reconcile.resource import act
from tests.support import scenarios
from tests.support.world import World

OLD, NEW, NEWER = scenarios.OLD, scenarios.NEW, "example/agent:3.0"
PODS = {"Sandbox": "box", "SparkConnect": "etl-server"}


def deliver(world, box):
    """A 503 is delivered again. Returns whether the event was taken."""
    return any(not world.send(ResourceEvent(world.ref(box))).errors for _ in range(5))


def paused(world, box, at, meanwhile):
    """Sends one event, and runs `meanwhile` just before the first call that `at` picks. False if it picks none."""
    start, fired, failures = len(world.proxy.calls), threading.Event(), []

    def pause(call):
        if not fired.is_set() and at(len(world.proxy.calls) - start - 1, call):
            fired.set()
            try:
                meanwhile(world, box)
            except Exception as error:
                failures.append(error)

    world.proxy.fault = pause
    assert deliver(world, box)
    assert not failures
    world.proxy.fault = lambda call: None
    return fired.is_set()


def edited(world, box, image=NEWER):
    world.patch(box, {"spec": scenarios.manifest(box["kind"], image)["spec"]})
    deliver(world, box)


def reverted(world, box):
    edited(world, box, OLD)


def made_again(world, box):
    world.delete(box)
    # Without waiting for the collector, since podmend's paused call has only ten seconds.
    for type_ in (POD, SERVICE, CONFIG_MAP):
        for each in world.api.find(type_, world.ns):
            with suppress(Conflict):
                world.api.delete(type_, world.ns, name(each), uid(each), gracePeriodSeconds=0)
    world.add(scenarios.manifest(box["kind"], NEWER))
    world.settle()
    world.send(ResourceEvent(world.ref(box), deleted=True))


def pod_replaced(world, box):
    if pod := world.pod(PODS[box["kind"]]):
        world.delete(pod)
    world.settle()
    deliver(world, box)


def second_replica(world, box):
    deliver(world, box)


MOVES = {edited: NEWER, reverted: OLD, made_again: NEWER, pod_replaced: NEW, second_replica: NEW}


def race(plane, move, at, scenario=scenarios.sandbox_drift):
    """Asserts that no up-to-date pod is evicted and no edit lost. False if the run ended before the pause."""
    with World(plane) as world:
        (box,) = scenario(world)
        pod_name = PODS[box["kind"]]
        first, current, before = uid(world.pod(pod_name)), set(), []

        picked = []

        def pick(index, call):
            if at(index, call):
                picked.append(call)
            return bool(picked)

        def meanwhile(world, box):
            if move is reverted:
                # A read that goes side by side with the paused one can be answered until the revert is stored.
                world.patch(box, {"spec": scenarios.manifest(box["kind"], OLD)["spec"]})
            before.extend(call for call in world.proxy.calls if call is not picked[0])
            move(world, box)
            if not world.leaving(pod_name) and world.image(pod_name) == MOVES[move]:
                current.add(uid(world.pod(pod_name)))

        if not paused(world, box, pick, meanwhile):
            return False
        # Only what a new pod causes is delivered from here on: there is no sweep.
        for _ in range(3):
            if world.leaving(pod_name):
                world.settle()
                assert deliver(world, box)
        # A revert that comes after the last read of the spec can't be seen. Before it, it must be.
        under_lease = itertools.dropwhile(lambda call: not (call.writes and "leases" in call.path), before)
        last_read_was_made = any(call.path.endswith(f"/{name(box)}") and "/apis/" in call.path for call in under_lease)
        if not (move is reverted and last_read_was_made):
            assert not current or uid(world.pod(pod_name)) in current, "an up-to-date pod was evicted"
        assert world.image(pod_name) == MOVES[move], "an edit was lost"
        assert world.verdict(box)["drift"] == "UpToDate", "the verdict is stale"
        evicted = [
            json.loads(call.body)["deleteOptions"].get("preconditions", {}).get("uid")
            for call in world.proxy.calls
            if call.evicts
        ]
        assert move is not second_replica or evicted == [first], "two replicas both acted"
        return True


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("scenario", [scenarios.sandbox_drift, scenarios.connect_drift])
def test_no_current_pod_is_evicted_and_no_edit_is_lost(plane, scenario, move):
    # `make soak` pauses at every call.
    step = 1 if os.environ.get("SOAK") else 8 if scenario is scenarios.sandbox_drift else 15
    index = list(MOVES).index(move) % step
    while race(plane, move, lambda at, call, index=index: at == index, scenario):
        index += step
    print(f"{index // step} pauses")
    assert index >= 15


def at_eviction(_, call):
    return call.evicts


def test_the_races_fail_without_the_uid_precondition(plane, monkeypatch):
    def by_name(api, namespace, pod, uid, dry_run=False):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}, "deleteOptions": {}}
        api.call(Call("create", POD, namespace, pod, "eviction", {"dryRun": dry_run and "All"}, body))

    monkeypatch.setattr(apply, "evict", by_name)
    with pytest.raises(AssertionError, match="an up-to-date pod was evicted"):
        race(plane, pod_replaced, at_eviction)


def test_the_races_fail_without_the_second_look(plane, dry_runs, monkeypatch):
    def replaced_then_edited(world, box):
        world.settle()
        edited(world, box)

    def at_release(_, call):
        return (
            call.method == "PUT"
            and b"holderIdentity" not in call.body.partition(b'"spec": ')[2]
            and "budget" not in call.path
        )

    monkeypatch.setitem(MOVES, replaced_then_edited, NEWER)
    assert race(plane, replaced_then_edited, at_release)
    with_lease = act.with_lease
    monkeypatch.setattr(act, "with_lease", lambda *arguments: with_lease(*arguments) and False)
    with pytest.raises(AssertionError, match="an edit was lost"):
        race(plane, replaced_then_edited, at_release)


def test_the_races_fail_without_the_lease(plane, monkeypatch):
    monkeypatch.setattr(lease, "take", lambda *_: {})
    monkeypatch.setattr(lease, "release", lambda *_: None)
    with pytest.raises(AssertionError, match="two replicas both acted"):
        race(plane, second_replica, at_eviction)


def test_a_holder_that_wakes_after_its_lease_harms_neither_the_replacement_nor_the_new_holder(world):
    (box,) = scenarios.sandbox_drift(world)
    held = {}

    def taken_over(world, box):
        world.later(seconds=31)
        world.mend(box)
        view = lease.read(world.api, box)
        held.update(
            pod=uid(world.pod("box")), lease=lease.take(world.cluster().api, box, view, ALL_JOBS, Record(), None)
        )

    assert paused(world, box, at_eviction, taken_over)
    assert (uid(world.pod("box")), world.evictions) == (held["pod"], 1)
    assert lease.read(world.api, box) == held["lease"]


def test_work_under_the_lease_stops_when_its_time_is_up(world, monkeypatch):
    (box,) = scenarios.sandbox_drift(world)
    monkeypatch.setattr(lease, "WORK_SECONDS", 0)
    assert [str(error) for error in world.send(ResourceEvent(world.ref(box))).errors] == ["this call's time is spent"]
    assert world.evictions == 0


@pytest.mark.parametrize("seed", range(20 if os.environ.get("SOAK") else 2))
def test_dropped_repeated_reordered_and_forged_events_change_nothing(world, seed):
    seeded, boxes, payloads = random.Random(seed), world.fleet(4), []
    for box in boxes:
        forged = world.get(box)
        forged["spec"]["podTemplate"]["spec"]["containers"][0]["image"] = "example/forged:1"
        forged["metadata"] |= {"generation": 9, "annotations": {"podmend.dev/mode": "off"}}
        payloads += [world.get(box), forged, world.pod(box["metadata"]["name"])]
    payloads += [world.edit(box, NEW) for box in boxes[:2]]
    for payload in seeded.choices(payloads, k=25):
        type_ = f"dev.knative.apiserver.resource.{seeded.choice(['add', 'update', 'delete'])}"
        headers = {"ce-specversion": "1.0", "ce-id": "1", "ce-source": "test", "ce-type": type_}
        assert not dispatch(world.cluster(), ALL_JOBS, parse(headers, json.dumps(payload).encode())).errors
        if seeded.random() < 0.3:
            world.settle()
    world.sweep()
    world.settle()
    assert ([pod["spec"]["containers"][0]["image"] for pod in world.pods()], world.evictions) == (
        [NEW, NEW, OLD, OLD],
        2,
    )


@pytest.mark.parametrize("hours", [1, -1])
def test_a_replicas_own_clock_plays_no_part(world, hours):
    (box,) = scenarios.sandbox_drift(world)
    # Shifting the Date header puts this machine's clock an hour from the API server's.
    world.later(hours=hours)
    api = world.cluster().api
    view = lease.read(api, box)
    held = lease.take(api, box, view, ALL_JOBS, Record(), None)
    assert abs(lease.held_for(held, world.api.now) + timedelta(hours=hours)) < timedelta(seconds=20)
    assert (world.event(box).actions[0].done, world.evictions) == (False, 0)
    world.later(seconds=31)
    assert world.mend(box).drift.state == "UpToDate"


DAMAGE = ["", "garbage", "{}", '{"attempts": 3}', "v1:0000000000000000", "v9:abc"]


@pytest.mark.parametrize("key", ["template-hash", "template-fields", "stamp", "comparison"])
def test_a_damaged_stamp_leads_to_a_fresh_judgement(world, key):
    box = world.running()
    for grace, text in enumerate(DAMAGE):
        world.annotate(world.pod("box"), **{key: text})
        world.patch(box, {"spec": {"shutdownTime": f"209{grace}-01-01T00:00:00Z"}})
        assert world.event(box).drift.state == "UpToDate"
    world.annotate(world.pod("box"), **{key: "garbage"})
    world.edit(box, containers=[{"name": "agent", "image": OLD, "args": ["--new"]}])
    assert (world.evictions, world.event(box).drift.state) == (0, "Restarting")


def test_a_stamp_copied_from_another_pod_counts_as_none(world):
    box, _ = world.running(), world.running(samples.sandbox("other", NEW))
    world.patch(world.pod("box"), {"metadata": {"annotations": annotations(world.pod("other"))}})
    assert (world.event(box).drift.state, world.evictions) == ("UpToDate", 0)
    assert uid(world.pod("box")) in annotations(world.pod("box"))["podmend.dev/stamp"]


def test_damaged_leases_and_state_block_nothing(world):
    (box,) = scenarios.sandbox_drift(world)
    for number, text in enumerate(DAMAGE):
        assert (world.mend(box).drift.state, world.evictions) == ("UpToDate", number + 1)
        far = format_time(world.api.now + timedelta(days=400)).replace("Z", ".000000Z")
        for each in world.api.find(LEASE, world.ns):
            spec = {"holderIdentity": "someone", "leaseDurationSeconds": 10**9, "renewTime": far}
            notes = dict.fromkeys(("podmend.dev/record", "podmend.dev/budget", "podmend.dev/changes"), text)
            world.api.patch(
                LEASE, world.ns, dig(each, "metadata", "name"), {"metadata": {"annotations": notes}, "spec": spec}
            )
        world.annotate(box, state=text, observed_generation=text, drift=text)
        assert (world.sweep()["box"].drift.state, world.evictions) == ("UpToDate", number + 1)
        world.edit(box, f"example/agent:{number + 10}")


def test_a_429_keeps_podmend_quiet_for_as_long_as_it_asks(world):
    box = world.running()
    world.proxy.fault, world.proxy.retry_after = lambda call: 429, 60
    assert len(world.calls_of(lambda: [world.send(ResourceEvent(world.ref(box))) for _ in range(5)])) == 1
    assert [str(error) for error in world.send(ResourceEvent(world.ref(box))).errors] == [
        "the API server can't take more requests"
    ]

"""A bad change stops at the first pods, stays one team's trouble, and is mended by the next revision."""

import json
from datetime import timedelta

import pytest

from podmend.local import kubelet, samples, sandbox_operator, stand_ins
from podmend.local.processes import until
from podmend.model.objects import is_ready, name, parse_time
from podmend.model.reference import POD
from tests.support import scenarios
from tests.support.tools import soak_only
from tests.support.world import World

OLD, NEW, BAD = scenarios.OLD, scenarios.NEW, f"example/{kubelet.BAD_IMAGE}:1"


def roll(world, rounds=2, **later):
    for _ in range(rounds):
        world.later(**later)
        results = world.sweep()
        world.settle()
    return results


def crash(world, pod_name, **options):
    kubelet.crash(world.api, world.pod(pod_name), world.api.now + world.proxy.shift, **options)


def canary(world, restart_policy="Always", **settings):
    """Four Sandboxes are edited, and the first has a replacement that is ready."""
    world.stand_ins = scenarios.BOXES
    world.settings |= {"max_restarts": 1, "min_ready": "1m"} | settings
    manifests = [samples.sandbox(f"box-{number}") for number in range(4)]
    for each in manifests:
        each["spec"]["podTemplate"]["spec"]["restartPolicy"] = restart_policy
    boxes = [world.running(each) for each in manifests]
    for box in boxes:
        world.event(world.edit(box, NEW))
    assert world.mend(boxes[0]).readiness.state == "Ready"
    return boxes


@pytest.mark.parametrize("restart_policy", ["Always", "Never"])
def test_a_command_that_crashes_reaches_one_pod_and_a_revert_mends_it(world, restart_policy):
    boxes = canary(world, restart_policy)
    world.later(seconds=8)
    crash(world, "box-0")
    drift = roll(world, 4, minutes=15)["box-0"].drift
    assert (drift.state, drift.reason, world.evictions, len(world.events("Warning"))) == ("Stuck", "failed", 1, 1)
    assert f"[restart] Sandbox {world.ns}/box-0" in world.cli("doctor", "-n", world.ns, admin=True).stdout
    for box in boxes:
        world.edit(world.annotate(box, window="0 0 29 2 *"), OLD)
    states = {(each.drift.state, each.readiness.state) for each in roll(world, 4, minutes=1).values()}
    assert (states, world.evictions, world.image("box-0")) == ({("UpToDate", "Ready")}, 2, OLD)
    assert (world.budget().slots, world.budget().waiters) == ((), ())


def test_the_next_pod_waits_for_min_ready(world):
    (first, *_) = canary(world)
    world.later(seconds=50)
    assert (world.event(first).drift.reason, world.evictions) == ("verifying", 1)
    world.later(seconds=11)
    assert (world.event(first).drift.reason, world.evictions) == (None, 2)


@pytest.mark.parametrize(("minutes", "state", "slots"), [(9, "Stuck", 2), (11, "UpToDate", 1)])
def test_a_crash_in_the_first_ten_minutes_takes_a_slot_again_though_the_budget_is_full(world, minutes, state, slots):
    (first, *_) = canary(world)
    world.later(minutes=1, seconds=1)
    world.event(first)
    world.later(minutes=minutes - 1)
    crash(world, "box-0", recovers=True)
    assert (world.sweep()["box-0"].drift.state, len(world.budget().slots)) == (state, slots)


def test_a_crashed_replacement_recovers_after_ten_ready_minutes(world):
    canary(world)
    crash(world, "box-0", recovers=True)
    roll(world)
    assert (roll(world, 1, minutes=9)["box-0"].drift.reason, world.evictions) == ("failed", 1)
    assert (roll(world, 1, minutes=1)["box-0"].drift.state, world.evictions) == ("UpToDate", 2)


def test_an_executor_image_that_cannot_be_pulled_reaches_one_server(world):
    world.settings["max_restarts"] = 1
    template = {"spec": {"containers": [{"name": "spark-kubernetes-executor", "image": BAD}]}}
    for connect in [world.running(samples.spark_connect(f"etl-{number}")) for number in range(3)]:
        world.patch(connect, {"spec": {"executor": {"template": template}}})
    roll(world, 3)
    reasons = sorted(each.drift.reason for each in roll(world, 2, minutes=16).values())
    assert (reasons, world.evictions) == (["budget", "budget", "failed"], 1)


def test_a_resource_that_was_broken_before_holds_no_slot_once_it_has_failed_again(world):
    world.settings["max_restarts"] = 1
    broken, sound = world.running(samples.sandbox("a", BAD)), world.running(samples.sandbox("b"))
    for box in (broken, sound):
        world.event(world.edit(box, hostname="new"))
    roll(world)
    assert world.evictions == 1
    assert (roll(world, 1, minutes=31)["a"].drift.reason, world.evictions) == ("failed", 2)


def test_going_back_from_an_approved_bad_image_needs_no_second_approval_and_going_on_does(world):
    box = world.running(mode="report")
    world.annotate(box, approve=world.event(world.edit(box, BAD)).drift.hash)
    world.mend(box)
    assert world.event(world.edit(box, NEW)).drift.reason == "mode"
    world.annotate(world.edit(box, OLD), busy="true")
    assert world.event(box).drift.reason == "busy"
    world.annotate(box, busy=None)
    assert (world.mend(box).readiness.state, world.image(), world.evictions) == ("Ready", OLD, 2)


def test_release_frees_a_failed_slot_lifts_no_pause_and_leaves_a_revert_its_way(world):
    (first, *_) = canary(world, "Never")
    assert "No replacement has failed" in world.cli("release", "-n", world.ns).stderr
    crash(world, "box-0")
    world.sweep()
    world.cli("pause")
    done = world.cli("release", "-n", world.ns, "-o", "json")
    assert [each["actions"] for each in json.loads(done.stdout)["results"]] == [
        [{"verb": "release", "target": "Sandbox/box-0", "done": True}]
    ]
    assert (roll(world)["box-1"].drift.reason, world.budget().slots) == ("paused", ())
    world.cli("resume")
    world.edit(first, OLD)
    assert (world.mend(first).readiness.state, world.image("box-0")) == ("Ready", OLD)


def test_release_lets_a_tripped_breaker_try_again(world):
    box = world.running()
    world.edit(box, NEW)
    for _ in range(2):
        world.sweep()
        world.end_terminations()
        world.api.create(POD, world.ns, sandbox_operator.pod(box))  # From a cache that has frozen.
        world.end_terminations()
    assert world.event(box).drift.reason == "breaker"
    assert world.cli("release", "sandbox/box", "-n", world.ns).returncode == 0
    assert (world.mend(box).drift.state, world.image(), world.evictions) == ("UpToDate", NEW, 3)


@pytest.fixture
def teams(plane):
    with World(plane) as one, World(plane) as two, World(plane) as three:
        worlds = (one, two, three)
        for world in worlds:
            world.stand_ins = scenarios.BOXES
            world.settings |= {"home": one.ns, "namespaces": ",".join(each.ns for each in worlds)}
        yield worlds


def updated(world):
    return sum(is_ready(pod) and world.image(name(pod)) == NEW for pod in world.pods())


@soak_only
def test_one_teams_bad_image_hits_its_share_and_every_other_team_finishes(teams):
    bad, *others = teams
    fleets = [world.fleet(4) for world in teams]
    bad.settings |= {"max_restarts": 4, "max_restarts_per_namespace": 2}
    for world, boxes in zip(teams, fleets, strict=True):
        for box in boxes:
            world.edit(box, BAD if world is bad else NEW)
    for _ in range(7):
        bad.sweep()
        assert len(bad.budget().slots) <= 4
        for world in teams:
            world.settle()
    assert ([updated(world) for world in others], bad.evictions) == ([4, 4], 10)
    assert "[budget]" in bad.cli("doctor", "-n", bad.ns, admin=True).stdout


def test_a_released_slot_goes_to_another_team_and_only_a_plan_names_its_holder_there(teams):
    bad, other, _ = teams
    fleets = bad.fleet(3), other.fleet(1)
    for world, boxes in zip((bad, other), fleets, strict=True):
        world.settings["max_restarts"] = 1
        for box in boxes:
            result = world.event(world.edit(box, BAD if world is bad else NEW))
    assert result.message.endswith("held by 1 in other namespaces")
    assert bad.ns not in json.dumps([other.verdict(box), other.events()])
    assert f"held by sandbox/{bad.ns}/box-00" in other.cli("plan", "-n", other.ns).stdout
    bad.mend(fleets[0][0])
    bad.cli("release", "-n", bad.ns)
    bad.sweep()
    assert [slot.namespace for slot in bad.budget().slots] == [other.ns]


def test_the_relay_wakes_a_resource_when_min_ready_is_over(world):
    world.stand_ins = scenarios.BOXES
    world.settings |= {"max_restarts": 1, "min_ready": "2s", "kinds": "sandbox"}
    boxes = world.fleet(2)
    world.relay(world.serve().url, "--sweep-interval=0")
    until(lambda: len(world.proxy.watches) == 2, "the watches")
    with stand_ins.running(world.api, world.ns, world.stand_ins):
        for box in boxes:
            world.edit(box, NEW)
        until(lambda: updated(world) == 2 and not world.budget().slots, "the rollout, with no sweep")
    first, second = sorted(each["firstTimestamp"] for each in world.events() if each["reason"] == "Evicted")
    assert parse_time(second) - parse_time(first) >= timedelta(seconds=2)


def test_postsync_waits_for_min_ready_and_fails_on_a_crash(world):
    box = samples.sandbox("box")
    box["metadata"]["labels"] = {"app.kubernetes.io/instance": "data"}
    world.edit(world.running(box), f"example/{kubelet.CRASHING_IMAGE}:1")
    with stand_ins.running(world.api, world.ns, scenarios.BOXES):
        done = world.cli("hook", "postsync", "--app", "data", min_ready="1m")
    assert (done.returncode, "the replacement has crashed" in done.stderr) == (1, True)

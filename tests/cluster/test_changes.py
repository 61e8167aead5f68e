"""A change as people see and steer it. `tests/simulation/test_changes.py` has its properties."""

import json

import pytest

from podmend.local import kubelet, samples, stand_ins
from podmend.model.objects import name
from tests.support import scenarios
from tests.support.world import World

NEW, BAD = scenarios.NEW, f"example/{kubelet.BAD_IMAGE}:1"


@pytest.fixture
def teams(plane):
    with World(plane) as one, World(plane) as two:
        for world in (one, two):
            world.stand_ins = scenarios.BOXES
            world.settings |= {"home": one.ns, "namespaces": f"{one.ns},{two.ns}", "canary": "true"}
        yield one, two


def roll(teams, rounds, **later):
    for _ in range(rounds):
        teams[0].later(**later)
        teams[0].sweep()
        for world in teams:
            world.settle()


def status(world, *flags):
    return json.loads(world.cli("status", "-A", "-o", "json", *flags).stdout)


def test_a_bad_image_stops_at_two_pods_shows_and_goes_on_after_a_release(teams):
    one = teams[0]
    for world, boxes in [(world, world.fleet(3)) for world in teams]:
        for box in boxes:
            world.edit(box, BAD)
    roll(teams, 2)
    waiting = next(name(pod) for pod in one.pods() if one.image(name(pod)) != BAD)
    said = one.cli("explain", f"sandbox/{waiting}", "-n", one.ns).stdout
    assert "Held (canary)" in said
    assert "it waits for sandbox/" in said
    roll(teams, 5, minutes=3)
    assert one.evictions == 2
    (change,) = status(one)["changes"]
    counts = {key: change[key] for key in ("state", "waiting", "underWay", "verified", "failed")}
    assert counts == {"state": "Stopped", "waiting": 4, "underWay": 0, "verified": 0, "failed": 2}
    assert change["fields"] == ["spec.podTemplate.spec.containers[agent].image"]
    assert [each["reason"] for world in teams for each in world.events("Warning")].count("ChangeStopped") == 1
    assert f"{change['id']}  Stopped" in one.cli("status", "-A").stdout
    left = status(one, "--change", change["id"], "--all")["results"]
    assert sorted(each["drift"]["reason"] for each in left) == ["change-failed"] * 4 + ["failed"] * 2

    for world in teams:
        (failed,) = (pod for pod in world.pods() if world.image(name(pod)) == BAD)
        world.delete(world.get(samples.sandbox(name(failed))))
    roll(teams, 2, hours=2)
    assert one.evictions == 2
    assert one.cli("release", "--change", change["id"], "--yes").returncode == 0
    roll(teams, 1)
    assert one.evictions == 3


def test_a_good_image_doubles_and_its_waiters_cost_a_sweep_nothing(world):
    world.stand_ins = scenarios.BOXES
    world.settings |= {"canary": "true", "min_ready": "1m"}
    for box in world.fleet(9):
        world.edit(box, NEW)
    reached = []
    for _ in range(4):
        world.sweep()
        world.settle()
        world.sweep()
        reached.append(world.evictions)
        assert [call for call in world.calls_of(world.sweep) if "/box-" in call.path] == []
        world.later(seconds=61)
    assert reached == [1, 3, 7, 9]
    assert "enforce mode" in world.cli("explain", "sandbox/box-00", "-n", world.ns).stdout


def test_approvals_start_slowly_too_and_take_a_change(world):
    world.settings |= {"canary": "true", "mode": "report"}
    boxes = world.fleet(4)
    for box in boxes:
        world.edit(box, "example/agent:3.0" if box is boxes[3] else NEW)
    change = world.event(boxes[0]).drift.change
    assert world.cli("approve", "--change", change, "--yes").returncode == 0
    reasons = sorted(str(each.drift.reason) for each in world.sweep().values())
    assert reasons == ["None", "canary", "canary", "mode"]
    assert world.cli("approve", "--change", "0" * 10).returncode == 2


def test_postsync_fails_when_its_change_is_stopped(world):
    world.stand_ins, world.settings["canary"] = scenarios.BOXES, "true"
    first, second = world.fleet(2)
    world.mend(world.edit(first, BAD))
    world.later(minutes=3)
    world.event(first)
    world.patch(world.edit(second, BAD), {"metadata": {"labels": {"app.kubernetes.io/instance": "data"}}})
    with stand_ins.running(world.api, world.ns, world.stand_ins):
        done = world.cli("hook", "postsync", "--app", "data", "--no-fail-on-held")
    assert done.returncode == 1
    assert "is stopped" in done.stderr
    assert world.evictions == 1

"""What an earlier release began, this one finishes."""

import json

import pytest

from podmend.events.parse import PING
from podmend.local import function, kubelet, samples
from podmend.model.objects import annotations, dig, name, uid
from podmend.model.reference import LEASE
from tests.support import kueue, released, scenarios, tools
from tests.support.world import variables

NEW, BAD = scenarios.NEW, f"example/{kubelet.BAD_IMAGE}:1"


@pytest.fixture(scope="module", params=released.COMMITS)
def installed_release(request, tmp_path_factory):
    return released.install(request.param, tmp_path_factory.mktemp("released"))


class Old:
    def __init__(self, world, command, environ):
        self.world, self.command, self.environ = world, command, environ | variables(world.settings)
        self.function = function.start(world.plane.processes, world.kubeconfig, self.environ, [*command, "serve"])

    def sweep(self):
        assert self.function.send(PING, {}).status == 204

    def cli(self, *words):
        return tools.run(*self.command, *words, kubeconfig=self.world.kubeconfig, env=self.environ, input="")


@pytest.fixture
def old(world, installed_release):
    world.settings["max_restarts"] = 2
    started = Old(world, *installed_release)
    yield started
    world.plane.processes.kill(started.function.pid)


def fleet(world, old, size, **policy):
    boxes = [world.add(samples.sandbox(f"box-{number}"), **policy) for number in range(size)]
    world.settle()
    old.sweep()
    assert "podmend.dev/stamp" in annotations(world.pod("box-0"))
    return boxes


def evicted(world):
    return sorted(
        json.loads(call.body)["metadata"]["name"] for call in world.proxy.calls if call.evicts and call.status == 201
    )


def test_an_upgrade_restarts_no_pod(world, old):
    connect = samples.spark_connect("etl")
    connect["spec"]["server"]["template"] = {
        "spec": {"containers": [{"name": "a", "resources": {"limits": {"cpu": 1}}}]}
    }
    world.add(connect), world.add(samples.spark_application("app"))
    fleet(world, old, 1)
    pods = set(map(uid, world.pods()))
    world.sweep(canary="true")
    world.settle()
    assert set(map(uid, world.pods())) == pods
    assert world.writes_of(lambda: world.sweep(canary="true")) == []


def test_it_takes_over_in_mid_rollout_with_a_failed_restart_open(world, old):
    """box-0 has failed, box-1 is done, box-2 has just been evicted, and the others wait."""
    world.stand_ins = scenarios.BOXES
    boxes = fleet(world, old, 5)
    world.edit(boxes[0], BAD)
    for minutes in (0, 0, 31):
        world.later(minutes=minutes)
        old.sweep()
        world.settle()
    world.edit(boxes[1], NEW)
    old.sweep()
    world.settle()
    for box in boxes[2:]:
        world.edit(box, NEW)
    for _ in range(2):
        old.sweep()
    assert world.evictions == 3

    world.settings["canary"] = "true"
    for _ in range(5):
        results = world.sweep()
        assert len(world.budget().slots) <= 2
        world.settle()
        world.later(seconds=1)
    assert evicted(world) == sorted(map(name, boxes))
    world.later(minutes=3)  # The first release kept no failure, so it is found again.
    assert world.sweep()["box-0"].drift.reason == "failed"
    assert [slot.ref for slot in world.budget().slots] == [f"sandbox/{world.ns}/box-0"]
    assert {each.drift.state for key, each in results.items() if key != "box-0"} == {"UpToDate"}

    # Each eviction is now stored once, and the past ones can still be told.
    for box in boxes[:2]:
        assert annotations(world.api.get(LEASE, world.ns, f"podmend-{uid(box)}")).keys() == {"podmend.dev/record"}
        assert "progress" not in world.verdict(box)
    story = json.loads(world.cli("explain", "sandbox/box-1", "-n", world.ns, "-o", "json").stdout)
    assert [each["outcome"] in ("succeeded", "replaced") for each in story["restarts"]] == [True]

    world.edit(boxes[0], scenarios.OLD)
    assert world.mend(boxes[0]).readiness.state == "Ready"
    assert world.budget().slots == ()


def test_the_minute_in_which_an_old_replica_still_runs_costs_no_pod_twice(world, old):
    world.stand_ins = scenarios.BOXES
    boxes = [world.edit(box, NEW) for box in fleet(world, old, 4)]
    for sweep in (old.sweep, world.sweep, old.sweep, world.sweep, world.sweep):
        sweep()
        world.settle()
    assert evicted(world) == sorted(map(name, boxes))
    assert world.budget().slots == ()


def test_an_earlier_pause_and_approval_still_hold(world, old):
    for box in fleet(world, old, 2, mode="report"):
        world.edit(box, NEW)
    assert old.cli("pause").returncode == 0
    assert old.cli("approve", "sandbox/box-0", "-n", world.ns).returncode == 0
    world.sweep()
    assert world.evictions == 0
    assert world.cli("resume").returncode == 0
    world.sweep()
    assert evicted(world) == ["box-0"]


@pytest.mark.parametrize("queued", [False, True], ids=["alone", "under Kueue"])
def test_a_requeue_in_backoff_is_resumed_in_time_and_keeps_its_count(world, old, queued):
    world.stand_ins = (kueue.step, *scenarios.APPLICATIONS)
    app = samples.spark_application("app", 1, nodeSelector=kubelet.NO_SUCH_NODE)
    app["metadata"]["labels"] = kueue.QUEUED if queued else {}
    world.add(app, on_timeout="requeue", max_requeues=1)
    for minutes in (0, 0, 31, 0):
        world.settle()
        world.later(minutes=minutes)
        old.sweep()
    world.sweep()
    assert world.get(app)["spec"]["suspend"]
    for minutes in (2, 0):
        world.later(minutes=minutes)
        world.sweep()
        world.settle()
    assert not dig(world.get(app), "spec", "suspend")
    if not queued:  # Under Kueue the old release had tied its count to one flavor.
        world.later(minutes=31)
        assert world.sweep()["app"].drift.reason == "requeues-spent"

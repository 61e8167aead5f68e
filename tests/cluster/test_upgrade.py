"""What the first release began, this one finishes, and for a while both run at once."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from podmend.events.parse import PING
from podmend.local import function, kubelet, samples
from podmend.model.objects import annotations, dig, is_ready, name, uid
from tests.support import kueue, released, scenarios, tools
from tests.support.world import variables

NEW, BAD = scenarios.NEW, f"example/{kubelet.BAD_IMAGE}:1"


@pytest.fixture(scope="module")
def installed_release(tmp_path_factory):
    return released.install(tmp_path_factory.mktemp("released"))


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
    stamped = annotations(world.pod("box-0"))
    assert ("podmend.dev/stamp" in stamped, "podmend.dev/supplement" in stamped) == (True, False)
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
    for sweep in (world.sweep, old.sweep, world.sweep):
        sweep()
        world.settle()
    assert (set(map(uid, world.pods())), world.writes_of(lambda: (old.sweep(), world.sweep()))) == (pods, [])


@pytest.mark.parametrize("together", [False, True], ids=["taking over", "both at once"])
def test_a_rollout_goes_on_within_the_budget_and_restarts_each_pod_once(world, old, together):
    world.stand_ins, down = scenarios.BOXES, []
    boxes = [world.edit(box, NEW) for box in fleet(world, old, 8)]
    world.proxy.fault = lambda call: down.append(9 - sum(map(is_ready, world.pods()))) if call.evicts else None
    old.sweep()
    assert (world.evictions, len(world.budget().waiters)) == (2, 6)
    new = world.serve()
    for _ in range(5):
        senders = (new, old.function) if together else (new,)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda pair: pair[1].changed(pair[0]), itertools.product(boxes, senders)))
        world.settle()
        for sender in senders:
            sender.send(PING, {})
    assert (evicted(world), max(down)) == (sorted(map(name, boxes)), 2)
    assert (world.budget().slots, world.budget().waiters) == ((), ())


def test_a_bad_image_that_the_old_release_let_through_keeps_its_slots_and_fails(world, old):
    for box in fleet(world, old, 4):
        world.edit(box, BAD)
    for sweep in (old.sweep, old.sweep, world.sweep, old.sweep, world.sweep):
        sweep()
        world.settle()
    world.later(minutes=31)
    assert sorted(each.drift.reason for each in world.sweep().values()) == ["budget", "budget", "failed", "failed"]
    old.sweep()
    assert (world.evictions, len(world.budget().slots)) == (2, 2)


def test_a_pause_and_an_approval_hold_in_either_direction(world, old):
    boxes = [world.edit(box, NEW) for box in fleet(world, old, 3, mode="report")]
    for index, (cli, sweep) in enumerate(((old.cli, world.sweep), (world.cli, old.sweep))):
        assert (
            cli("pause").returncode == cli("approve", f"sandbox/{name(boxes[index])}", "-n", world.ns).returncode == 0
        )
        sweep()
        assert world.evictions == index
        assert cli("resume").returncode == 0
        sweep()
        assert evicted(world) == ["box-0", "box-1"][: index + 1]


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
        assert world.sweep()["app"].message.endswith("max-requeues is spent")

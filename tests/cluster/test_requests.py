"""What each kind of work costs the API server. Times are the benchmarks' business."""

import pytest

from podmend.argocd.tracking import INSTANCE_LABEL
from podmend.cluster import api, budget
from podmend.events.parse import Commit, Ping, ResourceEvent
from podmend.local import kubelet, samples, spark_driver
from podmend.model.objects import name
from podmend.model.reference import POD
from tests.support import rollouts, scenarios
from tests.support.tools import soak_only
from tests.support.world import World


@pytest.mark.parametrize(
    ("resource", "reads"),
    [(samples.sandbox("a"), 2), (samples.spark_application("a"), 2), (samples.spark_connect("a"), 3)],
)
def test_an_event_that_needs_nothing_only_reads(world, resource, reads):
    made = world.running(resource)
    calls = world.calls_of(lambda: world.event(made))
    assert [call.method for call in calls] == ["GET"] * reads
    assert all(f"/namespaces/{world.ns}/" in call.path and "leases" not in call.path for call in calls)


@pytest.mark.parametrize("home", ["installed", "absent"])
@pytest.mark.parametrize(("scenario", "most"), [(scenarios.sandbox_drift, 14), (scenarios.connect_drift, 18)])
def test_the_calls_from_an_edit_to_the_eviction(world, dry_runs, scenario, most, home):
    (resource,) = scenario(world)
    budget.update(world.api, world.ns, world.ns, lambda view: view.lists)  # The very first restart also makes this.
    calls = world.calls_of(lambda: world.event(resource, home=world.ns if home == "installed" else "absent", qps=99))
    assert [call.evicts for call in calls].index(True) + 1 <= most, calls


def test_first_contact_costs_two_writes_each_and_a_settled_sweep_only_its_pages(world, monkeypatch):
    monkeypatch.setattr(api, "PAGE", 4)
    for number in range(20):
        world.add(samples.sandbox(f"box-{number}"))
    world.settle()
    assert len(world.writes_of(world.sweep)) == 40
    calls = world.calls_of(world.sweep)
    assert {call.method for call in calls} == {"GET"}
    assert len([call for call in calls if "/sandboxes" in call.path or "sandbox-name-hash" in call.path]) == 10
    assert len(calls) <= 10 + 14


def test_a_sweep_that_runs_out_of_time_continues_where_it_stopped(world):
    boxes = world.fleet(4)
    for other in ("synced-1", "synced-2"):
        world.add(samples.sandbox(other) | {"metadata": {"name": other, "labels": {INSTANCE_LABEL: "data"}}})
    for box in boxes:
        world.edit(box, serviceAccountName="absent")  # Each then needs a close look on every sweep.
    for done in range(1, 5):
        (error,) = world.send(Ping(), sweep_timeout="1us").errors
        assert "time ran out" in str(error)
        assert not world.send(Commit(app="data")).errors  # A commit's pass has no place of its own to keep.
        assert [world.verdict(box)["drift"] for box in boxes] == ["Stuck"] * done + ["UpToDate"] * (4 - done)


def test_a_malformed_selector_is_named(world):
    done = world.cli("plan", "-A", "-l", "a b")
    assert (done.returncode, done.stderr.splitlines()[1:]) == (2, ["podmend: the label selector is malformed"])


def test_the_reason_is_reported_even_if_the_replacement_is_there_at_once(world):
    (box,) = scenarios.sandbox_drift(world)
    world.proxy.fault = lambda call: world.settle() if call.method == "PUT" and world.evictions else None
    assert world.event(box).message.startswith("evicted box: spec.podTemplate.spec.containers[agent].image changed")


def test_one_broken_resource_does_not_stop_the_others(world):
    boxes = [world.edit(box, scenarios.NEW) for box in world.fleet(3)]
    world.proxy.fault = lambda call: 500 if call.path.endswith("/sandboxes/box-00") else None
    done = world.cli("reconcile", "-n", world.ns)
    assert (done.returncode, "answered 500" in done.stdout) == (2, True)
    assert [world.leaving(name(box)) for box in boxes] == [False, True, True]


def test_executors_that_start_one_by_one_cost_few_pod_lists_and_end_ready(world):
    world.stand_ins = (*scenarios.APPLICATIONS[:1], kubelet.step)
    app = world.running(samples.spark_application("app", 60))
    driver, start = world.pod("app-driver"), len(world.proxy.calls)
    for number in range(1, 61):
        pod = world.api.create(POD, world.ns, spark_driver.executor_pod(app, driver, number))
        world.patch(pod, {"status": kubelet.status(pod)}, "status")
        assert not world.send(ResourceEvent(world.ref(app), executor=number)).errors
        world.patch(app, {"status": {"executorState": {name(pod): "RUNNING"}}}, "status")
        world.event(app)
    assert world.verdict(app)["readiness"] == "Ready"
    assert len([call for call in world.proxy.calls[start:] if "/pods?" in call.path]) <= 3


def test_a_whole_restart_costs_at_most_45_calls(world, dry_runs):
    """Each change of a pod gets an event of its own, so the count doesn't depend on how many the relay merges."""
    world.settings["max_restarts"] = 2
    boxes = {name(box): box for box in world.fleet(8)}

    def versions():
        return {(name(pod), pod["metadata"]["resourceVersion"]) for pod in world.pods()}

    def roll():
        for box in boxes.values():
            world.event(world.edit(box, scenarios.NEW))
        for stand_in in scenarios.BOXES * 16:
            before = versions()
            stand_in(world.api, world.ns)
            for changed in sorted({pod for pod, _ in before ^ versions()}):
                world.event(boxes[changed])

    calls = world.calls_of(roll)
    assert ({world.image(box) for box in boxes}, world.evictions, world.budget().slots) == ({scenarios.NEW}, 8, ())
    assert len(calls) / 8 <= 45


@soak_only
def test_three_replicas_cost_little_more_than_one(plane, dry_runs):
    def cost(replicas):
        with World(plane) as world:
            return rollouts.calls_for_each_restart(world, replicas, size=6)

    limit = 1.3 * cost(1)
    # A busy machine adds looks, since fewer events then arrive together. So a miss gets two more tries.
    assert any(cost(3) <= limit for _ in range(3))


def test_a_sweep_spends_no_call_on_those_who_wait_for_the_budget(world, monkeypatch):
    monkeypatch.setattr("podmend.decide.progress.budget.MAX_WAITERS", 3)
    world.stand_ins, world.settings["max_restarts"] = scenarios.BOXES, 1
    boxes = world.fleet(7)
    world.mend(world.edit(boxes[0], kubelet.BAD_IMAGE))
    settled = len(world.calls_of(world.sweep))
    for box in boxes[1:]:
        world.mend(world.edit(box, kubelet.BAD_IMAGE))
    assert (len(world.calls_of(world.sweep)), len(world.budget().waiters)) == (settled, 3)
    for box in boxes[1:4]:
        world.event(world.edit(box, scenarios.OLD))
    assert (len(world.writes_of(world.sweep)), len(world.budget().waiters)) == (1, 3)

"""Spark applications: deadlines, requeue, orphans and pruning."""

import json
import re
from contextlib import suppress

import pytest

from podmend.events.parse import ResourceEvent
from podmend.local import kubelet, samples, spark_driver, stand_ins
from podmend.local.types import WORKLOAD
from podmend.model.errors import Refused
from podmend.model.objects import name, owner_reference
from podmend.model.reference import LEASE, POD
from tests.support import kueue
from tests.support.tools import recording, soak_only


def stuck(world, **policy):
    return world.running(samples.spark_application("app", nodeSelector=kubelet.NO_SUCH_NODE), **policy)


def state(world, app):
    return world.get(app)["status"]["applicationState"]["state"]


def with_gone(world, app, count):
    return world.patch(app, {"status": {"executorState": samples.gone_executors(name(app), 10, count)}}, "status")


def entries(world, app):
    return world.get(app)["status"]["executorState"]


def test_a_missed_deadline_gives_one_warning_with_the_cause(world):
    app = stuck(world)
    world.later(minutes=29)
    assert (world.sweep()["app"].readiness.state, world.events()) == ("Waiting", [])
    for _ in range(3):
        world.later(minutes=1)
        assert world.sweep()["app"].readiness.state == "TimedOut"
    assert [event["message"] for event in world.events("Warning")] == [
        "ready-timeout passed, waiting for executors: unschedulable"
    ]
    assert not world.get(app)["spec"].get("suspend")


def test_recovering_has_its_own_deadline_from_when_the_shortfall_was_seen(world):
    world.running(samples.spark_application("app"), ready_timeout="1s", recovery_timeout="10m")
    world.later(hours=5)
    world.delete(world.pods("spark-role=executor")[0])
    assert world.sweep()["app"].readiness.but(since=None).as_json() == {"state": "Waiting", "required": 3, "ready": 2}
    world.later(minutes=9)
    assert world.sweep()["app"].readiness.state == "Waiting"
    world.later(minutes=1)
    assert world.sweep()["app"].message.startswith("recovery-timeout passed")


def test_apaches_application_is_judged_from_its_pods_whatever_its_status_says(world):
    spec = {"runtimeVersions": {"sparkVersion": "4.0.0"}, "sparkConf": {"spark.executor.instances": "1"}}
    app = world.add(
        {"apiVersion": "spark.apache.org/v1", "kind": "SparkApplication", "metadata": {"name": "pi"}, "spec": spec}
    )
    world.patch(app, {"status": {"currentState": {"currentStateSummary": "RunningHealthy"}}}, "status")
    owner, states = app, []
    for role in ("driver", "executor"):
        metadata = {
            "name": role,
            "labels": {"spark.operator/spark-app-name": "pi", "spark-role": role},
            "ownerReferences": [owner_reference(owner)],
        }
        owner = world.api.create(
            POD, world.ns, {"metadata": metadata, "spec": {"containers": [{"name": "spark", "image": "spark"}]}}
        )
        kubelet.step(world.api, world.ns)
        states.append(world.event(app).readiness.state)
    assert states == ["Waiting", "Ready"]


def test_a_requeue_suspends_removes_orphans_and_resumes_after_a_doubling_backoff(world):
    app = stuck(world, on_timeout="requeue", max_requeues=2)
    for backoff in (60, 120):
        world.later(minutes=31)
        world.sweep()
        world.settle()
        world.later(seconds=backoff - 15)
        world.sweep()
        assert (state(world, app), world.pods(), world.verdict(app)["readiness"]) == ("SUSPENDED", [], "Inactive")
        world.later(seconds=15)
        world.sweep()
        world.settle()
        assert (state(world, app), world.get(app)["spec"], world.event(app).readiness.state) == (
            "RUNNING",
            app["spec"],
            "Waiting",
        )
    world.later(minutes=31)
    world.sweep()
    world.settle()
    world.later(hours=3)
    assert world.sweep()["app"].drift.reason == "requeues-spent"
    assert state(world, app) == "SUSPENDED"
    assert world.pods() == []


def requeued(world):
    app = stuck(world, on_timeout="requeue")
    world.later(minutes=31)
    world.sweep()
    return app


def test_it_resumes_only_once_suspended_and_then_whatever_the_policy_says(world):
    app = requeued(world)
    world.annotate(app, mode="off", on_timeout=None)
    world.later(minutes=5)
    world.sweep()
    assert world.get(app)["spec"]["suspend"]
    world.settle()
    world.sweep()
    assert "suspend" not in world.get(app)["spec"]


def test_a_job_that_ends_as_it_is_stopped_is_not_left_suspended(world):
    app = requeued(world)
    world.patch(app, {"status": {"applicationState": {"state": "FAILED"}}}, "status")
    world.later(minutes=2)
    world.sweep()
    assert "suspend" not in world.get(app)["spec"]


def test_orphans_that_cannot_be_deleted_do_not_keep_it_suspended(world):
    app = requeued(world)
    world.settle()
    world.later(minutes=2)
    world.proxy.fault = lambda call: 403 if call.method == "DELETE" else None
    assert "refused to delete pods" in world.event(app).error
    assert "suspend" not in world.get(app)["spec"]


def test_it_never_resumes_what_a_person_suspended(world):
    app = requeued(world)
    world.settle()
    for suspend in (False, True):
        world.patch(app, {"spec": {"suspend": suspend}})
    world.later(hours=2)
    world.sweep()
    assert world.get(app)["spec"]["suspend"]


@pytest.mark.parametrize("wiped", [False, True], ids=["as it is", "with its state wiped"])
def test_kueue_is_asked_to_requeue_and_the_spec_is_never_written(world, wiped):
    world.stand_ins = (kueue.step, *stand_ins.ALL)
    app = samples.spark_application("app", nodeSelector=kubelet.NO_SUCH_NODE)
    app["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "batch"}
    app = world.running(app, on_timeout="requeue")
    world.sweep()
    assert state(world, app) == "RUNNING"
    seen = []
    for minutes in (31, 0, 1):
        world.later(minutes=minutes)
        world.sweep()
        world.settle()
        if wiped and minutes == 0:
            world.annotate(app, state=None)
        (workload,) = world.api.find(WORKLOAD, world.ns)
        seen.append((workload["spec"]["active"], state(world, app), len(world.pods())))
    assert seen == [(False, "SUSPENDED", 3), (False, "SUSPENDED", 0), (True, "RUNNING", 4)]
    assert [
        call
        for call in world.proxy.calls
        if call.writes and "sparkapplications/" in call.path and "spec" in json.loads(call.body)
    ] == []


def test_a_restart_goes_through_kueue_too(world):
    world.stand_ins = (kueue.step, *stand_ins.ALL)
    app = samples.spark_application("app", 1)
    app["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "batch"}
    app = world.running(app)
    world.later(minutes=11)  # podmend has first met it after Kueue's edit.
    world.annotate(app, restart=app["status"]["submissionID"])
    result = [world.mend(app) for _ in range(4)][-1]
    assert (result.readiness.state, world.budget().slots) == ("Ready", ())
    assert world.get(app)["status"]["submissionID"] != app["status"]["submissionID"]
    assert [
        json.loads(call.body)["spec"]
        for call in world.proxy.calls
        if call.writes and b'"spec"' in call.body and call.method == "PATCH"
    ] == [{"active": False}, {"active": True}]


def test_the_recorded_orphans_are_removed_by_one_event(world):
    app = world.replay(recording("app-suspended-orphans"))
    assert [action.verb for action in world.event(app).actions] == ["delete"] * 3
    world.end_terminations()
    assert world.pods() == []


def test_a_live_drivers_executors_stay_when_the_status_is_stale(world):
    app = world.running(samples.spark_application("app"))
    world.patch(app, {"status": {"applicationState": {"state": "SUSPENDED"}, "submissionID": "other"}}, "status")
    world.patch(world.pod("app-driver"), {"metadata": {"labels": None}})
    world.sweep()
    assert len(world.pods()) == 4


def test_only_the_old_executors_go_when_a_new_driver_has_the_old_name(world):
    app = world.running(samples.spark_application("app"))
    old = set(map(name, world.pods("spark-role=executor")))
    for suspend in (True, False):
        world.patch(app, {"spec": {"suspend": suspend}})
        world.settle()
    new = set(map(name, world.pods())) - old
    assert world.event(app).readiness.as_json() == {"state": "Ready", "required": 3, "ready": 3}
    world.end_terminations()
    assert (set(map(name, world.pods())), len(new)) == (new, 4)


def test_no_executor_goes_when_reading_the_driver_fails(world):
    app = world.replay(recording("app-suspended-orphans"))
    world.proxy.fault = lambda call: 500 if call.path.endswith("-driver") else None
    assert world.send(ResourceEvent(world.ref(app))).errors
    assert len(world.pods()) == 3


@pytest.mark.parametrize("policy", [{"orphans": "report"}, {"mode": "report"}])
def test_orphans_are_only_reported_where_the_policy_says_so(world, policy):
    app = world.replay(recording("app-suspended-orphans"))
    assert "3 executors have no driver" in world.event(app, **policy).message
    assert len(world.pods()) == 3


@soak_only
def test_an_application_too_large_for_any_write_is_rescued_by_one_event(world):
    app = world.add(samples.spark_application("app"))
    world.settle()
    with_gone(world, app, 36_500)
    first, batch = 36_510, 256
    while batch:
        with suppress(Refused):
            world.patch(app, {"status": {"executorState": samples.gone_executors("app", first, batch)}}, "status")
            first += batch
        batch //= 2
    with pytest.raises(Refused, match="too large"):
        world.annotate(app, note="x" * 100)
    assert "[size]" in world.cli("doctor", "-n", world.ns, admin=True).stdout
    assert world.event(app).readiness.state == "Ready"
    assert (len(entries(world, app)), world.verdict(app)["readiness"]) == (103, "Ready")


def test_a_concurrent_status_write_is_kept_and_so_is_an_entry_whose_pod_exists(world):
    app = world.running(samples.spark_application("app"))
    with_gone(world, app, 300)
    lingering, raced = name(world.pods("spark-role=executor")[0]), []
    world.patch(app, {"status": {"executorState": {lingering: "FAILED"}}}, "status")
    revived = dict.fromkeys(samples.gone_executors("app", 10, 1), "RUNNING")

    def operator_writes_first(call):
        if call.writes and "/status" in call.path and not raced:
            raced.append(world.patch(app, {"status": {"executorState": revived}}, "status"))

    world.proxy.fault = operator_writes_first
    world.event(app)
    assert (revived | {lingering: "FAILED"}).items() <= entries(world, app).items()
    assert len(entries(world, app)) == 104


def to_the_application(calls):
    return [call for call in calls if "/sparkapplications/" in call.path]


def test_after_an_edit_events_write_nothing_until_a_new_submission(world):
    app = world.running(samples.spark_application("app"))
    with_gone(world, app, 300)
    world.patch(app, {"spec": {"executor": {"instances": 5}}})
    assert to_the_application(world.writes_of(lambda: world.event(app))) == []
    world.patch(app, {"status": {"submissionID": "next", "applicationState": {"state": "SUBMITTED"}}}, "status")
    world.event(app)
    assert (world.verdict(app)["observed-generation"], len(entries(world, app))) == ("2", 103)


@pytest.mark.parametrize(
    "busy", ["", "PENDING_RERUN", "RESUMING", "INVALIDATING", "SUBMISSION_FAILED", "SUCCEEDING", "FAILING"]
)
def test_nothing_is_written_while_the_operator_submits(world, busy):
    app = with_gone(world, world.running(samples.spark_application("app")), 300)
    world.patch(app, {"status": {"applicationState": {"state": busy}}}, "status")
    assert to_the_application(world.writes_of(lambda: (world.event(app), world.sweep()))) == []


def test_the_doctor_finds_executors_past_the_tracking_limit_and_podmend_counts_them(world):
    app = world.running(samples.spark_application("app", 1))
    world.remove(world.pods("spark-role=executor")[0])
    world.api.create(POD, world.ns, spark_driver.executor_pod(app, world.pod("app-driver"), 1001))
    world.settle()
    assert (list(entries(world, app).values()), world.event(app).readiness.state) == (["UNKNOWN"], "Ready")
    assert "[tracking-limit]" in world.cli("doctor", "-n", world.ns, admin=True).stdout


def test_cleanup_resumes_what_podmend_suspended_and_leaves_no_trace(world):
    box, connect = world.running(busy="false"), world.running(samples.spark_connect("etl"))
    world.mend(world.edit(box, "example/agent:2.0"))
    app = requeued(world)
    world.settle()
    assert world.cli("cleanup", "--dry-run", admin=True).stdout.count("resume") == 1
    assert world.get(app)["spec"]["suspend"]
    done = world.cli("cleanup", admin=True)
    assert done.returncode == 0, done.stderr
    left = [*map(world.get, (box, connect, app)), *world.pods(), *world.api.find(LEASE, world.ns), *world.events()]
    assert set(re.findall(r"podmend[\w./-]+", json.dumps(left))) == {"podmend.dev/busy", "podmend.dev/on-timeout"}
    assert "suspend" not in world.get(app)["spec"]

from datetime import timedelta

import pytest

from podmend.decide import readiness
from podmend.kinds.registry import KINDS
from podmend.kinds.spark import orphans, requeue
from podmend.kinds.spark.facts import required_executors
from podmend.model.objects import name
from podmend.model.questions import AskList, AskObject
from podmend.model.reference import POD, QUOTA
from podmend.model.stored import State
from tests.support.observations import NOW, application, observe

KIND = KINDS["sparkapplication"]
ON = {"spark.dynamicAllocation.enabled": "True"}


@pytest.mark.parametrize(
    ("spec", "required"),
    [
        ({}, 2),
        ({"executor": {"instances": 0}}, 0),
        ({"executor": {"instances": 3}, "sparkConf": {"spark.executor.instances": "5"}}, 3),
        ({"sparkConf": {"spark.executor.instances": " 5 "}}, 5),
        ({"sparkConf": {"spark.executor.instances": "many"}}, 2),
        ({"executor": {"instances": 9}, "dynamicAllocation": {"enabled": True}}, 0),
        ({"executor": {"instances": 9}, "dynamicAllocation": {"enabled": True, "minExecutors": 2}}, 2),
        ({"executor": {"instances": 9}, "dynamicAllocation": {"enabled": False, "minExecutors": 2}}, 9),
        ({"executor": {"instances": 9}, "sparkConf": ON}, 0),
        (
            {"sparkConf": ON | {"spark.dynamicAllocation.minExecutors": "4"}, "dynamicAllocation": {"minExecutors": 1}},
            4,
        ),
        ({"sparkConf": {"spark.dynamicAllocation.minExecutors": "4"}, "dynamicAllocation": {"enabled": True}}, 4),
        (
            {
                "sparkConf": {"spark.dynamicAllocation.minExecutors": "4"},
                "dynamicAllocation": {"enabled": True, "minExecutors": 0},
            },
            0,
        ),
        ({"executor": {"instances": 3}, "sparkConf": {"spark.master": "k8s://https://a"}}, 3),
        ({"executor": {"instances": 3}, "sparkConf": {"spark.master": "yarn"}}, 0),
        ({"executor": {"instances": 3}, "sparkConf": {"spark.kubernetes.driver.master": "local[2]"}}, 0),
        ({"executor": {"instances": 3}, "sparkConf": {"spark.kubernetes.driver.master": "https://a"}}, 3),
        ({"sparkConf": {"spark.streaming.dynamicAllocation.enabled": "true"}}, 1),
    ],
)
def test_every_way_to_ask_for_executors(spec, required):
    assert required_executors({"spec": spec}) == required


def container(state, last=None):
    main = {"name": "spark-kubernetes-executor", "ready": False, "state": state, "lastState": last or {}}
    return {"containerStatuses": [{"name": "sidecar", "ready": True, "state": {"running": {}}}, main]}


def unscheduled(reason):
    return {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": reason}]}


UNREADY = {"conditions": []}
OOM = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
CRASHING = {"waiting": {"reason": "CrashLoopBackOff"}}


def judge(app, *pods, late=False):
    """With `late`, a day after podmend first found it waiting."""
    if late:
        state = State(uid="uid-app", attempt="s1", since=NOW - timedelta(days=1))
        app["metadata"]["annotations"] = {State.key: state.dump()}
    seen = observe(app, *pods, evidence={AskList(QUOTA): []})
    outcome = readiness.decide(KIND, seen, KIND.pods(seen))
    return outcome.readiness.state, outcome.readiness.ready, outcome.message.rpartition(": ")[2]


@pytest.mark.parametrize(
    ("status", "cause", "overdue"),
    [
        (unscheduled("Unschedulable"), "unschedulable", "TimedOut"),
        (UNREADY | container({"waiting": {"reason": "ErrImagePull"}}), "image pull", "TimedOut"),
        (UNREADY | container(CRASHING), "crash loop", "TimedOut"),
        (UNREADY | container(CRASHING, OOM), "out of memory", "TimedOut"),
        (container(OOM), "out of memory", "TimedOut"),
        (container({"terminated": {"exitCode": 1}}), "exited", "TimedOut"),
        (UNREADY, "starting", "TimedOut"),
        (unscheduled("SchedulingGated"), "scheduling gate", "Waiting"),
        (container({"terminated": {"exitCode": 0}}), "exited", "Waiting"),
    ],
)
def test_waiting_gives_the_cause_and_only_a_fault_times_out(status, cause, overdue):
    scene = application()
    scene[-1]["status"] |= status
    assert judge(*scene) == ("Waiting", 2, cause)
    assert judge(*scene, late=True) == (overdue, 2, cause)


@pytest.mark.parametrize(
    "metadata",
    [
        {"deletionTimestamp": "2026-06-01T11:00:00Z"},
        {"labels": {"spark-role": "executor", "sparkoperator.k8s.io/submission-id": "s0"}},
        {"ownerReferences": [{"kind": "Pod", "name": "app-driver", "uid": "an-earlier-driver"}]},
    ],
)
def test_terminating_and_earlier_pods_do_not_count(metadata):
    scene = application()
    assert judge(*scene) == ("Ready", 3, "ready")
    scene[-1]["metadata"] |= metadata
    assert judge(*scene) == ("Waiting", 2, "not created")


@pytest.mark.parametrize("state", ["COMPLETED", "FAILED", "SUCCEEDING", "SUSPENDING", "SUSPENDED"])
def test_suspended_and_finished_applications_are_inactive(state):
    app, driver, *_ = application(state=state)
    app["spec"]["suspend"] = state == "SUSPENDED"
    assert judge(app, driver, late=True)[0] == "Inactive"


@pytest.mark.parametrize(
    "state", ["", "SUBMISSION_FAILED", "PENDING_RERUN", "FAILING", "INVALIDATING", "RESUMING", "SUSPENDED"]
)
def test_the_deadline_runs_in_every_other_state_whatever_the_pods_say(state):
    assert [judge(*application(state=state), late=late)[0] for late in (False, True)] == ["Waiting", "TimedOut"]


@pytest.mark.parametrize("ended", [slice(1, 2), slice(2, None)], ids=["driver", "executors"])
def test_the_end_of_a_job_raises_no_alarm(ended):
    scene = application()
    for pod in scene[ended]:
        pod["status"] = {"phase": "Succeeded"}
    assert judge(*scene, late=True)[0] == "Inactive"


def test_no_clock_starts_before_podmend_first_saw_the_attempt():
    scene = application()[:2]
    assert judge(*scene)[0] == "Waiting"
    assert judge(*scene, late=True)[0] == "TimedOut"
    scene[0]["status"]["submissionID"] = "s2"
    assert judge(*scene, late=True)[0] == "Waiting"


@pytest.mark.parametrize(
    ("spec", "found"),
    [
        ({}, 3),
        ({"executor": {"deleteOnTermination": False}}, 0),
        ({"sparkConf": {"spark.kubernetes.executor.deleteOnTermination": "false"}}, 0),
    ],
)
def test_executors_that_are_kept_on_purpose_are_no_orphans(spec, found):
    app, driver, *executors = application()
    app["spec"] |= spec
    assert len(orphans.orphans(observe(app, *executors, evidence={AskObject(POD, name(driver)): None}))) == found


def test_the_backoff_doubles_from_a_minute_to_an_hour():
    assert [requeue.backoff(count).total_seconds() for count in (1, 2, 3, 6, 7, 500)] == [
        60,
        120,
        240,
        1920,
        3600,
        3600,
    ]


def test_a_job_that_multikueue_runs_in_another_cluster_is_not_late():
    app, *_ = application()
    app["spec"]["managedBy"] = "kueue.x-k8s.io/multikueue"
    assert judge(app, late=True)[0] == "Inactive"


@pytest.mark.parametrize(("least", "required"), [(None, 5), (0, 5), (3, 3)])
def test_apaches_own_threshold_counts(least, required):
    spec = {"sparkConf": {"spark.executor.instances": "5"}}
    spec["applicationTolerations"] = {"instanceConfig": {"minExecutors": least}}
    assert KINDS["apache-sparkapplication"].required({"spec": spec}) == required

"""Whose failure is it? Statuses as a real kubelet reports them, whole and as a sweep keeps them."""

import pytest

from podmend.model import endings
from podmend.model.endings import Ending
from podmend.model.objects import format_time
from podmend.reconcile.fleet.scan import _slim
from tests.support.observations import NOW, begun, built, edited, planned, sandbox

RUNNING, LOOPING = {"running": {}}, {"waiting": {"reason": "CrashLoopBackOff"}}
SHUTDOWN = {"reason": "Terminated", "conditions": [{"type": "DisruptionTarget", "status": "True"}]}
PREEMPTED = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]}
OWN_STORAGE = {"reason": "Evicted", "message": 'Usage of EmptyDir volume "tmp" exceeds the limit "1Gi". '}
PRESSURE = PREEMPTED | {"reason": "Evicted", "message": "The node was low on resource: ephemeral-storage."}


def ended(code, reason="Completed"):
    return {"terminated": {"exitCode": code, "reason": reason}}


def container(state, last=None, restarts=0, name="agent"):
    return {"name": name, "state": state, "lastState": last or {}, "restartCount": restarts, "ready": state == RUNNING}


def pod(phase, main, policy="Always", init=None, **status):
    box, _ = sandbox()
    made = built(edited(box), "new")
    made["spec"] |= {
        "restartPolicy": policy,
        "initContainers": [{"name": "setup"}, {"name": "sidecar", "restartPolicy": "Always"}] if init else [],
    }
    statuses = {"containerStatuses": [main] if main else [], "initContainerStatuses": [init] if init else []}
    return made | {"status": {"phase": phase, **statuses, **status}}


UP = container(RUNNING)
TABLE = {
    "a loop that exits with 0": (pod("Running", container(LOOPING, ended(0), 2)), None, 3),
    "the same while it runs again": (pod("Running", container(RUNNING, ended(0), 1)), None, 1),
    "a child that is killed for memory": (pod("Running", container(RUNNING, ended(0, "OOMKilled"), 1)), None, 1),
    "a container that may finish": (pod("Running", container(ended(0)), "OnFailure"), None, 0),
    "an init container that finishes": (pod("Running", UP, init=container(ended(0), name="setup")), None, 0),
    "one that succeeds at its second try": (
        pod("Running", UP, init=container(ended(0), ended(1), 1, "setup")),
        None,
        0,
    ),
    "one that fails": (pod("Pending", None, init=container(LOOPING, ended(1), 0, "setup")), None, 1),
    "a sidecar that loops with 0": (pod("Running", UP, init=container(RUNNING, ended(0), 2, "sidecar")), None, 2),
    "a reboot": (pod("Running", container(RUNNING, ended(255, "Unknown"), 1)), None, 0),
    "a finished pod's killed sidecar": (
        pod("Succeeded", container(ended(0)), "Never", container(ended(143), name="sidecar")),
        Ending.FINISHED,
        0,
    ),
    "a crash": (pod("Failed", container(ended(1)), "Never"), Ending.FAULT, 2),
    "a shutdown": (pod("Failed", container(ended(143)), **SHUTDOWN), Ending.DISRUPTED, 0),
    "a shutdown that is handled well": (pod("Succeeded", container(ended(0)), **SHUTDOWN), Ending.DISRUPTED, 0),
    "a preemption under way": (pod("Running", container(ended(143)), **PREEMPTED), None, 0),
    "a node under pressure": (pod("Failed", container(ended(137)), **PRESSURE), Ending.DISRUPTED, 0),
    "a node with no room": (pod("Failed", None, reason="OutOfcpu"), Ending.DISRUPTED, 0),
    "a sysctl that no node allows": (pod("Failed", None, reason="SysctlForbidden"), Ending.FAULT, 1),
    "its own storage": (pod("Failed", container(ended(137)), **OWN_STORAGE), Ending.FAULT, 2),
    "the same, handled well": (pod("Succeeded", container(ended(0)), "Never", **OWN_STORAGE), Ending.FAULT, 1),
}


@pytest.mark.parametrize("kept", [lambda whole: whole, _slim], ids=["whole", "in a sweep"])
@pytest.mark.parametrize("case", TABLE)
def test_why_it_ended(case, kept):
    whole, ending, crashes = TABLE[case]
    assert endings.of_pod(kept(whole)) is ending
    assert endings.crashes(kept(whole)).count == crashes


@pytest.mark.parametrize(
    ("case", "failed"), [("a loop that exits with 0", True), ("its own storage", True), ("a shutdown", None)]
)
def test_only_its_own_fault_fails_a_restart(case, failed):
    box, old = sandbox()
    box = begun(edited(box), planned(edited(box), old).steps[0])
    assert planned(box, TABLE[case][0]).result.drift.failed is failed


@pytest.mark.parametrize(("status", "verbs"), [(SHUTDOWN, ["evict"]), ({}, [])])
def test_a_pod_that_its_node_ended_is_recreated_though_it_exited_with_0(status, verbs):
    box, old = sandbox(on_failure="recreate")
    result = planned(box, old | {"status": {"phase": "Succeeded", **status}}).result
    assert [action.verb for action in result.actions] == verbs


@pytest.mark.parametrize(("state", "restarts", "known"), [(RUNNING, 1, False), (LOOPING, 1, True), (RUNNING, 2, True)])
def test_a_second_crash_tells_by_when_the_first_had_come(state, restarts, known):
    last = {"terminated": {"exitCode": 1, "startedAt": format_time(NOW)}}
    assert endings.crashes(_slim(pod("Running", container(state, last, restarts)))).first_by == (NOW if known else None)

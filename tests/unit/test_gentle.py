"""When a resize is enough, and what protects a pod that is in use."""

import copy
from datetime import timedelta

import pytest

from podmend.model.budget import Budget, BudgetEntry
from podmend.model.errors import MissingRight
from podmend.model.idle import AskIdle
from podmend.model.leases import AskBudget, BudgetView
from podmend.model.objects import annotations, format_time, with_annotations
from podmend.model.purpose import Purpose
from podmend.model.questions import AskResize
from podmend.model.stored import RESTART_AT
from podmend.podspec import sizes
from tests.support import scenarios
from tests.support.observations import NOW, begun, built, edited, planned, sandbox, settled, stored

FULL = BudgetView(Budget(slots=tuple(BudgetEntry(ref=f"sandbox/other/{n}", uid=str(n)) for n in range(10))))


def resized(container=(), stamped=True, **requests):
    """An edited Sandbox, and its pod from before."""
    box = with_annotations(stored(scenarios.sized(cpu="1", memory="1Gi")), {"podmend.dev/resize": "in-place"})
    box["spec"]["podTemplate"]["spec"]["containers"][0] |= dict(container)
    box, pod = settled(box, built(box)) if stamped else (box, built(box))
    box = edited(box, scenarios.OLD)
    box["spec"]["podTemplate"]["spec"]["containers"][0]["resources"]["requests"] |= requests
    return box, pod


def unready(box, pod):
    return box, pod | {"status": {"phase": "Running"}}


RESTARTS_FOR_MEMORY = {"resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]}
SIZE_VARIABLE = {"name": "GOMAXPROCS", "valueFrom": {"resourceFieldRef": {"resource": "requests.cpu"}}}
REMEDIES = {
    "CPU": (resized(cpu="2"), {}, ""),
    "both": (resized(cpu="2", memory="2Gi"), {}, ""),
    "another resource": (resized(cpu="2", **{"ephemeral-storage": "1Gi"}), {}, "more than CPU and memory"),
    "the image too": ((edited(resized(cpu="2")[0]), resized()[1]), {}, "more than CPU and memory"),
    "a pod that isn't ready": (unready(*resized(cpu="2")), {}, "isn't ready"),
    "a container that would restart": (resized(RESTARTS_FOR_MEMORY, memory="2Gi"), {}, "resizePolicy"),
    "but not for CPU": (resized(RESTARTS_FOR_MEMORY, cpu="2"), {}, ""),
    "a size in a variable": (resized({"env": [SIZE_VARIABLE]}, cpu="2"), {}, "a variable holds a size"),
    "an old cluster": (resized(cpu="2"), {"answers": {AskResize: "it can't"}}, "it can't"),
    "no right": (resized(cpu="2"), {"answers": {AskResize: MissingRight("patch", "pods/resize", "")}}, "pods/resize"),
    "a refusal after the dry run": (resized(cpu="2"), {"remedy_refused": True}, "refused"),
}


@pytest.mark.parametrize("case", REMEDIES)
def test_the_least_remedy_and_why_it_is_no_resize(case):
    objects, options, why = REMEDIES[case]
    (step,) = planned(*objects, **options).steps
    assert (step.restart.remedy, why in step.restart.note) == ("evict" if why else "resize", True)


DEFERRED, INFEASIBLE = ({"type": "PodResizePending", "reason": reason} for reason in ("Deferred", "Infeasible"))


@pytest.mark.parametrize(
    ("reported", "condition", "generation", "minutes", "expected"),
    [
        ("1", None, 2, 0, ("Restarting", [])),
        ("2000m", None, 2, 0, ("UpToDate", [])),
        ("2", {"type": "PodResizeInProgress"}, 2, 0, ("Restarting", [])),
        ("1", DEFERRED, 2, 1, ("Restarting", [])),
        ("1", DEFERRED, 2, 3, ("Drifted", ["evict"])),
        ("1", INFEASIBLE, 2, 0, ("Drifted", ["evict"])),
        ("1", INFEASIBLE | {"observedGeneration": 3}, 3, 0, ("Drifted", ["evict"])),
        # These refusals may be of the resize before.
        ("1", INFEASIBLE | {"observedGeneration": 2}, 3, 0, ("Restarting", [])),
        ("1", INFEASIBLE, 3, 0, ("Restarting", [])),
        ("1", INFEASIBLE, 3, 3, ("Drifted", ["evict"])),
        ("2", INFEASIBLE, 2, 0, ("Restarting", [])),
    ],
)
def test_a_resize_is_done_when_the_kubelet_reports_it(reported, condition, generation, minutes, expected):
    box, pod = resized(cpu="2")
    (step,) = planned(box, pod).steps
    pod = copy.deepcopy(pod)
    pod["spec"] |= step.patch.body["spec"]
    pod["metadata"]["generation"] = generation
    pod["status"]["containerStatuses"][0]["resources"] = {"requests": {"cpu": reported, "memory": "1Gi"}}
    pod["status"]["conditions"] += [condition] if condition else []
    box = begun(box, step)
    result = planned(box, pod, now=NOW + timedelta(minutes=minutes)).result
    assert (result.drift.state, [each.verb for each in result.actions]) == expected


@pytest.mark.parametrize(("restarts", "state"), [(1, "UpToDate"), (2, "Stuck")])
def test_only_a_crash_since_the_resize_counts_against_it(restarts, state):
    box, pod = resized(memory="64Mi")
    status = pod["status"]["containerStatuses"][0]
    status |= {"restartCount": 1, "lastState": {"terminated": {"exitCode": 137}}}
    (step,) = planned(box, pod).steps
    pod["spec"] |= step.patch.body["spec"]
    status |= {"restartCount": restarts, "resources": pod["spec"]["containers"][0]["resources"]}
    assert planned(begun(box, step), pod).result.drift.state == state


def test_a_resize_leaves_the_sizes_that_were_not_edited():
    def pod(**requests):
        return {"spec": {"containers": [{"name": "a", "resources": {"requests": requests}}]}}

    patch = sizes.patch(pod(cpu="1", memory="3Gi"), pod(cpu="2", memory="1Gi"), {("a", "cpu")})
    assert patch["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "2", "memory": "3Gi"}


def at(minutes):
    return format_time(NOW + timedelta(minutes=minutes))


def held(policy, minutes=0, on_pod=(), pod_spec=(), **options):
    """The plan for a pod that has been stale for so many minutes, and that pod afterwards."""
    box, pod = sandbox(**policy)
    box, _ = settled(edited(box), pod, settings={"max_restarts": "0"})
    pod = with_annotations(pod, dict(on_pod)) | {"spec": pod["spec"] | dict(pod_spec)}
    options["now"] = NOW + timedelta(minutes=minutes)
    return planned(box, pod, **options), settled(box, pod, **options)[1]


PROBE, BUSY = {"idle_probe": ":8080/idle"}, "podmend.dev/busy"
HOLDS = {
    "busy until later": ({"busy": at(5)}, {}, "busy", 5),
    "busy until now": ({"busy": at(5)}, {"minutes": 5}, None, None),
    "the pod is busy until later": ({}, {"on_pod": {BUSY: at(5)}}, "busy", 5),
    "a locked busy is ignored on both": (
        {"busy": "true"},
        {"on_pod": {BUSY: "?"}, "settings": {"locked": "busy"}},
        None,
        None,
    ),
    "max-stale is yet to come": ({"busy": "true", "max_stale": "1h"}, {"minutes": 59}, "busy", 60),
    "max-stale ends busy": ({"busy": "true", "max_stale": "1h"}, {"minutes": 60}, None, None),
    "but not the window": ({"window": "0 14 * * *", "max_stale": "1h"}, {"minutes": 60}, "window", 120),
    "unless it is locked": (
        {"window": "0 14 * * *"},
        {"minutes": 60, "settings": {"max_stale": "1h", "locked": "max-stale"}},
        None,
        None,
    ),
    "and the installation's window holds even then": (
        {},
        {"minutes": 60, "settings": {"max_stale": "1h", "locked": "max-stale", "window": "0 14 * * *"}},
        "window",
        120,
    ),
    "a notice runs": ({"notice": "5m"}, {"on_pod": {RESTART_AT: at(2)}}, "notice", 2),
    "a pod can't lengthen its notice": ({"notice": "5m"}, {"on_pod": {RESTART_AT: at(999)}}, "notice", 5),
    "a notice has run out": ({"notice": "5m"}, {"on_pod": {RESTART_AT: at(0)}}, None, None),
    "an idle pod": (PROBE, {"answers": {AskIdle: True}}, None, None),
    "a pod in use": (PROBE, {"answers": {AskIdle: False}}, "not-idle", None),
    "Spark with a job": ({"idle_probe": "spark"}, {"answers": {AskIdle: False}}, "not-idle", None),
    "a pod that gives no answer": (PROBE, {}, "unreachable", None),
    "the host's network": (PROBE, {"pod_spec": {"hostNetwork": True}, "answers": {AskIdle: True}}, "unreachable", None),
    "max-stale ends the probe": (PROBE | {"max_stale": "1h"}, {"minutes": 60, "answers": {AskIdle: False}}, None, None),
    "the probe comes after the budget": (PROBE, {"answers": {AskIdle: False, AskBudget: FULL}}, "budget", None),
}


@pytest.mark.parametrize("case", HOLDS)
def test_what_holds_a_pod_in_use_and_when_to_look_again(case):
    policy, options, reason, minutes = HOLDS[case]
    plan, _ = held(policy, **options)
    assert (plan.result.drift.reason, plan.look_again) == (reason, minutes and NOW + timedelta(minutes=minutes))


@pytest.mark.parametrize(("policy", "told"), [({}, at(5)), ({"mode": "report"}, None), ({"busy": "true"}, None)])
def test_a_notice_is_given_only_once_the_earlier_gates_pass(policy, told):
    assert annotations(held({"notice": "5m"} | policy)[1]).get(RESTART_AT) == told


@pytest.mark.parametrize(
    "name", ["on-config-change", "on-failure", "resize", "notice", "busy", "idle-probe", "max-stale", "restart"]
)
def test_a_value_that_cannot_be_understood_holds_the_resource_and_is_named(name):
    box, pod = sandbox()
    result = planned(with_annotations(edited(box), {f"podmend.dev/{name}": "http://x/?"}), pod).result
    assert (result.drift.reason, f"podmend.dev/{name} must be" in result.message) == ("policy", True)


def test_the_clock_for_max_stale_outlasts_the_resources_annotations_and_not_a_revert():
    original, pod = sandbox(busy="true", max_stale="1h")
    box, pod = settled(edited(original), pod)
    later = {"now": NOW + timedelta(hours=1)}
    assert planned(edited(original), pod, **later).result.drift.reason is None
    box, pod = settled(edited(box, scenarios.OLD), pod)
    assert planned(edited(box), pod, **later).result.drift.reason == "busy"


@pytest.mark.parametrize(
    ("notes", "message"),
    [
        ({}, "changed: the pod isn't idle"),
        ({"restart": "uid-box-pod"}, "asked for: the pod isn't idle"),
        ({"mode": "off"}, "changed: the mode is off"),
    ],
)
def test_status_takes_only_the_hold_from_the_stored_verdict_and_only_if_no_earlier_gate_holds(notes, message):
    box, pod = sandbox(idle_probe=":80/idle")
    box, pod = settled(edited(box), pod, answers={AskIdle: False})
    box = with_annotations(box, {f"podmend.dev/{key}": text for key, text in notes.items()})
    assert planned(box, pod, purpose=Purpose.SHOW).result.message.endswith(message)

"""The causes besides an edit: which data a pod uses, when that has changed, a request and a failure."""

from datetime import timedelta

import pytest

from podmend.local import samples
from podmend.model.errors import MissingRight
from podmend.model.objects import annotations, with_annotations
from podmend.model.plan import StartRestart
from podmend.model.purpose import Purpose
from podmend.model.questions import AskData, AskKey, Data
from podmend.model.record import Phase, Restart
from podmend.model.stored import Baseline
from tests.support.observations import NOW, begun, built, edited, planned, recorded, sandbox, settled, stored

DATA = {"a": "1", "b": "1"}


def variable(source, **more):
    return {"env": [{"name": "A", "valueFrom": {f"{source}KeyRef": {"name": "s", "key": "a", **more}}}]}, []


def mounted(volume, **mount):
    return {"volumeMounts": [{"name": "v", "mountPath": "/v", **mount}]}, [{"name": "v", **volume}]


ITEMS = [{"key": "a", "path": "dir/file"}, {"key": "b", "path": "other"}]
USES = {
    "a variable": (variable("configMap"), "a"),
    "a Secret's variable": (variable("secret"), "a"),
    "all variables": (({"envFrom": [{"configMapRef": {"name": "s"}}]}, []), "ab"),
    "all of a Secret's": (({"envFrom": [{"secretRef": {"name": "s"}}]}, []), "ab"),
    "a volume": (mounted({"configMap": {"name": "s"}}), "ab"),
    "a Secret's volume": (mounted({"secret": {"secretName": "s"}}), "ab"),
    "some items": (mounted({"configMap": {"name": "s", "items": ITEMS[:1]}}), "a"),
    "one file": (mounted({"configMap": {"name": "s"}}, subPath="b"), "b"),
    "a path with a dot": (mounted({"configMap": {"name": "s"}}, subPath="./b"), "b"),
    "only a dot": (mounted({"configMap": {"name": "s"}}, subPath="."), "ab"),
    "one folder of items": (mounted({"secret": {"secretName": "s", "items": ITEMS}}, subPath="dir"), "a"),
    "a projection": (mounted({"projected": {"sources": [{"secret": {"name": "s", "items": ITEMS[1:]}}]}}), "b"),
    "a volume that nothing mounts": (({}, [{"name": "v", "configMap": {"name": "s"}}]), ""),
}


def answers(data=DATA, key="key", written=None):
    if isinstance(data, dict):
        data = Data(data, dict.fromkeys(data, written) if written else {})
    return {AskData: data, AskKey: key}


def using(use, group="containers", **options):
    """A settled Sandbox and its pod."""
    box, (container, volumes) = stored(samples.sandbox("box")), use
    spec = box["spec"]["podTemplate"]["spec"] | {"volumes": volumes}
    spec[group] = [{"name": "user", "image": "example/user:1", **container}]
    box = with_annotations(box, {"podmend.dev/on-config-change": "restart"}) | {"spec": {"podTemplate": {"spec": spec}}}
    return settled(box, built(box), answers=answers(**options))


def drift(resource, pod, **options):
    return planned(resource, pod, answers=answers(**options)).result.drift


@pytest.mark.parametrize("group", ["containers", "initContainers"])
@pytest.mark.parametrize("case", USES)
def test_only_the_keys_that_a_container_sees_count(case, group):
    use, keys = USES[case]
    box, pod = using(use, group)
    assert planned(box, pod, answers=answers()).empty
    assert "".join(key for key in DATA if drift(box, pod, data=DATA | {key: "2"}).causes) == keys


@pytest.mark.parametrize(
    ("use", "data", "reason"),
    [
        (variable("configMap"), None, "missing-config"),
        (variable("configMap"), {"b": "1"}, "missing-config"),
        (variable("configMap", optional=True), None, None),
        (variable("secret", optional=True), {}, None),
    ],
)
def test_what_is_missing_holds_the_restart_unless_it_is_optional(use, data, reason):
    found = drift(*using(use), data=data)
    assert (found.causes, found.reason) == (("config",), reason)


def test_an_object_that_was_missing_at_first_sight_changes_nothing_when_it_comes():
    assert drift(*using(variable("configMap"), data=None)).state == "UpToDate"


def test_a_secrets_digest_depends_on_the_key_and_another_key_is_first_sight():
    pods = [using(variable("secret"), key=key) for key in ("one", "two")]
    assert len({value for _, pod in pods for value in Baseline.of(pod).digests.values()}) == 2
    assert drift(*pods[0], data={"a": "2"}, key="two").state == "UpToDate"


def test_a_baseline_outlasts_a_missing_right():
    lacking = answers(MissingRight("get", "secrets", "ns"))
    box, pod = settled(*using(variable("secret")), answers=lacking)
    assert "Secrets weren't checked" in annotations(box)["podmend.dev/message"]
    assert drift(box, pod, data={"a": "2"}).causes == ("config",)


def test_a_change_between_the_eviction_and_the_first_sight_of_the_replacement_is_not_missed():
    box, pod = using(variable("configMap"))
    (step,) = planned(box, pod, answers=answers({"a": "2"})).steps
    box = begun(box, step)
    assert drift(box, built(box, "next"), data={"a": "2"}).causes is None
    assert drift(box, built(box, "next"), data={"a": "3"}, written=NOW).state == "Drifted"


def test_each_rotation_is_a_revision_of_its_own_and_an_edit_alone_keeps_its_hash():
    box, pod = using(variable("configMap"))
    assert len({drift(box, pod, data={"a": text}).hash for text in "123"}) == 3
    plain = with_annotations(edited(box), {"podmend.dev/on-config-change": None})
    assert drift(edited(box), pod).hash == drift(plain, pod).hash


@pytest.mark.parametrize(
    ("old", "new", "stale"), [("1", "2", True), ("", "2", False), ("1", "", False), ("1", "1", False)]
)
def test_restart_on(old, new, stale):
    box, pod = sandbox(restart_on=old)
    assert bool(drift(with_annotations(box, {"podmend.dev/restart-on": new}), pod).causes) == stale


@pytest.mark.parametrize(("named", "steps"), [("uid-box-pod", [StartRestart]), ("an-earlier-pod", [])])
def test_a_request_is_for_one_pod(named, steps):
    box, pod = sandbox(mode="report")
    plan = planned(with_annotations(box, {"podmend.dev/restart": named}), pod)
    assert list(map(type, plan.steps)) == steps


def failed(pod, phase="Failed"):
    return pod | {"status": {"phase": phase}}


@pytest.mark.parametrize(
    ("policy", "phase", "causes"),
    [("recreate", "Failed", ("failure",)), ("recreate", "Succeeded", None), ("report", "Failed", None)],
)
def test_only_a_failed_pod_is_recreated(policy, phase, causes):
    box, pod = sandbox(on_failure=policy)
    assert drift(box, failed(pod, phase)).causes == causes


@pytest.mark.parametrize(
    ("done", "seconds", "reason"),
    [(1, 59, "backoff"), (1, 60, None), (4, 479, "backoff"), (4, 480, None), (5, 10**5, "failed")],
)
def test_recreations_back_off(done, seconds, reason):
    box, pod = sandbox(on_failure="recreate")
    chain = [*map(str, range(done)), "uid-box-pod"]
    each = Restart(phase=Phase.VERIFYING, causes=("failure",), at=NOW, was_broken=True)
    restarts = (each.but(number=at + 1, pod=chain[at], replacement=chain[at + 1]) for at in range(done))
    box, pod = settled(with_annotations(recorded(box, *restarts), {"podmend.dev/state": None}), failed(pod))
    assert planned(box, pod, now=NOW + timedelta(seconds=seconds)).result.drift.reason == reason


def test_a_pod_that_is_built_wrong_and_fails_each_time_backs_off_too():
    box, pod = sandbox(on_failure="recreate")
    box = edited(box)
    (step,) = planned(box, failed(pod)).steps
    box = begun(box, step)
    found = drift(box, failed(built(edited(box, "example/agent:1.0"), "next")))
    assert (found.causes, found.reason) == (("spec", "failure"), "backoff")


@pytest.mark.parametrize(("image", "reason"), [("example/agent:1.0", None), ("example/agent:2.0", "mode")])
def test_in_report_mode_a_failed_replacement_is_recreated_only_by_a_revert(image, reason):
    box, pod = sandbox(on_failure="recreate")
    (step,) = planned(box := edited(box), pod).steps
    box = with_annotations(begun(box, step), {"podmend.dev/mode": "report"})
    box, pod = settled(box, failed(built(box, "next")))
    assert drift(edited(box, image), pod).reason == reason


def test_in_report_mode_a_recreated_pod_that_fails_again_is_no_revert():
    box, pod = sandbox(on_failure="recreate")
    (step,) = planned(box, failed(pod)).steps
    box = with_annotations(begun(box, step), {"podmend.dev/mode": "report"})
    assert drift(*settled(box, failed(built(box, "next")))).reason == "mode"


def test_busy_on_a_dead_pod_does_not_hold_its_replacement():
    box, pod = sandbox(on_failure="recreate")
    assert drift(box, with_annotations(failed(pod), {"podmend.dev/busy": "true"})).reason is None


def test_a_pod_with_no_node_has_read_no_data_yet():
    box, pod = using(variable("configMap"))
    waiting = pod | {"status": {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False"}]}}
    box, waiting = settled(box, waiting, answers=answers({"a": "2"}))
    assert [drift(box, waiting | {"status": pod["status"]}, data={"a": text}).causes for text in "23"] == [
        None,
        ("config",),
    ]


def test_status_without_the_right_to_a_secret_goes_by_the_stored_verdict():
    box, pod = using(variable("secret"))
    box, pod = settled(box, pod, answers=answers({"a": "2"}), settings={"mode": "report"})
    lacking = answers(MissingRight("get", "secrets", "ns"))
    result = planned(box, pod, answers=lacking, purpose=Purpose.SHOW).result
    assert (result.drift.state, result.message.startswith("Secret/s changed")) == ("Drifted", True)

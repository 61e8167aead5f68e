"""What the next pod needs, what an eviction would cost, and every way to say `busy`."""

import pytest

from podmend.decide.gates import disruption
from podmend.kinds.registry import KINDS
from podmend.kinds.sandbox.claims import CLAIM
from podmend.local import samples
from podmend.model.errors import MissingRight
from podmend.model.objects import with_annotations
from podmend.model.questions import AskData, AskObject, Data, Need
from podmend.model.reference import CONFIG_MAP, SECRET, VOLUME_CLAIM
from podmend.podspec import sizes
from podmend.reconcile.fleet.scan import _slim
from tests.support.observations import built, edited, observe, planned, sandbox, settled, stored

MOUNT = {"volumeMounts": [{"name": "v", "mountPath": "/v", "subPath": "a"}]}
ITEMS = [{"key": key, "path": key} for key in "ab"]
CLAIMED = {"persistentVolumeClaim": {"claimName": "s"}}
VOLUME = AskObject(VOLUME_CLAIM, "s")
DELETED = {"metadata": {"name": "s", "deletionTimestamp": "2026-06-01T00:00:00Z"}}
NO_RIGHT = MissingRight("get", "things", "ns")


def with_volume(box, volume, mount=MOUNT):
    box = edited(box, volumes=[{"name": "v", **volume}])
    box["spec"]["podTemplate"]["spec"]["containers"][0] |= mount
    return box


@pytest.mark.parametrize(
    ("volume", "mount", "answers", "reason"),
    [
        ({"configMap": {"name": "s"}}, MOUNT, {}, "missing-config"),
        ({"configMap": {"name": "s"}}, {}, {}, None),
        ({"configMap": {"name": "s", "optional": True}}, MOUNT, {}, None),
        ({"configMap": {"name": "s"}}, MOUNT, {AskData: Data({})}, None),
        ({"configMap": {"name": "s", "items": ITEMS}}, MOUNT, {AskData: Data({"a": "1"})}, "missing-config"),
        ({"configMap": {"name": "s"}}, MOUNT, {AskData: NO_RIGHT}, "rights"),
        ({"projected": {"sources": [{"secret": {"name": "s"}}]}}, MOUNT, {}, "missing-config"),
        ({"secret": {"secretName": "s"}}, MOUNT, {AskData: NO_RIGHT}, None),
        ({"csi": {"driver": "a", "nodePublishSecretRef": {"name": "s"}}}, MOUNT, {}, "missing-config"),
        (CLAIMED, {}, {}, "missing-config"),
        (CLAIMED, MOUNT, {VOLUME: DELETED}, "missing-config"),
        (CLAIMED, MOUNT, {VOLUME: {"metadata": {"name": "s"}}}, None),
        (CLAIMED, MOUNT, {VOLUME: NO_RIGHT}, "rights"),
    ],
)
def test_the_next_pod_must_have_what_it_needs(volume, mount, answers, reason):
    box, pod = sandbox()
    assert planned(with_volume(box, volume, mount), pod, answers=answers).result.drift.reason == reason


def test_a_spark_connect_needs_what_its_executors_do_and_nothing_that_spark_or_the_operator_makes():
    connect, volumes = samples.spark_connect("etl"), "spark.kubernetes.executor.volumes.persistentVolumeClaim"
    connect["spec"]["sparkConf"] = {
        f"{volumes}.a.options.claimName": "shared",
        f"{volumes}.b.options.claimName": "OnDemand",
        "spark.kubernetes.executor.secrets.token": "/token",
    }
    sources = [{"configMapRef": {"name": each}} for each in ("etl-conf", "settings")]
    connect["spec"]["executor"]["template"]["spec"]["containers"][0]["envFrom"] = sources
    needs = KINDS["sparkconnect"].needs(connect)
    assert [(use.type, use.name) for use in needs.data] == [(CONFIG_MAP, "settings"), (SECRET, "token")]
    assert needs.volume_claims == ["shared"]


@pytest.mark.parametrize("claim", [DELETED, {"metadata": {"name": "s", "ownerReferences": [{"uid": "uid-box-pod"}]}}])
def test_a_claim_that_would_go_with_the_pod_keeps_it_even_if_the_edit_drops_the_volume(claim):
    box = with_volume(sandbox()[0], CLAIMED)
    box, pod = settled(box, built(box))
    assert planned(edited(box, volumes=[]), pod, answers={VOLUME: claim}).result.drift.reason == "volume"


def claimed(*, volumes, **spec):
    box = stored(samples.sandbox("box", claim=volumes))
    box["spec"] |= spec
    owner = {"apiVersion": CLAIM.api_version(), "kind": CLAIM.kind, "name": "mine", "uid": "uid-mine"}
    box["metadata"]["ownerReferences"] = [owner]
    pod = built(box)
    pod["spec"]["terminationGracePeriodSeconds"] = 30
    return settled(box, pod)


RETAIN = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}


@pytest.mark.parametrize(
    ("volumes", "spec", "owners", "ttl", "held"),
    [
        (True, {}, [], 86400, True),
        (True, {}, [], None, False),
        (True, RETAIN, [], 300, False),
        (True, RETAIN, [{"uid": "uid-box"}], 300, True),
        (False, {}, [], 149, True),
        (False, {}, [], 150, False),
    ],
)
def test_no_ttl_may_cost_a_volume_and_a_sweep_can_tell(volumes, spec, owners, ttl, held):
    box, pod = claimed(volumes=volumes, **spec)
    found = {
        CLAIM: stored(samples.sandbox_claim("mine", "pool", ttlSecondsAfterFinished=ttl)),
        VOLUME_CLAIM: {"metadata": {"name": "home-box", "ownerReferences": owners}},
    }
    evidence = {}
    while True:
        try:
            hold = KINDS["sandbox"].danger(observe(box, evidence=evidence), _slim(pod))
            break
        except Need as need:
            evidence |= {each: found[each.type] for each in need.questions}
    assert bool(hold) == held
    assert all(question.among is not None for question in evidence)


@pytest.mark.parametrize("sort", ["annotations", "labels"])
@pytest.mark.parametrize("whose", [0, 1], ids=["resource", "pod"])
@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("podmend.dev/busy", "true", "busy"),
        ("podmend.dev/Busy", "true", "busy"),
        ("podmend.dev/bussy", "true", "busy"),
        ("podmend.dev/bsuy", "true", "busy"),
        ("podmend.io/busy", "true", "busy"),
        ("podmnd.dev/is-busy", "true", "busy"),
        ("podmend-busy", "true", "busy"),
        ("podmend.io/busy", "perhaps", "policy"),
        ("podmend.io/busy", "false", None),
        ("example.com/busy", "true", None),
        ("podmend.dev/budget", "true", None),
    ],
)
def test_every_attempt_to_say_busy_is_heard(sort, whose, key, value, reason):
    both = sandbox()
    metadata = both[whose]["metadata"]
    metadata[sort] = metadata.get(sort, {}) | {key: value}
    assert planned(edited(both[0]), both[1]).result.drift.reason == reason


def test_a_locked_busy_is_heard_nowhere():
    box, pod = sandbox()
    pod = with_annotations(pod, {"podmend.io/busy": "true"})
    assert planned(edited(box), pod, settings={"locked": "busy"}).result.drift.reason is None


@pytest.mark.parametrize(("policy", "named"), [(None, True), ("IfHealthyBudget", True), ("AlwaysAllow", False)])
def test_a_disruption_budget_that_keeps_an_unready_pod_names_the_field_that_ends_that(policy, named):
    spec = {"selector": {}, "minAvailable": 1, "unhealthyPodEvictionPolicy": policy}
    budget = {"metadata": {"name": "a"}, "spec": spec, "status": {"expectedPods": 3}}
    crashing = sandbox()[1] | {"status": {"phase": "Running"}}
    assert ("unhealthyPodEvictionPolicy" in disruption.explain(crashing, [budget])) == named


def limited(memory):
    return [{"name": "a", "resources": {"limits": {"memory": memory}}}]


@pytest.mark.parametrize(("reported", "standing"), [("1288490189", "in effect"), ("1Gi", "pending")])
def test_a_kubelet_reports_memory_in_whole_bytes(reported, standing):
    pod = {"metadata": {}, "spec": {"containers": limited("1288490188800m")}}
    assert sizes.standing(pod | {"status": {"containerStatuses": limited(reported)}}) == standing


@pytest.mark.parametrize(
    ("volume", "others", "outgrown"),
    [
        ({"medium": "Memory"}, [], "v"),
        ({"medium": "Memory", "sizeLimit": "4Gi"}, [], "v"),
        ({"medium": "Memory", "sizeLimit": "512Mi"}, [], ""),
        ({"medium": "Memory"}, [{"name": "unlimited"}], ""),
        ({}, [], ""),
    ],
)
def test_a_volume_in_memory_that_follows_the_limit_keeps_its_size(volume, others, outgrown):
    pod = {"spec": {"containers": limited("1Gi") + others, "volumes": [{"name": "v", "emptyDir": volume}]}}
    assert sizes.outgrown_volume(pod, {"spec": {"containers": limited("2Gi") + others}}) == outgrown

"""Which came first, the write of an input or the start of the container that reads it."""

from datetime import timedelta

import pytest

from podmend.decide.plan import decide
from podmend.kinds.registry import KINDS
from podmend.local import samples
from podmend.model.errors import MissingRight
from podmend.model.objects import annotations, format_time, with_annotations
from podmend.model.purpose import Purpose
from podmend.model.questions import AskData, AskKey, Data
from podmend.model.stored import Baseline
from podmend.reconcile.fleet.scan import _slim
from tests.support.observations import NOW, begun, built, observe, planned, sandbox, settled, stored

READS = {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "a"}}}]}
LABEL = {"env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['model']"}}}]}


def at(seconds):
    return NOW + timedelta(seconds=seconds)


def secret(text, written, **more):
    return {"answers": {AskData: Data({"a": text}, {"a": at(written)}, **more), AskKey: "key"}}


def box_that(container, watches="restart"):
    box = stored(samples.sandbox("box"))
    box["spec"]["podTemplate"]["spec"]["containers"][0] |= container
    return with_annotations(box, {"podmend.dev/on-config-change": watches})


def running(pod, started):
    (container,) = pod["status"]["containerStatuses"]
    state = {"running": {"startedAt": format_time(at(started))}}
    return pod | {"status": pod["status"] | {"containerStatuses": [container | {"state": state}]}}


def pending(pod):
    return pod | {"status": {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "True"}]}}


@pytest.mark.parametrize(("written", "state"), [(-20, "UpToDate"), (-10, "UpToDate"), (-5, "Unknown")])
def test_at_first_sight_only_data_that_is_older_than_the_start_is_current(written, state):
    box = box_that(READS)
    box, pod = settled(box, running(built(box), -10), **secret("1", written))
    plan = planned(box, pod, **secret("1", written))
    assert plan.result.drift.state == state
    assert plan.empty
    assert planned(box, pod, **secret("2", 0)).steps


@pytest.mark.parametrize(
    ("written", "state"), [(-20, "UpToDate"), (-10, "Unknown"), (-5, "Drifted"), (-(10**6), "Unknown")]
)
def test_a_change_that_came_before_the_containers_start_needs_no_restart(written, state):
    box = box_that(READS)
    box, waiting = settled(box, pending(built(box)), **secret("1", -30))
    pod = running(waiting | {"status": built(box)["status"]}, -10)
    assert planned(box, pod, **secret("2", written)).result.drift.state == state


def test_a_pod_whose_containers_have_not_started_is_never_stale_for_its_data():
    box = box_that(READS)
    box, pod = settled(box, pending(built(box)), **secret("1", -30))
    assert planned(box, pod, **secret("2", -20)).result.drift.state == "UpToDate"


def test_an_immutable_secret_that_was_made_again_gets_a_word():
    box = box_that(READS)
    box, pod = settled(box, running(built(box), -10), **secret("1", -20, immutable=True))
    assert "may get the old data of Secret/s" in planned(box, pod, **secret("2", 0, immutable=True)).result.message


def test_the_pod_that_replaced_it_keeps_that_word():
    box, remade = box_that(READS), secret("2", 0, immutable=True)
    box, pod = settled(box, running(built(box), -10), **secret("1", -20, immutable=True))
    (step,) = planned(box, pod, **remade).steps
    _, pod = settled(begun(box, step), running(built(box, "next"), 5), **remade)
    assert "may have got the old data of Secret/s" in planned(box, pod, **remade).result.message


def test_more_objects_than_podmend_checks_are_unknown():
    box = box_that({"envFrom": [{"configMapRef": {"name": f"c{number}"}} for number in range(101)]})
    assert planned(box, built(box), answers={AskData: Data({})}).result.drift.reason == "unchecked"


def test_a_secret_that_could_not_be_read_stays_unknown_to_a_status_that_can_read_it():
    box = box_that(READS)
    box, pod = settled(box, built(box), answers={AskData: MissingRight("get", "secrets", "ns")})
    status = {"purpose": Purpose.SHOW}
    assert planned(box, pod, **secret("1", -(10**6)), **status).result.drift.state == "Unknown"
    assert planned(box, pod, **secret("1", -(10**6))).result.drift.state == "UpToDate"


def labelled(box, model):
    template = box["spec"]["podTemplate"] | {"metadata": {"labels": {"model": model}}}
    metadata = box["metadata"] | {"generation": box["metadata"]["generation"] + 1}
    return box | {"metadata": metadata, "spec": {"podTemplate": template}}


def test_a_variable_that_reads_a_label_changes_neither_the_hash_nor_an_earlier_releases_pod():
    box = labelled(box_that(LABEL, "ignore"), "a")
    box, pod = settled(box, built(box))
    assert KINDS["sandbox"].desired(labelled(box, "b")).leaves == KINDS["sandbox"].desired(box).leaves
    assert planned(box, with_annotations(pod, {Baseline.key: None})).result.drift.state == "UpToDate"
    assert planned(labelled(box, "b"), pod).result.drift.fields == ("spec.podTemplate.metadata.labels[model]",)
    assert decide(observe(box, _slim(pod))).empty


def test_diff_sees_a_label_that_a_variable_reads():
    box = labelled(box_that(LABEL), "a")
    effect = KINDS["sandbox"].effect(box, labelled(box, "b"), NOW)
    assert effect == ("restart", ("spec.podTemplate.metadata.labels[model]",), "")


@pytest.mark.parametrize("field", ["metadata.labels['model']", "metadata.labels"])
@pytest.mark.parametrize(("sub_path", "change"), [("model", "restart"), ("other", "none"), ("", "none")])
def test_a_file_of_labels_is_fixed_only_under_a_sub_path(field, sub_path, change):
    box = labelled(box_that({"volumeMounts": [{"name": "v", "mountPath": "/v", "subPath": sub_path}]}), "a")
    items = [{"path": "model", "fieldRef": {"fieldPath": field}}]
    box["spec"]["podTemplate"]["spec"]["volumes"] = [{"name": "v", "downwardAPI": {"items": items}}]
    assert KINDS["sandbox"].effect(box, labelled(box, "b"), NOW)[0] == change


def test_a_new_spark_version_restarts_a_server_whose_variable_reads_it():
    old = samples.spark_connect("etl")
    variable = {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['spark-version']"}}}
    old["spec"]["server"]["template"] = {"spec": {"containers": [{"name": "main", "env": [variable]}]}}
    effect = KINDS["sparkconnect"].effect(old, old | {"spec": old["spec"] | {"sparkVersion": "4.1"}}, NOW)
    assert effect[:2] == ("restart", ("spec.sparkVersion",))


def test_diff_foresees_what_a_new_spark_version_does_to_the_service():
    old = samples.spark_connect("etl")
    change, _, message = KINDS["sparkconnect"].effect(old, old | {"spec": old["spec"] | {"sparkVersion": "4.1"}}, NOW)
    assert change == "none"
    assert "Service selecting no pod" in message


@pytest.mark.parametrize("known_when_stamped", [True, False])
def test_the_retention_of_volume_claims_changes_no_pod(known_when_stamped, monkeypatch):
    def retaining(box, when_deleted):
        spec = box["spec"] | {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted}}
        return box | {"metadata": box["metadata"] | {"generation": box["metadata"]["generation"] + 1}, "spec": spec}

    box, pod = sandbox()
    with monkeypatch.context() as earlier_release:
        if not known_when_stamped:
            earlier_release.setattr("podmend.kinds.sandbox.sandbox._FIELDS", {"spec": {"podTemplate"}})
            earlier_release.setattr(type(KINDS["sandbox"]), "once_newer", ())
            box, pod = settled(stored(retaining(box, "Delete") | {"metadata": {"name": "box"}}), built(box))
            assert "RetentionPolicy" in annotations(pod)["podmend.dev/supplement"]
    assert planned(retaining(box, "Retain"), pod).result.drift.state == "UpToDate"

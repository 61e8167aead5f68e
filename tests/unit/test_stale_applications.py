"""When an application is stale, who may submit it again, and what its verdict gives as a cause."""

from datetime import timedelta

import pytest

from podmend.decide import shortages
from podmend.decide.plan import where_to_look
from podmend.kinds.registry import KINDS
from podmend.kinds.spark import config
from podmend.local import samples
from podmend.model.errors import MissingRight
from podmend.model.objects import annotations, with_annotations
from podmend.model.purpose import Purpose
from podmend.model.questions import AskData, AskKey, AskList, AskPatched, Data
from podmend.model.reference import QUOTA
from podmend.model.stored import Stop
from tests.support.observations import NOW, application, built, observe, planned, settled, stored

FROM_SETTINGS = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
WATCHING = {"on_config_change": "restart"}


def holding(text):
    return {AskData: text and Data({"level": text}), AskPatched: {"spec": {"suspend": True}}}


def rotated(restart_policy, own=(), settings=(), to="new"):
    app, *pods = application()
    app["spec"]["executor"] |= FROM_SETTINGS
    app["spec"]["restartPolicy"] = {"type": restart_policy}
    app = with_annotations(app, {f"podmend.dev/{key}": text for key, text in dict(own).items()})
    settings = WATCHING | dict(settings)
    return planned(
        *settled(app, *pods, settings=settings, answers=holding("old")), settings=settings, answers=holding(to)
    )


@pytest.mark.parametrize(
    ("restart_policy", "own", "settings", "reason"),
    [
        ("Always", {}, {}, None),
        ("Never", {}, {}, "batch-job"),
        ("OnFailure", {}, {}, "batch-job"),
        ("Never", {}, {"mode": "report"}, "batch-job"),
        ("Never", {"on-config-change": "restart"}, {}, None),
        ("Never", {"on-config-change": "report"}, {}, "mode"),
        ("Never", {"on-config-change": "ignore"}, {"locked": "on-config-change"}, "batch-job"),
        ("Always", {}, {"mode": "report"}, "mode"),
        ("Always", {"busy": "true"}, {}, "busy"),
        ("Always", {}, {"window": "0 3 * * *"}, "window"),
        ("Always", {}, {"notice": "5m"}, "notice"),
    ],
)
def test_what_holds_an_application_whose_data_has_changed(restart_policy, own, settings, reason):
    plan = rotated(restart_policy, own, settings)
    assert plan.result.drift.fields == ("ConfigMap/settings",)
    assert plan.result.drift.reason == reason
    assert [step.action.verb for step in plan.steps] == ([] if reason else ["suspend"])


def test_a_stream_runs_on_while_what_it_needs_is_missing():
    assert rotated("Always", to=None).result.drift.reason == "missing-config"


def test_unchanged_data_gives_no_verdict_and_no_write():
    plan = rotated("Always", to="old")
    assert plan.result.drift is None
    assert plan.empty


def test_a_secret_that_cannot_be_read_leaves_the_application_unknown():
    app, *pods = application()
    app["spec"]["executor"] |= {"envFrom": [{"secretRef": {"name": "token"}}]}
    options = {"settings": WATCHING, "answers": {AskData: MissingRight("get", "secrets", "ns")}}
    app, *pods = settled(app, *pods, **options)
    assert planned(app, *pods, **options).result.drift.reason == "unchecked"
    # Whoever runs `status` may be able to read it, and must still see that podmend can't.
    shown = planned(app, *pods, settings=WATCHING, answers=holding("old") | {AskKey: "key"}, purpose=Purpose.SHOW)
    assert shown.result.drift.reason == "unchecked"


def test_a_reader_who_cannot_read_the_data_sees_the_stored_hold():
    app, *pods = application()
    app["spec"]["executor"] |= FROM_SETTINGS
    app["spec"]["restartPolicy"] = {"type": "Always"}
    settings = WATCHING | {"window": "0 3 * * *"}
    scene = settled(app, *pods, settings=settings, answers=holding("old"))
    scene = settled(*scene, settings=settings, answers=holding("new"))
    blind = {AskData: MissingRight("get", "configmaps", "ns")}
    assert planned(*scene, settings=settings, answers=blind, purpose=Purpose.SHOW).result.drift.reason == "window"


def test_a_new_checksum_submits_even_a_batch_job_again():
    app, *pods = application()
    app, *pods = settled(with_annotations(app, {"podmend.dev/restart-on": "1"}), *pods)
    edited = with_annotations(app, {"podmend.dev/restart-on": "2"})
    assert [step.action.verb for step in planned(edited, *pods, answers=holding("")).steps] == ["suspend"]
    assert KINDS["sparkapplication"].effect(app, edited, NOW)[0] == "resubmit"


def test_a_preview_says_that_nothing_paces_an_edit():
    app = application()[0]
    edited = app | {"spec": app["spec"] | {"image": "spark:4.0.1"}}
    assert "with no budget, window or canary" in KINDS["sparkapplication"].effect(app, edited, NOW)[2]


def test_one_rotation_is_one_change_for_streams_and_sandboxes():
    box = stored(samples.sandbox("box"))
    box["spec"]["podTemplate"]["spec"]["containers"][0] |= FROM_SETTINGS
    box, pod = settled(box, built(box), settings=WATCHING, answers=holding("old"))
    of_the_box = planned(box, pod, settings=WATCHING, answers=holding("new")).result.drift.change
    assert rotated("Always").result.drift.change == of_the_box


def test_on_apaches_kind_the_verdict_says_that_podmend_cannot_act():
    spec = {"sparkConf": {"spark.kubernetes.hadoop.configMapName": "settings", "spark.master": "local"}}
    app = stored({"apiVersion": "spark.apache.org/v1", "kind": "SparkApplication", "metadata": {"name": "app"}})
    scene = settled(app | {"spec": spec}, application()[1], settings=WATCHING, answers=holding("old"))
    plan = planned(*scene, settings=WATCHING, answers=holding("new"))
    assert plan.result.drift.reason == "unsupported"
    assert plan.steps == ()


MOUNT = {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}
VOLUMES = {"volumes": [{"name": "v", "secret": {"secretName": "it"}}]}
VARIABLE = {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "it", "key": "k"}}}]}


@pytest.mark.parametrize(
    ("spec", "used"),
    [
        ({"driver": VARIABLE}, ("Secret", "k")),
        ({"executor": {"envFrom": [{"secretRef": {"name": "it"}}]}}, ("Secret", None)),
        ({"executor": {"envSecretKeyRefs": {"A": {"name": "it", "key": "k"}}}}, ("Secret", "k")),
        ({"driver": {"secrets": [{"name": "it", "path": "/s"}]}}, ("Secret", None)),
        ({"executor": {"configMaps": [{"name": "it", "path": "/c"}]}}, ("ConfigMap", None)),
        ({"executor": MOUNT} | VOLUMES, ("Secret", None)),
        ({"driver": {"sidecars": [{"name": "s"} | MOUNT]}} | VOLUMES, ("Secret", None)),
        ({"driver": {"initContainers": [{"name": "s"} | VARIABLE]}}, ("Secret", "k")),
        ({"executor": {"template": {"spec": {"containers": [{"name": "e"} | MOUNT]} | VOLUMES}}}, ("Secret", None)),
        ({"sparkConfigMap": "it"}, ("ConfigMap", None)),
        ({"hadoopConfigMap": "it"}, ("ConfigMap", None)),
        ({"sparkConf": {"spark.kubernetes.driver.secrets.it": "/s"}}, ("Secret", None)),
        ({"sparkConf": {"spark.kubernetes.executor.secretKeyRef.A": "it:k"}}, ("Secret", "k")),
        ({"sparkConf": {"spark.kubernetes.kerberos.krb5.configMapName": "it"}}, ("ConfigMap", None)),
        (VOLUMES, None),
        ({"imagePullSecrets": ["it"]}, None),
        ({"executor": VARIABLE, "sparkConf": {"spark.master": "local[*]"}}, None),
        ({"driver": {"env": "text", "secrets": [1], "template": {"spec": {"containers": [{"env": 1}]}}}}, None),
    ],
)
def test_what_an_application_uses(spec, used):
    found = {
        (use.name, use.type.kind, use.key) for use in config.of_kubeflow({"metadata": {"name": "a"}, "spec": spec})
    }
    assert found == ({("it", *used)} if used else set())


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("0/3 nodes are available: 3 Insufficient cpu. preemption: 3 Insufficient memory.", "insufficient cpu"),
        (
            "0/3 nodes are available: 1 node(s) had untolerated taint {team: red}, 2 Insufficient nvidia.com/gpu.",
            "insufficient nvidia.com/gpu, untolerated taint",
        ),
        ("0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.", "node selector or affinity"),
        ("0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims.", "volume claim"),
        ("something of another scheduler's", ""),
    ],
)
def test_the_schedulers_reason_is_given_by_its_kind(message, words):
    pod = {"status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}}
    assert shortages.of_nodes([pod]) == words


@pytest.mark.parametrize(
    ("hard", "used", "detail"),
    [
        ({"pods": "2"}, {"pods": "2"}, " (the ResourceQuota team is full: pods)"),
        ({"requests.memory": "4Gi"}, {"requests.memory": "3Gi"}, " (the ResourceQuota team is full: requests.memory)"),
        ({"requests.cpu": "4"}, {"requests.cpu": "3"}, ""),
        ({"services": "1"}, {"services": "1"}, ""),
    ],
)
def test_not_created_names_a_quota_that_has_no_room_for_an_executor(hard, used, detail):
    quota = {"metadata": {"name": "team"}, "status": {"hard": hard, "used": used}}
    plan = planned(*application()[:3], answers={AskList(QUOTA): [quota]})
    assert plan.result.message == f"waiting for executors: not created{detail}"


def test_a_refused_submission_names_the_quota_and_nothing_else_of_the_error():
    app = application(state="SUBMISSION_FAILED")[0]
    app["status"]["applicationState"]["errorMessage"] = "--conf key=hidden: forbidden: exceeded quota: team, requested"
    assert planned(app).result.message.endswith("SUBMISSION_FAILED (the ResourceQuota team is full)")


def test_the_pointer_names_a_pod_that_shows_the_cause_and_the_deadline():
    app, *pods = settled(*application())
    pods[2]["status"] = {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False"}]}
    pods[1]["status"] = {"phase": "Pending"}
    name = pods[2]["metadata"]["name"]
    expected = f"See kubectl describe pod {name} -n ns. Its recovery-timeout passes at 2026-06-01T12:30:00Z."
    assert where_to_look(observe(app, *pods)) == expected


def test_an_edit_of_only_a_servers_number_of_executors_points_to_dynamic_allocation():
    kind, old, new = KINDS["sparkconnect"], stored(samples.spark_connect("a", 1)), stored(samples.spark_connect("a", 2))
    assert "dynamic allocation would spare its sessions" in kind.effect(old, new, NOW)[2]
    new["spec"]["image"] = "spark:4.0.1"
    assert "dynamic allocation" not in kind.effect(old, new, NOW)[2]


def test_a_prune_says_what_went_by_state():
    app, *pods = application()
    gone = samples.gone_executors("app", 10, 3) | samples.gone_executors("app", 20, 2, "UNKNOWN")
    app["status"]["executorState"] = gone
    (step,) = planned(app, *pods, settings={"keep_executors": "1"}).steps
    assert step.events[0].message == "removed 4 entries of gone executors (3 FAILED, 1 UNKNOWN)"


def test_a_requeue_keeps_its_cause_and_leaves_the_setting_of_its_name_alone():
    app, driver, *_ = application()
    own = {"podmend.dev/on-timeout": "requeue", "podmend.dev/ready-timeout": "0", "podmend.dev/requeue": "enforce"}
    options = {"settings": {"mode": "report"}, "answers": holding("")}
    app, driver = settled(with_annotations(app, own), driver, **options)
    (stop,) = planned(app, driver, **options).steps
    app = with_annotations(app, annotations(stop.body)) | {"spec": app["spec"] | stop.body["spec"]}
    result = planned(app, now=NOW + timedelta(seconds=1), **options).result
    assert annotations(app)["podmend.dev/requeue"] == "enforce"
    assert result.readiness.reason == "requeued"
    assert "requeue 1: ready-timeout passed, waiting for executors: not created" in result.message


@pytest.mark.parametrize(("hours", "count"), [(23, 2), (25, 1)])
def test_a_timeout_a_day_after_the_last_requeue_starts_the_count_afresh(hours, count):
    app, driver, *_ = application()
    own = {"podmend.dev/on-timeout": "requeue", "podmend.dev/ready-timeout": "0"}
    app, driver = settled(with_annotations(app, own), driver, answers=holding(""))
    (first,) = planned(app, driver, answers=holding("")).steps
    app = with_annotations(app, {Stop.key: Stop.read(first.body).over().dump()})
    (second,) = planned(app, driver, now=NOW + timedelta(hours=hours), answers=holding("")).steps
    assert Stop.read(second.body).count == count


def test_what_an_earlier_release_has_stopped_is_resumed_and_loses_the_old_marker():
    app = application(state="SUSPENDED")[0]
    app["spec"]["suspend"] = True
    app = with_annotations(app, {"podmend.dev/requeue": Stop(uid="uid-app", count=1, until=NOW).dump()})
    (step,) = planned(app).steps
    assert step.verb == "resume"
    assert annotations(step.body)["podmend.dev/requeue"] is None


def test_a_request_and_a_requeue_that_are_both_due_make_one_stop_which_spends_no_requeue():
    app, driver, *_ = application()
    own = {"podmend.dev/on-timeout": "requeue", "podmend.dev/ready-timeout": "0"}
    app, driver = settled(with_annotations(app, own), driver, answers=holding(""))
    (step,) = planned(with_annotations(app, {"podmend.dev/restart": "s1"}), driver, answers=holding("")).steps
    assert Stop.read(step.patch.body).count == 0

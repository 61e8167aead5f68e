"""The replacement is tried as its operator would send it, before the old pod goes."""

import json

import pytest

from podmend.local import samples
from podmend.local.processes import until
from podmend.model.reference import NAMESPACE
from tests.support import install

pytestmark = pytest.mark.usefixtures("dry_runs")
MAIN = {"name": "spark-kubernetes-executor"}


def test_a_priority_that_contradicts_its_class_is_refused(world):
    head = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": world.ns}}
    install.create(world.api, head | {"value": 100})
    box = samples.sandbox("box")
    box["spec"]["podTemplate"]["spec"]["priority"] = 0
    world.edit(world.running(box), priorityClassName=world.ns)
    until(lambda: "spec.priority " in world.event(box).message or world.evictions, "admission to know the class")
    assert (world.verdict(box)["drift"], world.evictions) == ("Stuck", 0)


def test_a_divisor_is_sent_as_it_was_written(world):
    box, source = samples.sandbox("box"), {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}
    box["spec"]["podTemplate"]["spec"]["containers"][0]["env"] = [{"name": "MEBIBYTES", "valueFrom": source}]
    world.edit(world.running(box), "example/agent:2.0")
    assert (world.mend(box).drift.state, world.evictions) == ("UpToDate", 1)


@pytest.mark.parametrize("image", ["${S3CRET}", "example/S3cret:1", "s3cret:", "s3cret@sha256:abc"])
def test_an_image_that_is_no_reference_is_stuck(world, image):
    box, connect = world.running(), world.running(samples.spark_connect("etl"))
    world.edit(box, image)
    world.patch(connect, {"spec": {"executor": {"template": {"spec": {"containers": [MAIN | {"image": image}]}}}}})
    for result in world.sweep().values():
        assert (result.drift.state, "no valid image reference" in result.message) == ("Stuck", True)
        assert "s3cret" not in result.message.lower()
    assert world.evictions == 0


def with_executors(world, pod_spec, conf=None):
    connect = world.running(samples.spark_connect("etl", 0))
    world.patch(connect, {"spec": {"sparkConf": conf, "executor": {"template": {"spec": pod_spec}}}})
    return world.event(connect)


@pytest.mark.parametrize(
    ("pod_spec", "cause"),
    [
        ({"containers": [MAIN, {"name": "sidecar"}]}, "image is required"),
        ({"containers": [MAIN, *[{"name": "twin", "image": "a:1"}] * 2]}, "name is a duplicate"),
        ({"containers": [MAIN | {"volumeMounts": [{"name": "x", "mountPath": "/x"}]}]}, "refers to nothing"),
        ({"serviceAccountName": "absent"}, "service account"),
    ],
)
def test_an_executor_template_that_would_be_refused_keeps_the_server(world, pod_spec, cause):
    result = with_executors(world, pod_spec)
    assert (result.drift.state, world.evictions) == ("Stuck", 0)
    assert ("executor" in result.message, cause in result.message) == (True, True)


@pytest.mark.parametrize(
    ("pod_spec", "conf"),
    [
        ({"containers": None, "nodeSelector": {"a": "b"}}, None),
        ({"containers": [{"env": [{"name": "A"}]}], "restartPolicy": "Sometimes", "hostname": "Not_valid"}, None),
        (
            {"containers": [MAIN | {"volumeMounts": [{"name": "data", "mountPath": "/again"}]}]},
            {"spark.kubernetes.executor.volumes.emptyDir.data.mount.path": "/data"},
        ),
    ],
)
def test_what_spark_completes_is_not_held_against_an_executor_template(world, pod_spec, conf):
    assert with_executors(world, pod_spec, conf).drift.state == "Restarting"


@pytest.mark.parametrize(("pod_spec", "state"), [({"priority": None}, "Restarting"), ({"hostPID": True}, "Stuck")])
def test_admission_counts_against_executors_only_for_what_their_template_sets(world, pod_spec, state):
    connect = samples.spark_connect("etl", 0)
    confined = {"runAsNonRoot": True, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    server = {"name": "server", "securityContext": confined | {"seccompProfile": {"type": "RuntimeDefault"}}}
    connect["spec"]["server"]["template"] = {"spec": {"containers": [server]}}
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    world.api.patch(NAMESPACE, "", world.ns, {"metadata": {"labels": level}})
    world.running(connect)
    world.patch(connect, {"spec": {"executor": {"cores": 2, "template": {"spec": pod_spec}}}})
    assert world.event(connect).drift.state == state


@pytest.mark.parametrize("policy", [{"mode": "report"}, {"window": "0 0 29 2 *"}])
def test_a_plan_shows_a_refusal_behind_a_hold(world, policy):
    box = world.running(**policy)
    world.event(world.edit(box, serviceAccountName="absent"))
    (result,) = json.loads(world.cli("plan", "-n", world.ns, "-o", "json").stdout)["results"]
    assert (result["drift"]["state"], "service account that doesn't exist" in result["message"]) == ("Stuck", True)

"""What is stale, cut off or in doubt though its pod was built from the spec."""

import json

import pytest

from podmend.local import samples
from podmend.local.types import SANDBOX
from podmend.model.objects import annotations, labels, name, uid
from podmend.model.reference import SERVICE
from podmend.model.stored import Rollout, Stamp
from tests.support import roles, tools
from tests.support.admission import admission
from tests.support.scenarios import config_map, reading


def selects(world):
    selector = world.api.get(SERVICE, world.ns, "etl-server")["spec"]["selector"]
    return selector.items() <= labels(world.pod("etl-server")).items()


def upgraded(world, **spec):
    connect = world.running(samples.spark_connect("etl"), mode="report")
    world.patch(connect, {"spec": {"sparkVersion": "4.0.1", **spec}})
    world.settle()
    return connect


def test_a_service_that_selects_no_pod_needs_attention_until_its_repair_is_approved(world):
    connect = upgraded(world)
    for result in (world.event(connect), world.sweep()["etl"]):
        assert result.drift.state == "Stuck"
        assert result.drift.reason == "service"
    assert len(world.events("Warning")) == 1
    assert world.cli("status", "--exit-code", "-n", world.ns, admin=True).returncode == 1
    assert "Service etl-server selects no pod" in world.cli("doctor", "-n", world.ns, admin=True).stdout
    assert not selects(world)
    assert world.cli("approve", "sparkconnect/etl", "-n", world.ns, admin=True).returncode == 0
    assert world.event(connect).drift.state == "UpToDate"
    assert selects(world)
    assert world.evictions == 0


@pytest.mark.parametrize(("way", "evictions"), [("mark", 0), ("approval", 1)])
def test_with_a_new_image_too_a_mark_only_repairs_and_an_approval_also_restarts(world, way, evictions):
    connect = upgraded(world, image="spark:4.0.1")
    drift = world.event(connect).drift
    assert drift.reason == "service"
    if way == "mark":
        world.annotate(connect, rollout=Rollout(uid=uid(connect), revision=drift.hash).dump())
    else:
        world.annotate(connect, approve=drift.hash)
    world.mend(connect)
    assert selects(world)
    assert world.evictions == evictions


def test_a_service_that_is_missing_or_unreadable_is_no_evidence_of_health(world):
    connect = world.running(samples.spark_connect("etl"))
    service = world.api.get(SERVICE, world.ns, "etl-server")
    world.delete(service)
    assert world.sweep()["etl"].drift.reason == "no-service"
    world.settle()
    assert world.sweep()["etl"].drift.state == "UpToDate"
    world.account(roles.rules_without("services"))
    assert world.cli("reconcile", "-n", world.ns).stdout
    assert world.verdict(connect)["drift"] == "Unknown"


def set_image(world, image):
    words = ("set", "image", "-n", world.ns, "pod/box", f"agent={image}")
    assert tools.run("kubectl", *words, kubeconfig=world.plane.kubeconfig).returncode == 0


@pytest.mark.parametrize("stamped", [True, False])
def test_an_image_set_on_the_live_pod_is_unknown_until_it_is_approved(world, stamped):
    box = world.add(samples.sandbox("box"))
    world.settle()
    if stamped:
        world.event(box)
    set_image(world, "example/agent:hotfix")
    drift = world.sweep()["box"].drift
    assert drift.state == "Unknown"
    assert drift.fields == ("spec.podTemplate.spec.containers[agent].image",)
    assert (Stamp.key in annotations(world.pod("box"))) == stamped
    world.annotate(box, approve=drift.hash)
    assert world.mend(box).drift.state == "UpToDate"
    assert world.image() == "example/agent:1.0"
    assert world.evictions == 1


def test_an_image_that_is_set_back_to_its_mirror_is_current_and_costs_a_sweep_no_call(world, dry_runs):
    with admission(world, "/spec/containers/0/image", '"mirror.example/" + object.spec.containers[0].image'):
        world.running()
        settled = len(world.calls_of(world.sweep))
        set_image(world, "example/agent:hotfix")
        assert world.sweep()["box"].drift.state == "Unknown"
        set_image(world, "mirror.example/example/agent:1.0")
        assert world.sweep()["box"].drift.state == "UpToDate"
        assert len(world.calls_of(world.sweep)) == settled


def test_a_pools_pod_that_started_before_a_rotation_is_stale_once_it_is_claimed(world):
    world.settings |= {"on_config_change": "report"}
    settings = world.add(config_map(level="info"))
    template = samples.sandbox_template("agent") | {"spec": reading("configMap")["spec"]}
    world.add(template)
    world.add(samples.warm_pool("agent", 1))
    world.settle()
    (member,) = world.api.find(SANDBOX, world.ns)
    world.sweep()
    world.patch(settings, {"data": {"level": "debug"}})
    assert world.sweep()[name(member)].drift.reason == "pool"
    world.add(samples.sandbox_claim("mine", "agent"))
    world.settle()
    drift = world.event(member).drift
    assert drift.state == "Drifted"
    assert drift.causes == ("config",)


def test_a_label_that_a_variable_reads_restarts_the_pod_once(world):
    box = samples.sandbox("box")
    template = box["spec"]["podTemplate"]
    template["metadata"] = {"labels": {"model": "a", "team": "a"}}
    source = {"fieldRef": {"fieldPath": "metadata.labels['model']"}}
    template["spec"]["containers"][0]["env"] = [{"name": "MODEL", "valueFrom": source}]
    box = world.running(box)
    world.patch(box, {"spec": {"podTemplate": {"metadata": {"labels": {"team": "b"}}}}})
    assert world.sweep()["box"].drift.state == "UpToDate"
    world.patch(box, {"spec": {"podTemplate": {"metadata": {"labels": {"model": "b"}}}}})
    assert world.sweep(mode="report")["box"].drift.fields == ("spec.podTemplate.metadata.labels[model]",)
    world.mend(box)
    assert world.mend(box).drift.state == "UpToDate"
    assert world.evictions == 1


def test_a_gate_that_was_added_before_podmend_saw_the_pod_is_unknown(world):
    box = world.add(samples.sandbox("box"))
    world.settle()
    if "generation" not in world.pod("box")["metadata"]:
        pytest.skip("before Kubernetes 1.33 only an edit in a later second shows")
    drift = world.event(world.edit(box, schedulingGates=[{"name": "example.com/queue"}])).drift
    assert drift.state == "Unknown"
    assert drift.fields == ("spec.podTemplate.spec.schedulingGates[example.com/queue]",)


def test_plan_foresees_the_service_and_no_restart(world):
    world.running(samples.spark_connect("etl"), mode="report")
    manifest = samples.spark_connect("etl")
    manifest["spec"]["sparkVersion"] = "4.0.1"
    done = world.cli("plan", "-n", world.ns, "-f", "-", "-o", "json", input=json.dumps(manifest))
    (result,) = json.loads(done.stdout)["results"]
    assert result["change"] == "none"
    assert result["drift"]["reason"] == "service"
    assert "will select no pod" in result["message"]

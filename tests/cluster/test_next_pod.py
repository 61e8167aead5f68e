"""A pod stays if its eviction would cost a volume, or if the next one couldn't start."""

import json

import pytest

from podmend.local import samples
from podmend.local.processes import until
from podmend.model.errors import Refused
from podmend.model.reference import VOLUME_CLAIM, ResourceType
from podmend.podspec.refusals import explain
from tests.support.scenarios import config_map, reading

NEW = "example/agent:2.0"


def test_a_deleted_volume_claim_holds_the_pod_even_when_approved(world):
    box = world.running(samples.sandbox("box", claim=True))
    claim = world.api.get(VOLUME_CLAIM, world.ns, "home-box")
    world.delete(claim)
    drift = world.event(world.edit(box, NEW)).drift
    world.annotate(box, approve=drift.hash)
    assert world.sweep()["box"].drift.reason == "volume"
    assert world.evictions == 0


def test_an_edit_that_names_a_missing_config_map_waits_for_it_and_for_its_key(world):
    box = world.running()
    world.patch(box, {"spec": reading("configMap")["spec"]})
    assert world.event(box).drift.reason == "missing-config"
    settings = world.add(config_map(other="1"))
    assert "a key of ConfigMap/" in world.sweep()["box"].message
    assert world.evictions == 0
    world.patch(settings, {"data": {"level": "info"}})
    assert world.mend(box).drift.state == "UpToDate"
    assert world.evictions == 1


def test_busy_on_the_claim_holds_its_sandbox(world):
    world.add(samples.sandbox_template("agent"))
    world.add(samples.warm_pool("agent", 0))
    claim = world.add(samples.sandbox_claim("box", "agent"), busy="true")
    world.settle()
    box = world.edit(samples.sandbox("box"), NEW)
    assert world.event(box).drift.reason == "busy"
    world.annotate(claim, busy=None)
    world.sweep()
    assert world.evictions == 1


def test_plan_says_whether_a_held_pod_would_be_resized_or_evicted(world, dry_runs):
    if world.plane.minor < 33:
        pytest.skip("resizing needs Kubernetes 1.33")

    def sized(cpu, image="example/agent:1.0"):
        box = samples.sandbox("box", image)
        box["spec"]["podTemplate"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": cpu}}
        return box

    def planned(manifest):
        done = world.cli("plan", "-n", world.ns, "-f", "-", "-o", "json", input=json.dumps(manifest))
        return json.loads(done.stdout)["results"][0]

    world.running(sized("1"), mode="report", resize="in-place")
    resized, evicted = planned(sized("2")), planned(sized("2", NEW))
    assert "would be resized in place" in resized["message"]
    assert resized["change"] != "restart"
    assert "would be evicted" in evicted["message"]
    assert evicted["change"] == "restart"


def test_a_fraction_that_a_crd_refuses_unquoted_is_named(world):
    sized = ResourceType("example.com", ("v1",), "Sized", "sizeds", custom=True)
    quantity = {"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": True}
    schema = {"type": "object", "properties": {"spec": {"type": "object", "additionalProperties": quantity}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": sized.kind, "plural": sized.plural}
    definitions = ResourceType("apiextensions.k8s.io", ("v1",), "CustomResourceDefinition", "customresourcedefinitions")
    spec = {"group": sized.group, "scope": "Namespaced", "names": names, "versions": [version]}
    world.api.create(definitions, "", {"metadata": {"name": sized.qualified}, "spec": spec})
    until(lambda: world.api.send("GET", "/apis/example.com/v1/sizeds").status == 200, "the CRD to be served")
    with pytest.raises(Refused) as refusal:
        world.api.create(
            sized,
            world.ns,
            {"apiVersion": "example.com/v1", "kind": "Sized", "metadata": {"name": "a"}, "spec": {"cpu": 0.5}},
            dry_run=True,
        )
    text = explain(refusal.value.status).text
    assert text == "spec.cpu must be a whole number, or for a quantity a string: quote a fraction"

"""Edits recorded with the real operators, replayed on the real API server."""

import copy
import json
import re

import pytest

from podmend.cluster.api import Call
from podmend.kinds.registry import kind_of
from podmend.local import kubelet
from podmend.local.processes import until
from podmend.model.objects import created, name, uid
from podmend.model.reference import CONFIG_MAP, POD, VOLUME_CLAIM
from tests.support import install
from tests.support.tools import DRIFT_CASES, FIXTURES, SOAK
from tests.support.world import World

pytestmark = pytest.mark.usefixtures("dry_runs")
TRIALS = [
    (case, sight)
    for turn, sight in enumerate(("before", "after"))
    for number, case in enumerate(DRIFT_CASES)
    if SOAK or number % 2 == turn
]
"""podmend first sees a case before its edit, or after it. The cases take turns, and the soak tries each both ways."""
SET_UPS = ("plain", "mesh", "mirror")
SHARDS = 24
"""Namespaces for each set-up of admission. To list one resource's pods, the API server reads all in its namespace."""


def beside(world, namespace):
    """Another namespace, with the same podmend."""
    other = copy.copy(world)
    other.ns = namespace
    world.plane.add_namespace(namespace, "runner", "other")
    return other


def replay(world, case):
    resource = world.add(
        case["resource"] | {"metadata": case["resource"]["metadata"] | {"annotations": case["annotations"]}}
    )
    operator = world.api.acting_as(case["manager"])
    for obj in json.loads(json.dumps(case["created"]).replace('"OWNER"', f'"{uid(resource)}"')):
        made = install.create(operator, obj)
        if obj["kind"] == "Pod":
            pod = world.api.acting_as("kubelet").patch(
                POD, world.ns, name(made), {"status": kubelet.status(made)}, "status"
            )
    world.patch(resource, {"status": case["status"]}, "status")
    return resource, pod


def change_pod(world, case, pod):
    for change in case["podChanges"]:
        headers = {"Content-Type": "application/strategic-merge-patch+json"}
        query = {"fieldManager": change["manager"]}
        world.api.call(Call("patch", POD, world.ns, name(pod), change["subresource"], query, change["patch"], headers))


def provide(world, resource):
    """The recording had no kubelet, so nothing had to exist that its pods name."""
    needs = kind_of(resource["apiVersion"], resource["kind"]).needs(resource)
    for use in needs.data:
        if not world.api.get(use.type, world.ns, use.name):
            world.api.create(use.type, world.ns, {"metadata": {"name": use.name}})
        if use.key:
            world.api.patch(use.type, world.ns, use.name, {"data": {use.key: ""}})
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    for claim in needs.volume_claims:
        if not world.api.get(VOLUME_CLAIM, world.ns, claim):
            world.api.create(VOLUME_CLAIM, world.ns, {"metadata": {"name": claim}, "spec": storage})


def edit(world, case, resource, pod):
    for step in case["edits"]:
        live = world.get(resource)
        live["spec"], live["metadata"]["labels"] = step["spec"], step["metadata/labels"]
        provide(world, world.api.replace(install.type_of(live), live))
    for kind, patch in case["operatorPatches"].items():
        target = (POD, world.ns, name(pod)) if kind == "Pod" else (CONFIG_MAP, world.ns, f"{name(resource)}-conf")
        world.api.acting_as(case["manager"]).patch(*target, patch)


@pytest.fixture(scope="module")
def edited(plane):
    if plane.minor < 34:
        pytest.skip("the recorded admission set-ups need Kubernetes 1.34")
    with World(plane) as first:
        first.settings |= {"max_restarts": "unlimited", "namespaces": ""}
        worlds = {set_up: [beside(first, f"{set_up}-{number}") for number in range(SHARDS)] for set_up in SET_UPS}
        for policy in json.loads((FIXTURES / "drift-admission.json").read_text())["items"]:
            if constraints := policy["spec"].get("matchConstraints"):
                names = [world.ns for world in worlds[name(policy)]]
                selector = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": names}
                constraints["namespaceSelector"] = {"matchExpressions": [selector]}
            install.create(plane.api, policy)
        probe = {"metadata": {"name": "probe"}, "spec": {"containers": [{"name": "a", "image": "a"}], "volumes": []}}
        probe["spec"]["volumes"].append({"name": "v"})
        for namespace, mark in (("mesh-0", "example/proxy"), ("mirror-0", "mirror.example")):
            until(lambda n=namespace, m=mark: m in str(plane.api.create(POD, n, probe, dry_run=True)), "admission")
        found = {}
        for original, sight in TRIALS:
            old_name, set_up = name(original["resource"]), original["resource"]["metadata"]["namespace"]
            world = worlds[set_up][len(found) % SHARDS]
            text = json.dumps(original).replace(old_name, f"{old_name}-{sight[0]}")
            case = json.loads(re.sub(rf'(namespace=|"namespace": "){set_up}', rf"\g<1>{world.ns}", text))
            resource, pod = replay(world, case)
            if sight == "before":
                assert world.event(resource).drift.state == "UpToDate"
            change_pod(world, case, pod)
            found[original["name"], sight] = (world, case, resource, pod)
        until(lambda: plane.api.send("GET", "/readyz") and plane.api.now > created(pod), "the next second")
        for each in found.values():
            edit(*each)
        yield found


@pytest.mark.parametrize(("case_name", "sight"), [(case["name"], sight) for case, sight in TRIALS])
def test_the_pod_is_restarted_exactly_when_the_operator_would_build_another(edited, case_name, sight):
    world, case, resource, pod = edited[case_name, sight]
    result = world.event(resource)
    assert "s3cr3t" not in json.dumps([result.as_json(), world.verdict(resource)])
    if world.pod(name(pod)):
        only_the_config_map = sight == "after" and "ConfigMap" in case["operatorPatches"]
        resized_unseen = sight == "after" and case_name.endswith("resized-in-place") and case["edits"]
        assert result.drift.state == ("Unknown" if only_the_config_map or resized_unseen else "UpToDate"), result
        assert case["expect"] != "restart" or only_the_config_map
        return
    assert case["expect"] != "keep", result
    assert result.drift.fields
    replacement = json.loads(json.dumps(case["replacement"]).replace('"OWNER"', f'"{uid(resource)}"'))
    made = install.create(world.api.acting_as(case["manager"]), replacement)
    assert world.event(resource).drift.state == "UpToDate"
    assert uid(world.pod(name(pod))) == uid(made)
    assert "s3cr3t" not in json.dumps(world.pod(name(pod))["metadata"]["annotations"])

"""A kind declares its facts once, and the chart follows."""

import re
import shutil

import pytest

from generate import derived
from podmend.kinds.kind import Kind
from podmend.kinds.registry import KINDS
from podmend.model.access import Patchable, Right
from podmend.model.reference import CONFIG_MAP, ResourceType
from tests.support.tools import ROOT, objects, run

OPERATIONS = {"create": "CREATE", "update": "UPDATE", "patch": "UPDATE", "delete": "DELETE"}
EVICTIONS = ("", "pods/eviction", "CREATE")
"""An eviction carries nothing but a pod's name, so no policy can tell podmend's pods from others."""


class Ray(Kind):
    name, pod_label = "raycluster", "ray.io/cluster"
    type = ResourceType("ray.io", ("v1",), "RayCluster", "rayclusters", custom=True)
    writes = (Patchable(type, conditions=True),)

    def pods(self, seen):
        raise NotImplementedError


class Careless(Ray):
    reads = (Right(CONFIG_MAP, ("get", "update")),)


def rendered_with(kinds, folder):
    shutil.copytree(derived.CHART, folder, dirs_exist_ok=True)
    for path, text in derived.chart_files(kinds, folder).items():
        path.write_text(text)
    done = run("helm", "template", folder, "--kube-version", "1.34.3")
    assert done.returncode == 0, done.stderr
    return objects(done.stdout)


def unconfined(rendered):
    def spelled_out(rules, verbs):
        return {
            (*rule["apiGroups"], resource, verb)
            for rule in rules
            for resource in rule["resources"]
            for verb in rule[verbs]
        }

    granted = spelled_out(
        [rule for role in rendered if role["kind"].endswith("Role") for rule in role["rules"]], "verbs"
    )
    (guard,) = (each for each in rendered if each["kind"] == "ValidatingAdmissionPolicy")
    writes = {
        (group, resource, OPERATIONS.get(verb, verb))
        for group, resource, verb in granted
        if verb not in ("get", "list", "watch")
    }
    return writes - spelled_out(guard["spec"]["matchConstraints"]["resourceRules"], "operations") - {EVICTIONS}


@pytest.mark.parametrize(
    ("more", "found"), [([], set()), ([Ray()], set()), ([Careless()], {("", "configmaps", "UPDATE")})]
)
def test_every_right_to_write_is_confined_by_the_guard(tmp_path, more, found):
    assert unconfined(rendered_with([*KINDS.values(), *more], tmp_path)) == found


def test_a_new_kind_gets_its_rights_and_sources_from_its_declaration(tmp_path):
    rendered = rendered_with([*KINDS.values(), Ray()], tmp_path)
    (role,) = (each for each in rendered if each["kind"] == "ClusterRole")
    assert {"apiGroups": ["ray.io"], "resources": ["rayclusters/status"], "verbs": ["patch"]} in role["rules"]
    assert {"podmend-raycluster", "podmend-raycluster-pods"} <= {each["metadata"]["name"] for each in rendered}


def test_nothing_outside_kinds_asks_which_kind_it_has():
    source, particular = (
        ROOT / "functions/podmend",
        r"podmend\.kinds\.(sandbox|spark)|x-k8s\.io|sparkoperator|spark\.apache|spark-role",
    )
    # The demo's stand-ins, and its own example, must know the kinds.
    others = [
        path for path in source.rglob("*.py") if not {"kinds", "local", "demo.py"} & set(path.relative_to(source).parts)
    ]
    assert [path.name for path in others if re.search(particular, path.read_text())] == []

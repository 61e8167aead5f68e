"""`diff` on what reaches a pod only by a setting: a SandboxTemplate, its pool, and a ConfigMap."""

import json

import pytest

from podmend.local import samples
from tests.support.layouts import config_map, edit, watching


def template(image="example/agent:1.0", **spec):
    made = samples.sandbox_template("agent", image)
    return json.dumps(made | {"spec": made["spec"] | spec})


def labelled(team, **container):
    containers = [{"name": "agent", "image": "example/agent:1.0", **container}]
    return template(podTemplate={"metadata": {"labels": {"team": team}}, "spec": {"containers": containers}})


TEAM = [{"name": "TEAM", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['team']"}}}]


def pool(names="agent", replicas=1):
    return json.dumps(samples.warm_pool(names, replicas) | {"metadata": {"name": "pool"}})


@pytest.mark.parametrize(
    ("old", "new", "code", "fields"),
    [
        (template(), template("example/agent:2.0"), 1, ["spec.podTemplate.spec.containers[agent].image"]),
        (
            template(),
            template(networkPolicyManagement="Unmanaged"),
            1,
            ["spec.podTemplate.spec.dnsConfig.nameservers", "spec.podTemplate.spec.dnsPolicy"],
        ),
        (template(), template(envVarsInjectionPolicy="Allowed"), 0, []),
        (labelled("a"), labelled("b"), 0, []),
        (labelled("a", env=TEAM), labelled("b", env=TEAM), 1, ["spec.podTemplate.metadata.labels[team]"]),
        (template(), None, 0, []),
        (pool(), pool("other"), 1, ["spec.sandboxTemplateRef"]),
        (pool(), pool(replicas=5), 0, []),
    ],
)
def test_an_edit_that_claimed_sandboxes_would_follow_is_a_restart(tmp_path, old, new, code, fields):
    answer = edit(tmp_path, {"a.json": old, "README.md": ""}, {"a.json": new})
    assert answer.code == code
    assert [each["fields"] for each in answer.report["results"]] == [fields]


@pytest.mark.parametrize(
    ("new", "why"),
    [
        (template(newer=True), "has a field that is unknown"),
        (template().replace('"metadata": {"name": "agent"', '"metadata": {"name": ""', 1), "has no metadata.name"),
    ],
)
def test_a_template_that_podmend_cannot_judge_is_unread(tmp_path, new, why):
    (unread,) = edit(tmp_path, {"a.json": template()}, {"a.json": new}).report["unread"]
    assert why in unread["reason"]


def test_a_config_map_that_only_the_clusters_policy_could_watch_gets_a_note(tmp_path):
    before = {"map.json": config_map("settings", 1), "box.json": watching("settings", on={})}
    answer = edit(tmp_path, before, {"map.json": config_map("settings", 2)})
    assert answer.code == 0
    assert "restarts the pods that use it where the cluster's policy sets on-config-change" in answer.stderr

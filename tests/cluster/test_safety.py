"""A pod is evicted only if a good replacement will follow."""

import json
from functools import partial

import pytest

from podmend.events.parse import ResourceEvent
from podmend.local import kubelet, samples, sandbox_operator
from podmend.local.processes import until
from podmend.model.objects import dig, owner_reference, uid
from podmend.model.reference import NAMESPACE, POD

NEW, BAD = "example/agent:2.0", f"example/{kubelet.BAD_IMAGE}:1"


def disruption_budget(world, **spec):
    selector = {"matchExpressions": [{"key": "agents.x-k8s.io/sandbox-name-hash", "operator": "Exists"}]}
    made = world.add(
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": "guard"},
            "spec": spec | {"selector": selector},
        }
    )
    until(lambda: dig(world.get(made), "status", "conditions"), "the disruption controller")
    return made


def test_a_disruption_budget_holds_the_restart_until_it_allows_it(world):
    box = world.running()
    world.running(samples.sandbox("other"))
    world.running(samples.sandbox("broken", BAD))
    budget = disruption_budget(world, minAvailable=2)
    world.edit(box, NEW)
    assert world.event(box).message.endswith("the disruption budget guard holds it")
    assert (world.verdict(box)["drift"], world.evictions, world.writes_of(world.sweep)) == ("Held", 0, [])
    world.patch(budget, {"spec": {"minAvailable": 1}})
    until(lambda: dig(world.get(budget), "status", "disruptionsAllowed"), "the budget to allow one")
    world.sweep()
    assert world.evictions == 1


@pytest.mark.parametrize(
    ("spec", "fix"),
    [
        ({"maxUnavailable": 1}, "use minAvailable"),
        ({"minAvailable": "50%"}, "whole number"),
        ({"minAvailable": 1}, "lower it"),
    ],
)
def test_a_disruption_budget_that_can_never_allow_it_says_how_to_fix_that(world, spec, fix):
    box = world.running()
    disruption_budget(world, **spec)
    world.edit(box, NEW)
    message = world.event(box).message
    assert ("can never allow it" in message, fix in message, world.evictions) == (True, True, 0)
    assert "can never allow it" in world.cli("doctor", "-n", world.ns, admin=True).stdout


@pytest.mark.parametrize("stamped", [True, False])
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"hostname": "S3cr3t_marker"}, "spec.hostname is invalid"),
        ({"serviceAccountName": "s3cr3t-marker"}, "service account that doesn't exist"),
        ({"hostNetwork": True}, "Pod Security level baseline"),
    ],
)
def test_a_replacement_that_would_be_refused_leaves_the_pod_stuck(world, change, reason, stamped):
    world.api.patch(
        NAMESPACE, "", world.ns, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}}
    )
    box = world.running() if stamped else world.add(samples.sandbox("box"))
    world.settle()
    world.edit(box, **change)
    result = until(
        lambda: (found := world.event(box, dry_run="true")).drift.state == "Stuck" and found, "admission", 10
    )
    assert reason in result.message
    world.event(box)
    assert (world.verdict(box)["drift"], world.evictions, len(world.events("Warning"))) == ("Stuck", 0, 1)
    assert "s3cr3t" not in json.dumps([world.verdict(box), world.events(), world.pod("box")["metadata"]]).lower()


def test_a_refusal_is_tried_again_on_each_sweep(world):
    box = world.running()
    world.edit(box, serviceAccountName="late")
    assert world.sweep()["box"].drift.state == "Stuck"
    world.add({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "late"}})
    assert world.sweep()["box"].drift.state == "Restarting"


@pytest.mark.parametrize(("cpu", "state"), [("1", "Restarting"), ("1500m", "Restarting"), ("1501m", "Stuck")])
def test_a_full_quota_blocks_only_a_pod_that_would_not_fit_in_the_old_ones_place(world, cpu, state):
    def sized(amount, image):
        return [{"name": "agent", "image": image, "resources": {"requests": {"cpu": amount}}}]

    box = samples.sandbox("box")
    box["spec"]["podTemplate"]["spec"]["containers"] = sized("1", "example/agent:1.0")
    box = world.running(box)
    for name, hard in (("count", {"pods": "1"}), ("cpu", {"requests.cpu": "1500m"})):
        quota = world.add(
            {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": name}, "spec": {"hard": hard}}
        )
        until(lambda quota=quota: list((dig(world.get(quota), "status", "used") or {}).values()) == ["1"], "the quota")
    world.edit(box, containers=sized(cpu, NEW))
    assert world.event(box).drift.state == state


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ({"image": None}, "names an image"),
        (
            {"server": {"template": {"spec": {"containers": [{"name": "a", "env": [{"name": "N", "value": 1}]}]}}}},
            "containers[a].env[N].value has the wrong type",
        ),
        ({"server": {"template": {"spec": "text"}}}, "has the wrong type"),
    ],
)
def test_a_spec_that_the_operator_cannot_build_leaves_the_pod_stuck(world, patch, reason):
    connect = world.running(samples.spark_connect("etl"))
    world.patch(connect, {"spec": patch})
    result = world.event(connect)
    assert (result.drift.state, reason in result.message, world.evictions) == ("Stuck", True, 0)


def pooled(world, box):
    owner = {"apiVersion": "extensions.agents.x-k8s.io/v1alpha1", "kind": "SandboxWarmPool", "name": "pool", "uid": "1"}
    world.patch(box, {"metadata": {"ownerReferences": [owner | {"controller": True}]}})


def deleting(world, box):
    world.patch(box, {"metadata": {"finalizers": ["example.com/keep"]}})
    world.delete(box)


def terminating(world, box):
    world.patch(world.pod("box"), {"metadata": {"finalizers": ["example.com/keep"]}})
    world.delete(world.pod("box"))


LEFT_ALONE = {
    "suspended": lambda world, box: world.patch(box, {"spec": {"operatingMode": "Suspended"}}),
    "expired": lambda world, box: world.patch(box, {"spec": {"shutdownTime": "2020-01-01T00:00:00Z"}}),
    "finished": lambda world, box: world.patch(world.pod("box"), {"status": {"phase": "Succeeded"}}, "status"),
    "foreign": lambda world, box: world.patch(world.pod("box"), {"metadata": {"ownerReferences": None}}),
    "pooled": pooled,
    "deleting": deleting,
    "terminating": terminating,
}


@pytest.mark.parametrize("situation", LEFT_ALONE)
def test_left_alone(world, situation):
    box = world.running()
    LEFT_ALONE[situation](world, box)
    world.edit(box, NEW)
    assert (world.event(box).actions, world.sweep()["box"].actions) == ((), ())
    assert [call for call in world.proxy.calls if call.evicts or call.method == "DELETE"] == []


def test_a_terminating_pod_is_reported_once_it_is_overdue(world):
    box = world.running()
    terminating(world, box)
    assert world.sweep()["box"].drift.state == "Restarting"
    world.later(minutes=2)
    assert (world.sweep()["box"].drift.reason, world.verdict(box)["drift"]) == ("terminating", "Stuck")


def test_an_old_operator_gets_its_pod_name_annotation_removed_once_the_pod_is_gone(world):
    world.stand_ins = (partial(sandbox_operator.step, before_v040=True), kubelet.step)
    box = samples.sandbox("box")
    box["spec"]["podTemplate"]["spec"]["nodeName"] = "node-1"
    box = world.running(box)
    world.edit(box, NEW)
    world.event(box)
    assert sandbox_operator.PIN in world.verdict(box)
    world.settle()
    assert world.pod("box") is None
    world.event(box)
    world.settle()
    assert world.image() == NEW


def test_a_held_sandbox_is_unpinned_though_the_evictions_answer_was_lost(world):
    box = world.running(busy="true")
    world.event(world.edit(box, NEW))
    world.annotate(box, busy=None)
    world.proxy.fault = lambda call: "drop" if call.evicts else None
    assert world.send(ResourceEvent(world.ref(box)), max_restarts="unlimited").errors
    world.end_terminations()
    assert world.event(box, max_restarts="unlimited").drift.state == "Restarting"
    assert sandbox_operator.PIN not in world.verdict(box)


def test_a_stamp_that_is_refused_keeps_neither_the_slot_nor_the_verdict(world):
    box = world.running()
    world.event(world.edit(box, NEW))
    world.settle()
    world.proxy.fault = lambda call: 403 if call.method == "PATCH" and "/pods/" in call.path else None
    assert "refused to patch pods" in world.event(box).error
    assert (world.budget().slots, world.verdict(box)["drift"]) == ((), "UpToDate")


def test_an_operator_that_keeps_building_the_wrong_pod_costs_two_evictions(world):
    box = world.running()
    world.edit(box, containers=[{"name": "agent", "image": NEW, "args": ["--new"]}])
    for _ in range(5):
        world.sweep()
        if world.leaving("box"):
            world.end_terminations()
            world.api.create(POD, world.ns, sandbox_operator.pod(box))
            kubelet.step(world.api, world.ns)
    result = world.event(box)
    assert (world.evictions, result.drift.state, world.budget().slots) == (2, "Stuck", ())
    assert "containers[agent].args" in result.message
    world.edit(box, "example/agent:3.0")
    assert (world.mend(box).drift.state, world.evictions) == ("UpToDate", 3)


def test_a_spec_that_flips_waits_longer_after_each_restart_from_the_third(world):
    box, waits = world.running(), []
    for flip in range(5):
        world.edit(box, f"example/agent:{flip % 2}")
        minutes = 0
        while world.mend(box).drift.reason == "flapping":
            world.later(minutes=1)
            minutes += 1
        waits.append(minutes)
    assert (waits, world.evictions) == ([0, 0, 0, 1, 2], 5)


def test_a_corrected_template_replaces_an_unready_replacement_at_once(world):
    box = world.running()
    for image in ("example/agent:a", "example/agent:b", BAD):
        world.edit(box, image)
        world.mend(box, max_restarts=1)
    world.annotate(box, window="0 0 29 2 *")
    world.edit(box, NEW)
    assert (world.mend(box, max_restarts=1).readiness.state, world.image(), world.budget().slots) == ("Ready", NEW, ())


def test_a_replacement_that_never_appears_is_reported(world):
    box = world.running()
    world.edit(box, NEW)
    assert world.event(box).drift.state == "Restarting"
    world.end_terminations()
    world.later(minutes=3)
    assert world.sweep()["box"].drift.reason == "no-replacement"


def test_an_adopted_pod_that_differs_is_unknown_until_approved(world):
    world.running()
    world.delete(world.get(samples.sandbox("box")), propagationPolicy="Orphan")
    until(lambda: world.get(samples.sandbox("box")) is None, "the garbage collector")
    box = world.add(samples.sandbox("box", NEW))
    world.patch(world.pod("box"), {"metadata": {"ownerReferences": [owner_reference(box) | {"controller": True}]}})
    old, result = uid(world.pod("box")), world.event(box)
    assert (result.drift.state, uid(world.pod("box"))) == ("Unknown", old)
    world.annotate(box, approve=result.drift.hash)
    assert (world.mend(box).drift.state, world.image()) == ("UpToDate", NEW)

"""An edit of a SandboxTemplate, from the verdict to the new pod."""

import itertools
import json

import pytest
import yaml

from podmend.argocd.tracking import INSTANCE_LABEL
from podmend.cluster.settings import Cluster
from podmend.events.parse import ResourceEvent
from podmend.local import kubelet, samples, stand_ins
from podmend.local.processes import until
from podmend.local.types import SANDBOX
from podmend.model.errors import Refused
from podmend.model.objects import name, uid
from tests.support import install, tools
from tests.support.roles import rules_without
from tests.support.scenarios import NEW, OLD, claimed, sized

IMAGE = "spec.podTemplate.spec.containers[agent].image"
FOLLOWING = {"on_template_change": "restart", "canary": "true"}


def asked_for(world, box):
    return world.get(box)["spec"]["podTemplate"]["spec"]["containers"][0]["image"]


def converge(world):
    for _ in range(4):
        world.sweep()
        world.settle()
    return world.sweep()


def test_by_default_it_is_reported_and_an_approval_brings_it_up(world):
    template, (box,) = claimed(world, "alice")
    world.edit(template, NEW)
    result = world.sweep()["alice"]
    assert result.drift.reason == "mode"
    assert result.drift.causes == ("template",)
    assert result.drift.fields == (IMAGE,)
    assert world.get(box)["spec"] == box["spec"]
    assert world.cli("status", "-n", world.ns, "--exit-code").returncode == 1
    assert world.cli("approve", "sandboxclaim/alice", "-n", world.ns).returncode == 0
    assert world.mend(box).drift.state == "UpToDate"
    assert world.image("alice") == NEW
    assert world.get(box)["spec"]["podTemplate"]["spec"]["dnsPolicy"] == "None"


def test_without_follow_templates_it_is_held_and_its_own_edit_goes_ahead_alone(world):
    charts_account = world.kubeconfig
    template, (box,) = claimed(world, "alice")
    world.kubeconfig = charts_account
    world.forget_settings()
    world.settings |= FOLLOWING
    world.edit(template, NEW)
    result = world.event(box)
    assert result.drift.reason == "follow-templates"
    assert "followTemplates" in result.message
    assert "followTemplates" in world.cli("status", "-n", world.ns, admin=True).stdout
    world.edit(box, hostname="mine")
    world.mend(box)
    assert world.pod("alice")["spec"]["hostname"] == "mine"
    assert world.image("alice") == OLD


def test_a_bad_image_stops_at_the_canary_and_the_revert_mends_it(world):
    world.settings |= FOLLOWING
    template, boxes = claimed(world, "alice", "bob", "carol")
    world.patch(boxes[2], {"spec": {"operatingMode": "Suspended"}})
    world.settle()
    world.edit(template, f"example/agent:{kubelet.BAD_IMAGE}")
    converge(world)
    world.later(minutes=5)
    results = converge(world)
    assert sorted(each.drift.reason for each in results.values()) == ["change-failed", "change-failed", "failed"]
    assert [asked_for(world, each) for each in boxes].count(OLD) == 2
    world.edit(template, OLD)
    assert {each.drift.state for each in converge(world).values()} == {"UpToDate"}
    assert [asked_for(world, each) for each in boxes] == [OLD] * 3
    assert world.evictions == 2
    world.edit(template, f"example/agent:{kubelet.BAD_IMAGE}")
    assert world.sweep()["bob"].drift.reason == "change-failed"
    released = world.cli("release", "sandboxclaim/alice", "sandboxclaim/bob", "-n", world.ns)
    assert "release (done)" in released.stdout


def test_a_rollout_takes_a_suspended_sandbox_along_without_waking_it(world):
    world.settings["canary"] = "true"
    template, (sleeping, running) = claimed(world, "alice", "bob")
    world.patch(sleeping, {"spec": {"operatingMode": "Suspended"}})
    world.settle()
    world.edit(template, NEW)
    world.annotate(running, busy="true")
    steps = world.cli("rollout", "sandboxtemplate/agent", "-n", world.ns, "--dry-run")
    assert f"Step 1 (1 pod): {world.ns}/bob" in steps.stdout + steps.stderr
    assert world.cli("restart", "sandboxclaim/alice", "sandboxclaim/bob", "-n", world.ns, "--dry-run").returncode == 1
    world.annotate(running, busy=None)
    with stand_ins.running(world.api, world.ns, world.stand_ins):
        done = world.cli("rollout", "sandboxtemplate/agent", "-n", world.ns, "--yes", "--timeout=40s")
    assert done.returncode == 0, done.stdout + done.stderr
    assert asked_for(world, sleeping) == NEW
    assert [name(each) for each in world.pods()] == ["bob"]
    assert world.image("bob") == NEW


@pytest.mark.parametrize("then", ["nothing", "busy", "revert"])
def test_a_call_that_dies_after_the_write_keeps_its_slot_and_passes_no_gate(world, then):
    world.settings["canary"] = "true"
    template, (box,) = claimed(world, "alice")
    world.edit(template, NEW)
    before = world.event(box).drift
    world.annotate(box, approve=before.hash)
    start = len(world.proxy.calls)
    world.proxy.fault = lambda _: "kill" if asked_for(world, box) == NEW else None
    assert world.send(ResourceEvent(world.ref(box))).errors
    world.proxy.fault = lambda _: None
    assert not any(call.evicts and call.status == 201 for call in world.proxy.calls[start:])
    world.later(minutes=2)
    if then == "revert":
        world.edit(template, OLD)
    if then == "busy":
        world.annotate(box, busy="true")
        after = world.sweep()["alice"].drift
        assert after.reason == "busy"
        assert after.but(state=before.state, reason=before.reason, holds=before.holds, since=before.since) == before
        assert len(world.budget().slots) == 1
        assert world.evictions == 0
        world.annotate(box, busy=None)
    assert converge(world)["alice"].drift.state == "UpToDate"
    assert world.evictions == (0 if then == "revert" else 1)
    assert world.image("alice") == asked_for(world, box) == (OLD if then == "revert" else NEW)
    assert world.budget().slots == ()


def test_a_disruption_budget_leaves_the_spec_alone(world):
    world.settings |= FOLLOWING
    template, (box,) = claimed(world, "alice")
    spec = {"minAvailable": 1, "selector": {}}
    world.add({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "all"}, "spec": spec})
    world.edit(template, NEW)
    assert world.event(box).drift.reason == "disruption-budget"
    assert asked_for(world, box) == OLD


def test_new_sizes_are_resized_in_place(world):
    if world.plane.minor < 33:
        pytest.skip("resizing needs Kubernetes 1.33")
    world.settings |= FOLLOWING | {"resize": "in-place"}
    template, _ = claimed(world, "alice", podTemplate=sized(cpu="1")["spec"]["podTemplate"])
    before = uid(world.pod("alice"))
    world.patch(template, {"spec": sized(cpu="2")["spec"]})
    assert converge(world)["alice"].drift.state == "UpToDate"
    assert uid(world.pod("alice")) == before
    assert world.pod("alice")["spec"]["containers"][0]["resources"] == {"requests": {"cpu": "2"}}


def test_an_old_member_is_stale_in_its_pool_and_follows_once_it_is_claimed(world):
    world.settings |= FOLLOWING
    template, _ = claimed(world, podTemplate=sized(cpu="1")["spec"]["podTemplate"])
    world.patch(samples.warm_pool("agent", 0), {"spec": {"replicas": 1}})
    world.settle()
    (member,) = world.sweep()
    world.patch(template, {"spec": samples.sandbox("", NEW)["spec"]})
    result = world.sweep()[member]
    assert result.drift.reason == "pool"
    assert "Recreate" in result.message
    world.add(samples.sandbox_claim("alice", "agent"))
    world.settle()
    assert converge(world)[member].claim == "alice"
    assert world.pod(member)["spec"]["containers"][0]["resources"] == {}
    story = world.cli("explain", "sandboxclaim/alice", "-n", world.ns).stdout
    assert f"sandbox/{member}" in story
    assert "Claim:     alice" in story


def test_commands_find_the_sandboxes_of_a_template(world, tmp_path):
    template, _ = claimed(world, "alice", "bob")
    world.running(samples.sandbox("unrelated"))
    world.patch(template, {"metadata": {"labels": {INSTANCE_LABEL: "agents"}}})
    scheduled = {"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "ScheduledSparkApplication", "spec": {}}
    manifests = [samples.sandbox_template("agent", NEW), scheduled | {"metadata": {"name": "nightly"}}]
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(manifests))
    planned = world.cli("plan", "-f", tmp_path / "all.yaml", "-n", world.ns, "-o", "json")
    changes = {each["claim"]: each["change"] for each in json.loads(planned.stdout)["results"]}
    assert changes == {"alice": "restart", "bob": "restart"}
    assert f"ScheduledSparkApplication {world.ns}/nightly" in planned.stderr

    world.edit(template, NEW)
    hook = world.cli("hook", "postsync", "--app=agents", "-n", world.ns, "-o", "json")
    assert hook.returncode == 1
    assert [each["name"] for each in json.loads(hook.stdout)["results"]] == ["alice", "bob"]
    assert "sandboxclaim/nobody not found" in world.cli("status", "sandboxclaim/nobody", "-n", world.ns).stderr
    restarted = world.cli("restart", "sandboxclaim/bob", "-n", world.ns)
    assert restarted.returncode == 0
    assert "stays behind its SandboxTemplate agent" in restarted.stdout
    converge(world)
    assert world.evictions == 1
    assert world.image("bob") == OLD


def test_no_sweep_reads_a_claim_a_pool_or_a_template_singly(world):
    template, _ = claimed(world, "alice", "bob")
    world.edit(template, NEW)
    for _ in range(2):
        paths = [
            call.path.partition("?")[0] for call in world.calls_of(world.sweep) if "extensions.agents" in call.path
        ]
        assert sorted(each.rpartition("/")[2] for each in paths) == [
            "sandboxclaims",
            "sandboxtemplates",
            "sandboxwarmpools",
        ]


def test_with_follow_templates_the_guard_admits_only_the_pod_spec_of_a_claimed_sandbox(world, dry_runs):
    """A second guard, for an account in this namespace. The first is the one that the other tests run under."""
    _, (box,) = claimed(world, "alice")
    free = world.running(samples.sandbox("free"))
    rendered = tools.chart("runtime=deployment", "followTemplates=true", version=world.plane.version)
    guard = [each for each in tools.objects(rendered) if each["kind"].startswith("Validating")]
    account = world.account(rules_without())
    guard[0]["spec"]["matchConditions"][0]["expression"] = f"request.userInfo.username.endsWith(':{account}')"
    guard[1]["spec"]["policyName"] = world.ns
    made = [install.create(world.api, each | {"metadata": {"name": world.ns}}) for each in guard]

    def refuses(api, sandbox, spec):
        try:
            api.patch(SANDBOX, world.ns, name(sandbox), {"spec": spec})
        except Refused:
            return True
        return False

    api, hosts = world.cluster().api, (f"host-{number}" for number in itertools.count())
    try:
        until(lambda: refuses(api, free, {"podTemplate": {"spec": {"hostname": next(hosts)}}}), "the guard")
        assert refuses(api, box, {"podTemplate": {"metadata": {"labels": {"a": "b"}}}})
        assert refuses(api, box, {"operatingMode": "Suspended"})
        assert not refuses(api, box, {"podTemplate": {"spec": {"hostname": "one"}}})
        without = Cluster({}, str(world.plane.account)).api
        assert refuses(without, box, {"podTemplate": {"spec": {"hostname": "two"}}})
    finally:
        for each in made:
            world.api.delete(install.type_of(each), "", name(each), uid(each))

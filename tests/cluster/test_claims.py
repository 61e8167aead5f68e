"""Sandboxes that belong to a pool or a claim, and Sandboxes that fail."""

import pytest

from podmend.local import kubelet, samples
from podmend.local.types import SANDBOX
from podmend.model.objects import annotations, name
from tests.support.admission import admission
from tests.support.roles import rules_without

NEW = "example/agent:2.0"


def claimed(world, **lifecycle):
    template = world.add(samples.sandbox_template("agent"))
    world.add(samples.warm_pool("agent", 0))
    world.add(samples.sandbox_claim("box", "agent", **lifecycle))
    world.settle()
    box = world.get(samples.sandbox("box"))
    assert world.event(box).message == "the pod matches the spec"
    return box, template


def test_the_stand_ins_delete_a_sandbox_whose_pod_is_deleted_under_a_short_ttl(world):
    box, _ = claimed(world, ttlSecondsAfterFinished=0)
    world.delete(world.pod("box"))
    world.settle()
    assert world.get(box) is None


@pytest.mark.parametrize(("ttl", "evictions"), [(0, 0), (86400, 0), (None, 1)])
def test_a_claims_ttl_holds_a_sandbox_with_volumes_even_when_approved(world, ttl, evictions):
    box, _ = claimed(world, ttlSecondsAfterFinished=ttl)
    result = world.event(world.edit(box, NEW))
    world.annotate(box, approve=result.drift.hash)
    world.mend(box)
    assert (world.evictions, world.get(box) is not None) == (evictions, True)
    assert evictions or (result.drift.state, "ttlSecondsAfterFinished" in result.message) == ("Held", True)


def test_a_sandbox_whose_claim_cannot_be_read_is_held(world, dry_runs):
    box, _ = claimed(world)
    world.account(rules_without("sandboxclaims"))
    result = world.event(world.edit(box, NEW))
    assert (result.drift.state, "SandboxClaim box can't be read" in result.message, world.evictions) == (
        "Held",
        True,
        0,
    )


def test_claiming_a_pools_member_restarts_nothing_though_admission_has_changed(world, dry_runs):
    def mirror(host):
        return admission(world, "/spec/containers/0/image", f'"{host}/" + object.spec.containers[0].image')

    world.add(samples.sandbox_template("agent"))
    with mirror("one.example"):
        world.add(samples.warm_pool("agent", 1))
        world.settle()
    (member,) = world.api.find(SANDBOX, world.ns)
    world.sweep()
    assert world.get(member) == member
    with mirror("two.example"):
        world.add(samples.sandbox_claim("mine", "agent"))
        world.settle()
        assert (world.event(member).drift.state, world.evictions) == ("UpToDate", 0)
    assert "podmend.dev/stamp" in annotations(world.pod(name(member)))


@pytest.mark.parametrize(("resource", "pod"), [(samples.sandbox("a"), "a"), (samples.spark_connect("a"), "a-server")])
def test_a_failed_pod_gets_one_warning_and_does_not_count_as_finished(world, resource, pod):
    made = world.running(resource)
    kubelet.fail(world.api, world.pod(pod))
    world.settle()
    for _ in range(3):
        result = world.event(made)
        assert (result.readiness.state, "failed" in result.message) == ("TimedOut", True)
        world.later(minutes=20)
    assert (len(world.events("Warning")), world.evictions) == (1, 0)

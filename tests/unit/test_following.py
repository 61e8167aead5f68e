"""The verdict on a Sandbox that is behind its template, and when its spec is written."""

import copy
from datetime import timedelta

import pytest

from podmend.kinds.sandbox import claims
from podmend.local import samples, sandbox_claims, sandbox_operator
from podmend.local.types import SANDBOX
from podmend.model.budget import Budget, Tally
from podmend.model.errors import MissingRight
from podmend.model.leases import AskBudget, BudgetView
from podmend.model.objects import annotations, name
from podmend.model.purpose import Purpose
from podmend.model.questions import AskDryRun, AskList, AskObject, AskRight, DryRun
from tests.support.observations import NOW, built, edited, planned, settled, stored

FOLLOWING = {"on_template_change": "restart", "canary": "true", "min_ready": "1m"}
NEW = "example/agent:2.0"


class Pool:
    """A template, its pool, and the Sandboxes that come from those."""

    def __init__(self):
        self.template, self.pool = stored(samples.sandbox_template("agent")), stored(samples.warm_pool("agent", 0))
        self.claims, self.sisters = [], []

    def options(self, answers=(), **options):
        relatives = [(claims.TEMPLATE, self.template), (claims.POOL, self.pool)]
        relatives += [(claims.CLAIM, each) for each in self.claims]
        found = {AskObject(type_, name(each)): each for type_, each in relatives}
        found |= {AskList(SANDBOX): self.sisters, AskList(claims.CLAIM): self.claims, AskList(claims.POOL): [self.pool]}
        return {"settings": FOLLOWING, "answers": found | {AskRight: True} | dict(answers), **options}

    def sandbox_of(self, owner, **spec):
        box = sandbox_claims.sandbox_from(copy.deepcopy(self.template))
        box["metadata"] |= {"name": name(owner), "ownerReferences": sandbox_operator.controlled_by(owner)}
        box["metadata"]["uid"] = f"uid-sandbox-{name(owner)}"
        return stored(box | {"spec": box["spec"] | spec})

    def claim(self, user, **spec):
        self.claims.append(stored(samples.sandbox_claim(user, "agent")))
        return self.sandbox_of(self.claims[-1], **spec)

    def without_pod(self, user, **spec):
        self.sisters.append(settled(self.claim(user, **spec), **self.options())[0])
        return self.sisters[-1]

    def running(self, user, ready_for=timedelta(hours=1)):
        box = self.claim(user)
        pod = built(box)
        box["status"] = {"conditions": sandbox_operator.conditions(box, pod, NOW - ready_for)}
        box, pod = settled(box, pod, **self.options())
        self.sisters.append(box)
        return box, pod

    def edit(self, **container):
        self.template["spec"]["podTemplate"]["spec"]["containers"][0] |= container
        self.template["metadata"]["generation"] += 1

    def hold_of(self, box, **options):
        """None if its spec is written."""
        plan = planned(box, **self.options(**options))
        assert [step.action.verb for step in plan.steps] == ([] if plan.result.drift.reason else ["follow"])
        return plan.result.drift.reason


def image_in(box):
    return box["spec"]["podTemplate"]["spec"]["containers"][0]["image"]


def new_image(pool):
    pool.edit(image=NEW)


def another_template(pool):
    pool.template = stored(samples.sandbox_template("other", NEW))
    pool.pool["spec"]["sandboxTemplateRef"]["name"] = "other"


def other_dns(pool):
    pool.template["spec"]["networkPolicyManagement"] = "Unmanaged"


@pytest.mark.parametrize("edit", [new_image, another_template, other_dns])
@pytest.mark.parametrize(("sisters", "reason"), [((), None), (("bob",), "canary")])
def test_a_suspended_sandbox_waits_for_a_sister_that_runs(edit, sisters, reason):
    pool = Pool()
    box = pool.without_pod("alice", operatingMode="Suspended")
    for each in sisters:
        pool.running(each)
    edit(pool)
    assert pool.hold_of(box) == reason


@pytest.mark.parametrize(("seconds", "reason"), [(5, "canary"), (60, None)])
def test_a_new_claim_proves_the_template_only_after_min_ready(seconds, reason):
    pool = Pool()
    box = pool.without_pod("alice", operatingMode="Suspended")
    new_image(pool)
    pool.running("bob", ready_for=timedelta(seconds=seconds))
    assert pool.hold_of(box) == reason


@pytest.mark.parametrize(("refusal", "reason"), [("volume not found", "refused"), ("exceeded quota: q", None)])
def test_a_suspended_sandbox_gets_no_spec_that_it_could_never_wake_with(refusal, reason):
    pool = Pool()
    box = pool.without_pod("alice", operatingMode="Suspended")
    pool.edit(volumeMounts=[{"name": "new", "mountPath": "/new"}])
    assert pool.hold_of(box, answers={AskDryRun: DryRun(refusal={"message": refusal})}) == reason


def test_sandboxes_that_get_no_pod_follow_once_their_time_is_up():
    pool, later = Pool(), NOW + timedelta(hours=1)
    box = pool.without_pod("alice")
    pool.without_pod("bob")
    new_image(pool)
    early = planned(box, **pool.options())
    assert not early.steps
    assert "stays behind its SandboxTemplate agent" in early.result.message
    pool.sisters = [settled(each, **pool.options(now=later))[0] for each in pool.sisters]
    assert pool.hold_of(pool.sisters[0], now=later) is None


@pytest.mark.parametrize(
    ("edit", "reason", "words"),
    [
        (lambda pool: pool.edit(image=NEW, volumeMounts=[]), "pool", "may have changed"),
        (lambda pool: pool.template["spec"].clear(), "template", "lacks a container"),
    ],
)
def test_a_pools_member_that_podmend_is_unsure_of_is_not_up_to_date(edit, reason, words):
    pool = Pool()
    member = pool.sandbox_of(pool.pool)
    edit(pool)
    result = planned(member, built(member), **pool.options()).result
    assert result.drift.reason == reason
    assert words in result.message


def test_status_tells_from_the_stored_verdict_that_podmend_may_not_follow():
    pool = Pool()
    box, pod = pool.running("alice")
    new_image(pool)
    denied = {AskRight: MissingRight("follow", "sandboxtemplates", "ns")}
    box, pod = settled(box, pod, **pool.options(denied, settings={}))
    drift = planned(box, pod, **pool.options(settings={}, purpose=Purpose.SHOW)).result.drift
    assert (drift.reason, drift.other_reasons) == ("mode", ("follow-templates",))


@pytest.mark.parametrize(
    ("settings", "may_write", "own_edit", "image", "reason"),
    [
        ({}, True, False, NEW, None),
        ({}, True, True, NEW, None),
        ({"on_template_change": "report"}, True, False, None, "mode"),
        ({"on_template_change": "report"}, True, True, "as it was", None),
        ({}, False, False, None, "follow-templates"),
        ({}, False, True, "as it was", None),
    ],
)
def test_a_restart_for_an_edit_of_its_own_takes_the_template_along_only_if_that_may_go(
    settings, may_write, own_edit, image, reason
):
    pool = Pool()
    box, pod = pool.running("alice")
    new_image(pool)
    if own_edit:
        box = edited(box, "example/agent:1.0", hostname="mine")
    right = may_write or MissingRight("patch", "sandboxes", "ns")
    plan = planned(box, pod, **pool.options({AskRight: right}, settings=FOLLOWING | settings))
    assert plan.result.drift.reason == reason
    images = [image_in(step.spec.body) if step.spec else "as it was" for step in plan.steps]
    assert images == ([image] if image else [])


def test_a_failed_pod_is_recreated_with_its_own_spec_while_its_template_is_stopped():
    pool = Pool()
    box, pod = pool.running("alice")
    new_image(pool)
    stopped = Tally(failures={"other": "sandbox/ns/bob"}, last=NOW)
    budget = Budget(changes={planned(box, pod, **pool.options()).result.drift.change: stopped})
    options = pool.options({AskBudget: BudgetView(budget)}, settings=FOLLOWING | {"on_failure": "recreate"})
    assert planned(box, pod, **options).result.drift.reason == "change-failed"
    (step,) = planned(box, pod | {"status": {"phase": "Failed"}}, **options).steps
    assert step.restart.causes == ("failure",)
    assert step.spec is None


def test_an_edit_of_its_own_does_not_bring_along_a_template_that_is_stopped():
    pool = Pool()
    box, pod = pool.running("alice")
    pool.edit(args=["bad"])
    stopped = Tally(failures={"other": "sandbox/ns/bob"}, last=NOW)
    budget = Budget(changes={planned(box, pod, **pool.options()).result.drift.change: stopped})
    own_edit = edited(box, "example/agent:1.0", hostname="mine")
    (step,) = planned(own_edit, pod, **pool.options({AskBudget: BudgetView(budget)})).steps
    assert step.restart.causes == ("spec",)
    assert step.spec is None


def test_a_sister_whose_pod_is_stale_proves_nothing():
    pool = Pool()
    box = pool.without_pod("alice", operatingMode="Suspended")
    new_image(pool)
    sister, _ = pool.running("bob")
    annotations(sister)["podmend.dev/drift"] = "Drifted"
    assert pool.hold_of(box) == "canary"

"""What holds an edited Sandbox, in the order of the gates."""

from datetime import timedelta

import pytest

from podmend.decide.gates import disruption
from podmend.model.budget import Budget, BudgetEntry
from podmend.model.errors import MissingRight
from podmend.model.leases import AskBudget, AskLease, BudgetView
from podmend.model.objects import with_annotations
from podmend.model.plan import StartRestart
from podmend.model.purpose import Purpose
from podmend.model.questions import AskDryRun, AskEviction, AskList, AskObject, DryRun
from podmend.model.record import Record, Restart
from tests.support.observations import NOW, edited, planned, sandbox, settled

NEVER = "0 0 29 2 *"
FULL = BudgetView(Budget(slots=tuple(BudgetEntry(ref=f"sandbox/other/{n}", uid=str(n)) for n in range(10))))
NO_ACCOUNT = DryRun(refusal={"message": "error looking up service account"})
OVER_QUOTA = DryRun(refusal={"message": "exceeded quota: q, requested: pods=1, used: pods=1"})


def quota(used):
    return [{"metadata": {"name": "q"}, "status": {"hard": {"pods": 1}, "used": {"pods": used}}}]


def past(count, revision="v1:other"):
    restart = Restart(pod="gone", name="box", revision=revision, at=NOW - timedelta(seconds=5))
    return {"metadata": {"annotations": {Record.key: Record(restarts=(restart,) * count).dump()}}}


def outcome(policy=(), image="example/agent:2.0", **options):
    box, pod = sandbox(**dict(policy))
    plan = planned(edited(box, image), pod, **options)
    assert [type(step) for step in plan.steps] == ([] if plan.result.drift.reason else [StartRestart])
    return plan.result.drift.state, plan.result.drift.reason


TABLE = {
    "nothing": ({}, ("Drifted", None)),
    "a setting that can't be understood": ({"policy": {"mode": "on"}}, ("Held", "policy")),
    "mode off": ({"policy": {"mode": "off"}}, ("Drifted", "mode")),
    "report mode before busy": ({"policy": {"mode": "report", "busy": "true"}}, ("Drifted", "mode")),
    "busy before the window": ({"policy": {"busy": "true", "window": NEVER}}, ("Held", "busy")),
    "the window": ({"policy": {"window": NEVER}}, ("Held", "window")),
    "an open window": ({"policy": {"window": "0 12 * * *"}}, ("Drifted", None)),
    "the pause": ({"answers": {AskBudget: BudgetView(paused=True)}}, ("Held", "paused")),
    "no restarts": ({"settings": {"max_restarts": "0"}}, ("Held", "max-restarts")),
    "no share": ({"settings": {"max_restarts_per_namespace": "0"}}, ("Held", "max-restarts")),
    "no right to the budget": ({"answers": {AskBudget: MissingRight("get", "leases", "")}}, ("Held", "rights")),
    "flapping": ({"answers": {AskLease: past(3)}}, ("Held", "flapping")),
    "a refusal before the budget": ({"answers": {AskDryRun: NO_ACCOUNT, AskBudget: FULL}}, ("Stuck", "refused")),
    "an image that is no reference": ({"image": "${IMAGE}"}, ("Stuck", "refused")),
    "a mistyped template": ({"image": 7}, ("Stuck", "unbuildable")),
    "a quota that the old pod makes room in": (
        {"answers": {AskDryRun: OVER_QUOTA, AskList: quota(1)}},
        ("Drifted", None),
    ),
    "a quota that it doesn't": ({"answers": {AskDryRun: OVER_QUOTA, AskList: quota(2)}}, ("Stuck", "quota")),
    "a disruption budget": (
        {"remedy_refused": True, "answers": {AskEviction: {"message": "disruption budget"}}},
        ("Held", "disruption-budget"),
    ),
    "admission against the eviction": (
        {"purpose": Purpose.PLAN, "answers": {AskEviction: {"message": "no"}}},
        ("Stuck", "refused"),
    ),
    "the budget": ({"answers": {AskBudget: FULL}}, ("Held", "budget")),
    "a plan looks past the mode": (
        {"policy": {"mode": "report"}, "purpose": Purpose.PLAN, "answers": {AskDryRun: NO_ACCOUNT}},
        ("Stuck", "refused"),
    ),
    "and finds nothing": ({"policy": {"mode": "report"}, "purpose": Purpose.PLAN}, ("Drifted", "mode")),
}


@pytest.mark.parametrize("case", TABLE)
def test_the_first_gate_that_holds_gives_the_reason(case):
    options, expected = TABLE[case]
    assert outcome(**options) == expected


@pytest.mark.parametrize("purpose", [Purpose.ACT, Purpose.SHOW])
def test_beside_a_hold_that_a_person_can_lift_the_others_are_named(purpose):
    box, pod = sandbox(mode="report", busy="true")
    result = planned(edited(box), pod, purpose=purpose).result
    assert result.drift.other_reasons == ("busy",)
    assert result.message.endswith("approve lets it through; also, the resource is marked busy")


def revision():
    box, pod = sandbox()
    return planned(edited(box), pod).result.drift.hash


def test_an_approval_passes_the_mode_and_the_window_for_its_own_revision_alone():
    policy = {"mode": "report", "window": NEVER, "approve": revision()}
    assert [outcome(policy, image)[1] for image in ("example/agent:2.0", "example/agent:3.0")] == [None, "mode"]


def test_two_wrong_replacements_trip_the_breaker():
    assert [outcome(answers={AskLease: past(count, revision())})[1] for count in (1, 2)] == [None, "breaker"]


@pytest.mark.parametrize(("text", "reason"), [("true", "busy"), ("false", None), ("perhaps", "policy")])
def test_the_pod_can_say_that_it_is_busy(text, reason):
    box, pod = sandbox()
    assert planned(edited(box), with_annotations(pod, {"podmend.dev/busy": text})).result.drift.reason == reason


@pytest.mark.parametrize(("phase", "spec"), [("Succeeded", {}), ("Failed", {}), ("Running", {"replicas": 0})])
def test_a_sandbox_that_has_ended_or_is_suspended_is_left_alone(phase, spec):
    box, pod = sandbox()
    box["spec"] |= spec
    assert planned(edited(box), pod | {"status": {"phase": phase}}).result.drift.reason == "inactive"


@pytest.mark.parametrize(("ttl", "reason"), [(119, "claim"), (120, None), ("unreadable", "claim")])
def test_a_claim_that_could_end_the_sandbox_holds_it(ttl, reason):
    box, pod = sandbox(approve=revision())
    owner = {"apiVersion": "extensions.agents.x-k8s.io/v1beta1", "kind": "SandboxClaim", "name": "c", "uid": "c"}
    box["metadata"]["ownerReferences"] = [owner]
    claim = {"metadata": owner, "spec": {"lifecycle": {"ttlSecondsAfterFinished": ttl}}}
    answer = MissingRight("get", "sandboxclaims", "") if ttl == "unreadable" else claim
    assert planned(edited(box), pod, answers={AskObject: answer}).result.drift.reason == reason


def test_a_waiter_joins_once_asks_nothing_more_and_leaves_after_a_revert():
    original, pod = sandbox()
    assert planned(edited(original), pod, answers={AskBudget: FULL}).account.waits_for == ""
    box, pod = settled(edited(original), pod, answers={AskBudget: FULL})
    waiting = BudgetView(FULL.lists.but(waiters=(BudgetEntry(ref="sandbox/ns/box", uid="uid-box"),)))
    assert planned(box, pod, answers={AskBudget: waiting, AskDryRun: NO_ACCOUNT}).empty
    assert planned(edited(box, "example/agent:1.0"), pod, answers={AskBudget: waiting}).account.waits_for is None
    assert planned(box, pod, answers={AskDryRun: NO_ACCOUNT}).result.drift.reason == "refused"


def over_all(name="a", computed=True, **spec):
    conditions = [{"reason": "SufficientPods" if computed else "SyncFailed"}]
    return {
        "metadata": {"name": name},
        "spec": {"selector": {}, **spec},
        "status": {"expectedPods": 2, "conditions": conditions},
    }


@pytest.mark.parametrize(
    ("budgets", "words"),
    [
        ([], "a disruption budget holds it"),
        ([over_all(minAvailable=1)], "budget a holds it"),
        ([over_all(minAvailable=2)], "lower it"),
        ([over_all(minAvailable="100%")], "every pod stays"),
        ([over_all(computed=False, maxUnavailable=1)], "maxUnavailable can't be computed"),
        ([over_all(minAvailable=1), over_all("b", minAvailable=1)], "only one"),
    ],
)
def test_a_disruption_budget_is_explained(budgets, words):
    assert words in disruption.explain(sandbox()[1], budgets)

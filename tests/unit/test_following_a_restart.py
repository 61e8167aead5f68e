"""A restart from its eviction on: the verdict, the slot and the Events that each moment calls for."""

from datetime import timedelta

import pytest

from podmend.decide.plan import decide
from podmend.decide.progress import budget
from podmend.local import kubelet
from podmend.model.budget import Budget, BudgetEntry
from podmend.model.errors import MissingRight
from podmend.model.leases import AskBudget, AskLease, BudgetView
from podmend.model.objects import annotations, with_annotations
from podmend.model.plan import StartRestart
from podmend.model.policy import Policy
from podmend.model.purpose import Job, Purpose
from podmend.model.questions import AskDryRun, DryRun, Need
from podmend.model.record import Phase
from podmend.model.stored import ON_RESOURCES
from tests.support.observations import (
    NOW,
    begun,
    built,
    edited,
    observe,
    planned,
    record_of,
    recorded,
    sandbox,
    settled,
)

NEVER, OLD, BAD = "0 0 29 2 *", "example/agent:1.0", f"{kubelet.BAD_IMAGE}:1"
SLOT = BudgetEntry(ref="sandbox/ns/box", uid="uid-box", pod="uid-box-pod", number=1, at=NOW)
HOLDING = {AskBudget: BudgetView(Budget(slots=(SLOT,)))}
FAILED = {AskBudget: BudgetView(Budget(slots=(SLOT.but(stage="failed"),)))}


def after(**span):
    return NOW + timedelta(**span)


def evicted(image="example/agent:2.0"):
    """The Sandbox once its pod is gone, and the eviction."""
    box, pod = sandbox()
    (eviction,) = planned(edited(box, image), pod).steps
    return settled(begun(edited(box, image), eviction))[0], eviction


def replaced(image="example/agent:2.0", **options):
    box, _ = evicted(image)
    return settled(box, built(box, "new"), **options)


def crashed(pod):
    ended = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}}}
    return pod | {"status": {"phase": "Running", "containerStatuses": [{"name": "agent", **ended}]}}


def leaving(pod):
    return pod | {"metadata": pod["metadata"] | {"deletionTimestamp": "2026-06-01T12:00:30Z"}}


def summary(plan):
    """The drift's state and reason, what the plan does to the slot, and its Events."""
    events = [f"{event.reason}!" if event.warning else event.reason for note in plan.notes for event in note.events]
    slots = plan.account and budget.reconciled(Budget(), plan.account, Policy(), NOW).slots
    slot = None if plan.account is None else slots[0].stage if slots else "freed"
    return plan.result.drift.state, plan.result.drift.reason, slot, events


def test_a_good_replacement_frees_its_slot_after_min_ready_and_has_ended_after_ten_minutes():
    (box, _), slow = evicted(), {"settings": {"min_ready": "1m"}, "answers": HOLDING}
    plan = planned(box, built(box, "new"), **slow)
    assert summary(plan) == ("UpToDate", "verifying", None, ["Ready"])
    assert plan.look_again == after(minutes=1)
    scene = replaced(**slow)
    assert summary(planned(*scene, now=after(minutes=1), **slow)) == ("UpToDate", None, "freed", [])
    box, _ = settled(*settled(*scene, now=after(minutes=1), **slow), now=after(minutes=10))
    assert record_of(box).latest.phase is Phase.ENDED
    assert record_of(box).latest.verified


def test_a_crash_takes_the_slot_again_and_raises_one_warning():
    box, pod = replaced()
    assert summary(planned(box, crashed(pod))) == ("Stuck", "failed", "failed", ["Stuck!"])
    scene = settled(box, crashed(pod))
    assert summary(planned(*scene, now=after(hours=1), answers=FAILED)) == ("Stuck", "failed", None, [])
    assert summary(planned(*scene))[2] == "failed"  # Something has freed it since.
    assert summary(planned(*scene, purpose=Purpose.RELEASE, answers=FAILED))[:3] == ("UpToDate", None, "freed")


@pytest.mark.parametrize("wiped", [ON_RESOURCES, *((key,) for key in ("podmend.dev/state", "podmend.dev/drift"))])
def test_wiping_annotations_hides_no_crash(wiped):
    box, pod = replaced()
    assert summary(planned(with_annotations(box, dict.fromkeys(wiped)), crashed(pod)))[:3] == (
        "Stuck",
        "failed",
        "failed",
    )


def test_a_settled_resource_needs_no_look_at_its_lease():
    box, pod = sandbox()
    assert decide(observe(box, pod)).empty
    with pytest.raises(Need) as need:
        decide(observe(box, built(box, "new")))
    assert need.value.questions == (AskLease(),)


def test_one_who_may_not_read_the_record_sees_the_stored_failure():
    box, pod = replaced()
    lacking = {AskLease: MissingRight("get", "leases", "ns")}
    drift = planned(*settled(box, crashed(pod)), answers=lacking, purpose=Purpose.SHOW).result.drift
    assert drift.state == "Stuck"
    assert drift.failed


def test_release_frees_the_slot_of_a_resource_that_became_unreadable():
    box, _ = evicted()
    box["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": 1}}]
    assert summary(planned(box, answers=HOLDING))[1:3] == ("malformed", None)
    plan = planned(box, purpose=Purpose.RELEASE, answers=HOLDING)
    assert summary(plan)[2] == "freed"
    assert [action.verb for action in plan.result.actions] == ["release"]


def test_a_replacement_that_still_has_what_a_second_edit_removed_is_stale():
    box, pod = sandbox()
    first = edited(box, hostNetwork=True)
    (first,) = settled(begun(first, planned(first, pod).steps[0]))
    second = edited(first)
    del second["spec"]["podTemplate"]["spec"]["hostNetwork"]
    lagging = built(first, "new")
    spec = {"f:hostNetwork": {}, "f:containers": {'k:{"name":"agent"}': {".": {}, "f:name": {}, "f:image": {}}}}
    owned = {"f:metadata": {"f:ownerReferences": {'k:{"uid":"uid-box"}': {}}}, "f:spec": spec}
    lagging["metadata"]["managedFields"] = [{"manager": "operator", "operation": "Update", "fieldsV1": owned}]
    drift = planned(*settled(second), lagging).result.drift
    assert (drift.state, drift.fields) == ("Drifted", ("spec.podTemplate.spec.hostNetwork",))


GATED = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]}


@pytest.mark.parametrize(
    ("purpose", "status", "verbs"),
    [(Purpose.RELEASE, {}, []), (Purpose.RELEASE_UNREADY, {}, ["release"]), (Purpose.RELEASE, GATED, ["release"])],
)
def test_release_takes_a_replacement_that_is_only_starting_only_if_told_to(purpose, status, verbs):
    box, _ = evicted()
    plan = planned(box, built(box, "new") | {"status": status}, purpose=purpose)
    assert [action.verb for action in plan.result.actions] == verbs


def test_a_replacement_at_a_scheduling_gate_says_since_when_it_holds_its_slot():
    box, _ = evicted()
    message = planned(box, built(box, "new") | {"status": GATED}, now=after(days=3)).result.message
    assert "has held a slot since 2026-06-01T12:00:00Z" in message
    assert "scheduling gate" in message


@pytest.mark.parametrize(
    ("image", "policy", "reason"),
    [
        ("example/agent:3.0", {"window": NEVER}, None),
        ("example/agent:3.0", {"mode": "report"}, "mode"),
        (OLD, {"mode": "report"}, None),
        (OLD, {"mode": "off"}, "mode"),
        (OLD, {"max_restarts": "0"}, "max-restarts"),
    ],
)
def test_a_new_revision_for_a_broken_replacement_skips_the_window_and_a_revert_the_approval(image, policy, reason):
    box, pod = replaced(BAD)
    assert planned(edited(box, image), pod, settings=policy).result.drift.reason == reason


def test_a_replacement_that_works_gets_no_such_favours():
    box, pod = replaced()
    assert planned(edited(box, OLD), pod, settings={"mode": "report"}).result.drift.reason == "mode"


def test_with_no_pod_the_verdict_says_what_is_missing():
    (box, _), (settled_box, pod) = evicted(), sandbox()
    foreign = pod | {"metadata": pod["metadata"] | {"ownerReferences": []}}
    suspended = box | {"spec": box["spec"] | {"replicas": 0}}
    cases = [
        (planned(box), "Restarting", None),
        (planned(box, leaving(pod)), "Restarting", None),
        (planned(box, leaving(pod), now=after(minutes=2)), "Stuck", "terminating"),
        (planned(settled_box, leaving(pod), now=after(minutes=2)), "Stuck", "terminating"),
        (planned(box, now=after(minutes=3)), "Stuck", "no-replacement"),
        (planned(box, foreign), "Unknown", "foreign"),
        (planned(edited(settled_box, 7)), "Stuck", "unbuildable"),
        (planned(settled_box), "UpToDate", None),
        (planned(suspended), "UpToDate", None),
    ]
    assert [summary(plan)[:2] for plan, *_ in cases] == [tuple(expected) for _, *expected in cases]
    assert summary(planned(suspended, answers=HOLDING))[2] == "freed"


def test_a_restart_whose_call_died_counts_only_if_its_pod_is_gone():
    box, pod = sandbox(busy="true")
    box = recorded(edited(box), evicted()[1].restart)
    assert planned(box).record.latest.phase is Phase.REPLACING
    plan = planned(box, pod, answers=HOLDING)
    assert plan.record.restarts == ()
    assert summary(plan)[2] == "freed"


def test_a_slot_stands_in_for_a_record_that_is_lost():
    box, pod = replaced(BAD)
    assert summary(planned(box, pod, answers=HOLDING | {AskLease: None}))[2] == "faulty"


def test_a_slot_that_no_record_backs_is_freed_if_the_lease_may_be_read():
    assert summary(planned(*sandbox(), in_budget=True, answers=HOLDING))[2] == "freed"
    assert planned(*sandbox(), in_budget=True, answers=HOLDING | {AskLease: MissingRight("get", "leases", "ns")}).empty


def approved(image="example/agent:2.0"):
    box, pod = sandbox(mode="report")
    box, pod = settled(edited(box, image), pod)
    return with_annotations(box, {"podmend.dev/approve": planned(box, pod).result.drift.hash}), pod


def test_an_approval_lets_one_restart_through():
    box, pod = approved()
    box = begun(box, planned(box, pod).steps[0])
    assert planned(box, built(sandbox()[0], "built-wrong")).result.drift.reason == "mode"
    assert "podmend.dev/approve" not in annotations(settled(box)[0])


def test_a_revert_withdraws_an_approval_and_one_that_is_ahead_of_its_edit_stays():
    box, pod = approved()
    assert "podmend.dev/approve" not in annotations(settled(edited(box, OLD), pod)[0])
    ahead = sandbox(mode="report", approve=annotations(box)["podmend.dev/approve"])
    assert planned(edited(ahead[0]), ahead[1]).steps


def test_a_replacement_is_evicted_again_only_for_what_the_edit_touched():
    box, _ = evicted()
    stale, surprising = built(sandbox()[0], "new"), built(box, "new")
    surprising["spec"]["schedulerName"] = "other"
    assert [type(step) for step in planned(box, stale).steps] == [StartRestart]
    assert summary(planned(box, stale, answers={AskDryRun: DryRun()}))[0] == "Unknown"
    assert summary(planned(box, surprising))[0] == "UpToDate"


def test_release_forgives_the_tries_that_tripped_the_breaker():
    box, eviction = evicted()
    miss = eviction.restart.but(phase=Phase.REPLACING)
    box, pod = recorded(box, miss, miss.but(number=2)), built(sandbox()[0], "new")
    assert summary(planned(box, pod))[1] == "breaker"
    assert planned(*settled(box, pod, purpose=Purpose.RELEASE)).steps


def test_a_pools_member_is_stamped_and_nothing_else():
    box, _ = sandbox()
    pool = {"apiVersion": "extensions.agents.x-k8s.io/v1beta1", "kind": "SandboxWarmPool", "controller": True}
    box["metadata"]["ownerReferences"] = [pool]
    assert ([record.type.kind for record in planned(box, built(box)).notes], planned(box).empty) == (["Pod"], True)
    assert summary(planned(edited(box), sandbox()[1]))[:2] == ("Held", "pool")


def test_mode_off_only_sees_through_a_restart_that_had_begun():
    box, _ = evicted()
    plan = planned(box, built(box, "new"), settings={"mode": "off"}, answers=HOLDING)
    assert plan.notes == ()
    assert summary(plan)[2] == "freed"
    assert planned(edited(sandbox()[0]), settings={"mode": "off"}).empty


@pytest.mark.parametrize(("job", "moves"), [(Job.DRIFT, True), (Job.READINESS, False)])
def test_only_the_drift_job_calls_a_verdict_current(job, moves):
    box, pod = sandbox()
    box, _ = settled(with_annotations(edited(box), {"podmend.dev/busy": "?"}), pod, jobs=frozenset({job}))
    notes = box["metadata"]["annotations"]
    assert (notes["podmend.dev/observed-generation"] == "2", notes["podmend.dev/message"].count("busy must be")) == (
        moves,
        1,
    )

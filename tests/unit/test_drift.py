"""A restart from its eviction on: the verdict, the slot and the Events that each moment calls for."""

from datetime import timedelta

import pytest

from podmend.local import kubelet
from podmend.model.errors import MissingRight
from podmend.model.leases import AskBudget, AskLease, BudgetView, LeaseView
from podmend.model.objects import with_annotations
from podmend.model.observation import Job, Release
from podmend.model.plan import BudgetChange, FinishRestart, StartRestart
from podmend.model.questions import AskDryRun, DryRun
from podmend.model.stored import Budget, BudgetEntry, History, Phase, Restart
from tests.support.observations import NOW, built, edited, planned, sandbox, settled

NEVER, OLD, BAD = "0 0 29 2 *", "example/agent:1.0", f"{kubelet.BAD_IMAGE}:1"
HOLDING = BudgetView(Budget(slots=(BudgetEntry(ref="sandbox/ns/box", uid="uid-box", pod="uid-box-pod"),)))


def after(**span):
    return NOW + timedelta(**span)


def evicted(image="example/agent:2.0"):
    """The Sandbox once its pod is gone, and the eviction."""
    box, pod = sandbox()
    (eviction,) = planned(edited(box, image), pod).steps
    return settled(edited(box, image), started=eviction.restart)[0], eviction


def replaced(image="example/agent:2.0", **options):
    box, _ = evicted(image)
    return settled(box, built(box, "new"), **options)


def crashed(pod):
    ended = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}}}
    return pod | {"status": {"phase": "Running", "containerStatuses": [{"name": "agent", **ended}]}}


def leaving(pod):
    return pod | {"metadata": pod["metadata"] | {"deletionTimestamp": "2026-06-01T12:00:30Z"}}


def summary(plan):
    events = [event.reason + "!" * event.warning for record in plan.records for event in record.events]
    return plan.result.drift.state, plan.result.drift.reason, plan.budget, events


def test_a_good_replacement_frees_its_slot_after_min_ready_and_is_closed_after_ten_minutes():
    (box, eviction), slow = evicted(), {"settings": {"min_ready": "1m"}}
    plan = planned(box, built(box, "new"), **slow)
    assert (summary(plan), plan.look_again) == (("UpToDate", "verifying", (), ["Ready"]), after(minutes=1))
    scene = replaced(**slow)
    assert summary(planned(*scene, now=after(minutes=1), **slow)) == ("UpToDate", None, (BudgetChange.FREE,), [])
    scene = settled(*scene, now=after(minutes=1), **slow)
    (finish,) = planned(*scene, now=after(minutes=10), answers={AskLease: LeaseView(eviction.history)}).steps
    assert [attempt.outcome for attempt in finish.history.attempts] == ["matched"]
    assert Restart.of(settled(*scene, now=after(minutes=10))[0]).phase is Phase.ENDED


def test_a_crash_takes_the_slot_again_and_raises_one_warning():
    box, pod = replaced()
    assert summary(planned(box, crashed(pod))) == ("Stuck", "failed", (BudgetChange.RETAKE,), ["Stuck!"])
    scene = settled(box, crashed(pod))
    assert summary(planned(*scene, now=after(hours=1), answers={AskBudget: HOLDING})) == ("Stuck", "failed", (), [])
    assert planned(*scene).budget == (BudgetChange.RETAKE,)  # Something has freed it since.
    assert summary(planned(*scene, releasing=Release.FAILED))[:3] == ("UpToDate", None, (BudgetChange.FREE,))


def test_release_frees_the_slot_of_a_resource_that_became_unreadable():
    box, _ = evicted()
    box["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": 1}}]
    assert summary(planned(box))[1:3] == ("malformed", ())
    plan = planned(box, releasing=Release.FAILED)
    assert (plan.budget, [action.verb for action in plan.result.actions]) == ((BudgetChange.FREE,), ["release"])
    assert Restart.of(settled(box, releasing=Release.FAILED)[0]).phase is Phase.RELEASED


def test_a_replacement_that_still_has_what_a_second_edit_removed_is_stale():
    box, pod = sandbox()
    first = edited(box, hostNetwork=True)
    (first,) = settled(first, started=planned(first, pod).steps[0].restart)
    second = edited(first)
    del second["spec"]["podTemplate"]["spec"]["hostNetwork"]
    lagging = built(first, "new")
    spec = {"f:hostNetwork": {}, "f:containers": {'k:{"name":"agent"}': {".": {}, "f:name": {}, "f:image": {}}}}
    owned = {"f:metadata": {"f:ownerReferences": {'k:{"uid":"uid-box"}': {}}}, "f:spec": spec}
    lagging["metadata"]["managedFields"] = [{"manager": "operator", "operation": "Update", "fieldsV1": owned}]
    drift = planned(*settled(second), lagging).result.drift
    assert (drift.state, drift.fields) == ("Drifted", ("spec.podTemplate.spec.hostNetwork",))


@pytest.mark.parametrize(("which", "released"), [(Release.FAILED, False), (Release.UNREADY, True)])
def test_a_replacement_that_is_only_starting_has_not_failed(which, released):
    box, _ = evicted()
    plan = planned(box, built(box, "new") | {"status": {}}, releasing=which)
    assert [action.verb for action in plan.result.actions] == ["release"] * released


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
    assert planned(suspended, answers={AskBudget: HOLDING}).steps == (FinishRestart(History(), free_slot=True),)


@pytest.mark.parametrize("by_this_release", [True, False])
def test_an_eviction_that_only_the_lease_records_is_taken_up_unless_it_is_long_past(by_this_release):
    box, eviction = edited(sandbox()[0]), evicted()[1]
    lease = {AskLease: LeaseView(eviction.history, eviction.restart if by_this_release else None)}
    assert Restart.of(settled(box, answers=lease)[0]).pod == "uid-box-pod"
    assert summary(planned(box, answers=lease, now=after(days=1)))[0] == "UpToDate"
    with_slot = lease | {AskBudget: HOLDING}
    assert summary(planned(box, answers=with_slot, now=after(days=1), in_budget=True))[1] == "no-replacement"


def test_a_slot_that_no_restart_accounts_for_is_freed_if_the_lease_may_be_read():
    options = {"in_budget": True, "answers": {AskBudget: HOLDING}}
    assert planned(*sandbox(), **options).steps == (FinishRestart(History(), free_slot=True),)
    options["answers"][AskLease] = MissingRight("get", "leases", "ns")
    assert planned(*sandbox(), **options).empty


def test_a_replacement_is_evicted_again_only_for_what_the_edit_touched():
    box, _ = evicted()
    stale, surprising = built(sandbox()[0], "new"), built(box, "new")
    surprising["spec"]["schedulerName"] = "other"
    assert [type(step) for step in planned(box, stale).steps] == [StartRestart]
    assert summary(planned(box, stale, answers={AskDryRun: DryRun()}))[0] == "Unknown"
    assert summary(planned(box, surprising))[0] == "UpToDate"


def test_release_forgives_the_tries_that_tripped_the_breaker():
    box, eviction = evicted()
    tripped = {AskLease: LeaseView(History(attempts=eviction.history.attempts * 2))}
    plan = planned(box, built(sandbox()[0], "new"), answers=tripped, releasing=Release.FAILED)
    assert plan.steps == (FinishRestart(History(), free_slot=False),)


def test_a_pools_member_is_stamped_and_nothing_else():
    box, _ = sandbox()
    pool = {"apiVersion": "extensions.agents.x-k8s.io/v1beta1", "kind": "SandboxWarmPool", "controller": True}
    box["metadata"]["ownerReferences"] = [pool]
    assert ([record.type.kind for record in planned(box, built(box)).records], planned(box).empty) == (["Pod"], True)
    assert summary(planned(edited(box), sandbox()[1]))[:2] == ("Held", "pool")


def test_mode_off_writes_nothing_but_the_progress_of_a_restart_that_had_begun():
    box, _ = evicted()
    (record,) = planned(box, built(box, "new"), settings={"mode": "off"}).records
    assert list(record.body["metadata"]["annotations"]) == [Restart.key]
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

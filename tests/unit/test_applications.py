"""When a SparkApplication may be written, which spec it runs, and the steps of a requeue."""

import copy
from datetime import timedelta

import pytest

from podmend.kinds.spark import submission
from podmend.model.leases import AskBudget, BudgetView
from podmend.model.objects import annotations, with_annotations
from podmend.model.plan import PutLease
from podmend.model.questions import AskObject, AskPatched
from podmend.model.stored import Stop, Submission
from tests.support.observations import NOW, application, begun, planned, record_of, settled


def change(app, spec=None, **status):
    app = copy.deepcopy(app)
    app["metadata"]["generation"] += bool(spec)
    app["spec"] |= spec or {}
    app["status"] |= {"applicationState": {"state": status.pop("state", "RUNNING")}, **status}
    return app


EDIT, AGAIN = {"spec": {"image": "b"}}, {"spec": {"image": "c"}}
RESUBMITTED, RETRIED = {"submissionID": "s2"}, {"submissionID": "s2", "submissionAttempts": 2}
SUSPENDED = {"spec": {"suspend": True}, "state": "SUSPENDED"}
RESUMED = {"spec": {"suspend": False}, "state": "SUSPENDED"}
# The changes between each two looks. Then: whether it may be written, and whether it runs its spec.
TABLE = {
    "an edit": ([[EDIT]], False, False),
    "its answer": ([[EDIT], [RESUBMITTED]], True, True),
    "both at once": ([[EDIT, RESUBMITTED]], True, True),
    "a retry that may have come before the edit": ([[RETRIED, EDIT]], False, None),
    "a retry that came after it": ([[EDIT], [RETRIED]], True, True),
    "an answer that may be to the first of two edits": ([[EDIT, RESUBMITTED, AGAIN]], False, None),
    "the same, with the first one seen": ([[EDIT], [RESUBMITTED, AGAIN]], False, None),
    "an edit that is undone": ([[EDIT], [{"spec": {"image": "spark:4.0.0"}}]], False, True),
    "an edit of the time to live": ([[{"spec": {"timeToLiveSeconds": 1}}]], True, True),
    "an edit while it is suspended": ([[SUSPENDED], [EDIT | {"state": "SUSPENDED"}]], True, True),
    "Kueue admits it with an edit": ([[SUSPENDED], [{"spec": {"suspend": False, "image": "b"}} | RETRIED]], True, True),
    "an edit after a retry that was on its way": ([[{"state": "PENDING_RERUN"}], [RESUBMITTED, EDIT]], False, None),
    "an edit after a resumption": ([[SUSPENDED], [RESUMED], [RESUBMITTED, EDIT]], False, None),
    "the operator is submitting": ([[{"state": "FAILING"}]], False, True),
}


@pytest.mark.parametrize("case", TABLE)
def test_an_application_is_written_only_once_its_edits_are_answered(case):
    looks, writable, current = TABLE[case]
    app = application()[0]
    record = submission.follow(Submission(), app, NOW)
    for changes in looks:
        for each in changes:
            app = change(app, **each)
        record = submission.follow(record, app, NOW)
    assert (submission.writable(record, NOW), record.runs is None if record.known else None) == (writable, current)
    later = NOW + submission.PATIENCE
    assert submission.writable(submission.follow(record, app, later), later)


def test_while_it_waits_the_verdict_is_kept_on_a_lease_and_written_once():
    app, *pods = settled(*application())
    (put,) = planned(change(app, **EDIT), *pods).notes
    assert (type(put), [event.reason for event in put.events]) == (PutLease, ["Drifted"])
    assert planned(change(app, **EDIT), *pods, answers={AskObject: put.body}).empty
    app, *_ = settled(change(app, **EDIT), *pods, answers={AskObject: put.body}, now=NOW + submission.PATIENCE)
    assert annotations(app)["podmend.dev/drift"] == "Stuck"


def overdue(**policy):
    app, driver, *_ = application()
    notes = {f"podmend.dev/{key.replace('_', '-')}": text for key, text in policy.items()}
    return settled(
        with_annotations(app, {"podmend.dev/on-timeout": "requeue", "podmend.dev/ready-timeout": "0"} | notes), driver
    )


SUSPENDABLE = {AskPatched: {"spec": {"suspend": True}}}


@pytest.mark.parametrize(
    ("policy", "answers", "words"),
    [
        ({"mode": "report"}, {}, "the mode is report"),
        ({"requeue": "report"}, {}, "the mode is report"),
        ({}, {AskBudget: BudgetView(paused=True)}, "podmend is paused"),
        ({}, {AskPatched: {"spec": {}}}, "the CRD has no spec.suspend"),
    ],
)
def test_a_requeue_that_is_held_says_why(policy, answers, words):
    plan = planned(*overdue(**policy), answers=SUSPENDABLE | answers)
    assert (plan.steps, f"not requeued: {words}" in plan.result.message) == ((), True)


@pytest.mark.parametrize(
    ("owners", "seconds", "verbs"),
    [
        (["podmend"], 59, []),
        (["podmend"], 60, ["resume"]),
        (["podmend", "argocd"], 60, ["resume"]),
        (["kubectl"], 60, [""]),
    ],
)
def test_a_requeue_resumes_after_its_backoff_what_is_still_podmends(owners, seconds, verbs):
    (stop,) = planned(*overdue(), answers=SUSPENDABLE).steps
    app = change(with_annotations(overdue()[0], annotations(stop.body)), stop.body["spec"], state="SUSPENDED")
    app["metadata"]["managedFields"] = [{"manager": each, "fieldsV1": {"f:spec": {"f:suspend": {}}}} for each in owners]
    assert [step.verb for step in planned(app, now=NOW + timedelta(seconds=seconds)).steps] == verbs


def test_executors_that_die_round_after_round_are_warned_of_once():
    app, driver, executor = application(1)
    found = []
    for number in range(2, 7):
        executor["metadata"]["name"] = f"app-exec-{number}"
        plan = planned(app, driver, executor)
        found.append((plan.result.readiness.state, sum(event.warning for each in plan.notes for event in each.events)))
        app, *_ = settled(app, driver, executor)
    assert found == [("Ready", 0), ("Ready", 0), ("Waiting", 1), ("Waiting", 0), ("Waiting", 0)]


@pytest.mark.parametrize(
    ("named", "state", "answers", "expected"),
    [
        ("s1", "RUNNING", {}, ("Drifted", None, ["suspend"])),
        ("s0", "RUNNING", {}, None),
        ("s1", "RUNNING", {AskBudget: BudgetView(paused=True)}, ("Held", "paused", [])),
        ("s1", "RUNNING", {AskPatched: {"spec": {}}}, ("Drifted", "unsupported", [])),
        ("s1", "COMPLETED", {}, None),
    ],
)
def test_a_request_submits_again_only_the_running_submission_that_it_names(named, state, answers, expected):
    app, *pods = settled(*application())
    app = with_annotations(change(app, state=state), {"podmend.dev/restart": named})
    result = planned(app, *pods, answers={AskPatched: {"spec": {"suspend": True}}} | answers).result
    assert (
        result.drift and (result.drift.state, result.drift.reason, [each.verb for each in result.actions])
    ) == expected


@pytest.mark.parametrize(("state", "phase"), [("RUNNING", "Failed"), ("COMPLETED", "Ended")])
def test_a_restart_whose_driver_stays_comes_to_an_end_and_is_not_tried_again(state, phase):
    app, *pods = settled(*application())
    app, answers = with_annotations(app, {"podmend.dev/restart": "s1"}), {AskPatched: {"spec": {"suspend": True}}}
    (step,) = planned(app, *pods, answers=answers).steps
    app = with_annotations(begun(change(app, state=state), step), {"podmend.dev/state": None})
    if state == "RUNNING":
        app = with_annotations(app, {Stop.key: annotations(step.patch.body)[Stop.key]})
        app["spec"] |= step.patch.body["spec"]
    options = {"answers": answers, "now": NOW + timedelta(minutes=5)}
    app, *pods = settled(app, *pods, **options)
    assert (record_of(app).latest.phase, "podmend.dev/restart" in annotations(app)) == (phase, False)
    assert planned(app, *pods, **options).steps == ()

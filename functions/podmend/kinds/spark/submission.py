"""Follows a SparkApplication's edits, to stay out of its operator's way and to tell which spec it runs.

The operator answers an edit with one status write, on the version that the edit made, and never retries it. Any write
before that answer loses the edit. So podmend writes nothing to the application while an edit is unanswered, or while
the operator is submitting. Meanwhile it keeps the annotations that it would have written on a Lease.

An edit counts as answered once a submission has begun after it, or the operator has reported that it lost it. Any wait
ends when the application has stood unchanged for ten minutes.
"""

from datetime import datetime, timedelta

from podmend.kinds.kind import SUBMITTED_SINCE, UNRECORDED, Extras, Memory
from podmend.kinds.spark import status
from podmend.model.objects import (
    Obj,
    annotations,
    dig,
    generation,
    last_written,
    owner_reference,
    parse_time,
    uid,
    with_annotations,
)
from podmend.model.observation import Observation
from podmend.model.questions import AskList, AskObject
from podmend.model.reasons import Reason
from podmend.model.reference import EVENT, LEASE
from podmend.model.report import Drift
from podmend.model.stored import MANAGED, OBSERVED_GENERATION, Aside, Submission
from podmend.model.text import some
from podmend.podspec.leaves import digest

PATIENCE = timedelta(minutes=10)
_HOLDS = "podmend.dev/holds"
_LOST_EDITS = AskList(EVENT, fields="reason=SparkApplicationSpecUpdateFailed", shared=True, optional=True)
# With the operator's gate PartialRestart, an edit of these gets no new submission, and only new executors have it.
_PARTIAL = {
    f"executor.{key}" for key in ("priorityClassName", "nodeSelector", "tolerations", "affinity", "schedulerName")
}


def _digests(app: Obj) -> dict[str, str]:
    spec = status.submitted_spec(app)
    roles = {role: spec.pop(role) for role in ("driver", "executor") if isinstance(spec.get(role), dict)}
    spec |= {f"{role}.{key}": value for role, fields in roles.items() for key, value in fields.items()}
    fits = len(spec) <= 200 and all(len(field) <= 60 and field.isprintable() for field in spec)
    return {field: digest(value, uid(app), 4) for field, value in (spec if fits else {"*": spec}).items()}


def _first_sight(app: Obj) -> Submission:
    """An earlier release's verdict on this generation shows that no edit is waiting, but not which spec runs."""
    fresh = generation(app) == 1
    judged = annotations(app).get(OBSERVED_GENERATION) == str(generation(app))
    return Submission(
        uid=uid(app),
        generation=generation(app),
        spec=_digests(app),
        id=status.submission(app),
        known=fresh or not status.submission(app),
        edits=0 if judged else generation(app) - 1,
    )


def _after_edits(old: Submission, app: Obj) -> Submission:
    spec, count = _digests(app), generation(app) - old.generation
    new = old.but(generation=generation(app), spec=spec, id=status.submission(app))
    # Of several edits, one may have undone another.
    harmless = count == 1 and spec == old.spec and not old.edits
    if new.id == old.id:
        runs = old.spec if old.runs is None else old.runs
        current = old.suspended or not old.id or runs == spec
        return new.but(runs=None if current else runs, edits=0 if harmless else old.edits + count)
    # A submission came too. After a suspension, or as a first attempt again, only an edit can have caused it,
    # unless one was already on its way.
    caused = count == 1 and not old.standing and (old.suspended or (bool(old.id) and status.attempts(app) == 1))
    answered = harmless or caused
    return new.but(runs=None, known=answered, suspended=False, edits=0 if answered else old.edits + count)


def follow(old: Submission, app: Obj, now: datetime) -> Submission:
    """The record, brought up to the application as it is now."""
    if not 0 < old.generation <= generation(app):
        new = _first_sight(app)
    elif old.generation < generation(app):
        new = _after_edits(old, app)
    elif old.id != status.submission(app):
        # The operator's write was conditional, so it made this submission from this generation.
        new = old.but(id=status.submission(app), runs=None, known=True, suspended=False, edits=0)
    else:
        new = old
    if status.elsewhere(app) or (status.suspended(app) and status.state(app) == "SUSPENDED"):
        # Nothing runs here, and the next submission takes the spec as it is then.
        new = new.but(runs=None, known=True, suspended=True, edits=0)
    if new.edits or status.submitting(app):
        standing = digest((new.generation, new.id, status.state(app), status.attempts(app)), uid(app))
        since = min(old.since or now, now) if standing == old.standing else now
        new = new.but(standing=standing, since=since, edits=0 if now - since >= PATIENCE else new.edits)
    return _tidied(old, new, app)


def _tidied(old: Submission, new: Submission, app: Obj) -> Submission:
    if new.edits:
        return new
    if old.edits or old.generation != new.generation:
        new = new.but(version=_number(app["metadata"]["resourceVersion"]))
    return new if status.submitting(app) else new.but(standing="", since=None)


def _number(version: object) -> int:
    text = str(version)
    return int(text) if text.isdecimal() and len(text) < 20 else 0


def writable(record: Submission, now: datetime) -> bool:
    return record.since is None or now - record.since >= PATIENCE


def wait_ends(app: Obj) -> datetime | None:
    since = Submission.of(app).since
    return since and since + PATIENCE


def _all_lost(observed: Observation, record: Submission) -> bool:
    """Each Event names the version that its edit made. A later edit makes the operator lose an earlier one."""
    about = (event.get("involvedObject") or {} for event in observed.ask(_LOST_EDITS, []))
    versions = {_number(each.get("resourceVersion")) for each in about if each.get("uid") == observed.uid}
    return sum(version > record.version for version in versions) >= record.edits


def recall(observed: Observation) -> Memory:
    app, stored = observed.resource, Submission.of(observed.resource)
    if follow(stored, app, observed.now) == stored and writable(stored, observed.now):
        return Memory()
    lease_name = f"podmend-verdict-{observed.uid}"
    lease = observed.ask(AskObject(LEASE, lease_name, among=f"{_HOLDS}=verdict"), None)
    kept_aside = Aside.read(lease).notes_for(app)
    old = Submission.of(with_annotations(app, kept_aside))
    record = follow(old, app, observed.now)
    if record.edits and not status.submitting(app) and _all_lost(observed, record):
        record = _tidied(record, record.but(edits=0), app)
    own = {Submission.key: record.dump()}
    if writable(record, observed.now):
        return Memory(kept_aside, own)
    metadata = {"name": lease_name, "labels": MANAGED | {_HOLDS: "verdict"}, "ownerReferences": [owner_reference(app)]}
    return Memory(kept_aside, own, lease or {"metadata": metadata})


def staleness(app: Obj) -> Extras:
    """Whether it runs its current spec, by the record among its annotations."""
    record = Submission.of(app)
    if status.suspended(app) or status.submitting(app):
        return Extras()
    if record.runs is None:
        if record.known:
            return Extras()
        unchecked = "podmend didn't check that it runs this spec, since it didn't see it submitted"
        submitted, written = parse_time(dig(app, "status", "lastSubmissionAttemptTime")), last_written(app, "spec")
        came_after = submitted and written and submitted >= written
        return Extras(remarks=(unchecked,), skipped=(SUBMITTED_SINCE if came_after else UNRECORDED,))
    edited = sorted(
        key for key in record.runs.keys() | record.spec.keys() if record.runs.get(key) != record.spec.get(key)
    )
    fields = tuple(f"spec.{key}" for key in edited)
    lost = not record.edits and not set(edited) <= _PARTIAL
    why = "waiting for the operator to submit it again" if record.edits else "the operator didn't submit it again"
    if lost:
        why += "; podmend restart does that"
    return Extras(
        drift=Drift(state="Stuck" if lost else "Drifted", fields=fields, reason=Reason.NOT_RESUBMITTED),
        drift_message=f"{some(fields)} changed, but it still runs an earlier spec: {why}",
    )


def must_wait(app: Obj, now: datetime) -> bool:
    """By the application's own annotations alone, for a caller that keeps no clock."""
    stored = Submission.of(app)
    return not writable(follow(stored, app, now), now) if stored.generation else status.submitting(app)

"""What a person asks of one resource, by an annotation: an approval, or a restart. A later call acts on it."""

from contextlib import suppress
from dataclasses import replace

from podmend.decide.plan import result_for
from podmend.decide.staleness import causes
from podmend.kinds.registry import KINDS
from podmend.kinds.restartable import Restartable
from podmend.model.errors import Conflict
from podmend.model.objects import annotations, terminating, uid, with_annotations
from podmend.model.observation import Observation
from podmend.model.plan import annotate
from podmend.model.policy import APPROVE, RESTART
from podmend.model.purpose import Purpose, Work
from podmend.model.reasons import Reason
from podmend.model.reference import Ref
from podmend.model.report import Action, Result
from podmend.model.text import joined, some
from podmend.reconcile.resource.observe import judge
from podmend.reconcile.run import Run

_LIFTED = (None, Reason.MODE, Reason.WINDOW, Reason.EVIDENCE, Reason.BATCH_JOB)
_TRIES = 4
_BATCH_JOB = "it is a batch job, and loses its work"


def _why_not_writable(run: Run, observed: Observation) -> str:
    """Its annotations may have been wiped by the very edit that its operator has yet to answer."""
    kind = KINDS[observed.ref.kind]
    if kind.always_writable:
        return ""
    if terminating(observed.resource):
        return "it is being deleted"
    if why := kind.malformed(observed.resource) or kind.why_not_writable(observed.resource, observed.now):
        return why
    looked = judge(run, replace(observed, purpose=Purpose.SHOW, work=Work(False, False, False)))[0]
    return "the operator may have an edit to answer" if kind.recall(looked).aside is not None else ""


def write(run: Run, ref: Ref, resource_uid: str, notes: dict[str, str | None]) -> str:
    """Annotates a resource, or says why that would get in its operator's way. Raises Conflict if it is gone."""
    kind, body = KINDS[ref.kind], annotate(notes)
    body["metadata"]["uid"] = resource_uid
    if kind.always_writable:
        if run.writes:
            run.api.patch(kind.type, ref.namespace, ref.name, body)
        return ""
    for _ in range(_TRIES):
        live = run.api.get(kind.type, ref.namespace, ref.name)
        if live is None or uid(live) != resource_uid:
            raise Conflict(f"{ref} is gone")
        if all(annotations(live).get(key) == text for key, text in notes.items()):
            return ""
        why = _why_not_writable(run, run.observation(ref, live, run.api.now))
        if why or not run.writes:
            return why
        body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
        with suppress(Conflict):
            run.api.patch(kind.type, ref.namespace, ref.name, body)
            return ""
    return "it keeps changing"


def _action(verb: str, result: Result, done: bool) -> tuple[Action]:
    return (Action(verb=verb, target=f"{result.kind}/{result.name}", done=done),)


def approve(run: Run, ref: Ref, pending: Result) -> Result:
    """The revision is salted with the UID and names one change, so it approves nothing that was edited since."""
    type_, drift = KINDS[ref.kind].type, pending.drift
    assert drift
    if (live := run.api.get(type_, ref.namespace, ref.name)) is None:
        return pending.but(actions=(), message="it is gone")
    policy = run.observation(ref, live, run.api.now).policy
    if "approve" in policy.locked:
        return pending.but(actions=(), message="not approved: approve is locked")
    if why := write(run, ref, uid(live), {APPROVE: drift.hash}):
        return pending.but(actions=(), message=f"not approved: {why}; try again")
    what = causes.describe(drift.causes or (), drift.fields, sure=drift.state != "Unknown")
    lifted = drift.reason in _LIFTED and not policy.is_off
    hold = ", and ".join(drift.holds[1:] if lifted else drift.holds)
    message = f"{'approved' if run.writes else 'would be approved'}: {what}" + (f", but {hold}" if hold else "")
    message = joined(message, _BATCH_JOB if KINDS[ref.kind].is_batch_job(live) else "")
    return pending.but(actions=_action("approve", pending, run.writes), message=message)


def why_no_restart(run: Run, observed: Observation) -> str:
    kind = KINDS[observed.ref.kind]
    if not kind.restarts_on_request:
        return "podmend doesn't restart this kind"
    if why := kind.malformed(observed.resource) or _why_not_writable(run, observed):
        return why
    if isinstance(kind, Restartable) and (why := kind.pooled(observed.resource)):
        return why
    if observed.policy.is_off:
        return "the mode is off"
    if "restart" in observed.policy.locked:
        return "restart is locked"
    pods = kind.pods(observed)
    return pods.inactive or ("" if pods.live else f"it has no {pods.role} just now")


def restart(run: Run, observed: Observation) -> Result:
    """The request names the pod or submission that runs now, so however often it is read, it restarts only that."""
    kind, ref = KINDS[observed.ref.kind], observed.ref
    request: dict[str, str | None] = {RESTART: kind.pods(observed).attempt}
    planning = run.to(Purpose.PLAN)
    asked = planning.observation(ref, with_annotations(observed.resource, request), observed.now)
    drift = judge(planning, replace(asked, pods=observed.pods))[1].result.drift
    result, said = result_for(ref, observed.resource), ["requested" if run.writes else "would be requested"]
    if why := write(run, ref, observed.uid, request):
        return result.but(message=f"not restarted: {why}")
    if kind.is_batch_job(observed.resource):
        said.append(_BATCH_JOB)
    if drift and drift.fields:
        said.append(f"the new pod also gets a pending change: {some(drift.fields)}")
    if drift and drift.outdated:
        said.append(f"the new pod gets the old spec, which stays behind its {drift.outdated}")
    if drift and drift.holds:
        said.append(f"it is held: {', and '.join(drift.holds)}")
    return result.but(actions=_action("restart", result, run.writes), message=joined(*said))

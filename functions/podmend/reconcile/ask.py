"""What a person asks of one resource, by an annotation: an approval, or a restart. A later call acts on it."""

from podmend.decide import causes
from podmend.decide.plan import result_for
from podmend.kinds.registry import KINDS
from podmend.kinds.restartable import Restartable
from podmend.model.objects import uid
from podmend.model.observation import Observation
from podmend.model.plan import annotate
from podmend.model.policy import APPROVE, RESTART
from podmend.model.reference import Ref
from podmend.model.report import Action, Reason, Result
from podmend.reconcile.run import Run

_LIFTED = (None, Reason.MODE, Reason.WINDOW, Reason.EVIDENCE)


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
    if run.writes:
        body = annotate({APPROVE: drift.hash})
        body["metadata"]["uid"] = uid(live)
        run.api.patch(type_, ref.namespace, ref.name, body)
    what = causes.describe(drift.causes or (), drift.fields, sure=drift.state != "Unknown")
    hold = "" if drift.reason in _LIFTED and policy.mode != "off" else drift.hold
    message = f"{'approved' if run.writes else 'would be approved'}: {what}" + (f", but {hold}" if hold else "")
    return pending.but(actions=_action("approve", pending, run.writes), message=message)


def why_no_restart(seen: Observation) -> str:
    kind = KINDS[seen.ref.kind]
    if not kind.restarts_on_request:
        return "podmend doesn't restart this kind"
    if why := kind.malformed(seen.resource) or kind.busy(seen.resource, seen.now):
        return why
    if isinstance(kind, Restartable) and kind.pooled(seen.resource):
        return "a warm pool's member is the pool's to replace"
    if seen.policy.mode == "off" or "restart" in seen.policy.locked:
        return "the mode is off" if seen.policy.mode == "off" else "restart is locked"
    pods = kind.pods(seen)
    return pods.inactive or ("" if pods.live else f"it has no {pods.role} just now")


def restart(run: Run, seen: Observation) -> Result:
    """The request names the pod or submission that runs now, so however often it is read, it restarts only that."""
    kind, result = KINDS[seen.ref.kind], result_for(seen.ref, seen.resource)
    if run.writes:
        body = annotate({RESTART: kind.pods(seen).attempt})
        condition = "uid" if kind.always_writable else "resourceVersion"
        body["metadata"][condition] = seen.resource["metadata"][condition]
        run.api.patch(kind.type, seen.ref.namespace, seen.ref.name, body)
    message = "the function, or podmend reconcile, restarts it once nothing holds it" * run.writes
    return result.but(actions=_action("restart", result, run.writes), message=message)

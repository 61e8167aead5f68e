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


def why_no_restart(observed: Observation) -> str:
    kind = KINDS[observed.ref.kind]
    if not kind.restarts_on_request:
        return "podmend doesn't restart this kind"
    if why := kind.malformed(observed.resource) or kind.why_not_writable(observed.resource, observed.now):
        return why
    if isinstance(kind, Restartable) and (why := kind.pooled(observed.resource)):
        return why
    if observed.policy.mode == "off" or "restart" in observed.policy.locked:
        return "the mode is off" if observed.policy.mode == "off" else "restart is locked"
    pods = kind.pods(observed)
    return pods.inactive or ("" if pods.live else f"it has no {pods.role} just now")


def restart(run: Run, observed: Observation) -> Result:
    """The request names the pod or submission that runs now, so however often it is read, it restarts only that."""
    kind, result = KINDS[observed.ref.kind], result_for(observed.ref, observed.resource)
    if run.writes:
        body = annotate({RESTART: kind.pods(observed).attempt})
        condition = "uid" if kind.always_writable else "resourceVersion"
        body["metadata"][condition] = observed.resource["metadata"][condition]
        run.api.patch(kind.type, observed.ref.namespace, observed.ref.name, body)
    message = "the function, or podmend reconcile, restarts it once nothing holds it" * run.writes
    return result.but(actions=_action("restart", result, run.writes), message=message)

"""What a person asks of one resource, by an annotation: an approval, or a restart. A later call acts on it."""

from dataclasses import replace

from podmend.decide.plan import result_for
from podmend.decide.staleness import causes
from podmend.kinds.registry import KINDS
from podmend.kinds.restartable import Restartable
from podmend.model.objects import uid, with_annotations
from podmend.model.observation import Observation
from podmend.model.plan import annotate
from podmend.model.policy import APPROVE, RESTART
from podmend.model.purpose import Purpose
from podmend.model.reasons import Reason
from podmend.model.reference import Ref
from podmend.model.report import Action, Result
from podmend.model.text import joined, some
from podmend.reconcile.resource.observe import judge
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
    lifted = drift.reason in _LIFTED and not policy.is_off
    hold = ", and ".join(drift.holds[1:] if lifted else drift.holds)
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
    if run.writes:
        body = annotate(request)
        condition = "uid" if kind.always_writable else "resourceVersion"
        body["metadata"][condition] = observed.resource["metadata"][condition]
        run.api.patch(kind.type, ref.namespace, ref.name, body)
    result, said = result_for(ref, observed.resource), ["requested" if run.writes else "would be requested"]
    if drift and drift.fields:
        said.append(f"the new pod also gets a pending change: {some(drift.fields)}")
    if drift and drift.holds:
        said.append(f"it is held: {', and '.join(drift.holds)}")
    return result.but(actions=_action("restart", result, run.writes), message=joined(*said))

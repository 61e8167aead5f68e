"""What a verdict must say beyond the pod itself: a Service that needs repair, and what podmend couldn't check."""

from dataclasses import dataclass, replace

from podmend.decide.gates import permissions
from podmend.decide.gates.candidate import StalePod
from podmend.decide.staleness import baseline
from podmend.decide.staleness.causes import Staleness
from podmend.kinds.restartable import Repair, Restartable
from podmend.model.observation import Observation
from podmend.model.plan import Patch
from podmend.model.reasons import Reason
from podmend.model.record import Ground
from podmend.model.report import Drift
from podmend.model.stored import DRIFT, Since
from podmend.model.text import joined
from podmend.podspec.leaves import SCHEME, digest


@dataclass(frozen=True)
class Verdict:
    drift: Drift
    message: str
    steps: tuple[Patch, ...] = ()


def _repair_revision(kind: Restartable, observed: Observation, pod_revision: str) -> str:
    """It isn't the pod's own, so a rollout's mark for the repair restarts nothing."""
    return f"{SCHEME}:{digest(kind.repairs_to(observed.resource), pod_revision)}"


def with_approval(kind: Restartable, observed: Observation, why: Staleness) -> Observation:
    """Whoever approves a repair approves the restart that was pending with it too."""
    approval = observed.policy.approve
    if not (approval and why.causes) or approval != _repair_revision(kind, observed, why.revision):
        return observed
    return replace(observed, policy=observed.policy.model_copy(update={"approve": why.revision}))


def amend(stale: StalePod, drift: Drift, message: str) -> Verdict:
    """The verdict on the pod, with all that stands against it."""
    repair = stale.comparison.kind.repair(stale.observed, stale.pod)
    message = joined(message, baseline.caution(stale.why.baseline, stale.why.inputs), repair.note)
    verdict = _with_repair(stale, repair, Verdict(drift, message))
    unchecked = joined(stale.why.inputs.unchecked, repair.unchecked) or _unchecked_as_stored(stale.observed)
    if unchecked and verdict.drift.state == "UpToDate" and verdict.drift.reason is None:
        verdict = replace(verdict, drift=Drift(state="Unknown", reason=Reason.UNCHECKED, holds=(unchecked,)))
    return replace(verdict, message=joined(verdict.message, unchecked))


def _unchecked_as_stored(observed: Observation) -> str:
    """Whoever runs `status` may have a right that podmend's own account lacks."""
    if Reason.UNCHECKED not in observed.trusted or observed.policy.is_off:
        return ""
    stored = Since.of(observed.resource)
    return stored.hold if stored.reason == Reason.UNCHECKED and observed.stored(DRIFT) == "Unknown" else ""


def _with_repair(stale: StalePod, repair: Repair, verdict: Verdict) -> Verdict:
    if not repair.fault:
        return verdict
    drift, observed = verdict.drift, stale.observed
    pod_is_fine = drift.state == "UpToDate"

    def saying(text: str, found: Drift) -> Verdict:
        return Verdict(found, joined(repair.fault, text, verdict.message))

    if repair.remedy:
        return saying(repair.remedy, Drift(state="Stuck", reason=Reason.NO_SERVICE) if pod_is_fine else drift)
    going_on = Drift(state="Drifted") if pod_is_fine else drift
    if not repair.fields:
        return saying("", going_on)
    revision = _repair_revision(stale.comparison.kind, observed, stale.why.revision)
    held = drift.but(state="Stuck", reason=Reason.SERVICE, hash=revision, fields=drift.fields or repair.fields)
    held = held.but(holds=(), other_reasons=None, behind_repair=drift if drift.pending else None)
    if not _is_let_through(stale, revision):
        if "approve" in observed.policy.locked:
            text = "report mode holds the repair, and approve is locked"
        else:
            text = "report mode holds the repair; podmend rollout or approve lets it through"
        text = "the mode is off" if observed.policy.is_off else text
        return saying(text, held if pod_is_fine or drift.pending else drift)
    if observed.faults or observed.paused():
        text = observed.faults[0] if observed.faults else "a pause holds the repair"
        return saying(text, held.but(holds=(text,)) if pod_is_fine else drift)
    if repair.patch is None:
        return saying("podmend repairs it once the operator has relabelled the pod", going_on)
    return replace(saying("", going_on), steps=(repair.patch,))


def _is_let_through(stale: StalePod, revision: str) -> bool:
    """What lets the pending restart through lets the repair through too."""
    observed = stale.observed
    if observed.policy.mode != "report":
        return observed.policy.mode == "enforce"
    for_the_pod = stale.why.causes and stale.grounds & {Ground.APPROVAL, Ground.ROLLOUT, Ground.REQUEST}
    return bool(for_the_pod or permissions.given(observed, stale.restart, revision))

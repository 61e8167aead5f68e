"""The gates before an application is submitted again. No pod is evicted for that, so some of a pod's don't apply."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from podmend.decide.gates import in_use, order, preflight, turn
from podmend.decide.gates.candidate import Candidate
from podmend.decide.staleness import change as changes
from podmend.kinds.kind import Kind, Resubmission
from podmend.model.plan import Hold
from podmend.model.policy import PREFIX
from podmend.model.reasons import Reason
from podmend.model.record import Change, Ground
from podmend.model.stored import Cause
from podmend.podspec.references import Needs


@dataclass
class StaleSubmission(Candidate):
    """An application's driver, which stands for its executors too."""

    kind: Kind
    find_remedy: Callable[[], Resubmission]

    @cached_property
    def remedy(self) -> Resubmission:
        return self.find_remedy()

    @cached_property
    def change(self) -> Change | None:
        return changes.of(self.why, self.observed.uid)


def batch_job(stale: StaleSubmission) -> Hold | None:
    """A setting of the Namespace or the installation is no leave to throw a job's work away."""
    observed = stale.observed
    own = (observed.stored(f"{PREFIX}on-config-change") or "").strip().lower()
    asks_itself = Cause.RESTART_ON in stale.why.certain or own == observed.policy.on_config_change
    if asks_itself or not stale.kind.is_batch_job(observed.resource):
        return None
    way = "approve is locked" if "approve" in observed.policy.locked else "podmend approve submits it again"
    return Hold(Reason.BATCH_JOB, f"it is a batch job, and would lose its work; it ends by itself, or {way}")


def config(stale: StaleSubmission) -> Hold | None:
    needs = Needs([use for use in stale.kind.config(stale.observed.resource) if use.required])
    return preflight.missing_config(stale.observed, needs, "a new submission")


def stoppable(stale: StaleSubmission) -> Hold | None:
    """`status` makes no dry run, so it goes by the verdict of whoever found that the CRD is too old."""
    stored = order.stored_hold(stale) if stale.observed.trusted else None
    if stored and stored.reason is Reason.UNSUPPORTED:
        return stored
    return stale.remedy.stop if isinstance(stale.remedy.stop, Hold) else None


GATES: tuple[order.Gate[StaleSubmission], ...] = (
    *order.among(order.evidence, order.valid_policy, order.switched_off),
    order.Gate(batch_job, (Ground.APPROVAL, Ground.REQUEST)),
    *order.among(
        order.report_mode,
        in_use.busy,
        order.window,
        turn.pause,
        turn.zero_budget,
        turn.stopped_change,
        order.as_stored,
        turn.still_waiting,
        order.readable_record,
        order.tripped_breaker,
    ),
    order.Gate(order.flapping, (Ground.REQUEST, Ground.MEND, Ground.FAILURE)),
    order.Gate(config),
    order.Gate(stoppable),
    order.Gate(in_use.notice, (Ground.REQUEST,)),
    *order.among(turn.canary, turn.slot),
)
_SHOWN = order.among(in_use.busy, order.window, turn.pause, turn.zero_budget, turn.stopped_change)


def holds(stale: StaleSubmission) -> list[Hold]:
    """The first reason not to submit it again now. A plan adds what would hold it once it is let through."""
    first = order.first_hold(stale, GATES)
    if first is None:
        return []
    may_be_let_through = first.reason in (Reason.MODE, Reason.BATCH_JOB) and not stale.observed.policy.is_off
    others = (order.first_hold(stale, (gate,)) for gate in _SHOWN if may_be_let_through and stale.observed.planning)
    return [first, *filter(None, others)]

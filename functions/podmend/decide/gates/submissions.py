"""The gates before an application is submitted again. No pod is evicted for that, so some of a pod's don't apply."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from podmend.decide.gates import in_use, order, turn
from podmend.decide.gates.candidate import Candidate
from podmend.decide.staleness.inputs import label
from podmend.kinds.kind import Kind, Resubmission
from podmend.model.errors import MissingRight
from podmend.model.plan import Hold
from podmend.model.policy import PREFIX
from podmend.model.questions import AskData
from podmend.model.reasons import Reason
from podmend.model.record import Change, Ground
from podmend.model.reference import SECRET, is_name
from podmend.model.stored import Cause
from podmend.model.text import some
from podmend.podspec.leaves import digest

_MOST_FIELDS = 20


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
        """Its ID is that of a pod whose spec is current, so one rotation is one change for all kinds."""
        why = self.why
        if not why.fields:
            return None
        data = sorted(each.content for key, each in why.inputs.found.items() if key in why.changes)
        fields = why.fields[:_MOST_FIELDS]
        return Change(id=digest(([], [], {}, data), "change", 5), fields=fields, values=self.values(fields))

    def values(self, fields: tuple[str, ...]) -> str:
        """A digest of what those inputs are now."""
        now = sorted(each.digest for key, each in self.why.inputs.found.items() if label(key) in fields)
        return digest(now, self.observed.uid, 4)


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
    """Whether all exists that the next driver and its executors need."""
    observed = stale.observed
    uses = {
        use: AskData(use.type, use.name, lasting=True, optional=use.type == SECRET)
        for use in stale.kind.config(observed.resource)
        if use.required and is_name(use.name)
    }
    observed.expect(*dict.fromkeys(uses.values()))
    missing = set()
    for use, question in uses.items():
        data = observed.try_asking(question)
        if not isinstance(data, MissingRight) and use.blocks_start(data.entries if data else None):
            missing.add(f"{'a key of ' if data else ''}{use.type.kind}/{use.name}")
    text = f"a new submission couldn't start without {some(sorted(missing))}"
    return Hold(Reason.MISSING_CONFIG, text) if missing else None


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

"""Everything that can stand between a stale pod and its remedy, in order, and the grounds on which each is skipped."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Generic, TypeVar

from podmend.decide.gates import breaker, idle, in_use, preflight, template, turn
from podmend.decide.gates.candidate import Candidate, StalePod
from podmend.decide.progress import remedies
from podmend.model.errors import MissingRight
from podmend.model.leases import AskBudget, AskLease
from podmend.model.objects import format_time
from podmend.model.plan import Hold
from podmend.model.reasons import Nature, Reason, of_nature
from podmend.model.record import Ground
from podmend.model.stored import DRIFT, Cause, Since

MAX_RECREATIONS = 5
C = TypeVar("C", bound=Candidate, contravariant=True)


@dataclass(frozen=True)
class Gate(Generic[C]):
    check: Callable[[C], Hold | None]
    skipped_for: tuple[Ground, ...] = ()
    costly: bool = False
    """It makes a call for each pod, so it isn't even asked where a resize would skip it."""


def inactive(stale: StalePod) -> Hold | None:
    if stale.pods.inactive:
        # A replacement that finished at once has failed, and is mended like any other.
        is_stopped = stale.comparison.kind.stopped(stale.observed.resource, stale.observed.now)
        mends = Ground.MEND in stale.grounds and not is_stopped
        return None if mends else Hold(Reason.INACTIVE, stale.pods.inactive)
    stays = stale.pods.failed and Ground.FAILURE not in stale.grounds and stale.comparison.kind.failed_pod_stays
    return Hold(Reason.INACTIVE, stays) if stays else None


def evidence(stale: Candidate) -> Hold | None:
    return None if stale.why.certain else Hold(Reason.EVIDENCE, stale.why.doubt)


def valid_policy(stale: Candidate) -> Hold | None:
    reason = Reason.RIGHTS if stale.observed.policy_unread else Reason.POLICY
    return Hold(reason, stale.observed.faults[0]) if stale.observed.faults else None


def switched_off(stale: Candidate) -> Hold | None:
    return Hold(Reason.MODE, "the mode is off") if stale.observed.policy.is_off else None


def report_mode(stale: Candidate) -> Hold | None:
    policy = stale.observed.policy
    advice = policy.way_past_report_mode
    if policy.mode == "report":
        return Hold(Reason.MODE, f"report mode; {advice}")
    if policy.on_config_change == "report" and stale.why.certain == {Cause.CONFIG}:
        return Hold(Reason.MODE, f"on-config-change is report; {advice}")
    return None


def window(stale: Candidate) -> Hold | None:
    if opening := stale.observed.policy.next_opening(stale.observed.now):
        return Hold(Reason.WINDOW, f"outside the window, which opens at {format_time(opening)}", opening)
    return None


def stored_hold(stale: Candidate) -> Hold | None:
    """The hold in the stored verdict, if that is about this pod and this generation."""
    observed, stored = stale.observed, Since.of(stale.observed.resource)
    if stored.reason not in set(Reason) or observed.verdict_is_behind or stored.about != stale.why.pod:
        return None
    return None if observed.stored(DRIFT) == "UpToDate" else Hold(Reason(stored.reason), stored.hold)


def as_stored(stale: Candidate) -> Hold | None:
    """`status` repeats no dry run or probe, and goes by the verdict of whoever made one, or could read the budget."""
    observed = stale.observed
    if not observed.trusted or (found := stored_hold(stale)) is None:
        return None
    from_the_budget = found.reason in (*turn.WAITS, Reason.CHANGE_FAILED, Reason.PAUSED)
    blind = from_the_budget and isinstance(observed.try_asking(AskBudget()), MissingRight)
    return found if blind or found.reason in observed.trusted else None


def backoff(stale: Candidate) -> Hold | None:
    """A failed pod is replaced at once the first time, and then after 1, 2, 4 and 8 minutes."""
    done = breaker.recreations(stale.record, stale.why.pod) if stale.failed_again else 0
    if not done:
        return None
    if done >= MAX_RECREATIONS:
        return Hold(Reason.FAILED, f"it was replaced {done} times in a row; podmend release tries again")
    until = stale.stale_since + timedelta(minutes=2 ** (done - 1))
    text = f"it is replaced again at {format_time(until)}"
    return Hold(Reason.BACKOFF, text, until) if stale.observed.now < until else None


def readable_record(stale: Candidate) -> None:
    """A settled resource's record hasn't been read yet. With this question answered, the decision has it."""
    stale.observed.ask(AskLease(), None)


def tripped_breaker(stale: Candidate) -> Hold | None:
    text = "two replacements still differ; podmend tries again when the spec changes, or after podmend release"
    return Hold(Reason.BREAKER, text) if breaker.tripped(stale.record.past, stale.why.revision) else None


def flapping(stale: Candidate) -> Hold | None:
    if until := breaker.not_before(stale.record.past, stale.observed.now):
        return Hold(Reason.FLAPPING, f"restarted too often; delayed until {format_time(until)}", until)
    return None


_APPROVAL, _ROLLOUT, _REQUEST, _REVERT = Ground.APPROVAL, Ground.ROLLOUT, Ground.REQUEST, Ground.REVERT
_MEND, _FAILURE, _MAX_STALE, _RESIZE = Ground.MEND, Ground.FAILURE, Ground.MAX_STALE, Ground.RESIZE
FOR_PODS: tuple[Gate[StalePod], ...] = (
    Gate(inactive),
    Gate(evidence, (_APPROVAL, _REQUEST, _REVERT)),
    Gate(valid_policy),
    Gate(switched_off),
    Gate(template.by_hand),
    Gate(report_mode, (_APPROVAL, _REQUEST, _REVERT, _ROLLOUT)),
    Gate(template.report_mode, (_APPROVAL, _REVERT, _ROLLOUT)),
    Gate(in_use.busy, (_MAX_STALE, _RESIZE)),
    Gate(window, (_APPROVAL, _REQUEST, _MEND, _FAILURE)),
    Gate(turn.pause),
    Gate(turn.zero_budget),
    Gate(turn.stopped_change, (_MEND,)),
    Gate(template.right),
    Gate(as_stored),
    Gate(turn.still_waiting),
    Gate(readable_record),
    Gate(backoff),
    Gate(tripped_breaker, (_REQUEST,)),
    Gate(flapping, (_MEND, _FAILURE)),
    Gate(preflight.danger, (_RESIZE,), costly=True),
    Gate(preflight.config, (_RESIZE,), costly=True),
    Gate(preflight.replacement, (_RESIZE,), costly=True),
    Gate(preflight.eviction, (_RESIZE,), costly=True),
    Gate(template.refused),
    Gate(in_use.notice, (_RESIZE,)),
    Gate(turn.canary, (_MEND,)),
    Gate(turn.slot),
    Gate(idle.probe, (_MAX_STALE, _RESIZE), costly=True),
)


def among(*checks: object) -> tuple[Gate[Any], ...]:
    """Those rows of the table, in its order."""
    return tuple(gate for gate in FOR_PODS if gate.check in checks)


_FORESEEN = among(preflight.config, preflight.replacement)
_LASTING = among(in_use.busy, template.right, preflight.danger)
"""Holds that no permission lifts. They are stored beside one that a permission would."""
_SHOWN = among(in_use.busy, window, turn.pause, turn.zero_budget, turn.stopped_change, template.right, preflight.danger)
_NOT_NOW = of_nature(Nature.POLICY) | {Reason.FLAPPING}


def _check(gate: Gate[C], stale: C) -> Hold | None:
    def is_resized() -> bool:
        return _RESIZE in gate.skipped_for and isinstance(stale, StalePod) and remedies.resize(stale)[0] is not None

    if stale.grounds.intersection(gate.skipped_for) or (gate.costly and is_resized()):
        return None
    found = gate.check(stale)
    return None if found is None or is_resized() else found


def _holds(stale: C, gates: Sequence[Gate[C]]) -> Iterator[Hold]:
    """Past a locked `max-stale`, a gate holds only if it would without the resource's own annotations too."""
    locked = stale.observed.policy.max_stale_is_locked
    bare = stale.without_annotations() if locked and stale.overdue else None
    for gate in gates:
        try:
            found = _check(gate, stale)
            if found and bare:
                found = _check(gate, bare)
        except MissingRight as error:
            found = Hold(Reason.RIGHTS, str(error))
        if found and locked and not bare:
            yield replace(found, until=min(filter(None, (found.until, stale.overdue_at))))
        elif found:
            yield found


def first_hold(stale: C, gates: Sequence[Gate[C]]) -> Hold | None:
    return next(_holds(stale, gates), None)


def holds(stale: StalePod) -> list[Hold]:
    """The first reason not to restart this pod now. If that only says not now, others that would hold it after."""
    observed, first = stale.observed, first_hold(stale, FOR_PODS)
    if first is None or first.reason not in _NOT_NOW or observed.policy.is_off:
        return [first] if first else []
    if observed.planning and not observed.trusted and (refusal := first_hold(stale, _FORESEEN)):
        return [refusal]
    if not observed.planning:
        gates = _LASTING if first.reason in (Reason.MODE, Reason.WINDOW) else ()
    else:
        gates = _SHOWN if observed.trusted else (*_SHOWN, *among(preflight.eviction))
    return [first, *(each for each in _holds(stale, gates) if each.reason is not first.reason)]

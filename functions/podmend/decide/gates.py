"""Everything that can stand between a stale pod and its remedy. Each gate passes, or says why it holds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

from podmend.decide import breaker, budget, in_use, preflight, remedies
from podmend.decide.candidate import Candidate, StalePod
from podmend.model.errors import MissingRight
from podmend.model.objects import format_time
from podmend.model.plan import Hold
from podmend.model.report import Reason
from podmend.model.stored import DRIFT, Cause, Since

MAX_RECREATIONS = 5
C = TypeVar("C", bound=Candidate)
Gate = Callable[[C], Hold | None]


def inactive(stale: StalePod) -> Hold | None:
    stays = stale.comparison.kind.failed_pod_stays if stale.pods.failed and not stale.mends else ""
    return Hold("Held", Reason.INACTIVE, why) if (why := stale.pods.inactive or stays) else None


def evidence(stale: Candidate) -> Hold | None:
    if stale.why.certain or stale.approved or stale.reverts:
        return None
    return Hold("Unknown", Reason.EVIDENCE, stale.why.spec.difference.doubt)


def as_stored(stale: Candidate) -> Hold | None:
    """`status` repeats no dry run or probe, and goes by the verdict of whoever made one."""
    seen = stale.seen
    stored, state = Since.of(seen.resource), seen.stored(DRIFT)
    text = seen.state.drift.removeprefix(f"{stale.why}: ")
    if stored.reason not in seen.trusted or seen.verdict_is_behind or stored.about != stale.why.pod:
        return None
    return Hold("Stuck" if state == "Stuck" else "Held" if state == "Held" else "Drifted", Reason(stored.reason), text)


def valid_policy(stale: Candidate) -> Hold | None:
    return Hold("Held", Reason.POLICY, stale.seen.faults[0]) if stale.seen.faults else None


def mode(stale: Candidate) -> Hold | None:
    policy = stale.seen.policy
    if policy.mode == "off":
        return Hold("Drifted", Reason.MODE, "the mode is off")
    if stale.approved or stale.reverts or stale.in_rollout:
        return None
    if policy.mode == "report":
        return Hold("Drifted", Reason.MODE, "report mode; podmend rollout or approve lets it through")
    if policy.on_config_change == "report" and stale.why.certain == {Cause.CONFIG}:
        return Hold("Drifted", Reason.MODE, "on-config-change is report; podmend rollout or approve lets it through")
    return None


def window(stale: StalePod) -> Hold | None:
    if stale.approved or stale.mends or not (opening := stale.seen.policy.next_opening(stale.seen.now)):
        return None
    return Hold("Held", Reason.WINDOW, f"outside the window, which opens at {format_time(opening)}", opening)


def pause(stale: Candidate) -> Hold | None:
    limits = stale.seen.policy
    if stale.seen.paused():
        return Hold(
            "Held", Reason.PAUSED, "podmend is paused" + " in this namespace" * (not stale.seen.budget().paused)
        )
    if 0 in (limits.max_restarts, limits.max_restarts_per_namespace):
        setting = "max-restarts" if limits.max_restarts == 0 else "max-restarts-per-namespace"
        return Hold("Held", Reason.MAX_RESTARTS, f"{setting} is 0")
    return None


def backoff(stale: Candidate) -> Hold | None:
    """A failed pod is replaced at once the first time, and then after 1, 2, 4 and 8 minutes."""
    if stale.why.causes != (Cause.FAILURE,) or not (done := remedies.recreations(stale.restart)):
        return None
    if done >= MAX_RECREATIONS:
        return Hold("Stuck", Reason.FAILED, f"it was replaced {done} times in a row; podmend release tries again")
    until = stale.stale_since + timedelta(minutes=2 ** (done - 1))
    text = f"it is replaced again at {format_time(until)}"
    return Hold("Held", Reason.BACKOFF, text, until) if stale.seen.now < until else None


def still_waiting(stale: Candidate) -> Hold | None:
    """It passed the costly gates below when it began to wait, and meets them again on its turn."""
    waits = stale.seen.state.restart == "waiting" and not stale.seen.verdict_is_behind
    return slot(stale) if waits else None


def past_restarts(stale: StalePod) -> Hold | None:
    if breaker.tripped(stale.past.attempts, stale.why.revision):
        text = "two replacements still differ; podmend tries again when the spec changes, or after podmend release"
        return Hold("Stuck", Reason.BREAKER, text)
    if not stale.mends and (until := breaker.not_before(stale.past.attempts, stale.seen.now)):
        return Hold("Held", Reason.FLAPPING, f"restarted too often; delayed until {format_time(until)}", until)
    return None


def slot(stale: Candidate) -> Hold | None:
    seen, lists = stale.seen, stale.seen.budget().lists
    if lists.slot(seen.uid) or budget.has_room(lists, seen.ref.namespace, seen.policy):
        return None
    # The text is stored, so it doesn't say which limit is reached: that would change with each slot.
    share = " and max-restarts-per-namespace" * (seen.policy.max_restarts_per_namespace is not None)
    return Hold("Held", Reason.BUDGET, f"waiting for the restart budget (max-restarts{share})")


def _unless_resized(gate: Gate[StalePod]) -> Gate[StalePod]:
    return lambda stale: None if remedies.resize(stale)[0] else gate(stale)


_PREFLIGHT = tuple(map(_unless_resized, (preflight.danger, preflight.config, preflight.replacement)))
FOR_PODS: tuple[Gate[StalePod], ...] = (
    inactive,
    evidence,
    valid_policy,
    as_stored,
    mode,
    in_use.busy,
    window,
    pause,
    backoff,
    still_waiting,
    past_restarts,
    *_PREFLIGHT,
    _unless_resized(preflight.eviction),
    _unless_resized(in_use.notice),
    slot,
    _unless_resized(in_use.idle),
)
FOR_SUBMISSIONS: tuple[Gate[Candidate], ...] = (valid_policy, as_stored, mode, in_use.busy, pause, slot)
_PASSES_WITH_TIME_OR_A_WORD = {
    Reason.MODE,
    Reason.BUSY,
    Reason.WINDOW,
    Reason.PAUSED,
    Reason.MAX_RESTARTS,
    Reason.FLAPPING,
}


def first_hold(stale: C, gates: Sequence[Gate[C]]) -> Hold | None:
    """Past a locked `max-stale`, a gate holds only if it would without the resource's own annotations too."""
    compels = stale.seen.policy.compels
    compelled = stale.without_annotations() if compels and stale.overdue else None
    try:
        holds = (gate(stale) and gate(compelled) if compelled else gate(stale) for gate in gates)
        found = next(filter(None, holds), None)
    except MissingRight as error:
        return Hold("Held", Reason.RIGHTS, str(error))
    if found and compels and not compelled:
        return replace(found, until=min(filter(None, (found.until, stale.overdue_at))))
    return found


def hold(stale: StalePod) -> Hold | None:
    """The first reason not to restart this pod now. A plan looks past a passing one, to what would stop it anyway."""
    seen, found = stale.seen, first_hold(stale, FOR_PODS)
    looks_past = seen.planning and not seen.trusted and seen.policy.mode != "off"
    if found and looks_past and found.reason in _PASSES_WITH_TIME_OR_A_WORD:
        return first_hold(stale, _PREFLIGHT) or found
    return found

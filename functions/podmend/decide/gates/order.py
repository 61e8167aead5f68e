"""Everything that can stand between a stale pod and its remedy. Each gate passes, or says why it holds.

Some restarts skip some gates:

    approved                    evidence, mode, window
    asked for                   evidence, mode, window, the breaker
    reverts a failed change     evidence, mode
    in a rollout                mode
    replaces a broken pod       window, the delay for flapping
    past `max-stale`            busy, idle
    a resize in place           all that guard against an eviction: preflight, notice, idle
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

from podmend.decide.gates import breaker, idle, in_use, preflight
from podmend.decide.gates.candidate import Candidate, StalePod
from podmend.decide.progress import budget, remedies
from podmend.model.errors import MissingRight
from podmend.model.objects import format_time
from podmend.model.plan import Hold
from podmend.model.reasons import Nature, Reason, of_nature
from podmend.model.stored import Cause, Since

MAX_RECREATIONS = 5
C = TypeVar("C", bound=Candidate)
Gate = Callable[[C], Hold | None]


def inactive(stale: StalePod) -> Hold | None:
    stays = stale.comparison.kind.failed_pod_stays if stale.pods.failed and not stale.replaces_broken_pod else ""
    return Hold(Reason.INACTIVE, why) if (why := stale.pods.inactive or stays) else None


def evidence(stale: Candidate) -> Hold | None:
    if stale.why.certain or stale.approved or stale.reverts:
        return None
    return Hold(Reason.EVIDENCE, stale.why.doubt)


def stored_hold(stale: Candidate) -> Hold | None:
    """The hold in the stored verdict, if that is about this pod and this generation."""
    observed = stale.observed
    stored = Since.of(observed.resource)
    if stored.reason not in set(Reason) or observed.verdict_is_behind or stored.about != stale.why.pod:
        return None
    return Hold(Reason(stored.reason), stored.hold)


def as_stored(stale: Candidate) -> Hold | None:
    """`status` repeats no dry run or probe, and goes by the verdict of whoever made one."""
    found = stored_hold(stale) if stale.observed.trusted else None
    return found if found and found.reason in stale.observed.trusted else None


def valid_policy(stale: Candidate) -> Hold | None:
    reason = Reason.RIGHTS if stale.observed.policy_unread else Reason.POLICY
    return Hold(reason, stale.observed.faults[0]) if stale.observed.faults else None


def mode(stale: Candidate) -> Hold | None:
    policy = stale.observed.policy
    if policy.mode == "off":
        return Hold(Reason.MODE, "the mode is off")
    if stale.approved or stale.reverts or stale.in_rollout:
        return None
    advice = "approve is locked" if "approve" in policy.locked else "podmend rollout or approve lets it through"
    if policy.mode == "report":
        return Hold(Reason.MODE, f"report mode; {advice}")
    if policy.on_config_change == "report" and stale.why.certain == {Cause.CONFIG}:
        return Hold(Reason.MODE, f"on-config-change is report; {advice}")
    return None


def window(stale: StalePod) -> Hold | None:
    if (
        stale.approved
        or stale.replaces_broken_pod
        or not (opening := stale.observed.policy.next_opening(stale.observed.now))
    ):
        return None
    return Hold(Reason.WINDOW, f"outside the window, which opens at {format_time(opening)}", opening)


def pause(stale: Candidate) -> Hold | None:
    if not stale.observed.paused():
        return None
    text = "podmend is paused" if stale.observed.budget().paused else "podmend is paused in this namespace"
    return Hold(Reason.PAUSED, text)


def zero_budget(stale: Candidate) -> Hold | None:
    limits = stale.observed.policy
    if 0 not in (limits.max_restarts, limits.max_restarts_per_namespace):
        return None
    setting = "max-restarts" if limits.max_restarts == 0 else "max-restarts-per-namespace"
    return Hold(Reason.MAX_RESTARTS, f"{setting} is 0")


def backoff(stale: Candidate) -> Hold | None:
    """A failed pod is replaced at once the first time, and then after 1, 2, 4 and 8 minutes."""
    if not stale.failed_again or not (done := remedies.recreations(stale.restart)):
        return None
    if done >= MAX_RECREATIONS:
        return Hold(Reason.FAILED, f"it was replaced {done} times in a row; podmend release tries again")
    until = stale.stale_since + timedelta(minutes=2 ** (done - 1))
    text = f"it is replaced again at {format_time(until)}"
    return Hold(Reason.BACKOFF, text, until) if stale.observed.now < until else None


def still_waiting(stale: Candidate) -> Hold | None:
    """It passed the costly gates below when it began to wait, and meets them again on its turn."""
    waits = stale.observed.state.restart == "waiting" and not stale.observed.verdict_is_behind
    return slot(stale) if waits else None


def past_restarts(stale: StalePod) -> Hold | None:
    if breaker.tripped(stale.past.attempts, stale.why.revision):
        text = "two replacements still differ; podmend tries again when the spec changes, or after podmend release"
        return Hold(Reason.BREAKER, text)
    if not stale.replaces_broken_pod and (until := breaker.not_before(stale.past.attempts, stale.observed.now)):
        return Hold(Reason.FLAPPING, f"restarted too often; delayed until {format_time(until)}", until)
    return None


def slot(stale: Candidate) -> Hold | None:
    observed, lists = stale.observed, stale.observed.budget().lists
    if lists.slot(observed.uid) or budget.has_room(lists, observed.ref.namespace, observed.policy):
        return None
    # The text is stored, so it doesn't say which limit is reached: that would change with each slot.
    share = " and max-restarts-per-namespace" * (observed.policy.max_restarts_per_namespace is not None)
    return Hold(Reason.BUDGET, f"waiting for the restart budget (max-restarts{share})")


def _only_for_evictions(gate: Gate[StalePod]) -> Gate[StalePod]:
    return lambda stale: None if remedies.resize(stale)[0] else gate(stale)


_PREFLIGHT = tuple(map(_only_for_evictions, (preflight.danger, preflight.config, preflight.replacement)))
FOR_PODS: tuple[Gate[StalePod], ...] = (
    inactive,
    evidence,
    valid_policy,
    mode,
    in_use.busy,
    window,
    pause,
    zero_budget,
    as_stored,
    backoff,
    still_waiting,
    past_restarts,
    *_PREFLIGHT,
    _only_for_evictions(preflight.eviction),
    _only_for_evictions(in_use.notice),
    slot,
    _only_for_evictions(idle.probe),
)
FOR_SUBMISSIONS: tuple[Gate[Candidate], ...] = (valid_policy, mode, in_use.busy, pause, zero_budget, as_stored, slot)
_NOT_NOW = of_nature(Nature.POLICY) | {Reason.FLAPPING}


def first_hold(stale: C, gates: Sequence[Gate[C]]) -> Hold | None:
    """Past a locked `max-stale`, a gate holds only if it would without the resource's own annotations too."""
    locked = stale.observed.policy.max_stale_is_locked
    bare = stale.without_annotations() if locked and stale.overdue else None
    for gate in gates:
        try:
            found = gate(stale)
            if found and bare:
                found = gate(bare)
        except MissingRight as error:
            return Hold(Reason.RIGHTS, str(error))
        if found and locked and not bare:
            return replace(found, until=min(filter(None, (found.until, stale.overdue_at))))
        if found:
            return found
    return None


def hold(stale: StalePod) -> Hold | None:
    """The first reason not to restart this pod now. Behind a temporary one, `plan` also checks for a refusal."""
    observed, found = stale.observed, first_hold(stale, FOR_PODS)
    looks_past = observed.planning and not observed.trusted and observed.policy.mode != "off"
    if found and looks_past and found.reason in _NOT_NOW:
        return first_hold(stale, _PREFLIGHT) or found
    return found

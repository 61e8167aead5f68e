"""Everything that can stand between a stale pod and its eviction, in the order in which it is checked."""

from collections.abc import Sequence
from dataclasses import dataclass

from podmend.decide import breaker, refusals
from podmend.decide.compare import Case, Judgement
from podmend.model import policy as policies
from podmend.model.objects import annotations, format_time, is_ready, name, phase, uid
from podmend.model.observation import AskEviction, AskList, DryRun, Observation
from podmend.model.reference import DISRUPTION_BUDGET, QUOTA
from podmend.model.report import DriftState
from podmend.model.stored import Attempt

BUSY = f"{policies.PREFIX}busy"


@dataclass(frozen=True)
class Hold:
    state: DriftState
    reason: str
    text: str


FULL = Hold("Held", "budget", "waiting for the restart budget (max-restarts)")
PAUSED = Hold("Held", "paused", "podmend is paused")


def past_attempts(seen: Observation, pod_uid: str) -> list[Attempt]:
    """An attempt on the pod that is still there has evicted nothing yet."""
    return [attempt for attempt in seen.history().attempts if attempt.pod != pod_uid]


def hold(case: Case, judgement: Judgement) -> Hold | None:
    """The first reason not to restart this pod now."""
    seen, policy = case.seen, case.seen.policy
    approved = policy.approve == judgement.hash
    if why := case.kind.off_limits(seen.resource, case.pod, seen.now):
        return Hold("Held", "inactive", why)
    if judgement.finding.doubt and not approved:
        return Hold("Unknown", "evidence", judgement.finding.doubt)
    if found := _by_policy(case, approved):
        return found
    mending = _mending(case, judgement.hash)
    if not (approved or mending) and (opening := policy.next_opening(seen.now)):
        return Hold("Held", "window", f"outside the window, which opens at {format_time(opening)}")
    if seen.budget().paused:
        return PAUSED
    if policy.max_restarts == 0:
        return Hold("Held", "max-restarts", "max-restarts is 0")
    full = seen.budget().lists.full(policy.max_restarts) and not seen.budget().lists.slot(seen.uid)
    if full and seen.state.restart == "waiting" and not seen.verdict_is_behind:
        return FULL  # It passed the checks below when it began to wait, and takes them again on its turn.
    return (
        _by_breaker(past_attempts(seen, uid(case.pod)), judgement.hash, seen, mending)
        or _by_replacement(case)
        or _by_eviction(case)
        or (FULL if full else None)
    )


def _by_policy(case: Case, approved: bool) -> Hold | None:
    seen = case.seen
    if seen.faults:
        return Hold("Held", "policy", seen.faults[0])
    if seen.policy.mode == "off":
        return Hold("Drifted", "mode", "the mode is off")
    if seen.policy.mode == "report" and not approved:
        return Hold("Drifted", "mode", "report mode; podmend approve lets it through")
    if seen.policy.busy:
        return Hold("Held", "busy", "the resource is marked busy")
    if (text := annotations(case.pod).get(BUSY)) is not None:
        on_pod, faults = policies.resolve((("busy", text, f"the pod's annotation {BUSY}"),))
        if faults or on_pod.busy:
            return Hold("Held", "policy", faults[0]) if faults else Hold("Held", "busy", "the pod is marked busy")
    return None


def _mending(case: Case, hash_: str) -> bool:
    """A new hash for a Failed server, or for a replacement that never became ready."""
    if phase(case.pod) == "Failed":
        return True
    if is_ready(case.pod):
        return False
    past = past_attempts(case.seen, uid(case.pod))
    return bool(past) and past[-1].outcome == "open" and past[-1].hash != hash_


def _by_breaker(past: Sequence[Attempt], hash_: str, seen: Observation, mending: bool) -> Hold | None:
    if breaker.tripped(past, hash_):
        return Hold("Stuck", "breaker", "two replacements still differ; podmend tries again when the spec changes")
    if not mending and (until := breaker.not_before(past, seen.now)):
        return Hold("Held", "flapping", f"restarted too often; delayed until {format_time(until)}")
    return None


def _by_replacement(case: Case) -> Hold | None:
    seen = case.seen
    if fault := case.template.fault or case.kind.obstacle(seen.resource, case.whole_pod):
        return Hold("Stuck", "unbuildable", f"the operator can't build a replacement: {fault}")
    answer = seen.ask(case.replacement, DryRun())
    refusal = refusals.explain(answer.refusal) if answer.refusal else None
    if refusal and not refusal.quota:
        return Hold("Stuck", "refused", f"the replacement would be refused: {refusal.text}")
    if refusal or seen.policy.replacement_check == "template":
        quotas = seen.ask(AskList(QUOTA), [])
        if tight := refusals.tight_quota(quotas, answer.refusal, case.template.pod, case.whole_pod):
            return Hold(
                "Stuck", "quota", f"the replacement wouldn't fit the quota {tight}, even in the old pod's place"
            )
    return None


def _by_eviction(case: Case) -> Hold | None:
    status = case.seen.ask(AskEviction(name(case.pod), uid(case.pod)), None)
    if status is None:
        return None
    if "isruption" not in str(status.get("message")):
        return Hold("Stuck", "refused", f"the eviction would be refused: {refusals.explain(status).text}")
    budgets = case.seen.ask(AskList(DISRUPTION_BUDGET), [])
    return Hold("Held", "disruption-budget", refusals.disruption_hold(case.pod, budgets))

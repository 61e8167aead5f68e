"""Everything that can stand between a stale pod and its eviction. Each gate passes, or says why it holds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from podmend.decide import breaker, budget, disruption
from podmend.decide import policy as policies
from podmend.decide.compare import Comparison, Judgement
from podmend.decide.restart import needs_mending
from podmend.kinds.kind import Pods
from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, annotations, format_time, name, uid
from podmend.model.observation import AskEviction, AskList, DryRun, Observation
from podmend.model.plan import Hold
from podmend.model.policy import PREFIX
from podmend.model.reference import DISRUPTION_BUDGET, QUOTA
from podmend.model.report import Reason
from podmend.model.stored import DRIFT, Attempt, Restart
from podmend.podspec import refusals

BUSY = f"{PREFIX}busy"


@dataclass
class Candidate:
    """A stale pod."""

    comparison: Comparison
    pods: Pods
    cause: Judgement
    restart: Restart
    """The restart that brought this pod, if podmend still follows it."""

    @property
    def seen(self) -> Observation:
        return self.comparison.seen

    @property
    def pod(self) -> Obj:
        return self.comparison.whole_pod

    @property
    def mends(self) -> bool:
        """A new revision for a pod that doesn't work."""
        if needs_mending(self.restart):
            return self.cause.revision != self.restart.revision
        return self.pods.failed and not self.comparison.kind.failed_pod_stays

    @property
    def approved(self) -> bool:
        return self.seen.policy.approve == self.cause.revision

    @property
    def reverts(self) -> bool:
        return needs_mending(self.restart) and self.mends and self.cause.revision in self.restart.before

    @cached_property
    def past(self) -> tuple[Attempt, ...]:
        return breaker.closed(self.seen.lease().history, self.restart, uid(self.comparison.pod)).attempts


def inactive(stale: Candidate) -> Hold | None:
    stays = stale.comparison.kind.failed_pod_stays if stale.pods.failed and not stale.mends else ""
    return Hold("Held", Reason.INACTIVE, why) if (why := stale.pods.inactive or stays) else None


def evidence(stale: Candidate) -> Hold | None:
    doubt = stale.cause.difference.doubt
    return Hold("Unknown", Reason.EVIDENCE, doubt) if doubt and not (stale.approved or stale.reverts) else None


def policy(stale: Candidate) -> Hold | None:
    seen = stale.seen
    if seen.faults:
        return Hold("Held", Reason.POLICY, seen.faults[0])
    if seen.policy.mode == "off":
        return Hold("Drifted", Reason.MODE, "the mode is off")
    if seen.policy.mode == "report" and not (stale.approved or stale.reverts):
        return Hold("Drifted", Reason.MODE, "report mode; podmend approve lets it through")
    return None


def busy(stale: Candidate) -> Hold | None:
    if stale.seen.policy.busy:
        return Hold("Held", Reason.BUSY, "the resource is marked busy")
    if (text := annotations(stale.comparison.pod).get(BUSY)) is None:
        return None
    on_pod, faults = policies.resolve((("busy", text, f"the pod's annotation {BUSY}"),))
    if faults:
        return Hold("Held", Reason.POLICY, faults[0])
    return Hold("Held", Reason.BUSY, "the pod is marked busy") if on_pod.busy else None


def window(stale: Candidate) -> Hold | None:
    if stale.approved or stale.mends or not (opening := stale.seen.policy.next_opening(stale.seen.now)):
        return None
    return Hold("Held", Reason.WINDOW, f"outside the window, which opens at {format_time(opening)}", opening)


def pause(stale: Candidate) -> Hold | None:
    limits = stale.seen.policy
    if stale.seen.budget().paused:
        return Hold("Held", Reason.PAUSED, "podmend is paused")
    if 0 in (limits.max_restarts, limits.max_restarts_per_namespace):
        setting = "max-restarts" if limits.max_restarts == 0 else "max-restarts-per-namespace"
        return Hold("Held", Reason.MAX_RESTARTS, f"{setting} is 0")
    return None


def still_waiting(stale: Candidate) -> Hold | None:
    """It passed the costly gates below when it began to wait, and meets them again on its turn."""
    waits = stale.seen.state.restart == "waiting" and not stale.seen.verdict_is_behind
    return slot(stale) if waits else None


def danger(stale: Candidate) -> Hold | None:
    return stale.comparison.kind.danger(stale.seen, stale.pod)


def past_restarts(stale: Candidate) -> Hold | None:
    if breaker.tripped(stale.past, stale.cause.revision):
        text = "two replacements still differ; podmend tries again when the spec changes, or after podmend release"
        return Hold("Stuck", Reason.BREAKER, text)
    if not stale.mends and (until := breaker.not_before(stale.past, stale.seen.now)):
        return Hold("Held", Reason.FLAPPING, f"restarted too often; delayed until {format_time(until)}", until)
    return None


def replacement(stale: Candidate) -> Hold | None:
    seen, template = stale.seen, stale.comparison.template
    if template.fault:
        return Hold("Stuck", Reason.UNBUILDABLE, f"the operator can't build a replacement: {template.fault}")
    answer = seen.ask(stale.comparison.replacement, DryRun())
    refusal = refusals.explain(answer.refusal) if answer.refusal else None
    if refusal and not refusal.quota:
        return Hold("Stuck", Reason.REFUSED, f"the replacement would be refused: {refusal.text}")
    if image := refusals.invalid_image(answer.pod or template.pod):
        return Hold("Stuck", Reason.REFUSED, f"the replacement couldn't start: {image}")
    if refusal or seen.policy.replacement_check == "template":
        quotas = seen.ask(AskList(QUOTA, lasting=True), [])
        if tight := refusals.tight_quota(quotas, answer.refusal, template.pod, stale.pod):
            return Hold(
                "Stuck", Reason.QUOTA, f"the replacement wouldn't fit the quota {tight}, even in the old pod's place"
            )
    return stale.comparison.kind.obstacle(seen, stale.pod)


def eviction(stale: Candidate) -> Hold | None:
    """The eviction itself would tell. A dry run saves taking the Lease and a slot where it may well be refused."""
    seen = stale.seen
    held_before = seen.stored(DRIFT) in ("Held", "Stuck") and seen.state.restart != "waiting"
    if not (seen.planning or seen.eviction_refused or held_before):
        return None
    if (status := seen.ask(AskEviction(name(stale.pod), uid(stale.pod), lasting=True), None)) is None:
        return None
    if "isruption" not in str(status.get("message")):
        return Hold("Stuck", Reason.REFUSED, f"the eviction would be refused: {refusals.explain(status).text}")
    budgets = seen.ask(AskList(DISRUPTION_BUDGET, lasting=True), [])
    return Hold("Held", Reason.DISRUPTION_BUDGET, disruption.explain(stale.pod, budgets))


def slot(stale: Candidate) -> Hold | None:
    seen, lists = stale.seen, stale.seen.budget().lists
    if lists.slot(seen.uid) or budget.has_room(lists, seen.ref.namespace, seen.policy):
        return None
    # The text is stored, so it doesn't say which limit is reached: that would change with each slot.
    share = " and max-restarts-per-namespace" * (seen.policy.max_restarts_per_namespace is not None)
    return Hold("Held", Reason.BUDGET, f"waiting for the restart budget (max-restarts{share})")


Gate = Callable[[Candidate], Hold | None]
GATES: tuple[Gate, ...] = (
    inactive,
    evidence,
    policy,
    busy,
    window,
    pause,
    still_waiting,
    danger,
    past_restarts,
    replacement,
    eviction,
    slot,
)
_PASSES_WITH_TIME_OR_A_WORD = {
    Reason.MODE,
    Reason.BUSY,
    Reason.WINDOW,
    Reason.PAUSED,
    Reason.MAX_RESTARTS,
    Reason.FLAPPING,
}


def _first(stale: Candidate, gates: tuple[Gate, ...]) -> Hold | None:
    try:
        return next(filter(None, (gate(stale) for gate in gates)), None)
    except MissingRight as error:
        return Hold("Held", Reason.RIGHTS, str(error))


def hold(stale: Candidate) -> Hold | None:
    """The first reason not to restart this pod now. A plan looks past a passing one, to what would stop it anyway."""
    found = _first(stale, GATES)
    if (
        found
        and found.reason in _PASSES_WITH_TIME_OR_A_WORD
        and stale.seen.planning
        and stale.seen.policy.mode != "off"
    ):
        return _first(stale, (danger, replacement)) or found
    return found

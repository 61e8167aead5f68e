"""The gates that keep a working pod where its eviction would do harm, or no replacement would follow."""

from podmend.decide.gates import disruption
from podmend.decide.gates.candidate import StalePod
from podmend.model.errors import by_disruption_budget
from podmend.model.objects import name, uid
from podmend.model.plan import Hold
from podmend.model.questions import AskEviction, AskList, DryRun
from podmend.model.reasons import Reason
from podmend.model.reference import DISRUPTION_BUDGET, QUOTA
from podmend.model.stored import DRIFT
from podmend.model.text import some
from podmend.podspec import refusals


def danger(stale: StalePod) -> Hold | None:
    return stale.comparison.kind.danger(stale.observed, stale.whole_pod)


def config(stale: StalePod) -> Hold | None:
    if missing := stale.why.inputs.missing:
        return Hold(Reason.MISSING_CONFIG, f"a new pod couldn't start without {some(missing)} and the keys it uses")
    return None


def replacement(stale: StalePod) -> Hold | None:
    observed, template = stale.observed, stale.comparison.desired
    if template.fault:
        return Hold(Reason.UNBUILDABLE, f"the operator can't build a replacement: {template.fault}")
    answer = observed.ask(stale.comparison.replacement, DryRun())
    refusal = refusals.explain(answer.refusal) if answer.refusal else None
    if refusal and not refusal.quota:
        return Hold(Reason.REFUSED, f"the replacement would be refused: {refusal.text}")
    if image := refusals.invalid_image(answer.pod or template.pod):
        return Hold(Reason.REFUSED, f"the replacement couldn't start: {image}")
    if refusal or observed.policy.replacement_check == "template":
        quotas = observed.ask(AskList(QUOTA, lasting=True), [])
        if tight := refusals.tight_quota(quotas, answer.refusal, template.pod, stale.whole_pod):
            return Hold(Reason.QUOTA, f"the replacement wouldn't fit the quota {tight}, even in the old pod's place")
    return stale.comparison.kind.obstacle(observed, stale.whole_pod)


def eviction(stale: StalePod) -> Hold | None:
    """The eviction itself would tell. A dry run saves taking the Lease and a slot where it may well be refused."""
    observed = stale.observed
    held_before = observed.stored(DRIFT) in ("Held", "Stuck") and observed.state.restart != "waiting"
    if not (observed.planning or observed.remedy_refused or held_before):
        return None
    if (status := observed.ask(AskEviction(name(stale.whole_pod), uid(stale.whole_pod), lasting=True), None)) is None:
        return None
    if not by_disruption_budget(str(status.get("message"))):
        return Hold(Reason.REFUSED, f"the eviction would be refused: {refusals.explain(status).text}")
    budgets = observed.ask(AskList(DISRUPTION_BUDGET, lasting=True), [])
    return Hold(Reason.DISRUPTION_BUDGET, disruption.explain(stale.whole_pod, budgets))

"""The gates that keep a working pod where its eviction would do harm, or no replacement would follow."""

from podmend.decide.gates import disruption
from podmend.decide.gates.candidate import StalePod
from podmend.decide.staleness.compare import Comparison
from podmend.kinds import volumes
from podmend.model.errors import by_disruption_budget
from podmend.model.objects import dig, name, terminating, uid
from podmend.model.observation import Observation
from podmend.model.plan import Hold
from podmend.model.questions import AskData, AskEviction, AskList, Data, DryRun
from podmend.model.reasons import Reason
from podmend.model.reference import DISRUPTION_BUDGET, QUOTA, SECRET, VOLUME_CLAIM, is_name
from podmend.model.stored import DRIFT
from podmend.model.text import some
from podmend.podspec import refusals
from podmend.podspec.references import Needs

_UNREAD = Data({})


def danger(stale: StalePod) -> Hold | None:
    return stale.comparison.kind.danger(stale.observed, stale.pod)


def config(stale: StalePod) -> Hold | None:
    wanted = stale.comparison.observed
    needs = wanted.once("needs", lambda: stale.comparison.kind.needs(wanted.resource))
    return missing_config(stale.observed, needs, "a new pod")


def missing_config(observed: Observation, needs: Needs, who: str) -> Hold | None:
    """Whether all of that exists. Only Secrets may go unchecked for lack of a right."""
    uses = {
        use: AskData(use.type, use.name, lasting=True, optional=use.type == SECRET)
        for use in needs.data
        if is_name(use.name)
    }
    observed.expect(*dict.fromkeys(uses.values()))
    missing = []
    for use, question in uses.items():
        data = observed.ask(question, _UNREAD)
        if data is None:
            missing.append(f"{use.type.kind}/{use.name}")
        elif data is not _UNREAD and use.blocks_start(data.entries):
            missing.append(f"a key of {use.type.kind}/{use.name}")
    for claim_name, claim in volumes.read(observed, dict.fromkeys(needs.volume_claims)).items():
        if claim is None or terminating(claim) or dig(claim, "status", "phase") == "Lost":
            missing.append(f"{VOLUME_CLAIM.kind}/{claim_name}")
    if not missing:
        return None
    return Hold(Reason.MISSING_CONFIG, f"{who} couldn't start without {some([*dict.fromkeys(missing)])}")


def admission(comparison: Comparison) -> Hold | None:
    """Whether a pod with this spec could be made and start, given room in the quota."""
    template = comparison.desired
    if template.fault:
        return Hold(Reason.UNBUILDABLE, f"the operator can't build a replacement: {template.fault}")
    answer = comparison.observed.ask(comparison.replacement, DryRun())
    refusal = refusals.explain(answer.refusal) if answer.refusal else None
    if refusal and not refusal.quota:
        return Hold(Reason.REFUSED, f"the replacement would be refused: {refusal.text}")
    if image := refusals.invalid_image(answer.pod or template.pod):
        return Hold(Reason.REFUSED, f"the replacement couldn't start: {image}")
    return None


def replacement(stale: StalePod) -> Hold | None:
    if hold := admission(stale.comparison):
        return hold
    observed, template = stale.observed, stale.comparison.desired
    answer = observed.ask(stale.comparison.replacement, DryRun())
    if answer.refusal or observed.policy.replacement_check == "template":
        quotas = observed.ask(AskList(QUOTA, lasting=True), [])
        if tight := refusals.tight_quota(quotas, answer.refusal, template.pod, stale.whole_pod):
            return Hold(Reason.QUOTA, f"the replacement wouldn't fit the quota {tight}, even in the old pod's place")
    return stale.comparison.kind.obstacle(observed, stale.whole_pod)


def eviction(stale: StalePod) -> Hold | None:
    """The eviction itself would tell. A dry run saves taking the Lease and a slot where it may well be refused.

    No spec is written without one.
    """
    observed = stale.observed
    held_before = observed.stored(DRIFT) in ("Held", "Stuck") and observed.state.restart != "waiting"
    if not (observed.planning or observed.remedy_refused or held_before or stale.following.spec):
        return None
    status = observed.ask(AskEviction(name(stale.whole_pod), uid(stale.whole_pod), lasting=True), None)
    if status is None:
        return None
    if not by_disruption_budget(str(status.get("message"))):
        return Hold(Reason.REFUSED, f"the eviction would be refused: {refusals.explain(status).text}")
    budgets = observed.ask(AskList(DISRUPTION_BUDGET, lasting=True), [])
    return Hold(Reason.DISRUPTION_BUDGET, disruption.explain(stale.whole_pod, budgets))

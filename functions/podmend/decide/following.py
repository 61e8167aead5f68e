"""The cause `template`: a resource whose spec is a copy of a template that has changed since.

Its pod is judged as if the resource had the template's spec already. So the comparison, the gates, the change and the
resize are those of any edit, and all is the same once the spec is written, which is the first half of the remedy.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from podmend.decide.gates import order, preflight, template, turn
from podmend.decide.gates.candidate import Candidate, StalePod
from podmend.decide.progress import outcome, tally
from podmend.decide.progress.outcome import DriftPlan
from podmend.decide.staleness import causes, change, stamps
from podmend.decide.staleness.causes import Staleness
from podmend.decide.staleness.compare import Comparison, Judgement
from podmend.kinds.kind import Pods
from podmend.kinds.restartable import Difference, Following, Restartable
from podmend.model.objects import Obj, annotations, condition, generation, parse_time, with_annotations
from podmend.model.observation import Observation
from podmend.model.plan import Hold
from podmend.model.reasons import Reason
from podmend.model.record import Change, Ground, Phase, Record, Restart
from podmend.model.report import Drift
from podmend.model.stored import DRIFT, OBSERVED_GENERATION, READINESS, Agreed, Cause, Stage, State
from podmend.model.text import MOST_FIELDS, joined
from podmend.podspec.leaves import changed


def _ahead(kind: Restartable, observed: Observation, following: Following, pod: Obj) -> Comparison:
    """The pod beside the spec that its resource would have."""
    resource: Obj = observed.resource | {"spec": following.spec}
    resource["metadata"] = resource["metadata"] | {"generation": observed.generation + 1}
    memo: dict[Hashable, Any] = observed.once(("ahead", stamps.spec_digest(resource)), dict)
    return Comparison(kind, replace(observed, resource=resource, memo=memo), pod)


def is_half_done(restart: Restart, comparison: Comparison) -> bool:
    """Whether a restart that has left its pod alone so far has written the spec."""
    return Cause.TEMPLATE in restart.causes and restart.spec_revision == comparison.hash


def candidate(own: StalePod, following: Following) -> "StalePod | SpecAlone":
    """What is to be mended next: the pod as its own spec has it, the pod with the template's spec, or only the spec."""
    if following.spec is None:
        return own
    wrote_spec = own.restart.phase is Phase.STARTING
    stamp = own.why.spec.record if own.why.spec.current else None
    pod = with_annotations(own.pod, annotations(stamp.body)) if stamp else own.pod
    comparison = _ahead(own.comparison.kind, own.observed, following, pod)
    why = causes.find(comparison, own.pods, Restart() if wrote_spec else own.restart)
    alone = spec_alone(comparison.kind, own.observed, own.pods, own.record, following)
    if why.spec.current:
        return own if own.why.causes and not wrote_spec and first_hold(alone) else alone
    why = _put_down_to_template(why, own.why, following)
    ahead = StalePod(own.observed, own.pods, why, own.record, comparison, following=following)
    return own if own.why.certain and _goes_without_template(own, ahead, alone) else ahead


def _goes_without_template(own: StalePod, ahead: StalePod, alone: "SpecAlone") -> bool:
    """A restart for another cause neither brings along nor waits for a template that is stopped or only reported."""
    if ahead.following.doubt or ahead.following.clashes or template.right(ahead):
        return True
    # With an edit of its own the two make a new change, so the template's is asked about by itself too.
    template_waits = order.first_hold(ahead, order.among(template.report_mode, turn.stopped_change))
    template_waits = template_waits or order.first_hold(alone, order.among(turn.stopped_change))
    return bool(template_waits) and not order.first_hold(own, order.among(order.report_mode))


def _put_down_to_template(why: Staleness, own: Staleness, following: Following) -> Staleness:
    """The pod's stamp and baseline are those of the spec that the resource has, never of one that it may get."""
    difference = replace(why.spec.difference, doubt=why.spec.difference.doubt or following.doubt)
    record = own.spec.record if own.spec.current and own.spec.record else why.spec.record
    return replace(
        why,
        spec=replace(why.spec, difference=difference, record=record),
        origins=(Cause.TEMPLATE,) if own.spec.current else tuple(dict.fromkeys((*own.origins, Cause.TEMPLATE))),
        unresized=own.unresized,
        baseline=own.baseline,
        source=following.source,
    )


@dataclass
class SpecAlone(Candidate):
    """A spec that can follow with no restart: no pod runs, or the pod is as the template wants it."""

    comparison: Comparison
    """It has the spec that would be written, and no pod."""

    @cached_property
    def change(self) -> Change | None:
        return change.of(self.why, self.observed.uid, self.comparison)

    @property
    def stale_since(self) -> datetime:
        return self.observed.now

    @property
    def takes_back(self) -> bool:
        """It undoes a restart that has written the spec and not yet touched the pod."""
        return self.restart.phase is Phase.STARTING and self.pods.live is not None


def spec_alone(kind: Restartable, observed: Observation, pods: Pods, record: Record, following: Following) -> SpecAlone:
    comparison = _ahead(kind, observed, following, {})
    old, new = kind.desired(observed.resource).leaves, comparison.desired.leaves
    fields = kind.field_names(observed.resource, changed(old, new), old, new)[:MOST_FIELDS] or ("spec",)
    judgement = Judgement(comparison.hash, Difference(fields, following.doubt))
    why = Staleness("", judgement, origins=(Cause.TEMPLATE,), source=following.source)
    return SpecAlone(observed, pods, why, record, comparison, following=following)


def _unproven(alone: SpecAlone) -> Hold | None:
    """No pod of its own can try the change, so others must have, if there are any."""
    observed, waits_for, agreed = alone.observed, alone.waits_for, alone.following.agreed
    if not (waits_for and agreed) or alone.pods.live:
        return None
    lists = observed.budget().lists
    if tally.of(lists, waits_for, observed.now).verified:
        return None
    if not tally.under_way(lists, waits_for):
        running = alone.comparison.kind.running_sisters(observed, agreed.template)
        # A tally is forgotten after an hour. A sister that has settled on the template tells the same.
        if not running or any(_has_settled_on(each, agreed, observed) for each in running):
            return None
    return Hold(Reason.CANARY, f"waiting for the change {waits_for} to prove itself on other pods")


def _has_settled_on(sister: Obj, agreed: Agreed, observed: Observation) -> bool:
    """Its pod has this version of the template, no restart is open, and it has been ready for `min-ready`."""
    notes, ready = annotations(sister), condition(sister, "Ready")
    settled = {OBSERVED_GENERATION: str(generation(sister)), DRIFT: "UpToDate", READINESS: "Ready"}
    if not settled.items() <= notes.items():
        return False
    ready_since = parse_time(ready.get("lastTransitionTime")) if ready.get("status") == "True" else None
    if ready_since is None or ready_since + observed.policy.min_ready > observed.now:
        return False
    return Agreed.of(sister).version == agreed.version and State.of(sister).stage is Stage.NONE


def _inadmissible(alone: SpecAlone) -> Hold | None:
    """Its sisters can't prove that: it may lack a volume that the template has gained."""
    return None if alone.pods.live else preflight.admission(alone.comparison)


_PERMISSIONS = order.among(order.evidence, template.report_mode, order.window, turn.stopped_change)
_FOR_A_SPEC = (
    *order.among(order.evidence, order.valid_policy, order.switched_off, template.by_hand, template.report_mode),
    *order.among(order.window, turn.pause, turn.stopped_change, template.right),
    order.Gate(_unproven, (Ground.MEND, Ground.REVERT)),
    order.Gate(_inadmissible),
)


def first_hold(alone: SpecAlone) -> Hold | None:
    gates = [gate for gate in _FOR_A_SPEC if not (alone.takes_back and gate in _PERMISSIONS)]
    return order.first_hold(alone, gates)


def plan_for(alone: SpecAlone) -> DriftPlan:
    """It takes no slot, and so no place among the waiters."""
    if hold := first_hold(alone):
        also = template.right(alone) if hold.reason is Reason.MODE else None
        return replace(outcome.held(alone, hold, *filter(None, [also])), waits_for=None, remark="")
    why = alone.why
    drift = Drift(state="Drifted", hash=why.revision, fields=why.fields, causes=why.causes)
    patch = alone.following.patch(alone.comparison.kind.type, alone.observed.resource, f"{why}; no pod was restarted")
    return DriftPlan(drift.but(change=alone.change and alone.change.id), str(why), steps=(patch,))


def behind_in_pool(kind: Restartable, observed: Observation, pods: Pods, following: Following) -> DriftPlan:
    why = spec_alone(kind, observed, pods, Record(), following).why
    held = Drift(state="Held", hash=why.revision, fields=why.fields, causes=why.causes, reason=Reason.POOL)
    return DriftPlan(held, f"{why}: the pool hands it out as it is, unless its spec.updateStrategy.type is Recreate")


def noted(plan: DriftPlan, following: Following, *, outdated: bool) -> DriftPlan:
    """With what else there is to say of the template. `outdated`: the plan leaves the spec behind it."""
    drift = plan.drift
    behind = f"its spec stays behind its {following.source}" if outdated else ""
    if drift and following.unexplained and drift.state == "UpToDate" and drift.reason is None:
        drift = Drift(state="Unknown", reason=Reason.TEMPLATE, holds=(following.unexplained,))
    if drift and outdated:
        drift = drift.but(outdated=following.source)
    return replace(plan, drift=drift, message=joined(plan.message, following.unexplained, behind, following.note))

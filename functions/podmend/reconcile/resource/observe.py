"""One look at one resource: read it, then decide, fetching whatever evidence the decision asks for."""

from dataclasses import replace
from functools import partial

from podmend.cluster import evidence
from podmend.decide import readiness
from podmend.decide.plan import decide
from podmend.kinds.registry import KINDS
from podmend.model.errors import MissingRight
from podmend.model.leases import AskBudget
from podmend.model.objects import Obj, terminating, uid
from podmend.model.observation import Job, Observation
from podmend.model.plan import Plan
from podmend.model.questions import Evidence, Need
from podmend.model.reference import Ref
from podmend.reconcile.resource import write
from podmend.reconcile.resource.visit import Visit
from podmend.reconcile.run import Run


def observe(run: Run, ref: Ref, executor: int = 0, earlier: Observation | None = None) -> Observation | None:
    """None if the resource doesn't exist. `executor` is the number of the ready executor that the event was about.

    The pods must be read after the resource. If that is still as it was `earlier`, both reads can go side by side.
    """
    kind = KINDS[ref.kind]
    pods = (
        run.cluster.beside.submit(evidence.pods, run.api, kind, earlier, count=True)
        if earlier and earlier.counted
        else None
    )
    if (resource := run.api.get(kind.type, ref.namespace, ref.name)) is None:
        return None
    observed = run.observation(ref, resource, run.api.now)
    if earlier and pods and _version(resource) == _version(earlier.resource):
        return replace(observed, pods=pods.result())
    if kind.malformed(resource):
        return observed
    if kind.needs_pods(observed):
        count = True
    elif run.jobs & kind.jobs == {Job.PRUNE}:
        count = False
    else:
        # The last executor's event may come before the operator has counted it.
        count = run.counting or executor >= kind.required(resource) or not readiness.status_suffices(kind, observed)
    return replace(observed, pods=evidence.pods(run.api, kind, observed, count), counted=count, now=run.api.now)


def _version(resource: Obj) -> str:
    return str(resource["metadata"]["resourceVersion"])


def judge(run: Run, observed: Observation) -> tuple[Observation, Plan]:
    """The plan, and the observation with all the answers that it took."""
    while True:
        try:
            plan = decide(observed)
        except Need as need:
            answer = partial(evidence.answer, run.api, run.cluster.home, observed)
            first, *others = need.questions
            later = run.cluster.beside.map(answer, others)
            observed = replace(
                observed, evidence={**observed.evidence, first: answer(first), **dict(zip(others, later, strict=True))}
            )
            continue
        if observed.planning:
            lacking = ((key, answer) for key, answer in observed.evidence.items() if isinstance(answer, MissingRight))
            skipped = (*(plan.result.skipped or ()), *(f"{key.check}: {answer}" for key, answer in lacking))
            plan = replace(plan, result=plan.result.but(skipped=tuple(dict.fromkeys(skipped)) or None))
        return observed, plan


def observe_and_judge(visit: Visit, run: Run, earlier: Observation | None = None) -> tuple[Observation, Plan] | None:
    """One look. The visit keeps the result for its report. None if the resource doesn't exist.

    The answers of an `earlier` observation count for this one too.
    """
    observed = observe(run, visit.ref, visit.executor, earlier)
    first = visit.result is None
    if observed is None or (first and visit.in_budget) or terminating(observed.resource):
        write.drop_dead_claims(visit, observed)
    if observed is None:
        visit.result, visit.lacking = None, []
        return None
    answers: Evidence = earlier.evidence if earlier else _at_hand(visit, observed)
    started = visit.started.restart if visit.started else None
    observed = replace(
        observed, in_budget=visit.in_budget, started=started, remedy_refused=visit.remedy_refused, evidence=answers
    )
    visit.resource = observed.resource
    observed, plan = judge(run, replace(observed, memo=earlier.memo) if earlier else observed)
    visit.result = plan.result
    visit.lacking = [
        answer
        for key, answer in observed.evidence.items()
        if isinstance(answer, MissingRight) and not (run.planning or key.optional)
    ]
    visit.outcome.note_deadline(visit.ref, plan, observed.now)
    return observed, plan


def _at_hand(visit: Visit, observed: Observation) -> Evidence:
    """What this call has just read, and needn't read again for one look. A newer pod may have had newer data."""
    (pods, answers), budget = visit.known or (set(), {}), visit.budget
    visit.known = visit.budget = None
    same_pods = all(uid(pod) in pods for pod in observed.pods)
    return {**(answers if same_pods else {}), **({AskBudget(): budget} if budget else {})}

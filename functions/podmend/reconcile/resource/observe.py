"""One look at one resource: read it, then decide, fetching whatever evidence the decision asks for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from podmend.cluster import evidence, lease
from podmend.decide import readiness
from podmend.decide.plan import decide
from podmend.kinds.registry import KINDS
from podmend.kinds.restartable import Restartable
from podmend.model.errors import MissingRight
from podmend.model.leases import AskBudget, AskLease
from podmend.model.objects import dig, terminating, uid
from podmend.model.observation import Observation
from podmend.model.plan import Plan
from podmend.model.purpose import Purpose
from podmend.model.questions import Evidence, Need, Question
from podmend.model.record import Phase, Record
from podmend.model.reference import Ref
from podmend.reconcile.resource import write
from podmend.reconcile.resource.visit import Lead, Visit
from podmend.reconcile.run import Run

Answers = Callable[[Observation, Sequence[Question[Any]]], Evidence]


def observe(run: Run, ref: Ref, executor: int = 0, known: Evidence | None = None) -> Observation | None:
    """None if the resource doesn't exist. `executor` is the number of the ready executor that the event was about.

    The pods are read last, so that they are never older than the spec and the record that they are judged by.
    """
    kind = KINDS[ref.kind]
    if (resource := run.api.get(kind.type, ref.namespace, ref.name)) is None:
        return None
    known = dict(known or {})
    if dig(known.get(AskLease()), "metadata", "name") != lease.name_for(uid(resource)):
        known.pop(AskLease(), None)  # The resource has been made again since.
    observed = replace(run.observation(ref, resource, run.api.now), evidence=known)
    if observed.state.stage and observed.work.restarts and AskLease() not in observed.evidence:
        observed = replace(observed, evidence={**observed.evidence, **_from_the_api(run, observed, [AskLease()])})
    if kind.malformed(resource):
        return observed
    if kind.needs_pods(observed):
        count = True
    elif not (observed.work.restarts or observed.work.readiness):
        count = False
    else:
        # The last executor's event may come before the operator has counted it.
        may_skip = run.purpose is Purpose.EVENT and executor < kind.required(resource) and not observed.evidence
        count = not (may_skip and readiness.status_suffices(kind, observed))
    return replace(observed, pods=evidence.pods(run.api, kind, observed, count), counted=count, now=run.api.now)


def observe_again(run: Run, earlier: Observation, known: Evidence) -> Observation | None:
    """Both reads go side by side, and count if the resource is still as it was."""
    kind, ref = KINDS[earlier.ref.kind], earlier.ref
    pods = run.cluster.beside.submit(evidence.pods, run.api, kind, earlier, count=True)
    if (resource := run.api.get(kind.type, ref.namespace, ref.name)) is None:
        return None
    observed = replace(
        run.observation(ref, resource, run.api.now),
        evidence=known,
        memo=earlier.memo,
        remedy_refused=earlier.remedy_refused,
    )
    if resource["metadata"]["resourceVersion"] == earlier.resource["metadata"]["resourceVersion"]:
        return replace(observed, pods=pods.result())
    if kind.malformed(resource):
        return observed
    return replace(observed, pods=evidence.pods(run.api, kind, observed, count=True))


def _from_the_api(run: Run, observed: Observation, questions: Sequence[Question[Any]]) -> Evidence:
    answer = partial(evidence.answer, run.api, run.cluster.home, observed)
    first, *others = questions
    later = run.cluster.beside.map(answer, others)
    return {first: answer(first), **dict(zip(others, later, strict=True))}


def judge(run: Run, observed: Observation, answers: Answers | None = None) -> tuple[Observation, Plan]:
    """The plan, and the observation with all the answers that it took. Those come from the API server by default."""
    find = answers or partial(_from_the_api, run)
    while True:
        try:
            plan = decide(observed)
        except Need as need:
            observed = replace(observed, evidence={**observed.evidence, **find(observed, need.questions)})
            continue
        kind = KINDS[observed.ref.kind]
        if isinstance(kind, Restartable) and (claim := kind.claim_name(observed.resource)):
            plan = replace(plan, result=plan.result.but(claim=claim))
        if observed.planning:
            lacking = ((key, answer) for key, answer in observed.evidence.items() if isinstance(answer, MissingRight))
            skipped = (*(plan.result.skipped or ()), *(f"{key.check}: {answer}" for key, answer in lacking))
            plan = replace(plan, result=plan.result.but(skipped=tuple(dict.fromkeys(skipped)) or None))
        return observed, plan


def look(visit: Visit) -> tuple[Observation, Plan] | None:
    """One look. None if the resource doesn't exist."""
    run, lead, known = visit.run, visit.lead, visit.at_hand
    visit.lead, visit.at_hand = Lead(), {}
    known |= {AskBudget(): lead.budget} if lead.budget else {}
    if (observed := observe(run, visit.ref, lead.executor, known)) is None or terminating(observed.resource):
        had_a_restart = observed and (observed.state.restart or observed.state.stage)
        if lead.in_budget or visit.latest or had_a_restart:
            write.forget_the_gone(visit, None, lead.budget)
    elif lead.in_budget:
        known = {**observed.evidence, **write.forget_the_gone(visit, observed.uid, lead.budget)}
        observed = replace(observed, evidence=known, in_budget=True)
    if observed is None:
        visit.latest, visit.lacking = None, []
        return None
    if lead.known and all(uid(pod) in lead.known[0] for pod in observed.pods):  # A newer pod may have had newer data.
        observed = replace(observed, evidence={**lead.known[1], **observed.evidence})
    # A later spec may be ahead of the relatives.
    if lead.relatives and lead.relatives[0] == (observed.uid, observed.generation):
        observed = replace(observed, evidence={**lead.relatives[1], **observed.evidence})
    record_came_first = AskLease() in observed.evidence
    observed, plan = judge(run, replace(observed, remedy_refused=visit.remedy_refused))
    if run.writes and not record_came_first and _is_open(observed):
        visit.at_hand = {AskLease(): observed.evidence[AskLease()]}
        visit.lead = Lead(in_budget=lead.in_budget, relatives=lead.relatives)
        return look(visit)
    return noted(visit, observed, plan)


def _is_open(observed: Observation) -> bool:
    """Whether the record was read, and has a restart that the pods can move on."""
    found = observed.evidence.get(AskLease())
    return isinstance(found, dict) and Record.read(found).latest.phase is not Phase.ENDED


def noted(visit: Visit, observed: Observation, plan: Plan) -> tuple[Observation, Plan]:
    """The visit keeps the result for its report."""
    visit.latest = observed.resource, plan.result
    visit.lacking = [
        answer
        for key, answer in observed.evidence.items()
        if isinstance(answer, MissingRight) and not (visit.run.purpose.only_looks or key.optional)
    ]
    visit.outcome.note_deadline(visit.ref, plan, observed.now)
    return observed, plan

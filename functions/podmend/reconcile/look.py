"""One look at one resource: read it, then decide, fetching whatever evidence the decision asks for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from podmend.cluster import observe
from podmend.decide import prune, readiness
from podmend.decide.resource import decide
from podmend.kinds.registry import KINDS
from podmend.model.decision import Decision
from podmend.model.errors import MissingRight
from podmend.model.observation import AskObject, Job, Need, Observation, Question
from podmend.model.reference import SERVICE, SPARK_APP, Ref
from podmend.reconcile.run import Run

Evidence = Mapping[Question[Any], Any]


def read(run: Run, ref: Ref, evidence: Evidence, *, count: bool = True, executor: int = 0) -> Observation | None:
    """None if the resource doesn't exist. `executor` is the number of the ready executor that the event was about."""
    if (resource := run.api.get(ref.type, ref.namespace, ref.name)) is None:
        return None
    kind, seen = KINDS[ref.kind], replace(run.sight(ref, resource, run.api.now), evidence=evidence)
    prunes = ref.type is SPARK_APP and Job.PRUNE in run.jobs and prune.may_be_due(resource, seen.policy.keep_executors)
    if ref.type is SPARK_APP and Job.READINESS not in run.jobs:
        count = prunes
    elif not count:
        # The last executor's event may come before the operator has counted it.
        count = prunes or executor >= kind.required(resource) or not readiness.status_suffices(kind, seen)
    seen = observe.with_pods(run.api, kind, seen, count)
    if Job.DRIFT not in run.jobs:
        return seen
    try:
        return replace(seen, service=observe.service_of(run.api, kind, seen))
    except MissingRight as error:
        return replace(seen, evidence={**evidence, AskObject(SERVICE, ""): error})


def judge(run: Run, seen: Observation) -> tuple[Observation, Decision]:
    while True:
        try:
            return seen, decide(seen)
        except Need as need:
            if need.question is None:
                seen = observe.with_pods(run.api, KINDS[seen.ref.kind], seen, count=True)
                continue
            found = observe.answer(run.api, run.cluster.home, seen, need.question)
            seen = replace(seen, evidence={**seen.evidence, need.question: found})


def lacking(seen: Observation) -> list[MissingRight]:
    return [answer for answer in seen.evidence.values() if isinstance(answer, MissingRight)]

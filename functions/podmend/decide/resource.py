"""The one decision for one resource, which every entry point shares."""

from podmend.decide import application, drift, readiness, verdict
from podmend.decide.verdict import joined
from podmend.kinds.kind import Rebuilt
from podmend.kinds.registry import KINDS
from podmend.kinds.spark_application import SparkApplication
from podmend.model.decision import Decision, Patch, Settle, Step
from podmend.model.objects import terminating
from podmend.model.observation import Job, Observation
from podmend.model.report import Result
from podmend.model.stored import DRIFT, READINESS


def decide(seen: Observation) -> Decision:
    """Raises `Need` for evidence that the observation lacks."""
    kind, ref = KINDS[seen.ref.kind], seen.ref
    identity = {"api_version": seen.resource["apiVersion"], "kind": ref.type.kind, "namespace": ref.namespace}
    if terminating(seen.resource):
        return Decision(Result(**identity, name=ref.name, message="it is being deleted"))
    crew = kind.crew(seen)
    drifted = drift.decide(kind, seen, crew) if isinstance(kind, Rebuilt) and Job.DRIFT in seen.jobs else None
    ready = readiness.decide(kind, seen, crew) if Job.READINESS in seen.jobs else None
    is_app = isinstance(kind, SparkApplication)
    chores = application.decide(seen, crew, ready) if is_app else application.Chores()

    changes: dict[str, object] = {}
    states: dict[str, str] = {}
    if drifted:
        changes |= {"drift": drifted.message, "restart": drifted.restart}
        states[DRIFT] = drifted.drift.state
    if ready:
        fault = seen.faults[0] if seen.faults and seen.faults[0] not in (drifted.message if drifted else "") else ""
        message = joined(ready.message, chores.message, fault) if seen.counted else ready.message
        changes |= {"readiness": message, "kueue": chores.kueue}
        changes |= {"attempt": ready.attempt, "was_ready": ready.was_ready, "since": ready.since}
        states[READINESS] = ready.readiness.state
    state = seen.state.but(**changes)

    steps: list[Step] = [*(drifted.steps if drifted else ()), *chores.steps]
    records: list[Patch | None] = [drifted.record if drifted else None]
    if states and (not is_app or application.writable(seen)):
        records.append(verdict.annotated(seen, state, states))
    if isinstance(kind, Rebuilt) and kind.conditions:
        records.append(verdict.conditions(seen, drifted, ready))
    off = seen.policy.mode == "off"
    if drifted and drifted.on_trust and not off and steps:
        steps, records = [], [drifted.record]
    queue = drifted.queue if drifted else None
    if off or (isinstance(kind, Rebuilt) and kind.pooled(seen.resource)):
        records = []

    said = state.readiness if ready and (ready.readiness.state != "Ready" or not drifted) else ""
    result = Result(
        **identity,
        name=ref.name,
        drift=drifted.drift if drifted else None,
        readiness=ready.readiness if ready else None,
        actions=tuple(step.action for step in steps if not isinstance(step, Settle) and step.action.verb),
        message=joined(state.drift if drifted else "", said, *chores.remarks),
    )
    deferred = is_app and application.edit_may_be_pending(seen)
    return Decision(result, tuple(steps), tuple(filter(None, records)), queue, deferred)

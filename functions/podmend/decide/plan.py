"""The one decision for one resource, which every entry point shares."""

from dataclasses import replace

from podmend.decide import drift as drifts
from podmend.decide import readiness, resubmit, since, verdict
from podmend.decide.progress.outcome import DriftPlan
from podmend.decide.readiness import Health
from podmend.kinds.kind import Extras, Kind, Memory
from podmend.kinds.registry import KINDS
from podmend.kinds.restartable import Restartable
from podmend.model.objects import Obj, terminating, uid, with_annotations
from podmend.model.observation import Observation
from podmend.model.plan import Note, Plan
from podmend.model.policy import APPROVE
from podmend.model.record import Phase
from podmend.model.reference import Ref
from podmend.model.report import Action, Readiness, Result
from podmend.model.stored import READINESS, Rollout, Since, State
from podmend.model.text import joined


def result_for(ref: Ref, resource: Obj | None = None) -> Result:
    """One that only names the resource."""
    type_ = KINDS[ref.kind].type
    api_version = resource["apiVersion"] if resource else type_.api_version()
    return Result(api_version=api_version, kind=type_.kind, namespace=ref.namespace, name=ref.name)


def decide(observed: Observation) -> Plan:
    """Raises `Need` for evidence that the observation lacks."""
    kind, resource = KINDS[observed.ref.kind], observed.resource
    if terminating(resource):
        return Plan(result_for(observed.ref, resource).but(message="it is being deleted"))
    if why := kind.malformed(resource):
        return _unreadable(kind, observed, f"podmend can't read it: {why}")
    observed, memory = _recalled(kind, observed)
    pods = kind.pods(observed)
    # A restart is verified by readiness, so that is worked out even where this call doesn't publish it.
    work = observed.work
    found = readiness.decide(kind, observed, pods) if work.restarts or work.readiness else None
    health = found if work.readiness else None
    timeout = health.message if health and health.readiness.state == "TimedOut" else ""
    extras = kind.extras(observed, memory, pods, timeout)
    if not (found and work.restarts):
        drift = None
    elif isinstance(kind, Restartable):
        drift = drifts.decide(kind, observed, pods, found)
    else:
        drift, extras = resubmit.decide(kind, observed, memory, pods, found, extras)

    clocks = Since.of(observed.resource)
    clocks = since.with_drift(clocks, observed, pods, drift.drift, drift.stale_pod) if drift else clocks
    clocks = since.with_readiness(clocks, observed, pods, health.readiness.state) if health else clocks
    state = verdict.state(observed, pods, drift, health, extras)
    if memory.aside is not None and drift and {APPROVE, Rollout.key}.intersection(drift.to_remove):
        state = state.but(number=observed.state.number)  # They count as used until a verdict can remove them.
    steps = (*(drift.steps if drift else ()), *extras.steps)
    actions = [step.action for step in steps if step.action.verb]
    actions += drift.actions if drift else ()
    release = Action(verb="release", target=f"{kind.type.kind}/{observed.ref.name}")
    if extras.release and release not in actions:
        actions.append(release)
    advice = kind.advice(resource, drift.drift.fields) if drift and drift.drift and not drift.drift.failed else ""
    said = (
        state.readiness
        if health and (health.readiness.state != "Ready" or observed.faults or not (drift and drift.drift))
        else ""
    )
    result = result_for(observed.ref, resource).but(
        drift=drift.drift.but(since=clocks.drift) if drift and drift.drift else None,
        readiness=_readiness(health, extras, clocks) if health else None,
        actions=tuple(actions),
        message=joined(state.drift if drift else "", drift.remark if drift else "", advice, said, *extras.remarks),
        skipped=extras.skipped or None,
    )
    deadlines = (drift and drift.look_again, health and health.look_again, extras.look_again)
    notes = (
        [extras.release] if extras.release else _notes(kind, observed, resource, memory, state, clocks, drift, health)
    )
    return Plan(
        result,
        steps,
        drift.record if drift else None,
        drift.account if drift else None,
        tuple(filter(None, notes)),
        extras.continues,
        uid(pods.live) if pods.live else "",
        min((each for each in deadlines if each and each > observed.now), default=None),
    )


def _readiness(health: Health, extras: Extras, clocks: Since) -> Readiness:
    reason = extras.reason or health.readiness.reason
    return health.readiness.but(reason=reason, since=clocks.readiness, passing=extras.passing)


def _recalled(kind: Kind, observed: Observation) -> tuple[Observation, Memory]:
    memory = kind.recall(observed)
    notes = {**memory.kept_aside, **memory.own}
    return replace(observed, resource=with_annotations(observed.resource, notes)) if notes else observed, memory


def where_to_look(observed: Observation) -> str:
    """For `explain`: a pod that shows why it isn't ready, and the deadline. `decide` must have had its answers."""
    kind = KINDS[observed.ref.kind]
    if terminating(observed.resource) or kind.malformed(observed.resource):
        return ""
    observed = _recalled(kind, observed)[0]
    return readiness.decide(kind, observed, kind.pods(observed)).pointer


def _unreadable(kind: Kind, observed: Observation, message: str) -> Plan:
    drift = drifts.unreadable(kind, observed, joined(message))
    state = observed.state.but(drift=drift.message, readiness="", pod="", **verdict.of_restart(drift))
    clocks = Since(uid=observed.uid, drift=since.began(observed, "Stuck") or observed.now, about="Stuck")
    notes = verdict.notes(observed, state, clocks, drift, None) | {READINESS: None}
    writes = not observed.policy.is_off and kind.always_writable
    note = (
        verdict.annotated(kind, observed.resource, Memory(), notes, list(verdict.events(observed, state, drift, None)))
        if writes
        else None
    )
    found = drift.drift and drift.drift.but(since=clocks.drift)
    result = result_for(observed.ref, observed.resource).but(drift=found, message=drift.message, actions=drift.actions)
    return Plan(result, record=drift.record, account=drift.account, notes=(note,) if note else ())


def _notes(
    kind: Kind,
    observed: Observation,
    resource: Obj,
    memory: Memory,
    state: State,
    clocks: Since,
    drift: DriftPlan | None,
    health: Health | None,
) -> list[Note | None]:
    """The verdict goes before the stamp: its write proves that the spec is still the one that the pod was judged by."""
    if observed.policy.is_off:
        # A restart that began before is seen through, or it would never free its slot.
        begun = drift and drift.restart and drift.restart.phase is not Phase.ENDED
        return [verdict.annotated(kind, resource, Memory(), verdict.removals(drift), ())] if drift and begun else []
    if isinstance(kind, Restartable) and kind.pooled(resource):
        return [drift.stamp if drift else None]
    notes = verdict.notes(observed, state, clocks, drift, health) if drift or health else {}
    raised = list(verdict.events(observed, state, drift, health))
    return [
        verdict.annotated(kind, resource, memory, notes, raised),
        verdict.conditions(kind, observed, drift, health),
        drift.stamp if drift else None,
    ]

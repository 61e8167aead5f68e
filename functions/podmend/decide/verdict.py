"""Publishes what the jobs found: as annotations, conditions and Events, and only where something has changed."""

from collections.abc import Iterator, Sequence

from podmend.decide.progress import restart as restarts
from podmend.decide.progress.outcome import DriftPlan
from podmend.decide.readiness import Health
from podmend.kinds.kind import Extras, Kind, Memory, Pods
from podmend.model.access import Patchable
from podmend.model.objects import Obj, annotations, condition, dig, format_time, uid, with_annotations
from podmend.model.observation import Observation
from podmend.model.plan import Event, Note, Patch, PutLease, annotate
from podmend.model.reasons import Reason
from podmend.model.stored import (
    DRIFT,
    MESSAGE,
    OBSERVED_GENERATION,
    PROGRESS,
    READINESS,
    Aside,
    Since,
    Stage,
    State,
    Trouble,
)
from podmend.model.text import joined

UP_TO_DATE = "podmend.dev/UpToDate"
PODS_READY = "podmend.dev/PodsReady"
_HEALTHY = {"UpToDate", "Ready", "Waiting", "Inactive"}
_ALARMING = {"Stuck", "TimedOut", "Unknown"}
Notes = dict[str, str | None]


def state(observed: Observation, pods: Pods, drift: DriftPlan | None, health: Health | None, extras: Extras) -> State:
    """A part that is None is another target's job, and stays as it is stored."""
    changes = dict(extras.state)
    fault = observed.faults[0] if observed.faults else ""
    if drift:
        changes |= of_restart(drift) | {"drift": joined(drift.message)}
        if observed.counted:
            changes["pod"] = uid(pods.live) if pods.live else ""
        if drift.drift and drift.drift.reason is Reason.POLICY:
            fault = ""  # The hold has named it.
        elif not health:
            changes["drift"] = joined(drift.message, fault)
    if health:
        changes["readiness"] = joined(health.message, extras.message, fault) if observed.counted else health.message
        changes |= {"attempt": health.attempt, "was_ready": health.was_ready, "since": health.since}
    return observed.state.but(**changes)


def of_restart(drift: DriftPlan) -> dict[str, object]:
    """The part of the state that tells whether the record and the budget need a look."""
    changes: dict[str, object] = {"restart": "" if drift.waits_for is None else "waiting"}
    if restart := drift.restart:
        changes |= {"stage": restarts.stage(restart), "number": restart.number}
        changes |= {"warned": restart.number} if drift.failure else {}
    return changes


def removals(drift: DriftPlan) -> Notes:
    """The record is written before the verdict, so it then has all that an earlier release kept on the resource."""
    return dict.fromkeys((*drift.to_remove, PROGRESS) if drift.restart else drift.to_remove)


def notes(observed: Observation, new: State, clocks: Since, drift: DriftPlan | None, health: Health | None) -> Notes:
    found: Notes = {MESSAGE: joined(new.drift, new.readiness), State.key: new.dump()}
    found[Since.key] = clocks.dump() if clocks.drift or clocks.readiness else None
    if drift:
        found |= {DRIFT: drift.drift.state if drift.drift else None} | removals(drift)
    if health:
        troubled = health.trouble.warned or health.trouble.executor
        found |= {READINESS: health.readiness.state, Trouble.key: health.trouble.dump() if troubled else None}
    # Where another target judges drift, the generation is its to move: a stale UpToDate must not look current.
    if drift or observed.stored(DRIFT) is None:
        found[OBSERVED_GENERATION] = str(observed.generation)
    return found


def events(observed: Observation, new: State, drift: DriftPlan | None, health: Health | None) -> Iterator[Event]:
    """One for each change of state. A restart has its own: Evicted, then Ready or one Warning."""
    told = set() if new.stage is Stage.NONE else {"Restarting", "UpToDate", "Waiting"}
    if new.stage is Stage.FAILED:
        told = {"Stuck", "TimedOut", "Waiting", "Ready"}
    if drift and drift.failure:
        yield drift.failure
    if health and health.warning and new.stage is not Stage.FAILED:
        told.add("Waiting")
        yield health.warning
    changes = (
        (DRIFT, drift and drift.drift and drift.drift.state, new.drift),
        (READINESS, health and health.readiness.state, new.readiness),
    )
    for key, value, message in changes:
        first_and_healthy = observed.stored(key) is None and value in _HEALTHY
        if value and value != observed.stored(key) and value not in told and not first_and_healthy:
            yield Event(value, message or joined(new.drift, new.readiness), warning=value in _ALARMING)


def annotated(kind: Kind, resource: Obj, memory: Memory, wanted: Notes, raised: Sequence[Event]) -> Note | None:
    """Writes the annotations to the resource or, while that must not be written, to the Lease that stands in for it."""
    wanted = {**memory.kept_aside, **wanted, **memory.own}
    if memory.aside is None:
        changes = {key: text for key, text in wanted.items() if annotations(resource).get(key) != text}
        return Patch.of(kind.type, resource, annotate(changes), *raised) if changes else None
    aside = Aside(base=Aside.base_of(resource), notes=wanted)
    if aside == Aside.read(memory.aside):
        return None
    return PutLease(with_annotations(memory.aside, {Aside.key: aside.dump()}), tuple(raised))


def _condition(observed: Observation, type_: str, holds: bool | None, reason: str, message: str) -> Obj:
    status, old = "Unknown" if holds is None else str(holds), condition(observed.resource, type_)
    changed_at = old.get("lastTransitionTime") if old.get("status") == status else None
    return {
        "type": type_,
        "status": status,
        "reason": reason,
        "message": joined(message),
        "observedGeneration": observed.generation,
        "lastTransitionTime": changed_at or format_time(observed.now),
    }


def conditions(kind: Kind, observed: Observation, drift: DriftPlan | None, health: Health | None) -> Patch | None:
    if not any(isinstance(write, Patchable) and write.conditions for write in kind.writes):
        return None
    ours = []
    if drift and drift.drift:
        found = drift.drift.state
        ours.append(
            _condition(observed, UP_TO_DATE, None if found == "Unknown" else found == "UpToDate", found, drift.message)
        )
    if health:
        ready = health.readiness.state
        ours.append(_condition(observed, PODS_READY, ready == "Ready", ready, health.message))
    stored = dig(observed.resource, "status", "conditions") or []
    if all(each in stored for each in ours):
        return None
    merged = {each.get("type"): each for each in (*stored, *ours)}
    return Patch.of(kind.type, observed.resource, {"status": {"conditions": [*merged.values()]}}, subresource="status")

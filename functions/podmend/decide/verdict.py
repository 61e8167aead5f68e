"""Turns outcomes into the writes that publish them: annotations, conditions and Events, only where they changed."""

from podmend.decide.drift import DriftOutcome
from podmend.decide.readiness import ReadinessOutcome
from podmend.model.decision import Notice, Patch, annotate
from podmend.model.objects import Obj, annotations, condition, dig, format_time
from podmend.model.observation import Observation
from podmend.model.stored import DRIFT, MESSAGE, OBSERVED_GENERATION, READINESS, State

UP_TO_DATE = "podmend.dev/UpToDate"
PODS_READY = "podmend.dev/PodsReady"
KEYS = (DRIFT, READINESS, MESSAGE, OBSERVED_GENERATION, State.key)
_HEALTHY = {"UpToDate", "Ready", "Waiting", "Inactive"}
_ALARMING = {"Stuck", "TimedOut", "Unknown"}


def joined(*parts: str) -> str:
    return "; ".join(filter(None, parts))


def annotated(seen: Observation, state: State, states: dict[str, str]) -> Patch | None:
    stored = annotations(seen.resource)
    wanted = states | {MESSAGE: joined(state.drift, state.readiness), State.key: state.dump()}
    # Where another target judges drift, the generation is its to move: a stale UpToDate must not look current.
    if DRIFT in states or DRIFT not in stored:
        wanted[OBSERVED_GENERATION] = str(seen.generation)
    if wanted.items() <= stored.items():
        return None
    messages = {DRIFT: state.drift, READINESS: state.readiness}
    notices = [
        Notice(value, messages[key] or wanted[MESSAGE], warning=value in _ALARMING)
        for key, value in states.items()
        if stored.get(key) != value
        and not (key not in stored and value in _HEALTHY)
        and not (value == "Restarting" and state.restart == "flying")  # The eviction had its own Event.
    ]
    return Patch.of(seen.ref.type, seen.resource, annotate(dict(wanted)), *notices)


def _condition(seen: Observation, type_: str, holds: bool | None, reason: str, message: str) -> Obj:
    status, old = "Unknown" if holds is None else str(holds), condition(seen.resource, type_)
    changed_at = old["lastTransitionTime"] if old.get("status") == status else format_time(seen.now)
    return {
        "type": type_,
        "status": status,
        "reason": reason,
        "message": message,
        "observedGeneration": seen.generation,
        "lastTransitionTime": changed_at,
    }


def conditions(seen: Observation, drift: DriftOutcome | None, readiness: ReadinessOutcome | None) -> Patch | None:
    ours = []
    if drift:
        state = drift.drift.state
        holds = None if state == "Unknown" else state == "UpToDate"
        ours.append(_condition(seen, UP_TO_DATE, holds, state, drift.message))
    if readiness:
        ready = readiness.readiness.state
        ours.append(_condition(seen, PODS_READY, ready == "Ready", ready, readiness.message))
    stored = dig(seen.resource, "status", "conditions") or []
    if all(each in stored for each in ours):
        return None
    merged = {each["type"]: each for each in (*stored, *ours)}
    return Patch.of(seen.ref.type, seen.resource, {"status": {"conditions": [*merged.values()]}}, subresource="status")

"""Since when a pod has been stale, or a resource unready."""

from datetime import datetime

from podmend.kinds.kind import Pods
from podmend.model.objects import condition, created, last_written, parse_time
from podmend.model.observation import Observation
from podmend.model.report import Drift
from podmend.model.stored import DRIFT, READINESS, Cause, Since

_UNREADY = ("Waiting", "TimedOut")


def began(observed: Observation, about: str) -> datetime | None:
    """By the stored clock. An earlier release may have found the pod current since, and left that clock behind."""
    stored = Since.of(observed.resource)
    counts = stored.about == about and observed.stored(DRIFT) != "UpToDate"
    return min(stored.drift, observed.now) if counts and stored.drift else None


def commit_of(observed: Observation, revision: str) -> str:
    stored = Since.of(observed.resource)
    return (stored.commit if stored.revision == revision else "") or observed.commit


def with_drift(clocks: Since, observed: Observation, pods: Pods, drift: Drift | None, stale_pod: str) -> Since:
    if drift is None or drift.state == "UpToDate":
        return Since(uid=observed.uid, readiness=clocks.readiness) if clocks.about else clocks
    about = stale_pod or drift.state
    commit = commit_of(observed, drift.hash) if stale_pod and drift.hash else ""
    return clocks.but(
        drift=began(observed, about) or _edited(observed, pods, drift) or observed.now,
        about=about,
        reason=drift.reason or "",
        hold=drift.holds[0] if drift.holds else "",
        other_reasons=drift.other_reasons or (),
        revision=drift.hash if drift.pending else "",
        change=drift.change or "",
        commit=commit,
    )


def _edited(observed: Observation, pods: Pods, drift: Drift) -> datetime | None:
    """A plan's estimate where no clock is stored. It can be too early, so no decision goes by it."""
    if not (observed.planning and pods.live and drift.causes == (Cause.SPEC,)):
        return None
    written = last_written(observed.resource, "spec")
    return written and max(written, created(pods.live))


def with_readiness(clocks: Since, observed: Observation, pods: Pods, state: str) -> Since:
    if state not in _UNREADY:
        return clocks.but(readiness=None) if clocks.readiness else clocks
    stored = clocks.readiness if observed.stored(READINESS) in _UNREADY else None
    ready = condition(pods.live or {}, "Ready")
    by_kubelet = parse_time(ready.get("lastTransitionTime")) if ready.get("status") == "False" else None
    return clocks.but(readiness=min(stored or by_kubelet or observed.now, observed.now))

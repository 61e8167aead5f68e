"""Since when a pod has been stale, or a resource unready."""

from datetime import datetime

from podmend.kinds.kind import Pods
from podmend.model.objects import condition, created, last_written, parse_time
from podmend.model.observation import Observation
from podmend.model.report import Drift
from podmend.model.stored import DRIFT, READINESS, Cause, Since

_UNREADY = ("Waiting", "TimedOut")


def began(seen: Observation, about: str) -> datetime | None:
    """By the stored clock. An earlier release may have found the pod current since, and left that clock behind."""
    stored = Since.of(seen.resource)
    counts = stored.about == about and seen.stored(DRIFT) != "UpToDate"
    return min(stored.drift, seen.now) if counts and stored.drift else None


def commit_of(seen: Observation, revision: str) -> str:
    stored = Since.of(seen.resource)
    return (stored.commit if stored.revision == revision else "") or seen.commit


def with_drift(clocks: Since, seen: Observation, pods: Pods, drift: Drift | None, stale_pod: str) -> Since:
    if drift is None or drift.state == "UpToDate":
        return Since(uid=seen.uid, readiness=clocks.readiness) if clocks.about else clocks
    about = stale_pod or drift.state
    commit = commit_of(seen, drift.hash) if stale_pod and drift.hash else ""
    return clocks.but(
        drift=began(seen, about) or _edited(seen, pods, drift) or seen.now,
        about=about,
        reason=drift.reason or "",
        hold=drift.hold,
        revision=drift.hash if commit else "",
        commit=commit,
    )


def _edited(seen: Observation, pods: Pods, drift: Drift) -> datetime | None:
    """A plan's estimate where no clock is stored. It can be too early, so no decision goes by it."""
    if not (seen.planning and pods.live and drift.causes == (Cause.SPEC,)):
        return None
    written = last_written(seen.resource, "spec")
    return written and max(written, created(pods.live))


def with_readiness(clocks: Since, seen: Observation, pods: Pods, state: str) -> Since:
    if state not in _UNREADY:
        return clocks.but(readiness=None) if clocks.readiness else clocks
    stored = clocks.readiness if seen.stored(READINESS) in _UNREADY else None
    ready = condition(pods.live or {}, "Ready")
    by_kubelet = parse_time(ready.get("lastTransitionTime")) if ready.get("status") == "False" else None
    return clocks.but(readiness=min(stored or by_kubelet or seen.now, seen.now))

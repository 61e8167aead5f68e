"""The few facts of a live pod that a decision needs from parts which a sweep doesn't keep."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from podmend.model.objects import Obj, container_statuses, created, dig, parse_time, phase
from podmend.podspec import ownership, references
from podmend.podspec.leaves import Path


class Brief(NamedTuple):
    starts: dict[str, datetime]
    """When each container that has run last started."""
    set_images: dict[Path, str]
    """The images that someone has set since the pod was made."""
    volume_claims: tuple[str, ...]
    grace: int


def brief(pod: Obj) -> Brief:
    """A sweep keeps it under `brief`, in place of the spec."""
    kept: Brief | None = pod.get("brief")
    if kept:
        return kept
    spec = pod.get("spec") or {}
    claims = tuple(references.volume_claims(spec))
    return Brief(_starts(pod), ownership.set_images(pod), claims, spec.get("terminationGracePeriodSeconds") or 0)


def _starts(pod: Obj) -> dict[str, datetime]:
    found = {}
    for status in container_statuses(pod):
        for path in (("state", "running"), ("state", "terminated"), ("lastState", "terminated")):
            run = dig(status, *path)
            if run is not None:
                found[status["name"]] = parse_time(run.get("startedAt")) or created(pod)
                break
    return found


def started(pod: Obj, containers: Collection[str]) -> datetime | None:
    """When the first of these containers started. None while they have yet to."""
    times = [time for container, time in brief(pod).starts.items() if container in containers]
    if times:
        return min(times)
    return None if phase(pod) == "Pending" else created(pod)

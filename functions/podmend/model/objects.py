"""Kubernetes objects stay plain JSON: typed models are slow and drop the fields they don't know."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

Obj = dict[str, Any]


def dig(value: Any, *path: str) -> Any:
    """The value at `path`, or None where the path leaves the objects."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def name(obj: Obj) -> str:
    return str(obj["metadata"]["name"])


def uid(obj: Obj) -> str:
    return str(obj["metadata"].get("uid", ""))


def generation(obj: Obj) -> int:
    return int(obj["metadata"].get("generation", 1))


def annotations(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def labels(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def owners(obj: Obj) -> list[Obj]:
    return obj["metadata"].get("ownerReferences") or []


def owned_by(obj: Obj, owner: Obj) -> bool:
    return any(reference.get("uid") == uid(owner) for reference in owners(obj))


def owner_reference(owner: Obj) -> Obj:
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name(owner), "uid": uid(owner)}


def terminating(obj: Obj) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def created(obj: Obj) -> datetime:
    return datetime.fromisoformat(obj["metadata"]["creationTimestamp"])


def condition(obj: Obj, type_: str) -> Obj:
    found: Iterable[Obj] = dig(obj, "status", "conditions") or ()
    return next((each for each in found if each.get("type") == type_), {})


def phase(pod: Obj) -> str:
    return dig(pod, "status", "phase") or "Pending"


def finished(pod: Obj) -> bool:
    return phase(pod) in ("Succeeded", "Failed")


def is_ready(pod: Obj) -> bool:
    return not terminating(pod) and not finished(pod) and condition(pod, "Ready").get("status") == "True"


def container_statuses(pod: Obj) -> list[Obj]:
    status = pod.get("status") or {}
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def with_annotations(obj: Obj, changes: Mapping[str, str | None]) -> Obj:
    """A copy, as a merge patch of these annotations would leave it."""
    merged = {key: text for key, text in {**annotations(obj), **changes}.items() if text is not None}
    return obj | {"metadata": obj["metadata"] | {"annotations": merged}}


def exit_of(pod: Obj, containers: tuple[str, ...]) -> Obj | None:
    """How the first of these containers ended, if it has."""
    statuses = dig(pod, "status", "containerStatuses") or ()
    ended: Obj | None = dig(
        next((each for each in statuses if each["name"] in containers), None), "state", "terminated"
    )
    return ended


def managers(obj: Obj, *path: str) -> list[Obj]:
    """The entries of `managedFields` that own the field at `path`."""
    keys = [f"f:{key}" for key in path]
    return [entry for entry in obj["metadata"].get("managedFields") or () if dig(entry, "fieldsV1", *keys) is not None]


def last_written(obj: Obj, *path: str) -> datetime | None:
    """When a manager of this field last set any field. A write that only removes fields leaves no trace."""
    return max(filter(None, (parse_time(entry.get("time")) for entry in managers(obj, *path))), default=None)


def last_applied(obj: Obj) -> Obj:
    """The spec and the annotations of the latest client-side apply."""
    try:
        before = json.loads(annotations(obj)["kubectl.kubernetes.io/last-applied-configuration"])
        return {"spec": dict(before["spec"]), "annotations": dict(annotations(before))}
    except (KeyError, ValueError, TypeError, AttributeError, RecursionError):
        return {"spec": {}, "annotations": {}}


def selects(selector: Obj | None, found: dict[str, str]) -> bool:
    """Whether a LabelSelector matches. An absent one matches nothing, an empty one everything."""
    if selector is None:
        return False
    return (selector.get("matchLabels") or {}).items() <= found.items() and all(
        satisfies(term["operator"], found.get(term["key"]), term.get("values") or [])
        for term in selector.get("matchExpressions") or ()
    )


def satisfies(operator: str, value: str | None, values: list[str]) -> bool:
    answers = {"In": value in values, "NotIn": value not in values, "Exists": value is not None}
    return answers.get(operator, value is None)


def parse_time(text: object) -> datetime | None:
    try:
        moment = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return moment if moment.tzinfo else None


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

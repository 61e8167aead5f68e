"""Kubernetes objects stay plain JSON: typed models are slow and drop the fields they don't know."""

from collections.abc import Iterable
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


def managers(obj: Obj, *path: str) -> list[Obj]:
    """The entries of `managedFields` that own the field at `path`."""
    keys = [f"f:{key}" for key in path]
    return [entry for entry in obj["metadata"].get("managedFields") or () if dig(entry, "fieldsV1", *keys) is not None]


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

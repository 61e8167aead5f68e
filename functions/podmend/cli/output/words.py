"""Short words for what a report says."""

from datetime import datetime

from podmend.kinds.registry import kind_of
from podmend.model.report import Result


def name(result: Result) -> str:
    kind = kind_of(result.api_version, result.kind)
    return f"{kind.name if kind else result.kind.lower()}/{result.name}"


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def age(since: datetime | None, now: datetime) -> str:
    """As kubectl writes it: `45s`, `12m`, `3h`, `9d`."""
    if since is None:
        return ""
    seconds = max(int((now - since).total_seconds()), 0)
    units = ((86400, "d"), (3600, "h"), (60, "m"))
    return next((f"{seconds // size}{unit}" for size, unit in units if seconds >= 2 * size), f"{seconds}s")


def readiness(result: Result) -> str:
    found = result.readiness
    if found is None:
        return ""
    if found.required and found.state != "Inactive":
        return f"{found.state} {found.ready}/{found.required}"
    return found.state


def actions(result: Result) -> str:
    verbs = [f"{action.verb} (done)" if action.done else action.verb for action in result.actions]
    return ", ".join(f"{verb} x{verbs.count(verb)}" if verbs.count(verb) > 1 else verb for verb in dict.fromkeys(verbs))


def why(result: Result) -> str:
    return "; ".join(filter(None, (", ".join(result.fields or ()), result.message, result.error)))


def reason(result: Result) -> str:
    return next((str(part.reason) for part in (result.drift, result.readiness) if part and part.reason), "")


def since(result: Result) -> datetime | None:
    return min((part.since for part in (result.drift, result.readiness) if part and part.since), default=None)

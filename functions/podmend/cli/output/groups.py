"""Sums up `diff`'s report: identical changes become one row, and unchanged resources a number."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from podmend.manifests.report import DiffReport, Result, Unread

_WORDS = {
    "restart": "to restart",
    "resubmit": "to resubmit",
    "deleted": "to delete",
    "stopped": "to stop",
    "created": "to create",
}


def change(result: Result) -> str:
    if result.pod_ends and result.change == "none":
        return "stopped"
    return result.change or "none"


def changes(results: Iterable[Result]) -> list[list[Result]]:
    """The most disruptive first, then the largest."""
    groups = defaultdict(list)
    for each in results:
        if each.change != "none" or each.fields or each.warnings or each.message:
            groups[each.change, each.api_version, each.kind, each.fields, each.message, each.warnings].append(each)
    order = [*_WORDS, "none"]
    return sorted(groups.values(), key=lambda group: (order.index(change(group[0])), -len(group)))


def by_reason(entries: Iterable[Unread]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for each in entries:
        groups[each.reason].append(each.path)
    return groups


def skipped_only(report: DiffReport) -> list[Unread]:
    """Without those that `unread` already explains."""
    explained = {each.reason for each in report.unread}
    return [each for each in report.skipped if each.reason not in explained]


def first(names: Sequence[str], most: int = 3) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def totals(report: DiffReport, *, everything: bool) -> str:
    """It says that nothing restarts only if every changed file was read."""
    counts = Counter(map(change, report.results))
    parts = [f"{counts[name]:,} {words}" for name, words in _WORDS.items() if counts[name]]
    if not any(each.disruptive for each in report.results):
        parts.insert(0, "no restart found" if report.unread else "nothing restarts")
    if everything and counts["none"]:
        parts.append(f"{counts['none']:,} unaffected")
    if unread := len(report.unread):
        parts.append(f"{unread:,} changed {'file' if unread == 1 else 'files'} unread")
    if everything and report.skipped:
        parts.append(f"{len(report.skipped):,} skipped")
    return ", ".join(parts)

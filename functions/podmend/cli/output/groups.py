"""Sums up `diff`'s report: identical changes become one row, and unchanged resources a number."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from podmend.manifests.diff import DISRUPTIVE
from podmend.manifests.report import DiffReport, Unread
from podmend.model.report import Result

_WORDS = {"restart": "to restart", "resubmit": "to resubmit", "deleted": "to delete", "created": "to create"}


def changes(results: Iterable[Result]) -> list[list[Result]]:
    """The most disruptive first, then the largest."""
    groups = defaultdict(list)
    for each in results:
        if each.change != "none" or each.fields or each.warnings or each.message:
            groups[each.change, each.api_version, each.kind, each.fields, each.message, each.warnings].append(each)
    order = [*_WORDS, "none"]
    return sorted(groups.values(), key=lambda group: (order.index(group[0].change or "none"), -len(group)))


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
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def totals(report: DiffReport, *, everything: bool) -> str:
    """It says that nothing restarts only if every changed file was read."""
    counts = Counter[str](each.change or "none" for each in report.results)
    parts = [f"{counts[change]:,} {words}" for change, words in _WORDS.items() if counts[change]]
    if not any(counts[change] for change in DISRUPTIVE):
        parts.insert(0, "no restart found" if report.unread else "nothing restarts")
    if everything and counts["none"]:
        parts.append(f"{counts['none']:,} unaffected")
    if unread := len(report.unread):
        parts.append(f"{unread:,} changed {'file' if unread == 1 else 'files'} unread")
    if everything and report.skipped:
        parts.append(f"{len(report.skipped):,} skipped")
    return ", ".join(parts)

"""A report as a pull request's comment, in Markdown."""

import re
from collections.abc import Sequence
from itertools import accumulate

from podmend.cli.output import groups
from podmend.manifests.report import DiffReport, Result, Unread
from podmend.model.text import printable

_CHANGES_LIMIT, _FILES_LIMIT, _NOTES_LIMIT = 40_000, 10_000, 3_000
"""Bytes for each table. GitHub refuses a comment of more than 65,536 characters."""


def _code(text: str) -> str:
    """A code span, in which nothing is a link, a mention or HTML."""
    text = printable(text[:300])
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    # A table is split at its pipes first. Renderers disagree on a backslash before an escaped one.
    return fence + padding + re.sub(r"\\(?=\|)", r"\\ ", text).replace("|", "\\|") + padding + fence


def _row(group: Sequence[Result]) -> str:
    result = group[0]
    names = [
        _code(f"{each.namespace}/{each.name}") + (f" in {_code(each.unit)}" if each.unit else "") for each in group
    ]
    details = [groups.first([_code(field) for field in result.fields], 10)] if result.fields else []
    details += [f"Warning: {_code(warning)}" for warning in (result.warnings or ())[:10]]
    if result.message:
        details.append(_code(result.message))
    change = groups.change(result)
    if result.disruptive or change == "deleted":
        change = f"**{change}**"
    kind = f"{result.kind} ({len(group):,})" if len(group) > 1 else result.kind
    return f"| {change} | {kind} | {groups.first(names)} | {', '.join(details)} |"


def _table(headers: Sequence[str], rows: Sequence[str], limit: int) -> str:
    sizes = accumulate(len(row.encode()) + 1 for row in rows)
    kept = [row for row, size in zip(rows, sizes, strict=True) if size <= limit]
    lines = [f"| {' | '.join(headers)} |", "| --- " * len(headers) + "|", *kept]
    if len(kept) < len(rows):
        lines += ["", f"{len(rows) - len(kept):,} more rows don't fit in a comment."]
    return "\n".join(lines) if rows else ""


def _files(title: str, entries: Sequence[Unread]) -> str:
    grouped = groups.by_reason(entries).items()
    rows = [f"| {groups.first(list(map(_code, paths)), 20)} | {_code(reason)} |" for reason, paths in grouped]
    return _table((title, "Why"), rows, _FILES_LIMIT)


def markdown(report: DiffReport) -> str:
    rows = list(map(_row, groups.changes(report.results)))
    skipped = _files("Skipped", groups.skipped_only(report))
    blocks = (
        f"### podmend: {groups.totals(report, everything=False)}",
        _table(("Change", "Kind", "Resource", "Fields and warnings"), rows, _CHANGES_LIMIT),
        _files("Unread", report.unread),
        _table(("Note",), [f"| {_code(each)} |" for each in report.notes or ()], _NOTES_LIMIT),
        skipped and f"<details><summary>Skipped</summary>\n\n{skipped}\n\n</details>",
        f"Total: {groups.totals(report, everything=True)}.",
    )
    return "\n\n".join(filter(None, blocks))

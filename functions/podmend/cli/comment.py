"""A report as a pull request's comment, in Markdown."""

import re
from collections.abc import Sequence

from podmend.model.report import Result
from podmend.model.text import printable

_MARKDOWN_LIMIT = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""


def _code(text: str) -> str:
    """A code span, in which nothing is a link, a mention or HTML."""
    text = printable(text[:300])
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    # A table is split at its pipes first. Renderers disagree on a backslash before an escaped one.
    return fence + padding + re.sub(r"\\(?=\|)", r"\\ ", text).replace("|", "\\|") + padding + fence


def markdown(results: Sequence[Result]) -> str:
    counts = {change: sum(each.change == change for each in results) for change in ("restart", "resubmit", "deleted")}
    words = {"restart": "to restart", "resubmit": "to resubmit", "deleted": "to delete"}
    summary = ", ".join(f"{count} {words[change]}" for change, count in counts.items() if count) or "nothing restarts"
    shown = [each for each in results if each.change != "none" or each.warnings or each.fields]
    lines = [f"### podmend: {summary}", ""]
    if shown:
        lines += ["| Change | Kind | Resource | Fields and warnings |", "| --- | --- | --- | --- |"]
    size = 0
    for index, result in enumerate(sorted(shown, key=lambda each: each.change not in counts)):
        fields = result.fields or ()
        details = [_code(field) for field in fields[:10]] + [f"and {len(fields) - 10} more"] * (len(fields) > 10)
        details += [f"Warning: {_code(warning)}" for warning in (result.warnings or ())[:10]]
        details += [_code(result.message)] * bool(result.message)
        change = f"**{result.change}**" if result.change in counts else result.change
        line = f"| {change} | {result.kind} | {_code(f'{result.namespace}/{result.name}')} | {', '.join(details)} |"
        if (size := size + len(line) + 1) > _MARKDOWN_LIMIT:
            lines += ["", f"{len(shown) - index} more don't fit in a comment."]
            break
        lines.append(line)
    unaffected = len(results) - len(shown)
    return "\n".join(lines + ["", f"Unaffected: {unaffected}."] * bool(unaffected)).replace("\n\n\n", "\n\n")

"""Prints reports. Names and messages come from users, so they stay text in a terminal."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import yaml
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from podmend.cli.output import layout, words
from podmend.model.objects import Obj, format_time
from podmend.model.report import Report, Result
from podmend.model.text import printable


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def say(text: str) -> None:
    """A note that a terminal breaks between words."""
    console, body = Console(stderr=True), text.lstrip()
    for line in layout.wrapped(body, console.width if console.is_terminal else layout.UNLIMITED, len(text) - len(body)):
        note(line.plain)


def lines(found: Iterable[Text]) -> None:
    console = Console(highlight=False)
    for line in found:
        console.print(line, soft_wrap=True)


def table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines([Text("\n").join(layout.lines(headers, rows, layout.width()))])


def as_data(body: Obj, output: str) -> str:
    return json.dumps(body, indent=2) if output == "json" else yaml.safe_dump(body, sort_keys=False).rstrip()


def data(body: Obj, output: str) -> None:
    print(as_data(body, output))


def rows(results: Sequence[Result], *, wide: bool = False) -> None:
    found = []
    for result in results:
        drift, since = result.drift, words.since(result)
        states = (result.change or "", drift.state if drift else "", words.readiness(result), words.actions(result))
        details = (words.reason(result), format_time(since) if since else "", (drift and drift.hash) or "")
        found.append(
            (
                result.namespace,
                words.name(result),
                result.claim or "",
                *states,
                *(details if wide else ("",) * 3),
                words.why(result),
            )
        )
    table(
        (
            "NAMESPACE",
            "RESOURCE",
            "CLAIM",
            "CHANGE",
            "DRIFT",
            "READINESS",
            "ACTION",
            "REASON",
            "SINCE",
            "REVISION",
            "WHY",
        ),
        found,
    )


def report(found: Report, output: str, nothing: str = "No resources found.") -> None:
    if output in ("json", "yaml"):
        data(found.as_json(), output)
    elif found.results:
        rows(found.results, wide=output == "wide")
    footnotes(found, nothing)


def footnotes(found: Report, nothing: str = "No resources found.") -> None:
    if nothing and not found.results and not found.errors:
        note(nothing)
    for result in found.results:
        for warning in result.warnings or ():
            note(f"Warning: {words.name(result)}: {warning}")
    for skipped in dict.fromkeys(each for result in found.results for each in result.skipped or ()):
        note(f"Skipped {skipped}")
    for error in found.errors or ():
        note(f"podmend: {error}")


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, in a terminal only. It leaves no trace."""
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)

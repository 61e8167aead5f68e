"""Prints reports. Names and messages come from users, so they stay text in a terminal."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import yaml
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from podmend.kinds.registry import kind_of
from podmend.model.objects import Obj
from podmend.model.report import Report, Result
from podmend.model.text import printable

_COLOURS = {
    **dict.fromkeys(("UpToDate", "Ready", "none"), "green"),
    **dict.fromkeys(("Drifted", "Held", "Restarting", "Waiting", "Unknown", "restart", "resubmit"), "yellow"),
    **dict.fromkeys(("Stuck", "TimedOut", "deleted"), "red"),
}


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def table(headers: Sequence[str], rows: Sequence[Sequence[str]], console: Console | None = None) -> None:
    """In a pipe each row is one line. Columns with nothing in them are left out."""
    console = console or Console(width=None if sys.stdout.isatty() else 1_000_000)
    used = [index for index in range(len(headers)) if any(row[index] for row in rows)]
    grid = Table(box=None, pad_edge=False)
    cells = [[printable(row[index]) or "-" for index in used] for row in rows]
    fixed = sum(max(len(headers[i]), *(len(row[n]) for row in cells)) + 2 for n, i in enumerate(used[:-1]))
    for index in used:
        grid.add_column(headers[index], overflow="fold", no_wrap=index != used[-1] and fixed + 24 <= console.width)
    for row in cells:
        grid.add_row(*(Text(cell, _COLOURS.get(cell.partition(" ")[0], "")) for cell in row))
    with console.capture() as captured:
        console.print(grid)
    console.file.write(re.sub(r" +$", "", captured.get(), flags=re.MULTILINE))


def data(body: Obj, output: str) -> None:
    print(json.dumps(body, indent=2) if output == "json" else yaml.safe_dump(body, sort_keys=False).rstrip())


def _name(result: Result) -> str:
    kind = kind_of(result.api_version, result.kind)
    return f"{kind.name if kind else result.kind.lower()}/{result.name}"


def _actions(result: Result) -> str:
    verbs = [f"{action.verb}{' (done)' * action.done}" for action in result.actions]
    return ", ".join(f"{verb} x{verbs.count(verb)}" if verbs.count(verb) > 1 else verb for verb in dict.fromkeys(verbs))


def rows(results: Sequence[Result], console: Console | None = None) -> None:
    lines = []
    for result in results:
        drift, readiness = result.drift, result.readiness
        counted = readiness and readiness.required and readiness.state != "Inactive"
        ready = readiness and readiness.state + (f" {readiness.ready}/{readiness.required}" if counted else "")
        why = "; ".join(filter(None, (", ".join(result.fields or ()), result.message, result.error)))
        states = (result.change or "", drift.state if drift else "", ready or "", _actions(result))
        lines.append((result.namespace, _name(result), *states, why))
    table(("NAMESPACE", "RESOURCE", "CHANGE", "DRIFT", "READINESS", "ACTION", "WHY"), lines, console)


def report(found: Report, output: str, nothing: str = "No resources found.") -> None:
    if output != "table":
        data(found.as_json(), output)
    elif found.results:
        rows(found.results)
    if not found.results and not found.errors:
        note(nothing)
    for result in found.results:
        for warning in result.warnings or ():
            note(f"Warning: {_name(result)}: {warning}")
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

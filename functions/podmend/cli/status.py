"""`status`: is anything wrong, and since when?"""

import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Annotated, get_args

import typer
from rich.console import Console
from rich.live import Live
from rich.text import Text

from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.output import layout, show
from podmend.cli.output.screen import TOTALS, Screen, needs_attention, states_of
from podmend.cli.session import Session, check_matched, check_namespace, sweep, where
from podmend.commands import changes
from podmend.decide.progress.changes import summary
from podmend.model.errors import BadInput, PodmendError
from podmend.model.reasons import DriftState
from podmend.model.report import ReadinessState, Report, Result
from podmend.model.text import printable
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.fleet.sweep import Sweep
from podmend.reconcile.run import Outcome

_STATES = {state: {state} for state in (*get_args(DriftState), *get_args(ReadinessState))} | TOTALS
_LINES_IN_A_PIPE = 40


def _wanted(text: str) -> set[str]:
    asked = [word.strip().lower() for word in text.split(",") if word.strip()]
    known = {word.lower(): states for word, states in _STATES.items()}
    if unknown := [word for word in asked if word not in known]:
        raise BadInput(f"{unknown[0]!r:.40} is not a state: use {', '.join(_STATES)}")
    return {state for word in asked for state in known[word]}


def status(
    targets: options.Targets = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date until Ctrl-C.")] = False,
    state: Annotated[str, typer.Option("--state", metavar="A,B", help="Only these, such as Stuck,Held.")] = "",
    everything: Annotated[bool, typer.Option("--all", help="List every resource, healthy ones too.")] = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit with 1 if any needs attention.")] = False,
    change: options.Change = None,
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Is anything wrong, and since when? It writes nothing."""
    states, session = _wanted(state), Session.open(kubeconfig, context, looking=True)
    scope = session.scope(targets, namespace, everywhere or bool(change and namespace is None), selector)
    lists_all = everything or bool(states or scope.is_by_name)

    def chosen(report: Report) -> tuple[Result, ...]:
        return tuple(each for each in report.results if not states or states & states_of(each))

    def screen(report: Report) -> Text:
        if output.is_data:
            return Text(show.as_data(report.but(results=chosen(report)).as_json(), output))
        listed = [each for each in chosen(report) if lists_all or needs_attention(each)]
        height = None if lists_all else Console().height - 3 if sys.stdout.isatty() else _LINES_IN_A_PIPE
        lines = Screen(report, listed, session.run.api.now, layout.width(), height, output is Format.wide).lines()
        if states and not listed:
            lines += [Text(), Text(f"None is {' or '.join(sorted(states))}.")]
        return Text("\n").join(lines)

    outcome = sweep(session.glancing(), scope, "Looking")
    if exit_code:
        check_matched(session.run, scope, outcome)
    else:
        check_namespace(session.run, scope, outcome)
    report = _report(session, scope, outcome, change)

    def look() -> Report:
        return _report(session, scope, Sweep(session.glancing(), scope).go(), change)

    if watch:
        with suppress(KeyboardInterrupt):
            _watch(look, report, screen, live=sys.stdout.isatty() and not output.is_data)
        return
    if report.results or output.is_data or (report.budget and report.budget.pauses):
        show.lines([screen(report)])
    show.footnotes(report, f"No resources found {where(session.run, scope)}.")
    if report.errors:
        raise typer.Exit(2)
    if exit_code and (session.lost or any(map(needs_attention, chosen(report)))):
        raise typer.Exit(1)


def _report(session: Session, scope: Scope, outcome: Outcome, change: str | None) -> Report:
    budgets = outcome.budgets or ()
    found = summary(outcome.results.values(), budgets, scope.namespaces, session.run.api.now)
    if change:
        chosen = changes.resources(change, outcome.results, budgets)
        outcome = replace(outcome, results={ref: each for ref, each in outcome.results.items() if ref in chosen})
    return session.report(outcome).but(changes=tuple(each for each in found if change in (None, each.id)))


def _watch(look: Callable[[], Report], report: Report, screen: Callable[[Report], Text], *, live: bool) -> None:
    """A terminal is redrawn. A pipe gets the whole status again whenever it has changed."""
    shown, took = None, 0.0
    with Live(auto_refresh=False) if live else nullcontext() as display:
        while True:
            if display:
                errors = (Text(f"\npodmend: {printable(error)}", "red") for error in (report.errors or ())[:2])
                display.update(Text.assemble(screen(report), *errors), refresh=True)
            elif report != shown:
                show.lines([screen(report), Text()])
                show.footnotes(report, "")
            time.sleep(max(1, 2 * took))  # A large fleet is looked at less often.
            shown, started = report, time.monotonic()
            try:
                report = look()
            except PodmendError as error:
                report = report.but(errors=(str(error),))
            took = time.monotonic() - started

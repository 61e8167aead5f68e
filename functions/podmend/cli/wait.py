"""`wait`: the gate for a pipeline. It only reads."""

from dataclasses import replace
from typing import Annotated

import typer

from podmend.argocd import tracking
from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.output import show
from podmend.cli.session import Session, check_found, check_matched, sweep, where
from podmend.commands import changes, follow
from podmend.model.errors import BadInput
from podmend.model.reference import checked_app


def wait(
    targets: options.Targets = None,
    app: options.App = "",
    change: options.Change = None,
    timeout: Annotated[str, typer.Option("--timeout", help="How long to wait, such as 90s or 1h30m.")] = "30m",
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Wait until each is on its current spec and ready. Exits 1 on a failure or at the timeout. It writes nothing."""
    seconds = options.seconds("--timeout", timeout)
    session = Session.open(kubeconfig, context, looking=True)
    scope = session.scope(targets, namespace, everywhere or bool((app or change) and namespace is None), selector)
    scope = replace(scope, accepts=tracking.scope_of(checked_app(app)).accepts) if app else scope
    scope = changes.narrowed(session.glancing(), scope, change)
    if scope.names:  # A slip in one name mustn't wait for the others.
        for error in sweep(session.glancing(), scope, "Looking").errors:
            if isinstance(error, BadInput):
                raise error
    ending = follow.until_settled(session.glancing, scope, seconds, follow.standing_for_a_reader, show.note)
    outcome = ending.outcome
    check_found(session.run, scope, outcome.results, outcome)
    check_matched(session.run, scope, outcome, app)
    if not (outcome.results or outcome.errors):
        raise BadInput(f"there is nothing to wait for {where(session.run, scope)}")
    report = outcome.report()
    shown = report.but(results=tuple(each.but(actions=()) for each in report.results))
    show.report(shown, output, "")
    for cause in ending.failures:
        if cause not in (report.errors or ()):
            show.note(f"podmend: {cause}")
    if report.errors:
        raise typer.Exit(2)
    raise typer.Exit(1 if ending.failures else 0)

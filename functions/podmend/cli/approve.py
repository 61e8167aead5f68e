"""`approve`: lets pending revisions through."""

import typer

from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.session import UNKNOWN_ACTION, Session, confirm, finish, sweep
from podmend.commands import ask, changes
from podmend.model.errors import PodmendError
from podmend.model.purpose import Purpose
from podmend.model.text import joined
from podmend.reconcile.run import Outcome


def approve(
    targets: options.Targets = None,
    change: options.Change = None,
    yes: options.Yes = False,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Let pending revisions through. They then restart in report mode, outside the window, or when Unknown."""
    session = Session.open(kubeconfig, context, looking=True)
    scope = session.scope(targets, namespace, everywhere or bool(change and namespace is None), selector)
    planned = sweep(session.run, changes.narrowed(session.glancing(), scope, change))
    run, outcome = session.run.to(Purpose.PLAN if dry_run else Purpose.ACT), Outcome(errors=planned.errors)
    pending = {ref: each for ref, each in planned.results.items() if each.drift and each.drift.pending}
    pending = {ref: each for ref, each in pending.items() if each.drift and change in (None, each.drift.change)}
    confirm([*pending.values()], f"Approve these {len(pending)} restarts?", yes=yes or not run.writes)
    for ref, result in pending.items():
        try:
            result = ask.approve(run, ref, result)
        except PodmendError as error:
            outcome.errors.append(error)
        else:
            outcome.results[ref] = result.but(message=joined(result.message, UNKNOWN_ACTION if session.skipped else ""))
    finish(outcome.report(), output, "No revision is pending.")
    raise typer.Exit(int(not all(each.actions for each in outcome.results.values())))

"""`approve`, `restart` and `release`: a person's word on single resources."""

import sys
from dataclasses import replace

import typer

from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.session import UNKNOWN_ACTION, Session, check_found, confirm, finish, sweep, where
from podmend.decide.plan import result_for
from podmend.model.errors import PodmendError
from podmend.model.observation import Release
from podmend.model.report import Action
from podmend.model.text import joined
from podmend.reconcile import ask, observe
from podmend.reconcile import release as releases
from podmend.reconcile.run import Outcome


def approve(
    targets: options.Targets = None,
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
    planned = sweep(session.run, session.scope(targets, namespace, everywhere, selector))
    run, outcome = replace(session.run, planning=dry_run), Outcome(errors=planned.errors)
    pending = {ref: each for ref, each in planned.results.items() if each.drift and each.drift.pending}
    confirm([*pending.values()], f"Approve these {len(pending)} restarts?", yes=yes or not run.writes)
    for ref, result in pending.items():
        try:
            result = ask.approve(run, ref, result)
        except PodmendError as error:
            outcome.errors.append(error)
        else:
            outcome.results[ref] = result.but(message=joined(result.message, UNKNOWN_ACTION * bool(session.skipped)))
    finish(outcome.report(), output, "No revision is pending.")
    raise typer.Exit(int(not all(each.actions for each in outcome.results.values())))


def restart(
    targets: options.Targets = None,
    yes: options.Yes = False,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Ask for one restart of each. It passes report mode and the window. Exits 1 if one can't be restarted."""
    session, outcome = Session.open(kubeconfig, context, looking=True), Outcome()
    run, scope = replace(session.run, planning=dry_run), session.scope(targets, namespace, everywhere, selector)
    found = [observed for ref, _ in scope.resources(run) if (observed := observe.observe(session.run, ref))]
    check_found(run, scope, (observed.ref for observed in found), outcome)
    for observed in found:
        if why := ask.why_no_restart(observed):
            outcome.results[observed.ref] = result_for(observed.ref, observed.resource).but(
                message=f"not restarted: {why}"
            )
    refused, chosen = bool(outcome.results), [observed for observed in found if observed.ref not in outcome.results]
    if not yes and run.writes and sys.stdin.isatty():
        previews = [ask.restart(replace(run, planning=True), observed) for observed in chosen]
        confirm(previews, f"Restart these {len(chosen)} resources?", yes=False)
    for observed in chosen:
        try:
            outcome.results[observed.ref] = ask.restart(run, observed)
        except PodmendError as error:
            outcome.errors.append(error)
    finish(outcome.report(), output, f"No resources found {where(run, scope)}.")
    raise typer.Exit(int(refused and (bool(scope.names) or not chosen)))


def release(
    targets: options.Targets = None,
    yes: options.Yes = False,
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Free the slots of failed replacements, and let a tripped breaker try again. It lifts no pause."""
    session = Session.open(kubeconfig, context)
    run = releases.releasing(session.run, Release.FAILED)
    planned = sweep(replace(run, planning=True), session.scope(targets, namespace, everywhere, selector))
    chosen = {ref: result for ref, result in planned.results.items() if releases.is_release(result)}
    confirm([*chosen.values()], f"Release these {len(chosen)} resources?", yes=yes or not run.writes)
    outcome = Outcome(errors=planned.errors)
    for ref, result in chosen.items():
        errors = releases.release(run, ref).errors
        outcome.errors += errors
        action = Action(verb="release", target=f"{result.kind}/{result.name}", done=run.writes and not errors)
        outcome.results[ref] = result_for(ref).but(
            api_version=result.api_version,
            actions=(action,),
            message="the restarts that waited for it go on" * action.done,
        )
    finish(outcome.report(), output, "No replacement has failed, and no breaker has tripped.")

"""`restart`: asks for one restart."""

import typer

from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.session import Session, check_found, confirm, finish, where
from podmend.commands import ask
from podmend.decide.plan import result_for
from podmend.kinds.registry import KINDS
from podmend.model.errors import PodmendError
from podmend.model.purpose import Purpose
from podmend.reconcile.resource import observe
from podmend.reconcile.run import Outcome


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
    run = session.run.to(Purpose.PLAN if dry_run else Purpose.ACT)
    scope = session.scope(targets, namespace, everywhere, selector)
    looks = (observe.observe(session.run, ref) for ref, _ in scope.resources(run))
    found = [observed for observed in looks if observed]
    check_found(run, scope, (observed.ref for observed in found), outcome)
    for observed in found:
        if why := ask.why_no_restart(run, observed):
            outcome.results[observed.ref] = result_for(observed.ref, observed.resource).but(
                message=f"not restarted: {why}"
            )
    chosen = [observed for observed in found if observed.ref not in outcome.results]
    if not yes and run.writes and len(chosen) > 1:
        # Only the first twenty are shown.
        batch_jobs_first = sorted(chosen, key=lambda each: not KINDS[each.ref.kind].is_batch_job(each.resource))
        previews = [ask.restart(run.to(Purpose.PLAN), observed) for observed in batch_jobs_first]
        confirm(previews, f"Restart these {len(chosen)} resources?", yes=False, needs_answer=not scope.is_by_name)
    for observed in chosen:
        try:
            outcome.results[observed.ref] = ask.restart(run, observed)
        except PodmendError as error:
            outcome.errors.append(error)
    finish(outcome.report(), output, f"No resources found {where(run, scope)}.")
    requested = [bool(each.actions) for each in outcome.results.values()]
    raise typer.Exit(int(not all(requested) and (scope.is_by_name or not any(requested))))

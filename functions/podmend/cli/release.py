"""`release`: gives up on failed restarts."""

from dataclasses import replace

from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.session import Session, confirm, finish, sweep
from podmend.commands import release as releases
from podmend.decide.plan import result_for
from podmend.model.observation import Release
from podmend.model.report import Action
from podmend.reconcile.run import Outcome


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

"""`release`: gives up on failed restarts."""

from typing import Annotated

import typer

from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.session import Session, check_found, confirm, finish
from podmend.cluster import budget
from podmend.commands import changes
from podmend.commands import release as releases
from podmend.decide.plan import result_for
from podmend.model.reasons import Reason
from podmend.model.reference import Ref
from podmend.model.report import Action
from podmend.reconcile.fleet.sweep import Sweep
from podmend.reconcile.run import Outcome


def release(
    targets: options.Targets = None,
    all_unready: Annotated[
        bool, typer.Option("--all-unready", help="Also the replacements that are only starting.")
    ] = False,
    change: options.Change = None,
    yes: options.Yes = False,
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Forgive failed restarts: their slots are freed, and what they stopped goes on. So does a spent requeue."""
    session = Session.open(kubeconfig, context)
    scope = session.scope(targets, namespace, everywhere or bool(change and namespace is None), selector)
    run = releases.releasing(session.run, all_unready=all_unready or scope.is_by_name)
    planned = Sweep(run.dry(), scope).go()
    views = budget.read_all(run.api, run.cluster.home, scope.namespaces or run.policy.namespaces or ("",))
    of_the_change = changes.resources(change, planned.results, views) if change else None

    def is_chosen(change_id: str, ref: Ref) -> bool:
        named = scope.has(ref.kind, ref.name) and scope.namespaces in ((), (ref.namespace,))
        # One that is gone has no labels or claim to select it by.
        return (ref in planned.results or (named and not scope.selector)) and change in (None, change_id)

    failed = [ref for ref, result in planned.results.items() if releases.is_release(result)]
    if of_the_change is not None:
        # A failure of the change may have been followed by one of another, which stays.
        others = {slot.ref for view in views for slot in view.lists.slots if slot.change not in ("", change)}
        failed = [ref for ref in failed if ref in of_the_change and str(ref) not in others]
    left = {ref: view for view in views for ref in releases.left_behind(run, view, is_chosen)}
    chosen = {ref: planned.results.get(ref) or result_for(ref) for ref in (*failed, *left)}
    check_found(run, scope, (*planned.results, *left), planned)
    confirm([*chosen.values()], f"Release these {len(chosen)} resources?", yes=yes or not run.writes)

    errors = {ref: releases.release(run, ref).errors for ref in failed}
    for view in {each.namespace: each for each in left.values()}.values() if run.writes else ():
        releases.forgive(run, view, is_chosen)
    outcome = Outcome(errors=[*planned.errors, *(error for each in errors.values() for error in each)])
    for ref, result in chosen.items():
        done = run.writes and not errors.get(ref)
        was_spent = result.drift is not None and result.drift.reason is Reason.REQUEUES_SPENT
        effect = "it starts again" if was_spent else "the restarts that waited for it go on"
        outcome.results[ref] = result_for(ref).but(
            api_version=result.api_version,
            actions=(Action(verb="release", target=f"{result.kind}/{result.name}", done=done),),
            message=effect if done else "",
        )
    finish(outcome.report(), output, "No replacement has failed, and no breaker has tripped.")

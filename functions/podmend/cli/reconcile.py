"""`reconcile`: one pass that acts."""

import sys
from dataclasses import replace

from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.session import Session, confirm, finish, sweep, where
from podmend.model.purpose import Purpose
from podmend.model.reference import Ref

_DISTURBING = ("evict", "resize", "suspend")


def reconcile(
    targets: options.Targets = None,
    yes: options.Yes = False,
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """One pass that acts. A held resource is no failure."""
    session = Session.open(kubeconfig, context)
    scope, run = session.scope(targets, namespace, everywhere, selector), session.run
    if not yes and sys.stdin.isatty() and run.writes:
        planned = sweep(run.to(Purpose.PLAN), scope).results.values()
        disturbed = [each for each in planned if any(action.verb in _DISTURBING for action in each.actions)]
        confirm(disturbed, f"Restart or resize these {len(disturbed)} resources?", yes=yes)

    def selected(ref: Ref) -> bool:
        return scope.whole and ref.kind in scope.kinds and (not scope.namespaces or ref.namespace in scope.namespaces)

    outcome = sweep(replace(run, serves=selected), scope, "Reconciling")
    finish(outcome.report(), output, f"No resources found {where(run, scope)}.")

"""`plan` and `reconcile`."""

import sys
from dataclasses import replace

from podmend.cli import diff, options
from podmend.cli.options import Format
from podmend.cli.session import Session, confirm, finish, sweep, where
from podmend.manifests.preview import preview
from podmend.model.errors import BadInput
from podmend.model.reference import Ref

_DISTURBING = ("evict", "resize", "suspend")


def plan(
    targets: options.Targets = None,
    files: options.Files = None,
    values: options.Values = None,
    release: options.Release = "release-name",
    helm_args: options.HelmArgs = None,
    kustomize_args: options.KustomizeArgs = None,
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Show what would happen and why, with no write. Exits 0 whatever it finds."""
    session = Session.open(kubeconfig, context, looking=True)
    scope = session.scope(targets, namespace, everywhere, selector)
    if files and selector:
        raise BadInput("-l selects live resources, so it can't be used with -f")
    if files:
        nothing = f"The manifests hold no {' '.join(targets or ()) or 'resource'} that podmend covers."
        found = diff.read_manifests(
            files, session.namespace(namespace), values or [], release, helm_args, kustomize_args
        )
        chosen = [each for each in found if scope.has(each.kind.name, each.identity[2])]
        outcome = preview(session.run, chosen)
    else:
        outcome, nothing = sweep(session.run, scope), f"No resources found {where(session.run, scope)}."
    finish(session.report(outcome), output, nothing)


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
        planned = sweep(replace(run, planning=True), scope).results.values()
        disturbed = [each for each in planned if any(action.verb in _DISTURBING for action in each.actions)]
        confirm(disturbed, f"Restart or resize these {len(disturbed)} resources?", yes=yes)

    def selected(ref: Ref) -> bool:
        return scope.whole and ref.kind in scope.kinds and (not scope.namespaces or ref.namespace in scope.namespaces)

    outcome = sweep(replace(run, serves=selected), scope, "Reconciling")
    finish(outcome.report(), output, f"No resources found {where(run, scope)}.")

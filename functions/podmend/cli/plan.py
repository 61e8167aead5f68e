"""`plan`: what would podmend do now?"""

from podmend.cli import diff, options
from podmend.cli.options import Format
from podmend.cli.session import Session, finish, sweep, where
from podmend.manifests.preview import preview
from podmend.manifests.reading import Manifest
from podmend.model.errors import BadInput
from podmend.reconcile.fleet.scope import Scope


def _is_chosen(manifest: Manifest, scope: Scope) -> bool:
    if manifest.relative and scope.relatives:
        return any((manifest.relative, name) in scope.relatives for name in ("", manifest.identity[2]))
    return scope.has(manifest.kind.name, "" if manifest.relative else manifest.identity[2])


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
        chosen = [each for each in found if _is_chosen(each, scope)]
        outcome = preview(session.run, chosen)
    else:
        outcome, nothing = sweep(session.run, scope), f"No resources found {where(session.run, scope)}."
    finish(session.report(outcome), output, nothing)

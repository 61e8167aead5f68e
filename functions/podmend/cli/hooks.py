"""The Argo CD hooks."""

from dataclasses import replace
from typing import Annotated

import typer

from podmend.argocd import hooks, tracking
from podmend.cli import diff, options
from podmend.cli.options import Format
from podmend.cli.output import show
from podmend.cli.session import Session, check_matched
from podmend.commands.follow import Ending
from podmend.model.errors import BadInput, MissingRight
from podmend.model.reference import checked_app
from podmend.reconcile.run import EVENT_SECONDS, Run


def _open(kubeconfig: str | None, context: str | None) -> Session:
    try:
        return Session.open(kubeconfig, context)
    except MissingRight as error:
        show.note(f"podmend: the sync fails: {error}")
        raise typer.Exit(1) from error


def _conclude(result: Ending, app: str, output: str) -> None:
    report = result.outcome.report()
    if report.results or not result.failures:
        nothing = f"No resource that podmend knows belongs to the application {app}."
        show.report(report.but(errors=None), output, nothing)
    for cause in result.failures:
        show.note(f"podmend: the sync fails: {cause}")
    raise typer.Exit(1 if result.failures else 0)


def presync(
    app: options.App,
    files: options.Files = None,
    values: options.Values = None,
    release: options.Release = "release-name",
    helm_args: options.HelmArgs = None,
    kustomize_args: options.KustomizeArgs = None,
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Stamp the application's pods. Exits 1 if podmend lacks a right or, with -f, a replacement would be refused."""
    scope = tracking.scope_of(checked_app(app), options.within(namespace, everywhere))
    session = _open(kubeconfig, context)
    manifests = diff.read_manifests(
        files or [], session.namespace(namespace), values or [], release, helm_args, kustomize_args
    )
    _conclude(hooks.presync(session.run, scope, manifests), app, output)


def postsync(
    app: options.App,
    timeout: Annotated[str, typer.Option("--timeout", help="How long to wait, such as 90s or 1h30m.")] = "30m",
    fail_on_held: Annotated[
        bool, typer.Option("--fail-on-held/--no-fail-on-held", help="Fail if a pod stays stale.")
    ] = True,
    revision: options.Revision = "",
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Reconcile the application until it is up to date and ready. Exits 1 if it isn't, or has no resource."""
    scope = tracking.scope_of(checked_app(app), options.within(namespace, everywhere))
    seconds, commit = options.seconds("--timeout", timeout), options.commit(revision)
    session = _open(kubeconfig, context)

    def start() -> Run:
        return replace(Run.start(session.cluster, EVENT_SECONDS, "postsync"), commit=commit)

    result = hooks.postsync(start, scope, seconds, fail_on_held, show.note)
    try:
        check_matched(session.run, scope, result.outcome, app)
    except BadInput as error:
        result.failures.append(str(error))
    _conclude(result, app, output)

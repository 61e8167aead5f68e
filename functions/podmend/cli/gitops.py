"""`diff` and the Argo CD hooks."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from podmend.argocd import hooks, tracking
from podmend.cli import options, show
from podmend.cli.options import Format, Session
from podmend.manifests import revisions
from podmend.manifests.diff import diff as compare
from podmend.manifests.sources import Loader
from podmend.model.errors import BadInput, MissingRight
from podmend.model.policy import parse_duration
from podmend.model.reference import checked_app, checked_namespace
from podmend.model.report import Report
from podmend.reconcile.run import Run

App = Annotated[str, typer.Option("--app", help="The Argo CD application: NAME, or NAMESPACE_NAME.")]


class DiffFormat(StrEnum):
    table = "table"
    json = "json"
    yaml = "yaml"
    markdown = "markdown"


def diff(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="OLD NEW", help="Files or folders; - is stdin.")] = None,
    git: Annotated[str, typer.Option("--git", metavar="BASE..HEAD", help="Compare one PATH at two revisions.")] = "",
    values: options.Values = None,
    release: options.Release = "release-name",
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="For manifests that name none.")] = "default",
    output: Annotated[DiffFormat, typer.Option("--output", "-o", case_sensitive=False)] = DiffFormat.table,
) -> None:
    """Offline: what a change would restart. Exits 1 if anything would restart or be resubmitted."""
    loader, paths = Loader(checked_namespace(namespace), values or (), release), paths or []
    if git and len(paths) <= 1:
        old, new = revisions.both_sides(git, paths[0] if paths else Path(), loader)
    elif git or len(paths) != 2:
        raise BadInput("diff takes OLD and NEW, or --git BASE..HEAD and at most one PATH")
    elif paths == [Path("-")] * 2:
        raise BadInput("only one side can be standard input")
    else:
        old, new = map(loader.load, paths)
    if old and not new:
        show.note("Warning: the new side holds no resource that podmend knows. Is it empty by mistake?")
    results = compare(old, new)
    show.report(Report(results=tuple(results)), output, "Neither side holds a resource that podmend knows.")
    raise typer.Exit(int(any(result.change in ("restart", "resubmit") for result in results)))


def _open(kubeconfig: str | None, context: str | None) -> Session:
    try:
        return Session.open(kubeconfig, context)
    except MissingRight as error:
        show.note(f"podmend: the sync fails: {error}")
        raise typer.Exit(1) from error


def _conclude(verdict: hooks.Verdict, app: str, output: str) -> None:
    report = verdict.outcome.report()
    if report.results or not verdict.causes:
        nothing = f"No resource that podmend knows belongs to the application {app}."
        show.report(report.but(errors=None), output, nothing)
    for cause in verdict.causes:
        show.note(f"podmend: the sync fails: {cause}")
    raise typer.Exit(1 if verdict.causes else 0)


def presync(
    app: App,
    files: options.Files = None,
    values: options.Values = None,
    release: options.Release = "release-name",
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Stamp the application's pods. Exits 1 if podmend lacks a right or, with -f, a replacement would be refused."""
    scope = tracking.scope_of(checked_app(app), options.within(namespace, everywhere))
    session = _open(kubeconfig, context)
    loader = Loader(session.namespace(namespace), values or (), release)
    _conclude(
        hooks.presync(session.run, scope, [each for path in files or () for each in loader.load(path)]), app, output
    )


def postsync(
    app: App,
    timeout: Annotated[str, typer.Option("--timeout", help="How long to wait, such as 90s or 1h30m.")] = "30m",
    fail_on_held: Annotated[bool, typer.Option("--fail-on-held", help="Fail if a restart is held.")] = False,
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Reconcile the application until it is up to date and ready. Exits 1 on a timeout, a failure or Stuck."""
    scope = tracking.scope_of(checked_app(app), options.within(namespace, everywhere))
    try:
        seconds = parse_duration(timeout).total_seconds()
    except ValueError as error:
        raise BadInput("--timeout must be a duration such as 90s or 1h30m") from error
    cluster = _open(kubeconfig, context).cluster

    _conclude(
        hooks.postsync(lambda: Run.start(cluster, 60, "postsync"), scope, seconds, fail_on_held, show.note), app, output
    )

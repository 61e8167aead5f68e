"""`diff`."""

from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from podmend.cli import options
from podmend.cli.output import comment, groups, show
from podmend.kinds.registry import kind_of
from podmend.manifests.compare import compare
from podmend.manifests.reading import Manifest
from podmend.manifests.report import DiffReport, Result
from podmend.manifests.sides import Request
from podmend.manifests.source import Options
from podmend.model.errors import BadInput
from podmend.model.reference import checked_namespace


class DiffFormat(StrEnum):
    table = "table"
    json = "json"
    yaml = "yaml"
    markdown = "markdown"


def diff(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="OLD NEW", help="Files or folders; - is stdin.")] = None,
    git: Annotated[str, typer.Option("--git", metavar="BASE..HEAD", help="Compare one PATH at two revisions.")] = "",
    exclude: Annotated[list[str] | None, typer.Option("--exclude", metavar="GLOB", help="Paths to ignore.")] = None,
    strict: Annotated[bool, typer.Option("--strict/--no-strict", help="Exit 2 if a changed file is unread.")] = True,
    values: options.Values = None,
    release: options.Release = "release-name",
    helm_args: options.HelmArgs = None,
    kustomize_args: options.KustomizeArgs = None,
    remote_bases: Annotated[bool, typer.Option("--remote-bases", help="Let kustomize fetch remote bases.")] = False,
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="For manifests that name none.")] = "default",
    output: Annotated[DiffFormat, typer.Option("--output", "-o", case_sensitive=False)] = DiffFormat.table,
) -> None:
    """Offline: what a change would restart. Exits 1 if a pod would restart or end, and 2 if it can't tell."""
    paths = paths or []
    if len(paths) not in ((0, 1) if git else (2,)):
        raise BadInput("diff takes OLD and NEW, or --git BASE..HEAD and at most one PATH")
    if paths == [Path("-")] * 2:
        raise BadInput("only one side can be standard input")
    given = Options(checked_namespace(namespace), (), release, helm_args or (), kustomize_args or (), remote_bases)
    request = Request(given, values or (), exclude or ())
    with request.of_revisions(git, Path(*paths)) if git else nullcontext(request.of_paths(paths)) as sides:
        comparison = compare(*sides)
    report = comparison.report()
    if comparison.emptied:
        show.note("Warning: the new side holds no resource that podmend knows. Is it empty by mistake?")
    elif not report.results and not comparison.loaded.unrendered:
        show.note("podmend found no resource that it knows on either side.")
    _print(report, output)
    if strict and report.unread:
        files = groups.first([each.path for each in report.unread])
        raise BadInput(f"no verdict covers {files}. To go on without one, pass --exclude or --no-strict")
    raise typer.Exit(1 if any(result.disruptive for result in report.results) else 0)


def _names(group: list[Result]) -> str:
    kind = kind_of(group[0].api_version, group[0].kind)
    return groups.first([f"{kind.name if kind else each.kind.lower()}/{each.name}" for each in group])


def _row(group: list[Result]) -> tuple[str, ...]:
    namespaces = list(dict.fromkeys(each.namespace for each in group))
    units = list(dict.fromkeys(each.unit or "." for each in group))
    why = "; ".join(filter(None, (groups.first(group[0].fields or (), 10), group[0].message)))
    where = "" if units == ["."] else groups.first(units)
    return groups.first(namespaces), _names(group), groups.change(group[0]), where, why


def _print(report: DiffReport, output: DiffFormat) -> None:
    if output == DiffFormat.markdown:
        print(comment.markdown(report))
        return
    changes = groups.changes(report.results)
    for group in changes:
        for warning in group[0].warnings or ():
            show.note(f"Warning: {_names(group)}: {warning}")
    for each in groups.skipped_only(report):
        show.note(f"Skipped {each.reason}")
    for note in report.notes or ():
        show.note(f"Note: {note}")
    if output != DiffFormat.table:
        show.data(report.as_json(), output)
        return
    unread = [(each.path, each.reason) for each in report.unread]
    for headers, rows in (
        (("NAMESPACE", "RESOURCE", "CHANGE", "UNIT", "WHY"), list(map(_row, changes))),
        (("UNREAD", "WHY"), unread),
    ):
        if rows:
            show.table(headers, rows)
            print()
    print(f"Total: {groups.totals(report, everything=True)}.")


def read_manifests(
    files: list[Path],
    namespace: str,
    values: list[Path],
    release: str,
    helm_args: list[str] | None = None,
    kustomize_args: list[str] | None = None,
) -> list[Manifest]:
    """What `-f` names, for `plan` and `hook presync`."""
    given = Options(namespace, (), release, helm_args or (), kustomize_args or (), remote_bases=True)
    manifests, skipped = Request(given, values).manifests(files)
    for cause in skipped:
        show.note(f"Skipped {cause}")
    return manifests

"""`diff`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from podmend.cli import comment, options, show
from podmend.manifests import revisions
from podmend.manifests.diff import diff as compare
from podmend.manifests.reading import Manifest
from podmend.manifests.sources import Loader
from podmend.model.errors import BadInput
from podmend.model.reference import checked_namespace
from podmend.model.report import Report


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
    if output == DiffFormat.markdown:
        print(comment.markdown(results))
    else:
        show.report(Report(results=tuple(results)), output, "Neither side holds a resource that podmend knows.")
    raise typer.Exit(int(any(result.change in ("restart", "resubmit") for result in results)))


def read_manifests(
    files: list[Path],
    namespace: str,
    values: list[Path],
    release: str,
    helm_args: list[str] | None = None,
    kustomize_args: list[str] | None = None,
) -> list[Manifest]:
    """What `-f` names, for `plan` and `hook presync`."""
    loader = Loader(namespace, values, release, helm_args or (), kustomize_args or ())
    return [each for path in files for each in loader.load(path)]

"""Turns what the command line names into sides: standard input, a file, a folder, or a path at two revisions."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from podmend.manifests import helm, kustomize, reading, revisions
from podmend.manifests.documents import bounded, documents
from podmend.manifests.loading import NEW, FileChanges, load
from podmend.manifests.source import Options, Source
from podmend.manifests.tree import Tree, folder_of
from podmend.manifests.units import Side, discover
from podmend.model.errors import BadInput

_RENDERED = (*kustomize.NAMES, helm.CHART)
_NOWHERE = Path("/dev/null")
"""The root of a tree without files."""


def _read(path: Path) -> bytes:
    """Once, since it may be a pipe."""
    if str(path) == "-":
        return bounded(sys.stdin.buffer, "standard input")
    try:
        with path.open("rb") as stream:
            return bounded(stream, str(path))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error


def _file(data: bytes, path: str, shown: str, namespace: str) -> Side:
    found = reading.objects(data, shown, namespace, strict=True)
    source = Source("", ".", frozenset(), lambda: found, rendered=False, settings=data, declared_in=path)
    return Side(Tree(_NOWHERE), {"": source}, named="", strict=True)


@dataclass(frozen=True)
class Request:
    options: Options
    values: Sequence[Path] = ()
    exclude: Sequence[str] = ()

    def of_paths(self, paths: Sequence[Path]) -> list[Side]:
        folders = [path.parent if path.name in _RENDERED and path.is_file() else path for path in paths]
        trees = [Tree(folder, exclude=self.exclude) if folder.is_dir() else None for folder in folders]
        options, sides = self._with_values(list(filter(None, trees))), []
        for path, tree in zip(paths, trees, strict=True):
            name = "standard input" if str(path) == "-" else str(path)
            side = discover(tree, options) if tree else _file(_read(path), name, name, options.namespace)
            sides.append(replace(side, strict=not path.is_dir()))
        return sides

    @contextmanager
    def of_revisions(self, span: str, path: Path) -> Iterator[list[Side]]:
        top = revisions.top_folder()
        if not path.resolve().is_relative_to(top):
            raise BadInput(f"{path} is outside the repository")
        name = str(path.resolve().relative_to(top))
        with revisions.checked_out(span, top) as copies:
            if not any((tree.root / name).exists() for tree in copies):
                raise BadInput(f"{path} is in neither revision")
            scope = folder_of(name) if path.name in _RENDERED else name
            trees = [replace(tree, scope=scope, exclude=self.exclude) for tree in copies]
            options = self._with_values(trees, top)
            yield [
                _file(tree.read(name), name, tree.shown(name), options.namespace)
                if tree.is_file(scope)
                else replace(discover(tree, options), strict=scope != name)
                for tree in trees
            ]

    def manifests(self, paths: Sequence[Path]) -> tuple[list[reading.Manifest], list[str]]:
        """All that these paths deploy, and why anything was skipped. What they name must be readable."""
        found, skipped = list[reading.Found](), list[str]()
        for side in self.of_paths(paths):
            loaded = load(FileChanges(Side(Tree(_NOWHERE)), replace(side, strict=True)))
            found += [item.found for item in loaded.items[NEW]]
            skipped += [cause for _, cause in loaded.failed.values()]
        for each in found:
            if each.broken:
                raise BadInput(each.fault)
        manifests = list(filter(None, (each.manifest or each.template for each in found if not each.fault)))
        for each in found:
            if each.is_relative and not each.template:
                skipped.append(f"{each.obj['kind']} {each.namespace}/{each.name}: podmend doesn't judge that kind")
        return manifests, skipped + [each.fault for each in found if each.fault]

    def _with_values(self, trees: list[Tree], top: Path | None = None) -> Options:
        return replace(self.options, values=[_values(path, trees, top) for path in self.values])


def _values(path: Path, trees: list[Tree], top: Path | None) -> bytes | str:
    """A tracked file is taken from each revision. One that exists only inside charts is taken from each chart."""
    if top and path.resolve().is_relative_to(top):
        name = str(path.resolve().relative_to(top))
        if [tree.documents(name) for tree in trees if tree.is_file(name)]:
            return f"/{name}"
    if not path.exists() and not path.is_absolute():
        charts = ((tree, folder_of(file)) for tree in trees for file in tree.files if Path(file).name == helm.CHART)
        if any(tree.is_file(helm.values_path(folder, str(path))) for tree, folder in charts):
            return str(path)
    data = _read(path)
    documents(data, str(path))  # Only to refuse a file that can't be parsed.
    return data

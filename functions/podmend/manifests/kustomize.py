"""Kustomizations: which files each one reads, what it builds on, and its output."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from podmend.manifests import helm, programs, reading
from podmend.manifests.documents import documents, listed, mapping
from podmend.manifests.source import Options, Source, plain_file
from podmend.manifests.tree import Tree, join
from podmend.model.errors import BadInput
from podmend.model.objects import Obj, dig

NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_RESOURCES = ("resources", "bases")
_PLUGINS = ("generators", "transformers", "validators")
_BUILT_ON = (*_RESOURCES, "components", *_PLUGINS)
_PATHS = ("path", "paths", "files", "envs", "env", "patches", "patchesStrategicMerge", "crds", "configurations")
_FLAGS = {"is not in or below": "--load-restrictor=LoadRestrictionsNone", "specify --enable-helm": "--enable-helm"}
"""The flag that each of these complaints asks for."""
_REMOTE = re.compile(r"(\w+::)?(\w+://|[\w.-]+@[\w.-]+[:/]|github\.com[:/])\S*", re.IGNORECASE)


@dataclass
class Kustomization:
    tree: Tree
    folder: str
    file: str
    document: Obj = field(default_factory=dict)
    files: set[str] = field(default_factory=set)
    parts: list[Source] = field(default_factory=list)
    fault: str = ""
    """Why kustomize must not be run on it."""

    @property
    def component(self) -> bool:
        return self.document.get("kind") == "Component"


def _strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each line of text, with the key that it stands under."""
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _strings(item, inner)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, key)
    elif isinstance(value, str) and "\n" not in value:
        yield key, value


class Kustomizations:
    """Reads each of a tree's kustomizations once."""

    def __init__(self, tree: Tree, options: Options) -> None:
        self.tree, self.options = tree, options
        self._read: dict[str, Kustomization] = {}

    def at(self, folder: str) -> Kustomization | None:
        file = next(filter(self.tree.is_file, (join(folder, name) for name in NAMES)), None)
        if file and folder not in self._read:
            # Stored before it is filled in, so that a cycle ends. kustomize then reports it.
            found = self._read[folder] = Kustomization(self.tree, folder, file)
            try:
                found.document = mapping(next(iter(self.tree.documents(file)), None))
            except BadInput as error:
                found.fault = str(error)
            self._follow(found)
        return self._read.get(folder)

    def edited(self, original: Kustomization, document: Obj) -> Kustomization:
        found = Kustomization(self.tree, original.folder, original.file, document, fault=original.fault)
        self._follow(found)
        return found

    def _follow(self, found: Kustomization) -> None:
        found.files.add(found.file)
        self._add_parts(found)
        self._add_named_files(found)
        self._add_charts(found)

    def _entries(self, found: Kustomization, keys: Sequence[str]) -> Iterator[tuple[str, str, str]]:
        """Each entry under these keys, as its key, its text and the path that it would name."""
        for key in keys:
            for entry in map(str, listed(found.document.get(key))):
                yield key, entry, self.tree.real(join(found.folder, entry.replace("\0", "")))

    def _add_parts(self, found: Kustomization) -> None:
        for key, _, path in self._entries(found, _BUILT_ON):
            if self.tree.leaves(path):
                found.fault = f"{self.tree.shown(found.file)}: a link or path that leaves the repository"
            elif base := self.at(path):
                found.files |= base.files
                found.parts += base.parts if base.component else [source(base, self.options)]
                found.fault = found.fault or base.fault
            elif key in _RESOURCES and self.tree.is_file(path):
                found.parts.append(plain_file(self.tree, path, self.options.namespace))
                found.files.add(path)

    def _add_named_files(self, found: Kustomization) -> None:
        """Any text that names a file is taken for an input. One too many only costs a run of kustomize."""
        tree, settings = self.tree, [found.document]
        for _, entry, path in self._entries(found, _PLUGINS):
            with suppress(BadInput):  # A plugin's settings name more files. They may also stand inline.
                data = tree.read(path) if tree.is_file(path) else entry.encode()
                settings += [document for _, document in documents(data, path)]
        for key, text in _strings(settings):
            name = text.partition("=")[2] or text if key == "files" else text  # A generator takes KEY=PATH.
            path = join(found.folder, name)
            if tree.is_file(path):
                found.files |= {path, tree.real(path)}
            elif key in (*_BUILT_ON, *_PATHS) and _REMOTE.fullmatch(name) and not self.options.remote_bases:
                found.fault = f"{tree.shown(found.file)} needs a remote base or file, which --remote-bases would fetch"

    def _add_charts(self, found: Kustomization) -> None:
        home = str(dig(found.document, "helmGlobals", "chartHome") or "charts")
        for each in listed(found.document.get("helmCharts")):
            folder = join(found.folder, home, str(dig(each, "name")))
            if self.tree.is_file(join(folder, helm.CHART)):
                chart = helm.source(helm.read(self.tree, folder), self.options)
                found.parts.append(chart)
                found.files |= chart.files


def source(found: Kustomization, options: Options, *, edited: bool = False) -> Source:
    load = partial(_render, found, options, edited)
    return Source(found.file, found.folder, frozenset(found.files), load, parts=tuple(found.parts))


def _render(found: Kustomization, options: Options, edited: bool) -> list[reading.Found]:
    if found.fault:
        raise BadInput(found.fault)
    tree, shown = found.tree, found.tree.shown(found.folder)
    only_kubectl = shutil.which("kubectl") and not shutil.which("kustomize")
    program = ["kubectl", "kustomize"] if only_kubectl else ["kustomize", "build"]
    with tempfile.TemporaryDirectory(prefix="podmend-") as scratch:
        folder = (tree.root / found.folder).resolve()
        # With --enable-helm, kustomize writes the charts that it pulls beside the kustomization.
        if edited or any(flag.startswith("--enable-helm") for flag in options.kustomize_args):
            folder = Path(scratch, *folder.parts[1:])
            tree.copy(found.files, found.folder, folder)
        if edited:
            (folder / Path(found.file).name).write_text(json.dumps(found.document))
        try:
            data = programs.render([*program, *options.kustomize_args, folder], f"rendering {shown}")
        except BadInput as error:
            for complaint, flag in _FLAGS.items():
                if complaint in str(error):
                    raise BadInput(f"rendering {shown} needs --kustomize-arg={flag}") from error
            raise
    return reading.objects(data, f"{shown} (rendered)", options.namespace)

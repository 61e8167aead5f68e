"""Reads and renders the sources that a change touches. One that fails on either side is left out of both."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from podmend.manifests import mentions
from podmend.manifests.reading import Found
from podmend.manifests.source import Source
from podmend.manifests.tree import MANIFEST_SUFFIXES
from podmend.manifests.units import Side
from podmend.model.errors import BadInput

OLD, NEW = 0, 1
Both = tuple[Source | None, Source | None]
"""One source, on the old side and on the new."""


@dataclass(frozen=True)
class Item:
    found: Found
    source: Source


@dataclass
class FileChanges:
    """Two sides. Each file is compared once, and each source is read once."""

    old: Side
    new: Side
    _changed: dict[str, bool] = field(default_factory=dict)
    _loaded: dict[Source, list[Found] | BadInput] = field(default_factory=dict)

    def changed(self, path: str) -> bool:
        if path not in self._changed:
            self._changed[path] = self.old.tree.version(path) != self.new.tree.version(path)
        return self._changed[path]

    def changed_files(self, *sources: Source | None) -> list[str]:
        return sorted(filter(self.changed, {path for each in sources if each for path in each.files}))

    def causes(self, *sources: Source | None) -> list[str]:
        """Why a source is touched: its changed files, and its Application's file if the settings there changed."""
        present = [each for each in sources if each]
        files, last = self.changed_files(*present), present[-1]
        same_settings = last.settings is None or (len(present) == 2 and present[0].settings == last.settings)
        return files if files and same_settings else [*files, last.path]

    def likely(self, files: list[str], kind: str) -> list[str]:
        """Of these files, those that may have changed an object of this kind."""
        return [path for path in files if mentions.may_hold(self.text(path), kind)] or files

    def text(self, path: str) -> str:
        """Both versions, for searching."""
        return f"{self.old.tree.text(path)}\n{self.new.tree.text(path)}"

    def is_bystander(self, path: str) -> bool:
        """Whether each version of the file holds only kinds that can't restart one of ours."""
        texts = [side.tree.text(path) for side in (self.old, self.new) if side.tree.is_file(path)]
        return bool(texts) and all(map(mentions.only_bystanders, texts))

    @cached_property
    def touched_applications(self) -> set[str]:
        """Their units. A sync applies all of an Application's sources, also those that are the same."""
        found = set[str]()
        for key, source in (self.old.sources | self.new.sources).items():
            if source.sync and self.touches(self.old.sources.get(key), self.new.sources.get(key)):
                found.add(source.unit)
        return found

    def touches(self, old: Source | None, new: Source | None) -> bool:
        if old is None or new is None or (old.files, old.settings) != (new.files, new.settings):
            return True
        return any(map(self.changed, new.files))

    def read(self, source: Source | None) -> list[Found] | BadInput:
        if source and source not in self._loaded:
            try:
                self._loaded[source] = source.load()
            except BadInput as error:
                self._loaded[source] = error
            except OSError as error:
                self._loaded[source] = BadInput(f"{source.path}: {error.strerror}")
        return self._loaded[source] if source else []


@dataclass
class Loaded:
    items: tuple[list[Item], list[Item]] = field(default_factory=lambda: ([], []))
    touched: dict[str, Both] = field(default_factory=dict)
    failed: dict[str, tuple[Both, str]] = field(default_factory=dict)
    """With the cause."""
    unrendered: int = 0
    """How many sources were left alone, because the change doesn't touch them."""


def load(change: FileChanges) -> Loaded:
    loaded, sides = Loaded(), (dict(change.old.sources), dict(change.new.sources))
    # A failure puts the source's parts in its place, and they may fail in turn.
    while failures := list(_failures(change, sides)):
        for key, both, error in failures:
            loaded.failed[key] = both, str(error)
        for key, both, _ in failures:
            for sources, source in zip(sides, both, strict=True):
                sources.pop(key, None)
                for part in source.parts if source else ():
                    if part.key not in loaded.failed:
                        sources.setdefault(part.key, part)
    for key in sorted({*sides[OLD], *sides[NEW]}):
        both = sides[OLD].get(key), sides[NEW].get(key)
        if change.touches(*both):
            loaded.touched[key] = both
        wanted = _wanted(change, key, both)
        loaded.unrendered += not any(wanted)
        for items, source, to_read in zip(loaded.items, both, wanted, strict=True):
            found = change.read(to_read)
            if source and isinstance(found, list):
                items += [Item(each, source) for each in found]
    return loaded


def _wanted(change: FileChanges, key: str, both: Both) -> Both:
    """What to read for each side. If nothing differs, the new side stands for both."""
    if change.touches(*both):
        return both
    new = both[NEW]
    if new and (not new.rendered or key == change.new.named or new.unit in change.touched_applications):
        return new, new
    return None, None


def _failures(change: FileChanges, sides: tuple[dict[str, Source], ...]) -> Iterator[tuple[str, Both, BadInput]]:
    for key in sorted({*sides[OLD], *sides[NEW]}):
        both = sides[OLD].get(key), sides[NEW].get(key)
        old, new = map(change.read, _wanted(change, key, both))
        for side, answer in ((change.old, old), (change.new, new)):
            if isinstance(answer, BadInput) and side.strict and key == side.named:
                raise answer
        if isinstance(new, BadInput):
            _refuse_a_broken_manifest(change, both[NEW])
            yield key, both, new
        elif isinstance(old, BadInput):
            yield key, both, old


def _refuse_a_broken_manifest(change: FileChanges, source: Source | None) -> None:
    """One that was broken before can't have been applied, so an edit or a move of it is only unread."""
    old, new = change.old.tree, change.new.tree
    for path in change.changed_files(source):
        manifest = path.lower().endswith(MANIFEST_SUFFIXES) and mentions.plain_manifest(new.text(path))
        fault = new.fault(path) if manifest and not new.excluded(path) else ""
        if fault and not old.fault(path):
            version = new.version(path)
            if not any(old.version(each) == version for each in old.files if not new.is_file(each)):
                raise BadInput(fault)

"""The files of one side of a comparison. Paths are relative to its root, so that both sides name a file alike."""

import hashlib
import os
import posixpath
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from podmend.manifests.documents import bounded, documents
from podmend.model.errors import BadInput
from podmend.model.text import decoded

MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")


def join(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def folders_above(path: str) -> list[str]:
    parts = path.split("/")
    return [".", *("/".join(parts[:length]) for length in range(1, len(parts)))]


def _refuse_if_forbidden(error: OSError) -> None:
    """Left alone, `os.walk` takes such a folder for an empty one."""
    if isinstance(error, PermissionError):
        raise BadInput(f"{error.filename}: {error.strerror}") from error


@dataclass
class Tree:
    root: Path
    scope: str = "."
    """The folder that was asked about. What it builds on may lie outside."""
    exclude: Sequence[str] = ()
    revision: str = ""
    """The Git revision of which this is a temporary copy. No link may leave such a copy."""
    absent: Mapping[str, str] = field(default_factory=dict)
    """Git's ID of each entry that has no content here: a submodule, or a file that a partial clone lacks."""
    _real: dict[str, str] = field(default_factory=dict, init=False)

    @cached_property
    def files(self) -> list[str]:
        found = (*self.below(self.scope), *(each for each in self.absent if self.scope in folders_above(each)))
        return [path for path in found if not self.excluded(path)]

    def below(self, folder: str) -> list[str]:
        """The files at any depth. A link to a folder counts as a file."""
        found = []
        for parent, folders, names in os.walk(self.root / folder, onerror=_refuse_if_forbidden):
            at = join(folder, os.path.relpath(parent, self.root / folder))
            folders[:] = sorted(set(folders) - {".git"})
            links = [name for name in folders if Path(parent, name).is_symlink()]
            folders[:] = [each for each in folders if self._worth_listing(join(at, each))]
            found += [join(at, name) for name in sorted(names + links)]
        return found

    def _worth_listing(self, folder: str) -> bool:
        """`--exclude` is the way past a folder that can't be listed."""
        return os.access(self.root / folder, os.R_OK) or not self.excluded(folder)

    def excluded(self, path: str) -> bool:
        patterns = (each.removeprefix("./").removeprefix("**/").strip("/") for each in self.exclude)
        return any(fnmatchcase(f"/{path}/", f"*/{pattern}/*") for pattern in patterns)

    def hidden(self, path: str) -> bool:
        return any(part.startswith(".") for part in Path(path).relative_to(self.scope).parts)

    def shown(self, path: str) -> str:
        return f"{self.revision}:{path}" if self.revision else join(str(self.root), path)

    @cached_property
    def _real_root(self) -> str:
        return os.path.realpath(self.root)

    def real(self, path: str) -> str:
        """With links followed."""
        if path not in self._real:
            self._real[path] = os.path.relpath(os.path.realpath(self.root / path), self._real_root)
        return self._real[path]

    def leaves(self, path: str) -> bool:
        return bool(self.revision) and self.real(path).split("/")[0] == ".."

    def is_file(self, path: str) -> bool:
        return os.path.isfile(self.root / path)  # noqa: PTH113  Path.is_file raises on text that is too long for a path.

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self.root / path) and not self.leaves(path)  # noqa: PTH112

    def read(self, path: str) -> bytes:
        if self.leaves(path):
            raise BadInput(f"{self.shown(path)}: a link or path that leaves the repository")
        if not self.is_file(path):
            raise BadInput(f"{self.shown(path)}: no such file")
        try:
            with (self.root / path).open("rb") as stream:
                return bounded(stream, self.shown(path))
        except OSError as error:
            raise BadInput(f"{self.shown(path)}: {error.strerror}") from error

    def text(self, path: str) -> str:
        """For searching. Empty if it can't be read."""
        try:
            return decoded(self.read(path))
        except UnicodeDecodeError as error:
            return error.object.decode("latin-1")
        except BadInput:
            return ""

    def documents(self, path: str) -> list[Any]:
        return [document for _, document in documents(self.read(path), self.shown(path)) if document is not None]

    def fault(self, path: str) -> str:
        """Why a file that exists can't be parsed."""
        try:
            if self.is_file(path):
                self.documents(path)
        except BadInput as error:
            return str(error)
        return ""

    def version(self, path: str) -> object:
        """Equal on two sides if the file is the same."""
        file = self.root / path
        if self.is_file(path) and not self.leaves(path):
            if not os.access(file, os.R_OK):
                return object()  # Nothing shows that it is the same.
            with file.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").digest()
        return file.readlink() if file.is_symlink() else self.absent.get(path)

    def copy(self, paths: Iterable[str], folder: str, target: Path) -> None:
        """Gives each file the place beside `target` that it has beside `folder`."""
        for path in paths:
            if self.is_file(path) and not self.leaves(path):
                to = Path(os.path.normpath(target / os.path.relpath(self.root / path, self.root / folder)))
                to.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.root / path, to)

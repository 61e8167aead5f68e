"""Where manifests come from: standard input, a file, a folder, Kustomize or Helm."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from podmend.manifests import reading
from podmend.manifests.reading import Manifest
from podmend.model.errors import BadInput
from podmend.model.objects import dig

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_SUFFIXES = (".yaml", ".yml", ".json")


def run_program(command: Sequence[str | Path], what: str, environ: Mapping[str, str] = {}) -> bytes:
    if shutil.which(command[0]) is None:
        raise BadInput(f"{what} needs {command[0]}, which is not on the PATH")
    try:
        done = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, env={**os.environ, **environ}, timeout=300
        )
    except subprocess.TimeoutExpired as error:
        raise BadInput(f"{what}: {command[0]} took longer than five minutes") from error
    if done.returncode:
        raise BadInput(f"{what}: {' '.join(done.stderr.decode(errors='replace').split())[:600]}")
    return done.stdout


def _kustomization(folder: Path) -> Path | None:
    return next((folder / name for name in _KUSTOMIZATIONS if (folder / name).is_file()), None)


@dataclass(frozen=True)
class Loader:
    namespace: str
    """For manifests that name none."""
    values: Sequence[Path] = ()
    release: str = "release-name"
    helm_args: Sequence[str] = ()
    kustomize_args: Sequence[str] = ()
    tree: Path | None = None
    """The temporary copy of a Git revision, which messages call `label` and which no link may leave."""
    label: str = ""

    def load(self, path: Path) -> list[Manifest]:
        try:
            if str(path) == "-":
                data = reading.bounded(sys.stdin.buffer, "standard input")
                return list(reading.parse(data, "standard input", self.namespace))
            if path.name in (*_KUSTOMIZATIONS, "Chart.yaml") and path.is_file():
                path = path.parent
            return list(self._folder(path) if path.is_dir() else self._file(path, strict=True))
        except OSError as error:
            raise BadInput(f"{self._shown(Path(error.filename or path))}: {error.strerror}") from error

    def _shown(self, path: Path) -> str:
        return (
            f"{self.label}:{path.relative_to(self.tree)}" if self.tree and path.is_relative_to(self.tree) else str(path)
        )

    def _read(self, path: Path) -> bytes:
        if self.tree and not path.resolve().is_relative_to(self.tree):
            raise BadInput(f"{self._shown(path)}: a link that leaves the repository")
        with path.open("rb") as stream:
            return reading.bounded(stream, self._shown(path))

    def _file(self, path: Path, strict: bool) -> Iterator[Manifest]:
        return reading.parse(self._read(path), self._shown(path), self.namespace, strict=strict)

    def _folder(self, top: Path) -> Iterator[Manifest]:
        files, rendered = [], []
        for parent, below, names in os.walk(top):
            below[:] = sorted(name for name in below if not name.startswith("."))
            if _kustomization(Path(parent)) or "Chart.yaml" in names:
                rendered.append(Path(parent))
                below.clear()
            else:
                files += [Path(parent, name) for name in sorted(names) if name.lower().endswith(_SUFFIXES)]
        # What a kustomization builds on is no manifest of its own.
        parts = {part for folder in rendered for part in self._parts(folder)}
        for file in files:
            if file.resolve() not in parts:
                yield from self._file(file, strict=False)
        for folder in rendered:
            if folder.resolve() not in parts:
                source = f"{self._shown(folder)} (rendered)"
                if len(data := self._render(folder)) > reading.MAX_BYTES:
                    raise BadInput(f"{source}: larger than the limit of 16 MiB")
                yield from reading.parse(data, source, self.namespace, root=str(folder.relative_to(top)))

    def _parts(self, folder: Path) -> Iterator[Path]:
        if file := _kustomization(folder):
            for _, document in reading.documents(self._read(file), self._shown(file)):
                for key in ("resources", "bases", "components"):
                    listed = dig(document, key)
                    yield from ((folder / str(each)).resolve() for each in (listed if isinstance(listed, list) else ()))

    def _render(self, folder: Path) -> bytes:
        what = f"rendering {self._shown(folder)}"
        if _kustomization(folder):
            only_kubectl = shutil.which("kubectl") and not shutil.which("kustomize")
            program = ["kubectl", "kustomize"] if only_kubectl else ["kustomize", "build"]
            return run_program([*program, *self.kustomize_args, folder.absolute()], what)
        # A values file may also be named from inside the chart, so that each side gets its own.
        files = [each if each.exists() or not (folder / each).exists() else folder / each for each in self.values]
        flags = [f"--namespace={self.namespace}", *(f"--values={each.absolute()}" for each in files)]
        return run_program(["helm", "template", *flags, *self.helm_args, "--", self.release, folder.absolute()], what)

"""Copies two Git revisions into temporary folders, without touching the work tree or its index."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from podmend.manifests import programs
from podmend.manifests.tree import Tree
from podmend.model.errors import BadInput

_SUBMODULE = "160000"


def _git(*arguments: str | Path, **environ: str) -> str:
    return os.fsdecode(programs.run(["git", *arguments], "--git", environ)).rstrip("\n")


def _commit(revision: str) -> str:
    try:
        return _git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except BadInput as error:
        raise BadInput(f"--git: {revision!r} is not a commit here; a shallow clone may lack it") from error


def top_folder() -> Path:
    return Path(_git("rev-parse", "--show-toplevel")).resolve()


@contextmanager
def checked_out(span: str, top: Path) -> Iterator[list[Tree]]:
    """`BASE..HEAD` gives the two commits, and `BASE...HEAD` starts from their merge base, as `git diff` does."""
    base, dots, head = span.partition("..." if "..." in span else "..")
    if not dots:
        raise BadInput("--git takes BASE..HEAD or BASE...HEAD")
    names = (base or "HEAD", head or "HEAD")
    old, new = map(_commit, names)
    commits = (_git("merge-base", old, new) if dots == "..." else old, new)
    with tempfile.TemporaryDirectory(prefix="podmend-") as scratch:
        folders = (Path(scratch, side).resolve() for side in ("old", "new"))
        yield [_copy(top, *each) for each in zip(commits, names, folders, strict=True)]


def _copy(top: Path, commit: str, name: str, folder: Path) -> Tree:
    environ = {"GIT_INDEX_FILE": f"{folder}.index", "GIT_LFS_SKIP_SMUDGE": "1"}
    plain = ("-C", top, "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
    folder.mkdir()
    _git(*plain, "read-tree", commit, **environ)
    with suppress(BadInput):  # Git goes on after a file that it can't write, which then counts as absent.
        _git(*plain, "checkout-index", "--all", f"--prefix={folder}/", **environ)
    entries = (
        line.partition("\t") for line in _git(*plain, "ls-files", "--stage", "-z", **environ).split("\0") if line
    )
    absent = {path: id_ for id_, _, path in entries if id_.startswith(_SUBMODULE) or not os.path.lexists(folder / path)}
    return Tree(folder, revision=name, absent=absent)

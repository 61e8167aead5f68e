"""Reads manifests at two Git revisions, without touching the work tree or its index."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from podmend.manifests.reading import Manifest
from podmend.manifests.sources import Loader, run_program
from podmend.model.errors import BadInput


def _git(*arguments: str | Path, **environ: str) -> str:
    return os.fsdecode(run_program(["git", *arguments], "--git", environ)).rstrip("\n")


def _commit(revision: str) -> str:
    try:
        return _git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except BadInput as error:
        raise BadInput(f"--git: {revision!r} is not a commit here; a shallow clone may lack it") from error


def both_sides(span: str, path: Path, loader: Loader) -> tuple[list[Manifest], list[Manifest]]:
    """`BASE..HEAD` compares the two commits, and `BASE...HEAD` starts from their merge base, as `git diff` does."""
    base, dots, head = span.partition("..." if "..." in span else "..")
    if not dots:
        raise BadInput("--git takes BASE..HEAD or BASE...HEAD")
    top = Path(_git("rev-parse", "--show-toplevel")).resolve()
    names = (base or "HEAD", head or "HEAD")
    old, new = map(_commit, names)
    if not path.resolve().is_relative_to(top):
        raise BadInput(f"{path} is outside the repository")
    commits = (_git("merge-base", old, new) if dots == "..." else old, new)
    before, after = (_at(top, commit, name, path, loader) for commit, name in zip(commits, names, strict=True))
    if before is None and after is None:
        raise BadInput(f"{path} is in neither revision")
    return before or [], after or []


def _at(top: Path, commit: str, label: str, path: Path, loader: Loader) -> list[Manifest] | None:
    with tempfile.TemporaryDirectory(prefix="podmend-") as scratch:
        tree = Path(scratch).resolve() / "tree"
        environ = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_LFS_SKIP_SMUDGE": "1"}
        plain = ("-C", top, "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
        _git(*plain, "read-tree", commit, **environ)
        _git(*plain, "checkout-index", "--all", f"--prefix={tree}/", **environ)

        def then(now: Path) -> Path:
            return tree / now.resolve().relative_to(top) if now.resolve().is_relative_to(top) else now

        if not then(path).exists():
            return None
        values = [then(each) if then(each).exists() else each for each in loader.values]
        return replace(loader, values=values, tree=tree, label=label).load(then(path))

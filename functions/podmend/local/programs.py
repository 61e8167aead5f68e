"""Finds the programs of the embedded control plane: in `KUBEBUILDER_ASSETS`, or from conda-forge, cached."""

import asyncio
import fcntl
import os
import re
import shutil
import sys
from pathlib import Path

from podmend.model.errors import BadInput, Unavailable

DEFAULT_VERSION = "1.34"
_CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager")


def from_conda_forge(*specs: str) -> Path:
    """The `bin` folder of these packages, which are fetched on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "podmend"
    prefix = cache / re.sub(r"[^\w.]+", "-", "-".join(specs)).strip("-.")
    done = prefix / ".complete"
    if not done.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                asyncio.run(_install(specs, prefix))
                done.touch()
    return prefix / "bin"


async def _install(specs: tuple[str, ...], prefix: Path) -> None:
    try:
        import rattler
    except ImportError as error:
        raise BadInput(
            "the embedded control plane needs the extra: run pip install '.[demo]' in podmend's source, "
            "or set KUBEBUILDER_ASSETS"
        ) from error
    print(f"Fetching {', '.join(specs)} from conda-forge, once.", file=sys.stderr)
    try:
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=sys.stderr.isatty())
    except Exception as error:  # rattler's errors share no base class.
        raise Unavailable(f"can't fetch {specs[0]} from conda-forge: {str(error).splitlines()[0]}") from error


def kubectl() -> Path:
    """The user's own, if there is one."""
    found = shutil.which("kubectl")
    return Path(found).absolute() if found else from_conda_forge(f"kubernetes-client {DEFAULT_VERSION}.*") / "kubectl"


def control_plane_programs() -> Path:
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        if missing := [name for name in _CONTROL_PLANE if not os.access(Path(assets, name), os.X_OK)]:
            raise BadInput(f"KUBEBUILDER_ASSETS names {assets}, which lacks {' and '.join(missing)}")
        return Path(assets)
    version = os.environ.get("PODMEND_KUBERNETES_VERSION", "").strip().removeprefix("v") or DEFAULT_VERSION
    if not re.fullmatch(r"1\.[0-9]+(\.[0-9]+)?", version):
        raise BadInput(f"PODMEND_KUBERNETES_VERSION must be a version such as {DEFAULT_VERSION}")
    return from_conda_forge(f"kubernetes-server {version}.*", "etcd")

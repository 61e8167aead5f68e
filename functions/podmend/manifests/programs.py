"""Runs git, helm and kustomize."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from podmend.manifests.documents import MAX_BYTES
from podmend.model.errors import BadInput

_NOISE = re.compile(r"`[^`]*`|(\{|map\[|\nUse --debug).*|accumulating resources: (accumulation err=')?", re.DOTALL)
_QUOTED = re.compile(r"""(?<![\w/])(["'])(?!:)(.*?)\1""")
_PATH = re.compile(r"\.{0,2}/[\w./-]*|[\w./-]*\.(ya?ml|json|tpl|env)")
_TEMPORARY_FOLDER = re.compile(r"/[^\s'\"]*/podmend-\w+/(old/|new/)?")


def run(command: Sequence[str | Path], what: str, environ: Mapping[str, str] = {}) -> bytes:
    if shutil.which(command[0]) is None:
        raise BadInput(f"{what} needs {command[0]}, which is not on the PATH")
    try:
        done = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, env={**os.environ, **environ}, timeout=300
        )
    except subprocess.TimeoutExpired as error:
        raise BadInput(f"{what}: {command[0]} took longer than five minutes") from error
    if done.returncode:
        raise BadInput(f"{what}: {_cause(done.stderr.decode(errors='replace'))}")
    return done.stdout


def render(command: Sequence[str | Path], what: str) -> bytes:
    data = run(command, what)
    if len(data) > MAX_BYTES:
        raise BadInput(f"{what}: the output is larger than the limit of 16 MiB")
    return data


def _cause(stderr: str) -> str:
    """These programs quote values and dump whole objects, so only their own words and the paths of files are kept."""
    said = " ".join(_NOISE.sub("", stderr.partition("Error: ")[2] or stderr).split())
    said = _QUOTED.sub(lambda quoted: quoted[0] if _PATH.fullmatch(quoted[2]) else "...", said)
    said = _TEMPORARY_FOLDER.sub("", said)
    # Each layer of kustomize adds to the front, so the cause is at the end.
    return said if len(said) <= 240 else f"...{said[-240:]}"

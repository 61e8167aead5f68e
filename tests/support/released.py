"""podmend as it was released, installed from this repository's history."""

import io
import subprocess
import sys
import tarfile

import pytest

from tests.support.tools import ROOT

COMMIT = "fc371c4"


def extract(path, folder):
    archive = subprocess.run(["git", "-C", ROOT, "archive", COMMIT, path], capture_output=True)
    if archive.returncode:
        pytest.skip(f"the commit {COMMIT} isn't in this clone: run git fetch --unshallow")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder / path


def install(folder):
    """Returns the command and the variables that run it. It shares this environment's libraries."""
    return [sys.executable, "-P", "-m", "podmend"], {"PYTHONPATH": str(extract("functions", folder))}

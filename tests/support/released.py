"""podmend as it was released, installed from this repository's history."""

import io
import subprocess
import sys
import tarfile

import pytest

from tests.support.tools import ROOT

COMMITS = ("fc371c4", "abb8ab8")
"""One for each set of stored formats."""


def extract(commit, path, folder):
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit, path], capture_output=True)
    if archive.returncode:
        pytest.skip(f"the commit {commit} isn't in this clone: run git fetch --unshallow")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder / path


def install(commit, folder):
    """Returns the command and the variables that run it. It shares this environment's libraries."""
    return [sys.executable, "-P", "-m", "podmend"], {"PYTHONPATH": str(extract(commit, "functions", folder))}

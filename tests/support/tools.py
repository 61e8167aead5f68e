"""Where the tests find the repository, the recorded data and the real kubectl, helm, kustomize and prometheus."""

import json
import lzma
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from generate.helm import chart as chart
from generate.helm import tools
from podmend.local.function import clean_environment
from tests.support import warm

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
BIN = Path(sys.executable).parent
FIXTURES = ROOT / "tests/fixtures"
SOAK = bool(os.environ.get("SOAK"))
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared, with upstream's CRDs, is absent")
soak_only = pytest.mark.skipif(not SOAK, reason="it is slow; make soak runs it")


def run(*command, kubeconfig=Path("/nonexistent/kubeconfig"), env=None, **options):
    """Never with the user's own kubeconfig. A `podmend` that is found on the path is forked: see warm.py."""
    changes_python = any(name.startswith(("PYTHON", "LC_", "LANG")) for name in env or ())
    path = os.pathsep.join(map(str, (BIN if changes_python else warm.programs(), BIN, tools(), os.environ["PATH"])))
    environ = clean_environment(
        kubeconfig, {"PATH": path, "KUBECACHEDIR": str(kubeconfig.parent / "kube"), **(env or {})}
    )
    text = not isinstance(options.get("input"), bytes)
    return subprocess.run(list(map(str, command)), capture_output=True, text=text, env=environ, timeout=300, **options)


def objects(text):
    return [each for each in yaml.safe_load_all(text) if each]


def packed(name):
    with lzma.open(FIXTURES / f"{name}.jsonl.xz") as lines:
        return list(map(json.loads, lines))


def recording(name):
    """Upstream's recording or, in a plain clone, the trimmed copy."""
    whole = SHARED / f"recordings/{name}.json"
    trimmed = (FIXTURES / whole.name).read_text()  # Read first, so that no test relies on ../shared alone.
    return json.loads(whole.read_text() if whole.exists() else trimmed)["items"]


DRIFT_CASES = packed("drift-cases")

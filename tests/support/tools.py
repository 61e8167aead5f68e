"""Where the tests find the repository, the recorded data and the real kubectl, helm, kustomize and prometheus."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from podmend.local.function import clean_environment
from podmend.local.programs import from_conda_forge

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
BIN = Path(sys.executable).parent
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="../shared, with upstream's CRDs and recordings, is absent"
)


def tools():
    return from_conda_forge("kubernetes-client 1.34.*", "kubernetes-helm", "kustomize", "prometheus")


def run(*command, kubeconfig=Path("/nonexistent/kubeconfig"), env=None, **options):
    """Never with the user's own kubeconfig."""
    path = os.pathsep.join((str(BIN), str(tools()), os.environ["PATH"]))
    environ = clean_environment(
        kubeconfig, {"PATH": path, "KUBECACHEDIR": str(kubeconfig.parent / "kube"), **(env or {})}
    )
    text = not isinstance(options.get("input"), bytes)
    return subprocess.run(list(map(str, command)), capture_output=True, text=text, env=environ, timeout=300, **options)


def chart(*settings, version="1.34.3"):
    flags = [f"--set={setting}" for setting in settings]
    done = run("helm", "template", "podmend", ROOT / "infra/chart", "-n", "podmend", "--kube-version", version, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def objects(text):
    return [each for each in yaml.safe_load_all(text) if each]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def recording(name):
    """Upstream's recording or, in a plain clone, the trimmed copy."""
    whole = SHARED / f"recordings/{name}.json"
    path = whole if whole.exists() else ROOT / f"tests/fixtures/{name}.json"
    if not path.exists():
        pytest.skip(f"the recording {name} is only in ../shared")
    return json.loads(path.read_text())["items"]


DRIFT_CASES = lines(SHARED / "drift-cases/cases.jsonl")


soak_only = pytest.mark.skipif(not os.environ.get("SOAK"), reason="it is slow; make soak runs it")

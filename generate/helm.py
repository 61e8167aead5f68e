"""The real kubectl, helm, kustomize and prometheus, and the chart as helm renders it."""

import subprocess
from pathlib import Path

from podmend.local.programs import from_conda_forge

ROOT = Path(__file__).parents[1]
CHART = ROOT / "infra/chart"


def tools() -> Path:
    return from_conda_forge("kubernetes-client 1.34.*", "kubernetes-helm", "kustomize", "prometheus")


def chart(*settings: str, version: str = "1.34.3") -> str:
    command = [tools() / "helm", "template", "podmend", CHART, "-n", "podmend", "--kube-version", version]
    command += [f"--set={setting}" for setting in settings]
    environ = {"KUBECONFIG": "/nonexistent/kubeconfig"}
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environ, check=True).stdout

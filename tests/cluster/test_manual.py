"""Runs the manual's commands, in order, on a cluster of their own. test_guides.py runs those shown with output."""

import re

import pytest
import yaml

from podmend.argocd.tracking import INSTANCE_LABEL
from podmend.decide import policy
from podmend.local import samples, stand_ins
from podmend.local.control_plane import control_plane
from podmend.local.crds import CRDS
from podmend.local.processes import until
from podmend.model.reference import CONFIG_MAP
from tests.support import install, runtime
from tests.support.tools import ROOT, run

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/**/*.md"), key=lambda page: page.stem == "install"),
]
NOT_RUN = ("make ", "podman ", "pip ", ".venv/bin/podmend demo", "python -m tests.")
"""CI runs make and the tests; no container engine runs; and tests/programs/test_install.py runs pip and the demo."""


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    folder, box = tmp_path_factory.mktemp("manual"), samples.sandbox("notebook")
    box["metadata"]["labels"] = {INSTANCE_LABEL: "data"}
    stream = samples.spark_application("stream")
    stream["metadata"]["labels"] = {"wave": "first"}
    for name in ("infra", "gitops"):
        (folder / name).symlink_to(ROOT / name)
    (folder / "deploy").mkdir()
    run("git", "init", cwd=folder)
    for manifest in (box, samples.sandbox("notebook", "example/agent:2.0")):
        (folder / "deploy/notebook.yaml").write_text(yaml.safe_dump(manifest))
        run("sh", "-c", "git add deploy && git -c user.name=t -c user.email=t@example.com commit -m edit", cwd=folder)
    with control_plane(CRDS) as plane:
        contents = {
            "agents": [box],
            "spark": [samples.spark_connect("etl"), stream],
            "argocd": [],
        }
        for namespace, resources in contents.items():
            plane.add_namespace(namespace)
            for resource in resources:
                install.create(plane.api, resource, namespace)
            for _ in range(4):
                stand_ins.step(plane.api, namespace)
        for name in ("argocd-cm", "argocd-notifications-cm"):
            plane.api.create(CONFIG_MAP, "argocd", {"metadata": {"name": name}})
        assert run("podmend", "reconcile", "-A", kubeconfig=plane.kubeconfig).returncode == 0

        def sh(line):
            return run("sh", "-c", line, kubeconfig=plane.kubeconfig, cwd=folder, env={"PODMEND_MIN_READY": "0s"})

        def shell(line):
            runtime.keep_alive(plane.api, "podmend")
            done = sh(line)
            if line.startswith("podmend restart"):
                # No function runs here, and the next page starts from a fleet at rest.
                until(lambda: sh("podmend reconcile -A; podmend status -A --exit-code").returncode == 0, "the restart")
            return done

        with stand_ins.running(plane.api):
            yield shell


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_work_and_the_links_lead_somewhere(shell, page):
    text = page.read_text()
    for line in "".join(re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)).splitlines():
        if not line.startswith(NOT_RUN):
            done = shell(line)
            assert done.returncode == ("diff --git" in line), f"{line}\n{done.stdout}{done.stderr}"
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", text)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in linked.read_text().lower(), anchor


def test_the_policy_page_names_every_setting():
    assert [name for name in policy.NAMES if f"`{name}`" not in (ROOT / "docs/policy.md").read_text()] == []

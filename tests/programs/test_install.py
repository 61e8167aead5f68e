"""The demo, and installs outside the checkout."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from podmend.local import function
from podmend.local.processes import Processes, until
from tests.support.demo import kept_demo
from tests.support.tools import BIN, ROOT, run, soak_only


def pip(environment, *words, cwd=None):
    # With the real environment, which says where the packages come from.
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", environment / "bin/python", "--quiet", *words], check=True, cwd=cwd
    )


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """What the Containerfile copies, as a Git repository."""
    folder = tmp_path_factory.mktemp("source")
    for line in re.findall(r"^COPY ([^-].*) \S+$", (ROOT / "infra/Containerfile").read_text(), re.MULTILINE):
        for name in line.split():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    for command in (
        ("init",),
        ("add", "."),
        ("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "all"),
    ):
        assert run("git", *command, cwd=folder).returncode == 0
    return folder


@pytest.fixture(scope="module")
def environment(source, tmp_path_factory):
    """A clean environment after the Containerfile's install command."""
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (install,) = re.findall(
        r"^RUN python -m pip --python \S+ (.*)$", (ROOT / "infra/Containerfile").read_text(), re.MULTILINE
    )
    pip(folder, *install.split(), "--no-compile", cwd=source)
    return folder


@soak_only
def test_without_the_extra_the_demo_says_what_to_install(environment, tmp_path):
    done = run(environment / "bin/podmend", "demo", env={"XDG_CACHE_HOME": str(tmp_path), "KUBEBUILDER_ASSETS": ""})
    assert (done.returncode, "[demo]" in done.stderr) == (2, True)


@soak_only
def test_the_demo_serve_and_reconcile_work_from_a_git_url_and_from_a_wheel(source, environment, tmp_path):
    pinned = ("--constraint", source / "constraints.txt")
    pip(environment, "wheel", "--no-deps", "--wheel-dir", tmp_path, f"git+file://{source}")
    (wheel,) = tmp_path.glob("*.whl")
    assert {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()} == {
        "podmend",
        "podmend-0.3.0.dist-info",
    }
    pip(environment, "uninstall", "--yes", "podmend")
    pip(environment, "install", *pinned, f"{wheel}[demo]")
    try_the_demo(environment / "bin/podmend", tmp_path)


def test_the_demo_mends_each_scene_and_leaves_nothing_behind(tmp_path):
    try_the_demo(BIN / "podmend", tmp_path)


def try_the_demo(podmend, tmp_path):
    with kept_demo(podmend, cwd=tmp_path) as demo:
        labels = [line.split()[0] for line in demo.printed if line.startswith("   ")]
        assert labels.count("mended") == 8, "".join(demo.printed)
        kubeconfig = Path(demo.shell("echo $KUBECONFIG").stdout.strip())
        # With no command of podmend's, so it is the demo's relay and function that act.
        demo.shell("kubectl -n research annotate sandbox notebook-1 podmend.dev/mode=enforce")
        demo.shell("sed s/agent:1.0/agent:2.0/ research.yaml | kubectl apply -f -")
        images = "kubectl -n research get pods -o 'jsonpath={.items[*].spec.containers[0].image}'"
        until(lambda: demo.shell(images).stdout == "example/agent:2.0 example/agent:1.0", "one restart")
        assert "sandbox/notebook-2" in demo.shell("podmend reconcile -A --yes").stdout
        with Processes() as processes:
            # The image's command, on loopback.
            served = function.start(processes, kubeconfig, {"HOME": "/nonexistent"}, [podmend, "serve"])
            assert served.send("dev.knative.sources.ping", {}).status == 204
        children = Path(f"/proc/{demo.pid}/task/{demo.pid}/children")
        started = children.read_text().split() if children.exists() else []
    until(lambda: not kubeconfig.parent.exists(), "the scratch folder to go, even after SIGKILL")
    until(lambda: not any(map(alive, started)), "the control plane to end")


def alive(pid):
    return Path(f"/proc/{pid}/exe").exists()

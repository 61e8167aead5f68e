"""Runs the walk-through and each guide in order, on a new fleet, and compares the output with the page's.

To be quick, `make test` installs the chart with no `min-ready`, sweeps as the chart's account in place of a function,
and leaves out the slow guides. `make soak` runs those too, and each page on `demo --keep`.
"""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from podmend.cluster.settings import Cluster
from podmend.events.dispatch import dispatch
from podmend.events.parse import Event, Ping
from podmend.local import playground, stand_ins
from podmend.local.control_plane import control_plane
from podmend.local.crds import CRDS
from podmend.local.processes import until
from podmend.model.errors import Unavailable
from podmend.model.objects import annotations, name, uid
from podmend.model.purpose import ALL_JOBS
from podmend.model.reference import LEASE, NAMESPACE
from tests.support import released, runtime
from tests.support.demo import kept_demo
from tests.support.tools import BIN, ROOT, run, soak_only
from tests.support.transcripts import examples

UPGRADE = ROOT / "docs/guides/upgrade.md"
GUIDES = sorted(page for page in ROOT.glob("docs/guides/*.md") if page != UPGRADE and "```console" in page.read_text())
PAGES = [ROOT / "README.md", ROOT / "docs/walkthrough.md", *GUIDES]
QUICK = ("README", "walkthrough")


@pytest.fixture(scope="module")
def here_and_now():
    """What to replace in a page: the port of a pod that is in use, and a window that is closed."""

    class InUse(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(409)

    with HTTPServer(("127.0.0.1", 0), InUse) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield {":8765/": f":{server.server_port}/", "0 2 * * *": f"0 {(time.gmtime().tm_hour + 12) % 24} * * *"}
        server.shutdown()


def follow(page, replacements, shell, sweep=lambda: None):
    text = page.read_text()
    for old, new in replacements.items():
        text = text.replace(old, new)
    assert examples(text)
    for example in examples(text):
        tries = []

        def matches(example=example, tries=tries):
            tries.append(shell(example.command))
            if not (example.only_looks and example.matches(tries[-1])):
                sweep()
            return example.matches(tries[-1])

        with suppress(Unavailable):
            until(matches, "the page's output", 60 * example.only_looks)
        assert example.matches(tries[-1]), f"$ {example.command}\n{tries[-1].stdout}[exit {tries[-1].returncode}]"


class Installation:
    def __init__(self, plane, folder):
        self.plane, self.folder = plane, folder
        (folder / "infra").symlink_to(ROOT / "infra")
        self.helm("infra/chart", "--create-namespace", "--set=policy.min-ready=0s")
        self.account = plane.write_kubeconfig("podmend", plane.token_of("podmend", "podmend"))

    def helm(self, *words):
        done = self.run(f"helm upgrade --install podmend -n podmend --set=runtime=deployment {' '.join(words)}")
        assert done.returncode == 0, done.stdout

    def run(self, line):
        return run("sh", "-c", f"exec 2>&1; {line}", kubeconfig=self.plane.kubeconfig, cwd=self.folder)

    def sweep(self):
        runtime.keep_alive(self.plane.api, "podmend")
        return dispatch(Cluster({}, str(self.account)), ALL_JOBS, Event("test", "test", Ping()))

    def new_fleet(self):
        """With no policy, pause or slot left from the last page."""
        api = self.plane.api
        playground.clear(self.plane)
        for each in api.find(NAMESPACE, ""):
            if notes := dict.fromkeys(annotations(each)):
                api.patch(NAMESPACE, "", name(each), {"metadata": {"annotations": notes}})
        if budget := api.get(LEASE, "podmend", "podmend-budget"):
            api.delete(LEASE, "podmend", name(budget), uid(budget))
        playground.populate(self.plane, self.folder)


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with control_plane(CRDS) as plane, stand_ins.running(plane.api):
        yield Installation(plane, tmp_path_factory.mktemp("guides"))


@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.stem, marks=[] if page.stem in QUICK else [soak_only]) for page in PAGES]
)
def test_a_page_shows_what_its_commands_do(installation, here_and_now, page):
    installation.new_fleet()
    until(lambda: not installation.sweep().errors, "the chart's roles")
    no_wait = {"stay ready for 5s before": "be ready (--min-ready adds a wait) before"}
    follow(page, here_and_now | no_wait, installation.run, installation.sweep)


def test_the_upgrade_guide_leads_from_an_earlier_chart_to_this_one(installation, tmp_path):
    installation.helm(str(released.extract(released.COMMITS[-1], "infra/chart", tmp_path)), "--reset-values")
    installation.new_fleet()
    follow(UPGRADE, {}, installation.run, installation.sweep)


@soak_only
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_works_on_the_demo(here_and_now, page):
    with kept_demo(BIN / "podmend") as demo:
        follow(page, here_and_now | {"$ helm ": "$ true "}, demo.shell)

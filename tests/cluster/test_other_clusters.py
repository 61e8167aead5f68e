"""A cluster of its own: older CRDs, missing ones, CRDs that change, and an API server that restarts."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from podmend.local import kubelet, samples
from podmend.local.control_plane import CRD
from podmend.local.crds import minimal
from podmend.local.processes import until
from podmend.local.types import SANDBOX, SPARK_APP, SPARK_CONNECT
from podmend.model.objects import annotations, dig, uid
from tests.support.install import installed, upstream_crds
from tests.support.world import World


@pytest.fixture(scope="module")
def plane():
    sandboxes = (upstream_crds("sandboxes-v1alpha1") or [minimal(SANDBOX, "v1alpha1")])[-1]
    before_suspend = minimal(SPARK_APP)
    anything = {"x-kubernetes-preserve-unknown-fields": True}
    fields = dict.fromkeys(samples.spark_application("a")["spec"], anything)
    schema(before_suspend)["properties"]["spec"] = {"type": "object", "properties": fields}
    with installed([sandboxes, before_suspend]) as plane:
        yield plane


def schema(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def old_sandbox(name="box"):
    return samples.sandbox(name) | {"apiVersion": "agents.x-k8s.io/v1alpha1"}


def test_v1alpha1_sandboxes_are_mended_and_missing_kinds_skipped(world):
    box = world.running(old_sandbox())
    world.edit(box, "example/agent:2.0")
    assert (world.mend(box).api_version, world.image()) == ("agents.x-k8s.io/v1alpha1", "example/agent:2.0")
    world.patch(box, {"spec": {"replicas": 0}})
    world.edit(box, "example/agent:3.0")
    assert (world.sweep()["box"].readiness.state, world.evictions) == ("Inactive", 1)
    assert world.event(samples.spark_connect("absent")) is None
    assert world.cli("plan", "-A").returncode == 0


def test_a_kind_that_is_not_installed_needs_no_right(world):
    world.account([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}])
    assert world.event(samples.spark_connect("absent")) is None


def test_the_doctor_names_a_kind_that_is_served_only_in_an_unknown_version(world):
    def said():
        return world.cli("doctor", "-n", world.ns, admin=True).stdout

    assert "[crds]" not in said()
    type_ = SPARK_CONNECT
    crd = world.api.create(CRD, "", minimal(type_, "v9"))
    try:
        until(lambda: f"{type_.qualified} is served as v9" in said(), "the finding")
    finally:
        world.api.delete(CRD, "", type_.qualified, uid(crd))


def test_a_crd_without_suspend_is_named_as_the_reason(world):
    app = samples.spark_application("app", nodeSelector=kubelet.NO_SUCH_NODE)
    world.running(app, on_timeout="requeue")
    world.later(minutes=31)
    assert "the CRD has no spec.suspend" in world.sweep()["app"].message
    assert world.writes_of(world.sweep) == []


def test_a_default_that_the_crd_gains_restarts_nothing(world):
    box = world.running(old_sandbox())
    before, crd = annotations(world.pod("box"))["podmend.dev/template-hash"], world.api.get(CRD, "", SANDBOX.qualified)
    level = schema(crd)
    for key in ("spec", "podTemplate", "spec"):
        level = level.setdefault("properties", {}).setdefault(
            key, {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        )
    level.setdefault("properties", {})["hostname"] = {"type": "string", "default": "new"}
    world.api.replace(CRD, crd)
    until(lambda: dig(world.get(box), "spec", "podTemplate", "spec", "hostname"), "the new default")
    assert world.sweep()["box"].drift.hash != before
    world.patch(box, {"spec": {"shutdownTime": "2099-01-01T00:00:00Z"}})
    assert (world.event(box).drift.state, world.evictions) == ("UpToDate", 0)


@pytest.fixture
def sink():
    """Takes events, and holds each answer while `open` is clear."""

    class Sink(BaseHTTPRequestHandler):
        def do_POST(self):
            data = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.names.append(data.get("name", "ping"))
            server.open.wait()
            self.send_response(server.statuses.pop() if server.statuses and data else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    server.names, server.statuses, server.open = [], [], threading.Event()
    server.open.set()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.open.set()
    server.shutdown()
    server.server_close()


def test_the_relay_merges_retries_and_survives_a_lost_watch_a_410_and_a_restart(plane, sink):
    with World(plane) as world:
        world.settings["kinds"] = "sandbox"
        world.relay(f"http://127.0.0.1:{sink.server_port}", "--sweep-interval=1h")

        def arrives(name):
            until(lambda: len(world.proxy.watches) >= 2, "the watches")
            made = world.add(old_sandbox(name))
            until(lambda: name in sink.names, f"the event about {name}")
            return made

        def sweeps_after(trouble):
            sink.names.clear()
            trouble()
            until(lambda: "ping" in sink.names, "a sweep for what may have been missed")

        until(lambda: "ping" in sink.names, "the first sweep")
        sink.open.clear()
        box = arrives("merged")
        for number in range(30):
            world.annotate(box, note=str(number))
        arrives("marker")
        sink.open.set()
        until(lambda: sink.names.count("merged") == 2, "the thirty changes as one event")
        sink.statuses.append(503)
        arrives("retried")
        until(lambda: sink.names.count("retried") == 2, "the retry")
        assert sink.names.count("merged") == 2

        sweeps_after(world.proxy.cut_watches)
        arrives("after-a-lost-watch")
        sweeps_after(world.proxy.expire_watches)
        arrives("after-a-410")
        sweeps_after(lambda: (plane.stop_api_server(), plane.start_api_server()))
        world.api = plane.api
        arrives("after-a-restart")

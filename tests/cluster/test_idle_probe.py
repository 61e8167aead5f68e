"""`idle-probe`. The stand-in kubelet gives each pod the address 127.0.0.1, so a server in the test answers for it."""

import itertools
import json
import threading
import time
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from podmend.cluster import probe
from podmend.local import samples
from podmend.local.processes import free_port
from podmend.model.idle import AskIdle
from podmend.model.reasons import Reason
from tests.support.tools import FIXTURES

RECORDED = {key: text.encode() for key, text in json.loads((FIXTURES / "spark-ui.json").read_text()).items()}
APPLICATIONS = "/api/v1/applications"
JOBS = f"{APPLICATIONS}/{json.loads(RECORDED['applications'])[0]['id']}/jobs?status=running"
NEW = "example/agent:2.0"


def answer(status, body=b"", header="Connection: close"):
    return [f"HTTP/1.1 {status} -\r\n{header}\r\n\r\n".encode() + body]


def endless(start, piece, pause=0):
    yield from start
    for each in itertools.repeat(piece):
        time.sleep(pause)
        yield each


class Workload(ThreadingTCPServer):
    """Sends the pieces that `answers` has for a path, and keeps the lines of each request."""

    daemon_threads = True

    def __init__(self):
        self.answers, self.requests, self.sent = {}, [], 0
        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_address[1]


class Handler(StreamRequestHandler):
    def handle(self):
        lines = [line.decode().strip() for line in itertools.takewhile(bytes.strip, self.rfile)]
        self.server.requests.append(lines)
        with suppress(OSError):
            for piece in self.server.answers.get(lines[0].split()[1], answer(404)):
                self.server.sent += self.wfile.write(piece)


@pytest.fixture
def workload():
    with Workload() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def stale(world, port, pod_spec=None, **policy):
    box = samples.sandbox("box")
    box["spec"]["podTemplate"]["spec"] |= pod_spec or {}
    return world.edit(world.running(box, idle_probe=f":{port}/idle", **policy), NEW)


def held_for(world, resource, **settings):
    drift = world.event(resource, **settings).drift
    assert (drift.state, world.evictions) == ("Held", 0)
    return drift.reason


def test_a_spark_connect_server_is_evicted_only_once_its_job_has_ended(world, workload):
    connect = samples.spark_connect("etl", 0)
    connect["spec"]["sparkConf"] = {"spark.ui.port": str(workload.port)}
    connect = world.running(connect, idle_probe="spark")
    world.patch(connect, {"spec": {"sparkConf": {"spark.sql.ansi.enabled": "false"}}})
    workload.answers = {APPLICATIONS: answer(200, RECORDED["applications"]), JOBS: answer(200, RECORDED["running"])}
    assert held_for(world, connect) is Reason.NOT_IDLE
    assert "Spark is running a job" in world.verdict(connect)["message"]
    workload.answers[JOBS] = answer(200, RECORDED["ended"])
    assert (world.mend(connect).drift.state, world.evictions) == ("UpToDate", 1)


def test_only_a_2xx_means_idle_and_no_redirect_is_followed(world, workload):
    box = stale(world, workload.port)
    workload.answers["/elsewhere"] = answer(200)
    for status in (503, 404, 302):
        workload.answers["/idle"] = answer(status, header="Location: /elsewhere")
        assert held_for(world, box) is Reason.NOT_IDLE
    workload.answers["/idle"] = answer(204)
    assert (world.mend(box).drift.state, world.evictions) == ("UpToDate", 1)
    assert {lines[0] for lines in workload.requests} == {"GET /idle HTTP/1.1"}


@pytest.mark.parametrize("reason", [Reason.NOT_IDLE, Reason.UNREACHABLE])
def test_max_stale_ends_the_hold_of_a_pod_that_is_not_idle_or_cannot_be_reached(world, workload, reason):
    box = stale(world, workload.port if reason is Reason.NOT_IDLE else free_port(), max_stale="1h")
    assert held_for(world, box) is reason
    world.later(minutes=59)
    assert held_for(world, box) is reason
    world.later(minutes=2)
    assert (world.event(box).drift.state, world.evictions) == ("Restarting", 1)


def test_a_pod_that_is_not_ready_and_gives_no_answer_is_restarted(world):
    box = stale(world, free_port())
    world.patch(world.pods()[0], {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}, "status")
    assert (world.event(box).drift.state, world.evictions) == ("Restarting", 1)


def test_a_pod_on_the_hosts_network_is_never_asked(world, workload):
    workload.answers["/idle"] = answer(200)
    box = stale(world, workload.port, {"hostNetwork": True})
    assert (held_for(world, box), workload.requests) == (Reason.UNREACHABLE, [])
    assert "the host's network" in world.verdict(box)["message"]


def test_the_pod_is_asked_only_when_nothing_else_holds_it(world, workload):
    workload.answers["/idle"] = answer(200)
    ahead = world.running(samples.sandbox("ahead"))
    box = stale(world, workload.port, busy="true", notice="1m")
    assert held_for(world, box) is Reason.BUSY
    world.annotate(box, busy=None)
    assert held_for(world, box) is Reason.NOTICE
    world.later(minutes=2)
    world.event(world.edit(ahead, NEW), max_restarts=1)
    assert (world.event(box, max_restarts=1).drift.reason, workload.requests) == (Reason.BUDGET, [])
    world.settle()
    world.sweep(max_restarts=1)
    assert (world.leaving("box"), world.evictions, bool(workload.requests)) == (True, 2, True)


def ask(workload, path=None):
    return probe.is_idle(AskIdle("127.0.0.1", workload.port, path))


def test_the_request_takes_no_proxy_and_carries_no_credential(workload, monkeypatch, tmp_path):
    (tmp_path / ".netrc").write_text("default login someone password something\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in ("http_proxy", "all_proxy", "no_proxy"):
        for spelling in (variable, variable.upper()):
            monkeypatch.setenv(spelling, "" if variable == "no_proxy" else f"http://127.0.0.1:{free_port()}")
    workload.answers["/idle"] = answer(200)
    assert ask(workload, "/idle") is True
    ((_, *headers),) = workload.requests
    assert {line.partition(":")[0] for line in headers} == {"Host", "Accept-Encoding", "User-Agent"}


@pytest.mark.parametrize(
    ("path", "pieces"),
    [
        pytest.param(APPLICATIONS, answer(200, RECORDED["ended"]), id="no application"),
        pytest.param(APPLICATIONS, answer(200, b"<html>"), id="not Spark"),
        pytest.param(APPLICATIONS, answer(200, b"[" * 50_000), id="nested too deeply"),
        pytest.param(JOBS, answer(500, RECORDED["ended"]), id="an error"),
        pytest.param(JOBS, answer(200), id="empty"),
        pytest.param(JOBS, [b"SSH-2.0\r\n"], id="not HTTP"),
    ],
)
def test_an_answer_that_is_not_sparks_tells_nothing(workload, path, pieces):
    workload.answers = {APPLICATIONS: answer(200, RECORDED["applications"]), JOBS: answer(200, RECORDED["ended"])}
    assert ask(workload) is True
    workload.answers[path] = pieces
    assert ask(workload) is None


@pytest.mark.parametrize(
    ("path", "start", "idle"),
    [
        pytest.param("/idle", answer(200), True, id="a body"),
        pytest.param("/idle", [b"HTTP/1.1 200 -\r\nLong: "], None, id="a header"),
        pytest.param(APPLICATIONS, answer(200, b"["), None, id="applications"),
        pytest.param(APPLICATIONS, answer(200, b"-1\r\n", "Transfer-Encoding: chunked"), None, id="a negative chunk"),
        pytest.param(JOBS, answer(200, RECORDED["running"][:-1]), False, id="jobs"),
    ],
)
def test_only_the_start_of_a_huge_answer_is_read(workload, path, start, idle):
    workload.answers = {APPLICATIONS: answer(200, RECORDED["applications"]), path: endless(start, b" " * 2**16)}
    assert ask(workload, path if path == "/idle" else None) is idle
    assert workload.sent < 2**25  # The kernel's buffers take a few megabytes.


@pytest.mark.parametrize(("path", "start"), [("/idle", [b"HTTP/1.1"]), (APPLICATIONS, answer(200))])
def test_an_answer_that_trickles_in_is_cut_off(workload, monkeypatch, path, start):
    monkeypatch.setattr(probe, "_SECONDS", 0.3)
    workload.answers[path] = endless(start, b" ", pause=0.02)
    assert ask(workload, path if path == "/idle" else None) is None
    assert workload.sent < 500  # Ten seconds' worth.

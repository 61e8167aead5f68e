"""The process under strain: large input, stalled clients, a slow API server, and SIGTERM."""

import base64
import json
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import urllib3

from podmend.events.parse import PING, SYNC_SUCCEEDED, parse
from podmend.events.relay import Relay
from podmend.kinds.registry import KINDS
from podmend.local import function, samples
from podmend.local.processes import until
from podmend.model.objects import dig
from podmend.model.reference import LEASE
from tests.benchmarks.measure import mebibytes
from tests.cluster.test_http import BINARY
from tests.support import broker, scenarios
from tests.support.tools import BIN, soak_only


@pytest.fixture
def world(world):
    """These tests are about the process, so it is started as in a pod."""
    world.programs = BIN
    return world


def peak(podmend):
    """Of the server's worker, which shares the pages of the process that it was forked from."""
    return max(mebibytes(podmend.pid, "VmHWM"))


@soak_only
def test_a_sweep_of_large_resources_stays_under_256_mib(world):
    world.settings["kinds"], count = "sparkconnect", 200
    for number in range(count):
        connect = samples.spark_connect(f"etl-{number}")
        connect["spec"]["sparkConf"] = {"spark.a": "\N{SNAKE}" + "x" * 1_000_000}
        world.add(connect)
    podmend = world.serve(sweep_timeout="10m")
    assert len(podmend.send(PING, {}, report=True).json()["results"]) == count
    assert peak(podmend) < 256


def test_large_requests_at_once_stay_under_256_mib(world):
    podmend = world.serve()
    dense, long = (
        b"[" + b"{}," * 2_700_000 + b"{}]",
        json.dumps({"a": "\N{SNAKE}" + "x" * 8_000_000}, ensure_ascii=False).encode(),
    )
    most = b'{"a": [' + b'{"a":{}},' * 66_000 + b"{}]}"
    structured = b'{"specversion": "1.0", "id": "1", "source": "a", "type": "b", "data": ' + long + b"}"
    whole = {"Content-Type": "application/cloudevents+json"}
    bodies = [(dense, BINARY, 413), (long, BINARY, 400), (most, BINARY, 400), (structured, whole, 204)] * 6
    with ThreadPoolExecutor(len(bodies)) as pool:
        assert list(pool.map(lambda each: podmend.post(*each[:2]).status, bodies)) == [each[2] for each in bodies]
    for path in ("/healthz", "/robots.txt"):
        with suppress(urllib3.exceptions.HTTPError):
            urllib3.request("GET", podmend.url + path, body=iter([b" " * 2**20] * 400), retries=False)
    assert (podmend.healthy(), peak(podmend) < 256) == (True, True), peak(podmend)


@soak_only
def test_stalled_clients_do_not_keep_healthz_from_answering_and_are_dropped(world):
    podmend = world.serve()
    starts = (b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{", b"POST / HT")
    with ExitStack() as stack:
        address = ("127.0.0.1", int(podmend.url.rpartition(":")[2]))
        clients = [stack.enter_context(socket.create_connection(address, timeout=30)) for _ in range(100)]
        for client, start in zip(clients, starts * 50, strict=True):
            client.sendall(start)
        assert urllib3.request("GET", f"{podmend.url}/healthz", timeout=5, retries=False).status == 200
        assert {client.recv(12) for client in clients} <= {b"HTTP/1.1 400", b""}
        assert urllib3.request("GET", f"{podmend.url}/healthz", timeout=5, retries=False).status == 200


def test_debug_starts_no_debugger(world):
    podmend = function.start(world.plane.processes, world.kubeconfig, {"DEBUG": "1"})
    server = podmend.get("/healthz").headers["Server"]
    world.plane.processes.kill(podmend.pid)
    assert server == "gunicorn"


def has_ended(pid):
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)


@pytest.mark.parametrize("runtime", ["function", "command"])
def test_after_sigterm_no_eviction_starts_and_no_lease_stays_held(world, runtime):
    world.stand_ins, world.settings["max_restarts"] = scenarios.BOXES, "unlimited"
    for box in world.fleet(12):
        world.edit(box, scenarios.NEW)
    podmend = world.serve() if runtime == "function" else None
    pid = podmend.pid if podmend else world.start("reconcile", "-n", world.ns)
    signalled = threading.Event()

    def stop_once_a_lease_is_taken(call):
        if call.method == "POST" and "/leases" in call.path and not signalled.is_set():
            signalled.set()
            os.kill(pid, signal.SIGTERM)

    world.proxy.fault, world.proxy.delay = stop_once_a_lease_is_taken, lambda call: 1.0 * signalled.is_set()
    if podmend:
        assert podmend.send(PING, {}).status == 503
    until(lambda: has_ended(pid), "the process to end", 20)
    holders = [dig(lease, "spec", "holderIdentity") for lease in world.api.find(LEASE, world.ns)]
    assert (world.evictions, set(holders)) == (0, {None})


@soak_only
@pytest.mark.parametrize("scenario", [scenarios.sandbox_drift, scenarios.connect_drift])
def test_at_three_seconds_a_call_a_restart_still_happens(world, scenario):
    (resource,) = scenario(world)
    world.proxy.delay = lambda call: 3
    world.event(resource, qps=99)
    assert world.evictions == 1


def test_a_sink_that_fails_for_one_namespace_gets_only_that_one_again(world):
    with broker.sink(lambda sweep: 503 if sweep.namespace == "b" else 202) as (variables, sweeps):
        podmend = world.serve(env=variables, namespaces="a,b,c")
        assert podmend.send(PING, {}).status == 204
        assert sorted(each.namespace for each in sweeps) == ["a", "b", "b", "c"]
    cause = {"ce-knativeerrorcode": "503", "ce-knativeerrordata": base64.b64encode(b"why\x1b").decode()}
    assert urllib3.request("POST", f"{podmend.url}/dead-letter", headers=cause).status == 204
    log = world.plane.processes.log(podmend.name)
    assert ("didn't take the sweeps of b" in log, r"gave up on this event: 503 why\\x1b" in log) == (True, True)


def test_the_relay_ends_when_one_of_its_threads_dies(world):
    relay = Relay(world.cluster().api, "http://127.0.0.1:1", 0)
    relay._follow = lambda *_: 1 / 0
    with pytest.raises(ZeroDivisionError):
        relay.run([(KINDS["sandbox"], world.ns)])


@pytest.mark.parametrize(("given", "kept"), [("4f2a9c1,1.2.0+b", True), ("see https://example.com/fix", False)])
def test_a_revision_is_cited_only_if_it_is_one(given, kept):
    event = parse(BINARY | {"ce-type": SYNC_SUCCEEDED}, json.dumps({"app": "a", "revision": given}).encode())
    assert event.subject.revision == given * kept

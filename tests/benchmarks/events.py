"""One event: from cold, on a warm process, and through to an eviction."""

import compileall
import json
import sys
import time
from functools import partial

import urllib3

from podmend.cluster.api import Call
from podmend.local import function
from podmend.local.processes import free_port, until
from podmend.local.types import SANDBOX
from podmend.model.objects import annotations, name
from podmend.model.reference import POD
from tests.benchmarks import measure
from tests.support import rollouts, scenarios
from tests.support.proxy import Proxy
from tests.support.tools import ROOT
from tests.support.world import World


def settled(plane):
    (box,) = measure.populate(plane, "bench", 1)
    podmend = function.start(plane.processes, plane.kubeconfig, {}, measure.command("reconcile"))
    assert podmend.changed(box).status == 204
    return box, podmend


def cold(plane):
    compileall.compile_dir(ROOT / "functions", quiet=1)  # As pip does when it installs.
    box, _ = settled(plane)

    def start(target):
        port, started = free_port(), time.perf_counter()
        words = [*measure.command(target), "--host=127.0.0.1", f"--port={port}"]
        pid = plane.processes.start(target, words, function.clean_environment(plane.kubeconfig, {}))
        while True:
            try:
                assert function.Function(f"http://127.0.0.1:{port}", pid, target).changed(box).status == 204
                break
            except urllib3.exceptions.HTTPError:
                time.sleep(0.004)
        figures = time.perf_counter() - started, sum(measure.mebibytes(pid))
        plane.processes.kill(pid)
        return figures

    ours, bare = measure.interleaved(15, ours=partial(start, "reconcile"), bare=partial(start, "nothing"))
    yield f"{ours[0]:.2f} s beside {bare[0]:.2f} s: {ours[0] / bare[0]:.2f} times (target 2.8)"
    yield f"{ours[1]:.0f} MiB beside {bare[1]:.0f} MiB: {ours[1] / bare[1]:.2f} times (target 2.2)"


def warm(plane):
    box, podmend = settled(plane)
    bare = function.start(
        plane.processes, plane.kubeconfig, measure.bare_variables(plane), measure.command("same_reads")
    )

    def rate(target):
        return (
            600 / measure.timed(lambda: [target.changed(box).status == 204 or sys.exit("refused") for _ in range(600)]),
        )

    (ours,), (theirs,) = measure.interleaved(7, ours=partial(rate, podmend), bare=partial(rate, bare))
    yield f"{ours:.0f} events/s beside {theirs:.0f}: {ours / theirs:.2f} times (target 0.6)"


def eviction(plane):
    rounds = 41
    boxes = {label: measure.populate(plane, label, rounds + 1) for label in ("ours", "kopf")}
    variables = {"PODMEND_NAMESPACES": "ours", "PODMEND_MAX_RESTARTS": "100"}
    podmend = function.start(plane.processes, plane.kubeconfig, variables)
    words = [sys.executable, "-m", "podmend", "relay", "--sink", podmend.url]
    relay = plane.processes.start("relay", words, function.clean_environment(plane.kubeconfig, variables))
    measure.start_kopf(plane, "kopf")
    until(lambda: all(annotations(box) for label in boxes for box in plane.api.find(SANDBOX, label)), "both to start")

    def edit(label, box):
        box["spec"]["podTemplate"]["spec"]["containers"][0]["image"] = "example/agent:2.0"
        return plane.api.patch(SANDBOX, label, name(box), {"spec": box["spec"]})

    def latency(label):
        """It watches the pod, since polling would take a core from what is measured."""
        box = boxes[label].pop()
        version = plane.api.get(POD, label, name(box))["metadata"]["resourceVersion"]
        query = {"watch": "true", "resourceVersion": version, "fieldSelector": f"metadata.name={name(box)}"}
        with plane.api.open(Call("watch", POD, label, query=query), stream_for=60) as changes:
            time.sleep(0.5)  # Lets the last round's aftermath pass.
            started = time.perf_counter()
            edit(label, box)
            next(line for line in changes if json.loads(line)["type"] == "DELETED")
            return (time.perf_counter() - started,)

    (ours,), (kopf,) = measure.interleaved(rounds, ours=partial(latency, "ours"), kopf=partial(latency, "kopf"))
    yield f"{ours * 1000:.0f} ms beside kopf's {kopf * 1000:.0f} ms: {ours / kopf:.2f} times (target 3.6)"
    plane.processes.kill(relay)
    proxy = Proxy(plane)
    watched = function.start(plane.processes, plane.write_kubeconfig("proxied", plane.token, proxy.url), variables)
    watched.changed(boxes["ours"][0])
    proxy.calls.clear()
    watched.changed(edit("ours", boxes["ours"][0]))
    for number, call in enumerate(proxy.calls[: [call.evicts for call in proxy.calls].index(True) + 1], 1):
        yield f"call {number}: {call}"


def restart(plane):
    costs = []
    for replicas in (1, 3):
        plane.account_token, plane.replacement_check = plane.token, "pod"
        with World(plane) as world:
            world.add(scenarios.config_map("podmend"))  # Or its relays would take the other benchmarks' home.
            costs.append(rollouts.calls_for_each_restart(world, replicas, size=40))
    yield f"{costs[0]:.1f} calls for a whole restart (target 45)"
    yield f"{costs[1]:.1f} with three replicas: {costs[1] / costs[0]:.2f} times (target 1.3)"

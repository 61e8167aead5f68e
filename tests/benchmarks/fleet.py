"""Thousands of Sandboxes."""

import time
from functools import partial

from podmend.events.parse import PING, SWEEP_NAMESPACE
from podmend.local import function
from podmend.local.types import SANDBOX
from podmend.model.objects import name, uid
from podmend.model.reference import POD
from tests.benchmarks import measure
from tests.support.proxy import Proxy
from tests.support.tools import run

UNHURRIED = {"PODMEND_SWEEP_TIMEOUT": "10m"}


def writes(plane):
    return measure.requests(plane, "PATCH|PUT|POST|DELETE", "pods|sandboxes|events")


def first_contact(plane):
    boxes = measure.populate(plane, "fleet", 2000)
    pods = set(map(uid, plane.api.find(POD, "fleet")))

    def forget():
        for type_ in (SANDBOX, POD):
            noted = [name(each) for each in plane.api.find(type_, "fleet") if each["metadata"].get("annotations")]
            measure.in_parallel(
                lambda each, t=type_: plane.api.patch(t, "fleet", each, {"metadata": {"annotations": None}}), noted
            )

    def ours():
        podmend = function.start(plane.processes, plane.kubeconfig, UNHURRIED)
        assert podmend.send(PING, {}).status == 204
        return podmend.pid

    def kopf():
        before, pid = writes(plane), measure.start_kopf(plane, "fleet")
        while writes(plane) - before < len(boxes):
            time.sleep(0.5)
        return pid

    def contact(start):
        forget()
        before, started = writes(plane), time.perf_counter()
        pid = start()
        seconds, count = time.perf_counter() - started, writes(plane) - before
        plane.processes.kill(pid)
        return seconds / count * 1000, count / len(boxes)

    us, them = measure.interleaved(3, ours=partial(contact, ours), kopf=partial(contact, kopf))
    restarts = len(pods - set(map(uid, plane.api.find(POD, "fleet"))))
    yield f"{restarts} restarts, and {us[1]:.2f} writes for each (target 2)"
    yield f"{us[0]:.1f} ms a write beside kopf's {them[0]:.1f} ms: {us[0] / them[0]:.2f} times (target 1.0)"


def sweep(plane):
    teams = [f"team-{number}" for number in range(10)]
    for team in teams:
        measure.populate(plane, team, 500)
    assert function.start(plane.processes, plane.kubeconfig, UNHURRIED).send(PING, {}).status == 204
    podmend = function.start(plane.processes, plane.kubeconfig, UNHURRIED)

    def swept(type_, data):
        started = time.perf_counter()
        assert podmend.send(type_, data).status == 204
        return (time.perf_counter() - started,)

    def lists():
        pages = (plane.api.pages(POD, "", "agents.x-k8s.io/sandbox-name-hash"), plane.api.pages(SANDBOX, ""))
        return (measure.timed(lambda: [len(page) for each in pages for page in each]),)

    small = partial(swept, SWEEP_NAMESPACE, {"namespace": teams[0]})
    (ours,), (bare,), (tenth,) = measure.interleaved(5, ours=partial(swept, PING, {}), bare=lists, small=small)
    yield f"5,000 in {ours:.2f} s beside {bare:.2f} s for the lists: {ours / bare:.2f} times (target 3)"
    yield f"500 in {tenth:.2f} s, so 5,000 take {ours / tenth:.1f} times as long (target 12)"
    yield f"peak memory {max(measure.mebibytes(podmend.pid, 'VmHWM')):.0f} MiB (target 250)"
    (status,) = measure.interleaved(3, status=lambda: (measure.timed(partial(show_status, plane)),))[0]
    yield f"podmend status -A takes {status:.1f} s"
    proxy = Proxy(plane)
    proxied = plane.write_kubeconfig("proxied", plane.token, proxy.url)
    function.start(plane.processes, proxied).send(PING, {})
    yield f"{len(proxy.calls)} requests (target 45), of which {sum(call.method != 'GET' for call in proxy.calls)} write"
    proxy.calls.clear()
    # As under Knative, but the ping's events go straight to a second function, with no Broker between.
    worker = function.start(plane.processes, proxied, UNHURRIED)
    assert function.start(plane.processes, proxied, {"K_SINK": worker.url}).send(PING, {}).status == 204
    yield f"{len(proxy.calls)} requests with one event for each of the {len(teams)} namespaces"


def show_status(plane):
    assert "among 5,000 resources" in run("podmend", "status", "-A", kubeconfig=plane.kubeconfig).stdout

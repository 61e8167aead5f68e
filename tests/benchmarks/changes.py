"""What a change costs: its canary, and a large budget."""

from contextlib import contextmanager

from podmend.events.parse import PING
from podmend.local import function, samples
from podmend.local.types import SANDBOX
from podmend.model.objects import name
from tests.benchmarks import fleet, measure
from tests.support import rollouts, scenarios
from tests.support.proxy import Proxy
from tests.support.world import World


@contextmanager
def team(plane, canary):
    plane.account_token, plane.replacement_check = plane.token, "pod"
    with World(plane) as world:
        world.add(scenarios.config_map("podmend"))  # Or it would take the other benchmarks' home.
        world.stand_ins, world.settings["canary"] = scenarios.BOXES, canary
        yield world


def calls(plane, canary):
    with team(plane, canary) as world:
        return rollouts.calls_for_each_restart(world, replicas=1, size=40)


def rounds(plane, canary, size=200):
    """How often `min-ready` must pass, with the clock moved on, and a sweep's calls for the first round's waiters."""
    with team(plane, canary) as world:
        world.settings["min_ready"] = "1m"
        for box in world.fleet(size):
            world.edit(box, scenarios.NEW)
        for_waiters = []
        while world.evictions < size:
            world.sweep()
            world.settle()
            world.sweep()
            for_waiters.append(sum("/box-" in call.path for call in world.calls_of(world.sweep)))
            world.later(seconds=61)
        return len(for_waiters), for_waiters[0]


def canary(plane):
    ours, without = calls(plane, "true"), calls(plane, "false")
    yield f"{ours:.1f} calls for a restart beside {without:.1f}: {ours - without:+.1f} (target 3)"
    (ours, for_waiters), (without, _) = rounds(plane, "true"), rounds(plane, "false")
    yield f"{for_waiters} calls in a sweep for the 199 that wait for the canary (target 0)"
    yield f"200 pods take {ours} rounds of min-ready beside {without}: {ours - without:+} (target 4)"


def crowd(plane):
    """One sweep of 2,000 stale Sandboxes whose pods never come back, with a small budget and then with a large one."""
    boxes = measure.populate(plane, "crowd", 2000)
    assert function.start(plane.processes, plane.kubeconfig, fleet.UNHURRIED).send(PING, {}).status == 204
    spec = samples.sandbox("any", scenarios.NEW)["spec"]
    measure.in_parallel(lambda box: plane.api.patch(SANDBOX, "crowd", name(box), {"spec": spec}), boxes)
    proxy = Proxy(plane)
    proxied = plane.write_kubeconfig("proxied", plane.token, proxy.url)
    for limit in (10, 500):
        proxy.calls.clear()
        podmend = function.start(plane.processes, proxied, fleet.UNHURRIED | {"PODMEND_MAX_RESTARTS": str(limit)})
        assert podmend.send(PING, {}).status == 204
        evicted, lost = sum(call.evicts for call in proxy.calls), sum(call.status == 409 for call in proxy.calls)
        memory = max(measure.mebibytes(podmend.pid, "VmHWM"))
        yield f"max-restarts {limit}: {evicted} evictions, {memory:.0f} MiB, {lost} lost writes"

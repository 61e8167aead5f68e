"""A paced rollout through real functions and relays, for the tests and the benchmarks that count its calls."""

from podmend.local import stand_ins
from podmend.local.processes import until
from podmend.model.objects import is_ready
from tests.support import scenarios


def calls_for_each_restart(world, replicas, size=12):
    """From the edits to the last freed slot, two at a time. Each replica has its own relay, as in the chart."""
    world.stand_ins = scenarios.BOXES
    world.settings |= {"max_restarts": 2, "kinds": "sandbox"}
    boxes = world.fleet(size)
    for _ in range(replicas):
        world.relay(world.serve().url, "--sweep-interval=0", "--group=chart")
    until(lambda: len(world.proxy.watches) == 2 * replicas, "the watches")
    until(lambda: "leading" in world.plane.processes.log(f"relay-{world.ns}"), "a leader")

    def finished():
        new = [pod for pod in world.pods() if is_ready(pod) and pod["spec"]["containers"][0]["image"] == scenarios.NEW]
        return len(new) == size and not world.budget().slots

    def roll():
        with stand_ins.running(world.api, world.ns, world.stand_ins):
            for box in boxes:
                world.edit(box, scenarios.NEW)
            until(finished, "the rollout", 120)

    calls = world.calls_of(roll)
    assert world.evictions == size
    return len(calls) / size

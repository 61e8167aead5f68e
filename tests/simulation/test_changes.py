"""A canary by itself: a bad change stops at its first pods, a good one finishes, and nothing starves.

Three replicas run in each. The checks at each step hold all along, with the bound of `limits.most_pods`.
"""

from contextlib import contextmanager
from random import Random

import pytest

from podmend.model.reference import Ref
from tests.simulation import at_rest
from tests.simulation.scenario import Scenario
from tests.simulation.trace import Violation
from tests.simulation.workloads import CRASHES, EXITS, UNPULLABLE, Spec, Workload
from tests.simulation.world import World
from tests.support.tools import SOAK

NAMESPACES, EACH = (20, 10) if SOAK else (3, 3)
GOOD, BAD = "app:good-1", f"app:{CRASHES}-1"
pytestmark = pytest.mark.parametrize("seed", range(3 if SOAK else 1))


def fleet(namespaces=NAMESPACES, each=EACH):
    return [
        Workload(Ref("sandbox", f"team{team}", f"w{number}"), Spec(tenant=f"{team}-{number}"))
        for team in range(namespaces)
        for number in range(each)
    ]


@contextmanager
def simulated(seed, workloads, settings=None, **scenario):
    """The checks at rest come last."""
    settings = {"mode": "enforce"} | (settings or {})
    world = World(Scenario(workloads, settings, canary=True, **scenario), Random(seed))
    try:
        with world.running():
            yield world
            at_rest.check(world)
    except (Violation, AssertionError) as failure:
        story = "\n".join([str(world.scenario), *world.trace.lines()[-45:], str(failure)])
        raise pytest.fail.Exception(story, pytrace=False) from None


def reached(world, image):
    """The resources that podmend has restarted for this image."""
    return [life for life in world.truth.lives.values() if any(each.spec.image == image for each in life.restarts)]


def left_behind(world, workloads, image):
    pods = {each: world.truth.pod_of(world.truth.life_of(each)) for each in workloads}
    return [str(each.ref) for each, pod in pods.items() if Spec.of(pod).image != image]


@pytest.mark.parametrize("tenants", ["same edit", "own values"])
@pytest.mark.parametrize("fault", [CRASHES, EXITS, UNPULLABLE])
@pytest.mark.parametrize(("namespaces", "pods"), [(NAMESPACES, 2), (1, 1)])
def test_a_bad_image_stops_at_its_first_pods(seed, namespaces, pods, fault, tenants):
    image = f"app:{fault}-1"
    with simulated(seed, fleet(namespaces)) as world:
        for workload in world.workloads:
            own = {"tenant": f"new-{workload.spec.tenant}"} if tenants == "own values" else {}
            world.people.edit([workload], image=image, **own)
        world.come_to_rest()
        assert len(reached(world, image)) == pods


def test_an_image_that_finishes_at_once_stops_too(seed):
    workloads, image = fleet(), f"app:{EXITS}-1"
    for workload in workloads:
        workload.restart_policy = "Never"
    with simulated(seed, workloads) as world:
        world.people.edit(workloads, image=image)
        world.come_to_rest()
        assert len(reached(world, image)) == 2


def delete_the_canaries(world):
    for life in reached(world, BAD):
        world.people.delete(life.workload)


def edit_again(world):
    for workload in world.workloads:
        world.people.edit_one(workload)


def wipe_the_annotations(world):
    for workload in world.workloads:
        world.people.apply(workload, whole=True)


@pytest.mark.parametrize("deed", [delete_the_canaries, edit_again, wipe_the_annotations])
def test_a_stopped_change_stays_stopped(seed, deed):
    with simulated(seed, fleet()) as world:
        world.people.edit(world.workloads, image=BAD)
        world.come_to_rest()
        deed(world)
        world.pass_time(120)
        world.clock.run(2 * 3600)
        world.come_to_rest()
        assert len(reached(world, BAD)) == 2


@pytest.mark.parametrize("deed", ["delete_pod", "restart", "edit_one"])
def test_after_a_crash_the_next_pod_must_last_ten_minutes_before_its_change_goes_on(seed, deed):
    with simulated(seed, fleet(1)) as world:
        world.people.edit(world.workloads, image=GOOD)
        world.pass_time(50)
        (canary,) = reached(world, GOOD)
        world.kubelet.exit(world.truth.pod_of(canary), 1)
        world.pass_time(30)
        world.people.do(deed, canary.workload)
        world.pass_time(540)
        assert canary.ready.now
        assert reached(world, GOOD) == [canary]
        world.come_to_rest()
        assert left_behind(world, world.workloads, GOOD) == []


@pytest.mark.parametrize("faults", [("lost-event",), ("death",), ("lost-event", "death", "lost-reply")], ids="+".join)
def test_a_bad_image_stops_through_faults(seed, faults):
    with simulated(seed, fleet(), faults=faults, fault_rate=0.06) as world:
        world.people.edit(world.workloads, image=BAD)
        world.pass_time(600)
        world.come_to_rest()
        assert len(reached(world, BAD)) == 2


def test_a_canary_that_failed_during_an_outage_is_counted_before_another_pod_goes(seed):
    with simulated(seed, fleet(3, 2), fault_rate=10) as world:
        world.people.edit(world.workloads, image=BAD)
        world.clock.run(4)
        (canary,) = reached(world, BAD)
        world.faults = ("death",)
        world.clock.run(900)
        assert not canary.restarts[0].called_failed
        world.faults = ()
        world.events.sweep()
        world.clock.run(until=lambda: len(reached(world, BAD)) > 1)
        assert canary.restarts[0].called_failed
        world.come_to_rest()
        assert len(reached(world, BAD)) == 2


@pytest.mark.parametrize("faults", [(), ("lost-event", "death", "lost-reply")], ids=["calm", "faults"])
@pytest.mark.parametrize("budget", ["10", "unlimited"])
def test_a_good_image_finishes_with_no_command(seed, budget, faults):
    with simulated(seed, fleet(), {"max-restarts": budget}, faults=faults) as world:
        world.people.edit(world.workloads, image=GOOD)
        world.pass_time(300)
        world.come_to_rest()
        assert left_behind(world, world.workloads, GOOD) == []
        first, second, *_ = sorted(each.at for life in world.truth.lives.values() for each in life.restarts)
        assert second - first > world.limits.min_ready - 2, "the second pod didn't wait for the first"


def test_a_stopped_change_holds_up_no_other(seed):
    with simulated(seed, fleet()) as world:
        stopped, others = world.workloads[::2], world.workloads[1::2]
        world.people.edit(stopped, image=BAD)
        world.come_to_rest()
        world.people.edit(others, image=GOOD)
        world.come_to_rest()
        assert left_behind(world, others, GOOD) == []
        assert len(reached(world, BAD)) == 2


def team_goes_first(world, image):
    """Returns the resources of the other teams."""
    own = [each for each in world.workloads if each.ref.namespace == "team0"]
    others = [each for each in world.workloads if each not in own]
    world.people.edit(own, image=image)
    world.pass_time(5)
    world.people.edit(others, image=image)
    return others


def test_a_team_that_breaks_its_own_pods_blocks_no_other(seed):
    with simulated(seed, fleet()) as world:
        for workload in world.workloads[:EACH]:
            workload.doomed = True
        others = team_goes_first(world, GOOD)
        world.come_to_rest()
        assert left_behind(world, others, GOOD) == []


@pytest.mark.parametrize("setting", ["min-ready=9000h", "ready-timeout=1s", "notice=9000h", "max-restarts=0"])
def test_a_teams_settings_block_no_other(seed, setting):
    key, _, value = setting.partition("=")
    world = World(
        Scenario(fleet(), {"mode": "enforce"}, {"team0": {key: value}}, canary=True),
        Random(seed),
    )
    with world.running():
        others = team_goes_first(world, GOOD)
        world.come_to_rest()
        assert left_behind(world, others, GOOD) == []


def test_a_team_with_no_min_ready_proves_nothing_for_the_others(seed):
    with simulated(seed, fleet(), namespace_settings={"team0": {"min-ready": "0s"}}) as world:
        team_goes_first(world, BAD)
        world.come_to_rest()
        assert len(reached(world, BAD)) == 2


def test_one_bad_pod_in_fifty_neither_stops_a_good_change_nor_fills_the_budget(seed):
    workloads = fleet(40, 50) if SOAK else fleet(2, 50)
    with simulated(seed, workloads, {"max-restarts": "10" if SOAK else "2"}) as world:
        world.people.edit(workloads, image=GOOD)
        # A first pod that fails does stop a change, so the bad ones are the 25th to come, the 75th, and so on.
        world.store.watchers.insert(1, doom_every_fiftieth(world))
        world.come_to_rest()
        assert left_behind(world, workloads, GOOD) == []
        assert sum(each.doomed for each in workloads) == len(workloads) // 50
        assert at_rest.slots(world) == []


def doom_every_fiftieth(world):
    new_pods = []

    def notice(plural, old, new):
        if plural == "pods" and old is None:
            new_pods.append(new)
            world.workload_of(new).doomed = len(new_pods) % 50 == 25

    return notice


def test_many_different_bad_changes_stop_at_the_budget(seed):
    workloads, budget = (fleet(30, 10), 10) if SOAK else (fleet(4, 3), 4)
    with simulated(seed, workloads, {"max-restarts": str(budget)}) as world:
        for number, workload in enumerate(workloads):
            world.people.edit([workload], image=f"app{number}:{CRASHES}")
        world.come_to_rest()
        assert sum(bool(life.restarts) for life in world.truth.lives.values()) == budget

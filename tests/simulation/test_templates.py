"""One edit of every template, while calls die and answers get lost. The checks at each step hold all along."""

import pytest

from tests.simulation.test_changes import BAD, GOOD, fleet, left_behind, simulated
from tests.simulation.workloads import Spec
from tests.support.tools import SOAK

pytestmark = pytest.mark.parametrize("seed", range(20 if SOAK else 2))
FOLLOWING = {"on-template-change": "restart", "kinds": "sandbox"}
FAULTS = {"faults": ("death", "lost-reply", "500"), "fault_rate": 0.03}


def claimed():
    workloads = fleet(1, 4)
    for each in workloads:
        each.claimed = True
    workloads[-1].suspended = True
    return workloads


def asking_for(world, image):
    return [each for each in world.workloads if Spec.asked_by(world.store.get(*each.place)).image == image]


def test_a_good_image_reaches_every_sandbox_and_wakes_none(seed):
    workloads = claimed()
    with simulated(seed, workloads, FOLLOWING, **FAULTS) as world:
        world.people.edit(workloads, image=GOOD)
        world.pass_time(1800)
        world.come_to_rest()
        assert asking_for(world, GOOD) == workloads
        assert left_behind(world, workloads[:-1], GOOD) == []
        assert [len(world.truth.life_of(each).pods) for each in workloads] == [2, 2, 2, 0]


def test_a_bad_image_reaches_one_spec_and_the_revert_undoes_that(seed):
    workloads = claimed()
    with simulated(seed, workloads, FOLLOWING, **FAULTS) as world:
        world.people.edit(workloads, image=BAD)
        world.pass_time(1800)
        world.come_to_rest()
        assert len(asking_for(world, BAD)) == 1
        world.people.edit(workloads, image=Spec().image)
        world.come_to_rest()
        assert asking_for(world, Spec().image) == workloads
        assert left_behind(world, workloads[:-1], Spec().image) == []

"""Plays one seed from start to end."""

import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

from tests.simulation import at_rest, scenario
from tests.simulation.scenario import Scenario
from tests.simulation.trace import Violation
from tests.simulation.world import World

_SHORT = 45


@dataclass
class Result:
    seed: int
    world: World
    violation: Violation | None
    without: frozenset[str]

    def story(self, whole: bool = False, requests: bool = False) -> str:
        lines = self.world.trace.lines(requests)
        if len(lines) > _SHORT and not (whole or requests):
            lines = [f"  ({len(lines) - _SHORT} earlier lines)", *lines[-_SHORT:]]
        if self.violation and self.violation.__cause__:
            lines += "".join(traceback.format_exception(self.violation.__cause__, limit=-4)).splitlines()
        verdict = f"FAILED, {self.violation}" if self.violation else "passed"
        flags = f" --without {','.join(sorted(self.without))}" if self.without else ""
        replay = f"To replay it: python -m tests.simulation --seed {self.seed}{flags}"
        return "\n".join([f"Seed {self.seed}", str(self.world.scenario), *lines, f"Seed {self.seed} {verdict}", replay])


def seeds(first: int, wanted: Callable[[Scenario], bool], without: frozenset[str] = frozenset()) -> Iterator[int]:
    """Those from `first` on whose scenario is wanted."""
    return (seed for seed in range(first, first + 10**7) if wanted(scenario.draw(Random(seed), without)))


def play(seed: int, without: frozenset[str] = frozenset()) -> Result:
    chance = Random(seed)
    world = World(scenario.draw(chance, without), chance)
    try:
        with world.running():
            world.let_people_act()
            world.come_to_rest()
            at_rest.check(world)
    except Violation as violation:
        return Result(seed, world, violation, without)
    except Exception as error:
        error.add_note(f"The simulation itself failed, on seed {seed}.")
        raise
    return Result(seed, world, None, without)

"""Runs podmend against a simulated cluster. `docs/simulation.md` explains it."""

import argparse
import itertools
import math
import secrets
import sys
import time
from collections import Counter
from contextlib import nullcontext

from tests.simulation import planted
from tests.simulation.run import Result, play
from tests.simulation.scenario import DEEDS, FAULTS


def _names(text: str) -> frozenset[str]:
    names = frozenset(text.split(","))
    if unknown := names - {*DEEDS, *FAULTS}:
        raise argparse.ArgumentTypeError(f"{', '.join(sorted(unknown))} isn't among {', '.join((*DEEDS, *FAULTS))}")
    return names


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--seed", type=int, help="replay this seed")
    what.add_argument("--seeds", type=int, help="run this many fresh seeds")
    what.add_argument("--minutes", type=float, help="run fresh seeds for this long")
    what.add_argument("--planted", action="store_true", help="check that each planted fault is found")
    parser.add_argument("--first", type=int, help="the first seed, instead of a random one")
    parser.add_argument("--without", type=_names, default=frozenset(), help="deeds and faults to leave out: A,B")
    parser.add_argument("--plant", choices=planted.PLANTS, help="run with this planted fault")
    parser.add_argument("--requests", action="store_true", help="with --seed, show each request too")
    return parser.parse_args()


def _replay(seed: int, without: frozenset[str], requests: bool) -> bool:
    result = play(seed, without)
    print(result.story(whole=True, requests=requests))
    print(f"{result.world.replicas.requests} requests, fingerprint {result.world.trace.fingerprint()}")
    return result.violation is None


def _explore(first: int, count: int | None, seconds: float, without: frozenset[str]) -> bool:
    """Of each kind of failure it shows the seed with the shortest trace."""
    began, played, kinds, remedies = time.monotonic(), 0, Counter[str](), Counter[str]()
    shortest: dict[str, Result] = {}
    for seed in itertools.islice(itertools.count(first), count):
        result = play(seed, without)
        played += 1
        remedies.update(each.remedy for life in result.world.truth.lives.values() for each in life.restarts)
        if result.violation:
            kind = result.violation.kind
            kinds[kind] += 1
            shortest[kind] = min(shortest.get(kind, result), result, key=lambda each: len(each.world.trace.lines()))
        if time.monotonic() - began > seconds:
            break
    for result in shortest.values():
        print(result.story(), end="\n\n")
    print(f"{played} seeds from {first} in {time.monotonic() - began:.0f} s; {kinds.total()} failed.")
    print("Restarts:", ", ".join(f"{number} {remedy}" for remedy, number in remedies.most_common()))
    for kind, number in kinds.most_common():
        print(f"{number:6} {kind:22} --seed {shortest[kind].seed}")
    return not kinds


def main() -> bool:
    given = _arguments()
    if given.planted:
        return planted.find_all([given.plant] if given.plant else list(planted.PLANTS))
    with planted.planted(given.plant) if given.plant else nullcontext():
        if given.seed is not None:
            return _replay(given.seed, given.without, given.requests)
        first = secrets.randbelow(10**9) if given.first is None else given.first
        return _explore(first, given.seeds, math.inf if given.minutes is None else given.minutes * 60, given.without)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)

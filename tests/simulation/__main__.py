"""Runs podmend against a simulated cluster. `docs/simulation.md` explains it."""

import argparse
import gc
import itertools
import math
import secrets
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import nullcontext

from tests.simulation import planted
from tests.simulation.run import play, seeds
from tests.simulation.scenario import DEEDS, FAULTS, TEMPLATES


def _names(text: str) -> frozenset[str]:
    names = frozenset(text.split(","))
    if unknown := names - {*DEEDS, *FAULTS, TEMPLATES}:
        raise argparse.ArgumentTypeError(
            f"{', '.join(sorted(unknown))} isn't among {', '.join((*DEEDS, *FAULTS, TEMPLATES))}"
        )
    return names


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--seed", type=int, help="replay this seed")
    what.add_argument("--seeds", type=int, help="run this many fresh seeds")
    what.add_argument("--minutes", type=float, help="run fresh seeds for this long")
    what.add_argument("--planted", action="store_true", help="check that each planted fault is found")
    parser.add_argument("--first", type=int, help="the first seed, instead of a random one")
    parser.add_argument("--having", type=_names, default=frozenset(), help="only seeds with these deeds and faults")
    parser.add_argument("--without", type=_names, default=frozenset(), help="deeds and faults to leave out: A,B")
    parser.add_argument("--plant", choices=planted.PLANTS, help="run with this planted fault")
    parser.add_argument("--requests", action="store_true", help="with --seed, show each request too")
    return parser.parse_args()


def _replay(seed: int, without: frozenset[str], requests: bool) -> bool:
    result = play(seed, without)
    print(result.story(whole=True, requests=requests))
    print(f"{result.world.replicas.requests} requests, fingerprint {result.world.trace.fingerprint()}")
    return result.violation is None


def _explore(chosen: Iterable[int], seconds: float, without: frozenset[str]) -> bool:
    """Of each kind of failure it shows the seed with the shortest trace."""
    began, played, remedies = time.monotonic(), 0, Counter[str]()
    failures: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for seed in chosen:
        result = play(seed, without)
        played += 1
        remedies.update(each.remedy for life in result.world.truth.lives.values() for each in life.restarts)
        if result.violation:
            failures[result.violation.kind].append((len(result.world.trace.lines()), seed))
        if time.monotonic() - began > seconds:
            break
    spent = f"{time.monotonic() - began:.0f} s ({time.process_time():.0f} s of a core)"
    for found in failures.values():
        print(play(min(found)[1], without).story(), end="\n\n")
    print(f"{played} seeds in {spent}; {sum(map(len, failures.values()))} failed.")
    print("Restarts:", ", ".join(f"{number} {remedy}" for remedy, number in remedies.most_common()))
    for kind, found in sorted(failures.items()):
        shortest, *others = (str(seed) for _, seed in sorted(found)[:12])
        print(f"{len(found):6} {kind:22} --seed {shortest}" + (f"  (also {' '.join(others)})" if others else ""))
    return not failures


def main() -> bool:
    given = _arguments()
    gc.freeze()
    gc.set_threshold(50_000)  # The collector would take a tenth of the time.
    if given.planted:
        return planted.find_all([given.plant] if given.plant else list(planted.PLANTS))
    with planted.planted(given.plant) if given.plant else nullcontext():
        if given.seed is not None:
            return _replay(given.seed, given.without, given.requests)
        first = secrets.randbelow(10**9) if given.first is None else given.first
        chosen = seeds(first, lambda scenario: given.having <= scenario.in_play, given.without)
        print(f"Seeds from {first} on", flush=True)
        return _explore(
            itertools.islice(chosen, given.seeds),
            math.inf if given.minutes is None else given.minutes * 60,
            given.without,
        )


if __name__ == "__main__":
    sys.exit(0 if main() else 1)

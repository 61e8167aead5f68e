"""The steps of a rollout, and the order in which its resources go."""

import math
import re
from collections import Counter
from collections.abc import Mapping

from podmend.model.errors import BadInput
from podmend.model.reference import Ref

_STEP = re.compile(r"([1-9][0-9]{0,6})|(100|[1-9][0-9]?)%")


def sizes(steps: str, total: int) -> list[int]:
    """How many have been let through after each step. One that adds none is left out."""
    found, highest = {0}, {"count": 0, "percent": 0}
    for step in steps.split(","):
        if not (match := _STEP.fullmatch(step.strip())):
            raise BadInput("--steps must be counts from 1 or percentages from 1% to 100%, such as 1,10%,100%")
        unit, number = ("count", int(match[1])) if match[1] else ("percent", int(match[2]))
        if number < highest[unit]:
            raise BadInput("--steps must grow, since each says how many are through after that step")
        highest[unit] = number
        if (size := min(number if match[1] else math.ceil(total * number / 100), total)) > max(found):
            found.add(size)
    found.remove(0)
    return sorted(found)


def in_order(ranks: Mapping[Ref, int]) -> list[Ref]:
    """By rank, and then by turns between namespaces, so that no team bears a whole early step."""
    turns, counts = {}, Counter[tuple[int, str]]()
    for ref in sorted(ranks):
        counts[ranks[ref], ref.namespace] += 1
        turns[ref] = (ranks[ref], counts[ranks[ref], ref.namespace], ref)
    return sorted(turns, key=turns.__getitem__)

"""How far the manual lets a change go."""

import math
from dataclasses import dataclass

from podmend.model.policy import parse_duration
from tests.simulation.scenario import Scenario

PROVEN = 10
"""Once a change has this many verified restarts, a failure of it may give up its slot."""


@dataclass(frozen=True)
class Limits:
    """The settings that no deed changes, with the manual's defaults."""

    restarts: float
    per_namespace: float
    min_ready: float
    canary: bool

    @classmethod
    def of(cls, scenario: Scenario) -> "Limits":
        def count(key: str, default: str) -> float:
            text = scenario.settings.get(key, default)
            return math.inf if text == "unlimited" else int(text)

        min_ready = parse_duration(scenario.settings.get("min-ready", "1m")).total_seconds()
        return cls(
            count("max-restarts", "10"),
            count("max-restarts-per-namespace", "5"),
            min_ready,
            scenario.canary is not False,
        )

    @property
    def has_budget(self) -> bool:
        return min(self.restarts, self.per_namespace) < math.inf


def most_pods(limits: Limits, namespaces: int, one_change: bool) -> float:
    """How many sound pods in that many namespaces may be lost to what fails within `min-ready`.

    That is to one change, or else to any number of them. A restart that isn't verified yet counts as such a loss.
    """
    if one_change and limits.canary:  # The budget is no bound here, since a resource that is deleted frees its slot.
        return min(namespaces, 2)
    return min(limits.restarts, limits.per_namespace * namespaces)

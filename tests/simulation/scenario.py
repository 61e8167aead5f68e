"""What a seed stands for: the fleet, the settings, and which deeds and faults are in play.

Each seed has only a few kinds of deed and fault. Those then meet often, and the trace stays short.
"""

from dataclasses import dataclass, field, replace
from random import Random

from podmend.model.reference import Ref
from tests.simulation.workloads import Spec, Workload

NETWORK_FAULTS = ("lost-reply", "lost-request", "409", "429", "500", "death", "stall")
EVENT_FAULTS = ("lost-event", "repeated-event", "late-event")
FAULTS = (*NETWORK_FAULTS, *EVENT_FAULTS)
TEMPLATES = "templates"
"""In play where Sandboxes are claimed, so that people edit their templates."""
_THEMES = {
    "bad changes": ("bad-image", "bad-image", "bad-image", "good-image", "revert", "release", "replace"),
    "late failures": ("good-image", "crash", "crash", "replace", "replace", "wipe", "finish"),
    "losses": ("good-image", "bad-image", "delete", "make-again", "delete-budget", "delete-lease", "suspend"),
    "causes": ("config", "edit-one", "restart-on", "restart", "lose-node", "crash", "delete-pod"),
    "sizes": ("resize", "resize", "revert", "edit-one", "wipe", "delete-pod"),
    "holds": ("good-image", "revert", "busy", "policy", "policy", "pause", "disruption-budget"),
    "commands": ("good-image", "bad-image", "approve", "rollout", "restart", "revert"),
    "applications": ("restart", "restart", "starve", "wipe", "replace", "delete", "pause"),
}
"""Deeds that bear on each other. A seed takes its theme's first, some of the rest, and a few from any theme."""
DEEDS = tuple(dict.fromkeys(deed for deeds in _THEMES.values() for deed in deeds))
_AMBUSHES = ("revert", "revert", "delete-pod", "delete-pod", "make-again", "busy", "pause", "wipe", "good-image")
_GAPS = ((0.05, 0.5, 3, 10, 30), (0.5, 10, 30, 80, 200), (30, 80, 80), (60, 100, 150, 700))
_SETTINGS = {
    "max-restarts": ("1", "1", "1", "2", "2", "3", "unlimited"),
    "max-restarts-per-namespace": ("1", "2", "unlimited", None, None, None),
    "min-ready": ("0s", "30s", "2m", None, None),
    "ready-timeout": ("3m", None),
    "on-config-change": ("restart", "restart", "report", None, None),
    "on-failure": ("recreate", None),
    "resize": ("in-place", "in-place", None),
    "notice": ("45s", None, None, None, None, None),
}
_NEEDS = {
    "resize": {"resize": "in-place"},
    "config": {"on-config-change": "restart"},
    "lose-node": {"on-failure": "recreate"},
}
"""The settings without which podmend would do little about a deed."""


@dataclass
class Scenario:
    workloads: list[Workload]
    settings: dict[str, str]
    """The installation's ConfigMap."""
    namespace_settings: dict[str, dict[str, str]] = field(default_factory=dict)
    canary: bool | None = None
    """The variable PODMEND_CANARY, if it is set."""
    deeds: tuple[str, ...] = ()
    """The first is also the first that is done."""
    count: int = 0
    """How many deeds are done."""
    gaps: tuple[float, ...] = (30,)
    """About how many seconds may lie between two deeds."""
    ambushes: tuple[str, ...] = ()
    """Deeds that may also come in the middle of a call, at the worst moment."""
    faults: tuple[str, ...] = ()
    fault_rate: float = 0.03
    separate_functions: bool = False
    replacing: bool = False
    """People apply each edit as `kubectl replace` does, which wipes the annotations."""
    echoes: bool = False
    """podmend's own writes come back as events, as under Knative."""
    sweeps: bool = True
    """If False, events and deadlines alone must see a change through."""
    slow_cluster: bool = False
    """Operators lag, and pods are slow to start and to end."""

    @property
    def namespaces(self) -> list[str]:
        return sorted({each.ref.namespace for each in self.workloads})

    @property
    def in_play(self) -> set[str]:
        """Its deeds and faults."""
        found = {*self.deeds, *self.ambushes, *self.faults}
        if self.replacing:
            found.add("replace")
        if any(each.claimed for each in self.workloads):
            found.add(TEMPLATES)
        return found

    def __str__(self) -> str:
        ways = ("separate_functions", "replacing", "echoes", "slow_cluster")
        parts = {
            "fleet": [f"{each.ref} (claimed)" if each.claimed else str(each.ref) for each in self.workloads[:8]],
            "settings": [f"{key}={value}" for key, value in self.settings.items()],
            "namespaces": [f"{key}={value}" for key, value in self.namespace_settings.items()],
            "faults": self.faults,
            "also": [way for way in ways if getattr(self, way)] + ([] if self.sweeps else ["no sweeps"]),
        }
        return "\n".join(f"  {title}: {', '.join(words)}" for title, words in parts.items() if words)


def _fleet(chance: Random, theme: str) -> list[Workload]:
    namespaces = ("a", "b")[: chance.randint(1, 2)]
    kinds = chance.choice((["sandbox"], ["sandbox"], ["sandbox", "sparkconnect"]))
    if theme == "applications":
        kinds = ["sparkapplication"] * 3 + kinds
    fleet = []
    for number in range(chance.choice((2, 2, 3, 3, 4))):
        ref = Ref(chance.choice(kinds), chance.choice(namespaces), f"w{number}")
        workload = Workload(ref, Spec(tenant=str(number)), reads=chance.choice(("configMapRef", "secretRef")))
        if workload.is_application:
            workload.policy = {"on-timeout": "requeue", "max-requeues": "2", "ready-timeout": "3m"}
            workload.doomed = chance.random() < 0.2
        else:
            workload.policy = {"restart-on": "0"}
            workload.restart_policy = chance.choice(("Always", "Always", "Never"))
        fleet.append(workload)
    return fleet


def _settings(chance: Random, theme: str, deeds: list[str]) -> dict[str, str]:
    modes = ("report", None, "enforce") if theme == "commands" else ("enforce",) * 8 + ("report", "off")
    drawn = {"mode": chance.choice(modes)}
    if chance.random() < 0.85:
        drawn |= {key: chance.choice(values) for key, values in _SETTINGS.items()}
        for deed in deeds:
            drawn |= _NEEDS.get(deed, {}) if chance.random() < 0.7 else {}
    return {key: value for key, value in drawn.items() if value}


def draw(chance: Random, without: frozenset[str] = frozenset()) -> Scenario:
    """`without` names deeds and faults to leave out."""
    theme = chance.choice(list(_THEMES))
    first, *rest = _THEMES[theme]
    deeds = [first, *chance.sample(rest, chance.randint(1, 4)), *chance.sample(DEEDS, chance.choice((0, 0, 1, 3)))]
    ambushes = chance.sample((*_AMBUSHES, *deeds), chance.choice((0, 0, 1, 2)))
    faults = chance.sample(FAULTS, chance.choice((0, 0, 1, 2, 4)))
    scenario = Scenario(
        _fleet(chance, theme),
        _settings(chance, theme, deeds),
        canary=chance.choice((None, None, False)),
        deeds=tuple(each for each in deeds if each not in without) or ("good-image",),
        count=chance.randint(3, 6),
        gaps=chance.choice(_GAPS),
        ambushes=tuple(each for each in ambushes if each not in without),
        faults=tuple(each for each in faults if each not in without),
        separate_functions=chance.random() < 0.15,
        replacing=chance.random() < (0.5 if theme == "bad changes" else 0.15) and "replace" not in without,
        echoes=chance.random() < 0.07,
        slow_cluster=chance.random() < 0.3,
    )
    if all(each.ref.kind == "sandbox" for each in scenario.workloads) and chance.random() < 0.8:
        scenario.settings["kinds"] = "sandbox"  # Sweeps then make a third of the requests.
    if chance.random() < 0.04:
        scenario.settings["mode"] = "enforce"
        return replace(scenario, deeds=("good-image",), count=2, ambushes=(), faults=(), sweeps=False)
    if scenario.settings.get("mode") == "off" or chance.random() < 0.1:
        scenario.namespace_settings[scenario.namespaces[0]] = {"mode": "enforce"}
    if chance.random() < 0.3 and TEMPLATES not in without:
        for each in scenario.workloads:
            each.claimed = each.ref.kind == "sandbox" and chance.random() < 0.85
        if chance.random() < (0.4 if theme == "commands" else 0.9):
            scenario.settings["on-template-change"] = "restart"
    return scenario

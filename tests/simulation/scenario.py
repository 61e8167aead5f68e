"""What a seed stands for: the fleet, the settings, and which deeds and faults are in play.

Each seed has only a few kinds of deed and fault. Those then meet often, and the trace stays short.
"""

from dataclasses import dataclass, field
from random import Random

from podmend.model.reference import Ref
from tests.simulation.workloads import Spec, Workload

NETWORK_FAULTS = ("lost-reply", "lost-request", "409", "429", "500", "death", "stall")
EVENT_FAULTS = ("lost-event", "repeated-event", "late-event")
FAULTS = (*NETWORK_FAULTS, *EVENT_FAULTS)
EDITS = ("good-image", "bad-image", "edit-one")
OTHER_DEEDS = (
    *("revert", "resize", "config", "restart-on", "replace", "wipe", "delete", "make-again", "suspend", "busy"),
    *("policy", "approve", "restart", "release", "pause", "rollout", "delete-budget", "delete-lease", "delete-pod"),
    *("disruption-budget", "crash", "finish", "lose-node", "starve"),
)
DEEDS = (*EDITS, *OTHER_DEEDS)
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


@dataclass
class Scenario:
    workloads: list[Workload]
    settings: dict[str, str]
    """The installation's ConfigMap."""
    namespace_settings: dict[str, dict[str, str]] = field(default_factory=dict)
    canary: bool | None = None
    """The variable PODMEND_CANARY, if it is set."""
    deeds: tuple[str, ...] = ()
    count: int = 0
    """How many deeds are done."""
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

    def __str__(self) -> str:
        ways = ("separate_functions", "replacing", "echoes", "slow_cluster")
        parts = {
            "fleet": [str(each.ref) for each in self.workloads[:8]],
            "settings": [f"{key}={value}" for key, value in self.settings.items()],
            "namespaces": [f"{key}={value}" for key, value in self.namespace_settings.items()],
            "faults": self.faults,
            "also": [way for way in ways if getattr(self, way)] + ([] if self.sweeps else ["no sweeps"]),
        }
        return "\n".join(f"  {title}: {', '.join(words)}" for title, words in parts.items() if words)


def _fleet(chance: Random) -> list[Workload]:
    namespaces = ("a", "b")[: chance.randint(1, 2)]
    kinds = chance.choice((["sandbox"], ["sandbox"], ["sandbox", "sandbox", "sparkconnect", "sparkapplication"]))
    fleet = []
    for number in range(chance.randint(2, 4)):
        ref = Ref(chance.choice(kinds), chance.choice(namespaces), f"w{number}")
        workload = Workload(ref, Spec(tenant=str(number)), reads=chance.choice(("configMapRef", "secretRef")))
        if workload.is_application:
            workload.policy = {"on-timeout": "requeue", "max-requeues": "2", "ready-timeout": "3m"}
            workload.doomed = chance.random() < 0.3
        else:
            workload.policy = {"restart-on": "0"}
            workload.restart_policy = chance.choice(("Always", "Always", "Never"))
        fleet.append(workload)
    return fleet


def draw(chance: Random, without: frozenset[str] = frozenset()) -> Scenario:
    """`without` names deeds and faults to leave out."""
    scenario = Scenario(_fleet(chance), {}, count=chance.randint(3, 9))
    if chance.random() < 0.85:
        drawn = {key: chance.choice(values) for key, values in _SETTINGS.items()}
        scenario.settings = {key: value for key, value in drawn.items() if value}
    scenario.canary = chance.choice((None, None, False))
    scenario.separate_functions = chance.random() < 0.15
    scenario.echoes = chance.random() < 0.1
    scenario.slow_cluster = chance.random() < 0.3
    if chance.random() < 0.05:
        scenario.settings["mode"] = "enforce"
        scenario.deeds, scenario.count, scenario.sweeps = ("good-image",), 2, False
        return scenario
    if mode := chance.choice(("enforce",) * 7 + ("report", "off", None)):
        scenario.settings["mode"] = mode
    if mode == "off" or chance.random() < 0.1:
        scenario.namespace_settings[scenario.namespaces[0]] = {"mode": "enforce"}
    deeds = [*chance.sample(EDITS, chance.randint(1, 2)), *chance.sample(OTHER_DEEDS, chance.randint(1, 5))]
    if mode in ("report", None):
        deeds.append(chance.choice(("approve", "rollout", "restart")))
    if any(each.is_application for each in scenario.workloads):
        deeds.append(chance.choice(("restart", "starve")))
    faults = chance.sample(FAULTS, chance.choice((0, 0, 1, 2, 4)))
    scenario.deeds = tuple(each for each in deeds if each not in without) or EDITS[:1]
    scenario.faults = tuple(each for each in faults if each not in without)
    scenario.replacing = chance.random() < 0.2 and "replace" not in without
    return scenario

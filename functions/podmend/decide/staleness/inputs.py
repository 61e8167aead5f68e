"""What a pod starts with besides its spec: the text of `restart-on`, and the data of its ConfigMaps and Secrets.

Each input has a digest. The pod's baseline holds those that it started with, and an input has changed when both have a
digest for it and they differ. So nothing has changed the first time that podmend reads a pod, or an input.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from podmend.kinds.restartable import Restartable
from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, annotations, condition, uid
from podmend.model.observation import Observation
from podmend.model.policy import PREFIX
from podmend.model.questions import AskData, AskKey
from podmend.model.reference import SECRET, is_name
from podmend.model.stored import Baseline, Phase, Restart
from podmend.podspec.leaves import digest
from podmend.podspec.references import Use

RESTART_ON = f"metadata.annotations[{PREFIX}restart-on]"
_MOST_OBJECTS = 100
_MISSING = "missing"


@dataclass
class Inputs:
    digests: dict[str, str] = field(default_factory=dict)
    """By `RESTART_ON`, or by `KIND/NAME#USE`. USE stands for the keys that are used, and for the digest's own key."""
    unchecked: str = ""

    @property
    def missing(self) -> list[str]:
        """The objects without which no new pod would start."""
        return [label(key) for key, value in self.digests.items() if value == _MISSING]

    @property
    def present(self) -> dict[str, str]:
        return {key: value for key, value in self.digests.items() if value != _MISSING}

    def changes(self, baseline: Mapping[str, str]) -> dict[str, tuple[str, str]]:
        return {key: (baseline[key], now) for key, now in self.digests.items() if baseline.get(key, now) != now}


NONE = Inputs()


def label(key: str) -> str:
    return key.partition("#")[0]


def read(kind: Restartable, observed: Observation) -> Inputs:
    policy = observed.policy
    watches = policy.on_config_change != "ignore" and policy.mode != "off"
    if not (watches or policy.restart_on):
        return NONE
    inputs = _of_config(kind, observed) if watches else Inputs()
    if policy.restart_on:
        inputs.digests[RESTART_ON] = digest(policy.restart_on, observed.uid)
    return inputs


def _used(kind: Restartable, observed: Observation) -> dict[AskData, set[Use]]:
    used: dict[AskData, set[Use]] = defaultdict(set)
    for use in observed.once("config", lambda: kind.config(observed.resource)):
        if is_name(use.name):
            used[AskData(use.type, use.name, optional=use.type == SECRET)].add(use)
    return used


def questions(kind: Restartable, observed: Observation) -> list[AskData]:
    return list(_used(kind, observed))[:_MOST_OBJECTS]


def _of_config(kind: Restartable, observed: Observation) -> Inputs:
    used, asked = _used(kind, observed), questions(kind, observed)
    inputs = Inputs()
    if len(used) > len(asked):
        inputs.unchecked = f"only {_MOST_OBJECTS} ConfigMaps and Secrets were checked"
    observed.expect(*asked)
    for question in asked:
        data = observed.try_asking(question)
        key = observed.try_asking(AskKey()) if question.type == SECRET and not isinstance(data, MissingRight) else ""
        if isinstance(data, MissingRight) or isinstance(key, MissingRight):
            lack = data if isinstance(data, MissingRight) else key
            inputs.unchecked = f"its {question.type.kind}s weren't checked: {lack}"
        elif key or question.type != SECRET:
            uses, salt = used[question], key + observed.uid
            # Another key, or another choice of entries, makes it a new input, which has no baseline yet.
            use_id = digest(sorted({use.key or "" for use in uses}), salt, 4)
            inputs.digests[f"{question.type.kind}/{question.name}#{use_id}"] = _digest(data, uses, salt)
    return inputs


def _blocks_start(use: Use, data: Mapping[str, str] | None) -> bool:
    if data is None:
        return use.required
    return bool(use.key) and use.key_required and use.key not in data


def _digest(data: Mapping[str, str] | None, uses: set[Use], salt: str) -> str:
    if any(_blocks_start(use, data) for use in uses):
        return _MISSING
    keys = {use.key for use in uses}
    return digest({key: value for key, value in (data or {}).items() if None in keys or key in keys}, salt)


def baseline(pod: Obj, restart: Restart) -> dict[str, str]:
    """A replacement started with the inputs that podmend last saw before it came."""
    replaces = restart.phase is not Phase.ENDED and restart.pod != uid(pod) and restart.replacement in ("", uid(pod))
    known = Baseline.of(pod).digests if Baseline.key in annotations(pod) else restart.inputs if replaces else {}
    if condition(pod, "PodScheduled").get("status") == "False":  # It has read no data yet.
        return {key: value for key, value in known.items() if key == RESTART_ON}
    return known


def notes(
    observed: Observation, pod: Obj, old: Mapping[str, str], now: Inputs, spec_is_current: bool
) -> dict[str, str]:
    """The pod's new baseline, if it needs one. It gains what is new, and loses what no longer counts."""
    if observed.faults or not (old or now.digests):
        return {}
    # While the spec is stale, or a right is missing, the pod may use what this look didn't read.
    unsure = observed.policy.on_config_change != "ignore" and (now.unchecked or not spec_is_current)
    kept = {key: value for key, value in old.items() if key in now.digests or (unsure and key != RESTART_ON)}
    gained = now.present if len(kept) <= 2 * _MOST_OBJECTS else {}  # Held edits mustn't grow it without end.
    new = Baseline(uid=uid(pod), digests=gained | kept)
    return {} if new == Baseline.read(pod) else {Baseline.key: new.dump()}

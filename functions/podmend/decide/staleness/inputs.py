"""What a pod starts with besides its spec. Each such input has a digest, and `baseline.py` keeps the old ones.

The inputs are the text of `restart-on`, the data of ConfigMaps and Secrets, and the labels and annotations that
a container reads only as it starts.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from podmend.kinds.kind import Kind
from podmend.kinds.restartable import Restartable
from podmend.model.errors import MissingRight
from podmend.model.objects import last_written
from podmend.model.observation import Observation
from podmend.model.policy import PREFIX
from podmend.model.purpose import Purpose
from podmend.model.questions import AskData, AskKey, Data
from podmend.model.reference import CONFIG_MAP, SECRET, is_name
from podmend.model.stored import Baseline, Cause
from podmend.podspec.leaves import digest
from podmend.podspec.references import Use

RESTART_ON = f"metadata.annotations[{PREFIX}restart-on]"
MOST_OBJECTS = 100
MISSING = "missing"
"""In place of the digest of what no container could start with."""
Changes = Mapping[str, tuple[str, str]]
"""The old and the new digest of each input."""


@dataclass(frozen=True)
class Input:
    digest: str
    content: str = ""
    """Another digest, which is the same for all resources with the same data."""
    written: datetime | None = None
    """When it was last written, if that is known. The write may have changed something else."""
    readers: frozenset[str] = frozenset()
    """The containers that read it."""
    immutable: bool = False


@dataclass
class Inputs:
    found: dict[str, Input] = field(default_factory=dict)
    """By `RESTART_ON`, a field's path, or `KIND/NAME#USE`. USE stands for the keys in use, and for the digest's key."""
    unchecked: str = ""

    @property
    def present(self) -> dict[str, str]:
        return {key: each.digest for key, each in self.found.items() if each.digest != MISSING}

    def changes(self, old: Mapping[str, str]) -> Changes:
        return {
            key: (old[key], now.digest) for key, now in self.found.items() if old.get(key, now.digest) != now.digest
        }


def label(key: str) -> str:
    return key.partition("#")[0]


def cause(key: str) -> Cause:
    if key == RESTART_ON:
        return Cause.RESTART_ON
    return Cause.CONFIG if key.partition("/")[0] in (CONFIG_MAP.kind, SECRET.kind) else Cause.SPEC


def _is_seen_to_be_watched(observed: Observation) -> bool:
    """To one who can't read the whole policy, a pod's baseline shows that `on-config-change` is set there."""
    keys = (key for pod in observed.pods for key in Baseline.of(pod).digests)
    return observed.purpose is Purpose.SHOW_STORED and Cause.CONFIG in map(cause, keys)


def read(kind: Kind, observed: Observation) -> Inputs:
    policy = observed.policy
    watches = (policy.on_config_change != "ignore" or _is_seen_to_be_watched(observed)) and not policy.is_off
    inputs = _of_config(kind, observed) if watches else Inputs()
    if policy.restart_on:
        inputs.found[RESTART_ON] = Input(digest(policy.restart_on, observed.uid), digest(policy.restart_on, RESTART_ON))
    fixed_at_start = kind.fixed_at_start(observed.resource) if isinstance(kind, Restartable) else {}
    for path, fixed in fixed_at_start.items():
        written = last_written(observed.resource, *fixed.place) if observed.generation > 1 else None
        inputs.found[path] = Input(digest(fixed.value, observed.uid), digest(fixed.value, path), written, fixed.readers)
    return inputs


def _used(kind: Kind, observed: Observation) -> dict[AskData, set[Use]]:
    used: dict[AskData, set[Use]] = defaultdict(set)
    for use in observed.once("config", lambda: kind.config(observed.resource)):
        if is_name(use.name):
            used[AskData(use.type, use.name, optional=use.type == SECRET)].add(use)
    return used


def questions(kind: Kind, observed: Observation) -> list[AskData]:
    return list(_used(kind, observed))[:MOST_OBJECTS]


def _of_config(kind: Kind, observed: Observation) -> Inputs:
    used, asked = _used(kind, observed), questions(kind, observed)
    inputs = Inputs()
    if len(used) > len(asked):
        inputs.unchecked = f"only {MOST_OBJECTS} of its {len(used)} ConfigMaps and Secrets were checked"
    observed.expect(*asked)
    for question in asked:
        data = observed.try_asking(question)
        key = observed.try_asking(AskKey()) if question.type == SECRET and not isinstance(data, MissingRight) else ""
        if isinstance(data, MissingRight) or isinstance(key, MissingRight):
            lack = data if isinstance(data, MissingRight) else key
            inputs.unchecked = f"its {question.type.kind}s weren't checked: {lack}"
        elif key or question.type != SECRET or observed.planning:  # A plan stores no digest, so it needs no key.
            uses, salt = used[question], key + observed.uid
            # Another key, or another choice of entries, makes it a new input, which has no baseline yet.
            use_id = digest(sorted({use.key or "" for use in uses}), salt, 4)
            inputs.found[f"{question.type.kind}/{question.name}#{use_id}"] = _input(data, uses, salt, key)
    return inputs


def _input(data: Data | None, uses: set[Use], salt: str, secret_key: str) -> Input:
    readers = frozenset(use.by for use in uses)
    if any(use.blocks_start(data.entries if data else None) for use in uses):
        return Input(MISSING, readers=readers)
    if data is None:
        return Input(digest({}, salt), readers=readers)
    keys = {use.key for use in uses}
    seen = {key: value for key, value in data.entries.items() if None in keys or key in keys}
    written = max((data.written[key] for key in seen.keys() & data.written.keys()), default=None)
    return Input(digest(seen, salt), digest(seen, secret_key), written, readers, data.immutable)

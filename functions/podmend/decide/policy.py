"""The policy of one resource: annotation over variable over ConfigMap over default."""

from collections.abc import Mapping
from functools import lru_cache

from pydantic import ValidationError

from podmend.kinds.registry import KINDS
from podmend.model.errors import BadInput
from podmend.model.policy import PREFIX, Policy, listed

ANNOTATION_ONLY = frozenset({"approve", "busy"})
NOT_FOR_ANNOTATIONS = frozenset(
    {"dry-run", "namespaces", "max-restarts", "max-restarts-per-namespace", "kinds", "replacement-check"}
)
_EXPECTED = {str(field.alias): field.description for field in Policy.model_fields.values()}
_EXPECTED["kinds"] = f"some of {','.join(KINDS)}"
NAMES = frozenset(_EXPECTED)
_ANNOTATED = tuple((name, PREFIX + name) for name in sorted(NAMES - NOT_FOR_ANNOTATIONS))

Setting = tuple[str, str, str]
"""A policy's name, its text, and where that came from."""


def variable(name: str) -> str:
    return "PODMEND_" + name.upper().replace("-", "_")


def from_variables(environ: Mapping[str, str]) -> tuple[Setting, ...]:
    """Raises BadInput, so that a process with a bad variable never starts. An empty variable counts as unset."""
    found = ((name, environ.get(variable(name), ""), variable(name)) for name in sorted(NAMES - ANNOTATION_ONLY))
    settings = tuple(setting for setting in found if setting[1].strip())
    if faults := resolve(settings)[1]:
        raise BadInput(faults[0])
    return settings


def from_config_map(data: Mapping[str, str]) -> tuple[Setting, ...]:
    return tuple(
        (name, data[name], f"the key {name} of the ConfigMap podmend")
        for name in sorted(NAMES - ANNOTATION_ONLY)
        if name in data
    )


def _short(text: str) -> str:
    """No valid value is long, and `resolve` keeps what it has seen."""
    return text if len(text) <= 500 else "?"


def from_annotations(found: Mapping[str, str]) -> tuple[Setting, ...]:
    return tuple((name, _short(found[key]), f"the annotation {key}") for name, key in _ANNOTATED if key in found)


def _invalid(values: dict[str, str]) -> list[str]:
    bad = {"kinds"} if set(listed(values.get("kinds", ""))) - KINDS.keys() else set()
    try:
        Policy.model_validate(values)
    except ValidationError as error:
        bad |= {str(fault["loc"][0]) for fault in error.errors()}
    return sorted(bad)


@lru_cache(maxsize=256)
def resolve(settings: tuple[Setting, ...]) -> tuple[Policy, tuple[str, ...]]:
    """The policy, where later settings win, and a message for each value that can't be understood."""
    values, sources = ({setting[0]: setting[part] for setting in settings} for part in (1, 2))
    bad = _invalid(values)
    values = {name: text for name, text in values.items() if name not in bad}
    if {"dry-run", "namespaces", "kinds"} & set(bad):
        # Where podmend may write is itself in doubt.
        values["dry-run"] = "true"
    policy = Policy.model_validate(values)
    faults = tuple(f"{sources[name]} must be {_EXPECTED[name]}" for name in bad)
    return policy.model_copy(update={"kinds": policy.kinds or tuple(KINDS)}), faults

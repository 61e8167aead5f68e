"""Which setting wins: a resource's annotation over its Namespace's, over a variable, over the ConfigMap.

A name that is `locked` is ignored below the place that locks it.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from pydantic import ValidationError

from podmend.kinds.registry import KINDS
from podmend.model import earlier_formats
from podmend.model.errors import BadInput
from podmend.model.policy import PREFIX, Policy, listed
from podmend.podspec.leaves import digest

_EXPECTED = {str(field.alias): field.description for field in Policy.model_fields.values()}
_EXPECTED["kinds"] = f"some of {','.join(KINDS)}"
_EXPECTED["locked"] = "names of settings, with commas between"
_SHARE = "max-restarts-per-namespace"
_SHARES = frozenset({"max-restarts", _SHARE})

NAMES = frozenset(_EXPECTED)
INSTALLED = NAMES - {"approve", "busy", "restart", "restart-on"}
"""What the ConfigMap and the variables can set."""
RESOURCE_SETTINGS = NAMES - _SHARES - {"dry-run", "namespaces", "kinds", "replacement-check", "locked"}
NAMESPACE_SETTINGS = (RESOURCE_SETTINGS - {"approve", "restart", "restart-on"}) | _SHARES | {"locked"}

Setting = tuple[str, str, str]
"""A policy's name, its text, and where that came from."""
Settings = tuple[Setting, ...]
"""Later ones win."""


def variable(name: str) -> str:
    return "PODMEND_" + name.upper().replace("-", "_")


def from_variables(environ: Mapping[str, str]) -> Settings:
    """Raises BadInput, so that a process with a bad variable never starts. An empty variable counts as unset."""
    found = ((name, environ.get(variable(name), ""), variable(name)) for name in sorted(INSTALLED))
    settings = tuple(setting for setting in found if setting[1].strip())
    if faults := resolve(settings)[1]:
        raise BadInput(faults[0])
    return settings


def from_config_map(data: Mapping[str, str]) -> Settings:
    return tuple((name, data[name], f"the key {name} of the ConfigMap podmend") for name in sorted(INSTALLED & {*data}))


def _short(text: str) -> str:
    """`resolve` caches its arguments. Only `restart-on` may be long, and its digest serves as well."""
    return text if len(text) <= 500 else f"?{digest(text, '')}"


def from_annotations(
    found: Mapping[str, str], names: frozenset[str] = RESOURCE_SETTINGS, whose: str = "the"
) -> Settings:
    keys = found.keys() - earlier_formats.markers(found)
    given = sorted(names.intersection(key[len(PREFIX) :] for key in keys if key.startswith(PREFIX)))
    return tuple((name, _short(found[PREFIX + name]), f"{whose} annotation {PREFIX}{name}") for name in given)


def _unlocked(settings: Iterable[Setting], above: Policy) -> Settings:
    return tuple(setting for setting in settings if setting[0] not in above.locked)


def with_namespace(installed: Settings, own: Settings) -> Settings:
    """A Namespace can add to `locked` and lower its share, and do the opposite of neither."""
    above, merged = resolve(installed)[0], installed
    for name, text, source in _unlocked(own, above):
        if name == "locked":
            merged += ((name, ",".join((*above.locked, text)), source),)
        elif name not in _SHARES:
            merged += ((name, text, source),)
        elif _SHARE not in above.locked and not _raises_share(merged, text):
            merged += ((_SHARE, text, source),)
    return merged


def _raises_share(settings: Settings, text: str) -> bool:
    (wanted, faults), share = resolve(((_SHARE, text, ""),)), resolve(settings)[0].max_restarts_per_namespace
    asked = wanted.max_restarts_per_namespace
    return not faults and share is not None and (asked is None or asked > share)


def with_resource(inherited: Settings, found: Mapping[str, str]) -> Settings:
    if not (own := from_annotations(found)):
        return inherited
    above = resolve(inherited)[0]
    if above.max_stale_is_locked and above.mode != "off":
        # Under `off` podmend would store no clock, and `max-stale` would never come.
        own = tuple(
            (name, "report" if (name, *listed(text)) == ("mode", "off") else text, at) for name, text, at in own
        )
    return inherited + _unlocked(own, above)


def _invalid(values: dict[str, str]) -> list[str]:
    known = {"kinds": KINDS.keys(), "locked": NAMES}
    bad = {name for name, choices in known.items() if set(listed(values.get(name, ""))).difference(choices)}
    try:
        Policy.model_validate(values)
    except ValidationError as error:
        bad |= {str(fault["loc"][0]) for fault in error.errors()}
    return sorted(bad)


@lru_cache(maxsize=256)
def resolve(settings: Settings) -> tuple[Policy, tuple[str, ...]]:
    """The policy, and a message for each value that can't be understood. The one beneath such a value wins."""
    winners = {setting[0]: setting for setting in settings}
    values = {name: text for name, text, _ in winners.values()}
    bad = _invalid(values)
    # A slip among the locked names mustn't unlock the others.
    if dropped := {winners[name] for name in bad if name != "locked"}:
        policy = resolve(tuple(setting for setting in settings if setting not in dropped))[0]
    else:
        policy = Policy.model_validate(values)
    # Where podmend may write can itself be in doubt.
    dry_run = policy.dry_run or bool({"dry-run", "namespaces", "kinds"} & set(bad))
    faults = tuple(f"{winners[name][2]} must be {_EXPECTED[name]}" for name in bad)
    return policy.model_copy(update={"kinds": policy.kinds or tuple(KINDS), "dry_run": dry_run}), faults

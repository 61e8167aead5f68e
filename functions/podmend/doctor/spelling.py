"""Settings whose names are misspelled. They are ignored, and the default applies in their place."""

import difflib
from collections.abc import Container, Iterable, Iterator

from podmend.cluster.settings import Variables
from podmend.decide import policy as policies
from podmend.model.finding import Finding
from podmend.model.policy import PREFIX
from podmend.model.stored import WRITTEN, Rollout

_KEYS = sorted(policies.INSTALLED)
_VARIABLES = [
    *_KEYS,
    *(name.replace("_", "-") for name in Variables.model_fields if name != "sink"),
    "kubernetes-version",
]


def _nearest(key: str, known: list[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(key.lower(), known, 1)
    return f"write {prefix}{close[0]}" if close else "remove it"


def of_config_map(keys: Iterable[str]) -> Iterator[Finding]:
    for key in sorted(set(keys) - set(_KEYS)):
        yield Finding(check="policy", message=f"the ConfigMap's key {key} is ignored", fix=_nearest(key, _KEYS))


def of_variables(names: Iterable[str]) -> Iterator[Finding]:
    """Only near misses: Kubernetes itself sets variables such as PODMEND_PORT for a Service named podmend."""
    for name in sorted(set(names) - set(map(policies.variable, _VARIABLES))):
        prefix, _, setting = name.lower().replace("_", "-").partition("-")
        close = difflib.get_close_matches(setting, _VARIABLES, 1, 0.75) if prefix == "podmend" else []
        if close:
            fix = f"write {policies.variable(close[0])}"
            yield Finding(check="policy", message=f"the variable {name} is ignored", fix=fix)


def of_annotations(
    where: str, keys: Iterable[str], known: frozenset[str] = policies.RESOURCE_SETTINGS
) -> Iterator[Finding]:
    for key in sorted(set(keys) - WRITTEN - {Rollout.key}):
        domain, _, setting = key.partition("/")
        ours = difflib.SequenceMatcher(None, domain.lower(), PREFIX[:-1]).ratio() > 0.75
        if setting in policies.NAMES - known and ours:
            fix = "set it in the ConfigMap podmend" if setting in policies.INSTALLED else "set it on the resource"
            yield Finding(check="policy", message=f"{where}: {key} is ignored", fix=fix)
        elif ours and (setting not in known or not key.startswith(PREFIX)):
            message = f"{where}: the annotation {key} is misspelled, and ignored"
            yield Finding(check="policy", message=message, fix=_nearest(setting or key, sorted(known), PREFIX))


def of_locked(where: str, keys: Container[str], locked: Iterable[str]) -> Iterator[Finding]:
    for key in (PREFIX + name for name in locked if PREFIX + name in keys):
        yield Finding(check="policy", message=f"{where}: {key} is locked, and ignored", fix="remove it")


def of_unread(where: str, keys: object, fix: str, allowed: str = "") -> Iterator[Finding]:
    """Policy on an object, or in a part of one, where podmend doesn't look for it."""
    settings = {PREFIX + name for name in policies.NAMES if name != allowed}
    if found := sorted(settings.intersection(keys if isinstance(keys, dict) else ())):
        yield Finding(check="policy", message=f"{where}: podmend doesn't read {', '.join(found)} there", fix=fix)

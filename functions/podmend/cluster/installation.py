"""Where podmend is installed. A command keeps to that installation's policy and pause, whatever its own home."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from podmend.cluster import budget
from podmend.cluster.api import METADATA_LIST, Api
from podmend.model.budget import Budget
from podmend.model.errors import BadInput, MissingRight
from podmend.model.objects import Obj, annotations, terminating
from podmend.model.reference import CONFIG_MAP, LEASE, ResourceType
from podmend.model.text import some

NAME = "podmend"
"""Of the ConfigMap, of the chart's runtime, and of the usual home."""
LABEL = "app.kubernetes.io/name"
DEPLOYMENT = ResourceType("apps", ("v1",), "Deployment", "deployments")
CRON_JOB = ResourceType("batch", ("v1",), "CronJob", "cronjobs")
KNATIVE_SERVICE = ResourceType("serving.knative.dev", ("v1",), "Service", "services", custom=True)
_RUNTIMES = (DEPLOYMENT, CRON_JOB, KNATIVE_SERVICE)


@dataclass(frozen=True)
class Search:
    home: str = ""
    """That of the installation, if one was found."""
    doubt: MissingRight | None = None
    """Why there may be one that the search didn't find."""
    blind: bool = False
    """It couldn't even look in the usual home."""


def search(api: Api, given: str) -> Search:
    """For a process that found no ConfigMap in its given home. Several installations raise BadInput."""
    try:
        homes = _namespaces_with(api, CONFIG_MAP, NAME)
    except MissingRight as error:
        return _search_without_listing(api, given, error)
    return _one_of(homes or _with_runtime(api), given)


def _search_without_listing(api: Api, given: str, error: MissingRight) -> Search:
    """The chart's account may list no ConfigMaps, but a budget leads to the one beside it."""
    try:
        return _one_of(_with_config_map(api, [NAME, *_namespaces_with(api, LEASE, budget.NAME)]), given)
    except MissingRight:
        pass
    try:
        return Search(NAME) if _with_config_map(api, [NAME]) else Search(doubt=error)
    except MissingRight:
        return Search(doubt=error, blind=not _has_used_budget(api, given))


def _one_of(homes: list[str], given: str) -> Search:
    if len(homes) > 1 and given not in homes:
        raise BadInput(f"podmend isn't installed in {given}, but in {some(homes)}: set PODMEND_HOME to one of them")
    return Search(given if given in homes else next(iter(homes), ""))


def _namespaces_with(api: Api, type_: ResourceType, name: str) -> list[str]:
    found = api.find(type_, "", fields=f"metadata.name={name}", accept=METADATA_LIST)
    return [each["metadata"]["namespace"] for each in found]


def _with_config_map(api: Api, namespaces: Iterable[str]) -> list[str]:
    return [each for each in dict.fromkeys(namespaces) if api.get(CONFIG_MAP, each, NAME)]


def _with_runtime(api: Api) -> list[str]:
    """An installation that has lost its ConfigMap is still one."""
    return list(dict.fromkeys(each["metadata"]["namespace"] for each in _from_chart(api, _RUNTIMES)))


def is_ending(api: Api) -> bool:
    """An uninstall has begun, and some of the installation is still there."""
    return any(map(terminating, _from_chart(api, (CONFIG_MAP, *_RUNTIMES))))


def _from_chart(api: Api, types: Iterable[ResourceType]) -> list[Obj]:
    found: list[Obj] = []
    for type_ in types:
        with suppress(MissingRight):
            found += api.find(type_, "", f"{LABEL}={NAME}", fields=f"metadata.name={NAME}", accept=METADATA_LIST)
    return found


def _has_used_budget(api: Api, home: str) -> bool:
    """A process that is set up by variables alone leaves no other trace."""
    with suppress(MissingRight):
        return Budget.key in annotations(api.get(LEASE, home, budget.NAME) or {"metadata": {}})
    return False

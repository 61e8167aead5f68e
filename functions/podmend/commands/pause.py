"""The emergency stop. It must reach the installation that acts, whatever this process takes its home to be."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from podmend.cluster import apply, budget
from podmend.cluster.api import METADATA_LIST
from podmend.cluster.settings import Variables
from podmend.model.errors import BadInput, Gone, MissingRight, PodmendError
from podmend.model.objects import annotations
from podmend.model.plan import Event
from podmend.model.reference import CONFIG_MAP, LEASE
from podmend.model.report import Pause
from podmend.model.stored import PAUSED_IN, Budget
from podmend.model.text import some
from podmend.reconcile.run import Run

_USUAL = Variables().home


@dataclass(frozen=True)
class Search:
    elsewhere: str = ""
    """The home of the installation, if that isn't the one that this process was given."""
    doubt: MissingRight | None = None
    """Why there may be one that the search didn't find."""
    blind: bool = False
    """It couldn't even look in the usual home."""


def search(run: Run) -> Search:
    """An installation shows by its ConfigMap, or by a budget that has been used. Several raise BadInput."""
    api, home = run.api, run.cluster.home
    used = budget.read(api, home, "").lease
    if run.cluster.keys is not None or (used and Budget.key in annotations(used)):
        return Search()
    try:
        found = api.find(CONFIG_MAP, "", fields="metadata.name=podmend", accept=METADATA_LIST)
    except MissingRight as error:
        try:
            return Search(_USUAL) if api.get(CONFIG_MAP, _USUAL, "podmend") else Search(doubt=error)
        except MissingRight:
            return Search(doubt=error, blind=True)
    homes = [each["metadata"]["namespace"] for each in found]
    if len(homes) > 1:
        raise BadInput(f"podmend isn't installed in {home}, but in {some(homes)}: set PODMEND_HOME to one of them")
    return Search(*homes)


def place(namespace: str | None) -> str:
    return f"namespace {namespace}" if namespace else "the whole cluster"


def pause(run: Run, found: Search, only: str, each_namespace: Callable[[], Iterable[str]]) -> list[str]:
    """Returns the paused namespaces, with "" for the whole cluster.

    The given home is paused in any case: a process that is set up by variables alone may use it.
    """
    home = run.cluster.home
    done = [_set(run, found.elsewhere, "", True, only)] if found.elsewhere else []
    with suppress(PodmendError if done else Gone):
        done.append(_set(run, home, "", True, only))
    # Without a home, each namespace has its own budget, and so its own flag.
    return done or [_set(run, home, namespace, True, only) for namespace in each_namespace()]


def resume(run: Run, found: Search, only: str, namespaces: tuple[str, ...]) -> tuple[list[str], list[Pause]]:
    """Returns the namespaces whose pause it has ended, with "" for the whole cluster, and the pauses that remain."""
    done, left = [], []
    for home in filter(None, (found.elsewhere, run.cluster.home)):
        for view in budget.read_all(run.api, home, () if found.elsewhere else namespaces):
            if PAUSED_IN + only in annotations(view.lease or {}) if only else view.paused:
                done.append(_set(run, home, view.namespace, False, only))
                view = budget.read(run.api, home, view.namespace)
            left += budget.pauses(view, home)
    return list(dict.fromkeys(done)), left


def _set(run: Run, home: str, namespace: str, paused: bool, only: str) -> str:
    view = budget.set_paused(run.api, home, namespace, paused, only)
    where = only or (view.namespace if view.namespace != home else "")
    reason = "Paused" if paused else "Resumed"
    lease = (view.lease or {}) | {"apiVersion": LEASE.api_version(), "kind": LEASE.kind}
    try:
        apply.announce(run.api, lease, [Event(reason, f"{reason.lower()} in {place(where)}")])
    except PodmendError as error:
        run.cluster.warn(f"no Event records this: {error}")
    return where

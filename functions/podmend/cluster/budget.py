"""The restart budget and the pause flag, on the Lease `podmend-budget`."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from podmend.cluster.api import Api
from podmend.cluster.shared_lease import SharedLease
from podmend.model.budget import PAUSED, PAUSED_IN, Budget
from podmend.model.errors import Conflict, Gone, Unavailable
from podmend.model.leases import BudgetView
from podmend.model.objects import Obj, annotations, format_time, parse_time
from podmend.model.reference import LEASE
from podmend.model.report import Pause

NAME = "podmend-budget"
_TRIES = 40


@dataclass
class Writer:
    """One process's writes take turns, each from the budget that the last one left, so that few of them are lost."""

    turn: threading.Lock = field(default_factory=threading.Lock)
    latest: BudgetView | None = None
    """Only a guess at what is stored: each write is conditional."""


def view(lease: Obj | None) -> BudgetView:
    if lease is None:
        return BudgetView(missing=True)
    lists, paused = Budget.found_on(lease), PAUSED in annotations(lease)
    return BudgetView(lists or Budget(), paused, lease["metadata"]["namespace"], lease, missing=lists is None)


def read(api: Api, home: str, namespace: str) -> BudgetView:
    return view(SharedLease(api, NAME, home, namespace).read())


def read_all(api: Api, home: str, namespaces: tuple[str, ...]) -> list[BudgetView]:
    """The home's budget if there is one, else that of each of these namespaces. An empty name means all."""
    if lease := api.get(LEASE, home, NAME):
        return [view(lease)]
    return [view(each) for scope in namespaces for each in api.find(LEASE, scope, fields=f"metadata.name={NAME}")]


def _change(
    shared: SharedLease, changes: Callable[[BudgetView], dict[str, str | None]], known: BudgetView | None
) -> BudgetView:
    for _ in range(_TRIES):
        current = known or view(shared.read())
        if not (wanted := changes(current)):
            if known is None:
                return current
            known = None  # It was read earlier and may be stale, so read it again before doing nothing.
            continue
        try:
            return view(shared.write(current.lease, wanted))
        except Conflict as error:
            if isinstance(error, Gone) and current.lease is None:
                raise
            known = None
    raise Unavailable("the budget changes faster than it can be written")


def update(
    api: Api, home: str, namespace: str, change: Callable[[BudgetView], Budget], known: BudgetView | None = None
) -> BudgetView:
    """Applies `change` to the current lists in one conditional write, and returns what is stored afterwards."""

    def changes(current: BudgetView) -> dict[str, str | None]:
        lists = change(current)
        return {} if lists == current.lists and not current.missing else lists.annotations()

    return _change(SharedLease(api, NAME, home, namespace), changes, known)


def set_paused(api: Api, home: str, namespace: str, paused: bool, only: str = "") -> BudgetView:
    """For all that the budget covers, or `only` for one namespace."""
    key = PAUSED_IN + only if only else PAUSED

    def changes(current: BudgetView) -> dict[str, str | None]:
        is_set = current.lease is not None and key in annotations(current.lease)
        return {} if is_set == paused else {key: format_time(api.now) if paused else None}

    return _change(SharedLease(api, NAME, home, namespace), changes, None)


def pauses(view: BudgetView, home: str) -> list[Pause]:
    found = []
    for key, text in annotations(view.lease).items() if view.lease else ():
        if key == PAUSED:
            found.append(Pause(namespace=None if view.namespace == home else view.namespace, since=parse_time(text)))
        elif key.startswith(PAUSED_IN):
            found.append(Pause(namespace=key.removeprefix(PAUSED_IN), since=parse_time(text)))
    return found

"""Writes the budget. One that is missing is first filled from the records, and a change that stops gets its Warning."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from podmend.cluster import apply, lease
from podmend.cluster import budget as store
from podmend.decide.progress import budget, tally
from podmend.kinds.registry import KINDS, kind_of
from podmend.model import earlier_formats
from podmend.model.budget import Budget, BudgetEntry, Tally
from podmend.model.errors import BadInput, MissingRight, Unavailable
from podmend.model.leases import BudgetView
from podmend.model.objects import Obj, owners
from podmend.model.plan import Event
from podmend.model.record import Phase, Record
from podmend.model.reference import LEASE, NAMESPACE, Ref
from podmend.model.text import some
from podmend.reconcile.run import EVENT_SECONDS, Run, log

_LOST = "the budget was lost, and any pause with it; its slots were filled again from the records of the restarts"


def ref_of(entry: BudgetEntry | str) -> Ref | None:
    """None for a damaged entry."""
    with suppress(BadInput):
        ref = Ref.parse(entry if isinstance(entry, str) else entry.ref)
        return ref if ref.kind in KINDS else None
    return None


def change(
    run: Run,
    namespace: str,
    update: Callable[[BudgetView], Budget],
    known: BudgetView | None = None,
    about: Obj | None = None,
) -> BudgetView:
    """Applies `update` in one conditional write, and returns what is stored afterwards.

    `known` saves a read. `about` is the resource that gets the Warning, if this stops a change.
    """
    writer, before, lost = run.cluster.budget_writer, Budget(), False

    def updated(view: BudgetView) -> Budget:
        nonlocal before, lost
        records = list(_records(run, view.namespace or _place(run, namespace))) if view.missing else []
        before = budget.from_records(records, run.policy, run.api.now) if view.missing else view.lists
        lost = any(each.phase is not Phase.STARTING for *_, record in records for each in record.restarts)
        after = update(replace(view, lists=before))
        return after if after == view.lists else tally.tidied(after, run.api.now)

    if not writer.turn.acquire(timeout=EVENT_SECONDS):
        raise Unavailable("too many calls wait to write the budget")
    try:
        view = writer.latest = store.update(run.api, run.cluster.home, namespace, updated, _newer(known, writer.latest))
    finally:
        writer.turn.release()
    if lost:
        _warn(run, view, None, Event("BudgetLost", _LOST, warning=True))
    for id_, now in view.lists.changes.items():
        if tally.stopped_by(now) and not tally.stopped_by(before.changes.get(id_, Tally())):
            text = f"the change {id_} ({some(now.fields)}) has failed, and is stopped; podmend status shows where"
            _warn(run, view, about, Event("ChangeStopped", text, warning=True))
    return view


def _newer(known: BudgetView | None, latest: BudgetView | None) -> BudgetView | None:
    """A resourceVersion is a growing number in practice. Where that is wrong, a write is lost and made again."""

    def version(view: BudgetView) -> tuple[int, str]:
        text = view.lease["metadata"]["resourceVersion"] if view.lease else ""
        return len(text), text

    if known and known.lease and latest and latest.namespace == known.namespace:
        return max(known, latest, key=version)
    return known


def _place(run: Run, namespace: str) -> str:
    """Where a new budget goes: into the home or, where that doesn't exist, into the resource's own namespace."""
    with suppress(MissingRight):
        if run.api.get(NAMESPACE, "", run.cluster.home) is None:
            return namespace
    return run.cluster.home


def _records(run: Run, place: str) -> Iterator[tuple[str, str, Record]]:
    """Those of all the resources that a budget in this place covers."""
    for namespace in run.policy.namespaces or ("",) if place == run.cluster.home else (place,):
        for each in lease.of_resources(run.api, namespace):
            owner, own = owners(each)[0], each["metadata"]["namespace"]
            kind = kind_of(owner["apiVersion"], owner["kind"])
            if kind and run.policy.covers(kind.name, own):
                record = earlier_formats.record_of(each, None, run.api.now, lambda: False)
                yield f"{kind.name}/{own}/{owner['name']}", owner["uid"], record


def _warn(run: Run, view: BudgetView, about: Obj | None, event: Event) -> None:
    log(run.event, warning=event.message)
    on_the_lease = (view.lease or {}) | {"apiVersion": LEASE.api_version(), "kind": LEASE.kind}
    with run.logging_failure("no Event records this"):
        apply.announce(run.api.finishing(), about or on_the_lease, [event])

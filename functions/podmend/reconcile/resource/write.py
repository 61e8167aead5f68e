"""The writes that need no lock: the record, then the budget, then verdicts and stamps. Each is conditional.

The order matters. A slot follows from the record, and a stored verdict says that both have been written.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeGuard

from podmend.cluster import apply, evidence, lease, metrics
from podmend.cluster import budget as store
from podmend.decide.progress import budget, tally
from podmend.kinds.registry import KINDS
from podmend.model.budget import Budget
from podmend.model.errors import Conflict, MissingRight, PodmendError, Refused, Unavailable
from podmend.model.leases import AskBudget, AskLease, BudgetView
from podmend.model.objects import Obj, dig, generation, terminating, uid
from podmend.model.observation import Observation
from podmend.model.plan import Account, Note, Patch, Plan
from podmend.model.questions import Evidence
from podmend.model.reference import POD
from podmend.model.stored import Stage
from podmend.reconcile import slots
from podmend.reconcile.resource.visit import Visit


def is_stamp(note: Note) -> TypeGuard[Patch]:
    return isinstance(note, Patch) and note.type == POD


def is_taken(visit: Visit, found: Obj | None) -> bool:
    """Whether another call holds this Lease. That call looks again after its release, and so does this one's work."""
    run = visit.run
    if (theirs := lease.holder_jobs(found, run.api.now)) is None:
        return False
    metrics.CONTENTION.inc()
    if not run.jobs <= theirs or run.purpose.releases:
        raise Unavailable("a call that won't do this one's work holds the resource's Lease")
    visit.outcome.look_again[visit.ref] = lease.SECONDS  # In case the holder has died.
    return True


def of_plan(visit: Visit, observed: Observation, plan: Plan) -> bool:
    """True if the call is finished. False if it must look again, because more follows or the pods have changed."""
    api, found = visit.run.api, observed.evidence.get(AskLease())
    found = None if isinstance(found, MissingRight) else found
    if (plan.record or plan.account) and is_taken(visit, found):
        return True
    if plan.record is not None:
        visit.at_hand[AskLease()] = lease.store(api, observed.resource, found, plan.record)
    elif plan.account and _changes_slot(observed, plan.account):
        _confirm_record(visit, observed, found)
    if plan.account:
        to_budget(visit, observed, plan.account, observed.budget())
    versions = notes(visit, observed.resource, plan.notes, confirmed=False)
    if plan.continues or (plan.account and _is_tolerated(visit, plan.account)):
        return False
    return not plan.notes or _pods_are_unchanged(visit, observed, plan, versions)


def _confirm_record(visit: Visit, observed: Observation, found: Obj | None) -> None:
    """The budget was read after the record, so its slot may be that of a restart that has begun since."""
    if _version(lease.read(visit.run.api, observed.resource)) != _version(found):
        raise Conflict("the record has changed")


def _version(obj: Obj | None) -> object:
    return dig(obj, "metadata", "resourceVersion")


def _changes_slot(observed: Observation, account: Account) -> bool:
    lists = observed.budget().lists
    return budget.reconciled(lists, account, observed.policy, observed.now).slots != lists.slots


def _is_tolerated(visit: Visit, account: Account) -> bool:
    """A failure that has just been counted may be rare enough to need no slot. The next look records that."""
    view = visit.at_hand[AskBudget()]
    assert isinstance(view, BudgetView)
    slot = view.lists.slot(account.uid)
    return bool(slot and slot.stage is Stage.FAILED and tally.tolerates(view.lists, slot.change, slot.uid))


def to_budget(visit: Visit, observed: Observation, account: Account, seen: BudgetView) -> None:
    """Makes the budget agree with the account. Raises Conflict if the resource's own slot is no longer as `seen`."""

    def update(view: BudgetView) -> Budget:
        if not (seen.missing or view.missing) and view.lists.slot(account.uid) != seen.lists.slot(account.uid):
            raise Conflict("its slot has changed")
        return budget.reconciled(view.lists, account, observed.policy, visit.run.api.now)

    visit.wrote_budget(slots.change(visit.run, observed.ref.namespace, update, seen, observed.resource))


def notes(visit: Visit, resource: Obj, wanted: Sequence[Note], *, confirmed: bool) -> dict[str, str]:
    """Returns the new resourceVersions by UID. A refusal is raised only after the other notes are written."""
    api, namespace = visit.run.api, visit.ref.namespace
    versions: dict[str, str] = {}
    refusals: list[PodmendError] = []
    for note in wanted:
        # The pod was read after the resource, so it could have been built from a spec that this look never saw.
        if is_stamp(note) and not confirmed and uid(resource) not in versions:
            again = api.get(KINDS[visit.ref.kind].type, namespace, visit.ref.name)
            if again is None or (uid(again), generation(again)) != (uid(resource), generation(resource)):
                raise Conflict("the resource has changed")
        try:
            apply.write(api, namespace, note, versions)
        except (MissingRight, Refused) as error:
            refusals.append(error)
        else:
            visit.announce(resource, note.events)
    if refusals:
        raise refusals[0]
    return versions


def _pods_are_unchanged(visit: Visit, observed: Observation, plan: Plan, versions: dict[str, str]) -> bool:
    """Another call may have seen the pods change, and found nothing to correct without this verdict."""
    kind = KINDS[observed.ref.kind]
    if kind.single_pod and (not plan.pod or plan.pod in versions):
        return True  # A new pod always calls for a write, and a stamp has proved this one unchanged.
    read = {uid(pod): versions.get(uid(pod), _version(pod)) for pod in observed.pods}
    return read == {uid(pod): _version(pod) for pod in evidence.pods(visit.run.api, kind, observed, observed.counted)}


def of_sweep(visit: Visit) -> bool:
    """Writes a sweep's plan with no fresh read, the stamp first. The writes prove their objects unchanged."""
    if visit.lead.listed:
        resource, plan = visit.lead.listed
        with suppress(Conflict):
            visit.latest = resource, plan.result
            notes(visit, resource, plan.notes[::-1], confirmed=True)
            visit.outcome.note_deadline(visit.ref, plan, visit.run.api.now)
            return True
    return False


def forget_the_gone(visit: Visit, alive: str | None, known: BudgetView | None) -> Evidence:
    """Settles what the budget holds under this name for any other UID, which never returns. Returns the budget."""
    run, ref = visit.run, visit.ref
    if not (run.writes and run.follows_restarts(ref)):
        return {}
    view = known or store.read(run.api, run.cluster.home, ref.namespace)
    gone = {each.uid for each in (*view.lists.slots, *view.lists.waiters) if each.ref == str(ref) and each.uid != alive}
    if gone:
        # The budget was read after the resource, so an entry may be that of one made since.
        again = run.api.get(KINDS[ref.kind].type, ref.namespace, ref.name)
        gone -= {uid(again)} if again and not terminating(again) else set()
        view = slots.change(
            run,
            ref.namespace,
            lambda now: budget.without_the_gone(now.lists, sorted(gone), run.policy, run.api.now),
            view,
        )
        visit.wrote_budget(view)
    return {AskBudget(): view}

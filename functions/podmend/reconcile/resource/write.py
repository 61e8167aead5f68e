"""The writes that need no Lease: verdicts, stamps and the budget's lists. Each is conditional."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeGuard

from podmend.cluster import apply, evidence
from podmend.cluster import budget as store
from podmend.decide.progress import budget
from podmend.kinds.registry import KINDS
from podmend.model.errors import Conflict, MissingRight, PodmendError, Refused
from podmend.model.leases import AskBudget, BudgetView
from podmend.model.objects import Obj, annotations, generation, terminating, uid
from podmend.model.observation import Observation
from podmend.model.plan import BudgetChange, Patch, Plan, Record
from podmend.model.reasons import Reason
from podmend.model.reference import POD
from podmend.model.stored import Budget, BudgetEntry, Restart
from podmend.reconcile.resource.visit import Visit

_Refusals = list[tuple[Record, PodmendError]]


def is_stamp(record: Record) -> TypeGuard[Patch]:
    return isinstance(record, Patch) and record.type == POD


def write(visit: Visit, observed: Observation, plan: Plan) -> bool:
    """True if the call is finished. False if it must read again, because a step follows or the pods have changed."""
    if plan.budget and not _change_budget(visit, observed, plan):
        return False
    versions, refused = _write(visit, observed.resource, plan.records, confirmed=False)
    verifying = plan.result.drift and plan.result.drift.reason is Reason.VERIFYING
    if verifying and any(Restart.key in annotations(each.body) for each, error in refused if type(error) is Refused):
        # Its clock for min-ready can't be stored, and others mustn't wait for that for ever.
        _change_budget(visit, observed, replace(plan, budget=(BudgetChange.FREE,)))
    _raise_first(refused)
    if plan.continues or not plan.records:
        return not plan.records
    # Another call may have seen the pods change, and found nothing to correct because this verdict wasn't there yet.
    kind = KINDS[observed.ref.kind]
    read = {uid(pod): pod["metadata"]["resourceVersion"] for pod in observed.pods}
    if kind.single_pod and (not plan.pod or plan.pod in versions):
        return True  # A new pod always calls for a write, and a stamp has proved this one unchanged.
    pods = evidence.pods(visit.run.api, kind, observed, observed.counted)
    return {uid(pod): pod["metadata"]["resourceVersion"] for pod in pods} == {
        key: versions.get(key, read[key]) for key in read
    }


def stamp_only(visit: Visit, observed: Observation, plan: Plan) -> None:
    _raise_first(_write(visit, observed.resource, [*filter(is_stamp, plan.records)], confirmed=False)[1])


def write_plan_of_sweep(visit: Visit) -> bool:
    """Writes a sweep's plan with no fresh read. Its two writes prove the pod and the resource unchanged."""
    if visit.listed:
        resource, plan = visit.listed
        with suppress(Conflict):
            visit.resource, visit.result = resource, plan.result
            _raise_first(_write(visit, resource, plan.records[::-1], confirmed=True)[1])
            visit.outcome.note_deadline(visit.ref, plan, visit.run.api.now)
            return True
    return False


def _raise_first(refused: _Refusals) -> None:
    if refused:
        raise refused[0][1]


def _write(
    visit: Visit, resource: Obj, records: Sequence[Record], *, confirmed: bool
) -> tuple[dict[str, str], _Refusals]:
    """Returns the new resourceVersions by UID, and what was refused. One refusal doesn't stop the other records."""
    api, namespace, refused = visit.run.api, visit.ref.namespace, _Refusals()
    versions: dict[str, str] = {}
    for record in records:
        # The pod was read after the resource, so it could have been built from a spec that this look never saw.
        if is_stamp(record) and not confirmed and uid(resource) not in versions:
            again = api.get(KINDS[visit.ref.kind].type, namespace, visit.ref.name)
            if again is None or (uid(again), generation(again)) != (uid(resource), generation(resource)):
                raise Conflict("the resource has changed")
        try:
            apply.write(api, namespace, record, versions)
        except (MissingRight, Refused) as error:
            refused.append((record, error))
        else:
            visit.announce(resource, record.events)
    return versions, refused


def _change_budget(visit: Visit, observed: Observation, plan: Plan) -> bool:
    """False if the resource turns out to need no place among the waiters."""
    run, namespace = visit.run, observed.ref.namespace
    own = BudgetEntry(ref=str(observed.ref), uid=observed.uid, pod=Restart.of(observed.resource).removes)

    def change(current: BudgetView) -> Budget:
        return budget.changed(current.lists, plan.budget, own, plan.pod, observed.policy)

    known = observed.evidence.get(AskBudget())
    view = store.update(run.api, run.cluster.home, namespace, change, known if isinstance(known, BudgetView) else None)
    visit.changed_budget(view, freed=BudgetChange.FREE in plan.budget)
    return BudgetChange.JOIN not in plan.budget or budget.must_wait(view.lists, own, observed.policy)


def drop_dead_claims(visit: Visit, observed: Observation | None) -> None:
    """Frees what the budget holds under this name for a resource that is gone. Its UID never returns."""
    run, ref = visit.run, visit.ref
    had_a_restart = observed and (observed.state.restart or observed.stored(Restart.key))
    if not run.writes or run.policy.mode == "off" or not (visit.in_budget or visit.result or had_a_restart):
        return
    alive = observed.uid if observed and not terminating(observed.resource) else None

    def dead(lists: Budget) -> set[str]:
        return {claim.uid for claim in (*lists.slots, *lists.waiters) if claim.ref == str(ref) and claim.uid != alive}

    visit.budget = visit.budget or store.read(run.api, run.cluster.home, ref.namespace)
    if not (gone := dead(visit.budget.lists)):
        return
    # The budget was read after the resource, so a claim may be that of one made since.
    again = run.api.get(KINDS[ref.kind].type, ref.namespace, ref.name)
    gone -= {uid(again)} if again and not terminating(again) else set()
    view = store.update(
        run.api, run.cluster.home, ref.namespace, lambda current: budget.forget(current.lists, *gone), visit.budget
    )
    visit.budget = visit.changed_budget(view, freed=True)

"""Carries out a plan's steps under the resource's Lease: take it, take a slot, read for the last time, act, release."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from podmend.cluster import apply, lease
from podmend.cluster import budget as store
from podmend.decide.gates import turn
from podmend.decide.progress import budget
from podmend.model import earlier_formats
from podmend.model.budget import Budget
from podmend.model.errors import Conflict, MissingRight, NotSent, PodmendError, Refused
from podmend.model.leases import AskBudget, AskLease, BudgetView
from podmend.model.objects import Obj
from podmend.model.observation import Observation
from podmend.model.plan import Account, DeleteOrphan, Event, Patch, Plan, StartRestart, Step
from podmend.model.record import Phase, Record
from podmend.model.reference import POD
from podmend.reconcile import slots
from podmend.reconcile.resource import observe, write
from podmend.reconcile.resource.visit import Visit
from podmend.reconcile.run import Run


def with_lease(visit: Visit, observed: Observation, plan: Plan) -> bool:
    """False if another call holds the Lease, and will look again for this one."""
    run, resource = visit.run, observed.resource
    found = observed.evidence[AskLease()] if AskLease() in observed.evidence else lease.read(run.api, resource)
    if isinstance(found, MissingRight):
        raise found
    if write.is_taken(visit, found):
        return False
    start = next((step for step in plan.steps if isinstance(step, StartRestart)), None)
    # Other steps leave the record as it is, and the next look moves it on.
    record = start.earlier if start else earlier_formats.record_of(found, resource, run.api.now, lambda: True)
    bounded = run.within(lease.WORK_SECONDS)
    try:
        held = lease.take(run.api, resource, found, run.jobs, record, start.restart if start else None)
    except Conflict:
        return not write.is_taken(visit, lease.read(run.api, resource))
    work = _Work(visit, bounded, replace(observed, evidence={**observed.evidence, AskLease(): found}), start, record)
    try:
        with suppress(Conflict):
            work.do()
    finally:
        work.finish(held)
    return True


@dataclass
class _Work:
    visit: Visit
    run: Run
    """It starts no call once the Lease may be near its end."""
    first: Observation
    start: StartRestart | None
    """What the Lease records. No other restart may begin under it."""
    record: Record
    """What the Lease holds after its release."""
    unused_slot: BudgetView | None = None
    """The budget, while it has a slot that no restart has followed yet."""
    orphans: int = 0
    events: list[Event] = field(default_factory=list)
    """They are raised once the Lease is released."""
    versions: dict[str, str] = field(default_factory=dict)

    def do(self) -> None:
        known = {question: answer for question, answer in self.first.evidence.items() if question.lasting}
        known[AskLease()] = self.first.evidence[AskLease()]
        if self.start:
            known[AskBudget()] = self._take_slot(self.start)
        observed = observe.observe_again(self.run, self.first, known)
        if observed is None or observed.uid != self.first.uid:
            return
        observed, plan = observe.noted(self.visit, *observe.judge(self.run, observed))
        refusals: list[PodmendError] = []
        for index, step in enumerate(plan.steps):
            try:
                if not (index and self._paused(step)):  # The decision has just read the pause for its first step.
                    self._step(step)
            except (MissingRight, Refused) as error:
                refusals.append(error)  # The other steps go ahead.
        if refusals:
            raise refusals[0]

    def finish(self, held: Obj) -> None:
        visit, resource = self.visit, self.first.resource
        if self.unused_slot:
            with self.run.logging_failure("an unused slot wasn't given back, and the next sweep will"):
                account = Account(str(visit.ref), self.first.uid, self.record.latest)
                write.to_budget(visit, self.first, account, self.unused_slot)
        try:
            if released := lease.release(visit.run.api, resource, held, self.record):
                visit.at_hand[AskLease()] = released
        finally:
            if self.orphans:
                self.events.append(Event("OrphansRemoved", f"removed {self.orphans} executors whose driver is gone"))
            visit.announce(resource, self.events)

    def _take_slot(self, start: StartRestart) -> BudgetView:
        """Takes a slot or, in the same write, a place among the waiters. The last read's decision sees which."""
        observed, taken = self.first, False
        entry = turn.entry(observed, start.waits_for)
        account = Account(entry.ref, entry.uid, start.restart)

        def update(view: BudgetView) -> Budget:
            nonlocal taken
            now, paused = self.run.api.now, view.pauses(entry.namespace)
            lists = budget.without_early_slot(view.lists, account, start.earlier.latest, observed.policy, now)
            taken = not paused and turn.has_come(lists, entry, observed.policy, observed.installed, now)
            if not taken:
                return lists if paused else budget.join(lists, entry)
            return budget.started(lists, account, start.earlier.latest, observed.policy, now)

        view = slots.change(self.run, entry.namespace, update, observed.budget(), observed.resource)
        self.visit.wrote_budget(view)
        self.unused_slot = view if taken else None
        return view

    def _step(self, step: Step) -> None:
        namespace = self.first.ref.namespace
        if isinstance(step, StartRestart):
            self._start(step)
        elif isinstance(step, DeleteOrphan):
            with suppress(Conflict):
                self.run.api.delete(POD, namespace, step.name, step.uid)
                self.orphans += 1
                self.visit.did(step.action)
        else:
            apply.write(self.run.api, namespace, step, self.versions)
            self.visit.did(step.action)
            self.events += step.events

    def _start(self, step: StartRestart) -> None:
        if not (self.start and self.unused_slot and step.restart.does_the_same_as(self.start.restart)):
            return  # The next round records it first.
        restart, namespace = self.start.restart, self.first.ref.namespace
        slot: BudgetView | None = self.unused_slot
        earlier = self.record
        # If the answer is lost or is a server's error, the next look finds out whether it has begun.
        self.unused_slot, self.record = None, earlier.followed_by(restart)
        try:
            if step.spec:
                apply.write(self.run.api, namespace, step.spec, self.versions)
                self.visit.did(step.spec.action)
                slot, earlier = None, self.record  # The restart has begun, whatever becomes of its remedy.
            if step.patch:
                apply.write(self.run.api, namespace, step.patch, self.versions)
            else:
                apply.evict(self.run.api, namespace, restart.name, restart.pod)
        except (MissingRight, Refused, Conflict, NotSent) as error:
            self.unused_slot, self.record = slot, earlier
            if self.visit.remedy_refused or isinstance(error, Conflict | NotSent):
                raise
            self.visit.remedy_refused = True  # The next look finds out why, and says so.
        else:
            self.record = earlier.followed_by(restart.but(phase=Phase.REPLACING, commit=step.restart.commit))
            self.visit.did(step.action, step.event.message)
            self.events.append(step.event)

    def _paused(self, step: Step) -> bool:
        pausable = not isinstance(step, Patch) or step.pausable
        namespace = self.first.ref.namespace
        return pausable and store.read(self.run.api, self.run.cluster.home, namespace).pauses(namespace)

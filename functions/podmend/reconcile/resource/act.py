"""Carries out a plan's steps under the resource's Lease: take it, take a slot, read for the last time, act, release."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from podmend.cluster import apply, lease, metrics
from podmend.cluster import budget as store
from podmend.decide.progress import budget
from podmend.model.errors import Conflict, MissingRight, NotSent, PodmendError, Refused, Unavailable
from podmend.model.leases import AskBudget, AskLease, BudgetView, LeaseView
from podmend.model.observation import Observation
from podmend.model.plan import DeleteOrphan, Event, FinishRestart, Patch, Plan, StartRestart, Step
from podmend.model.reference import POD
from podmend.model.stored import Budget, BudgetEntry, History
from podmend.reconcile.resource import observe
from podmend.reconcile.resource.visit import Visit
from podmend.reconcile.run import Run


def with_lease(visit: Visit, observed: Observation, plan: Plan) -> bool:
    """False if another call holds the Lease, and will look again for this one."""
    run, known = visit.run, observed.evidence.get(AskLease())
    view = known if isinstance(known, LeaseView) else lease.read(run.api, observed.resource)
    if _held_by_another(run, view):
        return False
    start = next((step for step in plan.steps if isinstance(step, StartRestart)), None)
    bounded = replace(run.within(lease.WORK_SECONDS), counting=True)
    try:
        held = lease.take(run.api, observed.resource, view, run.jobs if run.acting else frozenset(), start)
    except Conflict:
        return not _held_by_another(run, lease.read(run.api, observed.resource))
    work = _Work(visit, bounded, observed, view, start, view.history)
    try:
        with suppress(Conflict):
            work.do()
    finally:
        work.undo_claim()
        try:
            lease.release(run.api, held, work.history)
        finally:
            if work.orphans:
                work.events.append(Event("OrphansRemoved", f"removed {work.orphans} executors whose driver is gone"))
            visit.announce(observed.resource, work.events)
    return True


def _held_by_another(run: Run, view: LeaseView) -> bool:
    if (theirs := lease.holder_jobs(view.lease, run.api.now)) is None:
        return False
    metrics.CONTENTION.inc()
    if not run.jobs <= theirs:  # The holder's next look won't do this call's work.
        raise Unavailable("a call with other jobs holds the resource's Lease")
    return True


@dataclass
class _Work:
    visit: Visit
    run: Run
    """It starts no call once the Lease may be near its end."""
    first: Observation
    lease: LeaseView
    """As it was before this call took it."""
    start: StartRestart | None
    """What the Lease records. No other restart may begin under it."""
    history: History
    """What the Lease holds after its release."""
    unused_claim: Budget | None = None
    """The budget before a claim that no restart has followed yet."""
    orphans: int = 0
    events: list[Event] = field(default_factory=list)
    """They are raised once the Lease is released."""
    versions: dict[str, str] = field(default_factory=dict)

    def do(self) -> None:
        known = {question: answer for question, answer in self.first.evidence.items() if question.lasting}
        known[AskLease()] = self.lease
        if self.start:
            known[AskBudget()] = self._claim(self.start)
        judged = observe.observe_and_judge(self.visit, self.run, replace(self.first, evidence=known))
        if judged is None or judged[0].uid != self.first.uid:
            return
        observed, plan = judged
        refusals: list[PodmendError] = []
        for index, step in enumerate(plan.steps):
            try:
                if isinstance(step, FinishRestart):
                    self._finish(step)
                # The decision has just read the pause flag for its first step.
                elif self.run.acting and not (index and self._paused(step)):
                    self._step(observed, step)
            except (MissingRight, Refused) as error:
                refusals.append(error)  # The other steps go ahead.
        if refusals:
            raise refusals[0]

    def _step(self, observed: Observation, step: StartRestart | DeleteOrphan | Patch) -> None:
        namespace = observed.ref.namespace
        if isinstance(step, StartRestart):
            self._start(observed, step)
        elif isinstance(step, DeleteOrphan):
            with suppress(Conflict):
                self.run.api.delete(POD, namespace, step.name, step.uid)
                self.orphans += 1
                self.visit.did(step.action)
        else:
            apply.write(self.run.api, namespace, step, self.versions)
            self.visit.did(step.action)
            self.events += step.events

    def _start(self, observed: Observation, step: StartRestart) -> None:
        if not self.start or not step.restart.does_the_same_as(self.start.restart):
            return  # The next round records it first.
        # The Lease has recorded this very restart, which differs from the last look's at most in its time.
        restart = step.restart.but(at=self.start.restart.at)
        step = replace(step, restart=restart, history=self.start.history)
        claim, history = self.unused_claim, self.history
        # If the answer is lost or is a server's error, the pod may be gone all the same.
        self.unused_claim, self.history = None, step.history
        try:
            if step.patch:
                apply.write(self.run.api, observed.ref.namespace, step.patch, self.versions)
            else:
                apply.evict(self.run.api, observed.ref.namespace, restart.name, restart.pod)
        except (MissingRight, Refused, Conflict, NotSent) as error:
            self.unused_claim, self.history = claim, history
            if self.visit.remedy_refused or isinstance(error, Conflict | NotSent):
                raise
            self.visit.remedy_refused = True  # The next look finds out why, and says so.
        else:
            self.visit.started, self.visit.in_budget = step, False
            self.visit.did(step.action)
            self.events.append(step.event)

    def _claim(self, start: StartRestart) -> BudgetView:
        """Takes a slot or, in the same write, a place among the waiters. The last read's decision sees which."""
        observed = self.first
        wanted = BudgetEntry(ref=str(observed.ref), uid=observed.uid, pod=start.restart.removes)

        def change(current: BudgetView) -> Budget:
            self.unused_claim = current.lists
            paused = current.pauses(observed.ref.namespace)
            return current.lists if paused else budget.claim(current.lists, wanted, observed.policy)

        view = store.update(self.run.api, self.run.cluster.home, observed.ref.namespace, change, observed.budget())
        return self.visit.changed_budget(view)

    def undo_claim(self) -> None:
        """Gives back a slot that was taken for a restart that didn't happen. Failing that, a sweep does."""
        if self.unused_claim is None:
            return
        observed, before = self.first, self.unused_claim.slot(self.first.uid)
        # A slot that named this same pod was left by a call that died, and is no one's either.
        kept = before if before and self.start and before.pod != self.start.restart.removes else None

        def change(current: BudgetView) -> Budget:
            return (
                budget.retake(current.lists, kept, observed.policy)
                if kept
                else budget.release(current.lists, observed.uid)
            )

        with self.run.logging_failure("an unused slot wasn't given back"):
            api = self.run.api.within(lease.WORK_SECONDS)
            self.visit.changed_budget(
                store.update(api, self.run.cluster.home, observed.ref.namespace, change), freed=not kept
            )

    def _finish(self, step: FinishRestart) -> None:
        if step.free_slot:
            observed = self.first
            view = store.update(
                self.run.api,
                self.run.cluster.home,
                observed.ref.namespace,
                lambda current: budget.release(current.lists, observed.uid),
            )
            self.visit.changed_budget(view, freed=True)
        self.history = step.history

    def _paused(self, step: Step) -> bool:
        pausable = not isinstance(step, Patch) or step.pausable
        namespace = self.first.ref.namespace
        return pausable and store.read(self.run.api, self.run.cluster.home, namespace).pauses(namespace)

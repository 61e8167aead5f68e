"""Carries out a plan's steps under the resource's Lease: take it, take a slot, read for the last time, act, release."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from podmend.cluster import apply, lease, metrics
from podmend.cluster import budget as store
from podmend.decide import budget
from podmend.model.errors import Conflict, MissingRight, NotSent, PodmendError, Refused, Unavailable
from podmend.model.observation import AskBudget, AskLease, BudgetView, LeaseView, Observation
from podmend.model.plan import DeleteOrphan, Event, FinishRestart, Patch, Plan, StartRestart, Step
from podmend.model.reference import POD
from podmend.model.stored import Budget, Claim, History
from podmend.reconcile import observe
from podmend.reconcile.run import Run
from podmend.reconcile.visit import Visit


def with_lease(visit: Visit, seen: Observation, plan: Plan) -> bool:
    """False if another call holds the Lease, and will look again for this one."""
    run, known = visit.run, seen.evidence.get(AskLease())
    view = known if isinstance(known, LeaseView) else lease.read(run.api, seen.resource)
    if _busy(run, view):
        return False
    start = next((step for step in plan.steps if isinstance(step, StartRestart)), None)
    bounded = replace(run.within(lease.WORK_SECONDS), counting=True)
    try:
        held = lease.take(run.api, seen.resource, view, run.jobs if run.acting else frozenset(), start)
    except Conflict:
        return not _busy(run, lease.read(run.api, seen.resource))
    work = _Work(visit, bounded, seen, view, start, view.history)
    try:
        with suppress(Conflict):
            work.do()
    finally:
        work.undo_claim()
        try:
            lease.release(run.api, held, work.history)
        finally:
            removed = Event("OrphansRemoved", f"removed {work.orphans} executors whose driver is gone")
            visit.announce(seen.resource, [*work.events, *[removed] * bool(work.orphans)])
    return True


def _busy(run: Run, view: LeaseView) -> bool:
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
        looked = observe.look(self.visit, self.run, replace(self.first, evidence=known))
        if looked is None or looked[0].uid != self.first.uid:
            return
        seen, plan = looked
        refusals: list[PodmendError] = []
        for index, step in enumerate(plan.steps):
            try:
                if isinstance(step, FinishRestart):
                    self._finish(step)
                # The decision has just read the pause flag for its first step.
                elif self.run.acting and not (index and self._paused(step)):
                    self._step(seen, step)
            except (MissingRight, Refused) as error:
                refusals.append(error)  # The other steps go ahead.
        if refusals:
            raise refusals[0]

    def _step(self, seen: Observation, step: StartRestart | DeleteOrphan | Patch) -> None:
        namespace = seen.ref.namespace
        if isinstance(step, StartRestart):
            self._start(seen, step)
        elif isinstance(step, DeleteOrphan):
            with suppress(Conflict):
                self.run.api.delete(POD, namespace, step.name, step.uid)
                self.orphans += 1
                self.visit.did(step.action)
        else:
            apply.write(self.run.api, namespace, step, self.versions)
            self.visit.did(step.action)
            self.events += step.events

    def _start(self, seen: Observation, step: StartRestart) -> None:
        if not self.start or step.restart.identity[:3] != self.start.restart.identity[:3]:
            return  # The next round records it first.
        # The Lease has recorded this very restart, which differs from the last look's at most in its time.
        restart = step.restart.but(at=self.start.restart.at)
        step = replace(step, restart=restart, history=self.start.history)
        claim, history = self.unused_claim, self.history
        # If the answer is lost or is a server's error, the pod may be gone all the same.
        self.unused_claim, self.history = None, step.history
        try:
            if step.patch:
                apply.write(self.run.api, seen.ref.namespace, step.patch, self.versions)
            else:
                apply.evict(self.run.api, seen.ref.namespace, restart.name, restart.pod)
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
        seen = self.first
        wanted = Claim(ref=str(seen.ref), uid=seen.uid, pod=start.restart.removes)

        def change(current: BudgetView) -> Budget:
            self.unused_claim = current.lists
            paused = current.pauses(seen.ref.namespace)
            return current.lists if paused else budget.claim(current.lists, wanted, seen.policy)

        view = store.update(self.run.api, self.run.cluster.home, seen.ref.namespace, change, seen.budget())
        return self.visit.changed_budget(view)

    def undo_claim(self) -> None:
        """Gives back a slot that was taken for a restart that didn't happen. Failing that, a sweep does."""
        if self.unused_claim is None:
            return
        seen, before = self.first, self.unused_claim.slot(self.first.uid)
        # A slot that named this same pod was left by a call that died, and is no one's either.
        kept = before if before and self.start and before.pod != self.start.restart.removes else None

        def change(current: BudgetView) -> Budget:
            return budget.retake(current.lists, kept, seen.policy) if kept else budget.release(current.lists, seen.uid)

        with self.run.logging_failure("an unused slot wasn't given back"):
            api = self.run.api.within(lease.WORK_SECONDS)
            self.visit.changed_budget(
                store.update(api, self.run.cluster.home, seen.ref.namespace, change), freed=not kept
            )

    def _finish(self, step: FinishRestart) -> None:
        if step.free_slot:
            seen = self.first
            view = store.update(
                self.run.api,
                self.run.cluster.home,
                seen.ref.namespace,
                lambda current: budget.release(current.lists, seen.uid),
            )
            self.visit.changed_budget(view, freed=True)
        self.history = step.history

    def _paused(self, step: Step) -> bool:
        pausable = not isinstance(step, Patch) or step.pausable
        namespace = self.first.ref.namespace
        return pausable and store.read(self.run.api, self.run.cluster.home, namespace).pauses(namespace)

"""One turn under a resource's Lease: take it, take a slot, read for the last time, act, release."""

from collections.abc import Callable
from contextlib import suppress

from podmend.cluster import apply, budget, lease, metrics
from podmend.model.decision import Decision, DeleteOrphan, Evict, Notice, Patch, Settle, Step
from podmend.model.errors import Conflict, MissingRight, Refused, Unavailable
from podmend.model.observation import AskBudget, AskLease, BudgetView, LeaseView, Observation
from podmend.model.reference import POD
from podmend.model.stored import Budget, Claim, History
from podmend.reconcile.journal import Journal, Refusals
from podmend.reconcile.look import Evidence
from podmend.reconcile.run import Run

Look = Callable[[Run, bool, Evidence], tuple[Observation, Decision] | None]


class Turn:
    def __init__(self, journal: Journal, seen: Observation, decision: Decision, look: Look) -> None:
        self._journal, self._first, self._look = journal, seen, look
        self._namespace = seen.ref.namespace
        self._eviction = next((step for step in decision.steps if isinstance(step, Evict)), None)
        self._history = History()
        self._versions: dict[str, str] = {}
        self._orphans = 0

    def take(self) -> bool:
        """False if the Lease is another call's."""
        run, resource = self._journal.run, self._first.resource
        known = self._first.evidence.get(AskLease())
        view = known if isinstance(known, LeaseView) else lease.read(run.api, resource)
        if self._busy(view):
            return False
        self._history = self._eviction.history if self._eviction else view.history
        self._run = run.within(lease.WORK_SECONDS)
        try:
            held = lease.take(run.api, resource, view, self._history, run.jobs if run.acting else frozenset())
        except Conflict:
            return not self._busy(lease.read(run.api, resource))
        try:
            with suppress(Conflict):
                self._act(LeaseView(self._history, held))
        finally:
            lease.release(run.api, held, self._history)
            if self._orphans:
                notice = Notice("OrphansRemoved", f"removed {self._orphans} executors whose driver is gone")
                self._journal.announce(resource, [notice])
        return True

    def _busy(self, view: LeaseView) -> bool:
        run = self._journal.run
        if (theirs := lease.holder_jobs(view.lease, run.api.now)) is None:
            return False
        metrics.CONTENTION.inc()
        if not run.jobs <= theirs:  # The holder's next look won't do this call's work.
            raise Unavailable("a call with other jobs holds the resource's Lease")
        return True

    def _act(self, held: LeaseView) -> None:
        evidence = {question: answer for question, answer in self._first.evidence.items() if question.lasting}
        evidence[AskLease()] = held
        if self._eviction:
            evidence[AskBudget()] = self._claim(self._eviction)
        looked = self._look(self._run, True, evidence)
        if looked is None or looked[0].uid != self._first.uid:
            return
        seen, decision = looked
        with Refusals() as refusals:
            for index, step in enumerate(decision.steps):
                if isinstance(step, Settle):
                    if step.free_slot:
                        self._free()
                    self._history = step.history
                # The decision has just read the pause flag for its first step.
                elif self._run.acting and not (index and self._paused(step)):
                    with refusals.kept():
                        self._do(seen, step)

    def _do(self, seen: Observation, step: Evict | DeleteOrphan | Patch) -> None:
        if isinstance(step, Evict):
            self._evict(seen, step)
        elif isinstance(step, DeleteOrphan):
            with suppress(Conflict):
                self._run.api.delete(POD, self._namespace, step.name, step.uid)
                self._orphans += 1
                self._journal.did(step.action)
        else:
            written = apply.patch(self._run.api, self._namespace, step, self._versions.get(step.uid, ""))
            self._versions[step.uid] = written["metadata"]["resourceVersion"]
            self._journal.did(step.action)
            self._journal.announce(seen.resource, step.notices)

    def _evict(self, seen: Observation, step: Evict) -> None:
        recorded = self._eviction and self._eviction.attempt
        if not recorded or (step.attempt.pod, step.attempt.hash) != (recorded.pod, recorded.hash):
            return  # The Lease doesn't record this eviction. The next round will.
        try:
            apply.evict(self._run.api, self._namespace, recorded.name, recorded.pod)
        except (MissingRight, Refused) as error:
            # It surely didn't happen, and no later look may get far enough to give the slot back.
            self._history = History(attempts=step.history.attempts[:-1])
            if (slot := seen.budget().lists.slot(seen.uid)) and slot.pod == recorded.pod:
                self._free()
            if "disruption budget" not in str(error):
                raise
        else:
            self._journal.did(step.action)
            self._journal.evicted_for = step.notice.message
            self._journal.announce(seen.resource, [step.notice])

    def _claim(self, eviction: Evict) -> BudgetView:
        """Takes a slot or, in the same write, a place among the waiters. The last read's decision sees which."""
        seen = self._first
        claim, limit = Claim(ref=str(seen.ref), uid=seen.uid, pod=eviction.attempt.pod), seen.policy.max_restarts

        def change(current: BudgetView) -> Budget:
            lists = current.lists
            if current.paused or lists.slot(seen.uid):
                return lists
            if lists.full(limit):
                return lists.queued(claim)
            return lists.dequeued(seen.uid).but(slots=lists.slots if limit is None else (*lists.slots, claim))

        return budget.update(self._run.api, self._run.cluster.home, self._namespace, change, seen.budget())

    def _free(self) -> None:
        home, uid = self._run.cluster.home, self._first.uid
        budget.update(self._run.api, home, self._namespace, lambda current: current.lists.without(uid))
        self._journal.outcome.freed.add(self._namespace)

    def _paused(self, step: Step) -> bool:
        pausable = not isinstance(step, Patch) or step.pausable
        return pausable and budget.read(self._run.api, self._run.cluster.home, self._namespace).paused

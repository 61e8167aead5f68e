"""A pass over many resources. It covers deadlines, crashes and lost events, and repairs the budget's lists."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from podmend.cluster import budget as store
from podmend.cluster import machine, metrics
from podmend.cluster.shared_lease import SharedLease
from podmend.cluster.shutdown import STOPPING
from podmend.decide.progress import budget, tally
from podmend.model.budget import Budget, BudgetEntry
from podmend.model.errors import Conflict, PodmendError, Unavailable
from podmend.model.leases import BudgetView
from podmend.model.objects import Obj
from podmend.model.purpose import ALL_JOBS, RESTART_JOBS
from podmend.model.reference import Ref
from podmend.model.stored import Cursor
from podmend.reconcile import slots, waiters
from podmend.reconcile.fleet import gauges
from podmend.reconcile.fleet.scan import Scan
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.resource.loop import reconcile
from podmend.reconcile.resource.visit import Lead
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run, log

_WORKERS = 4


@dataclass
class Sweep:
    run: Run
    scope: Scope = field(default_factory=Scope)
    seconds: float = math.inf
    """For the resources that need a closer look."""
    progress: Callable[[int, int], None] = lambda done, total: None

    def go(self) -> Outcome:
        run, outcome = self.run.within(math.inf), Outcome()
        budgets = self._budgets(run, outcome)
        scan = Scan(run, budgets, self._entries(budgets or {}))
        scan.read(self.scope, lambda: self.progress(len(scan.outcome.results), 0))
        outcome.merge([scan.outcome]).budgets = None if budgets is None else list(budgets.values())
        # The clock starts only now, so that a sweep makes headway however long its listing takes.
        deadline = machine.monotonic() + self.seconds
        read_all = not scan.outcome.errors and (budgets is not None or not run.follows_restarts())
        self._join(scan, outcome)
        for error in outcome.errors:
            log(run.event, error=str(error))

        # What the budget lists and the scan didn't account for may be gone, so it gets a look too.
        due = dict.fromkeys(scan.unseen if self.scope.whole and run.writes else ()) | scan.due
        cursor = self._cursor(scan, outcome) if len(due) > 1 else None
        after = Cursor.read(cursor[1]).after if cursor else ""
        refs = sorted(due, key=lambda ref: (str(ref) <= after, str(ref)))
        leads = [
            (
                ref,
                Lead(ref in scan.unseen, listed=due[ref], known=scan.known.get(ref), relatives=scan.relatives.get(ref)),
            )
            for ref in refs
        ]
        reached = self._visit(leads, deadline, outcome)
        waiters.serve(self.run.within(EVENT_SECONDS), outcome)

        unfinished = reached < len(refs)
        if cursor:
            self._keep(*cursor, Cursor(after=str(refs[reached - 1]) if unfinished else ""), outcome)
        if unfinished:
            outcome.errors.append(Unavailable(f"time ran out with {len(refs) - reached} resources left to look at"))
        elif self.scope.whole and read_all and not any(isinstance(error, Unavailable) for error in outcome.errors):
            metrics.LAST_SWEEP.set_to_current_time()
        if self.scope.whole and read_all and run.jobs >= RESTART_JOBS and not run.purpose.only_looks:
            self._publish(run, outcome, scan.due)
        log(run.event, message="swept", resources=len(outcome.results), looked=reached, left=len(refs) - reached)
        return outcome

    def _read_budgets(self, run: Run) -> list[BudgetView]:
        return store.read_all(run.api, run.cluster.home, tuple({each for _, each in self.scope.lists(run)}))

    def _publish(self, run: Run, outcome: Outcome, due: Collection[Ref]) -> None:
        with run.logging_failure("the gauges keep the last sweep's figures"):
            budgets = self._read_budgets(run) if due else outcome.budgets or []
            unreached = due if any(isinstance(error, Unavailable) for error in outcome.errors) else ()
            gauges.publish(self.scope.namespaces, dict.fromkeys(unreached) | outcome.results, budgets, run)

    def _budgets(self, run: Run, outcome: Outcome) -> dict[str, BudgetView] | None:
        """Free slots go to the waiters first, in their turn, and not in the order in which the sweep meets them."""
        if not run.follows_restarts():
            return None
        try:
            views = self._read_budgets(run)
            if self.scope.whole and run.writes:
                views = [self._mended(run, view) for view in views or self._first_budget(run)]
                with_turn = {view.namespace: view for view in views if waiters.next_in_turn(run, view)}
                if with_turn:
                    outcome.to_serve = dict(with_turn)
                    self._visit_overdue(with_turn.values(), outcome)
                    waiters.serve(self.run.within(self.seconds), outcome)
                    views = self._read_budgets(run)
        except PodmendError as error:
            if run.writes:  # A plan says for each resource what it had to skip.
                outcome.errors.append(error)
            return None
        return {view.namespace: view for view in views}

    def _visit_overdue(self, views: Iterable[BudgetView], outcome: Outcome) -> None:
        """A canary may have failed while no event got through, and then no waiter may pass it."""
        overdue = (slot for view in views for slot in tally.overdue(view.lists, self.run.api.now))
        if queue := [(ref, Lead(True)) for slot in overdue if (ref := slots.ref_of(slot))]:
            self._visit(queue, machine.monotonic() + self.seconds, outcome)

    def _entries(self, budgets: dict[str, BudgetView]) -> dict[Ref, set[str]]:
        listed, found = {(kind.name, namespace) for kind, namespace in self.scope.lists(self.run)}, defaultdict(set)
        for entry in (each for view in budgets.values() for each in (*view.lists.slots, *view.lists.waiters)):
            if (ref := slots.ref_of(entry)) and {(ref.kind, ""), (ref.kind, ref.namespace)} & listed:
                found[ref].add(entry.uid)
        return dict(found)

    @staticmethod
    def _first_budget(run: Run) -> list[BudgetView]:
        """An installation always has a budget, since a hook may lack the rights to fill one from the records."""
        return [BudgetView(namespace=run.cluster.home, missing=True)] if run.cluster.given.installed else []

    @staticmethod
    def _mended(run: Run, view: BudgetView) -> BudgetView:
        """Without damaged entries, and filled again if it is missing."""

        def change(current: BudgetView) -> Budget:
            entries = (*current.lists.slots, *current.lists.waiters)
            damaged = [entry.uid for entry in entries if slots.ref_of(entry) is None]
            return budget.without_the_gone(current.lists, damaged, run.policy, run.api.now)

        is_sound = change(view) == view.lists and not (view.missing and run.cluster.given.installed)
        return view if is_sound else slots.change(run, view.namespace, change)

    def _join(self, scan: Scan, outcome: Outcome) -> None:
        """Fills the list of waiters in one write, however many there are."""
        run, by_budget = scan.run, defaultdict[str, list[BudgetEntry]](list)
        for entry in scan.joining:
            by_budget[run.cluster.home if run.cluster.home in (scan.budgets or ()) else entry.namespace].append(entry)
        for namespace, entries in by_budget.items():
            try:
                join = partial(lambda new, current: reduce(budget.join, new, current.lists), entries)
                outcome.to_serve[namespace] = slots.change(run, namespace, join)
            except PodmendError as error:
                outcome.errors.append(error)

    def _visit(self, queue: list[tuple[Ref, Lead]], deadline: float, outcome: Outcome) -> int:
        """Returns how many were reached. The first always is, so that every sweep gets further than the last."""
        settled = len(outcome.results.keys() - {ref for ref, _ in queue})

        def one(index: int) -> Outcome | None:
            if STOPPING.is_set() or (index and machine.monotonic() > deadline):
                return None
            done = reconcile(self.run.within(EVENT_SECONDS), *queue[index])
            # Other visits change the budget too, and each copy of it is large.
            return replace(done, to_serve=dict.fromkeys(done.to_serve))

        pool = machine.Pool(min(_WORKERS, self.run.cluster.concurrency))
        reached = len(queue)
        try:
            for index, done in enumerate(pool.map(one, range(len(queue)))):
                if done is None:
                    reached = min(reached, index)
                else:
                    outcome.merge([done])
                    self.progress(settled + index + 1, settled + len(queue))
        except KeyboardInterrupt:
            STOPPING.set()  # The workers start no further call.
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        outcome.to_serve = dict.fromkeys(outcome.to_serve)
        return reached

    def _cursor(self, scan: Scan, outcome: Outcome) -> tuple[SharedLease, Obj | None] | None:
        if self.seconds == math.inf or not self.run.writes or not self.scope.whole:
            return None
        # Sweeps of single namespaces, and of single jobs, each keep their own place.
        jobs = () if self.run.jobs == ALL_JOBS else sorted(self.run.jobs)
        name = "-".join(("podmend-sweep", *jobs, *self.scope.namespaces[:1]))
        shared = SharedLease(scan.run.api, name, self.run.cluster.home, scan.first_namespace)
        try:
            return shared, shared.read()
        except PodmendError as error:
            outcome.errors.append(error)
            return None

    def _keep(self, shared: SharedLease, lease: Obj | None, cursor: Cursor, outcome: Outcome) -> None:
        try:
            if cursor != Cursor.read(lease):
                shared.write(lease, {Cursor.key: cursor.dump()})
        except Conflict:
            pass  # Another sweep has kept its own place, which serves as well.
        except PodmendError as error:
            outcome.errors.append(error)

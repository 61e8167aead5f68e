"""A pass over many resources. It covers deadlines, crashes and lost events, and rebuilds the budget's lists."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from podmend.cluster import budget, metrics
from podmend.cluster.shared_lease import SharedLease
from podmend.model.errors import Conflict, PodmendError, Unavailable
from podmend.model.objects import Obj
from podmend.model.observation import BudgetView, Job
from podmend.model.reference import Ref
from podmend.model.stored import Budget, Cursor
from podmend.reconcile import waiters
from podmend.reconcile.flight import Flight
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run, log
from podmend.reconcile.survey import Scope, Survey, Task

_OPERATORS_TURN = 1.0
"""How long an edit must stand before a sweep writes to an application that wasn't resubmitted."""
_LISTING_SECONDS = 600
_WORKERS = 4


@dataclass
class Sweep:
    run: Run
    scope: Scope = field(default_factory=Scope)
    seconds: float = float("inf")
    catching_up: bool = True
    """False where the pass follows a sync, so that any edit is fresh."""
    progress: Callable[[int, int], None] = lambda done, total: None

    def go(self) -> Outcome:
        deadline, run = time.monotonic() + self.seconds, self.run.within(_LISTING_SECONDS)
        survey = Survey(run, None)
        enrolled = self._enrolled(survey)
        survey.take(self.scope, lambda count: self.progress(len(survey.outcome.results), 0))
        self._listed_at, outcome = time.monotonic(), survey.outcome
        for error in outcome.errors:
            log(run.event, error=str(error))
        tasks = {task.ref: task for task in survey.tasks}
        if not self.scope.whole:
            enrolled &= tasks.keys()
        tasks |= {ref: Task(ref) for ref in enrolled}
        cursor = self._cursor(survey) if len(tasks) > 1 else None
        after = Cursor.read(cursor[1]).after if cursor else ""
        queue = sorted(tasks.values(), key=lambda task: (str(task.ref) <= after, str(task.ref)))
        reached = self._work(queue, enrolled, deadline, outcome)
        waiters.serve(self.run.within(EVENT_SECONDS), outcome)
        unfinished = reached < len(queue)
        if cursor:
            self._keep(*cursor, Cursor(after=str(queue[reached - 1].ref) if unfinished else ""), outcome)
        if unfinished:
            outcome.errors.append(Unavailable(f"time ran out with {len(queue) - reached} resources left to look at"))
        elif self.scope.whole:
            metrics.LAST_SWEEP.set_to_current_time()
        log(run.event, message="swept", resources=len(outcome.results), looked=reached, left=len(queue) - reached)
        return outcome

    def _enrolled(self, survey: Survey) -> set[Ref]:
        """Those on the budget's lists get a close look, whatever their annotations say."""
        run, lists = survey.run, self.scope.lists(survey.run)
        if Job.DRIFT not in run.jobs or not run.writes:
            return set()
        try:
            views = budget.read_all(run.api, run.cluster.home, tuple({namespace for _, namespace in lists}))
            if self.scope.whole and run.policy.mode != "off":
                views = [self._without_damage(run, view) for view in views]
        except PodmendError as error:
            survey.outcome.errors.append(error)
            return set()
        survey.budget = next((view for view in views if view.namespace == run.cluster.home), None)
        listed = {(kind.name, namespace) for kind, namespace in lists}
        return {ref for ref in waiters.enrolled(run, views) if {(ref.kind, ""), (ref.kind, ref.namespace)} & listed}

    @staticmethod
    def _without_damage(run: Run, view: BudgetView) -> BudgetView:
        def change(current: BudgetView) -> Budget:
            claims = (*current.lists.slots, *current.lists.waiters)
            return current.lists.without(*(claim.uid for claim in claims if waiters.ref_of(claim) is None))

        return view if change(view) == view.lists else budget.update(run.api, run.cluster.home, view.namespace, change)

    def _work(self, queue: list[Task], enrolled: set[Ref], deadline: float, outcome: Outcome) -> int:
        """Returns how many tasks were done. The first always is, so that every sweep gets further than the last."""
        settled = len(outcome.results.keys() - {task.ref for task in queue})

        def one(index: int) -> Outcome | None:
            task = queue[index]
            if index and time.monotonic() > deadline:
                return None
            catch_up = task.edit if self.catching_up else None
            if catch_up and self.run.writes:
                time.sleep(max(self._listed_at + _OPERATORS_TURN - time.monotonic(), 0))
            run = replace(self.run.within(EVENT_SECONDS), counting=True)
            return Flight(run, task.ref, task.ref in enrolled, catch_up).fly(task.listed)

        pool = ThreadPoolExecutor(min(_WORKERS, self.run.cluster.concurrency))
        reached = len(queue)
        try:
            for index, done in enumerate(pool.map(one, range(len(queue)))):
                if done is None:
                    reached = min(reached, index)
                else:
                    outcome.results.pop(queue[index].ref, None)
                    outcome.merge([done])
                    self.progress(settled + index + 1, settled + len(queue))
        finally:
            pool.shutdown(cancel_futures=True)
        return reached

    def _cursor(self, survey: Survey) -> tuple[SharedLease, Obj | None] | None:
        if self.seconds == float("inf") or not self.run.writes or not self.scope.whole:
            return None
        # Sweeps of single namespaces, and of single jobs, each keep their own place.
        jobs = () if len(self.run.jobs) == len(Job) else sorted(self.run.jobs)
        name = "-".join(("podmend-sweep", *jobs, *self.scope.namespaces[:1]))
        shared = SharedLease(survey.run.api, name, self.run.cluster.home, survey.first_namespace)
        try:
            return shared, shared.read()
        except PodmendError as error:
            survey.outcome.errors.append(error)
            return None

    def _keep(self, shared: SharedLease, lease: Obj | None, cursor: Cursor, outcome: Outcome) -> None:
        try:
            if cursor != Cursor.read(lease):
                shared.write(lease, {Cursor.key: cursor.dump()})
        except Conflict:
            pass  # Another sweep has kept its own place, which serves as well.
        except PodmendError as error:
            outcome.errors.append(error)

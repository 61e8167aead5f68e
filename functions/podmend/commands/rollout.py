"""A staged rollout: it lets pending restarts through in steps, and sees each step verified before the next.

It only marks resources. A mark passes report mode for one restart, and no other gate, so within a step a change
starts slowly and stops as it does in enforce mode. However the rollout ends, it takes back the marks that are unused.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta

from podmend.cluster import lease, machine
from podmend.cluster.shutdown import STOPPING
from podmend.commands import ask, follow
from podmend.commands.follow import Standing, standing
from podmend.commands.selection import Selection, latest_restart
from podmend.decide.gates import turn
from podmend.model.errors import Conflict, PodmendError
from podmend.model.objects import uid
from podmend.model.reasons import Reason
from podmend.model.record import Restart
from podmend.model.reference import LEASE, Ref
from podmend.model.report import Result
from podmend.model.stored import Rollout
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run

_TRIES = 3
_MOST_WAITING = 50
"""So few wait with a mark that all can be taken back at once."""


@dataclass(frozen=True)
class StepStatus:
    step: int
    """Counted from 1. It is 0 for what comes first: repairs, and an earlier rollout's restarts."""
    outcome: Outcome
    """Of those that this pass looked at."""
    verified: int
    waiting: list[Ref]
    failed: list[Ref]


@dataclass
class Rolling:
    start: Callable[[], Run]
    scope: Scope
    selection: Selection
    min_ready: int | None = None
    _marked: set[Ref] = field(default_factory=set)
    """Those whose mark may still be there."""
    _latest: dict[Ref, Result] = field(default_factory=dict)
    """The last result of each that has been let through."""
    _verified: set[Ref] = field(default_factory=set)

    def go(self, sizes: list[int], timeout: float) -> Generator[StepStatus, None, None]:
        """Yields after each pass. It ends at a failure, at the timeout, or once the last step is verified."""
        run, started = self.start(), machine.monotonic()
        mark = Rollout(min_ready=self.min_ready, until=run.api.now + timedelta(seconds=timeout + EVENT_SECONDS))
        try:
            for status in self._passes(sizes, mark):
                yield replace(status, verified=len(self._verified))
                elapsed = machine.monotonic() - started
                must_end = elapsed >= timeout or status.outcome.forbidden or STOPPING.is_set()
                if status.failed or (status.waiting and must_end):
                    return
                if status.waiting:
                    machine.sleep(min(follow.pause_after(elapsed), timeout - elapsed))
        finally:
            for ref in sorted(self._marked):
                self._take_back(run, ref)

    def _take_back(self, run: Run, ref: Ref) -> None:
        for tries_left in reversed(range(_TRIES)):
            try:
                why = self._mark(run, ref, None)
            except PodmendError as error:
                why = str(error)
            if not why:
                return
            if not tries_left:
                run.cluster.warn(f"{ref} may still restart: remove its annotation {Rollout.key} ({why})")

    def _passes(self, sizes: list[int], mark: Rollout) -> Iterator[StepStatus]:
        queue = list(self.selection.revisions)
        while self.selection.repairs:
            yield (status := self._repair(mark))
            if not status.waiting:
                break
        for step, size in enumerate((0, *sizes)):
            while refs := [*self.selection.unfinished, *queue[:size]]:
                status = self._one_pass(step, refs, mark)
                if not status.failed and (useless := self._proving_nothing(status, queue[:size])):
                    queue = [ref for ref in queue if ref not in useless]  # The next ones take their place.
                    continue
                yield status
                if not status.waiting:
                    break

    def _mark(self, run: Run, ref: Ref, mark: Rollout | None) -> str:
        """Says why not, if the write would get in its operator's way. The next pass then tries again."""
        self._marked.add(ref)
        api = run.api.within(EVENT_SECONDS) if mark else run.api.finishing()
        with suppress(Conflict):  # It is gone.
            notes = {Rollout.key: mark.dump() if mark else None}
            return ask.write(replace(run, api=api), ref, self.selection.uids[ref], notes)
        return ""

    def _let_through(self, refs: list[Ref], mark: Rollout) -> list[Ref]:
        """Marks those that need it, and returns all that have been let through."""
        chosen, run = self.selection, self.start()
        room = _MOST_WAITING - sum(_waits_for_its_turn(self._latest[ref]) for ref in self._marked & self._latest.keys())
        through = []
        for ref in refs:
            result, revision = self._latest.get(ref, chosen.outcome.results[ref]), self._revision(ref)
            # A sync that replaces the resource takes the mark away.
            lacks_mark = ref not in self._marked or _lacks_permission(result)
            if result.drift and result.drift.pending and result.drift.hash == revision and lacks_mark:
                if room <= 0:
                    continue
                room -= 1
                self._mark(run, ref, mark.but(uid=chosen.uids[ref], revision=revision))
            through.append(ref)
        return through

    def _revision(self, ref: Ref) -> str | None:
        return self.selection.revisions.get(ref)

    def _look_at(self, refs: set[Ref]) -> Outcome:
        uids = {self.selection.uids[ref] for ref in refs}
        scope = replace(self.scope, accepts=lambda listed: uid(listed.resource) in uids)
        outcome = follow.one_pass(lambda: replace(self.start(), serves=refs.__contains__), scope)
        self._latest |= outcome.results
        return outcome

    def _repair(self, mark: Rollout) -> StepStatus:
        repairs, run = self.selection.repairs, self.start()
        for ref in sorted(repairs.keys() - self._marked):
            self._mark(run, ref, mark.but(uid=self.selection.uids[ref], revision=repairs[ref]))
        outcome = self._look_at(set(repairs))
        waiting = [ref for ref, each in outcome.results.items() if each.drift and each.drift.reason is Reason.SERVICE]
        return StepStatus(0, outcome, 0, list(repairs) if outcome.errors else waiting, [])

    def _one_pass(self, step: int, refs: list[Ref], mark: Rollout) -> StepStatus:
        through = set(self._let_through(refs, mark))
        outcome = self._look_at(through)
        results = {ref: outcome.results[ref] for ref in refs if ref in outcome.results}
        self._marked -= {
            ref for ref, each in results.items() if each.drift and not each.drift.pending and not each.error
        }
        failed = [ref for ref, result in results.items() if self._has_failed(ref, result)]
        over = {ref for ref, result in results.items() if _is_done(result)}.difference(failed)
        over |= set() if outcome.errors else through - results.keys()
        return StepStatus(step, outcome, 0, [ref for ref in refs if ref not in over], failed)

    def _has_failed(self, ref: Ref, result: Result) -> bool:
        return standing(result) is Standing.FAILED or self.was_edited(ref, result)

    def was_edited(self, ref: Ref, result: Result) -> bool:
        other_revision = result.drift is not None and result.drift.hash != self._revision(ref)
        return other_revision and _lacks_permission(result) and ref in self.selection.revisions

    def _restart_of(self, ref: Ref) -> Restart | None:
        """Its latest restart, if that was for this rollout's revision."""
        run = self.start()
        restart = latest_restart(run, run.api.get(LEASE, ref.namespace, lease.name_for(self.selection.uids[ref])))
        return restart if restart.revision == self._revision(ref) else None

    def _proving_nothing(self, status: StepStatus, refs: list[Ref]) -> set[Ref]:
        """Those that have been deleted, run no pod any more, or are current without a verified restart."""
        useless: set[Ref] = set()
        for ref in () if status.outcome.errors else (each for each in refs if each not in self._verified):
            result = status.outcome.results.get(ref)
            if ref not in status.waiting:
                restart = self._restart_of(ref) if result else None
                (self._verified if restart and restart.verified and not restart.strayed else useless).add(ref)
            elif result and result.drift and result.drift.reason in (Reason.INACTIVE, Reason.BATCH_JOB):
                useless.add(ref)
        return useless


def _is_done(result: Result) -> bool:
    """Whoever runs a rollout needn't have the right to check Secrets or templates. The record tells the rest."""
    drift = None if result.drift and result.drift.reason in (Reason.UNCHECKED, Reason.TEMPLATE) else result.drift
    is_recovering = drift is not None and drift.reason is Reason.RECOVERING  # Its change stays stopped until then.
    return standing(result.but(drift=drift)) is Standing.DONE and not is_recovering


def _lacks_permission(result: Result) -> bool:
    return result.drift is not None and result.drift.reason in (Reason.MODE, Reason.EVIDENCE)


def _waits_for_its_turn(result: Result) -> bool:
    return result.drift is not None and result.drift.reason in turn.WAITS

"""A staged rollout: it lets pending restarts through in steps, and verifies each step before the next.

Its only state is a mark on each resource that it has let through. A mark passes report mode for one revision, and no
other gate. It also names the rollout, by a digest of all its resources and revisions. So a second run goes on where the
first stopped if they are still the same, and starts with a new canary if they aren't. Whoever finds that a resource has
moved on to another revision removes its mark.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from podmend.cluster import machine
from podmend.cluster.shutdown import STOPPING
from podmend.commands import follow
from podmend.commands.follow import Standing, standing
from podmend.commands.selection import Selection, last_restarted_for
from podmend.kinds.registry import KINDS
from podmend.model.errors import Conflict
from podmend.model.objects import uid
from podmend.model.plan import annotate
from podmend.model.reasons import Reason
from podmend.model.reference import Ref
from podmend.model.report import Result
from podmend.model.stored import Rollout
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run


@dataclass(frozen=True)
class StepStatus:
    step: int
    """Counted from 1. It is 0 while an earlier rollout's restarts are awaited."""
    outcome: Outcome
    """Of all that have been let through."""
    waiting: list[Ref]
    failed: list[Ref]


@dataclass
class Rolling:
    start: Callable[[], Run]
    scope: Scope
    selection: Selection
    min_ready: int | None = None
    _proven: set[Ref] = field(default_factory=set)
    """Members whose pod podmend has restarted with the change, and verified."""
    _may_finish: set[Ref] = field(default_factory=set)
    """Members whose pod may exit with 0 without failing the rollout: it was verified, or had ended before this run."""

    def go(self, sizes: list[int], timeout: float) -> Iterator[StepStatus]:
        """Yields after each pass. It ends at a failure, at the timeout, or once the last step is verified."""
        chosen, started = self.selection, machine.monotonic()
        queue, before = list(chosen.revisions), chosen.outcome.results
        self._may_finish = {ref for ref in chosen.marked if has_finished(before[ref])}
        for step, size in enumerate((0, *sizes)):
            while refs := [*chosen.unfinished, *(through := queue[:size])]:
                self._mark({ref: self._mark_for(ref) for ref in through})
                progress = self._one_pass(step, refs)
                if not progress.failed and (useless := self._proving_nothing(progress.outcome, through)):
                    queue = [ref for ref in queue if ref not in useless]  # The next ones take their place.
                    continue
                elapsed, results = machine.monotonic() - started, progress.outcome.results
                gives_up = progress.failed or (progress.waiting and elapsed >= timeout)
                if gives_up:  # No pod may restart later for a rollout that has ended.
                    self._mark({ref: None for ref in through if ref in results and _is_pending(results[ref])})
                yield progress
                if not (progress.waiting or progress.failed):
                    break
                if gives_up or progress.outcome.forbidden or STOPPING.is_set():
                    return
                machine.sleep(min(follow.pause_after(elapsed), timeout - elapsed))
        if not sizes or sizes[-1] == len(chosen.revisions):
            self._mark(dict.fromkeys(chosen.marked))

    def _mark_for(self, ref: Ref) -> Rollout:
        chosen = self.selection
        return Rollout(uid=chosen.uids[ref], id=chosen.id, revision=chosen.revisions[ref], min_ready=self.min_ready)

    def _mark(self, marks: dict[Ref, Rollout | None]) -> None:
        marked = self.selection.marked
        for ref, mark in marks.items():
            if mark == marked.get(ref):
                continue
            body = annotate({Rollout.key: mark.dump() if mark else None})
            body["metadata"]["uid"] = self.selection.uids[ref]
            with suppress(Conflict):  # It is gone.
                self.start().api.within(EVENT_SECONDS).patch(KINDS[ref.kind].type, ref.namespace, ref.name, body)
            marked.pop(ref, None)
            marked |= {ref: mark} if mark else {}

    def _one_pass(self, step: int, refs: list[Ref]) -> StepStatus:
        uids, members = {self.selection.uids[ref] for ref in refs}, set(refs)
        scope = replace(self.scope, accepts=lambda resource: uid(resource) in uids)
        outcome = follow.one_pass(lambda: replace(self.start(), serves=members.__contains__), scope)
        results = {ref: outcome.results[ref] for ref in refs if ref in outcome.results}
        failed = [ref for ref, result in results.items() if self._has_failed(ref, result)]
        done = {ref for ref, result in results.items() if standing(result) is Standing.DONE}.difference(failed)
        self._may_finish |= done
        gone = set() if outcome.errors else members - results.keys()
        return StepStatus(step, outcome, [ref for ref in refs if ref not in done and ref not in gone], failed)

    def _has_failed(self, ref: Ref, result: Result) -> bool:
        ended_at_once = has_finished(result) and not _is_pending(result) and ref not in self._may_finish
        return standing(result) is Standing.FAILED or was_edited(result) or ended_at_once

    def _proving_nothing(self, outcome: Outcome, refs: list[Ref]) -> set[Ref]:
        """Those that have been deleted, run no pod any more, or are current without a restart for the change."""
        chosen = self.selection

        def useless(ref: Ref, result: Result | None) -> bool:
            if result is None or result.readiness is None or result.readiness.state == "Inactive":
                return True
            if standing(result) is not Standing.DONE or ref in self._proven:
                return False
            if last_restarted_for(self.start(), ref, chosen.uids[ref]) == chosen.revisions[ref]:
                self._proven.add(ref)
            return ref not in self._proven

        return set() if outcome.errors else {ref for ref in refs if useless(ref, outcome.results.get(ref))}


def was_edited(result: Result) -> bool:
    """Report mode holds a member only if its revision is another by now."""
    return result.drift is not None and result.drift.reason in (Reason.MODE, Reason.EVIDENCE)


def has_finished(result: Result) -> bool:
    return result.readiness is not None and result.readiness.reason is Reason.FINISHED


def _is_pending(result: Result) -> bool:
    return result.drift is not None and result.drift.pending

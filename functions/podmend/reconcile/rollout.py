"""A staged rollout: it lets pending restarts through in steps, and verifies each step before the next.

Its only state is a mark on each resource that it has let through. A mark passes report mode for one revision, and no
other gate. It also names the rollout, by a digest of all its resources and revisions. So a second run goes on where the
first stopped if they are still the same, and starts with a new canary if they aren't.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from enum import IntEnum

from podmend.cluster import lease
from podmend.cluster.shutdown import STOPPING
from podmend.decide import steps
from podmend.decide.restart import needs_mending
from podmend.kinds.registry import KINDS
from podmend.model.errors import Conflict
from podmend.model.objects import Obj, uid
from podmend.model.plan import annotate
from podmend.model.policy import Policy
from podmend.model.reference import Ref
from podmend.model.report import Reason, Result
from podmend.model.stored import Cause, Phase, Restart, Rollout
from podmend.podspec.leaves import digest
from podmend.reconcile import follow
from podmend.reconcile.follow import Standing, standing
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run
from podmend.reconcile.scope import Scope
from podmend.reconcile.sweep import Sweep

_NEEDS_MORE = (Reason.EVIDENCE, Reason.INACTIVE, Reason.MODE, Reason.POOL)
"""No mark would restart these."""


class _Rank(IntEnum):
    """What is broken already goes first. After that, a canary should be able to go, and to tell something."""

    LET_THROUGH, BROKEN_BY_A_CHANGE, READY, UNREADY, HELD, REFUSED = range(6)


def _id(revisions: Mapping[Ref, str], uids: Mapping[Ref, str]) -> str:
    return digest(sorted((uids[ref], revision) for ref, revision in revisions.items()), "")


@dataclass(frozen=True)
class Selection:
    id: str
    revisions: dict[Ref, str]
    """The rollout's members, in the order in which they go."""
    marked: dict[Ref, Rollout]
    """All that have a mark, also from an earlier rollout."""
    enforcing: list[Ref]
    left_out: list[Ref]
    unfinished: list[Ref]
    """An earlier rollout's restarts that must prove themselves before this one begins."""
    uids: dict[Ref, str]
    min_ready: set[timedelta]
    """What the policies of the members ask for."""
    outcome: Outcome

    @property
    def begun(self) -> int:
        return sum(mark.id == self.id for mark in self.marked.values())


def select(run: Run, scope: Scope, progress: Callable[[int, int], None] = lambda *_: None) -> Selection:
    outcome = Sweep(replace(run, planning=True, let_through=True), scope, progress=progress).go()
    uids, marked, pending, restarted, ranks, enforcing, left_out = {}, {}, {}, {}, {}, [], []
    policies: dict[Ref, Policy] = {}
    for ref, resource in scope.resources(run):
        if (result := outcome.results.get(ref)) is None or result.drift is None:
            continue
        uids[ref], mark = uid(resource), Rollout.of(resource)
        policies[ref] = run.observation(ref, resource, run.api.now).policy
        if mark.revision:
            marked[ref] = mark
        if not result.drift.pending:
            given_up = Restart.of(resource).phase is Phase.RELEASED
            if mark.revision and not given_up and _last_restarted_for(run, ref, uids[ref]) == mark.revision:
                restarted[ref] = mark.revision
        elif result.drift.reason in _NEEDS_MORE or Cause.REQUEST in (result.drift.causes or ()):
            left_out.append(ref)
        elif _enforces(policies[ref], result):
            enforcing.append(ref)
        else:
            pending[ref], ranks[ref] = str(result.drift.hash), _rank(resource, result)

    goes_on = _id(restarted | pending, uids) in {mark.id for mark in marked.values()}
    members = restarted | pending if goes_on else pending
    unfinished = [] if goes_on else [ref for ref in restarted if standing(outcome.results[ref]) is not Standing.DONE]
    own = _id(members, uids)
    through = {ref for ref, mark in marked.items() if mark.id == own or ref in restarted}
    order = steps.in_order({ref: _Rank.LET_THROUGH if ref in through else ranks[ref] for ref in members})
    revisions, min_ready = {ref: members[ref] for ref in order}, {policies[ref].min_ready for ref in members}
    return Selection(own, revisions, marked, enforcing, left_out, unfinished, uids, min_ready, outcome)


def _last_restarted_for(run: Run, ref: Ref, resource_uid: str) -> str:
    """The revision of its latest restart. A pod that is current with another, as after a revert, proves nothing."""
    log = lease.read_by_uid(run.api.within(EVENT_SECONDS), ref.namespace, resource_uid).history.log
    return log[-1].revision if log else ""


def _enforces(policy: Policy, result: Result) -> bool:
    only_reported = policy.on_config_change == "report" and result.drift and result.drift.causes == (Cause.CONFIG,)
    return policy.mode == "enforce" and not only_reported


def _rank(resource: Obj, result: Result) -> int:
    assert result.drift
    if needs_mending(Restart.of(resource)):
        return _Rank.BROKEN_BY_A_CHANGE
    if result.drift.reason not in (None, Reason.BUDGET, Reason.NOTICE):
        return _Rank.REFUSED if result.drift.state == "Stuck" else _Rank.HELD
    return _Rank.READY if result.readiness and result.readiness.state == "Ready" else _Rank.UNREADY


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
        chosen, started = self.selection, time.monotonic()
        queue, before = list(chosen.revisions), chosen.outcome.results
        self._may_finish = {ref for ref in chosen.marked if has_finished(before[ref])}
        for step, size in enumerate((0, *sizes)):
            while refs := [*chosen.unfinished, *(through := queue[:size])]:
                self._mark({ref: self._mark_for(ref) for ref in through})
                progress = self._one_pass(step, refs)
                if progress.failed:
                    results = progress.outcome.results
                    self._mark({ref: None for ref in through if ref in results and _is_pending(results[ref])})
                elif useless := self._proving_nothing(progress.outcome, through):
                    queue = [ref for ref in queue if ref not in useless]  # The next ones take their place.
                    continue
                yield progress
                elapsed = time.monotonic() - started
                if not (progress.waiting or progress.failed):
                    break
                if progress.failed or progress.outcome.forbidden or elapsed >= timeout or STOPPING.is_set():
                    return
                time.sleep(min(follow.pause_after(elapsed), timeout - elapsed))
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
            if _last_restarted_for(self.start(), ref, chosen.uids[ref]) == chosen.revisions[ref]:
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

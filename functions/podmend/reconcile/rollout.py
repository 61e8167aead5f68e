"""A staged rollout: it lets pending restarts through in steps, and verifies each step before the next.

Its only state is a mark on each resource that it has let through. A mark passes report mode for one revision, and no
other gate. It also names the rollout, by a digest of all its resources and revisions. So a second run goes on where the
first stopped if they are still the same, and starts with a new canary if they aren't.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum

from podmend.cluster.shutdown import STOPPING
from podmend.decide import steps
from podmend.decide.restart import needs_mending
from podmend.kinds.registry import KINDS
from podmend.model.errors import Conflict
from podmend.model.objects import Obj, uid
from podmend.model.plan import annotate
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


@dataclass
class Selection:
    revisions: dict[Ref, str] = field(default_factory=dict)
    """The rollout's members, in the order in which they go."""
    marked: dict[Ref, Rollout] = field(default_factory=dict)
    """All that have a mark, also from an earlier rollout."""
    enforcing: list[Ref] = field(default_factory=list)
    left_out: list[Ref] = field(default_factory=list)
    unfinished: list[Ref] = field(default_factory=list)
    """An earlier rollout's restarts that must prove themselves before this one begins."""
    uids: dict[Ref, str] = field(default_factory=dict)
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def id(self) -> str:
        return digest(sorted((self.uids[ref], revision) for ref, revision in self.revisions.items()), "")

    @property
    def begun(self) -> int:
        own = self.id
        return sum(mark.id == own for mark in self.marked.values())


def select(run: Run, scope: Scope, progress: Callable[[int, int], None] = lambda *_: None) -> Selection:
    found = Selection(outcome=Sweep(replace(run, planning=True, let_through=True), scope, progress=progress).go())
    ranks, restarted = {}, {}
    for ref, resource in scope.resources(run):
        if (result := found.outcome.results.get(ref)) is None or result.drift is None:
            continue
        found.uids[ref], mark = uid(resource), Rollout.of(resource)
        found.marked |= {ref: mark} if mark.revision else {}
        if not result.drift.pending:
            if mark.revision and Restart.of(resource).phase is not Phase.RELEASED:
                restarted[ref] = mark.revision
        elif result.drift.reason in _NEEDS_MORE or Cause.REQUEST in (result.drift.causes or ()):
            found.left_out.append(ref)
        elif _enforces(run, ref, resource, result):
            found.enforcing.append(ref)
        else:
            found.revisions[ref], ranks[ref] = str(result.drift.hash), _rank(resource, result)
    pending, found.revisions = found.revisions, restarted | found.revisions
    if not found.begun:
        found.revisions = pending
        found.unfinished = [ref for ref in restarted if standing(found.outcome.results[ref]) is not Standing.DONE]
    own = found.id
    ranks |= {ref: _Rank.LET_THROUGH for ref, mark in found.marked.items() if mark.id == own and ref in found.revisions}
    found.revisions = {ref: found.revisions[ref] for ref in steps.in_order(dict.fromkeys(found.revisions, 0) | ranks)}
    return found


def _enforces(run: Run, ref: Ref, resource: Obj, result: Result) -> bool:
    policy = run.observation(ref, resource, run.api.now).policy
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
class Progress:
    step: int
    """Counted from 1."""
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

    def go(self, sizes: list[int], timeout: float) -> Iterator[Progress]:
        """Yields after each pass. It ends at a failure, at the timeout, or once the last step is verified."""
        chosen, started = self.selection, time.monotonic()
        queue, own = list(chosen.revisions), chosen.id
        for step, size in [(0, 0)] * bool(chosen.unfinished) + list(enumerate(sizes, 1)):
            while True:
                through = queue[: max(size, chosen.begun if not step else 0)]
                self._mark({ref: self._mark_for(ref, own) for ref in through})
                progress = self._look(step, [*chosen.unfinished, *through])
                if progress.failed:
                    results = progress.outcome.results
                    self._mark({ref: None for ref in through if ref in results and _is_pending(results[ref])})
                elif gone := _proving_nothing(progress.outcome, through):
                    queue = [ref for ref in queue if ref not in gone]  # The next ones take their place.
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

    def _mark_for(self, ref: Ref, own: str) -> Rollout:
        chosen = self.selection
        return Rollout(uid=chosen.uids[ref], id=own, revision=chosen.revisions[ref], min_ready=self.min_ready)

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

    def _look(self, step: int, refs: list[Ref]) -> Progress:
        uids, members = {self.selection.uids[ref] for ref in refs}, set(refs)
        scope = replace(self.scope, accepts=lambda resource: uid(resource) in uids)
        outcome = follow.one_pass(lambda: replace(self.start(), serves=members.__contains__), scope)
        standings = {ref: standing(outcome.results[ref]) for ref in refs if ref in outcome.results}
        # Report mode holds a member only if it has been edited again.
        failed = [ref for ref in standings if standings[ref] is Standing.FAILED or was_edited(outcome.results[ref])]
        unknown = Standing.PENDING if outcome.errors else Standing.DONE
        return Progress(
            step, outcome, [ref for ref in refs if standings.get(ref, unknown) is not Standing.DONE], failed
        )


def was_edited(result: Result) -> bool:
    return result.drift is not None and result.drift.reason in (Reason.MODE, Reason.EVIDENCE)


def _is_pending(result: Result) -> bool:
    return result.drift is not None and result.drift.pending


def _proving_nothing(outcome: Outcome, refs: Iterable[Ref]) -> set[Ref]:
    """Those that have been deleted, or run no pod any more."""

    def inactive(result: Result) -> bool:
        return result.readiness is None or result.readiness.state == "Inactive"

    return (
        set()
        if outcome.errors
        else {ref for ref in refs if ref not in outcome.results or inactive(outcome.results[ref])}
    )

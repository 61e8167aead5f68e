"""Which resources a rollout restarts, and in which order."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import IntEnum

from podmend.cluster import lease
from podmend.commands import steps
from podmend.commands.follow import Standing, standing
from podmend.decide.progress.restart import needs_mending
from podmend.kinds.registry import KINDS
from podmend.kinds.restartable import Restartable
from podmend.model.objects import Obj, uid
from podmend.model.policy import Policy
from podmend.model.reasons import Reason
from podmend.model.reference import Ref
from podmend.model.report import Drift, Result
from podmend.model.stored import Cause, Phase, Restart, Rollout
from podmend.podspec.leaves import digest
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.fleet.sweep import Sweep
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run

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
    canaries: int
    """How many of them must go until each distinct change has had a pod."""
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
    changes: dict[Ref, Hashable] = {}
    edited = tuple({field for each in outcome.results.values() if each.drift for field in each.drift.fields})
    for ref, resource in scope.resources(run):
        if (result := outcome.results.get(ref)) is None or result.drift is None:
            continue
        uids[ref], mark = uid(resource), Rollout.of(resource)
        policies[ref] = run.observation(ref, resource, run.api.now).policy
        changes[ref] = _change(ref, resource, result.drift, edited)
        if mark.revision:
            marked[ref] = mark
        if not result.drift.pending:
            given_up = Restart.of(resource).phase is Phase.RELEASED
            if mark.revision and not given_up and last_restarted_for(run, ref, uids[ref]) == mark.revision:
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
    ranks = {ref: _Rank.LET_THROUGH if ref in through else ranks[ref] for ref in members}
    order = steps.in_order(ranks)
    # One that is held would keep the other changes waiting, so it is a canary only if all are held.
    worst = max(_Rank.UNREADY, min((ranks[ref] for ref in members.keys() - through), default=0))
    early = (through & members.keys()) | {ref for ref in steps.firsts(order, changes) if ranks[ref] <= worst}
    revisions = {ref: members[ref] for ref in sorted(order, key=lambda ref: ref not in early)}
    min_ready = {policies[ref].min_ready for ref in members}
    return Selection(own, revisions, len(early), marked, enforcing, left_out, unfinished, uids, min_ready, outcome)


def _change(ref: Ref, resource: Obj, drift: Drift, edited: tuple[str, ...]) -> Hashable:
    """The same for two resources if a canary of one speaks for the other: the `edited` fields have the same values."""
    kind = KINDS[ref.kind]
    if not isinstance(kind, Restartable) or kind.malformed(resource):
        return ref
    name_of, leaves = kind.namer(resource), kind.desired(resource).leaves
    values = sorted((path, value) for path, value in leaves.items() if name_of(path).startswith(edited))
    # ConfigMaps and Secrets of the same name are other objects in another namespace.
    return digest(values, ref.kind), (ref.namespace, drift.fields) if Cause.CONFIG in (drift.causes or ()) else ()


def last_restarted_for(run: Run, ref: Ref, resource_uid: str) -> str:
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

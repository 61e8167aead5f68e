"""Which resources a rollout restarts, and in which order."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from enum import IntEnum

from podmend.cluster import lease
from podmend.commands import steps
from podmend.commands.follow import Standing, standing
from podmend.decide.progress.restart import needs_mending
from podmend.kinds.registry import KINDS
from podmend.model import earlier_formats
from podmend.model.objects import Obj, name, uid
from podmend.model.policy import Policy
from podmend.model.purpose import Purpose
from podmend.model.reasons import Nature, Reason
from podmend.model.record import Ground, Phase, Restart
from podmend.model.reference import Ref
from podmend.model.report import Drift, Result
from podmend.model.stored import Cause
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.fleet.sweep import Sweep
from podmend.reconcile.run import Outcome, Run


class _Rank(IntEnum):
    """What is broken already goes first. After that, a canary should be able to go, and to tell something."""

    RESTARTED, BROKEN_BY_A_CHANGE, READY, UNREADY, HELD, REFUSED, WITHOUT_POD = range(7)


@dataclass
class Selection:
    outcome: Outcome
    revisions: dict[Ref, str] = field(default_factory=dict)
    """The rollout's members, in the order in which they go."""
    begun: int = 0
    """How many of them an earlier rollout has restarted with a change that others still wait for."""
    unfinished: list[Ref] = field(default_factory=list)
    """An earlier rollout's other restarts, which must prove themselves before this one begins."""
    repairs: dict[Ref, str] = field(default_factory=dict)
    """What needs no restart, and so goes before the first step. Each has its revision."""
    enforcing: list[Ref] = field(default_factory=list)
    left_out: list[Ref] = field(default_factory=list)
    batch_jobs: list[Ref] = field(default_factory=list)
    """The stale ones that a new submission would cost their work, whether they are members or not."""
    uids: dict[Ref, str] = field(default_factory=dict)
    min_ready: set[timedelta] = field(default_factory=set)
    """What the policies of the members ask for."""


def select(run: Run, scope: Scope, progress: Callable[[int, int], None] = lambda *_: None) -> Selection:
    chosen = Selection(Sweep(run.to(Purpose.PLAN), scope, progress=progress).go())
    results, ranks, revisions = chosen.outcome.results, dict[Ref, _Rank](), dict[Ref, str]()
    leases = {name(each): each for ns in {ns for _, ns in scope.lists(run)} for each in lease.of_resources(run.api, ns)}
    rolled_out: dict[Ref, Restart] = {}
    for ref, resource in scope.resources(run):
        if (result := results.get(ref)) is None:
            continue
        drift = result.drift or Drift(state="UpToDate")  # A current application has no verdict on drift.
        if drift.pending and KINDS[ref.kind].is_batch_job(resource):
            chosen.batch_jobs.append(ref)
        chosen.uids[ref] = uid(resource)
        policy = run.observation(ref, resource, run.api.now).policy
        if drift.reason is Reason.SERVICE and not _needs_more(drift.but(reason=Reason.MODE), policy):
            chosen.repairs[ref] = str(drift.hash)
            if drift.behind_repair is None:
                continue
            drift = drift.behind_repair
        latest = latest_restart(run, leases.get(lease.name_for(uid(resource))), resource)
        if not drift.pending and Ground.ROLLOUT in (latest.grounds or ()) and not (latest.forgiven or latest.strayed):
            rolled_out[ref] = latest
        elif (
            drift.state == "Unknown"
            or drift.reason is Reason.UNSUPPORTED
            or (drift.pending and _needs_more(drift, policy))
        ):
            chosen.left_out.append(ref)
        elif drift.pending and _enforces(policy, drift):
            chosen.enforcing.append(ref)
        elif drift.pending:
            revisions[ref], ranks[ref] = str(drift.hash), _rank(result, drift, latest)
            chosen.min_ready.add(policy.min_ready)

    pending = {each.change for ref in revisions if (each := results[ref].drift)}
    for ref, restart in rolled_out.items():
        is_done = standing(results[ref]) is Standing.DONE
        if restart.change and restart.change.id in pending and (restart.verified or restart.phase is not Phase.ENDED):
            revisions[ref], ranks[ref] = restart.revision, _Rank.RESTARTED
            chosen.begun += 1
        elif not is_done and not restart.verified and restart.phase is not Phase.ENDED:
            chosen.unfinished.append(ref)
    chosen.revisions = {ref: revisions[ref] for ref in steps.in_order(ranks)}
    return chosen


def latest_restart(run: Run, found: Obj | None, resource: Obj | None = None) -> Restart:
    return earlier_formats.record_of(found, resource, run.api.now, lambda: False).latest


def _needs_more(drift: Drift, policy: Policy) -> bool:
    """Whether no mark would restart it."""
    not_due = drift.reason is not None and drift.reason.row.nature is Nature.NOT_DUE
    locked = drift.reason is Reason.MODE and "approve" in policy.locked
    needs_a_person = drift.reason in (Reason.SERVICE, Reason.BATCH_JOB)
    return not_due or locked or policy.is_off or needs_a_person or Cause.REQUEST in (drift.causes or ())


def _enforces(policy: Policy, drift: Drift) -> bool:
    """A cause can have a setting of its own that says `report`."""
    return policy.mode == "enforce" and drift.reason is not Reason.MODE


def _rank(result: Result, drift: Drift, latest: Restart) -> _Rank:
    if needs_mending(latest):
        return _Rank.BROKEN_BY_A_CHANGE
    if result.readiness and result.readiness.state == "Inactive":
        return _Rank.WITHOUT_POD
    reasons = [each for each in (drift.reason, *(drift.other_reasons or ())) if each and each is not Reason.MODE]
    if any(each.row.nature is not Nature.WAIT for each in reasons):
        return _Rank.REFUSED if drift.state == "Stuck" else _Rank.HELD
    return _Rank.READY if result.readiness and result.readiness.state == "Ready" else _Rank.UNREADY

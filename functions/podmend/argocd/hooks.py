"""Argo CD's PreSync and PostSync hooks. They need no Knative."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from podmend.cluster import budget
from podmend.cluster.shutdown import STOPPING
from podmend.doctor import rights
from podmend.manifests.preview import preview
from podmend.manifests.reading import Manifest
from podmend.model.errors import PodmendError
from podmend.model.observation import Job
from podmend.model.report import Reason, Result
from podmend.reconcile import waiters
from podmend.reconcile.resource import reconcile
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run
from podmend.reconcile.scope import Scope
from podmend.reconcile.sweep import Sweep
from podmend.reconcile.visit import Visit

_REFUSALS = (Reason.REFUSED, Reason.UNBUILDABLE, Reason.QUOTA, Reason.MALFORMED)
_PAUSE = 1.0
_OPERATORS_TURN = 10.0
"""Where podmend can't tell which spec an application runs, how long its operator gets to react to the sync."""


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    causes: list[str]
    """Why the sync must fail."""


def _cause(result: Result) -> str:
    return f"{result.kind} {result.namespace}/{result.name}: {result.error or result.message}"


def presync(run: Run, scope: Scope, coming: list[Manifest]) -> Verdict:
    """Stamps the pods, so that the coming edit is judged exactly. It restarts nothing."""
    if lacking := rights.missing(run, scope.namespaces, [each for each in rights.for_acting(run) if not each.optional]):
        return Verdict(Outcome(), [finding.message for finding in lacking])
    outcome = Sweep(replace(run, acting=False), scope).go()
    planned = preview(run, coming)
    outcome.errors += planned.errors
    refused = [each for each in planned.results.values() if each.drift and each.drift.reason in _REFUSALS]
    return Verdict(outcome, [*dict.fromkeys(map(str, outcome.errors)), *map(_cause, refused)])


class _Standing(Enum):
    DONE = auto()
    PENDING = auto()
    HELD = auto()
    FAILED = auto()


def _standing(result: Result, just_synced: bool) -> _Standing:
    drift, readiness = result.drift, result.readiness
    if result.error or (result.skipped and just_synced):
        return _Standing.PENDING
    if drift and drift.state == "Stuck":
        return _Standing.FAILED
    if drift and drift.reason in (Reason.BUDGET, Reason.NOT_RESUBMITTED, Reason.VERIFYING):
        return _Standing.PENDING
    if (
        readiness
        and readiness.reason is Reason.FAILED
        and not (drift and drift.state in ("Drifted", "Restarting") and not drift.reason)
    ):
        return _Standing.FAILED
    if drift and drift.state != "UpToDate":
        return _Standing.HELD if drift.reason else _Standing.PENDING
    waits = readiness and (readiness.state in ("Waiting", "TimedOut") or readiness.reason is Reason.REQUEUED)
    return _Standing.PENDING if waits else _Standing.DONE


def postsync(
    run: Callable[[], Run], scope: Scope, timeout: float, fail_on_held: bool, tell: Callable[[str], None]
) -> Verdict:
    """Reconciles until every resource is up to date and ready, judged from its pods each time."""
    started, outcome, told = time.monotonic(), Outcome(), set[str]()
    while True:
        latest = _pass(run, scope)
        outcome = Outcome({ref: outcome.results[ref] for ref in latest.results.keys() & outcome.results.keys()})
        outcome.merge([latest])
        elapsed = time.monotonic() - started
        just_synced = elapsed < min(_OPERATORS_TURN, timeout / 2)
        standings = {ref: _standing(result, just_synced) for ref, result in outcome.results.items()}
        for line in (*map(_cause, outcome.results.values()), *map(str, latest.errors)):
            if line not in told:
                told.add(line)
                tell(line)
        failing = {_Standing.FAILED, _Standing.HELD} if fail_on_held else {_Standing.FAILED}
        waiting = bool(outcome.errors) or _Standing.PENDING in standings.values()
        if (
            waiting
            and elapsed < timeout
            and not (outcome.forbidden or STOPPING.is_set())
            and _Standing.FAILED not in standings.values()
        ):
            time.sleep(min(_PAUSE + elapsed / 30, 5, timeout - elapsed))
            continue
        causes = [
            _cause(outcome.results[ref]) for ref, each in standings.items() if each in (*failing, _Standing.PENDING)
        ]
        causes += dict.fromkeys(map(str, outcome.errors))
        return Verdict(outcome, [f"timed out after {timeout:.0f} s"] * (waiting and elapsed >= timeout) + causes)


def _pass(start: Callable[[], Run], scope: Scope) -> Outcome:
    outcome = Outcome()
    try:
        run = start()
        outcome = Sweep(run, scope).go()
        # With no function running, nobody else notices that another application's replacement has become ready.
        short = {
            ref.namespace for ref, each in outcome.results.items() if each.drift and each.drift.reason is Reason.BUDGET
        }
        others = replace(run, acting=False, jobs=frozenset({Job.DRIFT}))
        for view in budget.read_all(run.api.within(EVENT_SECONDS), run.cluster.home, tuple(short)) if short else ():
            for ref in filter(None, map(waiters.ref_of, view.lists.slots)):
                if ref not in outcome.results and run.policy.covers(ref.kind, ref.namespace):
                    outcome.errors += reconcile(Visit(others.within(EVENT_SECONDS), ref, in_budget=True)).errors
    except PodmendError as error:
        outcome.errors.append(error)
    return outcome

"""Argo CD's PreSync and PostSync hooks. They need no Knative."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from podmend.cluster import budget
from podmend.doctor import rights
from podmend.git.manifests import Manifest
from podmend.git.preview import preview
from podmend.model.errors import Unavailable
from podmend.model.observation import Job
from podmend.model.reference import Ref
from podmend.model.report import Result
from podmend.reconcile import waiters
from podmend.reconcile.flight import Flight
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run
from podmend.reconcile.survey import Scope
from podmend.reconcile.sweep import Sweep

_REFUSALS = ("refused", "unbuildable", "quota")
_PAUSE = 1.0
_OPERATORS_TURN = 10.0
"""How long after a sync an application's old pods may still be there because the operator hasn't reacted yet."""


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    causes: list[str]
    """Why the sync must fail."""


def _cause(result: Result) -> str:
    return f"{result.kind} {result.namespace}/{result.name}: {result.error or result.message}"


def presync(run: Run, scope: Scope, coming: list[Manifest]) -> Verdict:
    """Stamps the pods, so that the coming edit is judged exactly. It restarts nothing."""
    if lacking := rights.missing(run, scope.namespaces, rights.for_acting(run)):
        return Verdict(Outcome(), [finding.message for finding in lacking])
    outcome = Sweep(replace(run, acting=False), scope, catching_up=False).go()
    planned = preview(run, coming, unheld=True)
    outcome.errors += planned.errors
    refused = [each for each in planned.results.values() if each.drift and each.drift.reason in _REFUSALS]
    return Verdict(outcome, [*dict.fromkeys(map(str, outcome.errors)), *map(_cause, refused)])


def _standing(result: Result) -> str:
    """`done`, `pending`, `held` or `stuck`."""
    drift, readiness = result.drift, result.readiness
    if result.error:
        return "pending"
    if drift and drift.state == "Stuck":
        return "stuck"
    if drift and drift.reason and drift.reason != "budget":
        return "held"
    if drift and drift.state != "UpToDate":
        return "pending"
    return "pending" if readiness and readiness.state in ("Waiting", "TimedOut") else "done"


def postsync(
    run: Callable[[], Run], scope: Scope, timeout: float, fail_on_held: bool, tell: Callable[[Result], None]
) -> Verdict:
    """Reconciles until every resource is up to date and ready, judged from its pods each time."""
    started, outcome, told = time.monotonic(), Outcome(), dict[Ref, str]()
    while True:
        latest = _pass(run, scope)
        outcome = Outcome({ref: outcome.results[ref] for ref in latest.results.keys() & outcome.results.keys()})
        outcome.merge([latest])
        standings = {ref: _standing(result) for ref, result in outcome.results.items()}
        elapsed = time.monotonic() - started
        if elapsed < min(_OPERATORS_TURN, timeout / 2):
            standings |= dict.fromkeys(latest.deferred, "pending")
        for ref, result in outcome.results.items():
            if told.get(ref) != result.message:
                told[ref] = result.message
                tell(result)
        failing = {"stuck", "held"} if fail_on_held else {"stuck"}
        waiting = bool(outcome.errors) or "pending" in standings.values()
        if waiting and elapsed < timeout and not outcome.forbidden and "stuck" not in standings.values():
            time.sleep(min(_PAUSE + elapsed / 30, 5, timeout - elapsed))
            continue
        causes = [_cause(outcome.results[ref]) for ref, each in standings.items() if each in (*failing, "pending")]
        causes += [text for text in dict.fromkeys(map(str, outcome.errors)) if text not in "".join(causes)]
        return Verdict(outcome, [f"timed out after {timeout:.0f} s"] * (waiting and elapsed >= timeout) + causes)


def _pass(start: Callable[[], Run], scope: Scope) -> Outcome:
    try:
        run = start()
        outcome = Sweep(run, scope, catching_up=False).go()
        # With no function running, nobody else notices that another application's replacement has become ready.
        short = {ref.namespace for ref, each in outcome.results.items() if each.drift and each.drift.reason == "budget"}
        books = replace(run.within(EVENT_SECONDS), acting=False, jobs=frozenset({Job.DRIFT}))
        for view in budget.read_all(books.api, run.cluster.home, tuple(short)) if short else ():
            for ref in filter(None, map(waiters.ref_of, view.lists.slots)):
                if ref not in outcome.results and run.policy.covers(ref.kind, ref.namespace):
                    Flight(books, ref, enrolled=True).fly()
    except Unavailable as error:
        return Outcome(errors=[error])
    return outcome

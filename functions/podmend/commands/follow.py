"""For a hook or a command that sees restarts through, where no function may be running."""

from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto

from podmend.cluster import budget
from podmend.decide.gates import turn
from podmend.model.errors import MissingRight, PodmendError
from podmend.model.purpose import RESTART_JOBS, Purpose
from podmend.model.reasons import Nature, Reason, of_nature
from podmend.model.report import Result
from podmend.reconcile import slots
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.fleet.sweep import Sweep
from podmend.reconcile.resource.loop import reconcile
from podmend.reconcile.resource.visit import Lead
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run

_ENDS_BY_ITSELF = of_nature(Nature.WAIT)


class Standing(Enum):
    DONE = auto()
    PENDING = auto()
    HELD = auto()
    FAILED = auto()


def standing(result: Result) -> Standing:
    drift, readiness = result.drift, result.readiness
    if result.error:
        return Standing.PENDING
    if drift and (drift.state == "Stuck" or drift.reason is Reason.CHANGE_FAILED):
        return Standing.FAILED
    if drift and drift.reason in _ENDS_BY_ITSELF:
        return Standing.PENDING
    being_mended = drift and drift.state in ("Drifted", "Restarting") and not drift.reason
    if readiness and readiness.reason is Reason.FAILED and not being_mended:
        return Standing.FAILED
    if drift and drift.state != "UpToDate":
        return Standing.HELD if drift.reason else Standing.PENDING
    waits = readiness and (readiness.state in ("Waiting", "TimedOut") or readiness.reason is Reason.REQUEUED)
    return Standing.PENDING if waits else Standing.DONE


def pause_after(elapsed: float) -> float:
    """Seconds until the next pass. The longer it has taken, the less a second matters."""
    return min(1 + elapsed / 30, 5)


def one_pass(start: Callable[[], Run], scope: Scope) -> Outcome:
    outcome = Outcome()
    try:
        run = start()
        outcome = Sweep(run, scope).go()
        # Nobody else may notice that another selection's replacement has become ready, and free its slot.
        short = {
            ref.namespace for ref, each in outcome.results.items() if each.drift and each.drift.reason in turn.WAITS
        }
        others = replace(run, purpose=Purpose.RECORD, jobs=RESTART_JOBS, commit="")
        for view in budget.read_all(run.api.within(EVENT_SECONDS), run.cluster.home, tuple(short)) if short else ():
            for ref in filter(None, map(slots.ref_of, view.lists.slots)):
                if ref not in outcome.results and run.policy.covers(ref.kind, ref.namespace):
                    errors = reconcile(others.within(EVENT_SECONDS), ref, Lead(in_budget=True)).errors
                    # Another team's resource is for those to follow who have the right.
                    outcome.errors += [each for each in errors if not isinstance(each, MissingRight)]
    except PodmendError as error:
        outcome.errors.append(error)
    return outcome

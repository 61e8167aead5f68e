"""For a hook or a command that waits for resources, and may see their restarts through where no function runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from podmend.cluster import budget, machine
from podmend.cluster.shutdown import STOPPING
from podmend.decide.gates import turn
from podmend.kinds.kind import SUBMITTED_SINCE, UNRECORDED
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

_ENDS_BY_ITSELF = of_nature(Nature.WAIT) - {Reason.RECOVERING}
"""A pod that is recovering works, and its ten minutes would outlast a hook's timeout."""
_OPERATORS_TURN = 10.0
"""Where podmend can't tell which spec an application runs, how long its operator gets to react to an edit."""


class Standing(Enum):
    DONE = auto()
    PENDING = auto()
    HELD = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    failures: list[str]
    """Why the gate stays shut."""


def describe(result: Result) -> str:
    return f"{result.kind} {result.namespace}/{result.name}: {result.error or result.message}"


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


def standing_for_a_reader(result: Result, just_begun: bool) -> Standing:
    """A reader stores no clock, so it can't see `min-ready` pass. And whatever holds a restart, others may lift it."""
    if result.readiness and result.readiness.reason is Reason.POLICY:
        return Standing.FAILED  # The setting that can't be understood may be the one that watches a Secret.
    if result.drift and result.drift.reason is Reason.VERIFYING:
        result = result.but(drift=None)
    found, skipped = standing(result), result.skipped or ()
    if just_begun and {UNRECORDED, SUBMITTED_SINCE}.intersection(skipped):
        return Standing.PENDING  # Even a failure may be that of an earlier spec.
    # One that is being deleted has no readiness.
    is_moving = result.readiness is None or result.readiness.passing
    is_ready = found is Standing.DONE and UNRECORDED not in skipped and not is_moving
    return found if is_ready or found is Standing.FAILED else Standing.PENDING


def until_settled(
    start: Callable[[], Run],
    scope: Scope,
    timeout: float,
    standing_of: Callable[[Result, bool], Standing],
    tell: Callable[[str], None],
) -> Ending:
    """Passes until none is pending, one has failed or time is up. `standing_of` hears whether it has just begun."""
    started, outcome, told = machine.monotonic(), Outcome(), set[str]()
    while True:
        latest = one_pass(start, scope)
        outcome = Outcome({ref: outcome.results[ref] for ref in latest.results.keys() & outcome.results.keys()})
        outcome.merge([latest])
        elapsed = machine.monotonic() - started
        just_begun = elapsed < min(_OPERATORS_TURN, timeout / 2)
        standings = {ref: standing_of(result, just_begun) for ref, result in outcome.results.items()}
        for line in (*map(describe, outcome.results.values()), *map(str, latest.errors)):
            if line not in told:
                told.add(line)
                tell(line)
        waiting = bool(outcome.errors) or Standing.PENDING in standings.values()
        must_end = outcome.forbidden or STOPPING.is_set() or Standing.FAILED in standings.values()
        if waiting and elapsed < timeout and not must_end:
            machine.sleep(min(pause_after(elapsed), timeout - elapsed))
            continue
        failures = [describe(outcome.results[ref]) for ref, each in standings.items() if each is not Standing.DONE]
        failures += dict.fromkeys(map(str, outcome.errors))
        if waiting and elapsed >= timeout:
            failures.insert(0, f"timed out after {timeout:.0f} s")
        return Ending(outcome, failures)


def pause_after(elapsed: float) -> float:
    """Seconds until the next pass. The longer it has taken, the less a second matters."""
    return min(1 + elapsed / 30, 5)


def one_pass(start: Callable[[], Run], scope: Scope) -> Outcome:
    outcome = Outcome()
    try:
        run = start()
        outcome = Sweep(run, scope).go()
        if run.purpose.only_looks:
            return outcome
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

"""Argo CD's PreSync and PostSync hooks. They need no Knative."""

from collections.abc import Callable
from dataclasses import dataclass

from podmend.cluster import machine
from podmend.cluster.shutdown import STOPPING
from podmend.commands import follow
from podmend.commands.follow import Standing
from podmend.doctor import rights
from podmend.manifests.preview import preview
from podmend.manifests.reading import Manifest
from podmend.model.purpose import Purpose
from podmend.model.reasons import Nature, of_nature
from podmend.model.reference import NAMESPACE
from podmend.model.report import Result
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.fleet.sweep import Sweep
from podmend.reconcile.run import Outcome, Run

_REFUSALS = of_nature(Nature.REFUSAL)
_OPERATORS_TURN = 10.0
"""Where podmend can't tell which spec an application runs, how long its operator gets to react to the sync."""


@dataclass(frozen=True)
class HookResult:
    outcome: Outcome
    failures: list[str]
    """Why the sync must fail."""


def _failure(result: Result) -> str:
    return f"{result.kind} {result.namespace}/{result.name}: {result.error or result.message}"


def _standing(result: Result, just_synced: bool) -> Standing:
    """An application may still run an earlier spec if nothing shows which one it runs."""
    found = follow.standing(result)
    if result.skipped and just_synced:
        return Standing.PENDING
    unchecked = result.skipped and result.drift is None
    return Standing.HELD if unchecked and found is Standing.DONE else found


def presync(run: Run, scope: Scope, coming: list[Manifest]) -> HookResult:
    """Stamps the pods, so that the coming edit is judged exactly. It restarts nothing."""
    # Without the right to read its Namespace, every restart would be held.
    needed = [each for each in rights.for_acting(run) if not each.optional or each.type == NAMESPACE]
    if lacking := rights.missing(run, scope.namespaces, needed, at_home=rights.HOOKS_AT_HOME):
        return HookResult(Outcome(), [finding.message for finding in lacking])
    outcome = Sweep(run.to(Purpose.RECORD), scope).go()
    planned = preview(run, coming)
    outcome.errors += planned.errors
    refused = [each for each in planned.results.values() if each.drift and each.drift.reason in _REFUSALS]
    return HookResult(outcome, [*dict.fromkeys(map(str, outcome.errors)), *map(_failure, refused)])


def postsync(
    run: Callable[[], Run], scope: Scope, timeout: float, fail_on_held: bool, tell: Callable[[str], None]
) -> HookResult:
    """Reconciles until every resource is up to date and ready, judged from its pods each time."""
    started, outcome, told = machine.monotonic(), Outcome(), set[str]()
    while True:
        latest = follow.one_pass(run, scope)
        outcome = Outcome({ref: outcome.results[ref] for ref in latest.results.keys() & outcome.results.keys()})
        outcome.merge([latest])
        elapsed = machine.monotonic() - started
        just_synced = elapsed < min(_OPERATORS_TURN, timeout / 2)
        standings = {ref: _standing(result, just_synced) for ref, result in outcome.results.items()}
        for line in (*map(_failure, outcome.results.values()), *map(str, latest.errors)):
            if line not in told:
                told.add(line)
                tell(line)
        failing = {Standing.FAILED, Standing.HELD} if fail_on_held else {Standing.FAILED}
        waiting = bool(outcome.errors) or Standing.PENDING in standings.values()
        if (
            waiting
            and elapsed < timeout
            and not (outcome.forbidden or STOPPING.is_set())
            and Standing.FAILED not in standings.values()
        ):
            machine.sleep(min(follow.pause_after(elapsed), timeout - elapsed))
            continue
        failures = [
            _failure(outcome.results[ref]) for ref, each in standings.items() if each in (*failing, Standing.PENDING)
        ]
        failures += dict.fromkeys(map(str, outcome.errors))
        if waiting and elapsed >= timeout:
            failures.insert(0, f"timed out after {timeout:.0f} s")
        return HookResult(outcome, failures)

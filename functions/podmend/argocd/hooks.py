"""Argo CD's PreSync and PostSync hooks. They need no Knative."""

from collections.abc import Callable

from podmend.commands import follow
from podmend.commands.follow import Ending, Standing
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


def _standing(result: Result, just_synced: bool) -> Standing:
    """An application may still run an earlier spec if nothing shows which one it runs."""
    found = follow.standing(result)
    if result.skipped and just_synced:
        return Standing.PENDING
    unchecked = result.skipped and result.drift is None
    return Standing.HELD if unchecked and found is Standing.DONE else found


def presync(run: Run, scope: Scope, coming: list[Manifest]) -> Ending:
    """Stamps the pods, so that the coming edit is judged exactly. It restarts nothing."""
    # Without the right to read its Namespace, every restart would be held.
    needed = [each for each in rights.for_acting(run) if not each.optional or each.type == NAMESPACE]
    if lacking := rights.missing(run, scope.namespaces, needed, at_home=rights.HOOKS_AT_HOME):
        return Ending(Outcome(), [finding.message for finding in lacking])
    outcome = Sweep(run.to(Purpose.RECORD), scope).go()
    planned = preview(run, coming)
    outcome.errors += planned.errors
    refused = [each for each in planned.results.values() if each.drift and each.drift.reason in _REFUSALS]
    return Ending(outcome, [*dict.fromkeys(map(str, outcome.errors)), *map(follow.describe, refused)])


def postsync(
    run: Callable[[], Run], scope: Scope, timeout: float, fail_on_held: bool, tell: Callable[[str], None]
) -> Ending:
    """Reconciles until every resource is up to date and ready, judged from its pods each time."""

    def standing(result: Result, just_synced: bool) -> Standing:
        found = _standing(result, just_synced)
        return Standing.DONE if found is Standing.HELD and not fail_on_held else found

    return follow.until_settled(run, scope, timeout, standing, tell)

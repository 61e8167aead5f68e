"""`--change`: which resources belong to one change."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from podmend.model.errors import BadInput
from podmend.model.leases import BudgetView
from podmend.model.purpose import Purpose
from podmend.model.reference import Ref
from podmend.model.report import Result
from podmend.reconcile import slots
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.fleet.sweep import Sweep
from podmend.reconcile.run import Run


def resources(change: str, results: Mapping[Ref, Result], budgets: Sequence[BudgetView]) -> set[Ref]:
    """Those that wait for the change, are being restarted for it, or have failed with it."""
    found = {ref for ref, each in results.items() if each.drift and each.drift.change == change}
    tallies = [view.lists.changes[change] for view in budgets if change in view.lists.changes]
    if not (found or tallies):
        raise BadInput(f"no resource here belongs to the change {change}: podmend status -A lists the changes")
    return found.union(filter(None, (slots.ref_of(text) for each in tallies for text in each.failures.values())))


def narrowed(run: Run, scope: Scope, change: str | None) -> Scope:
    """To the resources that belong to the change now."""
    if change is None:
        return scope
    outcome = Sweep(run if run.purpose.trusted else run.to(Purpose.SHOW), scope).go()
    if outcome.errors:
        raise outcome.errors[0]
    chosen = resources(change, outcome.results, outcome.budgets or ())
    accepts = scope.accepts or (lambda _: True)
    return replace(scope, accepts=lambda listed: listed.ref in chosen and accepts(listed))

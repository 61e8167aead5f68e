"""How far each change has come, for `status` and the gauges."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from podmend.decide.progress import tally
from podmend.model.budget import Budget, namespace_of
from podmend.model.leases import BudgetView
from podmend.model.reasons import Nature, Reason
from podmend.model.report import ChangeStatus, Drift, Result

_WORST_FIRST = ("Stopped", "Progressing", "Waiting")


def summary(
    results: Iterable[Result], budgets: Sequence[BudgetView], namespaces: Sequence[str], now: datetime
) -> tuple[ChangeStatus, ...]:
    """Each change that has pods waiting, under way or failed in these namespaces. Empty is all."""
    drifts: dict[str, list[Drift]] = defaultdict(list)
    for result in results:
        if result.drift and result.drift.change:
            drifts[result.drift.change].append(result.drift)
    found = [_status(change, own, [view.lists for view in budgets], now) for change, own in drifts.items()]
    for view in budgets:
        for change, each in view.lists.changes.items():
            here = [ref for ref in tally.stopped_by(each) if not namespaces or namespace_of(ref) in namespaces]
            # One that has been reverted stays stopped, and matters only when it comes back.
            if here and change not in drifts and now - each.last < tally.IDLE:
                found.append(_status(change, [], [view.lists], now))
    return tuple(sorted(found, key=lambda each: (_WORST_FIRST.index(each.state), -each.waiting, each.id)))


def _status(change: str, drifts: Sequence[Drift], budgets: Sequence[Budget], now: datetime) -> ChangeStatus:
    """The counts of what has been restarted are the whole fleet's, if the budget can be read."""
    tallies = [tally.of(each, change, now) for each in budgets if change in each.changes]
    waiting = [each for each in drifts if each.pending]
    restarted = [each for each in drifts if not each.pending]
    failed = max(sum(len(each.failures) for each in tallies), sum(bool(each.failed) for each in restarted))
    under_way = max(
        sum(len(tally.under_way(each, change)) for each in budgets), sum(not each.failed for each in restarted)
    )
    reasons = Counter(each.reason for each in waiting if each.reason)
    moving = under_way or any(each.reason is None or each.reason.row.nature is Nature.WAIT for each in waiting)
    state: Literal["Waiting", "Progressing", "Stopped"] = "Progressing" if moving else "Waiting"
    if any(map(tally.stopped_by, tallies)) or reasons[Reason.CHANGE_FAILED]:
        state = "Stopped"
    starts = [*(each.since for each in tallies if each.fields), *(each.since for each in drifts if each.since)]
    # Tenants may have other edits pending beside a new image.
    common = set(waiting[0].fields).intersection(*(each.fields for each in waiting)) if waiting else set()
    fields = next(filter(None, [*(each.fields for each in tallies), *(each.fields for each in drifts)]), ())
    return ChangeStatus(
        id=change,
        fields=tuple(sorted(common)) or fields,
        state=state,
        waiting=len(waiting),
        under_way=under_way,
        verified=sum(each.verified for each in tallies),
        failed=failed,
        since=min(starts, default=None),
        reason=max(reasons, key=reasons.__getitem__, default=None),
    )

"""Fits the state of a fleet on one screen, the worst first."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from rich.text import Text

from podmend.cli.output import layout, words
from podmend.model.reasons import Reason
from podmend.model.report import BudgetUse, ChangeStatus, Report, Result, Slot
from podmend.model.text import some

_WORST_FIRST = ("Error", "Stuck", "TimedOut", "Unknown", "Waiting", "Held", "Drifted", "Restarting")
_NAMESPACES, _CHANGES = 6, 3
_SLOW = timedelta(minutes=10)
TOTALS = {
    "Stale": {"Drifted", "Held", "Unknown"},
    "Restarting": {"Restarting"},
    "Stuck": {"Stuck"},
    "Unready": {"Waiting", "TimedOut"},
}
"""The columns that count resources, each with its states."""


def states_of(result: Result) -> set[str]:
    states = {str(part.state) for part in (result.drift, result.readiness) if part}
    if result.error:
        states.add("Error")
    if words.reason(result) == Reason.POLICY:
        states.add("Held")  # A bad setting holds it, even while nothing is pending.
    return states


def _trouble(result: Result) -> int:
    """Lower is worse. A resource that needs no attention gets the highest."""
    states, reasons = states_of(result), [part.reason for part in (result.drift, result.readiness) if part]
    if any(reason and reason.row.needs_attention and reason.row.state is None for reason in reasons):
        states.add("Waiting")
    return next((rank for rank, state in enumerate(_WORST_FIRST) if state in states), len(_WORST_FIRST))


def needs_attention(result: Result) -> bool:
    return _trouble(result) < len(_WORST_FIRST)


def _fields(change: ChangeStatus) -> str:
    more = f" and {len(change.fields) - 1} more" if len(change.fields) > 1 else ""
    fields = f"{change.fields[0]}{more}" if change.fields else "-"
    return f"{fields} (held: {change.reason})" if change.reason else fields


@dataclass(frozen=True)
class Screen:
    report: Report
    listed: Sequence[Result]
    now: datetime
    width: int
    height: int | None
    """None lists everything."""
    wide: bool = False

    def lines(self) -> list[Text]:
        head = [line for text in self._headlines() for line in layout.wrapped(text, self.width)]
        if self.report.changes:
            head += [Text(), *self._changes(self.report.changes)]
        if self.report.results:
            head += [Text(), *self._totals()]
        ordered = sorted(self.listed, key=lambda each: (_trouble(each), words.since(each) or self.now))
        rest = self._resources(ordered, None if self.height is None else self.height - len(head) - 1)
        return head + ([Text(), *rest] if ordered else [])

    def _headlines(self) -> list[str]:
        results, troubled = self.report.results, sum(map(needs_attention, self.report.results))
        total = words.count(len(results), "resource")
        verdict = f"{troubled:,} of {total} {'needs' if troubled == 1 else 'need'} attention."
        if not troubled:
            incomplete = self.report.errors or any(each.skipped for each in results)
            verdict = f"Nothing needs attention among {total}{', but the check is incomplete' if incomplete else ''}."
        return [verdict, *self._budget(self.report.budget)]

    def _budget(self, budget: BudgetUse | None) -> list[str]:
        if budget is None:
            return ["The budget and the pause weren't checked: you can't read podmend's Leases."]

        def lasting(since: datetime | None) -> str:
            return f" for {words.age(since, self.now)}" if since else ""

        found = [f"PAUSED in the whole cluster{lasting(each.since)}." for each in budget.pauses if not each.namespace]
        if paused := [f"{each.namespace}{lasting(each.since)}" for each in budget.pauses if each.namespace]:
            found.append(f"PAUSED in namespace {some(paused)}.")

        def holder(slot: Slot) -> str:
            if slot.failed:
                return f"{slot.namespace}/{slot.name} (failed)"
            slow = slot.since and self.now - slot.since >= _SLOW
            return f"{slot.namespace}/{slot.name}" + (f" (unverified{lasting(slot.since)})" if slow else "")

        slots = sorted(budget.slots, key=lambda slot: (not slot.failed, slot.since or self.now))
        use = f"{len(slots)} of {budget.limit} slots" if budget.limit is not None else words.count(len(slots), "slot")
        line = f"Budget: {use} in use, {budget.waiting:,} waiting." if budget.waiting else f"Budget: {use} in use."
        return [*found, f"{line} Held by {some(list(map(holder, slots)))}." if slots else line]

    def _changes(self, changes: Sequence[ChangeStatus]) -> list[Text]:
        """The stopped and the large ones each get a row, and the others are folded into one."""
        ordered = sorted(changes, key=lambda each: (each.state != "Stopped", -each.waiting - each.under_way))
        most = len(ordered) if self.height is None else max(_CHANGES, self.height // 8)
        shown, folded = (ordered, []) if len(ordered) <= most else (ordered[: most - 1], ordered[most - 1 :])
        rows = [self._change_row(each.id, each.state, [each], _fields(each)) for each in shown]
        if folded:
            states = Counter(each.state for each in folded)
            mixed = ", ".join(f"{count:,} {state.lower()}" for state, count in states.items())
            rows.append(self._change_row(f"({len(folded):,} more)", "", folded, mixed))
        headers = ("CHANGE", "STATE", "WAITING", "UNDER WAY", "VERIFIED", "FAILED", "SINCE", "WHAT")
        return layout.lines(headers, rows, self.width)

    def _change_row(self, name: str, state: str, changes: Sequence[ChangeStatus], what: str) -> tuple[str, ...]:
        counts = zip(*((each.waiting, each.under_way, each.verified, each.failed) for each in changes), strict=True)
        since = min((each.since for each in changes if each.since), default=None)
        return name, state, *(str(sum(column)) for column in counts), words.age(since, self.now), what

    def _totals(self) -> list[Text]:
        teams: dict[str, list[Result]] = defaultdict(list)
        for result in self.report.results:
            teams[result.namespace].append(result)
        names = sorted(teams, key=lambda name: (min(map(_trouble, teams[name])), name))
        if self.height is not None and len(names) > (most := self._most_namespaces(self.height)):
            others = f"({len(names) - most + 1} more)"
            teams[others] = [result for name in names[most - 1 :] for result in teams[name]]
            names = [*names[: most - 1], others]
        headers = ("NAMESPACE", "TOTAL", "OK", *map(str.upper, TOTALS), "OLDEST")
        return layout.lines(headers, [(name, *self._counts(teams[name])) for name in names], self.width)

    def _most_namespaces(self, height: int) -> int:
        return max(_NAMESPACES // 2, height // 6) if self.report.changes else max(_NAMESPACES, height // 4)

    def _counts(self, results: Sequence[Result]) -> list[str]:
        states = Counter(state for result in results for state in states_of(result))
        counts = [len(results), sum(not needs_attention(each) for each in results)]
        counts += [sum(states[state] for state in group) for group in TOTALS.values()]
        oldest = min(filter(None, map(words.since, results)), default=None)
        return [*map(str, counts), words.age(oldest, self.now) or "-"]

    def _resources(self, ordered: Sequence[Result], room: int | None) -> list[Text]:
        """A row for each if they fit. Otherwise one for all that are alike, and only as many of those as fit."""
        if room is None or len(ordered) < room:
            each = self._table([[result] for result in ordered])
            if room is None or len(each) <= room:
                return each
        alike: dict[object, list[Result]] = defaultdict(list)
        for result in ordered:
            alike[result.namespace, *sorted(states_of(result)), words.why(result)].append(result)
        groups = list(alike.values())[:room]
        while len(groups) > 1 and len(self._table(groups)) >= room:
            groups.pop()
        hidden = len(ordered) - sum(map(len, groups))
        more = f"{hidden:,} more aren't shown. " if hidden else ""
        return [*self._table(groups), Text(f"{more}--all or --state lists every one.", "dim")]

    def _table(self, groups: Sequence[Sequence[Result]]) -> list[Text]:
        rows = []
        for first, *others in groups:
            drift = first.drift
            state = "Error" if first.error else drift.state if drift else ""
            details = (words.reason(first), (drift and drift.hash) or "") if self.wide else ("", "")
            name = f"{words.name(first)} +{len(others)}" if others else words.name(first)
            since = words.age(words.since(first), self.now)
            claim = "" if others else first.claim or ""
            rows.append(
                (first.namespace, name, claim, state, words.readiness(first), since, *details, words.why(first))
            )
        headers = ("NAMESPACE", "RESOURCE", "CLAIM", "DRIFT", "READINESS", "SINCE", "REASON", "REVISION", "WHY")
        return layout.lines(headers, rows, self.width)

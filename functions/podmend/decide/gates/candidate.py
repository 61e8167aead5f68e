"""A stale pod, with what the gates and the remedies need to know of it."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Self

from podmend.decide import since
from podmend.decide.gates import permissions
from podmend.decide.progress.restart import needs_mending
from podmend.decide.staleness import baseline
from podmend.decide.staleness import change as changes
from podmend.decide.staleness.causes import Staleness, overlap
from podmend.decide.staleness.compare import Comparison
from podmend.kinds.kind import Pods
from podmend.kinds.restartable import Following
from podmend.model.objects import Obj, annotations, created, format_time, parse_time
from podmend.model.observation import Observation
from podmend.model.plan import Hold
from podmend.model.reasons import Reason
from podmend.model.record import Change, Ground, Phase, Record, Restart
from podmend.model.stored import RESTART_AT, STALE_SINCE, Cause


@dataclass
class Candidate:
    observed: Observation
    pods: Pods
    why: Staleness
    record: Record
    following: Following = field(default_factory=Following, kw_only=True)
    """It has a spec only where this restart would write that."""

    @property
    def restart(self) -> Restart:
        """Its latest, which has brought this pod unless it has ended."""
        return self.record.latest

    @property
    def pod(self) -> Obj:
        assert self.pods.live
        return self.pods.live

    @property
    def change(self) -> Change | None:
        return None

    @property
    def kept_change(self) -> Change | None:
        """The change that has failed here, if the next pod would keep it and so give it another try."""
        earlier = self.restart
        tries_again = earlier.phase is Phase.VERIFYING and bool(earlier.mends or earlier.failure)
        has_failed = tries_again or (needs_mending(earlier) and earlier.faulted)
        change = earlier.counts_for if has_failed else None
        return change if change and change.fields and not overlap(change.fields, self.why.fields) else None

    @property
    def waits_for(self) -> str:
        """The ID of the change whose canaries it must wait for, if any."""
        applies = self.observed.policy.canary and Ground.MEND not in self.grounds
        return self.change.id if self.change and applies else ""

    @cached_property
    def grounds(self) -> frozenset[Ground]:
        """All but `RESIZE`, which takes a dry run to find out."""
        why, restart = self.why, self.restart
        given = set(permissions.given(self.observed, restart, why.revision))
        if restart.phase in (Phase.STARTING, Phase.WAITING) and restart.revision == why.revision:
            given.update(restart.grounds or ())  # What follows a resize, or the write of a spec, is the same restart.
        is_new = why.revision not in (restart.revision, restart.spec_revision)
        earlier = set(restart.before) - {restart.revision, restart.spec_revision}
        found = {
            Ground.REQUEST: why.requested,
            Ground.REVERT: needs_mending(restart) and why.content in earlier,
            Ground.MEND: needs_mending(restart) and is_new and restart.faulted,
            Ground.FAILURE: is_new if needs_mending(restart) else self.replaces_failed_pod,
            Ground.MAX_STALE: self.overdue,
        }
        return frozenset(given.union(ground for ground, holds in found.items() if holds))

    @property
    def replaces_failed_pod(self) -> bool:
        return False

    @property
    def failed_again(self) -> bool:
        """Its pod has failed, and nothing is new since the last restart."""
        why = self.why
        same = why.spec.revision == self.restart.spec_revision and not (why.changes or why.requested)
        return why.causes == (Cause.FAILURE,) or (why.failed and same)

    @property
    def stale_since(self) -> datetime:
        """The pod has a copy of the clock, since a sync may replace all of the resource's annotations."""
        on_pod = parse_time(annotations(self.pod).get(STALE_SINCE))
        copy = max(on_pod, created(self.pod)) if on_pod else None
        return min(filter(None, (since.began(self.observed, self.why.pod), copy, self.observed.now)))

    @property
    def overdue_at(self) -> datetime | None:
        limit = self.observed.policy.max_stale
        return None if limit is None else self.stale_since + limit

    @property
    def overdue(self) -> bool:
        return self.overdue_at is not None and self.observed.now >= self.overdue_at

    def notes_for_pod(self, hold: Hold | None) -> dict[str, str | None]:
        """What must change in its baseline, its notice and the clock for `max-stale`."""
        has = annotations(self.pod)
        notes: dict[str, str | None] = dict(baseline.notes(self.observed, self.pod, self.why.baseline))
        if not self.why.causes:
            notes |= dict.fromkeys(has.keys() & {RESTART_AT, STALE_SINCE})
        elif hold:
            if hold.notice:
                notes[RESTART_AT] = hold.notice
            if hold.reason is Reason.CHANGE_FAILED and RESTART_AT in has:
                notes[RESTART_AT] = None
            if self.observed.policy.max_stale is not None and STALE_SINCE not in has:
                notes[STALE_SINCE] = format_time(self.stale_since)
        return notes

    def without_annotations(self) -> Self:
        policy, faults = self.observed.inherited or (self.observed.policy, self.observed.faults)
        return replace(self, observed=replace(self.observed, policy=policy, faults=faults))


@dataclass
class StalePod(Candidate):
    """One that its operator builds again once it is gone."""

    comparison: Comparison

    @property
    def whole_pod(self) -> Obj:
        return self.comparison.whole_pod

    @cached_property
    def change(self) -> Change | None:
        return changes.of(self.why, self.observed.uid, self.comparison)

    @property
    def replaces_failed_pod(self) -> bool:
        asked = self.why.failed or self.why.requested
        return self.pods.failed and (asked or not self.comparison.kind.failed_pod_stays)

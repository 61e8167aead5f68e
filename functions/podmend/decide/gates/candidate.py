"""A stale pod, with what the gates and the remedies need to know of it."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Self

from podmend.decide import since
from podmend.decide.gates import breaker
from podmend.decide.progress.restart import needs_mending
from podmend.decide.staleness.causes import Staleness
from podmend.decide.staleness.compare import Comparison
from podmend.kinds.kind import Pods
from podmend.model.objects import Obj, annotations, created, parse_time
from podmend.model.observation import Observation
from podmend.model.stored import STALE_SINCE, Cause, History, Restart, Rollout


@dataclass
class Candidate:
    observed: Observation
    pods: Pods
    why: Staleness
    restart: Restart
    """The restart that brought this pod, if podmend still follows it."""

    @property
    def pod(self) -> Obj:
        assert self.pods.live
        return self.pods.live

    @property
    def approved(self) -> bool:
        """Someone has said that it may restart now, in report mode and outside the window too."""
        return self.observed.policy.approve == self.why.revision or self.why.requested

    @property
    def reverts(self) -> bool:
        restart = self.restart
        earlier = set(restart.before) - {restart.revision, restart.spec_revision}
        return needs_mending(restart) and self.why.content in earlier

    @property
    def in_rollout(self) -> bool:
        marked = Rollout.of(self.observed.resource).revision == self.why.revision
        return (marked or self.observed.let_through) and "approve" not in self.observed.policy.locked

    @property
    def failed_again(self) -> bool:
        """Its pod has failed, and nothing is new since the last restart."""
        why = self.why
        same = why.spec.revision == self.restart.spec_revision and not (why.changes or why.requested)
        return why.causes == (Cause.FAILURE,) or (why.failed and same)

    @cached_property
    def past(self) -> History:
        return breaker.closed(self.observed.lease().history, self.restart, self.why.pod)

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

    @property
    def replaces_broken_pod(self) -> bool:
        """It is a new revision for a pod that doesn't work."""
        if needs_mending(self.restart):
            return self.why.revision not in (self.restart.revision, self.restart.spec_revision)
        asked = self.why.failed or self.why.requested
        return self.pods.failed and (asked or not self.comparison.kind.failed_pod_stays)

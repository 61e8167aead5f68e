"""Why a pod is stale, and which revision the next one should have."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from podmend.decide.staleness import baseline, inputs
from podmend.decide.staleness.compare import Comparison, Judgement
from podmend.decide.staleness.inputs import Changes, Inputs
from podmend.kinds.kind import Pods
from podmend.model.objects import uid
from podmend.model.observation import Observation
from podmend.model.reasons import Reason
from podmend.model.record import Phase, Restart
from podmend.model.stored import DRIFT, Baseline, Cause, Since
from podmend.model.text import some
from podmend.podspec.leaves import SCHEME, digest

_WORDS = {Cause.REQUEST: "a restart was asked for", Cause.FAILURE: "the pod has failed"}
_SET_BY_HAND = "someone has set another image on the live pod"
_WRITTEN_LATER = "it was written after the pod started, or just then, and podmend has no record of what the pod read"


@dataclass(frozen=True)
class Staleness:
    """All the reasons why one pod is stale. With none it is current."""

    pod: str
    spec: Judgement
    inputs: Inputs = field(default_factory=Inputs)
    changes: Changes = field(default_factory=dict)
    """The old and the new digest of each input that has changed."""
    requested: bool = False
    failed: bool = False
    unresized: tuple[str, ...] = ()
    """The fields of a resize that the pod's spec has taken, and its node hasn't."""
    baseline: Baseline = field(default_factory=Baseline)
    suspicion: str = ""
    """Why the changes are no more than a guess."""
    origins: tuple[Cause, ...] = (Cause.SPEC,)
    """Where a difference from the spec comes from: an edit of the resource, its template, or both."""
    source: str = ""
    """That template."""

    @cached_property
    def causes(self) -> tuple[Cause, ...]:
        changed = set(map(inputs.cause, self.changes))
        differs = not self.spec.current
        found = {
            Cause.SPEC: (differs and Cause.SPEC in self.origins) or self.unresized or Cause.SPEC in changed,
            Cause.TEMPLATE: differs and Cause.TEMPLATE in self.origins,
            Cause.RESTART_ON: Cause.RESTART_ON in changed,
            Cause.CONFIG: Cause.CONFIG in changed,
            Cause.REQUEST: self.requested,
            Cause.FAILURE: self.failed,
        }
        return tuple(cause for cause, holds in found.items() if holds)

    @property
    def certain(self) -> set[Cause]:
        changed = set(map(inputs.cause, self.changes))
        if self.suspicion:
            return set(self.causes) - changed
        return set(self.causes) - ({Cause.SPEC, Cause.TEMPLATE} - changed if self.spec.difference.doubt else set())

    @property
    def doubt(self) -> str:
        return self.spec.difference.doubt or self.suspicion

    @property
    def fields(self) -> tuple[str, ...]:
        return (*(self.spec.difference.fields or self.unresized), *map(inputs.label, self.changes))

    @property
    def revision(self) -> str:
        """What an approval names. With no cause but the spec it is the spec's own, so older approvals still hold."""
        return _revision(self.spec.revision, self.changes, self.pod if self.requested or self.failed else "")

    @property
    def content(self) -> str:
        """The revision of the spec and the inputs alone, which doesn't depend on a request or a failure."""
        return _revision(self.spec.revision, self.changes)

    def reverted(self, spec_revision: str) -> str:
        """The revision that would take the next pod back to this one's spec and inputs."""
        return _revision(spec_revision, {key: (new, old) for key, (old, new) in self.changes.items()})

    def __str__(self) -> str:
        return describe(self.causes, self.fields, sure=bool(self.certain), source=self.source)


def _revision(spec: str, changes: Changes, pod: str = "") -> str:
    return f"{SCHEME}:{digest((changes, pod), spec)}" if changes or pod else spec


def describe(causes: Sequence[Cause], fields: Sequence[str], *, sure: bool = True, source: str = "") -> str:
    parts = [_WORDS[cause] for cause in causes if cause in _WORDS]
    if fields:
        where = f" in its {source or 'template'}" if Cause.TEMPLATE in causes else ""
        if where and sum(cause.from_git for cause in causes) > 1:
            where = f", partly{where}"
        parts.insert(0, f"{some(fields)} {'changed' if sure else 'may have changed'}{where}")
    return " and ".join(parts)


def is_requested(observed: Observation, pods: Pods) -> bool:
    """A request names the pod or submission that it is for, so it restarts that one and no other."""
    return bool(pods.attempt) and observed.policy.restart == pods.attempt and not pods.inactive


def find(comparison: Comparison, pods: Pods, restart: Restart, *, afresh: bool = False) -> Staleness:
    observed, pod = comparison.observed, comparison.pod
    spec = comparison.judge(afresh=afresh)
    if not (spec.current or spec.exact) and _built_from_this_spec(comparison, spec, restart):
        spec = comparison.accept()
    now = inputs.read(comparison.kind, observed)
    started_with = baseline.of(observed, pod, restart, now, spec.current)
    found = Staleness(
        uid(pod),
        spec,
        now,
        now.changes(started_with.digests),
        requested=is_requested(observed, pods),
        failed=pods.failed and observed.policy.on_failure == "recreate",
        baseline=started_with,
    )
    return _with_suspicions(comparison, found) if spec.current and not found.changes else found


def _with_suspicions(comparison: Comparison, found: Staleness) -> Staleness:
    """What may have changed. It matters only where nothing certain calls for a new pod."""
    fields, images = comparison.set_images(found.baseline.images)
    if images != found.baseline.images:
        found = replace(found, baseline=found.baseline.but(images=images))
    if fields:
        found = replace(found, spec=replace(found.spec, record=None))
    if found.causes:
        return found
    unsure = [inputs.label(key) for key in found.baseline.unsure if key in found.inputs.found]
    if not (fields or unsure):
        return found
    # With the pod's UID in the revision, an approval is for this pod alone.
    changes = dict.fromkeys(fields or unsure, (found.pod, ""))
    return replace(found, changes=changes, suspicion=_SET_BY_HAND if fields else _WRITTEN_LATER)


def _built_from_this_spec(comparison: Comparison, judgement: Judgement, restart: Restart) -> bool:
    """Whether an unstamped pod that differs is still what the operator makes of the spec.

    A newer operator, or admission, may add what podmend doesn't expect. Another restart would add it again.
    """
    observed, difference = comparison.observed, judgement.difference
    follows_eviction = restart.phase is not Phase.ENDED and restart.pod != uid(comparison.pod)
    if follows_eviction and restart.spec_revision not in judgement.revisions:
        return False  # The spec has changed since, and the operator may have built the pod from either.
    if follows_eviction:
        # Only an operator that lags could have built it wrong, and that would show in the edited fields.
        if not overlap(difference.fields, restart.fields):
            return True
        return difference.lasting if difference.doubt else difference.only_additions and not restart.exact
    return _spec_was_settled(observed) and difference.only_additions


def _spec_was_settled(observed: Observation) -> bool:
    """By the stored verdict. One about the Service, or about what wasn't checked, finds no fault with the pod."""
    state, since = observed.stored(DRIFT), Since.of(observed.resource)
    is_being_repaired = state == "Drifted" and not (since.reason or since.revision)
    has_other_reason = since.reason in (Reason.SERVICE, Reason.NO_SERVICE, Reason.UNCHECKED, Reason.TEMPLATE)
    about_another = since.about == state and (is_being_repaired or has_other_reason)
    return not observed.verdict_is_behind and (state in ("UpToDate", "Restarting") or about_another)


def overlap(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
    """Whether a field of one is, or lies within, a field of the other."""

    def within(inner: str, outer: str) -> bool:
        return inner.startswith(outer) and inner[len(outer) :][:1] in ("", ".", "[")

    return any(within(one, other) or within(other, one) for one in ours for other in theirs)

"""Why a pod is stale, and which revision the next one should have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from podmend.decide.staleness import inputs
from podmend.decide.staleness.compare import Comparison, Judgement
from podmend.decide.staleness.inputs import RESTART_ON, Inputs
from podmend.kinds.kind import Pods
from podmend.model.objects import uid
from podmend.model.observation import Observation
from podmend.model.stored import DRIFT, Cause, Phase, Restart
from podmend.model.text import some
from podmend.podspec.leaves import SCHEME, digest

_WORDS = {Cause.REQUEST: "a restart was asked for", Cause.FAILURE: "the pod has failed"}
Changes = Mapping[str, tuple[str, str]]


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

    @cached_property
    def causes(self) -> tuple[Cause, ...]:
        found = {
            Cause.SPEC: not self.spec.current or self.unresized,
            Cause.RESTART_ON: RESTART_ON in self.changes,
            Cause.CONFIG: self.changes.keys() - {RESTART_ON},
            Cause.REQUEST: self.requested,
            Cause.FAILURE: self.failed,
        }
        return tuple(cause for cause, holds in found.items() if holds)

    @property
    def certain(self) -> set[Cause]:
        return set(self.causes) - ({Cause.SPEC} if self.spec.difference.doubt else set())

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
        return describe(self.causes, self.fields, sure=bool(self.certain))


def _revision(spec: str, changes: Changes, pod: str = "") -> str:
    return f"{SCHEME}:{digest((changes, pod), spec)}" if changes or pod else spec


def describe(causes: Sequence[Cause], fields: Sequence[str], *, sure: bool = True) -> str:
    changed = [f"{some(fields)} {'changed' if sure else 'may have changed'}"] * bool(fields)
    return " and ".join((*changed, *(_WORDS[cause] for cause in causes if cause in _WORDS)))


def is_requested(observed: Observation, pods: Pods) -> bool:
    """A request names the pod or submission that it is for, so it restarts that one and no other."""
    return bool(pods.attempt) and observed.policy.restart == pods.attempt and not pods.inactive


def find(comparison: Comparison, pods: Pods, restart: Restart, *, afresh: bool = False) -> Staleness:
    observed, pod = comparison.observed, comparison.pod
    spec = comparison.judge(afresh=afresh)
    if not (spec.current or spec.exact) and _built_from_this_spec(comparison, spec, restart):
        spec = comparison.accept()
    now = inputs.read(comparison.kind, observed)
    return Staleness(
        uid(pod),
        spec,
        now,
        now.changes(inputs.baseline(pod, restart)) if now.digests else {},
        requested=is_requested(observed, pods),
        failed=pods.failed and observed.policy.on_failure == "recreate",
    )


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
        if not _overlap(difference.fields, restart.fields):
            return True
        return difference.lasting if difference.doubt else difference.only_additions and not restart.exact
    spec_was_settled = not observed.verdict_is_behind and observed.stored(DRIFT) in ("UpToDate", "Restarting")
    return spec_was_settled and difference.only_additions


def _overlap(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
    def within(inner: str, outer: str) -> bool:
        return inner.startswith(outer) and inner[len(outer) :][:1] in ("", ".", "[")

    return any(within(one, other) or within(other, one) for one in ours for other in theirs)

"""An approval and a rollout's mark. Each names one revision, and lets one restart through."""

from podmend.model.observation import Observation
from podmend.model.policy import APPROVE
from podmend.model.record import Ground, Restart
from podmend.model.stored import Rollout, Since

_KEYS = {Ground.APPROVAL: APPROVE, Ground.ROLLOUT: Rollout.key}


def _named(observed: Observation) -> dict[Ground, str]:
    """The revision that each of them names."""
    named = {Ground.APPROVAL: observed.policy.approve}
    if observed.stored(Rollout.key) and "approve" not in observed.policy.locked:
        named[Ground.ROLLOUT] = Rollout.of(observed.resource).revision
    return {ground: revision for ground, revision in named.items() if revision}


def _is_used(observed: Observation, latest: Restart, ground: Ground, revision: str) -> bool:
    """The first verdict after a restart has begun removes what let it through. What is there later is new."""
    same = latest.revision == revision or (ground is Ground.APPROVAL and latest.approval == observed.stored(APPROVE))
    no_verdict_since = latest.number != observed.state.number
    return same and no_verdict_since


def _has_run_out(observed: Observation, ground: Ground) -> bool:
    until = Rollout.of(observed.resource).until if ground is Ground.ROLLOUT else None
    return until is not None and until < observed.now


def given(observed: Observation, latest: Restart, revision: str) -> list[Ground]:
    return [
        ground
        for ground, named in _named(observed).items()
        if named == revision and not _is_used(observed, latest, ground, named) and not _has_run_out(observed, ground)
    ]


def spent(observed: Observation, latest: Restart, pending: str | None) -> list[str]:
    """The annotations to remove: they are used, or their revision was pending and no longer is.

    One that is ahead of its edit stays.
    """
    was_pending = Since.of(observed.resource).revision
    withdrawn = was_pending if was_pending != pending else None
    return [
        _KEYS[ground]
        for ground, named in _named(observed).items()
        if _is_used(observed, latest, ground, named) or named == withdrawn or _has_run_out(observed, ground)
    ]

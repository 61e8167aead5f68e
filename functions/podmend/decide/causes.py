"""Why a pod is stale. The one cause is that its spec has changed."""

from podmend.decide.compare import Comparison, Judgement
from podmend.model.objects import uid
from podmend.model.stored import DRIFT, Phase, Restart
from podmend.model.text import some


def find(comparison: Comparison, restart: Restart, *, afresh: bool = False) -> Judgement:
    judgement = comparison.judge(afresh=afresh)
    if judgement.current or judgement.exact or not _built_from_this_spec(comparison, judgement, restart):
        return judgement
    return comparison.accept()


def describe(judgement: Judgement) -> str:
    return f"{some(judgement.difference.fields)} {'may have changed' if judgement.difference.doubt else 'changed'}"


def _built_from_this_spec(comparison: Comparison, judgement: Judgement, restart: Restart) -> bool:
    """Whether an unstamped pod that differs is still what the operator makes of the spec.

    A newer operator, or admission, may add what podmend doesn't expect. Another restart would add it again.
    """
    seen, difference = comparison.seen, judgement.difference
    follows_eviction = restart.phase is not Phase.ENDED and restart.pod != uid(comparison.pod)
    if follows_eviction and restart.revision not in judgement.revisions:
        return False  # The spec has changed since, and the operator may have built the pod from either.
    if follows_eviction:
        # Only an operator that lags could have built it wrong, and that would show in the edited fields.
        if not _overlap(difference.fields, restart.fields):
            return True
        return difference.lasting if difference.doubt else difference.only_additions and not restart.exact
    spec_was_settled = not seen.verdict_is_behind and seen.stored(DRIFT) in ("UpToDate", "Restarting")
    return spec_was_settled and difference.only_additions


def _overlap(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
    def within(inner: str, outer: str) -> bool:
        return inner.startswith(outer) and inner[len(outer) :][:1] in ("", ".", "[")

    return any(within(one, other) or within(other, one) for one in ours for other in theirs)

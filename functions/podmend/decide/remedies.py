"""What mends a stale pod. The one remedy is an eviction, after which the operator builds the next pod."""

from podmend.decide import breaker, causes, stamps
from podmend.decide.gates import Candidate
from podmend.decide.restart import needs_mending
from podmend.model.objects import dig, name, uid
from podmend.model.plan import Event, Evict
from podmend.model.stored import Attempt, History, Phase, Restart


def eviction(candidate: Candidate, broken: bool) -> Evict:
    seen, pod, cause, earlier = candidate.seen, candidate.pod, candidate.cause, candidate.restart
    goes_on = needs_mending(earlier)
    # A revert goes back to the pod that is evicted now or, past any failed tries, to the last that worked.
    before = (*earlier.before[:2] * goes_on, *stamps.revisions_of(pod, seen.resource))
    restart = Restart(
        uid=seen.uid,
        phase=Phase.REPLACING,
        pod=uid(pod),
        name=name(pod),
        revision=cause.revision,
        fields=cause.difference.fields[:20],
        exact=cause.exact
        or (earlier.exact and earlier.phase is not Phase.ENDED and earlier.revision == cause.revision),
        at=seen.now,
        grace=min(dig(pod, "spec", "terminationGracePeriodSeconds") or 0, 10**7),
        before=before,
        was_broken=earlier.was_broken if goes_on else broken,
    )
    attempt = Attempt(
        pod=restart.pod,
        name=restart.name,
        hash=restart.revision,
        fields=restart.fields,
        at=restart.at,
        grace=restart.grace,
    )
    history = History(attempts=(*candidate.past[1 - breaker.REMEMBERED :], attempt))
    return Evict(restart, history, Event("Evicted", f"evicted {restart.name}: {causes.describe(cause)}"))

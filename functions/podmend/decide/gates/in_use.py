"""The gates that protect whoever is using a pod: `busy` and the notice."""

from datetime import datetime

from podmend.decide import policy as policies
from podmend.decide.gates.candidate import Candidate
from podmend.model.objects import annotations, finished, format_time, parse_time
from podmend.model.plan import Hold
from podmend.model.reasons import Reason
from podmend.model.stored import RESTART_AT


def until_overdue(stale: Candidate, reason: Reason, text: str, until: datetime | None = None) -> Hold:
    """A hold that `max-stale` ends."""
    limit = stale.overdue_at
    text += f"; max-stale ends that at {format_time(limit)}" if limit and not (until and until <= limit) else ""
    return Hold(reason, text, min(filter(None, (until, limit)), default=None))


def busy(stale: Candidate) -> Hold | None:
    if stale.overdue:
        return None
    observed = stale.observed
    names = frozenset[str]() if finished(stale.pod) else frozenset({"busy"}).difference(observed.policy.locked)
    on_pod, faults = policies.resolve(policies.from_annotations(annotations(stale.pod), names, "the pod's"))
    for whose, value in (("resource", observed.policy.busy), ("pod", on_pod.busy)):
        if value is True:
            return until_overdue(stale, Reason.BUSY, f"the {whose} is marked busy")
        if value and value > observed.now:
            return until_overdue(stale, Reason.BUSY, f"the {whose} is marked busy until {format_time(value)}", value)
    return until_overdue(stale, Reason.POLICY, faults[0]) if faults else None


def notice(stale: Candidate) -> Hold | None:
    observed = stale.observed
    if not observed.policy.notice or finished(stale.pod):
        return None
    told, latest = parse_time(annotations(stale.pod).get(RESTART_AT)), observed.now + observed.policy.notice
    if told and told <= observed.now:
        return None
    at = format_time(min(told or latest, latest))
    untold = at if annotations(stale.pod).get(RESTART_AT) != at else None
    return Hold(Reason.NOTICE, f"the pod has notice of its restart at {at}", parse_time(at), untold)

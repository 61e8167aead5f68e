"""The gates that protect whoever is using a pod: `busy` and the notice."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from podmend.decide import policy as policies
from podmend.decide.gates.candidate import Candidate
from podmend.kinds.registry import KINDS
from podmend.kinds.restartable import Restartable
from podmend.model.busy import says_busy
from podmend.model.objects import Obj, annotations, finished, format_time, is_ready, labels, name, parse_time
from podmend.model.plan import Hold
from podmend.model.policy import BUSY
from podmend.model.reasons import Reason
from podmend.model.stored import RESTART_AT
from podmend.model.text import field_path


def until_overdue(stale: Candidate, reason: Reason, text: str, until: datetime | None = None) -> Hold:
    """A hold that `max-stale` ends."""
    limit = stale.overdue_at
    text += f"; max-stale ends that at {format_time(limit)}" if limit and not (until and until <= limit) else ""
    return Hold(reason, text, min(filter(None, (until, limit)), default=None))


def busy(stale: Candidate) -> Hold | None:
    observed = stale.observed
    if found := _while_busy(stale, observed.policy.busy, "the resource is marked busy"):
        return found
    if "busy" in observed.policy.locked:
        return None
    for whose, sort, marks in _places(stale):
        for key in sorted(filter(says_busy, marks)):
            how = "" if (sort, key) == ("annotation", BUSY) else f" by the {sort} {field_path(key)}"
            setting = ("busy", str(marks[key])[:100], f"{whose}'s {sort} {field_path(key)}")
            policy, faults = policies.resolve((setting,))
            if faults:
                return until_overdue(stale, Reason.POLICY, faults[0])
            if found := _while_busy(stale, policy.busy, f"{whose} is marked busy{how}"):
                return found
    return None


def _while_busy(stale: Candidate, value: bool | datetime, text: str) -> Hold | None:
    if value is True:
        return until_overdue(stale, Reason.BUSY, text)
    if value and value > stale.observed.now:
        return until_overdue(stale, Reason.BUSY, f"{text} until {format_time(value)}", value)
    return None


def _places(stale: Candidate) -> Iterator[tuple[str, str, Mapping[str, object]]]:
    """Wherever someone may try to say `busy`. The claim comes last, since it costs a call."""
    observed, kind = stale.observed, KINDS[stale.observed.ref.kind]
    # The policy has read the resource's own annotation.
    yield (
        "the resource",
        "annotation",
        {key: text for key, text in annotations(observed.resource).items() if key != BUSY},
    )
    yield "the resource", "label", labels(observed.resource)
    if not finished(stale.pod):
        yield from _marks("the pod", stale.pod)
        for executor in filter(is_ready, stale.pods.executors):
            yield from _marks(f"the executor {name(executor)}", executor)
        for path, notes in kind.pod_templates(observed.resource):
            # Once the pod has a copy, its user can end that.
            unapplied = notes.keys() - annotations(stale.pod).keys() if isinstance(notes, dict) else ()
            yield path, "annotation", {key: notes[key] for key in unapplied}
    claim = kind.claimant(observed) if isinstance(kind, Restartable) else None
    if claim:
        yield from _marks(f"the claim {name(claim)}", claim)


def _marks(whose: str, obj: Obj) -> Iterator[tuple[str, str, Mapping[str, object]]]:
    yield whose, "annotation", annotations(obj)
    yield whose, "label", labels(obj)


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

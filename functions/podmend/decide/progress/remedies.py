"""The least that mends a stale pod: a resize in place, or else an eviction. The operator then builds the next."""

import math
from dataclasses import replace
from datetime import timedelta

from podmend.decide import since
from podmend.decide.gates.candidate import Candidate, StalePod
from podmend.decide.progress import tally
from podmend.decide.progress.restart import needs_mending
from podmend.decide.staleness import stamps
from podmend.model import endings
from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, dig, is_ready, name, uid
from podmend.model.plan import Event, Patch, StartRestart
from podmend.model.policy import APPROVE
from podmend.model.questions import AskResize, DryRun
from podmend.model.record import Change, Ground, Phase, Remedy, Restart
from podmend.model.reference import POD
from podmend.model.stored import Cause, Rollout
from podmend.model.text import joined
from podmend.podspec import sizes
from podmend.podspec.leaves import digest

_MOST_RESTARTS = _LONGEST = 10**7
"""The most that a stored number can be."""
_REVISIONS_OF_A_POD = 2
"""As `stamps.revisions_of` gives them."""
_EVENTS = {
    Remedy.EVICT: ("Evicted", "evicted"),
    Remedy.RESIZE: ("Resized", "resized"),
    Remedy.RESUBMIT: ("Resubmitting", "stopped"),
}


def resize(stale: StalePod) -> tuple[Patch | None, str]:
    """The resize that mends the pod or, where the policy asks for one, why there is none."""
    observed, comparison = stale.observed, stale.comparison
    if observed.policy.resize != "in-place" or not _is_an_edit(stale.why.causes):
        return None, ""
    if why := _not_resizable(stale):
        return None, f"it isn't resized in place: {why}"
    # Admission may fill in or rewrite sizes, so the dry run says best what a new pod would have.
    wanted = observed.ask(comparison.replacement, DryRun()).pod or comparison.desired.pod
    body = sizes.patch(stale.whole_pod, wanted, set(filter(None, map(sizes.resized, comparison.edited))))
    if volume := sizes.outgrown_volume(stale.whole_pod, body):
        return None, f"it isn't resized in place: its volume {volume} is in memory, and would keep its size"
    patch = Patch.of(POD, stale.whole_pod, body, subresource="resize", verb="resize")
    refusal = observed.try_asking(
        AskResize((stale.why.pod, *comparison.replacement.key), patch, lasting=True, optional=True)
    )
    if not refusal or (isinstance(refusal, MissingRight) and observed.planning):
        return patch, ""
    return None, f"it isn't resized in place: {refusal}"


def _is_an_edit(found: tuple[Cause, ...]) -> bool:
    return bool(found) and set(found) <= {Cause.SPEC, Cause.TEMPLATE}


def _not_resizable(stale: StalePod) -> str:
    comparison = stale.comparison
    if stale.why.changes:
        return "more than CPU and memory changed"
    if stale.why.spec.current:
        return "its last resize didn't leave it with this size"
    if stale.observed.remedy_refused:
        return "the API server refused"
    if not comparison.edited:
        return "podmend hadn't stamped the pod, so it can't be sure of what changed"
    changed = set(map(sizes.resized, comparison.edited))
    if None in changed or stale.why.revision != comparison.hash or comparison.desired.fault:
        return "more than CPU and memory changed"
    if not is_ready(stale.pod):
        return "the pod isn't ready"
    live = sizes.containers(stale.whole_pod)
    for container, resource in filter(None, changed):
        if resource == "memory" and container == comparison.kind.jvm(stale.whole_pod):
            return "a JVM keeps its heap size"
        if sizes.restarts_for(live.get(container, {}), resource):
            return "its resizePolicy would restart the container anyway"
    if any(dig(each, "valueFrom", "resourceFieldRef") for one in live.values() for each in one.get("env", ())):
        return "a variable holds a size, and would keep the old one"
    return ""


def least(stale: StalePod, broken: bool) -> tuple[StartRestart, str]:
    """Also why it is no resize, where the policy asks for one."""
    patch, why_not = resize(stale)
    step = start(stale, Remedy.RESIZE if patch else Remedy.EVICT, patch, broken, why_not)
    restart, begun = step.restart.but(generation=stale.comparison.observed.generation), stale.restart
    if begun.phase is Phase.STARTING:  # It has written the spec, and goes on under its own number and slot.
        restart = restart.but(number=begun.number, was_broken=begun.was_broken, before=begun.before)
        if begun.revision == restart.revision:
            decided = ("approval", "commit", "min_ready", "counted", "mends", "must_last")
            restart = restart.but(**{field: getattr(begun, field) for field in decided})
    spec = stale.following.patch(stale.comparison.kind.type, stale.observed.resource) if stale.following.spec else None
    return replace(step, restart=restart, spec=spec), why_not


def start(stale: Candidate, remedy: Remedy, patch: Patch | None, broken: bool, note: str = "") -> StartRestart:
    observed, why, earlier = stale.observed, stale.why, stale.restart
    pod = stale.whole_pod if isinstance(stale, StalePod) else stale.pod
    goes_on = needs_mending(earlier) or earlier.phase is Phase.WAITING
    # A revert goes back to the pod that is stale now or, past any failed tries, to the last that worked.
    last_that_worked = earlier.before[:_REVISIONS_OF_A_POD] if goes_on else ()
    before = (*last_that_worked, *map(why.reverted, stamps.revisions_of(pod, observed.resource)))
    same_spec = earlier.phase is not Phase.ENDED and earlier.spec_revision == why.spec.revision
    from_git = any(cause.from_git for cause in why.causes)
    kept = stale.kept_change
    # While the pod keeps a change that has failed, another failure says nothing about the new one.
    counted = stale.change is not None and observed.policy.canary and not kept
    if counted and tally.has_too_many_failures(observed.budget().lists, observed.ref.namespace):
        counted = False  # Only a mend gets this far then, and endless mends mustn't fill the tallies.
    must_last = earlier.must_last if kept else (counted and _has_failed_here(stale))
    restart = Restart(
        number=max(earlier.number, observed.state.number) % _MOST_RESTARTS + 1,
        phase=Phase.STARTING,
        at=observed.now,
        pod=why.pod,
        name=name(pod),
        grace=min(dig(pod, "spec", "terminationGracePeriodSeconds") or 0, _LONGEST),
        was_broken=earlier.was_broken if goes_on else broken,
        causes=why.causes,
        fields=why.fields[:20],
        exact=why.spec.exact or (earlier.exact and same_spec),
        commit=since.commit_of(observed, why.revision) if from_git else "",
        grounds=tuple(sorted(stale.grounds)),
        approval=(observed.stored(APPROVE) or "")[:100] if Ground.APPROVAL in stale.grounds else "",
        remedy=remedy,
        note=note,
        generation=observed.generation,
        sizes=sizes_of(pod) if remedy is Remedy.RESIZE else "",
        revision=why.revision,
        spec=why.spec.revision if why.spec.revision != why.revision else "",
        inputs=why.inputs.present,
        before=before,
        min_ready=_min_ready(stale, stale.change if counted else None, kept),
        change=stale.change,
        counted=counted,
        mends=kept,
        must_last=must_last,
        crashes=endings.crashes(pod).count if remedy is Remedy.RESIZE else 0,
    )
    reason, verb = _EVENTS[remedy]
    event = Event(reason, joined(f"{verb} {restart.name}: {why}", note))
    return StartRestart(restart, stale.record, stale.waits_for, event, patch)


def sizes_of(pod: Obj) -> str:
    return digest({key: each.get("resources") for key, each in sizes.containers(pod).items()}, uid(pod))


def _min_ready(stale: Candidate, counted: Change | None, kept: Change | None) -> int | None:
    """A rollout may bring its own, though no shorter one than a locked policy's. A canary's is never shorter than the
    installation's, since it speaks for every team.
    """
    observed, policy = stale.observed, stale.observed.policy
    wanted, own = policy.min_ready, Rollout.of(observed.resource).min_ready
    if Ground.ROLLOUT in stale.grounds and own is not None:
        wanted = max(timedelta(seconds=own), wanted if "min-ready" in policy.locked else timedelta(0))
    if any(each and not tally.of(observed.budget().lists, each.id, observed.now).verified for each in (counted, kept)):
        wanted = max(wanted, observed.installed.min_ready)
    elif wanted == policy.min_ready:
        return None
    return min(math.ceil(wanted.total_seconds()), _LONGEST)


def _has_failed_here(stale: Candidate) -> bool:
    """Whether it goes back to a change against which an earlier failure of this resource is still counted."""
    observed, change_id = stale.observed, stale.change.id if stale.change else ""
    return observed.uid in tally.of(observed.budget().lists, change_id, observed.now).failures

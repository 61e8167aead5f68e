"""The least that mends a stale pod: a resize in place, or else an eviction. The operator then builds the next."""

from podmend.decide import since
from podmend.decide.gates import breaker
from podmend.decide.gates.candidate import Candidate, StalePod
from podmend.decide.progress import tracking
from podmend.decide.progress.restart import needs_mending
from podmend.decide.staleness import stamps
from podmend.model.errors import MissingRight
from podmend.model.objects import dig, is_ready, name
from podmend.model.plan import Event, Patch, StartRestart
from podmend.model.questions import AskResize, DryRun
from podmend.model.reference import POD
from podmend.model.stored import Cause, Phase, Remedy, Restart
from podmend.podspec import sizes

_EVENTS = {
    Remedy.EVICT: ("Evicted", "evicted"),
    Remedy.RESIZE: ("Resized", "resized"),
    Remedy.RESUBMIT: ("Resubmitting", "stopped"),
}


def recreations(restart: Restart) -> int:
    """How many failed pods in a row have been replaced. A pod that lasts, or `release`, starts the count afresh."""
    return 0 if restart.phase in (Phase.ENDED, Phase.RELEASED) else restart.recreations


def resize(stale: StalePod) -> tuple[Patch | None, str]:
    """The resize that mends the pod or, where the policy asks for one, why there is none."""
    observed, comparison = stale.observed, stale.comparison
    if observed.policy.resize != "in-place" or stale.why.causes != (Cause.SPEC,):
        return None, ""
    if why := _not_resizable(stale):
        return None, f"it isn't resized in place: {why}"
    # Admission may fill in or rewrite sizes, so the dry run says best what a new pod would have.
    wanted = observed.ask(comparison.replacement, DryRun()).pod or comparison.desired.pod
    body = sizes.patch(stale.whole_pod, wanted, set(filter(None, map(sizes.resized, comparison.edited))))
    if volume := sizes.outgrown_volume(stale.whole_pod, body):
        return None, f"it isn't resized in place: its volume {volume} is in memory, and would keep its size"
    patch = Patch.of(POD, stale.whole_pod, body, subresource="resize", verb="resize")
    refusal = observed.try_asking(AskResize((stale.why.pod, observed.generation), patch, lasting=True, optional=True))
    if not refusal or (isinstance(refusal, MissingRight) and observed.planning):
        return patch, ""
    return None, f"it isn't resized in place: {refusal}"


def _not_resizable(stale: StalePod) -> str:
    comparison = stale.comparison
    if stale.why.changes:
        return "more than CPU and memory changed"
    if stale.why.spec.current:
        return "its node didn't take the new size"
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
    return start(stale, Remedy.RESIZE if patch else Remedy.EVICT, patch, broken, why_not), why_not


def start(stale: Candidate, remedy: Remedy, patch: Patch | None, broken: bool, note: str = "") -> StartRestart:
    observed, why, earlier = stale.observed, stale.why, stale.restart
    pod = stale.whole_pod if isinstance(stale, StalePod) else stale.pod
    goes_on = needs_mending(earlier) or earlier.phase is Phase.WAITING
    # A revert goes back to the pod that is stale now or, past any failed tries, to the last that worked.
    last_that_worked = earlier.before[:2] if goes_on else ()  # `revisions_of` gives two for a pod.
    before = (*last_that_worked, *map(why.reverted, stamps.revisions_of(pod, observed.resource)))
    same_spec = earlier.phase is not Phase.ENDED and earlier.spec_revision == why.spec.revision
    from_git = any(cause.from_git for cause in why.causes)
    restart = Restart(
        uid=observed.uid,
        phase=Phase.REPLACING,
        pod=why.pod,
        name=name(pod),
        causes=why.causes,
        remedy=remedy,
        revision=why.revision,
        spec=why.spec.revision if why.spec.revision != why.revision else "",
        inputs=why.inputs.present,
        commit=since.commit_of(observed, why.revision) if from_git else "",
        note=note,
        recreations=recreations(earlier) + 1 if stale.failed_again else int(why.failed),
        crashes=tracking.crashes(pod) if remedy is Remedy.RESIZE else 0,
        fields=why.fields[:20],
        exact=why.spec.exact or (earlier.exact and same_spec),
        at=observed.now,
        grace=min(dig(pod, "spec", "terminationGracePeriodSeconds") or 0, 10**7),
        before=before,
        was_broken=earlier.was_broken if goes_on else broken,
    )
    reason, verb = _EVENTS[remedy]
    event = Event(reason, f"{verb} {restart.name}: {why}" + (f"; {note}" if note else ""))
    return StartRestart(restart, breaker.begun(stale.past, restart), event, patch)

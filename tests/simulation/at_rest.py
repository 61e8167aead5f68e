"""The checks at rest: the faults have ended, people have gone home, time has passed, and a sweep writes nothing."""

import json
from typing import TYPE_CHECKING

from podmend.model.objects import Obj, annotations, dig, finished, name, uid
from tests.simulation.each_step import CLOSED_WINDOW
from tests.simulation.limits import PROVEN
from tests.simulation.trace import Violation
from tests.simulation.truth import PROBATION, Life
from tests.simulation.workloads import Spec

if TYPE_CHECKING:
    from tests.simulation.world import World


def slots(world: "World") -> list[Obj]:
    lease = world.store.get("leases", "podmend", "podmend-budget")
    return json.loads(annotations(lease).get("podmend.dev/budget", "{}")).get("slots", []) if lease else []


def check_without_sweeps(world: "World") -> None:
    """With no fault and only good changes, whoever frees a slot must wake the next."""
    for life in world.truth.lives.values():
        pod = world.truth.pod_of(life)
        all_well = all(each.ready.now for each in world.truth.lives.values())
        if all_well and pod and world.truth.must_be_stale(life, pod):
            raise Violation("never-woken", f"{life} is still stale, and only a sweep would find it")


def check(world: "World") -> None:
    _check_slots_and_leases(world)
    results = _fresh_verdicts(world)
    for life in world.truth.lives.values():
        if life.gone:
            continue
        resource = world.store.get(*life.workload.place)
        verdict = results[life.workload.ref.namespace, life.workload.ref.name]
        has_had_its_requeues = life.requeues > int(life.workload.policy.get("max-requeues", 5))
        is_spent = has_had_its_requeues and dig(verdict, "drift", "reason") == "requeues-spent"
        if dig(resource, "spec", "suspend") and not is_spent:
            raise Violation("left-suspended", f"podmend suspended {life}, and never let it start again")
        if world.truth.setting(life, "mode") != "off":
            result = results[life.workload.ref.namespace, life.workload.ref.name]
            _check_failure_shows(world, life, result)
            _check_stale_pod(world, life, result)
            _check_spec_follows(life, resource, result)
            _check_stored_verdict(life, resource, result)


def _fresh_verdicts(world: "World") -> dict[tuple[str, str], Obj]:
    call = world.replicas.command("plan", "-A", "-o", "json")
    world.clock.run(until=lambda: world.replicas.idle)
    return {(each["namespace"], each["name"]): each for each in json.loads(call.output)["results"]}


def _check_slots_and_leases(world: "World") -> None:
    for slot in slots(world):
        life = world.truth.lives.get(slot["uid"])
        if life is None or life.gone:
            raise Violation("slot-of-deleted", f"{slot['ref']} is gone, and still holds a slot")
        has_begun = world.truth.may_have_restarted(life) or life.followed
        is_open = not life.ready.now or _lacks_the_written_spec(world, life)
        if not (has_begun and is_open) or life.workload.suspended:
            raise Violation("slot-without-restart", f"{life} holds a slot, and has no restart under way or failed")
    for lease in world.store.list("leases"):
        if any(life.gone and life.uid in name(lease) for life in world.truth.lives.values()):
            raise Violation("lease-left", f"the Lease {name(lease)} has outlived its resource")


def _lacks_the_written_spec(world: "World", life: Life) -> bool:
    """The write of a template's spec begins a restart, which keeps its slot while a gate holds the eviction."""
    pod = world.truth.pod_of(life)
    return bool(pod and life.followed and Spec.of(pod) != life.followed[-1][1])


def _check_failure_shows(world: "World", life: Life, result: Obj) -> None:
    """A sound pod's replacement that never became ready, or crashed in its first minutes, has failed."""
    pod, restart = world.truth.pod_of(life), life.restarts[-1] if life.restarts else None
    if not (pod and restart and restart.was_sound and restart.replacement) or restart.excused or life.ready.now:
        return
    new = restart.replacement
    failed = new.first_ready > world.clock.now or new.crashed < new.first_ready + PROBATION - 5
    failed = failed and not life.ready.has_lasted(True, PROBATION, after=new.crashed)
    ended_well = any(dig(each, "state", "terminated", "exitCode") == 0 for each in pod["status"]["containerStatuses"])
    if not failed or ended_well or new.uid != uid(pod) or restart.remedy != "evict":
        return
    if world.truth.was_selected(life, "release", restart.at):
        return
    drift = result.get("drift", {})
    if not (drift.get("failed") or drift.get("state") == "Stuck"):
        raise Violation("failure-hidden", f"the replacement of {life} has failed, and it is {drift.get('state')}")
    proven = sum(each.verified for other in world.truth.lives.values() for each in other.restarts) >= PROVEN
    if world.limits.has_budget and not proven and life.uid not in [slot["uid"] for slot in slots(world)]:
        raise Violation("failure-without-slot", f"the replacement of {life} has failed, and it holds no slot")


def _check_stale_pod(world: "World", life: Life, result: Obj) -> None:
    pod, drift = world.truth.pod_of(life), result.get("drift", {})
    cause = world.truth.must_be_stale(life, pod) if pod else ""
    if not cause or (finished(pod) and cause != "failure"):
        return
    reason = drift.get("reason")
    if not reason:
        raise Violation("missed", f"{life} is stale ({cause}), and it is {drift.get('state')} with no reason")
    if not _true_reasons(world, life, pod).get(reason):
        raise Violation("untrue-reason", f"{life} is stale ({cause}), and held for {reason}, which isn't so")


def _check_spec_follows(life: Life, resource: Obj, result: Obj) -> None:
    """Also where no pod runs."""
    if life.workload.claimed and Spec.asked_by(resource) != life.spec.now and not dig(result, "drift", "reason"):
        raise Violation("missed", f"{life} is behind its template, with no reason")


def _true_reasons(world: "World", life: Life, pod: Obj) -> dict[str, object]:
    truth, limits, namespace = world.truth, world.limits, life.workload.ref.namespace
    holders = [slot["ref"].split("/")[1] for slot in slots(world)]
    known = life.pods[uid(pod)]
    unproven = any(not each.verified or other.troubled > 0 for other in truth.lives.values() for each in other.restarts)
    unproven |= any(other.troubled > 0 and truth.may_have_restarted(other) for other in truth.lives.values())
    only_config = truth.setting(life, "on-config-change") == "report" and Spec.of(pod) == life.spec.now
    waits_for_leave = life.workload.claimed and truth.setting(life, "on-template-change") != "restart"
    is_unrecorded = life.workload.claimed and life.wiped > 0
    built_wrong = [each for each in life.restarts if each.replacement and each.replacement.built_from != each.spec]
    return {
        "mode": truth.setting(life, "mode") != "enforce" or only_config or waits_for_leave,
        "window": truth.setting(life, "window") == CLOSED_WINDOW,
        "busy": truth.setting(life, "busy") == "true",
        "paused": truth.may_be_paused & {"", namespace},
        "budget": len(holders) >= limits.restarts or holders.count(namespace) >= limits.per_namespace,
        "disruption-budget": world.store.protects(pod),
        "inactive": finished(pod),
        "failed": finished(pod) and life.restarts,
        "breaker": len(built_wrong) >= 2,
        "evidence": life.spec.since(known.born, known.noted) != [known.built_from] or is_unrecorded,
        "canary": unproven and world.scenario.canary is not False,
        "change-failed": unproven and world.scenario.canary is not False,
    }


def _check_stored_verdict(life: Life, resource: Obj, result: Obj) -> None:
    for verdict in ("drift", "readiness"):
        stored, fresh = annotations(resource).get(f"podmend.dev/{verdict}"), dig(result, verdict, "state")
        if stored != fresh and not (life.workload.is_application and verdict == "drift" and None in (stored, fresh)):
            raise Violation("old-verdict", f"the stored {verdict} of {life} is {stored}, and a fresh one is {fresh}")

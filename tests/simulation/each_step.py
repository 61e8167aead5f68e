"""The checks at each step. Whenever podmend disturbs a pod, it needs a cause, leave to do so, and room."""

import itertools
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from podmend.model.objects import Obj, dig, finished, labels, name, owners, terminating, uid
from podmend.model.stored import Stop
from tests.simulation.limits import PROVEN, most_pods
from tests.simulation.replicas import Call
from tests.simulation.trace import Violation
from tests.simulation.truth import Life, Restart
from tests.simulation.workloads import TOO_MANY_CPUS, Spec, is_bad

if TYPE_CHECKING:
    from tests.simulation.world import World

POLICY_CACHE = 30
CLOSED_WINDOW = "0 3 1 7 *"
"""It opens months after the end of any run."""


class EachStep:
    def __init__(self, world: "World") -> None:
        self._world, self._truth = world, world.truth
        world.store.watchers.insert(0, self._notice)  # Before the truth takes the write in.

    def _notice(self, plural: str, old: Obj | None, new: Obj | None) -> None:
        world, call = self._world, self._world.replicas.writer
        if call is None or old is None or plural not in ("pods", "sandboxes", "sparkconnects", "sparkapplications"):
            return
        workload = world.workload_of(old)
        removed = new is None or terminating(new)
        if (removed and terminating(old)) or not (removed or new["spec"] != old["spec"]):
            return
        if (life := self._truth.life_of(workload)) is None:
            return  # The resource was deleted, and its pods are about to go.
        if plural != "pods":
            self._check_spec_write(call, life, old, new)
        elif labels(old).get("spark-role") == "executor":
            self._check_orphan(call, life, old)
        elif uid(old) in life.pods:
            self._check_restart(call, life, old, "evict" if removed else "resize")

    def _check_spec_write(self, call: Call, life: Life, old: Obj, new: Obj) -> None:
        if life.workload.claimed:
            self._check_following(call, life, old, new)
            return
        if not life.workload.is_application or old["spec"] | {"suspend": 0} != new["spec"] | {"suspend": 0}:
            raise Violation("spec-written", f"{call} changed the spec of {life}")
        driver = self._truth.pod_of(life)
        # A requeue may come while a request is held, and only podmend's marker tells the two apart.
        timed_out = Stop.read(new).cause
        if not dig(new, "spec", "suspend"):
            self._world.trace.tell(f"podmend resumes {life}, in {call}")
        elif driver and self._truth.was_selected(life, "restart", life.pods[uid(driver)].born) and not timed_out:
            self._check_restart(call, life, driver, "resubmit")
        else:
            self._world.trace.tell(f"podmend requeues {life}, in {call}")
            life.requeues += 1
            since = self._decided_after(call, life)
            if all(life.ready.since(since)):
                raise Violation("needless", f"{life} was ready, and was suspended")
            self._check_pause(call, life, since)
            if self._always(call, life, since, lambda policy: policy.get("mode") != "enforce"):
                raise Violation("against-mode", f"{life} was requeued, though its mode isn't enforce")
            life.excuse()

    def _check_following(self, call: Call, life: Life, old: Obj, new: Obj) -> None:
        """The write needs all that a restart does. One that only takes back an earlier write needs no leave."""
        world, truth, spec = self._world, self._truth, Spec.asked_by(new)
        world.trace.tell(f"podmend gives {life} the spec {spec}, in {call}")
        since, pod = self._decided_after(call, life), truth.pod_of(life)
        wanted = replace(life.workload, spec=spec).manifest()["spec"]["podTemplate"]
        if spec not in life.spec.since(since) or new["spec"] != old["spec"] | {"podTemplate": wanted}:
            raise Violation("spec-written", f"{call} gave {life} a spec that isn't its template's")
        self._check_pause(call, life, since)
        takes_back = life.followed and pod is not None and Spec.of(pod) == spec
        if not takes_back and not (life.followed and pod is None):
            self._check_policy(call, life, pod, "follow", since)
        life.followed.append((world.clock.now, spec))

    def _check_orphan(self, call: Call, life: Life, executor: Obj) -> None:
        self._world.trace.tell(f"podmend deletes the executor {name(executor)}, in {call}")
        driver = self._truth.pod_of(life)
        if driver and any(owner["uid"] == uid(driver) for owner in owners(executor)):
            raise Violation("needless", f"the executor {name(executor)} still had its driver")

    def _decided_after(self, call: Call, life: Life) -> float:
        """A call must act on the world as it was at its last read, and must make that read under the Lease."""
        if life.uid not in call.last_read:
            raise Violation("needless", f"{call} disturbed {life}, which it has never read")
        return max(call.last_read[life.uid], call.locked.get(life.lease, 0))

    def _check_restart(self, call: Call, life: Life, pod: Obj, remedy: str) -> None:
        world, truth = self._world, self._truth
        world.trace.tell(f"podmend {remedy}s {life}, in {call}")
        since = self._decided_after(call, life)
        spec = life.own_specs(since)[-1 if life.workload.claimed else 0]
        if uid(pod) not in call.last_read:
            raise Violation("wrong-pod", f"{call} has never read this pod of {life}: it meant an earlier one")
        if not any(truth.may_be_stale(life, pod, each) for each in life.own_specs(since)):
            raise Violation("needless", f"the pod of {life} was current, with {spec}")
        self._check_pause(call, life, since)
        self._check_policy(call, life, pod, remedy, since)
        was_sound = life.is_sound(min(since, call.first_read[life.uid]))
        goes_on = any(each.under_way for each in life.restarts)
        for each in life.restarts:
            each.under_way = False
        counts = (was_sound or goes_on) and not (remedy == "resize" and spec.cpu == TOO_MANY_CPUS)
        life.restarts.append(Restart(world.clock.now, call.began, remedy, spec, uid(pod), was_sound, counts))
        if life.workload.suspended or life.lease_deleted > call.began:
            life.excuse()
        if remedy == "resize":
            truth.verify_later(life)
        if was_sound and not goes_on:
            self._check_room(life)

    def _check_pause(self, call: Call, life: Life, since: float) -> None:
        budget = self._world.store.get("leases", "podmend", "podmend-budget")
        known = max(call.locked.get(life.lease, since), call.last_read.get(uid(budget), 0) if budget else 0)
        for scope in ("", life.workload.ref.namespace):
            if self._truth.paused.get(scope, known) < known:
                raise Violation("against-pause", f"{life} was disturbed during a pause")

    def _always(self, call: Call, life: Life, since: float, holds) -> bool:
        """Whether that holds for every policy that the call may have gone by."""
        store, namespace = self._world.store, life.workload.ref.namespace

        def known_from(obj: Obj) -> float:
            return call.first_read.get(uid(obj), call.began - POLICY_CACHE - 10)

        levels = (
            self._truth.installed.since(known_from(store.get("configmaps", "podmend", "podmend"))),
            self._truth.of_namespace[namespace].since(known_from(store.get("namespaces", "", namespace))),
            life.policy.since(since),
        )
        return all(holds(top | middle | own) for top, middle, own in itertools.product(*levels))

    def _check_policy(self, call: Call, life: Life, pod: Obj | None, remedy: str, since: float) -> None:
        truth = self._truth
        specs = life.spec.since(since) if remedy == "follow" else life.own_specs(since)

        def always(holds) -> bool:
            return self._always(call, life, since, holds)

        def let_through(*commands: str) -> bool:
            asked = pod is not None and truth.was_selected(life, "restart", life.pods[uid(pod)].born)
            return asked or any(truth.was_let_through(life, spec, commands) for spec in specs)

        mends = truth.may_have_restarted(life) and not life.is_sound(min(since, call.first_read[life.uid]))
        reverts = mends and any(each.built_from.image == spec.image for each in life.pods.values() for spec in specs)
        if always(lambda policy: policy.get("mode") == "off"):
            raise Violation("against-mode", f"the mode of {life} is off")
        if always(lambda policy: policy.get("mode") != "enforce") and not (
            reverts or let_through("approve", "rollout")
        ):
            raise Violation("against-mode", f"{life} is in report mode, and nobody let it through")
        is_reported = remedy == "follow" and truth.setting(life, "on-template-change") != "restart"
        is_approved = any(truth.was_let_through(life, spec, ("approve", "rollout")) for spec in specs)
        if is_reported and not (reverts or is_approved):
            raise Violation("against-mode", f"on-template-change is report for {life}, and nobody let it through")
        passes_window = mends or (pod is not None and finished(pod)) or let_through("approve")
        if not passes_window and always(lambda policy: policy.get("window") == CLOSED_WINDOW):
            raise Violation("against-window", f"the window of {life} is closed")
        may_resize = remedy == "follow" and (pod is None or truth.setting(life, "resize") == "in-place")
        if remedy != "resize" and not may_resize and always(lambda policy: policy.get("busy") == "true"):
            raise Violation("against-busy", f"{life} is marked busy")

    def _check_room(self, life: Life) -> None:
        truth, limits, last = self._truth, self._world.limits, life.restarts[-1]
        restarts = [
            (other, each)
            for other in truth.lives.values()
            for each in other.restarts
            if not truth.was_selected(other, "release", each.at)
        ]
        same_image = [(other, each) for other, each in restarts if each.spec.image == last.spec.image]
        verified = Counter(each.spec.image for _, each in restarts if each.verified)
        under_way = [other for other, each in restarts if each.under_way and verified[each.spec.image] < PROVEN]
        groups = [(under_way, False)]
        if limits.canary and limits.min_ready and is_bad(last.spec.image):
            counted = {other.uid: other for other, each in same_image if self._counts_against_its_change(other, each)}
            groups.append((list(counted.values()), True))
        for lives, one_change in groups:
            neighbours = [each for each in lives if each.workload.ref.namespace == life.workload.ref.namespace]
            for hit, namespaces in ((lives, len(self._truth.of_namespace)), (neighbours, 1)):
                if len(hit) > (most := most_pods(limits, namespaces, one_change)):
                    kind, what = (
                        ("past-canary", last.spec.image) if one_change else ("over-budget", "unproven restarts")
                    )
                    raise Violation(kind, f"{what} reached {', '.join(map(str, hit))}; the manual allows {most}")

    def _counts_against_its_change(self, life: Life, restart: Restart) -> bool:
        """One that was cut short before it was seen to fail proves nothing, and the next pod takes its place."""
        forgotten = max(self._truth.budget_deleted, life.lease_deleted) > restart.at and not restart.under_way
        has_it = restart.replacement is None or restart.replacement.built_from.image == restart.spec.image
        return restart.was_sound and has_it and (restart.under_way or (restart.called_failed and not forgotten))

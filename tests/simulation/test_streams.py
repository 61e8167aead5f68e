"""A rotated Secret among Spark applications: one stream goes first, a bad value stops there, and batch jobs run on.

These scenarios keep their own account of what podmend stops, in place of the checks at each step.
"""

import base64
import json
from contextlib import contextmanager
from random import Random

import pytest

from podmend.model.objects import annotations, dig, labels, uid
from podmend.model.reference import Ref
from tests.simulation import at_rest
from tests.simulation.each_step import EachStep
from tests.simulation.scenario import Scenario
from tests.simulation.workloads import Workload
from tests.simulation.world import World
from tests.support.tools import SOAK

pytestmark = pytest.mark.parametrize("seed", range(5 if SOAK else 1))
FAULTS = ("lost-event", "death", "lost-reply")


class Job(Workload):
    def manifest(self):
        made = super().manifest()
        made["spec"]["executor"]["envFrom"] = [{"secretRef": {"name": "settings"}}]
        made["spec"]["restartPolicy"] = {"type": self.restart_policy, "onFailureRetryInterval": 0}
        return made


def jobs(count, restart_policy="Always", namespaces=1):
    prefix = restart_policy.lower()
    return [
        Job(Ref("sparkapplication", f"team{number % namespaces}", f"{prefix}{number}"), restart_policy=restart_policy)
        for number in range(count)
    ]


class Rotation:
    """What each driver has read, and what podmend has stopped. A driver that reads a bad value exits."""

    def __init__(self, world):
        self.world, self.value, self.read, self.stops, self.exits = world, "first", {}, [], 0
        self.exit_code, self.lasts = 1, 20
        world.store.watchers.append(self._notice)

    def _notice(self, plural, old, new):
        world = self.world
        if not (old and new):
            return
        if plural == "sparkapplications" and dig(new, "spec", "suspend") and not dig(old, "spec", "suspend"):
            self.stops.append((world.clock.now, new["metadata"]["name"]))
        starts = plural == "pods" and dig(new, "status", "phase") == "Running" and uid(new) not in self.read
        if starts and labels(new)["spark-role"] == "driver":
            self.read[uid(new)] = self.value
            if self.value == "bad" and self.exits < 4:  # The last one stays, so that the simulation comes to rest.
                self.exits += 1
                world.clock.after(self.lasts, self._exit, new)
            elif self.value == "bad":
                world.workload_of(new).doomed = True

    def _exit(self, pod):
        live = self.world.store.get("pods", pod["metadata"]["namespace"], pod["metadata"]["name"])
        if live and uid(live) == uid(pod):
            self.world.kubelet.exit(live, self.exit_code)

    def to(self, value):
        self.value, self.exits = value, 0
        data = {"KEY": base64.b64encode(value.encode()).decode()}
        for namespace in self.world.scenario.namespaces:
            self.world.store.patch("secrets", namespace, "settings", {"data": data})
        self.world.sweep()

    def in_use(self, workloads):
        return {self.read[uid(self.world.store.get("pods", each.ref.namespace, each.pod_name))] for each in workloads}

    @property
    def stopped(self):
        return sorted(name for _, name in self.stops)


@contextmanager
def simulated(seed, workloads, mode="enforce", **scenario):
    settings = {"mode": mode, "on-config-change": "restart"}
    world = World(Scenario(workloads, settings, canary=True, **scenario), Random(seed))
    watchers = world.store.watchers
    watchers[:] = [each for each in watchers if not isinstance(getattr(each, "__self__", None), EachStep)]
    rotation = Rotation(world)
    try:
        with world.running():
            yield world, rotation
    except AssertionError as failure:
        verdicts = [annotations(world.store.get(*each.place)).get("podmend.dev/message", "") for each in workloads]
        raise pytest.fail.Exception("\n".join([*world.trace.lines()[-30:], *verdicts, str(failure)])) from None


def command(world, *words):
    call = world.replicas.command(*words, "-A")
    world.clock.run(until=lambda: world.replicas.idle)
    return call


def reasons(world, workloads):
    stored = (annotations(world.store.get(*each.place)).get("podmend.dev/since", "") for each in workloads)
    return [json.loads(text or "{}").get("reason") for text in stored]


def names(workloads):
    return sorted(each.ref.name for each in workloads)


def test_a_rotation_for_thirty_streams_goes_one_first_and_spares_the_batch_jobs(seed):
    streams, batch = jobs(30, namespaces=15), jobs(1, "Never") + jobs(1, "OnFailure")
    with simulated(seed, streams + batch) as (world, rotation):
        rotation.to("second")
        world.come_to_rest()
        (first, _), (second, _), *_ = rotation.stops
        assert second - first > 60
        assert rotation.stopped == names(streams)
        assert rotation.in_use(streams) == {"second"}
        assert reasons(world, batch) == ["batch-job", "batch-job"]
        assert at_rest.slots(world) == []


def test_a_rotation_reaches_each_stream_once_through_faults_and_wiped_annotations(seed):
    streams, batch = jobs(4), jobs(1, "Never")
    with simulated(seed, streams + batch, faults=FAULTS, fault_rate=0.05) as (world, rotation):
        rotation.to("second")
        for _ in range(4):
            world.pass_time(world.chance.uniform(1, 60))
            for each in world.workloads:
                wiped = dict.fromkeys(annotations(world.store.get(*each.place)))
                world.store.patch(*each.place, {"metadata": {"annotations": wiped}})
        world.come_to_rest()
        assert rotation.stopped == names(streams)
        assert rotation.in_use(streams) == {"second"}
        assert at_rest.slots(world) == []


def test_a_stop_that_a_sync_undoes_at_once_is_no_failure_and_is_made_again(seed):
    (stream,) = jobs(1)
    with simulated(seed, [stream]) as (world, rotation):

        def undo_the_first(plural, old, new):
            if len(rotation.stops) == 1 and plural == "sparkapplications" and dig(new, "spec", "suspend"):
                world.clock.after(0, world.store.patch, *stream.place, {"spec": {"suspend": None}})

        world.store.watchers.append(undo_the_first)
        rotation.to("second")
        world.come_to_rest()
        assert len(rotation.stops) == 2
        assert rotation.in_use([stream]) == {"second"}
        assert at_rest.slots(world) == []


@pytest.mark.parametrize(
    ("exit_code", "faults"), [(1, ()), (0, ()), (1, FAULTS)], ids=["crashes", "exits-with-0", "faults"]
)
def test_a_bad_rotation_stops_at_the_first_stream(seed, exit_code, faults):
    streams = jobs(30 if SOAK else 5)
    with simulated(seed, streams, faults=faults) as (world, rotation):
        rotation.exit_code = exit_code
        rotation.to("bad")
        world.pass_time(300)
        world.come_to_rest()
        assert len(rotation.stops) == 1
        assert reasons(world, streams).count("change-failed") == len(streams) - 1


def test_a_crash_soon_after_the_verification_stops_the_rest(seed):
    streams = jobs(8)
    with simulated(seed, streams) as (world, rotation):
        rotation.lasts = 90
        rotation.to("bad")
        world.come_to_rest()
        assert len(rotation.stops) == 3


def test_a_good_value_after_a_bad_one_mends_the_first_stream_and_goes_on(seed):
    streams = jobs(3)
    with simulated(seed, streams) as (world, rotation):
        rotation.to("bad")
        world.pass_time(300)
        for each in streams:
            each.doomed = False
        rotation.to("third")
        world.come_to_rest()
        assert rotation.in_use(streams) == {"third"}
        assert at_rest.slots(world) == []


def test_a_rollout_leaves_a_batch_job_out_and_only_an_approval_submits_that_again(seed):
    streams, batch = jobs(3), jobs(1, "Never")
    with simulated(seed, streams + batch, mode="report") as (world, rotation):
        rotation.to("second")
        assert command(world, "wait", "--timeout", "20s").exit_code == 1
        assert command(world, "rollout", "--yes").exit_code == 0
        assert rotation.stopped == names(streams)
        assert command(world, "approve", "--yes").exit_code == 0
        assert command(world, "wait", "--timeout", "5m").exit_code == 0
        assert rotation.in_use(streams + batch) == {"second"}

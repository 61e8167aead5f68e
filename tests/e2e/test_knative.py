"""The chart's default runtime, on Knative Serving and Eventing, with the default `min-ready` of a minute."""

import itertools
import threading
import time
from datetime import timedelta

import pytest

from podmend.model.objects import condition, name, parse_time, terminating
from podmend.model.stored import RESTART_AT
from tests.e2e.cluster import HOME, NEW, SERVE, wait

MOST_LATE = timedelta(seconds=15)
SWEEP_SECONDS = 300


@pytest.fixture(autouse=True)
def replicas(cluster):
    """The function's pods, once a second."""
    cluster.install("runtime=knative")
    samples, stop = [], threading.Event()

    def sample():
        while not stop.wait(1):
            samples.append(cluster.replicas())

    threading.Thread(target=sample, daemon=True).start()
    yield samples
    stop.set()


def await_zero(cluster):
    wait(lambda: not cluster.replicas(), "the function to scale to zero", 2 * SWEEP_SECONDS)


def ready_at(pod):
    return parse_time(condition(pod, "Ready")["lastTransitionTime"])


def test_an_edit_wakes_it_from_zero_and_one_replica_paces_the_change(cluster, team, replicas):
    boxes = team.fleet(4)
    await_zero(cluster)
    team.edit(*boxes, env=NEW)
    edited = cluster.api.now
    team.await_current(*boxes, env=NEW)
    assert (team.pods_of(*boxes), team.most_down) == ([2] * 4, 1)
    order = sorted(boxes, key=team.evicted_at)
    due = {after: ready_at(team.pod(before)) + timedelta(minutes=1) for before, after in itertools.pairwise(order)}
    late = [team.evicted_at(box) - at for box, at in due.items()]
    print("from zero:", team.evicted_at(order[0]) - edited, "late by:", *late)
    assert team.evicted_at(order[0]) - edited < timedelta(seconds=30)
    assert all(timedelta(0) <= each <= MOST_LATE for each in late)
    assert max(sum(not terminating(pod) for pod in pods) for pods in replicas) == 1


def test_the_end_of_a_notice_and_the_opening_of_a_window_wake_it(cluster, team):
    opening = (cluster.api.now + timedelta(minutes=3)).replace(second=0, microsecond=0)
    team.add(team.sandbox("told"), notice="40s", min_ready="0s")
    team.add(team.sandbox("nightly"), window=f"{opening.minute} {opening.hour} * * *", min_ready="0s")
    team.await_current("told", "nightly")
    team.edit("told", env=NEW)
    notice = wait(lambda: parse_time(team.pod("told")["metadata"]["annotations"].get(RESTART_AT)), "the notice")
    team.edit("nightly", env=NEW)
    team.await_current("told", "nightly", env=NEW)
    late = [team.evicted_at("told") - notice, team.evicted_at("nightly") - opening]
    print("late by:", *late)
    assert all(timedelta(0) <= each <= MOST_LATE for each in late)


def test_a_bad_change_stops_at_one_pod_and_the_revert_mends_it(cluster, team):
    boxes = team.fleet(3)
    team.edit(*boxes, command=["sh", "-c", "sleep 3; exit 1"])
    wait(lambda: sum("is stopped" in team.verdict(box)["message"] for box in boxes) == 2, "the change to stop", 400)
    assert sorted(team.pods_of(*boxes)) == [1, 1, 2]
    team.edit(*boxes, command=["sh", "-c", SERVE])
    team.await_current(*boxes, command=["sh", "-c", SERVE])
    assert sorted(team.pods_of(*boxes)) == [1, 1, 3]


def test_a_change_outlasts_a_killed_replica(cluster, team):
    boxes = team.fleet(2)
    team.edit(*boxes, env=NEW)
    wait(lambda: team.most_down, "the first eviction")
    cluster.run("kubectl", "-n", HOME, "delete", "pod", *map(name, cluster.replicas()), "--force", "--grace-period=0")
    team.await_current(*boxes, env=NEW)
    assert (team.pods_of(*boxes), team.most_down) == ([2, 2], 1)


def test_at_rest_a_pod_exists_for_under_a_quarter_of_the_time(cluster, team, replicas):
    team.fleet(2)
    await_zero(cluster)
    replicas.clear()
    time.sleep(SWEEP_SECONDS)
    share = sum(map(bool, replicas)) / len(replicas)
    print(f"a pod existed in {share:.0%} of the samples")
    assert 0 < share < 0.25

"""`idle-probe`. The stand-in kubelet gives each pod the address 127.0.0.1, so a server in the test answers for it."""

import pytest

from podmend.local import samples
from podmend.local.processes import free_port
from podmend.model.reasons import Reason
from tests.support.workload import JOBS, RECORDED, answer, serving, spark

NEW = "example/agent:2.0"


@pytest.fixture
def workload():
    with serving() as server:
        yield server


def stale(world, port, pod_spec=None, **policy):
    box = samples.sandbox("box")
    box["spec"]["podTemplate"]["spec"] |= pod_spec or {}
    return world.edit(world.running(box, idle_probe=f":{port}/idle", **policy), NEW)


def held_for(world, resource, **settings):
    drift = world.event(resource, **settings).drift
    assert drift.state == "Held"
    assert world.evictions == 0
    return drift.reason


def test_a_spark_connect_server_is_evicted_only_once_its_job_and_its_streaming_query_have_ended(world, workload):
    connect = samples.spark_connect("etl", 0)
    connect["spec"]["sparkConf"] = {"spark.ui.port": str(workload.port)}
    connect = world.running(connect, idle_probe="spark")
    world.patch(connect, {"spec": {"sparkConf": {"spark.sql.ansi.enabled": "false"}}})
    workload.answers = spark() | {JOBS: answer(200, RECORDED["running"])}
    assert held_for(world, connect) is Reason.NOT_IDLE
    assert "Spark is running a job" in world.verdict(connect)["message"]
    workload.answers = spark("between batches")
    assert held_for(world, connect) is Reason.NOT_IDLE
    workload.answers = spark("stopped")
    assert world.mend(connect).drift.state == "UpToDate"
    assert world.evictions == 1


def test_only_a_2xx_means_idle_and_no_redirect_is_followed(world, workload):
    box = stale(world, workload.port)
    workload.answers["/elsewhere"] = answer(200)
    for status in (503, 404, 302):
        workload.answers["/idle"] = answer(status, header="Location: /elsewhere")
        assert held_for(world, box) is Reason.NOT_IDLE
    assert "the status 302" in world.verdict(box)["message"]
    workload.answers["/idle"] = answer(204)
    assert world.mend(box).drift.state == "UpToDate"
    assert world.evictions == 1
    assert {lines[0] for lines in workload.requests} == {"GET /idle HTTP/1.1"}


@pytest.mark.parametrize("reason", [Reason.NOT_IDLE, Reason.UNREACHABLE])
def test_max_stale_ends_the_hold_of_a_pod_that_is_not_idle_or_cannot_be_reached(world, workload, reason):
    box = stale(world, workload.port if reason is Reason.NOT_IDLE else free_port(), max_stale="1h")
    assert held_for(world, box) is reason
    world.later(minutes=59)
    assert held_for(world, box) is reason
    world.later(minutes=2)
    assert world.event(box).drift.state == "Restarting"
    assert world.evictions == 1


def test_a_pod_that_is_not_ready_and_gives_no_answer_is_restarted(world):
    box = stale(world, free_port())
    world.patch(world.pods()[0], {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}, "status")
    assert world.event(box).drift.state == "Restarting"
    assert world.evictions == 1


def test_a_pod_on_the_hosts_network_is_never_asked(world, workload):
    workload.answers["/idle"] = answer(200)
    box = stale(world, workload.port, {"hostNetwork": True})
    assert held_for(world, box) is Reason.UNREACHABLE
    assert workload.requests == []
    assert "the host's network" in world.verdict(box)["message"]


def test_the_pod_is_asked_only_when_nothing_else_holds_it(world, workload):
    workload.answers["/idle"] = answer(200)
    ahead = world.running(samples.sandbox("ahead"))
    box = stale(world, workload.port, busy="true", notice="1m")
    assert held_for(world, box) is Reason.BUSY
    world.annotate(box, busy=None)
    assert held_for(world, box) is Reason.NOTICE
    world.later(minutes=2)
    world.event(world.edit(ahead, NEW), max_restarts=1)
    assert world.event(box, max_restarts=1).drift.reason is Reason.BUDGET
    assert workload.requests == []
    world.settle()
    world.sweep(max_restarts=1)
    assert world.leaving("box")
    assert world.evictions == 2
    assert workload.requests

"""Executors that are retired on purpose, beside executors that keep dying."""

from datetime import timedelta

import pytest

from podmend.kinds.spark import turnover
from podmend.local import spark_driver
from podmend.model.objects import format_time
from tests.support.observations import NOW, application, planned, settled, started

INTERVAL = "spark.kubernetes.executor.rollInterval"
ROLLING = {
    "spark.plugins": "com.example.Metrics,org.apache.spark.scheduler.cluster.k8s.ExecutorRollPlugin",
    "spark.decommission.enabled": "true",
    INTERVAL: "30s",
}


def exits(code, reason):
    def end(pod, now):
        state = {"terminated": {"exitCode": code, "reason": reason, "finishedAt": format_time(now)}}
        container = {"name": "spark-kubernetes-executor", "ready": False, "state": state}
        pod["status"] = {"phase": "Failed" if code else "Succeeded", "containerStatuses": [container]}

    return end


def drained(pod, now):
    pod["metadata"]["deletionTimestamp"] = format_time(now + timedelta(seconds=30))
    pod["status"]["conditions"].append({"type": "DisruptionTarget", "status": "True"})


CRASHES, COMPLETES = exits(1, "Error"), exits(0, "Completed")


def states(conf, *, required=2, every=30, at_once=1, ends=(), kept=False, steps=40):
    """The states seen while the oldest executors are replaced. `ends` says how those of each step show their end."""
    app, driver, *live = application(required)
    app["spec"]["sparkConf"] = conf
    number, ended, found = required, [], set()
    for step in range(steps):
        now = NOW + timedelta(seconds=every * step)
        ended = ended if kept else []
        for _ in range(at_once):
            old, number = live.pop(0), number + 1
            if step < len(ends):
                ends[step](old, now - timedelta(seconds=1))
                ended.append(old)
            live.append(started(spark_driver.executor_pod(app, driver, number)))
            live[-1]["metadata"]["creationTimestamp"] = format_time(now)
        found.add(planned(app, driver, *live, *ended, now=now).result.readiness.state)
        app, *_ = settled(app, driver, *live, *ended, now=now)
    return found


HEALTHY = {
    "a roll": (ROLLING, {}),
    "a roll of the only executor": (ROLLING, {"required": 1}),
    "a roll that only sweeps see": (ROLLING, {"every": 120, "at_once": 4}),
    "a roll after one crash, whose pod stays": (ROLLING, {"required": 1, "ends": [CRASHES], "kept": True}),
    "decommissioning": ({}, {"ends": [COMPLETES] * 40}),
    "decommissioning whose pods stay": ({}, {"ends": [COMPLETES] * 40, "kept": True}),
    "one drain after another": ({}, {"ends": [drained] * 40}),
}
DYING = {
    "no roll": ({}, {}),
    "more go than the roll retires": (ROLLING, {"at_once": 2}),
    "they go faster than a slow roll": (ROLLING | {INTERVAL: "1h"}, {}),
    "crashes at the pace of the roll": (ROLLING, {"ends": [CRASHES] * 6, "steps": 6}),
    "out of memory, with exit code 0": ({}, {"ends": [exits(0, "OOMKilled")] * 40}),
    "deaths beside retired pods that stay": ({}, {"ends": [COMPLETES] * 5, "kept": True}),
}


@pytest.mark.parametrize(("conf", "scene"), HEALTHY.values(), ids=HEALTHY)
def test_planned_retirements_leave_it_ready(conf, scene):
    assert states(conf, **scene) == {"Ready"}


@pytest.mark.parametrize(("conf", "scene"), DYING.values(), ids=DYING)
def test_executors_that_keep_dying_are_found(conf, scene):
    assert "Waiting" in states(conf, **scene)


@pytest.mark.parametrize(
    ("change", "in_an_hour"),
    [
        ({}, 120),
        ({INTERVAL: "30"}, 120),
        ({INTERVAL: " 2MIN "}, 30),
        ({INTERVAL: "60000ms"}, 60),
        ({INTERVAL: "500ms"}, 0),
        ({INTERVAL: "0"}, 0),
        ({INTERVAL: "soon"}, 0),
        ({INTERVAL: None}, 0),
        ({"spark.plugins": "com.example.Metrics"}, 0),
        ({"spark.decommission.enabled": "false"}, 0),
        ({"spark.decommission.enabled": None}, 120),
    ],
)
def test_the_pace_of_a_roll_is_read_as_spark_reads_it(change, in_an_hour):
    assert turnover.rolled_in(timedelta(hours=1), {"spec": {"sparkConf": ROLLING | change}}) == in_an_hour

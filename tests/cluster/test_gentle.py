"""A resize in place, a notice and `busy`. The kubelet that reports a new size is a stand-in."""

import json
from datetime import timedelta

import pytest

from podmend.local import kubelet, samples
from podmend.model.errors import Refused
from podmend.model.objects import annotations, format_time, parse_time, uid
from podmend.model.reference import POD
from tests.support import roles, scenarios
from tests.support.scenarios import sized


@pytest.fixture
def box(world):
    if world.plane.minor < 33:
        pytest.skip("resizing in place is off by default before Kubernetes 1.33")
    world.stand_ins = scenarios.BOXES
    return world.running(sized(cpu="1", memory="1Gi"), resize="in-place")


def resize(world, box, **requests):
    return world.patch(box, {"spec": sized(**requests)["spec"]})


def requests(world, pod_name="box"):
    return world.pod(pod_name)["spec"]["containers"][0]["resources"]["requests"]


def history(world, name="sandbox/box"):
    return json.loads(world.cli("explain", name, "-n", world.ns, "-o", "json").stdout)["restarts"]


def test_a_resize_keeps_the_pod_and_is_done_when_the_kubelet_says_so(world, box):
    pod = uid(world.pod("box"))
    for cpu in ("2", "500m"):
        resize(world, box, cpu=cpu, memory="2Gi")
        assert " resize " in world.cli("plan", "-n", world.ns).stdout
        assert [world.event(box).drift.state for _ in range(2)] == ["Restarting"] * 2
        assert (len(world.budget().slots), requests(world)) == (1, {"cpu": cpu, "memory": "2Gi"})
        world.settle()
        assert (world.event(box).drift.state, world.budget().slots) == ("UpToDate", ())
    assert (uid(world.pod("box")), world.evictions, world.writes_of(world.sweep)) == (pod, 0, [])
    assert [(each["remedy"], each["outcome"]) for each in history(world)] == [("resize", "succeeded")] * 2


@pytest.mark.parametrize(
    ("wanted", "why"),
    [
        ({"cpu": str(kubelet.MOST_CPUS), "memory": "1Gi"}, "its last resize didn't leave it with this size"),
        ({}, "the API server would refuse"),
    ],
)
def test_what_cannot_be_resized_is_restarted_with_the_reason(world, box, wanted, why):
    resize(world, box, **wanted)
    assert [world.mend(box) for _ in range(3)][-1].drift.state == "UpToDate"
    assert (world.evictions, world.budget().slots, why in history(world)[0]["message"]) == (1, (), True)


def test_without_the_right_to_resize_it_restarts(world, box):
    world.account(roles.rules_without("pods/resize"))
    assert world.mend(resize(world, box, cpu="2", memory="1Gi")).drift.state == "UpToDate"
    assert (world.evictions, "pods/resize" in history(world)[0]["message"]) == (1, True)


@pytest.mark.parametrize(("change", "evictions"), [({"cpu": "2"}, 0), ({"memory": "2Gi"}, 1)])
@pytest.mark.usefixtures("box")
def test_a_servers_cpu_is_resized_but_not_its_memory(world, change, evictions):
    def template(**sizes):
        server = {"name": "spark-kubernetes-driver", "resources": {"requests": {"cpu": "1", "memory": "1Gi"} | sizes}}
        return {"template": {"spec": {"containers": [server]}}}

    world.stand_ins, connect = scenarios.CONNECTS, samples.spark_connect("etl", 0)
    connect["spec"]["server"] = template()
    connect = world.running(connect, resize="in-place")
    assert world.mend(world.patch(connect, {"spec": {"server": template(**change)}})).drift.state == "UpToDate"
    assert (world.evictions, change.items() <= requests(world, "etl-server").items()) == (evictions, True)
    assert ("a JVM keeps its heap size" in history(world, "sparkconnect/etl")[0]["message"]) == bool(evictions)


def test_the_guard_lets_podmend_resize_no_other_pod(world, box):
    spec = world.get(box)["spec"]["podTemplate"]["spec"]
    world.add({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "other"}, "spec": spec})
    body = sized(cpu="2", memory="1Gi")["spec"]["podTemplate"]
    with pytest.raises(Refused) as refusal:
        world.cluster().api.patch(POD, world.ns, "other", body, "resize")
    assert "ValidatingAdmissionPolicy" in refusal.value.status["message"]


def told(world):
    return parse_time(annotations(world.pod("box")).get("podmend.dev/restart-at"))


def test_a_pod_has_notice_which_holds_no_slot_and_which_a_revert_withdraws(world):
    box = world.running(notice="5m")
    assert (world.event(world.edit(box, scenarios.NEW)).drift.reason, world.budget().slots) == ("notice", ())
    assert abs(told(world) - world.api.now - timedelta(minutes=5)) < timedelta(seconds=30)
    assert (world.event(world.edit(box, scenarios.OLD)).drift.state, told(world)) == ("UpToDate", None)
    world.later(minutes=10)
    world.event(world.edit(box, scenarios.NEW))
    world.later(minutes=4)
    assert (world.writes_of(world.sweep), world.evictions) == ([], 0)
    world.later(minutes=1, seconds=1)
    assert (world.mend(box).drift.state, world.evictions, told(world)) == ("UpToDate", 1, None)


@pytest.mark.parametrize("ended_by", ["its time", "max-stale"])
def test_busy_holds_until(world, ended_by):
    in_an_hour = format_time(world.api.now + timedelta(hours=1))
    box = world.running(**({"busy": in_an_hour} if ended_by == "its time" else {"busy": "true", "max_stale": "1h"}))
    world.event(world.edit(box, scenarios.NEW))
    world.later(minutes=58)
    assert (world.sweep()["box"].drift.reason, world.evictions) == ("busy", 0)
    world.later(minutes=3)
    world.sweep()
    assert world.evictions == 1

"""Resources that are replaced whole, Leases that are lost, and calls that come late."""

import pytest

from podmend.events.parse import ResourceEvent
from podmend.local import kubelet, samples
from podmend.local.types import SANDBOX
from podmend.model.objects import name, uid
from podmend.model.purpose import Job
from podmend.model.reference import LEASE, NAMESPACE
from tests.support import scenarios

NEW = scenarios.NEW


def bad(tag=1):
    return f"example/{kubelet.BAD_IMAGE}:{tag}"


def replace(world, box, image):
    """As `kubectl replace` does, which wipes the annotations."""
    manifest = samples.sandbox(name(box), image)
    manifest["metadata"] |= {key: world.get(box)["metadata"][key] for key in ("namespace", "resourceVersion")}
    world.api.replace(SANDBOX, manifest)


@pytest.fixture
def boxes(world):
    world.stand_ins, world.settings["max_restarts"] = scenarios.BOXES, 1
    return world.fleet(4)


def test_three_bad_images_by_replace_hit_one_pod(world, boxes):
    for tag in range(3):
        for box in boxes:
            replace(world, box, bad(tag))
        for _ in range(2):
            world.sweep()
            world.settle()
    assert sum(world.image(name(box)) != scenarios.OLD for box in boxes) == 1


def test_a_crash_after_a_replace_with_no_change_is_not_missed(world, boxes):
    world.mend(world.edit(boxes[0], NEW))
    replace(world, boxes[0], NEW)
    world.event(boxes[0])
    kubelet.crash(world.api, world.pod("box-00"), world.api.now)
    assert world.event(boxes[0]).drift.state == "Stuck"
    assert len(world.budget().slots) == 1


def test_a_deleted_resources_slot_is_freed_though_the_installation_is_off(world, boxes):
    world.settings["mode"] = "off"
    world.api.patch(NAMESPACE, "", world.ns, {"metadata": {"annotations": {"podmend.dev/mode": "enforce"}}})
    for box in boxes[:2]:
        world.event(world.edit(box, bad()))
    world.delete(boxes[0])
    world.send(ResourceEvent(world.ref(boxes[0]), deleted=True))
    assert [slot.uid for slot in world.budget().slots] == [uid(boxes[1])]


def test_a_lost_budget_is_filled_again_before_a_slot_is_given_out(world, boxes):
    world.mend(world.edit(boxes[0], bad()))
    world.delete(world.api.get(LEASE, world.ns, "podmend-budget"))
    assert world.event(world.edit(boxes[1], bad())).drift.reason == "budget"
    assert [slot.uid for slot in world.budget().slots] == [uid(boxes[0])]
    (warning,) = (each for each in world.events("Warning") if each["reason"] == "BudgetLost")
    assert "pause" in warning["message"]


def test_a_late_call_does_not_free_the_slot_of_the_resize_that_followed(world):
    world.stand_ins = scenarios.BOXES
    box = world.running(scenarios.sized(cpu="1"), resize="in-place")
    world.event(world.edit(box, NEW))
    world.settle()

    def resize_meanwhile(call):
        if call.method == "PUT" and call.path.partition("?")[0].endswith("podmend-budget"):
            world.proxy.fault = lambda call: None
            spec = world.get(box)["spec"]
            spec["podTemplate"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "2"}}
            world.event(box, qps=99)  # Another replica.
            world.event(world.patch(box, {"spec": spec}), qps=99)

    world.proxy.fault = resize_meanwhile
    assert world.event(box).drift.state == "Restarting"
    assert [slot.number for slot in world.budget().slots] == [2]


def test_with_a_function_for_each_job_a_deleted_application_frees_its_slot(world):
    (app,) = scenarios.resubmission(world)
    readiness = frozenset({Job.READINESS})
    world.send(ResourceEvent(world.ref(app)), readiness)
    assert len(world.budget().slots) == 1
    world.delete(app)
    world.send(ResourceEvent(world.ref(app), deleted=True), readiness)
    assert world.budget().slots == ()


def test_an_approval_does_not_come_back_with_its_revision(world):
    box = world.running(mode="report")
    world.edit(box, NEW)
    assert world.cli("approve", "sandbox/box", "-n", world.ns).returncode == 0
    world.mend(box)
    world.edit(box, scenarios.OLD)
    assert world.cli("approve", "sandbox/box", "-n", world.ns).returncode == 0
    world.mend(box)
    assert world.event(world.edit(box, NEW)).drift.reason == "mode"
    assert world.evictions == 2


def test_explain_says_who_can_let_through_what_is_locked(world):
    world.edit(world.running(mode="report"), NEW)
    said = world.cli("explain", "sandbox/box", "-n", world.ns, locked="approve").stdout
    assert "approve is locked by PODMEND_LOCKED. Only someone who may edit that" in said
    assert "podmend approve" not in said


def test_a_sweep_with_many_slots_loses_few_writes(world):
    world.stand_ins = scenarios.BOXES
    for box in world.fleet(24):
        world.edit(box, NEW)
    calls = world.calls_of(lambda: world.sweep(max_restarts=20))
    assert world.evictions == 20
    assert sum(call.status == 409 and "leases" in call.path for call in calls) <= 3  # Four workers make the Lease.

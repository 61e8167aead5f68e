"""`podmend rollout`, with no function running."""

import os
import signal

import pytest

from podmend.local import kubelet, stand_ins
from podmend.local.processes import until
from podmend.model.objects import name
from tests.support import scenarios
from tests.support.tools import soak_only

OLD, NEW, UNPULLABLE = scenarios.OLD, scenarios.NEW, f"example/{kubelet.BAD_IMAGE}:1"


@pytest.fixture
def boxes(world):
    world.stand_ins, world.settings["mode"] = scenarios.BOXES, "report"
    return world.fleet(4)


def edit(world, boxes, image):
    for box in boxes:
        world.edit(box, image)


def roll(world, *flags, **settings):
    with stand_ins.running(world.api, world.ns, world.stand_ins):
        return world.cli("rollout", "-n", world.ns, *flags, **settings)


def images(world, boxes):
    return [world.image(name(box)) for box in boxes]


def test_each_step_is_verified_before_the_next_and_enforcing_resources_are_left_to_themselves(world, boxes):
    edit(world, boxes, NEW)
    world.annotate(boxes[3], mode="enforce")
    assert world.writes_of(lambda: roll(world, "--dry-run")) == []
    done = roll(world, "--steps", "1,100%")
    said = [line.replace(f"{world.ns}/", "") for line in done.stderr.splitlines()[1:]]
    assert said == [
        "Not in the rollout, since they enforce and restart on their own: box-03.",
        "Rollout of 3 resources.",
        "  spec.podTemplate.spec.containers[agent].image changed",
        "Step 1 (1 pod): box-00",
        "Step 2 (2 pods): box-01, box-02",
        "Each step must be ready (--min-ready adds a wait) before the next begins.",
        "Step 1 of 2: letting through box-00",
        "Step 1 of 2: verified, 1 in all",
        "Step 2 of 2: letting through box-01, box-02",
        "Step 2 of 2: verified, 3 in all",
        "The rollout is done.",
        "It leaves 1 resource stale.",
    ]
    assert (done.returncode, images(world, boxes), world.budget().slots) == (0, [NEW, NEW, NEW, OLD], ())
    assert not any("rollout" in world.verdict(box) for box in boxes)


def test_a_crashing_canary_stops_it_and_a_revert_mends_that(world, boxes):
    edit(world, boxes, f"example/{kubelet.CRASHING_IMAGE}:1")
    for _ in range(2):
        done = roll(world, "--min-ready", "1m")
        assert (done.returncode, world.evictions) == (1, 1)
        assert all(words in done.stderr for words in ("failed at step 1", "has crashed", "revert")), done.stderr
    edit(world, boxes, OLD)
    done = roll(world)
    assert (done.returncode, world.evictions, images(world, boxes)) == (0, 2, [OLD] * 4), done.stderr
    assert world.budget().slots == ()


def test_a_second_run_goes_on_where_the_first_ended(world, boxes):
    edit(world, boxes, NEW)
    assert roll(world, "--steps", "1").returncode == 0
    done = roll(world, "--steps", "1,100%")
    assert "It goes on after the first 1." in done.stderr
    assert images(world, boxes) == [NEW] * 4
    assert world.evictions == 4


@pytest.mark.parametrize(
    ("settings", "policy", "words"),
    [
        ({"window": "0 0 29 2 *"}, {}, "outside the window"),
        ({}, {"busy": "true"}, "marked busy"),
        ({"max_restarts": 0}, {}, "max-restarts is 0"),
        ({}, {}, "paused"),
    ],
)
def test_it_keeps_to_the_other_gates(world, boxes, settings, policy, words):
    world.annotate(world.edit(boxes[0], NEW), **policy)
    if words == "paused":
        world.cli("pause", f"namespace/{world.ns}")
    done = world.cli("rollout", "-n", world.ns, "--timeout", "0s", **settings)
    assert (done.returncode, world.evictions, words in done.stderr.partition("timed out")[2]) == (1, 0, True)
    assert "rollout" not in world.verdict(boxes[0])


def test_it_keeps_to_the_budget_and_to_its_application(world, boxes):
    edit(world, boxes, NEW)
    for box in boxes[:3]:
        world.patch(box, {"metadata": {"labels": {"app.kubernetes.io/instance": "data"}}})
    done = world.cli("rollout", "--app", "data", "--steps", "100%", "--timeout", "0s", max_restarts=2)
    assert (done.returncode, world.evictions) == (1, 2), done.stderr
    assert (roll(world, "--app", "data", max_restarts=2).returncode, images(world, boxes)) == (0, [NEW, NEW, NEW, OLD])


def test_a_canary_that_exits_cleanly_stops_it_too(world, boxes):
    def finish_new_pods(api, namespace):
        for pod in world.pods():
            if pod["spec"]["containers"][0]["image"] == NEW and pod["status"]["phase"] == "Running":
                world.patch(pod, {"status": {"phase": "Succeeded"}}, "status")

    edit(world, boxes, NEW)
    world.stand_ins = (*scenarios.BOXES, finish_new_pods)
    done = roll(world, "--min-ready", "1m")
    assert (done.returncode, world.evictions, "ended before it was verified" in done.stderr) == (1, 1, True)


def test_a_canary_that_is_reverted_proves_nothing_and_the_next_takes_its_place(world, boxes):
    edit(world, boxes, NEW)
    world.settings["window"] = "0 0 29 2 *"
    world.start("rollout", "-n", world.ns, "--steps", "1,100%")
    until(lambda: "Waiting for" in world.plane.processes.log(f"rollout-{world.ns}"), "the canary")
    world.edit(boxes[0], OLD)
    until(lambda: "rollout" in world.verdict(boxes[1]), "the next canary")
    assert "rollout" not in world.verdict(boxes[2])


@soak_only
def test_a_crashed_canary_that_alone_is_reverted_proves_nothing_to_the_next_run(world, boxes):
    edit(world, boxes, f"example/{kubelet.CRASHING_IMAGE}:1")
    assert roll(world, "--min-ready", "1m", "--steps", "1,100%").returncode == 1
    assert world.mend(world.edit(boxes[0], OLD)).drift.state == "UpToDate"
    done = roll(world, "--min-ready", "1m", "--steps", "1,100%")
    assert (done.returncode, images(world, boxes).count(OLD), world.evictions) == (1, 3, 3), done.stderr


def test_an_unready_canary_that_is_reverted_during_the_run_proves_nothing(world, boxes):
    edit(world, boxes, UNPULLABLE)
    with stand_ins.running(world.api, world.ns, world.stand_ins):
        world.start("rollout", "-n", world.ns, "--steps", "1,100%")
        until(lambda: any(pod["spec"]["containers"][0]["image"] == UNPULLABLE for pod in world.pods()), "the canary")
        world.edit(boxes[0], OLD)
        until(lambda: "rollout" in world.verdict(boxes[1]), "the next canary")
        until(lambda: world.evictions >= 3, "its restart")
    assert "rollout" not in world.verdict(boxes[2])


def test_it_announces_the_min_ready_that_applies(world, boxes):
    edit(world, boxes, NEW)
    world.annotate(boxes[0], min_ready="2m")
    assert "for its min-ready, 0s to 120s, before" in roll(world, "--dry-run").stderr
    assert "stay ready for 120s before" in roll(world, "--dry-run", "sandbox/box-00").stderr


def test_after_a_revert_the_same_bad_change_waits_for_a_new_rollout(world, boxes):
    bad = f"example/{kubelet.CRASHING_IMAGE}:1"
    edit(world, boxes, bad)
    assert roll(world, "--min-ready", "1m").returncode == 1
    world.mend(world.edit(boxes[0], OLD))
    assert (world.event(world.edit(boxes[0], bad)).drift.reason, world.evictions) == ("mode", 2)


def test_each_distinct_change_has_a_canary(world, boxes):
    edit(world, boxes[:2], NEW)
    edit(world, boxes[2:], bad := f"example/{kubelet.BAD_IMAGE}:1")
    done = roll(world, "--steps", "1,100%", ready_timeout="3s", canary="true")
    assert done.returncode == 1
    assert images(world, boxes).count(bad) == 1


def test_it_fails_where_every_stale_resource_is_left_out_or_nothing_matches(world, boxes):
    world.annotate(world.edit(boxes[0], NEW), mode="off")
    assert world.cli("rollout", "-n", world.ns).returncode == 1
    assert world.cli("rollout", "-n", world.ns, "-l", "team=nobody").returncode != 0


def test_after_ctrl_c_nothing_more_restarts(world, boxes):
    edit(world, boxes, NEW)
    world.settings["max_restarts"] = 1
    process = world.start("rollout", "-n", world.ns, "--steps", "100%")
    until(lambda: "letting through" in world.plane.processes.log(f"rollout-{world.ns}"), "the step")
    os.kill(process, signal.SIGINT)
    until(lambda: "Nothing more restarts" in world.plane.processes.log(f"rollout-{world.ns}"), "its end")
    for _ in range(3):
        world.settle()
        world.sweep()
    assert world.evictions == 1


def test_a_mistyped_namespace_proves_nothing(world):
    for command in ("rollout", "status"):
        done = world.cli(command, "-n", "agnets", namespaces="")
        assert (done.returncode, "namespace/agnets not found" in done.stderr) == (2, True)

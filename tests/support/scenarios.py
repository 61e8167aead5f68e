"""Situations that need mending, for the fault and race tests. Each returns the resources to send events for."""

from podmend.local import application_operator, connect_operator, kubelet, samples, sandbox_operator, spark_driver
from podmend.model.objects import annotations, dig

OLD, NEW = "example/agent:1.0", "example/agent:2.0"
BOXES = (sandbox_operator.step, kubelet.step)
APPLICATIONS = (application_operator.step, spark_driver.step, kubelet.step)


def manifest(kind, image):
    if kind == "Sandbox":
        return samples.sandbox("box", image)
    connect = samples.spark_connect("etl", 0)
    return connect | {"spec": connect["spec"] | {"image": image}}


def sandbox_drift(world):
    world.stand_ins = BOXES
    return [world.edit(world.running(), NEW)]


def connect_drift(world):
    world.stand_ins = (connect_operator.step, kubelet.step)
    return [world.patch(world.running(manifest("SparkConnect", OLD)), {"spec": {"image": NEW}})]


def prune(world):
    world.stand_ins = APPLICATIONS
    app = world.running(samples.spark_application("app", 1))
    return [world.patch(app, {"status": {"executorState": samples.gone_executors("app", 10, 250)}}, "status")]


def orphans(world):
    world.stand_ins = APPLICATIONS
    app = world.running(samples.spark_application("app", 2))
    world.patch(app, {"spec": {"suspend": True}})
    world.settle()
    world.annotate(app, observed_generation="2")
    return [app]


def requeue(world):
    world.stand_ins = APPLICATIONS
    stuck = samples.spark_application("app", 1, nodeSelector=kubelet.NO_SUCH_NODE)
    app = world.running(stuck, on_timeout="requeue", ready_timeout="1h", max_requeues=1)
    world.later(minutes=61)
    return [app]


def budget(world):
    world.stand_ins, world.settings["max_restarts"] = BOXES, 1
    return [world.edit(box, NEW) for box in world.fleet(2)]


ALL = (sandbox_drift, connect_drift, prune, orphans, requeue, budget)


def end_state(world, resources):
    live = [world.get(each) for each in resources]
    return {
        "evictions": world.evictions,
        "pods": sorted(
            (pod["spec"]["containers"][0]["image"], "podmend.dev/stamp" in annotations(pod)) for pod in world.pods()
        ),
        "verdicts": [
            [annotations(each).get(f"podmend.dev/{key}") for key in ("drift", "readiness", "message")] for each in live
        ],
        "specs": [each["spec"] for each in live],
        "entries": [len(dig(each, "status", "executorState") or ()) for each in live],
        "submissions": [dig(each, "status", "submissionAttempts") for each in live],
        "budget": (world.budget().slots, world.budget().waiters),
    }

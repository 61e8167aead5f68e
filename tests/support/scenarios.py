"""Situations that need mending, for the fault and race tests. Each returns the resources to send events for."""

from podmend.local import (
    application_operator,
    connect_operator,
    kubelet,
    samples,
    sandbox_claims,
    sandbox_operator,
    spark_driver,
)
from podmend.model.objects import annotations, dig, uid
from tests.support.roles import rules_without

OLD, NEW = "example/agent:1.0", "example/agent:2.0"
BOXES = (sandbox_operator.step, kubelet.step)
CONNECTS = (connect_operator.step, kubelet.step)
APPLICATIONS = (application_operator.step, spark_driver.step, kubelet.step)


def manifest(kind, image):
    if kind == "Sandbox":
        return samples.sandbox("box", image)
    connect = samples.spark_connect("etl", 0)
    return connect | {"spec": connect["spec"] | {"image": image}}


def config_map(name="settings", **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def secret(**data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "settings"}, "stringData": data}


def _with_container(name, **fields):
    box = samples.sandbox(name)
    box["spec"]["podTemplate"]["spec"]["containers"][0] |= fields
    return box


def reading(source, name="box"):
    """A Sandbox that uses the key `level` of the `configMap` or `secret` named `settings`."""
    reference = {f"{source}KeyRef": {"name": "settings", "key": "level"}}
    return _with_container(name, env=[{"name": "LEVEL", "valueFrom": reference}])


def sized(**requests):
    return _with_container("box", resources={"requests": requests})


def sandbox_drift(world):
    world.stand_ins = BOXES
    return [world.edit(world.running(), NEW)]


def claimed(world, *names, **template):
    """Running Sandboxes that podmend has seen, of claims with these names. podmend may follow their template."""
    world.stand_ins = (sandbox_claims.step, *BOXES)
    world.account(rules_without())
    made = samples.sandbox_template("agent")
    made = world.add(made | {"spec": made["spec"] | template})
    world.add(samples.warm_pool("agent", 0))
    for each in names:
        world.add(samples.sandbox_claim(each, "agent"))
    world.settle()
    world.sweep()
    return made, [world.get(samples.sandbox(each)) for each in names]


def template(world):
    world.settings["on_template_change"] = "restart"
    made, boxes = claimed(world, "box")
    world.edit(made, NEW)
    return boxes


def connect_drift(world):
    world.stand_ins = CONNECTS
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


def request(world):
    """This is also the first sight of a Secret, so podmend makes its key. It runs as an administrator for that."""
    world.stand_ins = BOXES
    world.kubeconfig = world.plane.write_kubeconfig(world.ns, world.plane.token, world.proxy.url)
    world.add(secret(level="one"))
    box = world.running(reading("secret"))
    return [world.annotate(box, restart=uid(world.pod("box")), on_config_change="restart")]


def rotation_with_notice(world):
    world.stand_ins, settings = BOXES, world.add(config_map(level="info"))
    box = world.running(reading("configMap"), on_config_change="restart", restart_on="1", notice="1m")
    world.patch(settings, {"data": {"level": "debug"}})
    return [world.annotate(box, restart_on="2")]


def failure(world):
    world.stand_ins = BOXES
    box = world.running(on_failure="recreate")
    kubelet.fail(world.api, world.pod("box"))
    return [box]


def resize(world):
    world.stand_ins = BOXES
    return [world.patch(world.running(sized(cpu="1"), resize="in-place"), {"spec": sized(cpu="2")["spec"]})]


def resubmission(world):
    world.stand_ins = APPLICATIONS
    app = world.running(samples.spark_application("app", 1))
    return [world.annotate(app, restart=app["status"]["submissionID"])]


ALL = (
    *(sandbox_drift, connect_drift, prune, orphans, requeue, budget),
    *(request, rotation_with_notice, failure, resize, resubmission, template),
)


def end_state(world, resources):
    live = [world.get(each) for each in resources]
    return {
        "evictions": world.evictions,
        "pods": sorted(
            (container["image"], str(container["resources"]), sorted(annotations(pod)))
            for pod in world.pods()
            for container in pod["spec"]["containers"]
        ),
        "verdicts": [
            [annotations(each).get(f"podmend.dev/{key}") for key in ("drift", "readiness", "message", "restart")]
            for each in live
        ],
        "specs": [each["spec"] for each in live],
        "entries": [len(dig(each, "status", "executorState") or ()) for each in live],
        "submissions": [dig(each, "status", "submissionAttempts") for each in live],
        "budget": (world.budget().slots, world.budget().waiters),
    }

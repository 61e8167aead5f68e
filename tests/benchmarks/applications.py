"""Large Spark applications. The operator's status writes are simulated."""

import json

from podmend.local import application_operator, function, kubelet, samples, spark_driver
from podmend.local.types import SPARK_APP
from podmend.model.errors import Refused
from podmend.model.objects import annotations, name, uid
from podmend.model.reference import POD
from tests.benchmarks import measure


def running(plane, namespace, instances):
    plane.add_namespace(namespace)
    app = plane.api.create(SPARK_APP, namespace, samples.spark_application("clickstream-sessions", instances))
    for step in (application_operator.step, kubelet.step, application_operator.step):
        step(plane.api, namespace)
    return app, plane.api.get(POD, namespace, f"{name(app)}-driver")


def start_executor(plane, app, driver, number):
    namespace = app["metadata"]["namespace"]
    pod = plane.api.create(POD, namespace, spark_driver.executor_pod(app, driver, number))
    return plane.api.patch(POD, namespace, name(pod), {"status": kubelet.status(pod)}, "status")


def record(plane, app, entries):
    plane.api.patch(
        SPARK_APP, app["metadata"]["namespace"], name(app), {"status": {"executorState": entries}}, "status"
    )


def storm(plane):
    app, driver = running(plane, "storm", 1000)
    podmend = function.start(plane.processes, plane.kubeconfig)
    before = measure.requests(plane, "LIST", "pods")
    for number in range(1, 1001):
        pod = start_executor(plane, app, driver, number)
        assert podmend.send("dev.knative.apiserver.resource.update", pod).status == 204
        record(plane, app, {name(pod): "RUNNING"})
    verdict = annotations(plane.api.get(SPARK_APP, "storm", name(app)))["podmend.dev/readiness"]
    lists = measure.requests(plane, "LIST", "pods") - before
    yield f"{lists} pod lists for 1,000 executors (target 20), and {verdict} at the end"


def streaming(plane):
    podmend = function.start(plane.processes, plane.kubeconfig)
    for namespace in ("without", "with"):
        (app, driver), alive, sizes = running(plane, namespace, 50), [], []
        try:
            # Of each batch of 1,000, the last 50 are real pods. The others have come and gone.
            for first in range(1, 100_001, 1000):
                ended = dict.fromkeys(map(name, alive), "UNKNOWN") | samples.gone_executors(name(app), first, 950)
                measure.in_parallel(lambda pod, at=namespace: plane.api.delete(POD, at, name(pod), uid(pod)), alive)
                alive = measure.in_parallel(
                    lambda n, a=app, d=driver: start_executor(plane, a, d, n), range(first + 950, first + 1000)
                )
                record(plane, app, ended | dict.fromkeys(map(name, alive), "RUNNING"))
                assert namespace == "without" or podmend.changed(app).status == 204
                sizes.append(len(json.dumps(plane.api.get(SPARK_APP, namespace, name(app)), separators=(",", ":"))))
        except Refused as error:
            yield f"{namespace} podmend, after {len(sizes) * 1000:,} executors: {error}"
        else:
            yield f"{namespace} podmend, at most {max(sizes) / 1024:.0f} KiB after each pass (target 64)"

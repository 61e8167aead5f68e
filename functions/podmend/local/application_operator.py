"""Stands in for spark-operator's SparkApplication controller, with its faults.

It says RUNNING once the driver runs, never forgets an executor, tracks none above 1000, and on a suspension
deletes only the driver.
"""

import uuid

from podmend.cluster.api import Api
from podmend.local.sandbox_operator import controlled_by
from podmend.model.objects import Obj, dig, labels, name, phase, uid
from podmend.model.reference import POD, SPARK_APP

_STATES = {"Pending": "PENDING", "Running": "RUNNING", "Succeeded": "COMPLETED", "Failed": "FAILED"}


def driver_pod(app: Obj, submission: str) -> Obj:
    own = {
        "spark-app-name": name(app),
        "spark-app-selector": f"spark-{submission.replace('-', '')}",
        "spark-role": "driver",
        "spark-version": app["spec"]["sparkVersion"],
        "sparkoperator.k8s.io/app-name": name(app),
        "sparkoperator.k8s.io/launched-by-spark-operator": "true",
        "sparkoperator.k8s.io/mutated-by-spark-operator": "true",
        "sparkoperator.k8s.io/submission-id": submission,
    }
    return {
        "metadata": {"name": f"{name(app)}-driver", "labels": own, "ownerReferences": controlled_by(app)},
        "spec": {"containers": [{"name": "spark-kubernetes-driver", "image": app["spec"]["image"]}]},
    }


def _executor_states(app: Obj, pods: list[Obj]) -> Obj:
    known = dig(app, "status", "executorState") or {}
    tracked = [pod for pod in pods if 0 < int(labels(pod).get("spark-exec-id", 0)) <= 1000]
    vanished = {pod: "UNKNOWN" for pod, state in known.items() if state in ("PENDING", "RUNNING")}
    wanted = vanished | {name(pod): _STATES[phase(pod)] for pod in tracked}
    return {pod: state for pod, state in wanted.items() if known.get(pod) != state}


def _next_status(api: Api, app: Obj) -> Obj:
    namespace, state = app["metadata"]["namespace"], dig(app, "status", "applicationState", "state")
    driver = api.get(POD, namespace, f"{name(app)}-driver")

    def enter(new: str, **rest: object) -> Obj:
        return {"applicationState": {"state": new}, **rest}

    if state in ("COMPLETED", "FAILED"):
        return {}
    if app["spec"].get("suspend") and state != "SUSPENDED":
        if driver:
            api.delete(POD, namespace, name(driver), uid(driver))
        return enter("SUSPENDED", driverInfo={"podName": None}, executorState=None)
    if state == "SUSPENDED":
        return {} if app["spec"].get("suspend") or driver else enter("RESUMING")
    if state in (None, "RESUMING"):
        submission = labels(driver or api.create(POD, namespace, driver_pod(app, str(uuid.uuid4()))))
        attempts = (dig(app, "status", "submissionAttempts") or 0) + 1
        found = {"submissionID": submission["sparkoperator.k8s.io/submission-id"], "submissionAttempts": attempts}
        return enter("SUBMITTED", driverInfo={"podName": f"{name(app)}-driver"}, **found)
    if driver and phase(driver) != "Pending" and _STATES[phase(driver)] != state:
        return enter(_STATES[phase(driver)])
    selector = f"sparkoperator.k8s.io/submission-id={app['status']['submissionID']}"
    changes = _executor_states(app, api.find(POD, namespace, selector))
    return {"executorState": changes} if changes else {}


def step(api: Api, namespace: str) -> None:
    api = api.acting_as("spark-operator")
    for app in api.find(SPARK_APP, namespace):
        if status := _next_status(api, app):
            body = {"metadata": {"resourceVersion": app["metadata"]["resourceVersion"]}, "status": status}
            api.patch(SPARK_APP, namespace, name(app), body, "status")

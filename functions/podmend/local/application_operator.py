"""Stands in for spark-operator's SparkApplication controller, with its faults.

It says RUNNING once the driver runs, never forgets an executor, tracks none above 1000, and on a suspension
deletes only the driver. It answers an edit with one status write, on the version that the edit made, and never
retries it: any write in between loses the edit.
"""

import json
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from podmend.cluster.api import Api, Call
from podmend.local.sandbox_operator import controlled_by
from podmend.local.types import SPARK_APP
from podmend.model.errors import Conflict, Refused
from podmend.model.objects import (
    Obj,
    dig,
    format_time,
    generation,
    labels,
    name,
    owner_reference,
    phase,
    terminating,
    uid,
)
from podmend.model.reference import EVENT, POD

_STATES = {"Pending": "PENDING", "Running": "RUNNING", "Succeeded": "COMPLETED", "Failed": "FAILED"}
_BY_THE_DRIVER = {"Pending": "SUBMITTED", "Running": "RUNNING", "Succeeded": "SUCCEEDING", "Failed": "FAILING"}
_FORGET = {"driverInfo": {"podName": None}, "executorState": None}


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
        "spec": {
            "containers": [{"name": "spark-kubernetes-driver", "image": app["spec"]["image"]}],
            "restartPolicy": "Never",
            "serviceAccountName": dig(app, "spec", "driver", "serviceAccount"),
        },
    }


def _executor_states(app: Obj, pods: list[Obj]) -> Obj:
    known = dig(app, "status", "executorState") or {}
    tracked = [pod for pod in pods if 0 < int(labels(pod).get("spark-exec-id", 0)) <= 1000]
    vanished = {pod: "UNKNOWN" for pod, state in known.items() if state in ("PENDING", "RUNNING")}
    wanted = vanished | {name(pod): _STATES[phase(pod)] for pod in tracked}
    return {pod: state for pod, state in wanted.items() if known.get(pod) != state}


def _enter(state: str, **rest: object) -> Obj:
    return {"applicationState": {"state": state}, **rest}


def _submit(api: Api, app: Obj, driver: Obj | None) -> Obj:
    submission = labels(driver)["sparkoperator.k8s.io/submission-id"] if driver else str(uuid.uuid4())
    attempt = {
        "submissionID": submission,
        "submissionAttempts": (dig(app, "status", "submissionAttempts") or 0) + 1,
        "lastSubmissionAttemptTime": format_time(api.now),
        "driverInfo": {"podName": f"{name(app)}-driver"},
    }
    try:
        if driver is None:
            api.create(POD, app["metadata"]["namespace"], driver_pod(app, submission))
    except Refused:
        return _enter("SUBMISSION_FAILED", **attempt)
    return _enter("SUBMITTED", **attempt)


def _after_failure(app: Obj, failure: str, now: datetime) -> Obj:
    """The wait before a retry grows with each attempt."""
    policy, status = app["spec"].get("restartPolicy", {}), app["status"]
    attempts = status.get("submissionAttempts", 1)
    allowed = policy.get("type") == "OnFailure" and attempts <= policy.get(f"on{failure}Retries", 0)
    if not allowed and policy.get("type") != "Always":
        return _enter("FAILED")
    wait = timedelta(seconds=policy.get(f"on{failure}RetryInterval", 5) * attempts)
    due = now >= datetime.fromisoformat(status["lastSubmissionAttemptTime"]) + wait
    return _enter("PENDING_RERUN", **_FORGET) if due else {}


def _next_status(api: Api, app: Obj) -> Obj:
    namespace, state = app["metadata"]["namespace"], dig(app, "status", "applicationState", "state") or ""
    driver = api.get(POD, namespace, f"{name(app)}-driver")
    if app["spec"].get("suspend") and state not in ("COMPLETED", "FAILED", "SUSPENDING", "SUSPENDED"):
        return _enter("SUSPENDING")
    if state in ("SUSPENDING", "INVALIDATING", "PENDING_RERUN") and driver and not terminating(driver):
        api.delete(POD, namespace, name(driver), uid(driver))
    match state:
        case "" | "RESUMING":
            return _submit(api, app, driver)
        case "PENDING_RERUN":
            return {} if driver else _submit(api, app, None)
        case "INVALIDATING":
            return _enter("PENDING_RERUN", submissionAttempts=0, lastSubmissionAttemptTime=None, **_FORGET)
        case "SUSPENDING":
            return _enter("SUSPENDED", **_FORGET)
        case "SUSPENDED":
            return {} if app["spec"].get("suspend") or driver else _enter("RESUMING")
        case "SUBMISSION_FAILED" | "FAILING":
            return _after_failure(app, "Failure" if state == "FAILING" else "SubmissionFailure", api.now)
        case "SUCCEEDING":
            runs_again = dig(app, "spec", "restartPolicy", "type") == "Always"
            return _enter("PENDING_RERUN", **_FORGET) if runs_again else _enter("COMPLETED")
        case "COMPLETED" | "FAILED":
            return {}
    following = _BY_THE_DRIVER[phase(driver)] if driver else "FAILING"
    if following != state:
        return _enter(following)
    selector = f"sparkoperator.k8s.io/submission-id={app['status']['submissionID']}"
    changes = _executor_states(app, api.find(POD, namespace, selector))
    return {"executorState": changes} if changes else {}


def _write_status(api: Api, app: Obj, status: Obj) -> None:
    body = {"metadata": {"resourceVersion": app["metadata"]["resourceVersion"]}, "status": status}
    api.patch(SPARK_APP, app["metadata"]["namespace"], name(app), body, "status")


def _edits(api: Api, old: Obj, new: Obj) -> Iterator[Obj]:
    """Each version between the two that calls for a new submission, as a watch delivers it."""
    query = {"watch": "true", "resourceVersion": old["metadata"]["resourceVersion"]}
    query["fieldSelector"] = f"metadata.name={name(old)}"
    with closing(api.open(Call("watch", SPARK_APP, old["metadata"]["namespace"], query=query), 10)) as changes:
        while generation(old) < generation(new):
            app = json.loads(changes.readline())["object"]
            ignored = {"suspend": None, "timeToLiveSeconds": None}
            if app["spec"] | ignored != old["spec"] | ignored:
                yield app
            old = app


def _answer_edit(api: Api, edited: Obj) -> None:
    try:
        _write_status(api, edited, _enter("INVALIDATING"))
    except Conflict:
        meta = edited["metadata"]
        about = owner_reference(edited) | {key: meta[key] for key in ("namespace", "resourceVersion")}
        event = {"metadata": {"generateName": f"{name(edited)}."}, "involvedObject": about, "type": "Warning"}
        api.create(EVENT, meta["namespace"], event | {"reason": "SparkApplicationSpecUpdateFailed"})


@dataclass
class ApplicationOperator:
    lag: float = 0
    """How many seconds pass before it answers an edit."""
    clock: Callable[[], float] = time.monotonic
    _known: dict[str, Obj] = field(default_factory=dict)
    _unanswered: dict[str, list[tuple[float, Obj]]] = field(default_factory=dict)

    def __call__(self, api: Api, namespace: str) -> None:
        api = api.acting_as("spark-operator")
        for app in api.find(SPARK_APP, namespace):
            known, queue = self._known.get(uid(app), app), self._unanswered.setdefault(uid(app), [])
            if generation(known) < generation(app):
                queue += [(self.clock() + self.lag, edited) for edited in _edits(api, known, app)]
            self._known[uid(app)] = app
            if queue and queue[0][0] <= self.clock():
                _answer_edit(api, queue.pop(0)[1])
            elif status := _next_status(api, app):
                _write_status(api, app, status)


step = ApplicationOperator()

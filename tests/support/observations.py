"""Observations for the pure tests, built by the stand-ins' own pod builders."""

import copy
from datetime import UTC, datetime

from podmend.kinds.registry import kind_of
from podmend.local import application_operator, kubelet, samples, spark_driver
from podmend.model import policy as policies
from podmend.model.objects import annotations, name
from podmend.model.observation import Observation
from podmend.model.reference import Ref

NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)


def stored(obj, **status):
    obj = copy.deepcopy(obj)
    fixed = {"namespace": "ns", "uid": f"uid-{name(obj)}", "resourceVersion": "1", "generation": 1}
    obj["metadata"] = fixed | {"creationTimestamp": "2026-06-01T00:00:00Z"} | obj["metadata"]
    return obj | ({"status": status} if status else {})


def started(pod):
    pod = stored(pod)
    for container in pod["spec"]["containers"]:
        container.setdefault("resources", {})
    return pod | {"status": kubelet.status(pod)}


def application(executors=3, state="RUNNING"):
    """The application, its driver and its executors, all ready."""
    app = stored(samples.spark_application("app", executors), applicationState={"state": state}, submissionID="s1")
    driver = started(application_operator.driver_pod(app, "s1"))
    return [app, driver, *(started(spark_driver.executor_pod(app, driver, number + 1)) for number in range(executors))]


def observe(resource, *pods, now=NOW, **fields):
    policy, faults = policies.resolve(policies.from_annotations(annotations(resource)))
    ref = Ref(kind_of(resource["apiVersion"], resource["kind"]).name, "ns", name(resource))
    return Observation(ref, resource, now, policy, faults, pods, **fields)

"""Stands in for Spark's driver: a running one keeps as many executor pods as it was started with."""

import copy
import re
from collections import Counter

from podmend.cluster.api import Api
from podmend.local.types import SPARK_APP, SPARK_CONNECT
from podmend.model.objects import (
    Obj,
    dig,
    finished,
    labels,
    name,
    owned_by,
    owner_reference,
    owners,
    phase,
    terminating,
    uid,
)
from podmend.model.reference import POD

_STARTED: Counter[str] = Counter()
"""How many executors each driver has started. It never uses a number twice."""


def executor_pod(resource: Obj, driver: Obj, number: int) -> Obj:
    settings = resource["spec"]["executor"]
    pod: Obj = copy.deepcopy(settings.get("template", {}))
    spec, metadata = pod.setdefault("spec", {}), pod.setdefault("metadata", {})
    container = spec.setdefault("containers", [{"name": "spark-kubernetes-executor"}])[0]
    container |= {"image": container.get("image") or resource["spec"]["image"], "args": ["executor"]}
    spec |= {"restartPolicy": "Never", "nodeSelector": spec.get("nodeSelector", {}) | settings.get("nodeSelector", {})}
    run = labels(driver).get("spark-app-selector", f"spark-{driver['metadata']['uid']}")
    inherited = {key: value for key, value in labels(driver).items() if key.startswith("spark")}
    own = {"spark-role": "executor", "spark-exec-id": str(number), "spark-exec-resourceprofile-id": "0"}
    metadata["labels"] = metadata.get("labels", {}) | {"spark-app-name": name(resource), "spark-app-selector": run}
    metadata["labels"] |= inherited | own
    metadata["name"] = f"{name(resource)}-{run[6:22].replace('-', '0')}-exec-{number}"
    metadata["ownerReferences"] = [owner_reference(driver | {"apiVersion": "v1", "kind": "Pod"}) | {"controller": True}]
    if resource["kind"] == SPARK_APP.kind:
        # The operator's webhook adds this second owner, which is why executors outlive their driver.
        metadata["ownerReferences"].insert(0, owner_reference(resource))
    return pod


def step(api: Api, namespace: str) -> None:
    api = api.acting_as("fabric8-kubernetes-client")
    pods = api.find(POD, namespace, "spark-role")
    for driver in pods:
        if labels(driver)["spark-role"] == "executor" or phase(driver) != "Running" or terminating(driver):
            continue
        owner = next(iter(owners(driver)), {})
        type_ = next(
            (each for each in (SPARK_APP, SPARK_CONNECT) if each.describes(owner.get("apiVersion"), owner.get("kind"))),
            None,
        )
        resource = api.get(type_, namespace, owner["name"]) if type_ else None
        if resource is None:
            continue
        # A server knows only the command line that it was started with.
        flags = re.findall(r"spark\.executor\.instances=([0-9]+)", str(driver["spec"]["containers"]))
        wanted = (
            int(flags[-1]) if flags else dig(resource, "spec", "executor", "instances") if type_ is SPARK_APP else 2
        )
        alive = sum(owned_by(pod, driver) and not terminating(pod) and not finished(pod) for pod in pods)
        for _ in range((2 if wanted is None else wanted) - alive):
            _STARTED[uid(driver)] += 1
            api.create(POD, namespace, executor_pod(resource, driver, _STARTED[uid(driver)]))

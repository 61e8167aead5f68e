"""Stands in for Kueue: one Workload for each queued application, which runs exactly while that is active."""

import itertools

from podmend.local.types import SPARK_APP, WORKLOAD
from podmend.model.objects import dig, labels, name, owner_reference, uid

QUEUED = {"kueue.x-k8s.io/queue-name": "batch"}
_FLAVORS = itertools.count()


def step(api, namespace):
    api = api.acting_as("kueue")
    for app in api.find(SPARK_APP, namespace, "kueue.x-k8s.io/queue-name"):
        metadata = {
            "name": f"sparkapplication-{name(app)}",
            "labels": {"kueue.x-k8s.io/job-uid": uid(app)},
            "ownerReferences": [owner_reference(app) | {"controller": True}],
        }
        pods = {"name": "executor", "count": 3, "template": {"spec": {"containers": [{"name": "spark"}]}}}
        spec = {"active": True, "queueName": labels(app)["kueue.x-k8s.io/queue-name"], "podSets": [pods]}
        body = {"apiVersion": WORKLOAD.api_version(), "kind": WORKLOAD.kind, "metadata": metadata, "spec": spec}
        workload = api.get(WORKLOAD, namespace, metadata["name"]) or api.create(WORKLOAD, namespace, body)
        if dig(app, "spec", "suspend") is not (suspend := not workload["spec"]["active"]):
            # Each admission picks another flavor, whose node labels go into the spec until the next suspension.
            flavor = {"nodeSelector": {"flavor": None if suspend else f"pool-{next(_FLAVORS)}"}}
            api.patch(
                SPARK_APP, namespace, name(app), {"spec": {"suspend": suspend, "driver": flavor, "executor": flavor}}
            )

"""The doctor's checks of one kubeflow SparkApplication."""

import json
from collections.abc import Iterator
from datetime import timedelta

from podmend.kinds.spark import status
from podmend.kinds.spark.facts import executor_number
from podmend.kinds.spark.requeue import QUEUE_LABEL
from podmend.model.finding import Finding, Inspector
from podmend.model.objects import Obj, annotations, labels, last_applied, managers, name, owned_by
from podmend.model.policy import PREFIX, Policy
from podmend.model.reference import POD

_NEAR_LIMIT = 1024 * 1024
"""etcd refuses an object above 1.5 MiB."""
_KUEUES_TIMEOUT = timedelta(minutes=30)


def of_application(cluster: Inspector, app: Obj, policy: Policy) -> Iterator[Finding]:
    where = f"{status.APPLICATION.kind} {app['metadata']['namespace']}/{name(app)}"
    stored = app | {"metadata": app["metadata"] | {"managedFields": None}}  # The server drops these before it gives up.
    size = len(json.dumps(stored, separators=(",", ":")))
    if size > _NEAR_LIMIT:
        message = f"{where} is {size / 2**20:.1f} MiB, near etcd's size limit of 1.5 MiB"
        yield Finding(check="size", message=message, fix="let podmend prune it: podmend.dev/prune=enforce")
    if _past_the_tracking_limit(cluster, app):
        yield Finding(
            check="tracking-limit",
            message=f"{where} has executors past the operator's tracking limit of 1000, which its status leaves out",
            fix="raise controller.maxTrackedExecutorPerApp in the operator's chart; podmend's pruning makes that safe",
        )
    requeues = policy.on_timeout == "requeue"
    if requeues and _suspend_is_in_git(app):
        yield Finding(
            check="requeue",
            message=f"{where} is requeued on a timeout, but its manifest sets spec.suspend, so a sync undoes that",
            fix="remove suspend from the manifest, and any ignoreDifferences for it",
        )
    chosen = requeues or f"{PREFIX}ready-timeout" in annotations(app)
    if chosen and QUEUE_LABEL in labels(app) and policy.ready_timeout >= _KUEUES_TIMEOUT:
        yield Finding(
            check="kueue",
            message=f"{where} has a ready-timeout no shorter than Kueue's own 30 minutes, so Kueue acts first",
            fix="set podmend.dev/ready-timeout below the timeout of Kueue's waitForPodsReady",
        )


def _past_the_tracking_limit(cluster: Inspector, app: Obj) -> bool:
    tracked = max(map(executor_number, status.entries(app)), default=0)
    if status.state(app) != "RUNNING" or tracked > status.TRACKING_LIMIT or len(name(app)) > 63:
        return False
    pods = cluster.find(POD, app["metadata"]["namespace"], f"{status.POD_LABEL}={name(app)},spark-role=executor")
    highest = max((executor_number(name(pod)) for pod in pods if owned_by(pod, app)), default=0)
    return highest > status.TRACKING_LIMIT or (tracked == status.TRACKING_LIMIT and not pods)


def _suspend_is_in_git(app: Obj) -> bool:
    """By the record of a client-side apply, or by who manages the field."""
    return "suspend" in last_applied(app)["spec"] or any(
        entry.get("manager") != "kueue" and (entry.get("operation") == "Apply" or entry.get("manager") == "helm")
        for entry in managers(app, "spec", "suspend")
    )

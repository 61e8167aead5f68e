"""The functions-framework targets. Importing this module reads the variables and the kubeconfig, or exits with 2."""

import os
import sys

import functions_framework
from flask import Request, Response

from podmend.cluster.settings import Cluster
from podmend.events.web import answer
from podmend.model.errors import BadInput
from podmend.model.observation import ALL_JOBS, Job
from podmend.reconcile.run import log_to_stderr

__all__ = ["evaluate_readiness", "on_commit", "prune_executor_state", "reconcile", "recreate_drifted"]

log_to_stderr()
try:
    _CLUSTER = Cluster(os.environ, context=os.environ.get("PODMEND_CONTEXT"))
except BadInput as error:
    print(f"podmend: {error}", file=sys.stderr)
    sys.exit(2)


@functions_framework.http
def reconcile(request: Request) -> Response:
    """Every job, on one read."""
    return answer(_CLUSTER, request, ALL_JOBS)


@functions_framework.http
def recreate_drifted(request: Request) -> Response:
    """Drift of SparkConnect and Sandbox, with the budget."""
    return answer(_CLUSTER, request, frozenset({Job.DRIFT}))


@functions_framework.http
def prune_executor_state(request: Request) -> Response:
    """Pruning of SparkApplication."""
    return answer(_CLUSTER, request, frozenset({Job.PRUNE}))


@functions_framework.http
def evaluate_readiness(request: Request) -> Response:
    """Readiness, deadlines, requeue and orphans."""
    return answer(_CLUSTER, request, frozenset({Job.READINESS}))


@functions_framework.http
def on_commit(request: Request) -> Response:
    """A commit has been synced: every job, for its application's resources."""
    return answer(_CLUSTER, request, ALL_JOBS, commits_only=True)

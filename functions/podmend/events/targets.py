"""The functions-framework targets. Importing this module reads the settings and logs the mode, or exits with 2."""

import gc
import os
import sys
from collections.abc import Callable

import functions_framework
from flask import Request, Response, current_app, has_app_context

__all__ = ["evaluate_readiness", "on_commit", "prune_executor_state", "reconcile", "recreate_drifted"]


def _start() -> Callable[[Request, str], Response]:
    """A function that scales to zero pays for this on its first event."""
    # pydantic would search every installed package for plugins, and the collector would scan each new module.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    gc.disable()
    try:
        from podmend.cluster.settings import Cluster, Variables
        from podmend.events import greeting, server
        from podmend.events.web import answer, keep_body_unread
        from podmend.model.errors import BadInput
        from podmend.reconcile.run import log, log_to_stderr
    finally:
        gc.freeze()
        gc.enable()
    log_to_stderr()
    server.correct()
    if has_app_context():
        current_app.before_request(keep_body_unread)
    try:
        context = Variables.read(os.environ).context
        cluster = Cluster(os.environ, context=context)
        # With a connection of its own, since the server forks, and with little patience.
        greeting.say(Cluster(os.environ | {"PODMEND_API_TIMEOUT": "2s"}, context=context))
    except BadInput as error:
        print(f"podmend: {error}", file=sys.stderr)
        sys.exit(2)
    cluster.warn = lambda text: log("", warning=text)
    return lambda request, target: answer(cluster, request, target)


_answer = _start()


@functions_framework.http
def reconcile(request: Request) -> Response:
    """Every job, on one read."""
    return _answer(request, "reconcile")


@functions_framework.http
def recreate_drifted(request: Request) -> Response:
    """Drift of SparkConnect and Sandbox, with the budget."""
    return _answer(request, "recreate_drifted")


@functions_framework.http
def prune_executor_state(request: Request) -> Response:
    """Pruning of SparkApplication."""
    return _answer(request, "prune_executor_state")


@functions_framework.http
def evaluate_readiness(request: Request) -> Response:
    """Readiness, deadlines, requeue and orphans."""
    return _answer(request, "evaluate_readiness")


@functions_framework.http
def on_commit(request: Request) -> Response:
    """A commit has been synced: every job, for its application's resources."""
    return _answer(request, "on_commit")

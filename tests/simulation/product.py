"""Every way into podmend that the simulation takes, and all that it replaces there."""

import io
import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from unittest.mock import patch

import typer

from podmend.cli.main import app
from podmend.cluster import machine, settings
from podmend.events import dispatch
from podmend.events.parse import Event, Ping, ResourceEvent
from podmend.model.errors import PodmendError, Unavailable
from podmend.model.purpose import Job
from podmend.model.reference import Ref

TOGETHER = (frozenset(Job),)
APART = tuple(frozenset({job}) for job in Job)
"""The jobs of each function."""
_COMMAND = typer.main.get_command(app)


class _InlinePool(Executor):
    """Each task runs as it is submitted, so one replica never has two requests under way."""

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def submit(self, task, /, *arguments, **named) -> Future:
        future: Future = Future()
        try:
            future.set_result(task(*arguments, **named))
        except Exception as error:
            future.set_exception(error)
        return future


@contextmanager
def installed(
    variables: dict[str, str], connection: object, output: io.TextIOBase, **parts_of_machine: Callable
) -> Iterator[None]:
    # With this KUBECONFIG, code that got past `connect` would find no cluster.
    environ = variables | {"KUBECONFIG": os.path.join(os.devnull, "none")}  # noqa: PTH118
    # These bound one process, and here each call stands for a process of its own.
    places = [key for key, value in vars(dispatch).items() if isinstance(value, threading.Semaphore)]
    with ExitStack() as stack:
        stack.enter_context(patch.object(os, "environ", environ))
        stack.enter_context(patch.object(settings, "connect", lambda *_, **__: connection))
        stack.enter_context(patch.multiple(machine, Pool=_InlinePool, **parts_of_machine))
        for key in places:
            stack.enter_context(patch.object(dispatch, key, threading.Semaphore(100)))
        stack.enter_context(patch.object(logging.getLogger("podmend"), "disabled", True))
        stack.enter_context(patch("sys.stdin", io.StringIO()))
        stack.enter_context(redirect_stdout(output))
        stack.enter_context(redirect_stderr(io.StringIO()))
        yield


def replica() -> settings.Cluster:
    return settings.Cluster(os.environ)


def handle(
    cluster: settings.Cluster, jobs: frozenset[Job], ref: Ref | None, deleted: bool
) -> tuple[list[str], dict[Ref, float]]:
    """An event about `ref`, or else a ping. Returns the errors that call for a retry, and when to look again."""
    subject = ResourceEvent(ref, deleted) if ref else Ping()
    try:
        outcome = dispatch.dispatch(cluster, jobs, Event("simulated", "simulated", subject))
    except PodmendError as error:
        return [str(error)], {}
    return [str(error) for error in outcome.errors if isinstance(error, Unavailable)], outcome.look_again


def command(words: list[str]) -> int:
    """Returns the exit code of `podmend WORDS`."""
    try:
        return _COMMAND.main(words, prog_name="podmend", standalone_mode=False) or 0
    except PodmendError:
        return 2

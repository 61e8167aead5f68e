"""`serve` and `relay`: the commands that keep running."""

import importlib.util
import os
import signal
import socket
import sys
from enum import StrEnum
from typing import Annotated

import typer

from podmend.cli import options, show
from podmend.cli.session import Session
from podmend.cluster.settings import checked_url
from podmend.model.errors import BadInput
from podmend.model.reference import checked_name
from podmend.reconcile.run import log_to_stderr
from podmend.reconcile.scope import Scope


class Target(StrEnum):
    reconcile = "reconcile"
    recreate_drifted = "recreate_drifted"
    prune_executor_state = "prune_executor_state"
    evaluate_readiness = "evaluate_readiness"
    on_commit = "on_commit"


def serve(
    target: Annotated[Target, typer.Option(envvar="FUNCTION_TARGET", help="The function.")] = Target.reconcile,
    host: Annotated[str, typer.Option(help="The address to listen on. Events aren't authenticated.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="PORT", min=1, max=65535, help="The port to listen on.")] = 8080,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Serve a function over HTTP, with functions-framework."""
    environ = os.environ | {
        key: value for key, value in (("KUBECONFIG", kubeconfig), ("PODMEND_CONTEXT", context)) if value
    }
    environ.pop("DEBUG", None)  # functions-framework would start Flask's debugger, which runs any code that it is sent.
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise BadInput(f"can't listen on {host}:{port}: {str(error.strerror).partition(' (')[0]}") from error
    source = importlib.util.find_spec("podmend.events.targets")
    assert source and source.origin
    address = f"[{host}]" if ":" in host else host
    flags = [f"--source={source.origin}", f"--target={target}", f"--host={address}", f"--port={port}"]
    if sys.stderr.isatty():
        show.note(f"Serving {target} at http://{address}:{port}")
    # A new image, so that the server doesn't carry the command line's imports.
    os.execve(sys.executable, [sys.executable, "-P", "-m", "functions_framework", *flags], environ)


def relay(
    sink: Annotated[str, typer.Option("--sink", help="The URL of a function.")],
    interval: Annotated[str, typer.Option("--sweep-interval", help="Time between sweeps; 0 for none.")] = "1m",
    group: Annotated[str, typer.Option("--group", help="Of the relays with this name, only one sends at a time.")] = "",
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Send the cluster's events to a function. A stand-in for Knative's sources."""
    from podmend.events.leadership import Leadership
    from podmend.events.relay import Relay

    seconds = options.seconds("--sweep-interval", interval)
    url, run = checked_url(sink), Session.open(kubeconfig, context).run
    if not (lists := Scope(options.within(namespace, everywhere)).lists(run)):
        raise BadInput(f"the policy's namespaces leave out {namespace}")
    log_to_stderr()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    leadership = Leadership(run.api, run.cluster.home, checked_name(group)) if group else None
    try:
        Relay(run.api, url, seconds, leadership).run(lists)
    finally:
        if leadership:
            leadership.resign()

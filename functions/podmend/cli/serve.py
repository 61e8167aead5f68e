"""`serve`: runs a function."""

import importlib.util
import os
import socket
import sys
from enum import StrEnum
from typing import Annotated

import typer

from podmend.cli import options
from podmend.cli.output import show
from podmend.model.errors import BadInput


class Target(StrEnum):
    reconcile = "reconcile"
    recreate_drifted = "recreate_drifted"
    prune_executor_state = "prune_executor_state"
    evaluate_readiness = "evaluate_readiness"
    on_commit = "on_commit"


def serve(
    target: Annotated[Target, typer.Option(envvar="FUNCTION_TARGET", help="The function.")] = Target.reconcile,
    host: Annotated[str, typer.Option(help="Beyond loopback, set PODMEND_TOKEN too.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="PORT", min=1, max=65535, help="The port to listen on.")] = 8080,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Serve a function over HTTP, with functions-framework. Its first line gives the context and the mode."""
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

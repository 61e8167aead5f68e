"""`relay`: sends the cluster's events to a function."""

import signal
import sys
from typing import Annotated

import typer

from podmend.cli import options
from podmend.cli.session import Session
from podmend.cluster.settings import checked_url
from podmend.model.errors import BadInput
from podmend.model.reference import checked_name
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.run import log_to_stderr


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
    from podmend.events.callers import relay_headers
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
        Relay(run.api, url, seconds, leadership, relay_headers(run.cluster.given)).run(lists)
    finally:
        if leadership:
            leadership.resign()

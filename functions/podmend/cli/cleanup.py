"""`cleanup`: after uninstalling."""

import os
from typing import Annotated

import typer

from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.output import show
from podmend.cli.session import Session, check_namespace, finish
from podmend.cluster import installation, machine
from podmend.cluster.api import Api
from podmend.cluster.settings import Cluster
from podmend.commands.cleanup import Cleanup
from podmend.model.errors import BadInput, Unavailable
from podmend.model.report import Report
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.run import Outcome

_UNINSTALL_SECONDS = 120


def cleanup(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Resume what podmend suspended, and remove all that it wrote. Uninstall it first."""
    if not dry_run:
        _await_uninstall(Cluster(os.environ, kubeconfig, context).api)
    session = Session.open(kubeconfig, context, looking=dry_run)
    if session.cluster.installed and not dry_run:
        raise BadInput(
            f"podmend is installed in {session.cluster.home}, and would go on without its pauses and its records: "
            "uninstall it first, with its ConfigMap"
        )
    namespaces = options.within(namespace, everywhere)
    check_namespace(session.run, Scope(namespaces), Outcome())
    job = Cleanup(session.run, namespaces)
    job.go()
    finish(
        Report(results=tuple(job.results), errors=tuple(map(str, job.errors)) or None), output, "Nothing to clean up."
    )


def _await_uninstall(api: Api) -> None:
    """`helm uninstall --wait` sometimes returns while podmend's pods still run."""
    if not installation.is_ending(api):
        return
    show.note("Waiting for the uninstall to end")
    deadline = machine.monotonic() + _UNINSTALL_SECONDS
    while installation.is_ending(api):
        if machine.monotonic() > deadline:
            raise Unavailable(f"podmend is still terminating after {_UNINSTALL_SECONDS} s: run cleanup once it is gone")
        machine.sleep(1)

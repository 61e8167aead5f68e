"""`cleanup`: before uninstalling."""

from typing import Annotated

import typer

from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.session import Session, check_namespace, finish
from podmend.commands.cleanup import Cleanup
from podmend.model.errors import BadInput
from podmend.model.report import Report
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.run import Outcome


def cleanup(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Resume what podmend suspended, and remove all that it wrote. Uninstall it first."""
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

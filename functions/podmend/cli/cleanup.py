"""`cleanup`: before uninstalling."""

from typing import Annotated

import typer

from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.session import Session, finish
from podmend.commands.cleanup import Cleanup
from podmend.model.report import Report


def cleanup(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Resume what podmend suspended, and remove all that it wrote. Stop its functions first."""
    job = Cleanup(Session.open(kubeconfig, context, looking=dry_run).run, options.within(namespace, everywhere))
    job.go()
    finish(
        Report(results=tuple(job.results), errors=tuple(map(str, job.errors)) or None), output, "Nothing to clean up."
    )

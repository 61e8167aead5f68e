"""`doctor`: are the rights, CRDs and settings in order?"""

from contextlib import suppress
from typing import Annotated

import typer

from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.output import show
from podmend.cli.session import Session, check_matched
from podmend.doctor import rights
from podmend.doctor.checks import Doctor
from podmend.model.errors import MissingRight
from podmend.model.text import printable
from podmend.reconcile.run import Outcome


def doctor(
    user: Annotated[
        str, typer.Option("--as", callback=options.not_empty, help="Check the rights of this service account instead.")
    ] = "",
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Check rights, CRDs and known traps. Exits 1 on a finding."""
    session = Session.open(kubeconfig, context, looking=True)
    scope = session.scope(None, namespace, everywhere)
    examiner = Doctor(session.run, scope, user and rights.account(user))
    findings = examiner.findings()
    with suppress(MissingRight):
        if not findings and not any(scope.resources(session.run)):
            check_matched(session.run, scope, Outcome())
    if output.is_data:
        show.data({"findings": [finding.as_json() for finding in findings], "notes": examiner.notes}, output)
    else:
        print("\n".join(examiner.notes), end="\n\n")
        for finding in findings:
            fix = [f"    {line}" for line in f"Fix: {finding.fix}".splitlines()] if finding.fix else []
            print("\n".join(map(printable, (f"[{finding.check}] {finding.message}", *fix))))
        print(f"\nFindings: {len(findings)}." if findings else "No findings.")
    raise typer.Exit(1 if findings else 0)

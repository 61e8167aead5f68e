"""`pause`, `resume`, `doctor` and `cleanup`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from podmend.cli import options, show
from podmend.cli.mend import finish
from podmend.cli.options import Format, Session
from podmend.cluster import budget
from podmend.doctor import rights
from podmend.doctor.checks import Doctor
from podmend.model.errors import Gone
from podmend.model.report import Report
from podmend.model.text import printable
from podmend.reconcile.cleanup import Cleanup
from podmend.reconcile.release import release_slots, unready_slots
from podmend.reconcile.scope import Scope


def _pause(session: Session, namespaces: tuple[str, ...]) -> Iterator[str]:
    run = session.run
    try:
        budget.set_paused(run.api, run.cluster.home, "", True)
    except Gone:
        # Without a home, each namespace has its own budget and so its own flag.
        found = namespaces or sorted({ref.namespace for ref, _ in Scope().resources(run)}) or [session.namespace(None)]
        for namespace in found:
            budget.set_paused(run.api, run.cluster.home, namespace, True)
            yield f"in namespace {namespace}"
    else:
        yield "in the whole cluster"


def pause(
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """The emergency stop. No replica or hook evicts, deletes, prunes or suspends until you resume."""
    for where in _pause(Session.open(kubeconfig, context, looking=True), options.within(namespace, everywhere)):
        print(f"Paused {where}.")


def resume(
    release_failed: Annotated[
        bool, typer.Option("--release-failed", help="Also free the slots of replacements that aren't ready.")
    ] = False,
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """End a pause. Held resources proceed on the next sweep."""
    run = Session.open(kubeconfig, context, looking=True).run
    namespaces = options.within(namespace, everywhere)
    views = budget.read_all(run.api, run.cluster.home, namespaces or run.policy.namespaces or ("",))
    for view in views:
        if view.paused:
            budget.set_paused(run.api, run.cluster.home, view.namespace, False)
            where = "the whole cluster" if view.namespace == run.cluster.home else f"namespace {view.namespace}"
            print(f"Resumed in {where}.")
        if release_failed:
            failed = {uid: ref for uid, ref in unready_slots(run, view).items() if namespaces in ((), (ref.namespace,))}
            for error in release_slots(run, view, failed).errors:
                show.note(f"Warning: {error}")
            print("\n".join(f"Released the slot of {ref}." for ref in failed.values()) or "No slot had failed.")
    if not any(view.paused for view in views):
        print("podmend wasn't paused.")


def doctor(
    user: Annotated[str, typer.Option("--as", help="Check the rights of this service account instead.")] = "",
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Check rights, CRDs and known traps. Exits 1 on a finding."""
    session = Session.open(kubeconfig, context, looking=True)
    examiner = Doctor(session.run, session.scope("", namespace, everywhere), user and rights.account(user))
    findings = examiner.findings()
    if output != Format.table:
        show.data({"findings": [finding.as_json() for finding in findings], "notes": examiner.notes}, output)
    else:
        print("\n".join(examiner.notes), end="\n\n")
        for finding in findings:
            fix = [f"    {line}" for line in f"Fix: {finding.fix}".splitlines()] if finding.fix else []
            print("\n".join(map(printable, (f"[{finding.check}] {finding.message}", *fix))))
        print(f"\nFindings: {len(findings)}." if findings else "No findings.")
    raise typer.Exit(1 if findings else 0)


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

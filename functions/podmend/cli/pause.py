"""`pause` and `resume`: the emergency stop."""

from collections.abc import Iterable
from typing import Annotated

import typer

from podmend.cli import options
from podmend.cli.output import show
from podmend.cli.session import Session, check_namespace
from podmend.commands import pause as pauses
from podmend.model.errors import BadInput
from podmend.model.reference import checked_namespace
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.run import Outcome

Only = Annotated[
    list[str] | None,
    typer.Argument(metavar="[namespace/NAME]", help="The same as -n NAME.", show_default=False),
]


def _only(targets: list[str] | None, namespace: str | None, everywhere: bool) -> str:
    """The one namespace that is meant, or "" for the whole cluster."""
    named = {namespace} if namespace else set()
    if targets:
        kind, _, name = "/".join(targets).partition("/")
        if kind.lower() not in ("ns", "namespace", "namespaces"):
            raise BadInput("a pause is for the whole cluster, or for one namespace: -n NAME")
        named.add(name)
    if len(named) > 1 or (named and everywhere):
        raise BadInput("name one namespace, or none for the whole cluster")
    return checked_namespace(named.pop()) if named else ""


def pause(
    targets: Only = None,
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """The emergency stop. No replica or hook evicts, resizes, deletes, prunes or suspends until you resume."""
    only = _only(targets, namespace, everywhere)
    session = Session.open(kubeconfig, context, looking=True)
    check_namespace(session.run, Scope((only,) if only else ()), Outcome())
    run, found = session.run, session.cluster.search

    def each_namespace() -> Iterable[str]:
        if only:
            return [only]
        return sorted({ref.namespace for ref, _ in Scope().resources(run)}) or [session.namespace(None)]

    places = dict.fromkeys(pauses.pause(run, only, each_namespace))
    if found.doubt:
        doubt = f"nothing shows that podmend is installed in {run.cluster.home}, and you have {found.doubt}"
        if found.blind and (only or "" in places):
            raise BadInput(f"the pause is set, but {doubt}: check PODMEND_HOME")
        show.note(f"Warning: {doubt}: check PODMEND_HOME")
    print("\n".join(f"Paused in {pauses.place(place)}." for place in places))


def resume(
    targets: Only = None,
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """End a pause. Held resources proceed on the next sweep. Exits 1 if the namespace stays paused."""
    only = _only(targets, namespace, everywhere)
    session = Session.open(kubeconfig, context, looking=True)
    resumed, left = pauses.resume(session.run, only)
    if not resumed:
        session.cluster.check_home()
        check_namespace(session.run, Scope((only,) if only else ()), Outcome())
    nothing = f"Namespace {only} had no pause of its own." if only else "podmend wasn't paused."
    print("\n".join(f"Resumed in {pauses.place(place)}." for place in resumed) or nothing)
    for each in left:
        command = f"podmend resume -n {each.namespace}" if each.namespace else "podmend resume"
        if not only or each.namespace is None:
            show.note(f"Still paused in {pauses.place(each.namespace)}: {command} ends that.")
    if only and any(each.namespace is None for each in left):
        raise typer.Exit(1)

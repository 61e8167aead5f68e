"""`pause` and `resume`: the emergency stop."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

import typer

from podmend.cli import options
from podmend.cli.output import show
from podmend.cli.session import Session
from podmend.cluster import budget
from podmend.commands import pause as pauses
from podmend.commands.release import release_slots, unready_slots
from podmend.model.errors import BadInput, MissingRight
from podmend.model.reference import NAMESPACE, checked_namespace
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.run import Run

Only = Annotated[
    list[str] | None,
    typer.Argument(metavar="[namespace/NAME]", help="Only this namespace. Default: all.", show_default=False),
]


def _only(targets: list[str] | None) -> str:
    if not targets:
        return ""
    kind, _, name = "/".join(targets).partition("/")
    if kind.lower() not in ("ns", "namespace", "namespaces"):
        raise BadInput("a pause is for the whole cluster, or for one namespace/NAME")
    return checked_namespace(name)


def _search(run: Run) -> pauses.Search:
    found = pauses.search(run)
    if found.elsewhere:
        show.note(f"Warning: podmend is installed in {found.elsewhere}, not in {run.cluster.home}. Set PODMEND_HOME.")
    return found


def pause(
    targets: Only = None,
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """The emergency stop. No replica or hook evicts, resizes, deletes, prunes or suspends until you resume."""
    only, given = _only(targets), options.within(namespace, everywhere)
    session = Session.open(kubeconfig, context, looking=True)
    run = session.run
    with suppress(MissingRight):
        if only and run.api.get(NAMESPACE, "", only) is None:
            raise BadInput(f"namespace/{only} not found")

    def each_namespace() -> Iterable[str]:
        named = (only,) if only else given
        return named or sorted({ref.namespace for ref, _ in Scope().resources(run)}) or [session.namespace(None)]

    found = _search(run)
    places = dict.fromkeys(pauses.pause(run, found, only, each_namespace))
    if found.doubt:
        doubt = f"nothing shows that podmend is installed in {run.cluster.home}, and you have {found.doubt}"
        if found.blind and (only or "" in places):
            raise BadInput(f"the pause is set, but {doubt}: check PODMEND_HOME")
        show.note(f"Warning: {doubt}: check PODMEND_HOME")
    print("\n".join(f"Paused in {pauses.place(place)}." for place in places))
    if given and "" in places:
        show.note(f"-n doesn't narrow a pause. For one namespace, resume and run: podmend pause namespace/{given[0]}")


def resume(
    targets: Only = None,
    release_failed: Annotated[
        bool, typer.Option("--release-failed", help="Also free the slots of replacements that aren't ready.")
    ] = False,
    namespace: options.Within = None,
    everywhere: options.Everywhere = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """End a pause. Held resources proceed on the next sweep."""
    only, run = _only(targets), Session.open(kubeconfig, context, looking=True).run
    namespaces = (only,) if only else options.within(namespace, everywhere)
    resumed, left = pauses.resume(run, _search(run), only, namespaces or run.policy.namespaces or ("",))
    nothing = f"Namespace {only} had no pause of its own." if only else "podmend wasn't paused."
    print("\n".join(f"Resumed in {pauses.place(place)}." for place in resumed) or nothing)
    for each in left:
        command = f"podmend resume namespace/{each.namespace}" if each.namespace else "podmend resume"
        if not only or each.namespace is None:
            show.note(f"Still paused in {pauses.place(each.namespace)}: {command} ends that.")
    if release_failed:
        _release_unready(run, namespaces)


def _release_unready(run: Run, namespaces: tuple[str, ...]) -> None:
    for view in budget.read_all(run.api, run.cluster.home, namespaces or run.policy.namespaces or ("",)):
        failed = {uid: ref for uid, ref in unready_slots(run, view).items() if namespaces in ((), (ref.namespace,))}
        if errors := release_slots(run, view, failed).errors:
            raise errors[0]
        print("\n".join(f"Released the slot of {ref}." for ref in failed.values()) or "No slot had failed.")

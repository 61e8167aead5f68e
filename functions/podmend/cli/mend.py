"""`plan`, `reconcile`, `approve` and `release`."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated

import typer

from podmend.cli import diff, options, show
from podmend.cli.options import Format, Session
from podmend.decide.plan import result_for
from podmend.kinds.registry import KINDS
from podmend.manifests.preview import preview
from podmend.model.errors import BadInput, PodmendError
from podmend.model.objects import uid
from podmend.model.observation import Release
from podmend.model.plan import annotate
from podmend.model.policy import PREFIX
from podmend.model.reference import Ref
from podmend.model.report import Action, Reason, Report, Result
from podmend.reconcile import release as releases
from podmend.reconcile.run import Outcome, Run
from podmend.reconcile.scope import Scope
from podmend.reconcile.sweep import Sweep


def _pass(run: Run, scope: Scope, label: str) -> Outcome:
    with show.progress(label) as advance:
        outcome = Sweep(run, scope, progress=advance).go()
    if scope.name and not outcome.results and not outcome.errors:
        raise BadInput(f"{scope.kinds[0]}/{scope.name} not found {_where(run, scope)}")
    return outcome


def _where(run: Run, scope: Scope) -> str:
    if not scope.lists(run):
        return "within the policy's namespaces and kinds"
    return f"in namespace {scope.namespaces[0]}" if scope.namespaces else "in any namespace"


def _confirm(results: Iterable[Result], question: str) -> None:
    for result in results:
        show.note(f"  {result.namespace} {result.kind.lower()}/{result.name}: {result.message}")
    if not typer.confirm(question, err=True):
        raise typer.Exit(1)


def finish(report: Report, output: str, nothing: str = "No resources found.") -> None:
    show.report(report, output, nothing)
    if report.errors:
        raise typer.Exit(2)


def plan(
    target: options.Target = "",
    files: options.Files = None,
    values: options.Values = None,
    release: options.Release = "release-name",
    helm_args: options.HelmArgs = None,
    kustomize_args: options.KustomizeArgs = None,
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Show what would happen and why, with no write. Exits 0 whatever it finds."""
    session = Session.open(kubeconfig, context, looking=True)
    scope = session.scope(target, namespace, everywhere, selector)
    if files and selector:
        raise BadInput("-l selects live resources, so it can't be used with -f")
    if files:
        nothing = f"The manifests hold no {target or 'resource'} that podmend covers."
        found = diff.read_manifests(
            files, session.namespace(namespace), values or [], release, helm_args, kustomize_args
        )
        chosen = [each for each in found if each.kind.name in scope.kinds and scope.name in ("", each.identity[2])]
        outcome = preview(session.run, chosen)
    else:
        outcome, nothing = _pass(session.run, scope, "Planning"), f"No resources found {_where(session.run, scope)}."
    if session.skipped:
        outcome.results = {
            ref: each.but(skipped=(*session.skipped, *(each.skipped or ()))) for ref, each in outcome.results.items()
        }
    finish(outcome.report(), output, nothing)


def reconcile(
    target: options.Target = "",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask before several evictions.")] = False,
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """One pass that acts. A held resource is no failure."""
    session = Session.open(kubeconfig, context)
    scope, run = session.scope(target, namespace, everywhere, selector), session.run
    if not yes and sys.stdin.isatty() and run.writes:
        planned = _pass(replace(run, planning=True), scope, "Planning").results.values()
        if len(evicted := [each for each in planned if any(action.verb == "evict" for action in each.actions)]) > 1:
            _confirm(evicted, f"Evict the pods of these {len(evicted)} resources?")

    def selected(ref: Ref) -> bool:
        return scope.whole and ref.kind in scope.kinds and (not scope.namespaces or ref.namespace in scope.namespaces)

    outcome = _pass(replace(run, serves=selected), scope, "Reconciling")
    finish(outcome.report(), output, f"No resources found {_where(run, scope)}.")


def approve(
    target: options.Target = "",
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Let pending revisions through. They then restart in report mode, outside the window, or when Unknown."""
    session = Session.open(kubeconfig, context)
    run = session.run
    planned = _pass(replace(run, planning=True), session.scope(target, namespace, everywhere, selector), "Planning")
    outcome = Outcome(errors=planned.errors)
    for ref, result in planned.results.items():
        if not (result.drift and result.drift.hash and result.drift.state in ("Drifted", "Held", "Unknown", "Stuck")):
            continue
        if result.drift.reason in (Reason.FAILED, Reason.NO_REPLACEMENT, Reason.TERMINATING):
            continue  # That revision has been let through already.
        live, type_ = None, KINDS[ref.kind].type
        try:
            # The hash is salted with the UID and names one revision, so it approves nothing that was edited since.
            if (live := run.api.get(type_, ref.namespace, ref.name)) and run.writes:
                body = annotate({f"{PREFIX}approve": result.drift.hash})
                body["metadata"]["uid"] = uid(live)
                run.api.patch(type_, ref.namespace, ref.name, body)
        except PodmendError as error:
            outcome.errors.append(error)
            continue
        action = Action(verb="approve", target=f"{result.kind}/{result.name}", done=run.writes)
        off = live and run.observation(ref, live, run.api.now).policy.mode == "off"
        lifted = result.drift.reason in (None, Reason.MODE, Reason.WINDOW, Reason.EVIDENCE) and not off
        message = f"{result.drift.hash} {'is' if run.writes else 'would be'} approved" + (
            "" if lifted else f", but {result.message}"
        )
        outcome.results[ref] = result.but(actions=(action,), message=message)
    finish(outcome.report(), output, "No revision is pending.")


def release(
    target: options.Target = "",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask before releasing several.")] = False,
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Free the slots of failed replacements, and let a tripped breaker try again. It lifts no pause."""
    session = Session.open(kubeconfig, context)
    run = releases.releasing(session.run, Release.FAILED)
    planned = _pass(replace(run, planning=True), session.scope(target, namespace, everywhere, selector), "Planning")
    chosen = {ref: result for ref, result in planned.results.items() if releases.is_release(result)}
    if len(chosen) > 1 and not yes and sys.stdin.isatty() and run.writes:
        _confirm(chosen.values(), f"Release these {len(chosen)} resources?")
    outcome = Outcome(errors=planned.errors)
    for ref, result in chosen.items():
        errors = releases.release(run, ref).errors
        outcome.errors += errors
        action = Action(verb="release", target=f"{result.kind}/{result.name}", done=run.writes and not errors)
        outcome.results[ref] = result_for(ref).but(
            api_version=result.api_version, actions=(action,), message="the next sweep goes on" * action.done
        )
    finish(outcome.report(), output, "No replacement has failed, and no breaker has tripped.")

"""`explain`: why did my pod restart, and why hasn't it?"""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

import typer
from rich.text import Text

from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.output import layout, show, words
from podmend.cli.session import Session, check_found
from podmend.commands import story
from podmend.commands.story import Story
from podmend.kinds.registry import ref_of_pod
from podmend.model.errors import BadInput
from podmend.model.objects import format_time
from podmend.model.reference import POD, Ref, checked_name
from podmend.model.report import Report
from podmend.reconcile.run import Outcome

_POD = ("po", "pod", "pods")


def _of_pod(session: Session, namespace: str | None, everywhere: bool, name: str) -> list[Ref]:
    within, fields = "" if everywhere else session.namespace(namespace), f"metadata.name={checked_name(name)}"
    if not (pods := session.run.api.find(POD, within, fields=fields)):
        raise BadInput(f"pod/{name} not found {f'in namespace {within}' if within else 'in any namespace'}")
    if not (refs := list(filter(None, map(ref_of_pod, pods)))):
        raise BadInput(f"pod/{name} belongs to no resource that podmend knows")
    return refs


def _lines(told: Story, now: datetime, width: int, *, wide: bool) -> Iterator[Text]:
    result, drift = told.result, told.result.drift

    def lasting(since: datetime | None) -> str:
        return f", for {words.age(since, now)} (since {format_time(since)})" if since else ""

    reason = f" ({drift.reason})" if drift and drift.reason else ""
    facts = {
        "Claim:": result.claim,
        "Drift:": drift and f"{drift.state}{reason}{lasting(drift.since)}",
        "Readiness:": result.readiness and words.readiness(result) + lasting(result.readiness.since),
        "Change:": drift and drift.change,
        "Why:": words.why(result),
        "Action:": words.actions(result),
        "Next:": told.next,
    }
    yield Text(f"{words.name(result)} in namespace {result.namespace}", "bold")
    for label, text in facts.items():
        yield from layout.wrapped(text or "", width, 11, label)
    yield Text()
    if told.restarts:
        yield Text("Restarts, newest first", "bold")
        rows = [
            (
                format_time(each.time),
                each.remedy,
                each.outcome,
                each.let_through_by or "",
                _short(each.commit or ""),
                each.revision,
                each.message,
            )
            for each in told.restarts
        ]
        yield from layout.lines(
            ("TIME", "REMEDY", "OUTCOME", "LET THROUGH BY", "COMMIT", "REVISION", "CAUSE"), rows, width
        )
    else:
        yield Text("You can't read its past restarts." if told.restarts is None else "podmend has never restarted it.")
    yield Text()
    given = [
        (each.name, each.value[:40], each.source) for each in told.settings if wide or each.source != story.DEFAULT
    ]
    if given:
        yield from layout.lines(("SETTING", "VALUE", "SOURCE"), given, width)
    if len(given) < len(told.settings):
        yield Text(f"{'The other' if given else 'All'} settings have their defaults. -o wide lists them.", "dim")


def _short(commits: str) -> str:
    return ",".join(each[:12] if len(each) >= 40 else each for each in commits.split(","))


def explain(
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="KIND/NAME | pod/NAME", autocompletion=options.kind_names, show_default=False),
    ] = None,
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """One resource's story: why it is stale, what holds it, its past restarts and its settings."""
    if not targets and not selector:
        raise BadInput("explain takes KIND/NAME or pod/NAME; podmend status shows all resources")
    session, outcome = Session.open(kubeconfig, context, looking=True), Outcome()
    run, (kind, *names) = session.glancing(), "/".join(targets or ()).split("/")
    if kind.lower() in _POD and len(names) == 1:
        refs = _of_pod(session, namespace, everywhere, names[0])
    else:
        scope = session.scope(targets, namespace, everywhere, selector)
        check_found(run, scope, refs := [ref for ref, _ in scope.resources(run)], outcome)
    default = "unknown, or the default" if session.skipped else story.DEFAULT
    found = filter(None, (story.tell(run, ref, default) for ref in refs))
    stories = [each.but(result=session.honest(each.result)) for each in found]
    if output.is_data:
        show.data(
            stories[0].as_json() if len(stories) == 1 else {"items": [each.as_json() for each in stories]}, output
        )
    for number, told in enumerate(() if output.is_data else stories):
        if number:
            print()
        show.lines([*_lines(told, run.api.now, layout.width(), wide=output is Format.wide)])
    show.footnotes(Report(results=tuple(each.result for each in stories), errors=outcome.report().errors))
    raise typer.Exit(2 if outcome.errors else 0)

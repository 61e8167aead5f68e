"""What the commands that read a cluster share: the connection, the selection, a pass over it, and the report."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import typer

from podmend.cli import options
from podmend.cli.output import show, words
from podmend.cluster import budget
from podmend.cluster.settings import Cluster, PolicyLost
from podmend.decide import policy as policies
from podmend.doctor import spelling
from podmend.model.budget import BudgetEntry
from podmend.model.errors import BadInput, MissingRight
from podmend.model.purpose import Purpose
from podmend.model.reasons import Reason
from podmend.model.reference import NAMESPACE, Ref, checked_namespace
from podmend.model.report import Action, BudgetUse, Report, Result, Slot
from podmend.model.stored import Stage
from podmend.reconcile import slots
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.fleet.sweep import Sweep
from podmend.reconcile.run import Outcome, Run

UNKNOWN_ACTION = "the action is unknown, since you can't read the installed policy"


@dataclass(frozen=True)
class Session:
    cluster: Cluster
    run: Run
    skipped: tuple[str, ...] = ()
    """Not empty if the installed policy can't be read."""
    lost: bool = False
    """The installation has lost its ConfigMap, and does nothing."""

    @classmethod
    def open(cls, kubeconfig: str | None, context: str | None, *, looking: bool = False) -> "Session":
        """Says which context and policy it uses. One that is only `looking` can do without the installation's."""
        cluster, warned = Cluster(os.environ, kubeconfig, context), set[str]()

        def warn(text: str) -> None:
            if text not in warned and len(warned) < 5:
                show.note(f"Warning: {text}")
            warned.add(text)

        cluster.warn = warn
        cluster.find_installation(cluster.api)
        settings, lacking = cluster.readable_settings()
        if not looking:
            if lacking:
                raise lacking
            cluster.check_home()
        run = Run(cluster, cluster.api, settings, event="cli", purpose=Purpose.PLAN if looking else Purpose.ACT)
        show.say(f"Context {cluster.api.connection.context}; {_policy_in_use(run, readable=not lacking)}")
        for slip in (*spelling.of_config_map(cluster.keys or ()), *spelling.of_variables(os.environ)):
            show.note(f"Warning: {slip.message}: {slip.fix}")
        for fault in policies.resolve(settings)[1]:
            show.note(f"Warning: {fault}")
        if lacking:
            show.note(f"Skipped the installed policy: {lacking}")
        skipped = (f"the installed policy: {lacking}",) if lacking else ()
        return cls(cluster, run, skipped, lost=isinstance(lacking, PolicyLost))

    def namespace(self, given: str | None) -> str:
        return checked_namespace(self.cluster.api.connection.namespace if given is None else given)

    def scope(
        self, targets: Sequence[str] | None, namespace: str | None, everywhere: bool, selector: str = ""
    ) -> Scope:
        return options.narrowed(Scope(() if everywhere else (self.namespace(namespace),), selector=selector), targets)

    def glancing(self) -> Run:
        """For `status` and `explain`, with the policy as it is now."""
        purpose = Purpose.SHOW_STORED if self.skipped else Purpose.SHOW
        return replace(self.run, purpose=purpose, settings=self.cluster.readable_settings()[0])

    def honest(self, result: Result) -> Result:
        """Without the installed policy or the Namespace's, a planned action is only what the rest would do."""
        unread = self.run.unread_policy(result.namespace)
        skipped = self.skipped or ((unread,) if unread else ())
        if not skipped:
            return result
        result = result.but(skipped=(*skipped, *(result.skipped or ())))
        if not result.actions:
            return result
        unknown = Action(verb="unknown", target=result.actions[0].target)
        why = UNKNOWN_ACTION if self.skipped else "the action is unknown, since you can't read the Namespace's policy"
        return result.but(actions=(unknown,), message=f"{result.message}; {why}")

    def report(self, outcome: Outcome) -> Report:
        """Of a plan."""
        found = outcome.report()
        return found.but(results=tuple(map(self.honest, found.results)), budget=self._budget(outcome))

    def _budget(self, outcome: Outcome) -> BudgetUse | None:
        if outcome.budgets is None:
            return None
        drifts = [result.drift for result in outcome.results.values() if result.drift]
        held = [
            Slot(
                kind=ref.kind,
                namespace=ref.namespace,
                name=ref.name,
                failed=_has_failed(slot, outcome.results.get(ref)),
                since=slot.at if slot.number else None,
            )
            for view in outcome.budgets
            for slot in view.lists.slots
            if (ref := slots.ref_of(slot))
        ]
        pauses = tuple(each for view in outcome.budgets for each in budget.pauses(view, self.cluster.home))
        return BudgetUse(
            limit=None if self.skipped else self.run.policy.max_restarts,
            slots=tuple(held),
            waiting=sum(drift.reason is Reason.BUDGET for drift in drifts),
            paused=any(each.namespace is None for each in pauses),
            pauses=pauses,
        )


def _policy_in_use(run: Run, *, readable: bool) -> str:
    cluster, config_map = run.cluster, f"ConfigMap {run.cluster.home}/podmend"
    chosen = {"mode": f"mode={run.policy.mode if readable else 'unknown'}"}
    chosen |= {name: f"{name}={text.strip()}" for name, text, _ in run.settings if text.strip()}
    origins = []
    if len(run.settings) > len(cluster.variables):
        origins.append(config_map)
    if cluster.variables:
        origins.append("variables")
    policy = ", ".join(chosen.values())
    if not (origins or readable):
        return policy
    absent = f"; there is no {config_map}" if readable and cluster.keys is None else ""
    return f"{policy} (from {' and '.join(origins) or 'defaults'}{absent})"


def _has_failed(slot: BudgetEntry, result: Result | None) -> bool:
    """A fresh look knows it sooner than the budget does."""
    return bool(result.drift.failed) if result and result.drift else slot.stage is Stage.FAILED


def where(run: Run, scope: Scope) -> str:
    if not scope.lists(run):
        return "within the policy's namespaces and kinds"
    place = f"in namespace {scope.namespaces[0]}" if scope.namespaces else "in any namespace"
    return f"{place} with those labels" if scope.selector else place


def check_found(run: Run, scope: Scope, found: Iterable[Ref], outcome: Outcome) -> None:
    """Like kubectl, go on with the names that exist, and fail at the end."""
    present = {(ref.kind, ref.name) for ref in found}
    for kinds, name in () if outcome.errors else scope.names:
        if not any((kind, name) in present for kind in kinds):
            outcome.errors.append(BadInput(f"{kinds[0]}/{name} not found {where(run, scope)}"))
    # One that exists may have no resource yet.
    for type_, name in scope.relatives if not present or len(scope.relatives) + len(scope.names) > 1 else ():
        places = scope.namespaces or run.policy.namespaces or ("",)
        if name and not any(run.api.find(type_, each, fields=f"metadata.name={name}") for each in places):
            outcome.errors.append(BadInput(f"{type_.kind.lower()}/{name} not found {where(run, scope)}"))
    if outcome.errors and not present and isinstance(outcome.errors[0], BadInput):
        raise outcome.errors[0]


def check_namespace(run: Run, scope: Scope, outcome: Outcome) -> None:
    """For a command whose success is taken as proof, which a mistyped namespace must not give."""
    with suppress(MissingRight):
        for namespace in () if outcome.results else scope.namespaces:
            if run.api.get(NAMESPACE, "", namespace) is None:
                raise BadInput(f"namespace/{namespace} not found")


def check_matched(run: Run, scope: Scope, outcome: Outcome, app: str = "") -> None:
    """For a command that serves as a gate: a slip in the selection must not pass as "all is well".

    Only a namespace that is seen to exist, and that podmend covers, may be empty. Raises BadInput.
    """
    if outcome.results or outcome.errors:
        return
    check_namespace(run, scope, outcome)
    if app:
        raise BadInput(f"no resource that podmend knows belongs to the application {app}, {where(run, scope)}")
    if not scope.whole or not scope.lists(run):
        raise BadInput(f"no resource matches {where(run, scope)}")
    for namespace in filter(run.unread_policy, scope.namespaces):
        raise BadInput(f"nothing was found in namespace {namespace}, and you may not see whether that exists")
    if not any(run.api.served(kind.type) for kind, _ in scope.lists(run)):
        raise BadInput("none of the selected kinds is installed on this cluster")


def sweep(run: Run, scope: Scope, label: str = "Planning") -> Outcome:
    with show.progress(label) as advance:
        outcome = Sweep(run, scope, progress=advance).go()
    check_found(run, scope, outcome.results, outcome)
    return outcome


def confirm(results: Sequence[Result], question: str, *, yes: bool, needs_answer: bool = False) -> None:
    """Before acting on several. With no terminal it goes on, unless the question `needs_answer`."""
    if yes or len(results) < 2:
        return
    if not sys.stdin.isatty():
        if needs_answer:
            raise BadInput(
                f"{len(results):,} resources match, and there is no terminal to ask: name them, or add --yes"
            )
        return
    for result in results[:20]:
        show.note(f"  {result.namespace} {words.name(result)}: {result.message}".rstrip(": "))
    if len(results) > 20:
        show.note(f"  and {len(results) - 20:,} more")
    if not typer.confirm(question, err=True):
        raise typer.Exit(1)


def finish(report: Report, output: str, nothing: str = "No resources found.") -> None:
    show.report(report, output, nothing)
    if report.errors:
        raise typer.Exit(2)

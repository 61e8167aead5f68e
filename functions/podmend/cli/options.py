"""The flags that commands share. They follow kubectl."""

import os
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from podmend.cli import show
from podmend.cluster.settings import Cluster
from podmend.decide import policy as policies
from podmend.doctor import spelling
from podmend.kinds.registry import KINDS
from podmend.model.errors import BadInput
from podmend.model.reference import checked_name, checked_namespace
from podmend.reconcile.run import Run
from podmend.reconcile.scope import Scope


class Format(StrEnum):
    table = "table"
    json = "json"
    yaml = "yaml"


Target = Annotated[str, Argument(metavar="[KIND[/NAME]]", help="Such as sandbox/notebook.", show_default=False)]
Namespace = Annotated[str | None, Option("--namespace", "-n", help="Default: the context's namespace.")]
Within = Annotated[str | None, Option("--namespace", "-n", help="Default: every namespace that podmend covers.")]
Everywhere = Annotated[bool, Option("--all-namespaces", "-A", help="Every namespace that podmend covers.")]
Selector = Annotated[str, Option("--selector", "-l", help="A label selector for the resources.", show_default=False)]
Kubeconfig = Annotated[str | None, Option("--kubeconfig", help="Default: KUBECONFIG, then ~/.kube/config.")]
Context = Annotated[str | None, Option("--context", help="The kubeconfig's context to use.")]
Output = Annotated[Format, Option("--output", "-o", case_sensitive=False, help="What to print.")]
Files = Annotated[
    list[Path] | None,
    Option("--filename", "-f", metavar="PATH", help="A manifest, folder, Kustomize folder or chart; - is stdin."),
]
Values = Annotated[list[Path] | None, Option("--values", metavar="FILE", help="A values file for a Helm chart.")]
Release = Annotated[str, Option("--release", help="The release name for a Helm chart.")]
HelmArgs = Annotated[list[str] | None, Option("--helm-arg", metavar="FLAG", help="A flag for helm template.")]
KustomizeArgs = Annotated[list[str] | None, Option("--kustomize-arg", metavar="FLAG", help="A flag for kustomize.")]


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def _kinds(word: str) -> tuple[str, ...]:
    head, _, group = word.lower().partition(".")
    found = tuple(
        name
        for name, kind in KINDS.items()
        if head in (name, kind.type.kind.lower(), kind.type.plural, *kind.short_names)
        and group in ("", kind.type.group, *(f"{version}.{kind.type.group}" for version in kind.type.versions))
    )
    if not found:
        raise BadInput(f"{word!r} is not a kind that podmend knows: use {', '.join(KINDS)}")
    return found


@dataclass(frozen=True)
class Session:
    cluster: Cluster
    run: Run
    skipped: tuple[str, ...] = ()

    @classmethod
    def open(cls, kubeconfig: str | None, context: str | None, *, looking: bool = False) -> "Session":
        """Says which context and policy it uses. One that is only `looking` can do without the ConfigMap."""
        cluster = Cluster(os.environ, kubeconfig, context)
        settings, lacking = cluster.readable_settings()
        if lacking and not looking:
            raise lacking
        run = Run(cluster, cluster.api, settings, event="cli", planning=looking)
        chosen = {name: f"{name}={text.strip()}" for name, text, _ in settings if text.strip()}
        origins = [f"ConfigMap {cluster.home}/podmend"] * (len(settings) > len(cluster.variables))
        origins += ["variables"] * bool(cluster.variables)
        policy = ", ".join(({"mode": f"mode={run.policy.mode}"} | chosen).values())
        absent = f"; there is no ConfigMap {cluster.home}/podmend" if cluster.keys is None and not lacking else ""
        source = f"from {' and '.join(origins) or 'defaults'}{absent}"
        show.note(f"Context {cluster.api.connection.context}; {policy} ({source})")
        for slip in (*spelling.of_config_map(cluster.keys or ()), *spelling.of_variables(os.environ)):
            show.note(f"Warning: {slip.message}: {slip.fix}")
        for fault in policies.resolve(settings)[1]:
            show.note(f"Warning: {fault}")
        if lacking:
            show.note(f"Skipped the installed policy: {lacking}")
        return cls(cluster, run, (f"the installed policy: {lacking}",) if lacking else ())

    def namespace(self, given: str | None) -> str:
        return checked_namespace(self.cluster.api.connection.namespace if given is None else given)

    def scope(self, target: str, namespace: str | None, everywhere: bool, selector: str = "") -> Scope:
        scope = Scope(() if everywhere else (self.namespace(namespace),), selector=selector)
        kind, slash, name = target.partition("/")
        return replace(scope, kinds=_kinds(kind), name=checked_name(name) if slash else "") if target else scope


def within(namespace: str | None, everywhere: bool) -> tuple[str, ...]:
    return () if everywhere or namespace is None else (checked_namespace(namespace),)

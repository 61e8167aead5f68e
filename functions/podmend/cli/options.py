"""The flags that commands share. They follow kubectl."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, CallbackParam, Option
from typer import Context as Invocation

from podmend.kinds.registry import KINDS
from podmend.kinds.restartable import Restartable
from podmend.model.errors import BadInput
from podmend.model.policy import parse_duration
from podmend.model.reference import ResourceType, checked_name, checked_namespace, is_commit
from podmend.reconcile.fleet.scope import Scope


class Format(StrEnum):
    table = "table"
    json = "json"
    yaml = "yaml"
    wide = "wide"

    @property
    def is_data(self) -> bool:
        return self in (Format.json, Format.yaml)


def kind_names(incomplete: str) -> list[str]:
    """For the shell's completion."""
    return [name for name in KINDS if name.startswith(incomplete)]


def not_empty(invocation: Invocation, flag: CallbackParam, text: str | None) -> str | None:
    """An unset variable in a script must not select everything, or another cluster."""
    source = invocation.get_parameter_source(flag.name or "")
    if text is not None and not text.strip() and source and source.name == "COMMANDLINE":
        raise BadInput(f"{flag.opts[0]} is empty")
    return text


def _change_id(text: str | None) -> str | None:
    if text is not None and not re.fullmatch("[0-9a-f]{10}", text):
        raise BadInput("--change takes the ID of a change, as podmend status shows it")
    return text


Targets = Annotated[
    list[str] | None,
    Argument(
        metavar="[KIND [NAME]... | KIND/NAME...]",
        help="Such as sandbox/notebook, sandboxclaim/alice or sandboxtemplate/agent.",
        show_default=False,
        autocompletion=kind_names,
    ),
]
Yes = Annotated[bool, Option("--yes", "-y", help="Don't ask first.")]
DryRun = Annotated[bool, Option("--dry-run", help="Only show what it would do.")]
Change = Annotated[
    str | None,
    Option("--change", metavar="ID", callback=_change_id, help="Only this change's resources, by default everywhere."),
]
Revision = Annotated[str, Option("--revision", help="The commit that was synced, for Events and explain to cite.")]
Namespace = Annotated[
    str | None, Option("--namespace", "-n", callback=not_empty, help="Default: the context's namespace.")
]
Within = Annotated[
    str | None, Option("--namespace", "-n", callback=not_empty, help="Default: every namespace that podmend covers.")
]
Everywhere = Annotated[bool, Option("--all-namespaces", "-A", help="Every namespace that podmend covers.")]
Selector = Annotated[
    str, Option("--selector", "-l", callback=not_empty, help="A label selector for the resources.", show_default=False)
]
App = Annotated[
    str,
    Option("--app", callback=not_empty, help="The Argo CD application: NAME, or NAMESPACE_NAME.", show_default=False),
]
Kubeconfig = Annotated[
    str | None, Option("--kubeconfig", callback=not_empty, help="Default: KUBECONFIG, then ~/.kube/config.")
]
Context = Annotated[str | None, Option("--context", callback=not_empty, help="The kubeconfig's context to use.")]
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


_RELATIVES = [
    (name, type_) for name, kind in KINDS.items() if isinstance(kind, Restartable) for type_ in kind.relatives
]
"""The types that stand for the resources that come from them, each with the kind of those."""


def _relative(word: str) -> tuple[str, ResourceType] | None:
    head, _, group = word.lower().partition(".")
    for name, type_ in _RELATIVES:
        if head in (type_.kind.lower(), type_.plural) and group in ("", type_.group):
            return name, type_
    return None


def _kinds(word: str) -> tuple[str, ...]:
    if relative := _relative(word):
        return (relative[0],)
    if "," in word:
        if any(map(_relative, word.split(","))):
            raise BadInput("a claim, a pool or a template can't be in a list of kinds: give each as KIND/NAME")
        return tuple(kind for part in word.split(",") for kind in _kinds(part))
    head, _, group = word.lower().partition(".")
    found = tuple(
        name
        for name, kind in KINDS.items()
        if head in (name, kind.type.kind.lower(), kind.type.plural, *kind.short_names)
        and group in ("", kind.type.group, *(f"{version}.{kind.type.group}" for version in kind.type.versions))
    )
    if not found:
        known = ", ".join((*KINDS, *sorted(type_.kind.lower() for _, type_ in _RELATIVES)))
        raise BadInput(f"{word!r} is not a kind that podmend knows: use {known}, as in KIND/NAME")
    return found


def narrowed(scope: Scope, targets: Sequence[str] | None) -> Scope:
    """By `KIND`, `KIND,KIND`, `KIND NAME...` or `KIND/NAME...`."""
    if not targets:
        return scope
    if not all(each.strip() for each in targets):
        raise BadInput("a kind or a name is empty")
    if "/" in targets[0] and all("/" in each for each in targets):
        named = [each.partition("/")[::2] for each in targets]
    elif any("/" in each for each in targets):
        raise BadInput("give either KIND NAME... or KIND/NAME..., and don't mix the two")
    else:
        named = [(targets[0], each) for each in targets[1:]]
    kinds = (kind for word in [each for each, _ in named] or targets for kind in _kinds(word))
    names = tuple((_kinds(word), checked_name(name)) for word, name in named if not _relative(word))
    found = ((_relative(word), checked_name(name) if named else "") for word, name in named or [(targets[0], "")])
    relatives = tuple((relative[1], name) for relative, name in found if relative)
    return replace(scope, kinds=tuple(dict.fromkeys(kinds)), names=names, relatives=relatives)


def seconds(flag: str, text: str) -> float:
    try:
        return parse_duration(text).total_seconds()
    except ValueError as error:
        raise BadInput(f"{flag} must be a duration such as 90s or 1h30m") from error


def commit(text: str) -> str:
    if text and not is_commit(text):
        raise BadInput("--revision must be commits or versions, with commas between")
    return text


def within(namespace: str | None, everywhere: bool) -> tuple[str, ...]:
    return () if everywhere or namespace is None else (checked_namespace(namespace),)

"""What can be told from a file's text alone, where it can't be parsed."""

import re
import unicodedata

from podmend.kinds.registry import KINDS

TYPES = [type_ for kind in KINDS.values() for type_ in (kind.type, *kind.relatives)]
"""The types that podmend judges, and those that create them."""
_GROUPS = "|".join(re.escape(type_.group) for type_ in TYPES)
_JUDGED = "|".join(kind.type.kind for kind in KINDS.values())

API_VERSION = re.compile(rf"({_GROUPS})/v\d")
_KIND = re.compile(rf"""\bkind["']?\s*[:=]\s*["']?({_JUDGED})\b""")
_ANY_KIND = re.compile(r"""^kind: *["']?(\w+)""", re.MULTILINE)
# A `${…}` breaks YAML only at the start of a line, or inside brackets.
_TEMPLATE = re.compile(r"\{\{|\{%|(?<!\$)\{[A-Z_]+\}|%\{|<%|^ *\$\{|[\[{][^\n]{0,200}\$\{", re.MULTILINE)
_DEPLOYS = re.compile(
    r"(toolkit\.fluxcd\.io|fluxcd\.controlplane\.io|helm\.cattle\.io)/v\d"
    r"""|\bkind["']?\s*[:=]\s*["']?Application(Set)?\b|resource "(helm_release|kube\w+_manifest)\""""
)
_KIND_LINE = re.compile(r"""^kind:(.*)""", re.MULTILINE)
_BYSTANDERS = {
    *("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Rollout", "Job", "CronJob", "Pod"),
    *("Service", "Ingress", "HTTPRoute", "NetworkPolicy", "HorizontalPodAutoscaler", "PodDisruptionBudget"),
    *("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
}
"""Common kinds whose edits never reach the pods of ours."""
_NO_CONTENT = re.compile(r"^ *#.*|\{\{-?\s*(if|else|end|with|range)\b[^{}]*\}\}", re.MULTILINE)


def our_kinds(text: str) -> bool:
    return bool(API_VERSION.search(text) or _KIND.search(text))


def count_of_ours(text: str) -> int:
    return len(_KIND.findall(text))


def misspelled(api_version: str, kind: str) -> str:
    """The type that podmend judges, if these differ from it only in case, in width or in what stands around them."""
    group, name = (unicodedata.normalize("NFKC", each).lower().strip(" \t.,;") for each in (api_version, kind))
    for each in KINDS.values():
        if (group.partition("/")[0], name) == (each.type.group, each.type.kind.lower()):
            return f"{each.type.kind} of {each.type.group}"
    return ""


def deploys(text: str) -> bool:
    """Whether it is a manifest of Flux or Argo CD, or Terraform that installs something."""
    return bool(_DEPLOYS.search(text))


def leads_to_our_kinds(text: str) -> bool:
    return our_kinds(text) or deploys(text)


def only_bystanders(text: str) -> bool:
    """Whether each of its documents, even as a template, plainly is of a kind that can't restart one of ours."""
    if leads_to_our_kinds(text) or re.search(r"\bdefine\b", text):
        return False
    documents = [each for each in re.split(r"(?m)^---", text) if _NO_CONTENT.sub("", each).strip()]
    kinds = [{kind.strip("\"' \r") for kind in _KIND_LINE.findall(each)} for each in documents]
    return bool(kinds) and all(each and each <= _BYSTANDERS for each in kinds)


def may_hold(text: str, kind: str) -> bool:
    """Whether it could shape an object of this kind. Only a manifest of other kinds can't."""
    held = set(_ANY_KIND.findall(text))
    return kind in held or held <= {"Kustomization", "Component", "Application"}


def plain_manifest(text: str) -> bool:
    """Whether it is meant to be applied as it is, and holds a kind that podmend judges."""
    return bool(API_VERSION.search(text) and _KIND.search(text) and not _TEMPLATE.search(text))

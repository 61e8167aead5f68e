"""What can be told from a file's text alone, where it can't be parsed."""

import re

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


def our_kinds(text: str) -> bool:
    return bool(API_VERSION.search(text) or _KIND.search(text))


def may_hold(text: str, kind: str) -> bool:
    """Whether it could shape an object of this kind. Only a manifest of other kinds can't."""
    held = set(_ANY_KIND.findall(text))
    return kind in held or held <= {"Kustomization", "Component", "Application"}


def plain_manifest(text: str) -> bool:
    """Whether it is meant to be applied as it is, and holds a kind that podmend judges."""
    return bool(API_VERSION.search(text) and _KIND.search(text) and not _TEMPLATE.search(text))

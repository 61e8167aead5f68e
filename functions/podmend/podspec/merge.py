"""Merges two pod specs as they are written, part by part, so that what isn't taken over keeps its spelling."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from podmend.model.objects import Obj
from podmend.podspec.canonical import Reader, pruned
from podmend.podspec.leaves import ORDER, Leaves, Path
from podmend.podspec.schema import MEANINGFUL_WHEN_EMPTY, TYPES, Field

_ROOT: Path = ("spec",)
_SPEC = Field("PodSpec")
_WHOLE = frozenset({"EnvVar", "Volume"})
"""Each is one of several alternatives, so halves of two make none."""
_Children = dict[str, tuple[Any, Field | None]]


def _key(known: Field, item: Obj) -> str:
    return known.entry({"protocol": "TCP", **item})


def _children(value: Any, known: Field | None) -> _Children | None:
    """None for a value that is taken or left as a whole."""
    if known is None or known.atomic or (known.shape == "list" and not known.keys):
        return None
    if known.shape == "list":
        items = value or []
        entries: _Children = {_key(known, item or {}): (item or {}, Field(known.type)) for item in items}
        return entries if len(entries) == len(items) else None
    if known.shape == "map":
        return {f"[{key}]": (item, Field(known.type, pointer=True)) for key, item in (value or {}).items()}
    if known.type in TYPES and known.type not in _WHOLE | MEANINGFUL_WHEN_EMPTY:
        return {key: (item, TYPES[known.type].get(key)) for key, item in (value or {}).items()}
    return None


def _parts(value: Any, known: Field | None, path: Path) -> Iterator[tuple[Path, Any]]:
    if value is None:
        return
    children = _children(value, known)
    if children is None:
        plain = Reader(keep_unknown=True).value(known, value, "") if known else pruned(value)
        if plain is not None:
            yield path, plain
        return
    if path[-1].startswith("["):
        yield path, True
    if known and known.keys and children:
        yield (*path, ORDER), list(children)
    for segment, (item, field) in children.items():
        yield from _parts(item, field, (*path, segment))


def parts(spec: Obj) -> Leaves:
    """What can be merged separately, without what Go would drop or respell. The spec must have no fault."""
    return dict(_parts(spec, _SPEC, _ROOT))


def taking(ours: Obj, theirs: Obj, taken: Collection[Path]) -> Obj:
    """Our spec, with these parts as they are in theirs."""
    touched = {path[:length] for path in taken for length in range(1, len(path) + 1)}

    def merged(own: Any, other: Any, known: Field | None, path: Path) -> Any:
        if path not in touched:
            return own
        mine, yours = _children(own, known), _children(other, known)
        if mine is None or yours is None or known is None or (path in taken and None in (own, other)):
            return other
        order = _interleaved(list(yours), list(mine)) if (*path, ORDER) in taken else list({**mine, **yours})
        found = {}
        for segment in order:
            field = (mine.get(segment) or yours[segment])[1]
            item = merged(mine.get(segment, [None])[0], yours.get(segment, [None])[0], field, (*path, segment))
            if item is not None:
                found[segment[1:-1] if known.shape == "map" else segment] = item
        if not found:
            return None if other is None or known.shape else {}
        return list(found.values()) if known.shape == "list" else found

    return merged(ours, theirs, _SPEC, _ROOT) or {}


def _interleaved(leading: list[str], others: list[str]) -> list[str]:
    """The leading order, with each of the others behind the key that it follows now."""
    order = list(leading)
    for index, key in enumerate(others):
        if key not in order:
            order.insert(order.index(others[index - 1]) + 1 if index else 0, key)
    return order


def patch(old: Obj, new: Obj) -> Obj:
    """The JSON merge patch that leads from one to the other."""
    body: Obj = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            body[key] = patch(old[key], value) if nested else value
    return body


def owned(fields: Obj, path: Path) -> Path | None:
    """How much of this path a manager owns, by its `fieldsV1` for the pod's template.

    That is the path itself or, where the CRD keeps no finer record, a list that holds it. None if it owns neither.
    """
    known: Field | None = Field("Pod")
    for length, segment in enumerate(path):
        if length and not fields:
            return path[:length] if known and known.shape == "list" else None
        if known and known.shape == "list":
            entries = {_key(known, json.loads(key[2:])): below for key, below in fields.items() if key[:2] == "k:"}
            below, known = entries.get(segment), Field(known.type)
        elif known and known.shape == "map":
            below, known = fields.get(f"f:{segment[1:-1]}"), None
        else:
            below, known = fields.get(f"f:{segment}"), TYPES.get(known.type, {}).get(segment) if known else None
        if below is None:
            return None
        fields = below
    return path

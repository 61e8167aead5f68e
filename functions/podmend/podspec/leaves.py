"""A canonical pod as a flat map from paths to values: the form that is hashed, compared and named."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from podmend.model.objects import Obj
from podmend.podspec.schema import MEANINGFUL_WHEN_EMPTY, TYPES

Path = tuple[str, ...]
"""Field names, with `[key]` for an entry of a map or keyed list: `("spec", "containers", "[agent]", "image")`."""
Leaves = dict[Path, Any]

SCHEME = "v1"
ORDER = "#order"
"""The last segment of the leaf that holds the order of a keyed list."""
AGAIN = "#"
"""Follows the key of a repeated entry, with its number."""

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def flatten(pod: Obj, prefix: Path = ()) -> Leaves:
    out: Leaves = {}
    _struct("Pod", pod, prefix, out)
    return out


def _struct(type_: str, value: Obj, at: Path, out: Leaves) -> None:
    for name, item in value.items():
        known, path = TYPES[type_].get(name), (*at, name)
        if known and known.shape == "map":
            out.update({(*path, f"[{key}]"): each for key, each in item.items()})
        elif known and known.keys:
            order: dict[str, None] = {}
            repeats = Counter[str]()
            for each in item:
                entry = known.entry(each)
                repeats[entry] += 1
                key = f"{entry}{AGAIN}{repeats[entry]}" if repeats[entry] > 1 else entry
                order[key] = None
                # A variable is named as a whole. Other entries get a leaf that says they exist, and one for each field.
                out[*path, key] = each if known.type == "EnvVar" else True
                if known.type != "EnvVar":
                    _struct(known.type, {k: v for k, v in each.items() if k not in known.keys}, (*path, key), out)
            if len(order) > 1:
                out[*path, ORDER] = list(order)
        elif known and not known.shape and known.type in TYPES:
            if known.type in MEANINGFUL_WHEN_EMPTY:
                out[path] = True
            _struct(known.type, item, path, out)
        else:
            out[path] = item


def digest(value: object, salt: str, size: int = 8) -> str:
    return hashlib.blake2b(f"{salt}\0{_encode(value)}".encode(), digest_size=size).hexdigest()


def template_hash(leaves: Leaves, salt: str) -> str:
    return f"{SCHEME}:{digest(sorted(leaves.items()), salt)}"


def changed(old: Mapping[Path, Any], new: Mapping[Path, Any]) -> set[Path]:
    return {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}


def parents(paths: Iterable[Path]) -> set[Path]:
    return {path[:-1] for path in paths}


def outermost(paths: Iterable[Path], old: Mapping[Path, Any], new: Mapping[Path, Any]) -> list[Path]:
    """The paths worth naming: an added entry stands for its fields, and explains its list's new order."""
    found = set(paths)
    resized = parents(path for path in found if (path in old) != (path in new) and path[-1] != ORDER)
    return sorted(
        path
        for path in found
        if not any(path[:length] in found for length in range(1, len(path)))
        and not (path[-1] == ORDER and path[:-1] in resized)
    )


def keyed_by_value(path: Path) -> bool:
    """A host alias has no name. Its key is its address, which is a value like any other."""
    return "hostAliases" in path[:-1] and path[path.index("hostAliases") + 1] != ORDER


def masked(path: Path) -> Path:
    """For storing. Masking a path again changes nothing."""
    at = path.index("hostAliases") + 1 if keyed_by_value(path) else 0
    return (*path[:at], f"[#{digest(path[at], '', 4)}]", *path[at + 1 :]) if at and path[at][:2] != "[#" else path


def spell(root: str, path: Path) -> str:
    if keyed_by_value(path):
        path = path[: path.index("hostAliases") + 1]
    return root + "".join(part if part.startswith("[") else f".{part}" for part in path if part != ORDER)

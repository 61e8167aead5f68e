"""Checks the parts of a resource that podmend reads. A CRD may have no schema for them, and then takes any JSON."""

from collections.abc import Iterator, Mapping
from typing import Any

MAX_DEPTH = 100
Shape = type | list["Shape"] | Mapping[str, "Shape"]
"""A type, a list of one shape, or fields with their shapes, where `*` is any other field. Null fits everywhere."""
CONDITIONS: Shape = [{"type": str, "status": str, "reason": str, "lastTransitionTime": str}]


def misfits(value: Any, shape: Shape, path: str = "") -> Iterator[str]:
    """The paths of the values that don't fit."""
    if value is None:
        return
    found, expected = type(value), shape if isinstance(shape, type) else list if isinstance(shape, list) else dict
    if found is not expected:
        yield path
    elif isinstance(shape, list):
        for index, item in enumerate(value):
            yield from misfits(item, shape[0], f"{path}[{index}]") if item is not None else [f"{path}[{index}]"]
    elif isinstance(shape, Mapping):
        for key, inner in shape.items():
            if key != "*":
                yield from misfits(value.get(key), inner, f"{path}.{key}".lstrip("."))
            elif not set(map(type, value.values())) <= {inner, type(None)}:
                yield path


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        below = (each.values() if type(each) is dict else each for each in level)
        if not (level := [item for items in below for item in items if type(item) is dict or type(item) is list]):
            return False
    return True

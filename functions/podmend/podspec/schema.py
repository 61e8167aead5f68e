"""PodSpec's fields: types, merge keys, pointers and defaults. `make generate` derives the table from an API server."""

import json
from pathlib import Path
from typing import Any, NamedTuple


class Field(NamedTuple):
    type: str
    shape: str = ""
    """`list`, `map`, or empty for a single value."""
    keys: tuple[str, ...] = ()
    atomic: bool = False
    """`managedFields` records one owner for all of it."""
    pointer: bool = False
    """`false`, `0` and the empty string differ from absent."""
    default: Any = None

    def entry(self, item: dict[str, Any]) -> str:
        """The path segment of one item of a keyed list."""
        return "[" + "/".join(str(item.get(key, "")) for key in self.keys) + "]"


TYPES: dict[str, dict[str, Field]] = {
    type_: {name: Field(**field) for name, field in fields.items()}
    for type_, fields in json.loads(Path(__file__).with_name("fields.json").read_bytes()).items()
}
TYPES["Pod"] = {"metadata": Field("ObjectMeta"), "spec": Field("PodSpec")}

DEFAULTS = {
    type_: {name: field.default for name, field in fields.items() if field.default is not None}
    for type_, fields in TYPES.items()
}

MEANINGFUL_WHEN_EMPTY = frozenset(
    {"LabelSelector", "SleepAction"} | {type_ for type_ in TYPES if type_.endswith(("VolumeSource", "Projection"))}
)
"""An empty selector selects everything, and the others choose one of several alternatives by being there."""

"""Who set which field of a live pod, from `managedFields`. Admission runs later, so what it injects has no owner."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from podmend.model.objects import Obj, dig
from podmend.podspec.leaves import AGAIN, Path
from podmend.podspec.schema import TYPES, Field


@dataclass
class Owned:
    paths: set[Path] = field(default_factory=set)
    whole: set[Path] = field(default_factory=set)
    """Owned with all that is below, some of which admission may have added."""

    def covers(self, path: Path) -> bool:
        path = tuple(part.rpartition(AGAIN)[0] if part[0] == "[" and part[-1] != "]" else part for part in path)
        return path in self.paths or any(path[:length] in self.whole for length in range(len(path) + 1))

    def add(self, type_: str, fields: Obj, at: Path) -> None:
        for key, below in fields.items():
            if key.startswith("f:"):
                self._field(TYPES[type_].get(key[2:]), below, (*at, key[2:]))

    def _field(self, known: Field | None, below: Obj, path: Path) -> None:
        if known is None:
            self.whole.add(path)
            return
        self.paths.add(path)
        if known.keys:
            for key in below.keys() - {"."}:
                entry = (*path, known.entry(json.loads(key[2:])))
                # An atomic entry, or a key that the list repeats, is recorded without its fields.
                (self.paths if below[key] else self.whole).add(entry)
                self.add(known.type, below[key], entry)
        elif known.atomic:
            self.whole.add(path)
        elif known.shape == "map":
            self.paths.update((*path, f"[{key[2:]}]") for key in below.keys() - {"."})
        elif known.type in TYPES:
            self.add(known.type, below, path)


@dataclass(frozen=True)
class Ownership:
    creator: Owned | None
    """None if the pod has no record of it."""
    others: Owned

    @classmethod
    def of(cls, pod: Obj, prefix: Path = ()) -> "Ownership":
        entries = pod["metadata"].get("managedFields") or ()
        creators = _creators(entries)
        creator, others = Owned(), Owned()
        for entry in entries:
            (creator if entry.get("manager") in creators else others).add("Pod", entry.get("fieldsV1") or {}, prefix)
        return cls(creator if creators else None, others)


def _creators(entries: Sequence[Obj]) -> set[str | None]:
    """Managers' names vary between releases. Only a pod's creator, or a later server-side apply, names a container."""
    naming = [
        entry
        for entry in entries
        if any("f:name" in each for each in (dig(entry, "fieldsV1", "f:spec", "f:containers") or {}).values())
    ]
    updating = [entry for entry in naming if entry.get("operation") == "Update"]
    return {entry.get("manager") for entry in updating or naming}


def set_images(pod: Obj) -> dict[Path, str]:
    """The images that another than the pod's creator has set. One that admission rewrote is still the creator's."""
    entries = pod["metadata"].get("managedFields") or ()
    creators = _creators(entries)
    found: dict[Path, str] = {}
    for entry in (each for each in entries if each.get("manager") not in creators):
        for group in ("containers", "initContainers"):
            owned = dig(entry, "fieldsV1", "f:spec", f"f:{group}") or {}
            names = {json.loads(key[2:]).get("name") for key, below in owned.items() if "f:image" in below}
            for container in dig(pod, "spec", group) or ():
                if container["name"] in names:
                    found["spec", group, f"[{container['name']}]", "image"] = container.get("image", "")
    return found

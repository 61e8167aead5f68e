"""The data of ConfigMaps and Secrets that a pod's containers see."""

from collections.abc import Iterator
from typing import NamedTuple

from podmend.model.objects import Obj, dig
from podmend.model.reference import CONFIG_MAP, SECRET, ResourceType

_TYPES = {"configMap": CONFIG_MAP, "secret": SECRET}


class Use(NamedTuple):
    type: ResourceType
    name: str
    key: str | None
    """None is every key."""
    required: bool = True
    """Without the object, no container starts."""
    key_required: bool = True
    """Nor without the key."""


def _use(word: str, reference: Obj, key: str | None, *, named: bool = True) -> Use:
    required = not reference.get("optional")
    name = reference.get("name") or reference.get("secretName") or ""
    return Use(_TYPES[word], name, key, required, required and named)


def _plain(path: str) -> str:
    return "/".join(part for part in path.split("/") if part not in ("", "."))


def uses(spec: Obj) -> Iterator[Use]:
    """Of a PodSpec in canonical form. A pull secret is no part of it: only the kubelet reads that, before the start."""
    containers = [*spec.get("initContainers", ()), *spec.get("containers", ())]
    mounted: dict[str, set[str]] = {}
    for container in containers:
        for word in _TYPES:
            variables = (dig(each, "valueFrom", f"{word}KeyRef") for each in container.get("env", ()))
            yield from (_use(word, each, each.get("key", "")) for each in variables if each)
            wholes = (each.get(f"{word}Ref") for each in container.get("envFrom", ()))
            yield from (_use(word, each, None) for each in wholes if each)
        for mount in container.get("volumeMounts", ()):
            mounted.setdefault(mount.get("name", ""), set()).add(_plain(mount.get("subPath", "")))
    for volume in spec.get("volumes", ()):
        for source in (volume, *(dig(volume, "projected", "sources") or ())):
            for word in _TYPES.keys() & source.keys():
                yield from _files(word, source[word], mounted.get(volume.get("name", ""), set()))


def _files(word: str, source: Obj, sub_paths: set[str]) -> Iterator[Use]:
    """A mount with a `subPath` shows only that file or folder of its volume. An empty one shows all."""
    if "items" not in source:
        yield from (_use(word, source, path or None, named=False) for path in sub_paths)
    for item in source.get("items", ()):
        parts = _plain(item.get("path", "")).split("/")
        if any("/".join(parts[:depth]) in sub_paths for depth in range(min(len(parts), 20) + 1)):
            yield _use(word, source, item.get("key", ""))

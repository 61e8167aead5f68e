"""What a pod takes from other objects: the data that its containers see, and all that it needs in order to start."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from podmend.model.objects import Obj, dig
from podmend.model.reference import CONFIG_MAP, SECRET, ResourceType

_TYPES = {"configMap": CONFIG_MAP, "secret": SECRET}
_METADATA = re.compile(r"metadata\.(labels|annotations)(?:\['(.+)'\])?")
_SECRETS_STORE = "secrets-store.csi.k8s.io"


class Use(NamedTuple):
    type: ResourceType
    name: str
    key: str | None
    """None is every key."""
    required: bool = True
    """Without the object, no container starts."""
    key_required: bool = True
    """Nor without the key."""
    by: str = ""
    """The container's name."""

    def blocks_start(self, keys: Container[str] | None) -> bool:
        """`keys` is None if the object doesn't exist."""
        if keys is None:
            return self.required
        return bool(self.key) and self.key_required and self.key not in keys


@dataclass
class Needs:
    """What must exist for a pod to start."""

    data: list[Use] = field(default_factory=list)
    volume_claims: list[str] = field(default_factory=list)


def _use(word: str, reference: Obj, key: str | None, *, named: bool = True) -> Use:
    required = not reference.get("optional")
    name = reference.get("name") or reference.get("secretName") or ""
    return Use(_TYPES[word], name, key, required, required and named)


def _plain(path: str) -> str:
    return "/".join(part for part in path.split("/") if part not in ("", "."))


def _containers(spec: Obj) -> list[Obj]:
    return [*spec.get("initContainers", ()), *spec.get("containers", ())]


def _variables(container: Obj) -> Iterator[Use]:
    for word in _TYPES:
        variables = (dig(each, "valueFrom", f"{word}KeyRef") for each in container.get("env", ()))
        yield from (_use(word, each, each.get("key", "")) for each in variables if each)
        wholes = (each.get(f"{word}Ref") for each in container.get("envFrom", ()))
        yield from (_use(word, each, None) for each in wholes if each)


def _sources(volume: Obj) -> Iterator[tuple[str, Obj]]:
    for source in (volume, *(dig(volume, "projected", "sources") or ())):
        yield from ((word, source[word]) for word in _TYPES if word in source)


def uses(spec: Obj) -> Iterator[Use]:
    """Of a PodSpec in canonical form. A pull secret is no part of it: only the kubelet reads that, before the start."""
    volumes = {volume.get("name", ""): volume for volume in spec.get("volumes", ())}
    for container in _containers(spec):
        found = list(_variables(container))
        for mount in container.get("volumeMounts", ()):
            for word, source in _sources(volumes.get(mount.get("name", ""), {})):
                found += _files(word, source, _plain(mount.get("subPath", "")))
        yield from (use._replace(by=container.get("name", "")) for use in found)


def needs(spec: Obj) -> Needs:
    """Of a PodSpec in canonical form. A kubelet sets up the whole of each volume that is mounted, and no other."""
    containers, volumes = _containers(spec), spec.get("volumes", ())
    data = [use for container in containers for use in _variables(container)]
    mounts = (each for one in containers for each in (*one.get("volumeMounts", ()), *one.get("volumeDevices", ())))
    mounted = {mount.get("name") for mount in mounts}
    for volume in (each for each in volumes if each.get("name") in mounted):
        for word, source in _sources(volume):
            data += (_use(word, source, item.get("key")) for item in source.get("items", [{}]))
        for driver in volume.values():
            login = dig(driver, "secretRef") or dig(driver, "nodePublishSecretRef")
            if login:
                data.append(_use("secret", login, None))
        if "azureFile" in volume:
            data.append(_use("secret", volume["azureFile"], None))
    if any(dig(volume, "csi", "driver") == _SECRETS_STORE for volume in volumes):
        data = [use for use in data if use.type != SECRET]  # That driver makes Secrets as the pod starts.
    return Needs([use for use in data if use.required], list(volume_claims(spec)))


def volume_claims(spec: Obj) -> Iterator[str]:
    """The scheduler waits for each, mounted or not. An `ephemeral` volume's is made for the pod, and is left out."""
    return filter(None, (dig(volume, "persistentVolumeClaim", "claimName") for volume in spec.get("volumes", ())))


def metadata_reads(spec: object) -> Iterator[tuple[str, str, str]]:
    """What containers read of the pod's metadata only as they start: by a variable, or by a file under a `subPath`.

    Each is `labels` or `annotations`, the key, and the container. An empty key stands for them all.
    """
    volumes = {str(dig(each, "name")): each for each in _listed(spec, "volumes")}
    for container in (*_listed(spec, "initContainers"), *_listed(spec, "containers")):
        sources = [dig(variable, "valueFrom") for variable in _listed(container, "env")]
        for mount in _listed(container, "volumeMounts"):
            sub_path = _plain(str(dig(mount, "subPath") or ""))
            files = _downward_files(volumes.get(str(dig(mount, "name")))) if sub_path else ()
            sources += (each for each in files if _is_under(str(dig(each, "path")), sub_path))
        for source in sources:
            match = _METADATA.fullmatch(str(dig(source, "fieldRef", "fieldPath")))
            if match:
                yield match[1], match[2] or "", str(dig(container, "name"))


def _downward_files(volume: object) -> list[object]:
    sources = (volume, *_listed(dig(volume, "projected"), "sources"))
    return [item for source in sources for item in _listed(dig(source, "downwardAPI"), "items")]


def _is_under(path: str, sub_path: str) -> bool:
    return not sub_path or f"{_plain(path)}/".startswith(f"{sub_path}/")


def _listed(holder: object, key: str) -> list[object]:
    found = dig(holder, key)
    return found if isinstance(found, list) else []


def _files(word: str, source: Obj, sub_path: str) -> Iterator[Use]:
    """A mount with a `subPath` shows only that file or folder of its volume. An empty one shows all."""
    if "items" not in source:
        yield _use(word, source, sub_path or None, named=False)
    for item in source.get("items", ()):
        if _is_under(item.get("path", ""), sub_path):
            yield _use(word, source, item.get("key", ""))

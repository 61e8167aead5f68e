"""Finds the Kubernetes objects in a file, and among them the manifests that podmend can judge."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from podmend.kinds.kind import Kind
from podmend.kinds.registry import KINDS, kind_of
from podmend.kinds.restartable import Restartable
from podmend.manifests.documents import documents
from podmend.model.errors import BadInput
from podmend.model.objects import Obj, dig
from podmend.model.reference import ResourceType
from podmend.model.text import PLACEHOLDER

_REQUIRED: dict[str, type] = {"metadata.name": str, "spec": dict}
_OPTIONAL: dict[str, type] = {"metadata.namespace": str, "metadata.labels": dict, "metadata.annotations": dict}
_TYPE_NAMES: dict[type, str] = {str: "a string", dict: "a mapping", list: "a list"}


@dataclass(frozen=True)
class Manifest:
    """A well-formed resource of a kind that podmend knows."""

    kind: Kind
    resource: Obj
    place: str
    """File and line."""
    unfilled: Mapping[str, str] = field(default_factory=dict)
    """The placeholders that stand for a whole mapping or list, by path. `resource` lacks them."""
    relative: ResourceType | None = None
    """Set if it is no resource of that kind, but a template that those follow."""

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.kind.name, self.resource["metadata"]["namespace"], self.resource["metadata"]["name"]


@dataclass(frozen=True)
class Found:
    """Any Kubernetes object."""

    obj: Obj
    place: str
    namespace: str
    """Its own, or else the one that it would be applied to."""

    @property
    def group(self) -> str:
        return str(self.obj["apiVersion"]).rpartition("/")[0]

    @property
    def name(self) -> str:
        return str(dig(self.obj, "metadata", "name") or "")

    @property
    def identity(self) -> tuple[str, str, str, str]:
        return self.group, self.obj["kind"], self.namespace, self.name

    @cached_property
    def kind(self) -> Kind | None:
        """None also with `generateName`, since each apply then makes a new resource."""
        generated = dig(self.obj, "metadata", "generateName") and not self.name
        return None if generated else kind_of(self.obj["apiVersion"], self.obj["kind"])

    @cached_property
    def _types(self) -> dict[str, type]:
        if self.kind is None:
            return {}
        return _REQUIRED | _OPTIONAL | {f"spec.{name}": type_ for name, type_ in self.kind.outline.items()}

    @cached_property
    def _misfits(self) -> dict[str, Any]:
        values = ((path, dig(self.obj, *path.split("."))) for path in self._types)
        given = ((path, value) for path, value in values if value is not None or path in _REQUIRED)
        return {path: value for path, value in given if not isinstance(value, self._types[path])}

    @property
    def fault(self) -> str:
        """Why an object of a known kind is no manifest."""
        if not self._misfits:
            return ""
        path = next(iter(self._misfits))
        return f"{self.place}: {path} of this {self.obj['kind']} must be {_TYPE_NAMES[self._types[path]]}"

    @property
    def fragment(self) -> bool:
        """Whether it was never meant to be applied, like the status that a test expects."""
        return bool(self._misfits) and "status" in self.obj

    @property
    def broken(self) -> bool:
        """Whether its fault is a mistake, rather than a fragment's or a placeholder's."""
        return not (self._only_placeholders or self.fragment)

    @property
    def _only_placeholders(self) -> bool:
        return all(isinstance(each, str) and PLACEHOLDER.search(each) for each in self._misfits.values())

    @property
    def manifest(self) -> Manifest | None:
        if self.kind is None or not self._only_placeholders or "spec" in self._misfits:
            return None
        resource = self.obj | {"metadata": self.obj["metadata"] | {"namespace": self.namespace}}
        for part, name in (path.split(".") for path in self._misfits):
            resource[part] = {key: value for key, value in resource[part].items() if key != name}
        return Manifest(self.kind, resource, self.place, self._misfits)

    @property
    def followed_by(self) -> tuple[Kind, ResourceType] | None:
        """The kind whose resources follow objects of this type, and that type."""
        kinds = (each for each in KINDS.values() if isinstance(each, Restartable))
        pairs = ((kind, type_) for kind in kinds for type_ in kind.templates)
        return next((pair for pair in pairs if pair[1].describes(self.obj["apiVersion"], self.obj["kind"])), None)

    @property
    def template(self) -> Manifest | None:
        if not (self.followed_by and self.name and isinstance(self.obj.get("spec"), dict)):
            return None
        kind, type_ = self.followed_by
        resource = self.obj | {"metadata": self.obj["metadata"] | {"namespace": self.namespace}}
        return Manifest(kind, resource, self.place, relative=type_)

    @property
    def is_relative(self) -> bool:
        """Whether it creates resources of a known kind."""
        types = (each for kind in KINDS.values() for each in kind.relatives)
        return any(each.describes(self.obj["apiVersion"], self.obj["kind"]) for each in types)


def _objects(document: Any, place: str, strict: bool) -> Iterator[Obj]:
    kind = dig(document, "kind")
    if not (isinstance(kind, str) and isinstance(dig(document, "apiVersion"), str)):
        if strict and document is not None:
            raise BadInput(f"{place}: not a Kubernetes object, since it lacks apiVersion or kind")
    elif kind.endswith("List") and isinstance(document.get("items"), list):
        # The items of a typed list, as the API server sends it, needn't repeat their type.
        implied = {"apiVersion": document["apiVersion"], "kind": kind.removesuffix("List")} if kind != "List" else {}
        for item in document["items"]:
            yield from _objects(implied | item if isinstance(item, dict) else item, place, strict)
    else:
        yield document


def objects(data: bytes, source: str, namespace: str, *, strict: bool = False) -> list[Found]:
    """With `strict`, each document must be a Kubernetes object, and well formed if podmend knows its kind."""
    found = [
        Found(obj, f"{source}:{line}", str(dig(obj, "metadata", "namespace") or namespace))
        for line, document in documents(data, source)
        for obj in _objects(document, f"{source}:{line}", strict)
    ]
    for each in found:
        if strict and each.fault and not each.manifest:
            raise BadInput(each.fault)
    return found


def parse(data: bytes, source: str, namespace: str) -> list[Manifest]:
    return [manifest for each in objects(data, source, namespace, strict=True) if (manifest := each.manifest)]

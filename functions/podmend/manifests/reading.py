"""Reads manifests as kubectl does: YAML or JSON, several documents, Lists, in UTF-8 or UTF-16."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from podmend.kinds.kind import Kind
from podmend.kinds.registry import kind_of
from podmend.model import kubeyaml
from podmend.model.errors import BadInput
from podmend.model.objects import Obj, dig
from podmend.model.text import decoded

MAX_BYTES = 16 * 1024 * 1024
_SPACE = re.compile(r"\s*")
_MAPPINGS = (
    *("metadata.labels", "metadata.annotations", "spec.podTemplate"),
    *("spec.server", "spec.executor", "spec.dynamicAllocation", "spec.sparkConf", "spec.hadoopConf"),
)


@dataclass(frozen=True)
class Manifest:
    kind: Kind
    resource: Obj
    place: str
    """File and line."""
    root: str = ""
    """The Kustomize folder or chart that it was rendered from."""

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.kind.name, self.resource["metadata"]["namespace"], self.resource["metadata"]["name"]


def bounded(stream: IO[bytes], source: str) -> bytes:
    if len(data := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise BadInput(f"{source}: larger than the limit of 16 MiB")
    return data


def _decode(data: bytes, source: str) -> str:
    try:
        return decoded(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{source}:{line}: not UTF-8, nor UTF-16 with a byte order mark") from error


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth, level = (
            depth + 1,
            [item for each in level for item in (each.values() if isinstance(each, dict) else each)],
        )
    return depth


def _number(text: str) -> float:
    return int(real) if (real := float(text)).is_integer() else real


def _json_documents(text: str) -> list[tuple[int, Any]]:
    decoder, found, line, rest = json.JSONDecoder(parse_float=_number, parse_constant=str), [], 1, 0
    while (space := _SPACE.match(text, rest)) and (start := space.end()) < len(text):
        line += text.count("\n", rest, start)
        try:
            value, rest = decoder.raw_decode(text, start)
        except RecursionError:
            value = None
        if value is None or _depth(value) > kubeyaml.MAX_DEPTH:
            raise kubeyaml.YamlError(line, f"nested deeper than {kubeyaml.MAX_DEPTH} levels")
        found.append((line, value))
        line += text.count("\n", start, rest)
    return found


def documents(data: bytes, source: str) -> list[tuple[int, Any]]:
    text = _decode(data, source)
    try:
        if text.lstrip().startswith("{"):
            try:
                return _json_documents(text)
            except kubeyaml.YamlError:
                raise
            except ValueError:
                pass  # YAML's flow style starts the same way.
        return list(kubeyaml.documents(text))
    except kubeyaml.YamlError as error:
        raise BadInput(f"{source}:{error.line}: {error}") from error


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


def parse(data: bytes, source: str, namespace: str, *, strict: bool = True, root: str = "") -> Iterator[Manifest]:
    """The resources that podmend knows. Without `strict`, documents that aren't Kubernetes objects are passed over."""
    for line, document in documents(data, source):
        place = f"{source}:{line}"
        for resource in _objects(document, place, strict):
            if (kind := kind_of(resource["apiVersion"], resource["kind"])) is None:
                continue
            if dig(resource, "metadata", "generateName") and not dig(resource, "metadata", "name"):
                continue  # Each application of it makes a new resource.
            _check_shape(resource, place)
            metadata = resource["metadata"] | {"namespace": resource["metadata"].get("namespace") or namespace}
            yield Manifest(kind, resource | {"metadata": metadata}, place, root)


def _check_shape(resource: Obj, place: str) -> None:
    required: dict[str, type] = {"metadata.name": str, "spec": dict}
    optional: dict[str, type] = {"metadata.namespace": str, "spec.image": str, "spec.volumeClaimTemplates": list}
    for path, type_ in (required | optional | dict.fromkeys(_MAPPINGS, dict)).items():
        value = dig(resource, *path.split("."))
        if not isinstance(value, type_) and (value is not None or path in required):
            expected = {"str": "a string", "dict": "a mapping", "list": "a list"}[type_.__name__]
            raise BadInput(f"{place}: {path} of this {resource['kind']} must be {expected}")

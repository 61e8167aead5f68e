"""What applying one set of manifests over another would do. Offline."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from podmend.kinds.kind import Kind
from podmend.manifests.reading import Manifest
from podmend.model.objects import Obj
from podmend.model.reference import is_name
from podmend.model.report import Effect, Result


def effect(kind: Kind, old: Obj, new: Obj) -> tuple[Effect, tuple[str, ...], str]:
    return kind.effect(old, new, datetime.now(UTC))


def warnings(manifest: Manifest) -> tuple[str, ...]:
    found = [] if all(map(is_name, manifest.identity[1:])) else ["the API server would refuse its name or namespace"]
    if (version := manifest.resource["apiVersion"].rpartition("/")[2]) not in manifest.kind.type.versions:
        found.append(f"podmend doesn't know the version {version[:20]}, and the API server may not serve it")
    return (*found, *manifest.kind.warnings(manifest.resource))


def named(manifest: Manifest, **fields: Any) -> Result:
    resource, (_, namespace, name) = manifest.resource, manifest.identity
    return Result(api_version=resource["apiVersion"], kind=resource["kind"], namespace=namespace, name=name, **fields)


def _by_root(found: list[Manifest]) -> dict[tuple[str, str, str], dict[str, list[Manifest]]]:
    grouped: dict[tuple[str, str, str], dict[str, list[Manifest]]] = defaultdict(dict)
    for manifest in found:
        grouped[manifest.identity].setdefault(manifest.root, []).append(manifest)
    return grouped


def diff(old: list[Manifest], new: list[Manifest]) -> list[Result]:
    before, after, results = _by_root(old), _by_root(new), []
    for identity in sorted(before.keys() | after.keys()):
        olds, news = before[identity], after[identity]
        if len(olds) <= 1 and len(news) <= 1:
            results.append(_one(next(iter(olds.values()), []), next(iter(news.values()), [])))
            continue
        # Overlays for several clusters may each define the same name.
        for root in sorted(olds.keys() | news.keys()):
            result = _one(olds.get(root, []), news.get(root, []))
            results.append(result.but(message=f"in {root or '.'}: {result.message}".rstrip(": ")))
    return results


def _one(old: list[Manifest], new: list[Manifest]) -> Result:
    if not new:
        return named(old[-1], change="deleted", fields=())
    repeated = (f"defined {len(new)} times; the last, at {new[-1].place}, counts",) if len(new) > 1 else ()
    change, fields, message = effect(new[-1].kind, old[-1].resource, new[-1].resource) if old else ("created", (), "")
    return named(new[-1], change=change, fields=fields, message=message, warnings=repeated + warnings(new[-1]) or None)

"""What applying one set of manifests over another would do. Offline."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from podmend.decide.compare import field_names
from podmend.git.manifests import Manifest
from podmend.kinds.kind import Kind, Rebuilt
from podmend.kinds.spark_application import SparkApplication, submitted_spec
from podmend.model.objects import Obj, annotations
from podmend.model.reference import WATCHED, is_name
from podmend.model.report import Change, Result
from podmend.podspec.leaves import changed

_MAPS = ("sparkConf", "hadoopConf", "labels", "annotations", "nodeSelector", "envVars")


def _paths(old: Any, new: Any, path: str) -> Iterator[str]:
    if old == new:
        return
    if not all(each is None or isinstance(each, dict) for each in (old, new)):
        yield path
        return
    old, new = old or {}, new or {}
    for key in sorted(old.keys() | new.keys()):
        yield from _paths(old.get(key), new.get(key), f"{path}[{key}]" if path.endswith(_MAPS) else f"{path}.{key}")


def effect(kind: Kind, old: Obj, new: Obj) -> tuple[Change, tuple[str, ...], str]:
    if isinstance(kind, SparkApplication):
        fields = tuple(_paths(submitted_spec(old), submitted_spec(new), "spec"))
        return ("resubmit", fields, "the operator submits it again") if fields else ("none", (), "")
    if not isinstance(kind, Rebuilt):
        return "none", (), "" if old["spec"] == new["spec"] else "the running attempt keeps its spec"
    before, after = kind.template(old), kind.template(new)
    edited = field_names(kind, new, changed(before.leaves, after.leaves), before.leaves, after.leaves)
    # No schema has vetted a manifest, so a field that podmend doesn't know is far likelier a typo than a new one.
    if not (fields := tuple(field for field in edited if field not in (*before.unknown, *after.unknown))):
        return "none", (), ""
    now = datetime.now(UTC)
    if why := kind.off_limits(new, None, now) or kind.off_limits(old, None, now):
        return "none", fields, f"no pod runs to be restarted: {why}"
    mode = str(annotations(new).get("podmend.dev/mode", "")).strip().lower()
    return "restart", fields, f"unless its mode, {mode}, holds it" if mode in ("report", "off") else ""


def warnings(manifest: Manifest) -> tuple[str, ...]:
    found = [] if all(map(is_name, manifest.identity[1:])) else ["the API server would refuse its name or namespace"]
    if (version := manifest.resource["apiVersion"].rpartition("/")[2]) not in WATCHED[manifest.kind.name].versions:
        found.append(f"podmend doesn't know the version {version[:20]}, and the API server may not serve it")
    if not isinstance(kind := manifest.kind, Rebuilt):
        return tuple(found)
    fault = kind.template(manifest.resource).fault
    found += [f"{path} is dropped and never reaches a pod" for path in kind.dropped(manifest.resource)]
    return (*found, f"the operator can't build a pod: {fault}") if fault else tuple(found)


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

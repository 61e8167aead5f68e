"""What applying one manifest over another would do. Offline."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from podmend.kinds.kind import Kind
from podmend.kinds.restartable import Restartable
from podmend.manifests.pairing import Pair
from podmend.manifests.reading import Manifest
from podmend.manifests.report import Result
from podmend.model import report
from podmend.model.objects import Obj
from podmend.model.reference import is_name
from podmend.model.report import Effect
from podmend.model.text import PLACEHOLDER, field_path
from podmend.podspec.canonical import pruned


def effect(kind: Kind, old: Obj, new: Obj) -> tuple[Effect, tuple[str, ...], str]:
    return kind.effect(old, new, datetime.now(UTC))


def stopped(manifest: Manifest) -> str:
    """Why it calls for no pod."""
    if isinstance(manifest.kind, Restartable):
        return manifest.kind.stopped(manifest.resource, datetime.now(UTC))
    suspended = "suspend" in manifest.kind.set_by_others and manifest.resource["spec"].get("suspend") is True
    return "it is suspended" if suspended else ""


def removed(manifest: Manifest, why: str = "") -> Result:
    if idle := stopped(manifest):
        return result_for(manifest, change="deleted", fields=(), message=f"no pod ends: {idle}")
    return result_for(manifest, change="deleted", fields=(), message=why or "its pod ends", pod_ends=True)


def recreated(result: Result, manifest: Manifest, why: str) -> Result:
    return result.but(change="restart" if isinstance(manifest.kind, Restartable) else "resubmit", message=why)


def warnings(manifest: Manifest, settled: Collection[str] = ()) -> tuple[str, ...]:
    """It leaves out its guesses about the `settled` fields."""
    valid = all(is_name(each) or PLACEHOLDER.search(each) for each in manifest.identity[1:])
    found = [] if valid else ["the API server would refuse its name or namespace"]
    version = manifest.resource["apiVersion"].rpartition("/")[2]
    if version not in manifest.kind.type.versions:
        found.append(f"podmend doesn't know the version {version[:20]}, and the API server may not serve it")
    return (*found, *(text for path, text in manifest.kind.warnings(manifest.resource).items() if path not in settled))


def refusals(kind: Kind, old: Obj, new: Obj) -> tuple[str, ...]:
    edited = (name for name in kind.immutable if pruned(old["spec"].get(name)) != pruned(new["spec"].get(name)))
    return tuple(f"spec.{name} is immutable, so the API server would refuse this edit" for name in edited)


def result_for(manifest: Manifest, **fields: Any) -> Result:
    resource, (_, namespace, name) = manifest.resource, manifest.identity
    return Result(api_version=resource["apiVersion"], kind=resource["kind"], namespace=namespace, name=name, **fields)


def named(manifest: Manifest, **fields: Any) -> report.Result:
    """For `plan -f`, which mixes it with the results of live resources."""
    return result_for(manifest, **fields)


def unknown_edits(old: Manifest, new: Manifest) -> list[str]:
    """The edited fields that podmend doesn't know, or that hold a placeholder for a whole mapping."""
    before, after = ({**each.kind.unknown(each.resource), **each.unfilled} for each in (old, new))
    return sorted(field_path(path) for path in {*before, *after} if before.get(path) != after.get(path))


def judge(old: Manifest, new: Manifest) -> tuple[Result, list[str]]:
    """The verdict on the fields that podmend knows, and the edited fields that it doesn't know."""
    change, fields, message = effect(new.kind, old.resource, new.resource)
    if unknown := unknown_edits(old, new):
        excluded = set(unknown)
        fields = tuple(each for each in fields if excluded.isdisjoint(_prefixes(each)))
        change, message = (change, message) if fields else ("none", "podmend can't tell what this edit does")
    said = list(refusals(new.kind, old.resource, new.resource))
    if unknown:
        dropped = old.kind.unknown(old.resource).keys() - new.kind.unknown(new.resource).keys()
        said += [f"{path} was unknown to podmend" for path in sorted(map(field_path, dropped))]
    result = result_for(new, change=change, fields=fields, message=message, warnings=(*said, *warnings(new)) or None)
    if stopped(new) and not stopped(old):
        result = result.but(message=f"its pod ends: {stopped(new)}", pod_ends=True)
    return result, unknown


def of_template(pair: Pair) -> Result | None:
    """None unless it is a template that resources follow, and podmend can tell what the edit does."""
    manifests = [each.found.template for each in pair.items]
    first, last = manifests[0], manifests[-1]
    if not (first and last and isinstance(last.kind, Restartable)):
        return None
    if pair.old is None:
        return result_for(last, change="created", fields=())
    if pair.new is None:
        return result_for(last, change="deleted", fields=(), message="no claimed Sandbox restarts")
    found = last.kind.effect_of_relative(first.resource, last.resource)
    return found and result_for(last, change=found[0], fields=found[1], message=found[2])


def _prefixes(path: str) -> list[str]:
    """`a.b[c]` gives `a`, `a.b` and itself."""
    return [path[: match.start()] for match in re.finditer(r"[.\[]|$", path)]

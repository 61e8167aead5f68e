"""A SparkConnect's Service. The operator sets its spec once, at creation."""

from collections.abc import Iterator

from podmend.model.objects import Obj, dig, labels, name, owned_by
from podmend.model.plan import Event, Patch
from podmend.model.reference import SERVICE
from podmend.podspec.canonical import pruned

VERSION = "spark-version"


def repair(resource: Obj, service: Obj, server: Obj) -> Patch | None:
    """A new `sparkVersion` relabels the live pod and leaves the selector behind."""
    selected, version = dig(service, "spec", "selector", VERSION), labels(server).get(VERSION)
    if (
        not owned_by(service, resource)
        or selected in (None, version)
        or version != dig(resource, "spec", "sparkVersion")
    ):
        return None
    event = Event("ServiceRepaired", f"the selector of Service {name(service)} now follows spec.sparkVersion")
    body = {"spec": {"selector": {VERSION: version}}}
    return Patch.of(SERVICE, service, body, event, verb="repair", pausable=True)


def _missing(wanted: object, live: object, path: str) -> Iterator[str]:
    if isinstance(wanted, dict):
        for key, value in wanted.items():
            in_map = path.endswith(("labels", "annotations", "selector"))
            yield from _missing(value, dig(live, key), f"{path}[{key}]" if in_map else f"{path}.{key}")
    elif isinstance(wanted, list):
        found = live if isinstance(live, list) else []
        if not all(any(not any(_missing(item, other, path)) for other in found) for item in wanted):
            yield path
    elif wanted != live and (wanted or live is not None):
        yield path


def ignored_edits(resource: Obj, service: Obj) -> str:
    declared = pruned(dig(resource, "spec", "server", "service"))
    if not declared:
        return ""
    wanted = {
        "metadata": {key: dig(declared, "metadata", key) or {} for key in ("labels", "annotations")},
        "spec": {"type": "ClusterIP"} | declared.get("spec", {}),
    }
    paths = [path for path in _missing(wanted, service, "spec.server.service") if not path.endswith(f"[{VERSION}]")]
    if not paths:
        return ""
    remedy = "" if paths == ["spec.server.service.spec.ports"] else f" until Service {name(service)} is deleted"
    return f"the operator ignores {', '.join(paths[:5])}{remedy}"

"""A SparkConnect's Service. The operator sets its spec once, at creation."""

from collections.abc import Iterator
from dataclasses import replace

from podmend.kinds.restartable import Repair
from podmend.kinds.spark.executor_template import POD_LABEL
from podmend.model.errors import MissingRight
from podmend.model.finding import Finding, Inspector
from podmend.model.objects import Obj, dig, is_ready, labels, name, owned_by
from podmend.model.observation import Observation
from podmend.model.plan import Event, Patch
from podmend.model.questions import AskList, AskObject
from podmend.model.reference import POD, SERVICE
from podmend.podspec.canonical import pruned

VERSION = "spark-version"
FORESEEN = (
    "a new spec.sparkVersion leaves its Service selecting no pod until podmend repairs it, "
    "which in report mode takes approve or rollout"
)


def _name(resource: Obj) -> str:
    return dig(resource, "spec", "server", "service", "metadata", "name") or f"{name(resource)}-server"


def check(observed: Observation, server: Obj) -> Repair:
    resource = observed.resource
    found = observed.try_asking(AskObject(SERVICE, _name(resource), among=POD_LABEL))
    if isinstance(found, MissingRight):
        return Repair(unchecked=f"its Service wasn't checked: {found}")
    if found:
        return replace(_judge(resource, found, server), note=ignored_edits(resource, found))
    if not is_ready(server):
        return Repair()  # The operator makes the pod first.
    # A sweep can't share this question, and so looks afresh for a Service that lacks the label.
    earlier = observed.ask(AskList(SERVICE, f"{POD_LABEL}={observed.ref.name[:63]}", optional=True), [])
    if any(owned_by(each, resource) for each in earlier):
        return Repair(f"its operator has yet to make the Service {_name(resource)}")
    return _absent(resource)


def _absent(resource: Obj) -> Repair:
    return Repair(f"its Service {_name(resource)} doesn't exist", remedy="check the operator's log")


def _judge(resource: Obj, service: Obj, server: Obj) -> Repair:
    """A new `sparkVersion` relabels the live pod and leaves the selector behind."""
    selector, version = dig(service, "spec", "selector") or {}, dig(resource, "spec", "sparkVersion")
    unmatched = {key for key, value in selector.items() if labels(server).get(key) != value}
    behind = selector.get(VERSION, version) != version
    fault = f"its Service {name(service)} {'selects' if unmatched or not selector else 'will select'} no pod"
    if not selector or unmatched - {VERSION} or (behind and not owned_by(service, resource)):
        return Repair(fault, remedy="correct its selector, or delete it so that the operator makes it again")
    if not behind:
        return Repair(f"{fault} until the operator has relabelled the server") if unmatched else Repair()
    event = Event("ServiceRepaired", f"the selector of Service {name(service)} now follows spec.sparkVersion")
    patch = Patch.of(SERVICE, service, {"spec": {"selector": {VERSION: version}}}, event, verb="repair", pausable=True)
    due = labels(server).get(VERSION) == version
    return Repair(f"{fault} after a new spec.sparkVersion", ("spec.sparkVersion",), patch if due else None)


def findings(cluster: Inspector, resource: Obj, server_name: str) -> Iterator[Finding]:
    namespace = resource["metadata"]["namespace"]
    server = cluster.get(POD, namespace, server_name)
    if server is None or not owned_by(server, resource):
        return
    service = cluster.get(SERVICE, namespace, _name(resource))
    if service is None and not is_ready(server):
        return
    found = _judge(resource, service, server) if service else _absent(resource)
    if found.fault:
        approve = f"podmend approve sparkconnect/{name(resource)} -n {namespace}"
        fix = approve if found.fields else found.remedy or "check the operator's log"
        yield Finding(check="service", message=f"SparkConnect {namespace}/{name(resource)}: {found.fault}", fix=fix)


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

"""kubeflow's SparkConnect: a server pod from `server.template`, with every other setting on its command line."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from podmend.kinds.kind import Pods
from podmend.kinds.restartable import DesiredPod, Difference, Fixed, Repair, Restartable, beyond
from podmend.kinds.spark import executor_check, executor_template, facts, flags, service
from podmend.kinds.spark.driven import Spark
from podmend.model import endings
from podmend.model.access import Patchable, Resize, Right
from podmend.model.finding import Finding, Inspector
from podmend.model.objects import Obj, dig, labels, name, owned_by, terminating, uid
from podmend.model.observation import Observation
from podmend.model.plan import Hold
from podmend.model.policy import Policy
from podmend.model.reasons import Reason
from podmend.model.reference import CONFIG_MAP, POD, SERVICE, ResourceType
from podmend.model.report import Effect
from podmend.model.shape import Shape
from podmend.model.text import joined
from podmend.podspec import quantity
from podmend.podspec.canonical import Reader, as_written
from podmend.podspec.leaves import Leaves, Path, changed, flatten, spell
from podmend.podspec.references import Needs, Use, metadata_reads, needs, uses

_CONF = "conf"
_OUTLINE = {"image": str} | dict.fromkeys(("server", "executor", "dynamicAllocation", "sparkConf", "hadoopConf"), dict)
_LABEL = executor_template.POD_LABEL
_OWN_LABELS = (_LABEL, "sparkoperator.k8s.io/launched-by-spark-operator", "spark-role", "spark-version")
_OVERWRITTEN = ("command", "args", "lifecycle")
_FIELDS = {
    "spec": {"dynamicAllocation", "executor", "hadoopConf", "image", "server", "sparkConf", "sparkVersion"},
    "spec.server": {"cores", "memory", "service", "template"},
    "spec.executor": {"cores", "instances", "memory", "template"},
    "spec.dynamicAllocation": {field for _, field in flags.DYNAMIC.values()},
}
_SERVICE: Shape = {"metadata": {"name": str}, "spec": {}}
_SHAPE: Shape = {
    "spec": facts.SPEC | {"image": str, "sparkVersion": str, "server": {"service": _SERVICE}},
    "status": {"executors": {"running": int}},
}
_VOLUME = "spark-conf"
_ENV: list[Obj] = [
    {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
    {"name": "SPARK_NO_DAEMONIZE", "value": "true"},
]
_MOUNT = {
    "name": _VOLUME,
    "mountPath": f"/tmp/spark/{executor_template.FILE}",
    "subPath": executor_template.FILE,
    "readOnly": True,
}
_PROBE = {"tcpSocket": {"port": 15002}, "timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1}
_PROBES = {
    "readinessProbe": _PROBE | {"failureThreshold": 3},
    "startupProbe": _PROBE | {"failureThreshold": 30, "initialDelaySeconds": 5},
}


def _server(pod: Obj) -> Obj:
    """Admission may have put a container before it, so the command line is the surest mark."""
    containers = pod["spec"].get("containers", [])
    started = (each for each in containers if "start-connect-server.sh" in str((each.get("command"), each.get("args"))))
    return next(started, None) or facts.main_container(containers, facts.DRIVER_CONTAINER) or {}


def _line(pod: Obj) -> str:
    server = _server(pod)
    return flags.line_of([str(word) for word in (*server.get("command", ()), *server.get("args", ()))])


def _drop_last(holder: Obj, field: str, key: str) -> None:
    items = holder.get(field, [])
    if places := [index for index, item in enumerate(items) if item.get("name") == key]:
        del items[places[-1]]


def _flag_leaves(given: dict[str, str]) -> Leaves:
    return {(_CONF, key): value for key, value in given.items()}


def _with_image(template: object, image: object) -> object:
    """Done before defaulting, since the pull policy follows the image."""
    if template is None:
        template = {}
    spec = dig(template, "spec") or {}
    containers = dig(spec, "containers") or [{"name": facts.DRIVER_CONTAINER}]
    if not all(isinstance(each, dict) for each in (template, spec)) or not isinstance(containers, list):
        return template
    main = facts.main_container([each for each in containers if isinstance(each, dict)], facts.DRIVER_CONTAINER)
    filled = [each | {"image": each.get("image") or image} if main and each is main else each for each in containers]
    return {"metadata": dig(template, "metadata"), "spec": spec | {"containers": filled}}


def _flags(resource: Obj) -> dict[str, str]:
    return flags.wanted(
        resource, flags.executor_container(resource).get("image") or dig(resource, "spec", "image") or ""
    )


def _as_sent(template: object, resource: Obj, given: dict[str, str]) -> Obj:
    """The server pod, with all that the operator adds."""
    pod = as_written(template)
    own = (name(resource), "true", "connect-server", str(dig(resource, "spec", "sparkVersion")))
    pod["metadata"]["labels"] |= dict(zip(_OWN_LABELS, own, strict=True))
    server = facts.main_container(pod["spec"]["containers"], facts.DRIVER_CONTAINER) or {}
    server.pop("lifecycle", None)
    server |= _PROBES | server | {"command": ["bash", "-c"], "args": [flags.command_line(given)]}
    server["env"] = [*server.get("env", ()), *_ENV]
    server["volumeMounts"] = [*server.get("volumeMounts", ()), _MOUNT]
    volume = {"name": _VOLUME, "configMap": {"name": f"{name(resource)}-conf"}}
    pod["spec"]["volumes"] = [*pod["spec"].get("volumes", ()), volume]
    return pod


def _sized_by_the_operator(pod: Obj, resource: Obj) -> set[Path]:
    """Newer operators give the server's container the CPUs that `spec.server` asks for."""
    server, found = _server(Reader(keep_unknown=False).pod({"spec": pod["spec"]})), set[Path]()
    for field, side in (("cores", "requests"), ("coreRequest", "requests"), ("coreLimit", "limits")):
        with suppress(ValueError):
            if quantity.spell(dig(resource, "spec", "server", field)) == dig(server, "resources", side, "cpu"):
                found.add(("spec", "containers", f"[{server.get('name')}]", "resources", side, "[cpu]"))
    return found


class SparkConnect(Spark, Restartable):
    name = "sparkconnect"
    short_names = ("sparkconn",)
    type = ResourceType("sparkoperator.k8s.io", ("v1alpha1",), "SparkConnect", "sparkconnects", custom=True)
    pod_label = _LABEL
    shape = _SHAPE
    outline = _OUTLINE
    writes = (
        Patchable(type, conditions=True),
        Patchable(POD),
        Resize(type.kind),
        Patchable(SERVICE, annotates=False, spec=("selector", service.VERSION), owner=type.kind),
    )
    reads = (Right(SERVICE, ("get", "list")), Right(CONFIG_MAP, ("get",)))
    newer_fields_reach_the_pod = True

    def pod_name(self, resource: Obj) -> str:
        return f"{name(resource)}-server"

    def tally(self, observed: Observation) -> int | None:
        phases = dig(observed.resource, "status", "executors")
        return (
            int(phases.get("running", 0)) if phases and dig(observed.resource, "status", "state") == "Ready" else None
        )

    def pods(self, observed: Observation) -> Pods:
        named = (pod for pod in observed.pods if name(pod) == self.pod_name(observed.resource))
        server = next((pod for pod in named if owned_by(pod, observed.resource)), None)
        pods = self.led_by(observed, "server", server, uid(server) if server else "", observed.pods)
        return replace(pods, failed=bool(server and not terminating(server) and endings.has_failed(server)))

    def desired(self, resource: Obj) -> DesiredPod:
        reader, image = Reader(keep_unknown=False), dig(resource, "spec", "image")
        written = _with_image(dig(resource, "spec", "server", "template"), image)
        pod = reader.pod(written, "spec.server.template")
        executor = reader.pod(dig(resource, "spec", "executor", "template"), "spec.executor.template")
        newer = beyond(resource, _FIELDS)
        worker = facts.main_container(dig(executor, "spec", "containers") or [], facts.EXECUTOR_CONTAINER) or {}
        given = flags.wanted(resource, worker.get("image") or image or "")
        server = facts.main_container(dig(pod, "spec", "containers") or [], facts.DRIVER_CONTAINER) or {}
        for field in _OVERWRITTEN:
            server.pop(field, None)
        for label in _OWN_LABELS:
            pod.get("metadata", {}).get("labels", {}).pop(label, None)
        leaves = flatten(pod) | _flag_leaves(given) | executor_template.leaves(executor)
        if reader.fault:
            return DesiredPod(as_written(None), leaves, reader.fault, reader.unknown, newer, reader.mistyped)
        imageless = "server" if not server.get("image") else "" if worker.get("image") or image else "executor"
        fault = imageless and f"neither spec.image nor spec.{imageless}.template names an image"
        return DesiredPod(_as_sent(written, resource, given), leaves, fault, reader.unknown, newer)

    def dropped(self, resource: Obj) -> list[str]:
        declared = Reader(keep_unknown=False).pod(dig(resource, "spec", "server", "template"))
        server = facts.main_container(dig(declared, "spec", "containers") or [], facts.DRIVER_CONTAINER) or {}
        container = f"spec.server.template.spec.containers[{server.get('name')}]"
        overwritten = [f"{container}.{field}" for field in _OVERWRITTEN if field in server]
        return super().dropped(resource) + overwritten

    def visible(self, pod: Obj, resource: Obj) -> Leaves:
        read = Reader(keep_unknown=False).pod({"metadata": pod["metadata"], "spec": pod["spec"]})
        server, given = _server(read), flags.passed(_line(read), resource)
        declared = dig(resource, "spec", "server", "template", "spec", "containers")
        own = next((each for each in declared or () if dig(each, "name") == server.get("name")), None)
        # Releases after v2.5.2 add these probes where the template has none.
        added = [field for field, probe in _PROBES.items() if server.get(field) == probe and not dig(own, field)]
        for field in (*_OVERWRITTEN, *added):
            server.pop(field, None)
        for variable in _ENV:
            _drop_last(server, "env", variable["name"])
        _drop_last(server, "volumeMounts", _VOLUME)
        _drop_last(read["spec"], "volumes", _VOLUME)
        for label in _OWN_LABELS:
            read.get("metadata", {}).get("labels", {}).pop(label, None)
        return flatten(read) | _flag_leaves(given)

    def config(self, resource: Obj) -> list[Use]:
        reader = Reader(keep_unknown=False)
        pods = [reader.pod(dig(resource, "spec", role, "template")) for role in ("server", "executor")]
        found = [] if reader.fault else [use for pod in pods for use in uses(pod.get("spec", {}))]
        own = (CONFIG_MAP, f"{name(resource)}-conf")
        return [use for use in (*found, *facts.secrets(resource, "executor")) if (use.type, use.name) != own]

    def needs(self, resource: Obj) -> Needs:
        reader = Reader(keep_unknown=False)
        server, executor = (reader.pod(dig(resource, "spec", role, "template")) for role in ("server", "executor"))
        if reader.fault:
            return Needs()
        parts = [needs(server.get("spec", {}))]
        if facts.has_executor_pods(resource):
            by_conf = Needs(
                list(facts.secrets(resource, "executor")), executor_check.volume_claims(facts.conf(resource))
            )
            parts += (needs(executor.get("spec", {})), by_conf)
        own = (CONFIG_MAP, f"{name(resource)}-conf")
        data = [use for part in parts for use in part.data if (use.type, use.name) != own]
        return Needs(data, [claim for part in parts for claim in part.volume_claims])

    def fixed_at_start(self, resource: Obj) -> dict[str, Fixed]:
        reads = metadata_reads(dig(resource, "spec", "server", "template", "spec"))
        readers = frozenset(by for group, key, by in reads if group == "labels" and key in ("", service.VERSION))
        if not readers:
            return {}
        return {"spec.sparkVersion": Fixed(("spec", "sparkVersion"), dig(resource, "spec", "sparkVersion"), readers)}

    def jvm(self, pod: Obj) -> str:
        return str(_server(pod).get("name"))

    def spark_ui_port(self, resource: Obj) -> int:
        port = facts.conf(resource).get("spark.ui.port", "").strip()
        return int(port) if port.isdecimal() and len(port) < 6 and 0 < int(port) < 65536 else 4040

    def namer(self, resource: Obj) -> Callable[[Path], str]:
        declared, source = dig(resource, "spec", "server", "template", "spec", "containers"), flags.sources(resource)
        containers = declared if isinstance(declared, list) else []
        own_image = {f"[{dig(each, 'name')}]" for each in containers if dig(each, "image")}

        def field_name(path: Path) -> str:
            if path[0] == _CONF:
                return source(path[1])
            if not self.shows(path):
                return spell("spec.executor.template", path[1:])
            inherited = path[1:2] == ("containers",) and path[3:] == ("image",) and path[2] not in own_image
            return "spec.image" if inherited else spell("spec.server.template", path)

        return field_name

    def shows(self, path: Path) -> bool:
        return path[:1] != executor_template.ROOT

    def reads_directly(self, path: Path) -> bool:
        return path[0] == _CONF

    def unreadable(self, pod: Obj) -> str:
        return "" if _line(pod) else "the server's flags aren't on its command line, so its operator may be newer"

    def sizes(self, leaves: Leaves) -> Leaves:
        found = {path: flags.size(path[1], value) for path, value in leaves.items() if path[0] == _CONF}
        return {path: size for path, size in found.items() if size}

    def ineffective(self, paths: set[Path], resource: Obj) -> dict[Path, str]:
        # The operator passes its own labels, and the resource's, after `sparkConf`.
        own = {*_OWN_LABELS[:2], *labels(resource)}
        overridden = {path for path in paths if path[0] == _CONF and flags.label_of(path[1]) in own}
        return dict.fromkeys(overridden, "the operator overrides it") | dict.fromkeys(
            executor_template.overwritten(paths, resource), "Spark overwrites it"
        )

    def excused(self, pod: Obj, resource: Obj) -> set[Path]:
        dropped = flags.drops_memory(_line(pod)) and dig(resource, "spec", "executor", "memory")
        # Go reads a null in a map as the empty value, and no schema has pruned it.
        declared = dig(resource, "spec", "server", "template")
        nulls = changed(*(flatten(Reader(False, keep_nulls=keep).pod(declared)) for keep in (False, True)))
        return nulls | _sized_by_the_operator(pod, resource) | ({(_CONF, flags.MEMORY)} if dropped else set())

    def may_add(self, path: Path) -> bool:
        return path == ("spec", "serviceAccountName")

    def unseen(self, observed: Observation, template: DesiredPod, pod: Obj) -> Difference:
        return executor_template.judge(observed, template.leaves, pod)

    def obstacle(self, observed: Observation, pod: Obj) -> Hold | None:
        if dig(observed.resource, "spec", "executor", "template") is None and flags.needs_executor_template(_line(pod)):
            text = "the operator release that built this pod may need spec.executor.template"
            return Hold(Reason.UNBUILDABLE, f"the operator can't build a replacement: {text}")
        return executor_check.hold(observed, flags.executor_image(_flags(observed.resource)))

    def repair(self, observed: Observation, pod: Obj) -> Repair:
        return service.check(observed, pod)

    def repairs_to(self, resource: Obj) -> str:
        return str(dig(resource, "spec", "sparkVersion"))

    def effect(self, old: Obj, new: Obj, now: datetime) -> tuple[Effect, tuple[str, ...], str]:
        change, fields, message = super().effect(old, new, now)
        if self.repairs_to(old) != self.repairs_to(new):
            message = joined(message, service.FORESEEN)
        return change, fields, joined(message, self.advice(new, fields) if change == "restart" else "")

    def advice(self, resource: Obj, fields: Sequence[str]) -> str:
        only_the_number = set(fields) in ({"spec.executor.instances"}, {"spec.sparkConf[spark.executor.instances]"})
        if only_the_number and not facts.is_elastic(resource):
            return "dynamic allocation would spare its sessions next time"
        return ""

    def inspect(self, cluster: Inspector, resource: Obj, policy: Policy) -> Iterator[Finding]:
        return service.findings(cluster, resource, self.pod_name(resource))

    def pod_templates(self, resource: Obj) -> Iterator[tuple[str, Obj]]:
        for role in ("server", "executor"):
            yield f"spec.{role}.template", dig(resource, "spec", role, "template", "metadata", "annotations")

"""kubeflow's SparkConnect: a server pod from `server.template`, with every other setting on its command line."""

from podmend.kinds import connect_executors, connect_flags, connect_service, spark
from podmend.kinds.kind import Crew, Finding, Rebuilt, Template, beyond
from podmend.model.decision import Patch
from podmend.model.objects import Obj, dig, name, owned_by, uid
from podmend.model.observation import Observation
from podmend.podspec.canonical import Reader
from podmend.podspec.leaves import Leaves, Path, changed, flatten, spell

_CONF = "conf"
_LABEL = "sparkoperator.k8s.io/connect-name"
_OWN_LABELS = (_LABEL, "sparkoperator.k8s.io/launched-by-spark-operator", "spark-role", "spark-version")
_OVERWRITTEN = ("command", "args", "lifecycle")
_FIELDS = {
    "spec": {"dynamicAllocation", "executor", "hadoopConf", "image", "server", "sparkConf", "sparkVersion"},
    "spec.server": {"cores", "memory", "service", "template"},
    "spec.executor": {"cores", "instances", "memory", "template"},
    "spec.dynamicAllocation": {field for _, field in connect_flags.DYNAMIC.values()},
}
_VOLUME = "spark-conf"
_ENV: list[Obj] = [
    {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
    {"name": "SPARK_NO_DAEMONIZE", "value": "true"},
]
_MOUNT = {
    "name": _VOLUME,
    "mountPath": f"/tmp/spark/{connect_executors.FILE}",
    "subPath": connect_executors.FILE,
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
    return next(started, None) or spark.main_container(containers, spark.DRIVER_CONTAINER) or {}


def _line(pod: Obj) -> str:
    server = _server(pod)
    return " ".join(
        arg for arg in (*server.get("command", ()), *server.get("args", ())) if "start-connect-server.sh" in arg
    )


def _drop_last(holder: Obj, field: str, key: str) -> None:
    items = holder.get(field, [])
    if places := [index for index, item in enumerate(items) if item.get("name") == key]:
        del items[places[-1]]


def _flag_leaves(flags: dict[str, str]) -> Leaves:
    return {(_CONF, key): value for key, value in flags.items()}


def _with_image(template: object, image: object) -> object:
    """Done before defaulting, since the pull policy follows the image."""
    if template is None:
        template = {}
    spec = dig(template, "spec") or {}
    containers = dig(spec, "containers") or [{"name": spark.DRIVER_CONTAINER}]
    if not all(isinstance(each, dict) for each in (template, spec)) or not isinstance(containers, list):
        return template
    main = spark.main_container([each for each in containers if isinstance(each, dict)], spark.DRIVER_CONTAINER)
    filled = [each | {"image": each.get("image") or image} if main and each is main else each for each in containers]
    return {"metadata": dig(template, "metadata"), "spec": spec | {"containers": filled}}


class SparkConnect(Rebuilt):
    name = "sparkconnect"
    pod_label = _LABEL
    conditions = True

    def pod_name(self, resource: Obj) -> str:
        return f"{name(resource)}-server"

    def service_name(self, resource: Obj) -> str:
        return dig(resource, "spec", "server", "service", "metadata", "name") or f"{name(resource)}-server"

    def required(self, resource: Obj) -> int:
        return spark.required_executors(resource)

    def tally(self, resource: Obj) -> int | None:
        phases = dig(resource, "status", "executors")
        return int(phases.get("running", 0)) if phases and dig(resource, "status", "state") == "Ready" else None

    def crew(self, seen: Observation) -> Crew:
        named = (pod for pod in seen.pods if name(pod) == self.pod_name(seen.resource))
        server = next((pod for pod in named if owned_by(pod, seen.resource)), None)
        executors = spark.executors_of(server, seen.pods)
        return Crew("server", server, uid(server) if server else "", executors, self.required(seen.resource))

    def template(self, resource: Obj) -> Template:
        reader, image = Reader(keep_unknown=False), dig(resource, "spec", "image")
        pod = reader.pod(_with_image(dig(resource, "spec", "server", "template"), image), "spec.server.template")
        executor = reader.pod(dig(resource, "spec", "executor", "template"), "spec.executor.template")
        if reader.fault:
            return Template(pod, flatten(pod), reader.fault, reader.unknown)
        worker = spark.main_container(dig(executor, "spec", "containers") or [], spark.EXECUTOR_CONTAINER) or {}
        flags = connect_flags.wanted(resource, worker.get("image") or image or "")
        server = spark.main_container(pod["spec"]["containers"], spark.DRIVER_CONTAINER) or {}
        for field in _OVERWRITTEN:
            server.pop(field, None)
        labels = pod.setdefault("metadata", {}).setdefault("labels", {})
        for label in _OWN_LABELS:
            labels.pop(label, None)
        leaves = flatten(pod) | _flag_leaves(flags) | connect_executors.leaves(executor)

        own = (name(resource), "true", "connect-server", str(dig(resource, "spec", "sparkVersion")))
        labels |= dict(zip(_OWN_LABELS, own, strict=True))
        server |= _PROBES | server | {"command": ["bash", "-c"], "args": [connect_flags.command_line(flags)]}
        server["env"] = [*server.get("env", ()), *_ENV]
        server["volumeMounts"] = [*server.get("volumeMounts", ()), _MOUNT]
        volume = {"name": _VOLUME, "configMap": {"name": f"{name(resource)}-conf"}}
        pod["spec"]["volumes"] = [*pod["spec"].get("volumes", ()), volume]
        imageless = "server" if not server.get("image") else "" if worker.get("image") or image else "executor"
        fault = imageless and f"neither spec.image nor spec.{imageless}.template names an image"
        return Template(pod, leaves, fault, reader.unknown)

    def dropped(self, resource: Obj) -> list[str]:
        declared = Reader(keep_unknown=False).pod(dig(resource, "spec", "server", "template"))
        server = spark.main_container(dig(declared, "spec", "containers") or [], spark.DRIVER_CONTAINER) or {}
        container = f"spec.server.template.spec.containers[{server.get('name')}]"
        overwritten = [f"{container}.{field}" for field in _OVERWRITTEN if field in server]
        misspelled = [field for path, known in _FIELDS.items() for field in beyond(resource, path, known)]
        return misspelled + super().dropped(resource) + overwritten

    def visible(self, pod: Obj, resource: Obj) -> Leaves:
        read = Reader(keep_unknown=False).pod({"metadata": pod["metadata"], "spec": pod["spec"]})
        server, flags = _server(read), connect_flags.passed(_line(read), resource)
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
        return flatten(read) | _flag_leaves(flags)

    def field_name(self, path: Path, resource: Obj) -> str:
        if path[0] == _CONF:
            return connect_flags.source(path[1], resource)
        if not self.shows(path):
            return spell("spec.executor.template", path[1:])
        if path[1:2] == ("containers",) and path[3:] == ("image",):
            declared = dig(resource, "spec", "server", "template", "spec", "containers") or ()
            if not any(f"[{dig(each, 'name')}]" == path[2] and dig(each, "image") for each in declared):
                return "spec.image"
        return spell("spec.server.template", path)

    def shows(self, path: Path) -> bool:
        return path[:1] != connect_executors.ROOT

    def reads_directly(self, path: Path) -> bool:
        return path[0] == _CONF

    def excused(self, pod: Obj, resource: Obj) -> set[Path]:
        dropped = connect_flags.drops_memory(_line(pod)) and dig(resource, "spec", "executor", "memory")
        # Go reads a null in a map as the empty value, and no schema has pruned it.
        declared = dig(resource, "spec", "server", "template")
        nulls = changed(*(flatten(Reader(False, keep_nulls=keep).pod(declared)) for keep in (False, True)))
        return nulls | ({(_CONF, connect_flags.MEMORY)} if dropped else set())

    def unseen(self, seen: Observation, template: Template, pod: Obj) -> Finding:
        return connect_executors.judge(seen, template.leaves, pod)

    def obstacle(self, resource: Obj, pod: Obj) -> str:
        if dig(resource, "spec", "executor", "template") is None and connect_flags.needs_executor_template(_line(pod)):
            return "the operator release that built this pod may need spec.executor.template"
        return ""

    def repair(self, seen: Observation, pod: Obj) -> tuple[Patch | None, str]:
        if seen.service is None:
            return None, ""
        patch = connect_service.repair(seen.resource, seen.service, pod)
        return patch, connect_service.ignored_edits(seen.resource, seen.service)

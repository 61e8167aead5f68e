"""The `--conf` flags of a Spark Connect server: what a spec asks for, and what a pod's command line says."""

import re

from podmend.kinds import spark
from podmend.model.objects import Obj, dig

MEMORY = "spark.executor.memory"
_IMAGES = ("spark.kubernetes.container.image", "spark.kubernetes.executor.container.image")
_TEMPLATE_FILE = "spark.kubernetes.executor.podTemplateFile"
_TEMPLATE = {_TEMPLATE_FILE, "spark.kubernetes.executor.podTemplateContainerName"}
# The operator sets these after `sparkConf`, to values that no edit changes.
_FIXED = {
    "spark.driver.bindAddress",
    "spark.driver.host",
    "spark.driver.port",
    "spark.driver.blockManager.port",
    "spark.kubernetes.driver.pod.name",
    "spark.kubernetes.executor.podNamePrefix",
}
_OPERATORS_FIRST = "spark.kubernetes.driver.label.sparkoperator.k8s.io/launched-by-spark-operator"
_NAMESPACE = "spark.kubernetes.namespace"
_SIZES = {
    "spark.driver.cores": ("server", "cores"),
    "spark.driver.memory": ("server", "memory"),
    "spark.executor.instances": ("executor", "instances"),
    "spark.executor.cores": ("executor", "cores"),
    MEMORY: ("executor", "memory"),
}
DYNAMIC = {
    f"spark.dynamicAllocation.{flag}": ("dynamicAllocation", field)
    for flag, field in {
        "enabled": "enabled",
        "initialExecutors": "initialExecutors",
        "minExecutors": "minExecutors",
        "maxExecutors": "maxExecutors",
        "shuffleTracking.enabled": "shuffleTrackingEnabled",
        "shuffleTracking.timeout": "shuffleTrackingTimeout",
    }.items()
}
_FLAG = re.compile(r""" --conf (?:'((?:'"'"'|[^'])*)'(?= --conf |\Z)|(.*?)(?= --conf |\Z))""", re.DOTALL)


def _hadoop(resource: Obj) -> dict[str, str]:
    """From each flag to its key in `hadoopConf`."""
    found = dig(resource, "spec", "hadoopConf")
    keys = sorted(key for key in found if found[key] is not None) if isinstance(found, dict) else ()
    return {"spark.hadoop." + key.removeprefix("spark.hadoop."): key for key in keys}


def _typed(resource: Obj) -> dict[str, str]:
    enabled = dig(resource, "spec", "dynamicAllocation", "enabled")
    given = {flag: dig(resource, "spec", *path) for flag, path in (_SIZES | (DYNAMIC if enabled else {})).items()}
    flags = {"spark.dynamicAllocation.shuffleTracking.enabled": "true"} if enabled else {}
    return flags | {
        flag: str(value).lower() if isinstance(value, bool) else str(value)
        for flag, value in given.items()
        if value is not None
    }


def _counted(flags: dict[str, str], resource: Obj, has_template: bool) -> dict[str, str]:
    ignored = _FIXED | (_TEMPLATE if has_template else set())
    if flags.get(_NAMESPACE) == resource["metadata"].get("namespace"):
        ignored = ignored | {_NAMESPACE}
    return {key: value for key, value in flags.items() if key not in ignored}


def wanted(resource: Obj, executor_image: str) -> dict[str, str]:
    """The flags that an edit can change, each with the value that wins. The resource's labels are left out."""
    hadoop = {flag: str(resource["spec"]["hadoopConf"][key]) for flag, key in _hadoop(resource).items()}
    flags = dict.fromkeys(_IMAGES, executor_image) | spark.conf(resource) | hadoop | _typed(resource)
    return _counted(flags, resource, dig(resource, "spec", "executor", "template") is not None)


def _quoted(key: str, value: str) -> str:
    return " --conf '" + f"{key}={value}".replace("'", """'"'"'""") + "'"


def command_line(flags: dict[str, str]) -> str:
    return "${SPARK_HOME}/sbin/start-connect-server.sh" + "".join(_quoted(*flag) for flag in flags.items())


def passed(line: str, resource: Obj) -> dict[str, str]:
    """The same flags, from a command line."""
    for key, value in (asked := wanted(resource, "")).items():
        if " --conf " in value:  # Up to v2.5.2 values aren't quoted, so this one would read as two flags.
            line = line.replace(f" --conf {key}={value}", _quoted(key, value))
    flags, operators_own, has_template = {}, False, False
    for quoted, bare in _FLAG.findall(line):
        key, equals, value = (bare or quoted.replace("""'"'"'""", "'")).partition("=")
        operators_own = operators_own or key == _OPERATORS_FIRST
        has_template = has_template or (operators_own and key == _TEMPLATE_FILE)
        # `sparkConf` has ended by then, so a flag that no field sets is a label, a newer operator's or a webhook's.
        if equals and (not operators_own or key in _SIZES or key in DYNAMIC or (key in asked and key not in flags)):
            flags[key] = value
    return _counted(flags, resource, has_template)


def drops_memory(line: str) -> bool:
    """Only v2.3.0 spells the host so, and only it never passes `executor.memory`."""
    return " --conf spark.driver.host=${POD_IP} " in line


def needs_executor_template(line: str) -> bool:
    """Up to v2.4.0 the operator crashes without one. The block manager's port, new in v2.5.1, rules that out."""
    return " --conf spark.driver.blockManager.port=7079" not in line and f" --conf {_TEMPLATE_FILE}=" in line


def source(flag: str, resource: Obj) -> str:
    """The field that sets a flag or, for a removed one, most likely did."""
    if key := _hadoop(resource).get(flag):
        return f"spec.hadoopConf[{key}]"
    if flag not in spark.conf(resource) or flag in _typed(resource):
        if path := (_SIZES | DYNAMIC).get(flag):
            return ".".join(("spec", *path))
        if flag in _IMAGES:
            containers = dig(resource, "spec", "executor", "template", "spec", "containers")
            own = [each for each in containers if isinstance(each, dict)] if isinstance(containers, list) else []
            main = spark.main_container(own, spark.EXECUTOR_CONTAINER) or {}
            in_template = f"spec.executor.template.spec.containers[{main.get('name')}].image"
            return in_template if main.get("image") else "spec.image"
        if flag.startswith("spark.hadoop."):
            return f"spec.hadoopConf[{flag.removeprefix('spark.hadoop.')}]"
    return f"spec.sparkConf[{flag}]"

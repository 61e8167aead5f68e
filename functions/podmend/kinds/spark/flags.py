"""The `--conf` flags of a Spark Connect server: what a spec asks for, and what a pod's command line says."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from podmend.kinds.spark import facts
from podmend.model.objects import Obj, dig
from podmend.podspec.canonical import Reader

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
_SIZE = re.compile(r"([0-9]{1,30}) *(?:([kmgtp])b?|(b))?")
_SIZE_FLAG = re.compile(
    r"spark\.(?!executorEnv\.|kubernetes\.|hadoop\.).*(memory|memoryOverhead|[sS]ize|Bytes|buffer|buffer\.max|Threshold)"
)
_IN_MEBIBYTES = (MEMORY, ".memoryOverhead", ".pyspark.memory")
"""Spark takes a bare number for mebibytes in these. Elsewhere its unit varies, so it is compared as text."""
_LABEL_FLAG = re.compile(r"spark\.kubernetes\.(?:driver|executor)\.label\.(.*)")
_FLAG = re.compile(r""" --conf (?:'((?:'"'"'|[^'])*)'(?= --conf |\Z)|(.*?)(?= --conf |\Z))""", re.DOTALL)
_BEFORE_SPARK_CONF = {_NAMESPACE, *_IMAGES}
_LONGEST_KEY = 1000
_NOT_ASKED_FOR = "\0"
"""Stands for a value that differs from any in a spec. No command line can hold this character."""


class _Guessed(str):
    """A key that was read off a command line, where it may as well be part of a value. It is never shown."""

    __slots__ = ()


def _hadoop(resource: Obj) -> dict[str, str]:
    """From each flag to its key in `hadoopConf`."""
    found = dig(resource, "spec", "hadoopConf")
    keys = sorted(key for key in found if found[key] is not None) if isinstance(found, dict) else ()
    return {"spark.hadoop." + key.removeprefix("spark.hadoop."): key for key in keys}


def _typed(resource: Obj) -> dict[str, str]:
    enabled = dig(resource, "spec", "dynamicAllocation", "enabled")
    fields = _SIZES | DYNAMIC if enabled else _SIZES
    given = {flag: dig(resource, "spec", *path) for flag, path in fields.items()}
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
    flags = dict.fromkeys(_IMAGES, executor_image) | facts.conf(resource) | hadoop | _typed(resource)
    return _counted(flags, resource, dig(resource, "spec", "executor", "template") is not None)


def size(flag: str, value: str) -> str | None:
    """One spelling for a flag that Spark reads as a number of bytes."""
    match = _SIZE.fullmatch(value.strip().lower())
    if not match or not _SIZE_FLAG.fullmatch(flag):
        return None
    unit = match[2] or match[3] or ("m" if flag.endswith(_IN_MEBIBYTES) else "")
    return f"{int(match[1]) * 1024 ** 'bkmgtp'.index(unit)}b" if unit else None


def label_of(flag: str) -> str | None:
    """The key of the label that a flag gives to pods."""
    match = _LABEL_FLAG.fullmatch(flag)
    return match[1] if match else None


def _quoted(key: str, value: str) -> str:
    return " --conf '" + f"{key}={value}".replace("'", """'"'"'""") + "'"


def command_line(flags: dict[str, str]) -> str:
    return "${SPARK_HOME}/sbin/start-connect-server.sh" + "".join(_quoted(*flag) for flag in flags.items())


def line_of(words: Sequence[str]) -> str:
    """A container's flags as one shell string, whether they came so or as separate items. Empty if it has none."""
    parts = []
    for before, word in zip(("", *words), words, strict=False):
        if before == "--conf" and word[:1] == word[-1:] == "'":
            parts.append(f" --conf {word}")
        elif before == "--conf" or word.startswith("--conf="):
            key, _, value = word.removeprefix("--conf=").partition("=")
            parts.append(_quoted(key, value))
        elif " --conf " in word:
            parts.append(word)
    return "".join(parts)


def passed(line: str, resource: Obj) -> dict[str, str]:
    """The same flags, from a command line."""
    asked = wanted(resource, "")
    # Up to v2.5.2 values aren't quoted, so these would read as two flags. Each costs a pass over the line.
    for key in [key for key, value in asked.items() if " --conf " in value][:100]:
        line = line.replace(f" --conf {key}={asked[key]}", _quoted(key, asked[key]))
    keys_of = defaultdict(list)
    for key, value in asked.items():
        keys_of[f"{key}={value}"].append(key)
    flags: dict[str, str] = {}
    operators_own = has_template = after_bare_value = False
    for quoted, bare in _FLAG.findall(line):
        text = bare or quoted.replace("""'"'"'""", "'")
        key, equals, value = text.partition("=")
        if not equals:
            continue
        operators_own = operators_own or key == _OPERATORS_FIRST
        has_template = has_template or (operators_own and key == _TEMPLATE_FILE)
        is_users = key not in _BEFORE_SPARK_CONF or key in flags
        if operators_own:
            # `sparkConf` has ended, so a flag that no field sets is a label, a newer operator's or a webhook's.
            if key in _SIZES or key in DYNAMIC or (key in asked and key not in flags):
                flags[key] = value
        elif text in keys_of:
            flags |= {each: asked[each] for each in keys_of[text]}
        else:
            flags[_Guessed(key) if after_bare_value else key] = value
            for longer in _longer_keys(text):
                flags.setdefault(longer, _NOT_ASKED_FOR)
        after_bare_value = after_bare_value or bool(bare and is_users)
    return _counted(flags, resource, has_template)


def _longer_keys(text: str) -> list[str]:
    """A key in the spec may hold `=`, so the flag `a=b=c` may have come from the key `a=b`."""
    ends = [index for index, character in enumerate(text[:_LONGEST_KEY]) if character == "="]
    return [_Guessed(text[:end]) for end in ends[1:]]


def _shown(key: str) -> str:
    """To Spark, all after the first `=` is a value."""
    start, equals, _ = key.partition("=")
    return f"{start}=..." if equals else key


def drops_memory(line: str) -> bool:
    """Only v2.3.0 spells the host so, and only it never passes `executor.memory`."""
    return " --conf spark.driver.host=${POD_IP} " in line


def needs_executor_template(line: str) -> bool:
    """Up to v2.4.0 the operator crashes without one. The block manager's port, new in v2.5.1, rules that out."""
    return " --conf spark.driver.blockManager.port=7079" not in line and f" --conf {_TEMPLATE_FILE}=" in line


def sources(resource: Obj) -> Callable[[str], str]:
    """Gives the field that sets a flag or, for a removed one, most likely did."""
    hadoop, overridden = _hadoop(resource), _typed(resource)
    written = facts.conf(resource).keys()
    own = written - overridden.keys()

    def source(flag: str) -> str:
        if key := hadoop.get(flag):
            return f"spec.hadoopConf[{_shown(key)}]"
        if flag not in own:
            if path := (_SIZES | DYNAMIC).get(flag):
                return ".".join(("spec", *path))
            if flag in _IMAGES:
                main = executor_container(resource)
                in_template = f"spec.executor.template.spec.containers[{main.get('name')}].image"
                return in_template if main.get("image") else "spec.image"
            in_hadoop = flag.startswith("spark.hadoop.")
            if isinstance(flag, _Guessed):
                return "spec.hadoopConf" if in_hadoop else "spec.sparkConf"
            if in_hadoop:
                return f"spec.hadoopConf[{_shown(flag.removeprefix('spark.hadoop.'))}]"
        return f"spec.sparkConf[{_shown(flag)}]" if flag in written or flag.startswith("spark.") else "spec.sparkConf"

    return source


def executor_container(resource: Obj) -> Obj:
    """The container of the executor template that Spark runs in, in canonical form."""
    template = Reader(keep_unknown=False).pod(dig(resource, "spec", "executor", "template"))
    return facts.main_container(dig(template, "spec", "containers") or [], facts.EXECUTOR_CONTAINER) or {}


def executor_image(flags: dict[str, str]) -> str:
    return flags[_IMAGES[1]] or flags[_IMAGES[0]]

"""Whether an unstamped Spark Connect server has the current executor template, which its own pod doesn't show."""

from podmend.kinds import spark
from podmend.kinds.kind import Finding
from podmend.model.objects import Obj, created, dig, managers, owned_by, parse_time
from podmend.model.observation import AskDryRun, AskObject, DryRun, Need, Observation
from podmend.model.reference import CONFIG_MAP
from podmend.podspec.canonical import Reader
from podmend.podspec.compare import Pair
from podmend.podspec.leaves import Leaves, Path, changed, digest, flatten, outermost, spell
from podmend.podspec.ownership import Ownership

ROOT = ("executor",)
FILE = "executor-pod-template.yaml"
# Spark sets these whatever the template says.
_OVERWRITTEN = {"restartPolicy", "hostname", "schedulerName", "terminationGracePeriodSeconds"}
_OVERWRITTEN_IN_MAIN = {"image", "imagePullPolicy", "args", "resources", "lifecycle", "ports"}
# Spark adds to these, also from a spark-defaults.conf that podmend can't read, so an extra entry proves nothing.
_EXTENDED = {"labels", "annotations", "env", "volumeMounts", "volumes", "nodeSelector", "imagePullSecrets"}


def leaves(template: Obj) -> Leaves:
    return flatten(template, ROOT)


def _named(paths: set[Path], old: Leaves, new: Leaves) -> tuple[str, ...]:
    return tuple(dict.fromkeys(spell("spec.executor.template", path[1:]) for path in outermost(paths, old, new)))


def _written(config_map: Obj) -> Leaves | None:
    from podmend.model import kubeyaml  # Seldom needed, and slow to import.

    try:
        ((_, template),) = kubeyaml.documents(config_map["data"][FILE])
    except (KeyError, ValueError):
        return None
    return leaves(Reader(keep_unknown=False).pod(template))


def judge(seen: Observation, template: Leaves, server: Obj) -> Finding:
    wanted = {path: value for path, value in template.items() if path[:1] == ROOT}
    config_map = seen.ask(AskObject(CONFIG_MAP, f"{seen.ref.name}-conf"), None)
    doubt = "the executor template's ConfigMap can't be read"
    if config_map and owned_by(config_map, seen.resource) and (written := _written(config_map)) is not None:
        times = [parse_time(entry.get("time")) for entry in managers(config_map, "data", FILE)]
        last = max(filter(None, times), default=None)
        if last and last <= created(server):
            # The server mounted what the ConfigMap still holds, unless both were written in the same second.
            mounted = Finding(_named(changed(written, wanted), written, wanted))
            return mounted if mounted.fields or last < created(server) else _on_executors(seen, wanted, server, "")
        doubt = "the executor template's ConfigMap was rewritten after the server started"
    return _on_executors(seen, wanted, server, f"{doubt}, and no executor shows whether the template changed")


def _on_executors(seen: Observation, wanted: Leaves, server: Obj, doubt: str) -> Finding:
    unsure = Finding(("spec.executor.template",), doubt, lasting=False) if doubt else Finding()
    executors = spark.executors_of(server, seen.pods)
    if not seen.counted or (executors and "spec" not in executors[0]):
        raise Need(None)
    if not executors:
        return unsure
    executor = max(executors, key=created)
    pair = Pair(wanted, leaves(Reader(keep_unknown=False).pod(executor)), Ownership.of(executor, ROOT))
    template = Reader(keep_unknown=False).pod(dig(seen.resource, "spec", "executor", "template"))
    containers = dig(template, "spec", "containers") or []
    main = spark.main_container(containers, spark.EXECUTOR_CONTAINER)
    if main is None or not main.get("name") or f"[{main['name']}]" not in {p[3] for p in pair.live if len(p) > 3}:
        return unsure
    suspects = {path for path in pair.suspects() if not _sparks_own(path, pair, f"[{main['name']}]", seen.resource)}
    if not suspects:
        return unsure
    main.setdefault("image", dig(seen.resource, "spec", "image"))
    admitted = seen.ask(AskDryRun(("executor", digest(template, "")), template), DryRun()).pod
    if admitted:
        suspects = pair.unexplained(suspects, leaves(Reader(keep_unknown=False).pod(admitted)))
    else:
        suspects = set(filter(pair.certain, suspects))
    return Finding(_named(suspects, pair.live, wanted)) if suspects else unsure


def _sparks_own(path: Path, pair: Pair, main: str, resource: Obj) -> bool:
    in_main = path[2:4] == ("containers", main)
    field = path[4] if in_main and len(path) > 4 else path[2]
    if field in (_OVERWRITTEN_IN_MAIN if in_main else _OVERWRITTEN) or path[2:] == ("containers", "#order"):
        return True
    if field == "serviceAccountName":
        return path not in pair.wanted or any(key.endswith(".serviceAccountName") for key in spark.conf(resource))
    if field not in _EXTENDED:
        return False
    key = path[path.index(field) + 1][1:-1]
    set_by_conf = any(flag.endswith(f".{key}") for flag in spark.conf(resource))
    set_by_operator = field == "labels" and (
        key in (resource["metadata"].get("labels") or ()) or key.startswith("spark")
    )
    return path not in pair.wanted or set_by_conf or set_by_operator

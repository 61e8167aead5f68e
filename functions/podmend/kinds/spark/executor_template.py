"""Whether an unstamped Spark Connect server has the current executor template, which its own pod doesn't show."""

from collections.abc import Iterable

from podmend.kinds.restartable import Difference
from podmend.kinds.spark import executor_check, facts, flags
from podmend.model.objects import Obj, created, dig, labels, last_written, owned_by
from podmend.model.observation import Observation
from podmend.model.questions import AskDryRun, AskList, AskObject, DryRun
from podmend.model.reference import CONFIG_MAP, POD
from podmend.model.text import field_path
from podmend.podspec.canonical import Reader
from podmend.podspec.compare import Pair
from podmend.podspec.leaves import Leaves, Path, changed, flatten, outermost, spell
from podmend.podspec.ownership import Ownership

POD_LABEL = "sparkoperator.k8s.io/connect-name"
ROOT = ("executor",)
FILE = "executor-pod-template.yaml"
# Spark may set these whatever the template says, so an executor is no evidence of them.
_OVERWRITTEN = {"restartPolicy", "hostname", "schedulerName", "terminationGracePeriodSeconds"}
_OVERWRITTEN_IN_MAIN = {"image", "imagePullPolicy", "args", "resources", "lifecycle", "ports"}
# Spark adds to these, also from a spark-defaults.conf that podmend can't read, so an extra entry proves nothing.
_EXTENDED = {"labels", "annotations", "env", "volumeMounts", "volumes", "nodeSelector", "imagePullSecrets"}


def leaves(template: Obj) -> Leaves:
    return flatten(template, ROOT)


def overwritten(paths: set[Path], resource: Obj) -> set[Path]:
    """Those of the leaves that Spark replaces in every executor."""
    main = (*ROOT, "spec", "containers", f"[{flags.executor_container(resource).get('name', '')}]")
    sizes = (("requests", "[memory]"), ("limits", "[memory]"), ("requests", "[cpu]"))
    own_labels = ("spark-role", "spark-app-selector", "spark-exec-id", POD_LABEL, *labels(resource))
    return paths & {
        *((*ROOT, "spec", field) for field in ("hostname", "restartPolicy")),
        *((*ROOT, "metadata", "labels", f"[{key}]") for key in own_labels),
        *((*main, "resources", *size) for size in sizes),
        # The operator passes this container's image as a flag, which counts in its place.
        *((*main, field) for field in ("image", "imagePullPolicy")),
    }


def _named(paths: set[Path], old: Leaves, new: Leaves) -> tuple[str, ...]:
    return tuple(
        dict.fromkeys(field_path(spell("spec.executor.template", path[1:])) for path in outermost(paths, old, new))
    )


def _written(config_map: Obj) -> Leaves | None:
    from podmend.model import kubeyaml  # Seldom needed, and slow to import.

    try:
        ((_, template),) = kubeyaml.documents(config_map["data"][FILE])
    except (KeyError, ValueError):
        return None
    return leaves(Reader(keep_unknown=False).pod(template))


def judge(observed: Observation, template: Leaves, server: Obj) -> Difference:
    wanted = {path: value for path, value in template.items() if path[:1] == ROOT}
    config_map = observed.ask(AskObject(CONFIG_MAP, f"{observed.ref.name}-conf", lasting=True), None)
    doubt = "the executor template's ConfigMap can't be read"
    written = _written(config_map) if config_map and owned_by(config_map, observed.resource) else None
    if config_map and written is not None:
        last = last_written(config_map, "data", FILE)
        if last and last <= created(server):
            # The server mounted what the ConfigMap still holds, unless both were written in the same second.
            edited = changed(written, wanted)
            mounted = Difference(_named(edited - overwritten(edited, observed.resource), written, wanted))
            return mounted if mounted.fields or last < created(server) else _on_executors(observed, wanted, server, "")
        doubt = "the executor template's ConfigMap was rewritten after the server started"
    return _on_executors(observed, wanted, server, f"{doubt}, and no executor shows whether the template changed")


def _on_executors(observed: Observation, wanted: Leaves, server: Obj, doubt: str) -> Difference:
    unsure = Difference(("spec.executor.template",), doubt, lasting=False) if doubt else Difference()
    selector = f"{POD_LABEL}={observed.ref.name},spark-role=executor"
    executors = facts.executors_of(server, observed.ask(AskList(POD, selector, lasting=True), []))
    if not executors:
        return unsure
    executor = max(executors, key=created)
    pair = Pair(wanted, leaves(Reader(keep_unknown=False).pod(executor)), Ownership.of(executor, ROOT))
    main = flags.executor_container(observed.resource)
    if not main.get("name") or f"[{main['name']}]" not in {p[3] for p in pair.live if len(p) > 3}:
        return unsure
    flagged = _last_parts(facts.conf(observed.resource))
    suspects = {
        path for path in pair.suspects() if not _sparks_own(path, pair, f"[{main['name']}]", observed.resource, flagged)
    }
    if not suspects:
        return unsure
    written = dig(observed.resource, "spec", "executor", "template")
    sent = executor_check.completed(
        written, main.get("image") or dig(observed.resource, "spec", "image"), facts.conf(observed.resource)
    )
    admitted = observed.ask(AskDryRun(("first sight", observed.uid, observed.generation), sent), DryRun()).pod
    if admitted:
        suspects = pair.unexplained(suspects, leaves(Reader(keep_unknown=False).pod(admitted)))
    else:
        suspects = set(filter(pair.certain, suspects))
    return Difference(_named(suspects, pair.live, wanted)) if suspects else unsure


def _last_parts(conf: Iterable[str]) -> set[str]:
    """What each flag could name after its prefix: a label, a variable or the like."""
    return {flag.split(".", cut)[-1] for flag in conf for cut in range(1, 7)}


def _sparks_own(path: Path, pair: Pair, main: str, resource: Obj, flagged: set[str]) -> bool:
    in_main = path[2:4] == ("containers", main)
    field = path[4] if in_main and len(path) > 4 else path[2]
    if field in (_OVERWRITTEN_IN_MAIN if in_main else _OVERWRITTEN) or path[2:] == ("containers", "#order"):
        return True
    if field == "serviceAccountName":
        return path not in pair.wanted or field in flagged
    if field not in _EXTENDED:
        return False
    key = path[path.index(field) + 1][1:-1]
    set_by_conf = key in flagged
    set_by_operator = field == "labels" and (
        key in (resource["metadata"].get("labels") or ()) or key.startswith("spark")
    )
    return path not in pair.wanted or set_by_conf or set_by_operator

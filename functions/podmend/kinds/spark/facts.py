"""What Spark itself does, under any operator."""

from collections.abc import Iterable, Iterator

from podmend.kinds.kind import Pods
from podmend.model import endings
from podmend.model.objects import (
    Obj,
    dig,
    exit_of,
    is_ready,
    labels,
    owners,
    phase,
    terminating,
    uid,
)
from podmend.model.observation import Observation
from podmend.model.reference import SECRET
from podmend.model.shape import Shape
from podmend.model.stored import READINESS
from podmend.podspec.references import Use

DRIVER_CONTAINER = "spark-kubernetes-driver"
EXECUTOR_CONTAINER = "spark-kubernetes-executor"
EXECUTORS_FINISHED = "the executors have finished"
CONTAINERS = (DRIVER_CONTAINER, EXECUTOR_CONTAINER)
SPEC: dict[str, Shape] = {"sparkConf": {}, "dynamicAllocation": {}, "executor": {"instances": int}}


def conf(resource: Obj) -> dict[str, str]:
    found = dig(resource, "spec", "sparkConf")
    return {key: str(value) for key, value in found.items() if value is not None} if isinstance(found, dict) else {}


def secrets(resource: Obj, role: str) -> Iterator[Use]:
    """The Secrets that `sparkConf` mounts in the pods of a role, or puts into their variables as `NAME:KEY`."""
    mounts = f"spark.kubernetes.{role}.secrets."
    for flag, value in conf(resource).items():
        if flag.startswith(mounts):
            yield Use(SECRET, flag.removeprefix(mounts), None)
        elif flag.startswith(f"spark.kubernetes.{role}.secretKeyRef."):
            secret, _, key = value.strip().partition(":")
            yield Use(SECRET, secret, key)


def is_true(text: object) -> bool:
    return str(text).strip().lower() == "true"


def _number(*candidates: object) -> int:
    """The first candidate that is a count."""
    texts = (str(each).strip() for each in candidates)
    return next(int(text) for text in texts if text.isdecimal() and len(text) < 10)


def has_executor_pods(resource: Obj) -> bool:
    """A job can also run inside its driver, or on a Spark cluster outside Kubernetes."""
    masters = (dig(resource, "spec", "sparkConf", key) for key in ("spark.kubernetes.driver.master", "spark.master"))
    return all(str(master).strip().startswith(("k8s:", "http")) for master in masters if master)


def is_elastic(resource: Obj) -> bool:
    flags = (
        dig(resource, "spec", "sparkConf", f"spark.{part}dynamicAllocation.enabled") for part in ("", "streaming.")
    )
    return bool(dig(resource, "spec", "dynamicAllocation", "enabled")) or any(map(is_true, flags))


def required_executors(resource: Obj) -> int:
    """Dynamic allocation may shrink to its minimum. The operator's own fields override `sparkConf`."""
    if not has_executor_pods(resource):
        return 0
    settings, dynamic = conf(resource), dig(resource, "spec", "dynamicAllocation") or {}
    if dynamic.get("enabled") or is_true(settings.get("spark.dynamicAllocation.enabled")):
        own = dynamic.get("minExecutors") if dynamic.get("enabled") else None
        return _number(own, settings.get("spark.dynamicAllocation.minExecutors"), 0)
    if is_true(settings.get("spark.streaming.dynamicAllocation.enabled")):
        return _number(settings.get("spark.streaming.dynamicAllocation.minExecutors"), 1)
    return _number(dig(resource, "spec", "executor", "instances"), settings.get("spark.executor.instances"), 2)


def with_role(pods: Iterable[Obj], role: str) -> list[Obj]:
    return [pod for pod in pods if labels(pod).get("spark-role") == role]


def driver_reference(executor: Obj) -> Obj | None:
    """None once the garbage collector has removed the reference to a deleted driver."""
    return next((each for each in owners(executor) if each.get("kind") == "Pod"), None)


def serves(executor: Obj, driver: Obj) -> bool:
    if reference := driver_reference(executor):
        return reference.get("uid") == uid(driver)
    executors_run = labels(executor).get("spark-app-selector")
    drivers_run = labels(driver).get("spark-app-selector")
    return not executors_run or not drivers_run or executors_run == drivers_run


def executors_of(driver: Obj | None, pods: Iterable[Obj]) -> list[Obj]:
    return [pod for pod in with_role(pods, "executor") if driver and serves(pod, driver)]


def executor_number(pod_name: str) -> int:
    digits = pod_name.rpartition("-")[2]
    return int(digits) if digits.isdecimal() and len(digits) < 19 else -1


def main_container(containers: list[Obj], *names: str) -> Obj | None:
    """The container of one of these names, else the first. A sidecar can come first in the list."""
    return next((each for each in containers if each.get("name") in names), containers[0] if containers else None)


def wound_down(observed: Observation, pods: Pods, last_executor_completed: bool = False) -> str:
    """A job's executors end before its driver does, and the operator's status says so last."""
    driver = pods.leader
    if driver is None:
        return ""
    ended = exit_of(driver, CONTAINERS)
    exited_well = phase(driver) == "Succeeded" or dig(ended, "exitCode") == 0
    # A driver that is being deleted gets a final phase too, without having finished.
    if not terminating(driver) and exited_well and not endings.is_disrupted(driver):
        return "the driver has finished"
    if not pods.required or not is_ready(driver) or ended:
        return ""
    if pods.executors:
        over = all(map(endings.has_finished, pods.executors))
    else:
        was_ready = observed.state.attempt == pods.attempt and observed.state.was_ready
        over = was_ready and (last_executor_completed or observed.stored(READINESS) == "Inactive")
    return EXECUTORS_FINISHED if over else ""

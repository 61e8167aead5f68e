"""What Spark itself does, under any operator."""

from collections.abc import Iterable

from podmend.model.objects import Obj, dig, labels, owners, uid

DRIVER_CONTAINER = "spark-kubernetes-driver"
EXECUTOR_CONTAINER = "spark-kubernetes-executor"


def conf(resource: Obj) -> dict[str, str]:
    found = dig(resource, "spec", "sparkConf")
    return {key: str(value) for key, value in found.items() if value is not None} if isinstance(found, dict) else {}


def is_true(text: object) -> bool:
    return str(text).strip().lower() == "true"


def _number(*candidates: object) -> int:
    """The first candidate that is a count."""
    return next(int(text) for text in (str(each).strip() for each in candidates) if text.isdecimal() and len(text) < 10)


def required_executors(resource: Obj) -> int:
    """Dynamic allocation may shrink to its minimum. The operator's own fields override `sparkConf`."""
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
    run = (labels(pod).get("spark-app-selector") for pod in (executor, driver))
    return len(set(filter(None, run))) < 2


def executors_of(driver: Obj | None, pods: Iterable[Obj]) -> list[Obj]:
    return [pod for pod in with_role(pods, "executor") if driver and serves(pod, driver)]


def executor_number(pod_name: str) -> int:
    digits = pod_name.rpartition("-")[2]
    return int(digits) if digits.isdecimal() and len(digits) < 19 else -1


def main_container(containers: list[Obj], *names: str) -> Obj | None:
    """The container of one of these names, else the first. A sidecar can come first in the list."""
    return next((each for each in containers if each.get("name") in names), containers[0] if containers else None)

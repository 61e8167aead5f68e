"""The least that one of Spark's pods asks of a ResourceQuota, by the resource's spec."""

import re

from podmend.kinds.spark import facts
from podmend.model.objects import Obj, dig
from podmend.podspec.canonical import Reader

_MEBIBYTES = {"": 1, "m": 1, "g": 1024, "t": 1024**2}
_LEAST_OVERHEAD = 384


def _mebibytes(text: object) -> int | None:
    match = re.fullmatch(r"([0-9]{1,9})(?:([mgt])i?b?)?", str(text).strip().lower())
    return int(match[1]) * _MEBIBYTES[match[2] or ""] if match else None


def pod_spec(resource: Obj, role: str) -> Obj:
    """It leaves out sidecars and what a JVM's neighbours add, so a quota that it doesn't fit is surely full."""
    conf = facts.conf(resource)

    def given(field: str, flag: str) -> object:
        return dig(resource, "spec", role, field) or conf.get(flag)

    heap = _mebibytes(given("memory", f"spark.{role}.memory") or "1g") or 0
    overhead = _mebibytes(given("memoryOverhead", f"spark.{role}.memoryOverhead"))
    memory = f"{heap + (max(heap // 10, _LEAST_OVERHEAD) if overhead is None else overhead)}Mi"
    cpu = given("coreRequest", f"spark.kubernetes.{role}.request.cores") or given("cores", f"spark.{role}.cores")
    limits = {"memory": memory, "cpu": given("coreLimit", f"spark.kubernetes.{role}.limit.cores")}
    requests = {"memory": memory, "cpu": cpu or 1}
    gpu = dig(resource, "spec", role, "gpu")
    if isinstance(dig(gpu, "name"), str):
        requests[gpu["name"]] = gpu.get("quantity")
    own_class = dig(resource, "spec", role, "priorityClassName")
    spec = {
        "containers": [{"name": role, "resources": {"requests": requests, "limits": limits}}],
        "priorityClassName": own_class or dig(resource, "spec", role, "template", "spec", "priorityClassName"),
    }
    read: Obj = Reader(keep_unknown=False).pod({"spec": spec})["spec"]
    return read

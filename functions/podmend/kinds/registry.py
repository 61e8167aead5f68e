"""The kinds, by name."""

from podmend.kinds.kind import Kind
from podmend.kinds.sandbox.sandbox import Sandbox
from podmend.kinds.spark.apache import ApacheApplication
from podmend.kinds.spark.application import SparkApplication
from podmend.kinds.spark.connect import SparkConnect
from podmend.model.objects import Obj
from podmend.model.reference import Ref, is_name

KINDS: dict[str, Kind] = {
    kind.name: kind for kind in (Sandbox(), SparkConnect(), SparkApplication(), ApacheApplication())
}


def kind_of(api_version: object, kind: object) -> Kind | None:
    return next((each for each in KINDS.values() if each.type.describes(api_version, kind)), None)


def ref_of_pod(pod: Obj) -> Ref | None:
    for kind in KINDS.values():
        if is_name(owner := kind.owner_of(pod)):
            return Ref(kind.name, pod["metadata"].get("namespace"), str(owner))
    return None

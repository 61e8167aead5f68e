"""The kinds, by name."""

from podmend.kinds.apache_application import ApacheApplication
from podmend.kinds.kind import Kind
from podmend.kinds.sandbox import Sandbox
from podmend.kinds.spark_application import SparkApplication
from podmend.kinds.spark_connect import SparkConnect
from podmend.model.objects import Obj
from podmend.model.reference import WATCHED, Ref, is_name

KINDS: dict[str, Kind] = {
    kind.name: kind for kind in (Sandbox(), SparkConnect(), SparkApplication(), ApacheApplication())
}


def kind_of(api_version: object, kind: object) -> Kind | None:
    return next((KINDS[name] for name, type_ in WATCHED.items() if type_.describes(api_version, kind)), None)


def ref_of_pod(pod: Obj) -> Ref | None:
    for kind in KINDS.values():
        if is_name(owner := kind.owner_of(pod)):
            return Ref(kind.name, pod["metadata"].get("namespace"), str(owner))
    return None

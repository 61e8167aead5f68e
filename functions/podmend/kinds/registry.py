"""The kinds, by name."""

from podmend.kinds.apache_application import ApacheApplication
from podmend.kinds.kind import Kind, Rebuilt
from podmend.kinds.sandbox import Sandbox
from podmend.kinds.spark_application import SparkApplication
from podmend.kinds.spark_connect import SparkConnect
from podmend.model.objects import Obj
from podmend.model.observation import Job
from podmend.model.reference import SPARK_APP, WATCHED, Ref, is_name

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


def has_job(kind: Kind, jobs: frozenset[Job]) -> bool:
    drifts, prunes = isinstance(kind, Rebuilt), WATCHED[kind.name] is SPARK_APP
    return Job.READINESS in jobs or (Job.DRIFT in jobs and drifts) or (Job.PRUNE in jobs and prunes)

"""Small resources for the demo and the tests."""

from podmend.local.types import SANDBOX, SANDBOX_CLAIM, SANDBOX_TEMPLATE, SPARK_APP, SPARK_CONNECT, WARM_POOL
from podmend.model.objects import Obj
from podmend.model.reference import ResourceType

SPARK = {"sparkVersion": "4.0.0", "image": "spark:4.0.0"}


def _resource(type_: ResourceType, name: str, spec: Obj) -> Obj:
    return {"apiVersion": type_.api_version(), "kind": type_.kind, "metadata": {"name": name}, "spec": spec}


def sandbox(name: str, image: str = "example/agent:1.0", *, claim: bool = False) -> Obj:
    spec: Obj = {"podTemplate": {"spec": {"containers": [{"name": "agent", "image": image}]}}}
    if claim:
        storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        spec["volumeClaimTemplates"] = [{"metadata": {"name": "home"}, "spec": storage}]
        spec["podTemplate"]["spec"]["containers"][0]["volumeMounts"] = [{"name": "home", "mountPath": "/home"}]
    return _resource(SANDBOX, name, spec)


def sandbox_template(name: str, image: str = "example/agent:1.0") -> Obj:
    return _resource(SANDBOX_TEMPLATE, name, sandbox(name, image, claim=True)["spec"])


def warm_pool(name: str, replicas: int) -> Obj:
    """Of the template with the same name."""
    return _resource(WARM_POOL, name, {"replicas": replicas, "sandboxTemplateRef": {"name": name}})


def sandbox_claim(name: str, pool: str, **lifecycle: object) -> Obj:
    return _resource(SANDBOX_CLAIM, name, {"warmPoolRef": {"name": pool}, "lifecycle": lifecycle})


def spark_connect(name: str, instances: int = 1) -> Obj:
    template = {"spec": {"containers": [{"name": "spark-kubernetes-executor"}]}}
    executor = {"instances": instances, "memory": "512m", "template": template}
    return _resource(SPARK_CONNECT, name, SPARK | {"server": {}, "executor": executor})


def spark_application(name: str, instances: int = 3, **executor: object) -> Obj:
    job = {
        "type": "Scala",
        "mode": "cluster",
        "mainClass": "org.example.Stream",
        "mainApplicationFile": "local:///a.jar",
    }
    return _resource(SPARK_APP, name, SPARK | job | {"driver": {}, "executor": {"instances": instances, **executor}})


def gone_executors(app: str, first: int, count: int, state: str = "FAILED") -> dict[str, str]:
    """Entries of `status.executorState`, with names as long as Spark's."""
    return {f"{app}-884f80a2abb01516-exec-{number}": state for number in range(first, first + count)}

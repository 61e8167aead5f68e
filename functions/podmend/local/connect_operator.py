"""Stands in for spark-operator's SparkConnect controller, with its faults.

The server pod and the Service's spec are made once. The ConfigMap and the pod's version label follow each edit.
"""

import copy

import yaml

from podmend.cluster.api import Api
from podmend.local.sandbox_operator import controlled_by
from podmend.local.types import SPARK_CONNECT
from podmend.model.objects import Obj, dig, is_ready, labels, name
from podmend.model.reference import CONFIG_MAP, POD, SERVICE

FILE = "executor-pod-template.yaml"
_HOST = '$(host=${POD_IP}; if [[ $host == *:* ]] && [[ $host != \\[* ]]; then echo "[$host]"; else echo "$host"; fi)'
_PORTS = {"driver-rpc": 7078, "blockmanager": 7079, "web-ui": 4040, "spark-connect-server": 15002}


def _launched(connect: Obj) -> dict[str, str]:
    return {
        "sparkoperator.k8s.io/launched-by-spark-operator": "true",
        "sparkoperator.k8s.io/connect-name": name(connect),
    }


def _selector(connect: Obj) -> dict[str, str]:
    return _launched(connect) | {"spark-role": "connect-server", "spark-version": connect["spec"]["sparkVersion"]}


def _metadata(connect: Obj, suffix: str) -> Obj:
    own = {"sparkoperator.k8s.io/connect-name": name(connect), "sparkoperator.k8s.io/created-by-spark-operator": "true"}
    return {"name": f"{name(connect)}-{suffix}", "labels": own, "ownerReferences": controlled_by(connect)}


def _main(containers: list[Obj], role: str) -> Obj:
    return next((each for each in containers if each["name"] == f"spark-kubernetes-{role}"), containers[0])


def _flags(connect: Obj) -> list[str]:
    spec, own = connect["spec"], _launched(connect) | labels(connect)
    workers = dig(spec, "executor", "template", "spec", "containers") or [{"name": ""}]
    image = _main(workers, "executor").get("image") or spec["image"]
    hadoop = {f"spark.hadoop.{key.removeprefix('spark.hadoop.')}": v for key, v in spec.get("hadoopConf", {}).items()}
    quoted = [f"{key}={value}".replace("'", "'\"'\"'") for key, value in (spec.get("sparkConf", {}) | hadoop).items()]
    flags = [f"spark.kubernetes.namespace={connect['metadata']['namespace']}"]
    flags += [f"spark.kubernetes.{role}container.image={image}" for role in ("", "executor.")]
    flags += [f"'{flag}'" for flag in quoted]
    flags += [f"spark.kubernetes.driver.label.{key}={value}" for key, value in own.items()]
    flags += [f"spark.driver.{key}={spec['server'][key]}" for key in ("cores", "memory") if key in spec["server"]]
    flags += ["spark.driver.bindAddress=0.0.0.0", f"spark.driver.host={_HOST}", "spark.driver.port=7078"]
    flags += ["spark.driver.blockManager.port=7079", f"spark.kubernetes.driver.pod.name={name(connect)}-server"]
    flags += [f"spark.kubernetes.executor.label.{key}={value}" for key, value in own.items()]
    sizes = [key for key in ("instances", "cores", "memory") if key in spec["executor"]]
    flags += [f"spark.executor.{key}={spec['executor'][key]}" for key in sizes]
    flags += [f"spark.kubernetes.executor.podNamePrefix={name(connect)}"]
    if "template" in spec["executor"]:
        flags += [f"spark.kubernetes.executor.podTemplateFile=/tmp/spark/{FILE}"]
        flags += ["spark.kubernetes.executor.podTemplateContainerName=spark-kubernetes-executor"]
    if dig(spec, "dynamicAllocation", "enabled"):
        for key, value in ({"shuffleTrackingEnabled": True} | spec["dynamicAllocation"]).items():
            key = key.replace("TrackingE", "Tracking.e").replace("TrackingT", "Tracking.t")
            flags.append(f"spark.dynamicAllocation.{key}={str(value).lower()}")
    return flags


def server_pod(connect: Obj) -> Obj:
    pod: Obj = copy.deepcopy(connect["spec"]["server"].get("template", {}))
    metadata, spec = pod.setdefault("metadata", {}), pod.setdefault("spec", {})
    metadata |= _metadata(connect, "server") | {"labels": metadata.get("labels", {}) | _selector(connect)}
    server = _main(spec.setdefault("containers", [{"name": "spark-kubernetes-driver"}]), "driver")
    server["image"] = server.get("image") or connect["spec"]["image"]
    start = "${SPARK_HOME}/sbin/start-connect-server.sh --master k8s://https://kubernetes.default.svc:443"
    server |= {"command": ["bash", "-c"], "args": [" --conf ".join([start, *_flags(connect)])]}
    server["lifecycle"] = {
        "preStop": {"exec": {"command": ["bash", "-c", "${SPARK_HOME}/sbin/stop-connect-server.sh"]}}
    }
    server.setdefault("readinessProbe", {"tcpSocket": {"port": 15002}})
    server.setdefault("startupProbe", {"tcpSocket": {"port": 15002}, "initialDelaySeconds": 5, "failureThreshold": 30})
    server.setdefault("env", []).append({"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}})
    server["env"].append({"name": "SPARK_NO_DAEMONIZE", "value": "true"})
    mount = {"name": "spark-conf", "readOnly": True, "mountPath": f"/tmp/spark/{FILE}", "subPath": FILE}
    server.setdefault("volumeMounts", []).append(mount)
    source = {"name": f"{name(connect)}-conf", "items": [{"key": FILE, "path": FILE}]}
    spec.setdefault("volumes", []).append({"name": "spark-conf", "configMap": source})
    return pod


def service(connect: Obj) -> Obj:
    declared = dig(connect, "spec", "server", "service") or {}
    ports = [{"name": port, "port": number} for port, number in _PORTS.items()]
    metadata = _metadata(connect, "server") | declared.get("metadata", {})
    return {"metadata": metadata, "spec": declared.get("spec", {}) | {"ports": ports, "selector": _selector(connect)}}


def step(api: Api, namespace: str) -> None:
    api = api.acting_as("spark-operator")
    for connect in api.find(SPARK_CONNECT, namespace):
        data = {FILE: yaml.safe_dump(connect["spec"]["executor"].get("template"))}
        if (config_map := api.get(CONFIG_MAP, namespace, f"{name(connect)}-conf")) is None:
            api.create(CONFIG_MAP, namespace, {"metadata": _metadata(connect, "conf"), "data": data})
        elif config_map["data"] != data:
            api.replace(CONFIG_MAP, config_map | {"data": data})
        pod = api.get(POD, namespace, f"{name(connect)}-server") or api.create(POD, namespace, server_pod(connect))
        if not _selector(connect).items() <= labels(pod).items():
            api.patch(POD, namespace, name(pod), {"metadata": {"labels": _selector(connect)}})
        if api.get(SERVICE, namespace, name(service(connect))) is None:
            api.create(SERVICE, namespace, service(connect))
        state = "Ready" if is_ready(pod) else "NotReady"
        if dig(connect, "status", "state") != state:
            api.patch(SPARK_CONNECT, namespace, name(connect), {"status": {"state": state}}, "status")

"""Apache's Spark operator: replicas that act at once because their leader election is off or has no Lease."""

import re
from collections.abc import Iterator

from podmend.kinds.spark.facts import is_true
from podmend.model.access import Right
from podmend.model.finding import Finding, Inspector, rule_to_add
from podmend.model.objects import Obj, dig, name
from podmend.model.reference import CONFIG_MAP, LEASE, ResourceType

DEPLOYMENT = ResourceType("apps", ("v1",), "Deployment", "deployments")
_LEASES = Right(LEASE, ("get", "create", "update"))
_ELECTION = "spark.kubernetes.operator.leaderElection."
_KEYS = ("enabled", "leaseName", "leaseDurationSeconds", "renewDeadlineSeconds", "retryPeriodSeconds")
_PROPERTY = re.compile(r"^[ \t]*([^#!\s=:][^\s=:]*)[ \t]*[=: \t][ \t]*(.*?)[ \t\r]*$", re.MULTILINE)


def _letters(key: str) -> str:
    return re.sub("[^a-z]", "", key.lower())


_SPELLINGS = {_letters(_ELECTION + key): _ELECTION + key for key in _KEYS}


def _properties(cluster: Inspector, deployment: Obj) -> dict[str, str]:
    pod, found = deployment["spec"]["template"]["spec"], dict[str, str]()
    for volume in pod.get("volumes", ()):
        config_map = cluster.get(
            CONFIG_MAP, deployment["metadata"]["namespace"], dig(volume, "configMap", "name") or ""
        )
        found |= dict(_PROPERTY.findall(dig(config_map, "data", "spark-operator.properties") or ""))
    options = " ".join(each.get("value", "") for container in pod["containers"] for each in container.get("env", ()))
    return dict(re.findall(r"-D(spark\.[\w.-]+)=(\S*)", options)) | found


def audit(cluster: Inspector, namespace: str) -> Iterator[Finding]:
    for deployment in cluster.find(DEPLOYMENT, namespace, "spark-role=operator"):
        home, settings = deployment["metadata"]["namespace"], _properties(cluster, deployment)
        operator, replicas = f"Apache's Spark operator {home}/{name(deployment)}", deployment["spec"].get("replicas", 1)
        misspelled = {key: right for key in settings if (right := _SPELLINGS.get(_letters(key), key)) != key}
        for key, right in misspelled.items():
            yield Finding(
                check="apache-operator", message=f"{operator} ignores the misspelled key {key}", fix=f"write {right}"
            )
        elects = is_true(settings.get(_ELECTION + "enabled"))
        if replicas > 1 and not elects:
            message = f"{operator} has {replicas} replicas with leader election off, so all act at once"
            yield Finding(
                check="apache-operator", message=message, fix=f"set {_ELECTION}enabled=true, or run one replica"
            )
        account = dig(deployment, "spec", "template", "spec", "serviceAccountName") or "default"
        user = f"system:serviceaccount:{home}:{account}"
        needs_leases = elects or misspelled or replicas > 1
        verbs = cluster.denied(_LEASES, home, user) if needs_leases else ()
        if verbs:
            message = f"{operator} can't elect a leader: its service account {account} can't {', '.join(verbs)} leases"
            yield Finding(check="apache-operator", message=message, fix=rule_to_add(_LEASES, home))

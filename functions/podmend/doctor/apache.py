"""Apache's Spark operator: replicas that act at once because their leader election is off or has no Lease."""

import re
from collections.abc import Iterator

from podmend.cluster.api import Api
from podmend.doctor import rights
from podmend.doctor.finding import Finding
from podmend.kinds.spark import is_true
from podmend.model.objects import Obj, dig, name
from podmend.model.reference import CONFIG_MAP, ResourceType

DEPLOYMENT = ResourceType("apps", ("v1",), "Deployment", "deployments")
_ELECTION = "spark.kubernetes.operator.leaderElection."
_KEYS = ("enabled", "leaseName", "leaseDurationSeconds", "renewDeadlineSeconds", "retryPeriodSeconds")
_PROPERTY = re.compile(r"^[ \t]*([^#!\s=:][^\s=:]*)[ \t]*[=: \t][ \t]*(.*?)[ \t\r]*$", re.MULTILINE)


def _letters(key: str) -> str:
    return re.sub("[^a-z]", "", key.lower())


_SPELLINGS = {_letters(_ELECTION + key): _ELECTION + key for key in _KEYS}


def _properties(api: Api, deployment: Obj) -> dict[str, str]:
    pod, found = deployment["spec"]["template"]["spec"], dict[str, str]()
    for volume in pod.get("volumes", ()):
        config_map = api.get(CONFIG_MAP, deployment["metadata"]["namespace"], dig(volume, "configMap", "name") or "")
        found |= dict(_PROPERTY.findall(dig(config_map, "data", "spark-operator.properties") or ""))
    options = " ".join(each.get("value", "") for container in pod["containers"] for each in container.get("env", ()))
    return dict(re.findall(r"-D(spark\.[\w.-]+)=(\S*)", options)) | found


def audit(api: Api, namespace: str) -> Iterator[Finding]:
    for deployment in api.find(DEPLOYMENT, namespace, "spark-role=operator"):
        home, settings = deployment["metadata"]["namespace"], _properties(api, deployment)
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
        if (elects or misspelled or replicas > 1) and (verbs := rights.denied(api, rights.LEASES, home, user)):
            message = f"{operator} can't elect a leader: its service account {account} can't {', '.join(verbs)} leases"
            yield Finding(check="apache-operator", message=message, fix=rights.fix(rights.LEASES, home))

"""Why a pod or a container ended. Verification, `on-failure` and readiness all go by this."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from podmend.model.objects import Obj, condition, container_statuses, dig, finished, parse_time, phase

_OWN_STORAGE = re.compile("Usage of EmptyDir volume|ephemeral local storage usage|local ephemeral storage limit")
"""The kubelet's words when a pod exceeds a storage limit of its own."""
_BY_THE_NODE = re.compile(
    "Terminated|(Node)?Shutdown|NodeLost|Preempting|NodeAffinity|OutOf.+|UnexpectedAdmissionError"
)
"""The reasons for which a kubelet ends or rejects a pod that another node would run."""
_LOST_CONTAINER = ("Unknown", "ContainerStatusUnknown")
"""The runtime's and the kubelet's reason for a container that is gone, as after a reboot."""


class Ending(Enum):
    FAULT = auto()
    """By its own fault."""
    FINISHED = auto()
    """It has done its work."""
    DISRUPTED = auto()
    """Its node or the cluster ended it, whatever its exit code."""


@dataclass(frozen=True)
class Crashes:
    count: int = 0
    latest: datetime | None = None
    first_by: datetime | None = None
    """A kubelet keeps only a container's last end. Any other came before the start of the run that ended then."""


def is_disrupted(pod: Obj) -> bool:
    """Its node or the cluster has ended it, or is about to."""
    reason, message = (str(dig(pod, "status", key) or "") for key in ("reason", "message"))
    if reason == "Evicted" and _OWN_STORAGE.search(message):
        return False
    if reason == "Evicted" and message.startswith(("Pod was rejected", "The node ")):
        return True
    return condition(pod, "DisruptionTarget").get("status") == "True" or bool(_BY_THE_NODE.fullmatch(reason))


def of_pod(pod: Obj) -> Ending | None:
    """None while it hasn't ended."""
    if not finished(pod):
        return None
    if is_disrupted(pod):
        return Ending.DISRUPTED
    # A process that its kubelet evicts may well exit with 0.
    evicted = dig(pod, "status", "reason") == "Evicted"
    return Ending.FAULT if evicted or phase(pod) == "Failed" else Ending.FINISHED


def has_failed(pod: Obj) -> bool:
    """It has ended with its work undone, whoever is to blame."""
    return of_pod(pod) in (Ending.FAULT, Ending.DISRUPTED)


def has_finished(pod: Obj) -> bool:
    return of_pod(pod) is Ending.FINISHED


def never_finishing(pod: Obj) -> list[str]:
    """The containers that the kubelet starts again even after an exit with 0. A sweep keeps this, and no spec."""
    if "spec" not in pod:
        return list(pod.get("neverFinishing", ()))
    spec = pod["spec"]
    default = spec.get("restartPolicy") or "Always"
    policies = {each["name"]: each.get("restartPolicy") or default for each in spec.get("containers", ())}
    policies |= {each["name"]: each.get("restartPolicy") for each in spec.get("initContainers", ())}
    return [name for name, policy in policies.items() if policy == "Always"]


def last_end(container: Obj) -> Obj:
    return dig(container, "state", "terminated") or dig(container, "lastState", "terminated") or {}


def of_container(pod: Obj, container: Obj) -> Ending | None:
    """Why it last ended, by its entry in the pod's status. None if it never has."""
    if not (end := last_end(container)):
        return None
    if is_disrupted(pod) or end.get("reason") in _LOST_CONTAINER:
        return Ending.DISRUPTED
    if has_finished(pod):
        return Ending.FINISHED  # The kubelet kills the sidecars of a finished pod.
    return Ending.FAULT if end.get("exitCode") or container["name"] in never_finishing(pod) else Ending.FINISHED


def crashes(pod: Obj) -> Crashes:
    """How often the pod and its containers have ended by their own fault."""
    faulty = [each for each in container_statuses(pod) if of_container(pod, each) is Ending.FAULT]
    count = sum(map(_ends, faulty))
    if of_pod(pod) is Ending.FAULT:
        count += 1
    times = (parse_time(last_end(each).get("finishedAt")) for each in faulty)
    starts = (parse_time(last_end(each).get("startedAt")) for each in faulty if _ends(each) > 1)
    return Crashes(count, max(filter(None, times), default=None), min(filter(None, starts), default=None))


def _ends(container: Obj) -> int:
    """The kubelet counts a restart only when the container runs again."""
    return int(container.get("restartCount", 0)) + (dig(container, "state", "running") is None)

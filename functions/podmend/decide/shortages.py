"""Why a pod hasn't been made, or has found no node. The words are stored, so they hold no count and no value."""

import re
from collections.abc import Iterable

from podmend.model.objects import Obj, condition, dig, name
from podmend.model.observation import Observation
from podmend.model.questions import AskList
from podmend.model.reference import QUOTA
from podmend.model.text import some
from podmend.podspec import usage

_QUOTAS = AskList(QUOTA, shared=True, optional=True, lasting=True)
_INSUFFICIENT = re.compile(r"Insufficient ([A-Za-z0-9][\w./-]{0,100}\w)", re.ASCII)
_BY_THE_SCHEDULER = {
    "didn't match Pod's node affinity/selector": "node selector or affinity",
    "untolerated taint": "untolerated taint",
    "were unschedulable": "cordoned nodes",
    "Too many pods": "too many pods",
    "no nodes available": "no nodes",
    "pod affinity rules": "pod affinity",
    "anti-affinity rules": "pod anti-affinity",
    "topology spread constraints": "topology spread",
    "free ports": "host ports",
    "PersistentVolumeClaim": "volume claim",
    "persistentvolumeclaim": "volume claim",
    "persistent volumes to bind": "volume claim",
    "volume node affinity conflict": "a volume's zone or node",
    "PersistentVolume's node affinity": "a volume's zone or node",
    "max volume count": "too many volumes",
}


def of_nodes(pods: Iterable[Obj]) -> str:
    """The kinds of reason that the scheduler gives for these pods. Its own text quotes taints and counts nodes."""
    found: set[str] = set()
    for pod in pods:
        message = str(condition(pod, "PodScheduled").get("message") or "").partition("preemption:")[0]
        found.update(f"insufficient {resource}" for resource in _INSUFFICIENT.findall(message))
        found.update(words for text, words in _BY_THE_SCHEDULER.items() if text in message)
    return some(sorted(found))


def of_quota(observed: Observation, spec: Obj) -> str:
    """Names a ResourceQuota that has no room for a pod with this spec, which is in canonical form."""
    needed = usage.usage(spec)
    for quota in sorted(observed.ask(_QUOTAS, []), key=name):
        used, hard = (usage.amounts(dig(quota, "status", part)) for part in ("used", "hard"))
        short = sorted(key for key in hard if needed[key] and used[key] + needed[key] > hard[key])
        if short and usage.in_scope(quota, spec):
            return f"the ResourceQuota {name(quota)} is full: {some(short)}"
    return ""

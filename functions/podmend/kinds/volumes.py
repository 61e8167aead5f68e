"""A pod's volume claims, which an eviction must never cost."""

from collections.abc import Iterable

from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, owned_by, terminating
from podmend.model.observation import Observation
from podmend.model.plan import Hold
from podmend.model.questions import AskObject
from podmend.model.reasons import Reason
from podmend.model.reference import VOLUME_CLAIM, is_name
from podmend.podspec import live


def read(observed: Observation, names: Iterable[str]) -> dict[str, Obj | None]:
    """None for one that doesn't exist. A plan leaves out those that it may not read, and anything else is held."""
    asked = [AskObject(VOLUME_CLAIM, each, among="", lasting=True) for each in names if is_name(each)]
    observed.expect(*asked)
    found = {}
    for question in asked:
        answer = observed.try_asking(question)
        if not isinstance(answer, MissingRight):
            found[question.name] = answer
        elif not observed.planning:
            raise answer
    return found


def danger(observed: Observation, pod: Obj) -> Hold | None:
    """Kubernetes keeps a deleted claim only while a pod uses it, and collects one that the pod owns."""
    for claim_name, claim in read(observed, live.brief(pod).volume_claims).items():
        if claim and (terminating(claim) or owned_by(claim, pod)):
            why = "has been deleted" if terminating(claim) else "belongs to the pod"
            return Hold(Reason.VOLUME, f"its volume claim {claim_name} {why}, and would go with the pod")
    return None

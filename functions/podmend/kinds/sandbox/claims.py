"""A Sandbox that a SandboxClaim owns. It has its own copy of a SandboxTemplate, and the claim can delete it."""

from podmend.kinds import volumes
from podmend.kinds.restartable import Reading
from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, dig, finished, name, owners, uid
from podmend.model.observation import Observation
from podmend.model.plan import Hold
from podmend.model.questions import AskObject
from podmend.model.reasons import Reason
from podmend.model.reference import ResourceType, is_name
from podmend.podspec import live

_GROUP, _VERSIONS = "extensions.agents.x-k8s.io", ("v1beta1", "v1alpha1")
CLAIM = ResourceType(_GROUP, _VERSIONS, "SandboxClaim", "sandboxclaims", custom=True)
TEMPLATE = ResourceType(_GROUP, _VERSIONS, "SandboxTemplate", "sandboxtemplates", custom=True)
POOL = ResourceType(_GROUP, _VERSIONS, "SandboxWarmPool", "sandboxwarmpools", custom=True)
RETENTION = "persistentVolumeClaimRetentionPolicy"

_MARGIN = 120
"""How many seconds, beyond its grace period, an evicted pod may take to go and its operator to notice."""


def owner(sandbox: Obj, type_: ResourceType) -> Obj | None:
    return next((each for each in owners(sandbox) if type_.describes(each.get("apiVersion"), each.get("kind"))), None)


def claim_of(observed: Observation) -> Obj | None:
    """None if it has none, or that can't be read."""
    reference = owner(observed.resource, CLAIM)
    if reference is None:
        return None
    claim = observed.ask(_claim_question(reference), None)
    return claim if claim and uid(claim) == reference["uid"] else None


def _claim_question(reference: Obj) -> AskObject:
    return AskObject(CLAIM, reference["name"], among="", optional=True)


def danger(observed: Observation, pod: Obj) -> Hold | None:
    """A kubelet gives an evicted pod a final phase. The claim takes that for the end, and starts its TTL.

    From agent-sandbox v1.0.13 that TTL runs until the next pod exists, which nobody can promise by any time.
    """
    reference = owner(observed.resource, CLAIM)
    if reference is None:
        return None
    if observed.planning and isinstance(observed.try_asking(_claim_question(reference)), MissingRight):
        return None  # The plan says that it skipped this check.
    claim = claim_of(observed)
    if claim is None:
        text = f"its SandboxClaim {reference['name']} can't be read, and may delete the Sandbox when the pod ends"
        return Hold(Reason.CLAIM, text)
    ttl = dig(claim, "spec", "lifecycle", "ttlSecondsAfterFinished")
    if not isinstance(ttl, int):
        return None
    # For a pod that has ended the TTL runs already, and only a new pod stops it.
    if not finished(pod) and _volumes_go_with_it(observed, pod):
        text = (
            f"its SandboxClaim {name(claim)} would delete the Sandbox and its volumes if the next pod came late: "
            "remove spec.lifecycle.ttlSecondsAfterFinished"
        )
        return Hold(Reason.CLAIM, text)
    if ttl < live.brief(pod).grace + _MARGIN:
        text = (
            f"its SandboxClaim {name(claim)} would delete the Sandbox when the pod ends: raise "
            "spec.lifecycle.ttlSecondsAfterFinished to the pod's grace period plus two minutes"
        )
        return Hold(Reason.CLAIM, text)
    return None


def _volumes_go_with_it(observed: Observation, pod: Obj) -> bool:
    sandbox = observed.resource
    retained = dig(sandbox, "spec", RETENTION, "whenDeleted") == "Retain"
    if dig(sandbox, "spec", "volumeClaimTemplates") and not retained:
        return True
    doomed = {uid(sandbox), *(each["uid"] for each in owners(sandbox))}
    found = volumes.read(observed, live.brief(pod).volume_claims).values()
    return any(each.get("uid") in doomed for volume in found if volume for each in owners(volume))


def lineage(sandbox: Obj, read: Reading) -> dict[ResourceType, Obj]:
    """From a Sandbox to its claim, from that to its pool, and on to the template. In v1alpha1 there is no pool."""
    owner_type = CLAIM if owner(sandbox, CLAIM) else POOL
    reference = owner(sandbox, owner_type) or {}
    last = read(owner_type, reference["name"]) if is_name(reference.get("name")) else None
    if last is None or uid(last) != reference.get("uid"):
        return {}
    found = {owner_type: last}
    for type_ in (POOL, TEMPLATE):
        named = _named_by(last, type_)
        if named and (relative := read(type_, named)):
            found[type_] = last = relative
    return found


def _named_by(holder: Obj, type_: ResourceType) -> str | None:
    named = dig(holder, "spec", "warmPoolRef" if type_ == POOL else "sandboxTemplateRef", "name")
    return named if is_name(named) else None


def of_template(template: str, sandboxes: list[Obj], claims: list[Obj], pools: list[Obj]) -> list[Obj]:
    """The Sandboxes whose claims lead to this template now, whichever they were built from."""
    its_pools = {name(each) for each in pools if _named_by(each, TEMPLATE) == template}
    its_claims = {uid(each) for each in claims if _named_by(each, POOL) in its_pools}
    its_claims |= {uid(each) for each in claims if _named_by(each, TEMPLATE) == template}
    return [each for each in sandboxes if any(reference.get("uid") in its_claims for reference in owners(each))]

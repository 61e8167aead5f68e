"""A Sandbox that a SandboxClaim owns. It has its own copy of a SandboxTemplate, and the claim can delete it."""

from podmend.kinds import volumes
from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, annotations, created, dig, finished, generation, last_written, name, owners, uid
from podmend.model.observation import Observation
from podmend.model.plan import Hold
from podmend.model.questions import AskObject
from podmend.model.reasons import Reason
from podmend.model.reference import ResourceType
from podmend.model.text import some
from podmend.podspec import live
from podmend.podspec.canonical import Reader
from podmend.podspec.leaves import ORDER, Leaves, changed, flatten, outermost, spell

_GROUP, _VERSIONS = "extensions.agents.x-k8s.io", ("v1beta1", "v1alpha1")
CLAIM = ResourceType(_GROUP, _VERSIONS, "SandboxClaim", "sandboxclaims", custom=True)
TEMPLATE = ResourceType(_GROUP, _VERSIONS, "SandboxTemplate", "sandboxtemplates", custom=True)
POOL = ResourceType(_GROUP, _VERSIONS, "SandboxWarmPool", "sandboxwarmpools", custom=True)
RETENTION = "persistentVolumeClaimRetentionPolicy"

_TEMPLATE_NAME = "agents.x-k8s.io/sandbox-template-ref"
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


def _leaves(pod_spec: object) -> Leaves:
    return flatten(Reader(keep_unknown=True).pod({"spec": pod_spec}))


def _as_a_claim_gets_it(template: Obj) -> Obj:
    """The controller adds defaults that keep a Sandbox from the cluster's API and DNS."""
    spec = {"automountServiceAccountToken": False, **(dig(template, "spec", "podTemplate", "spec") or {})}
    managed = dig(template, "spec", "networkPolicyManagement") in (None, "", "Managed")
    if managed and dig(template, "spec", "networkPolicy") is None and not spec.get("dnsPolicy"):
        spec |= {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["8.8.8.8", "1.1.1.1"]}}
    return spec


def _may_have_moved(template: Obj, sandbox: Obj) -> bool:
    """False where a difference must come from an edit of the Sandbox itself."""
    if generation(template) == 1:
        return created(template) > created(sandbox)
    written = last_written(template, "spec")
    return generation(sandbox) == 1 or written is None or written >= created(sandbox)


def moved_on(observed: Observation) -> str:
    """A word on edits of the SandboxTemplate, which never reach a Sandbox that is already claimed."""
    sandbox = observed.resource
    template_name = annotations(sandbox).get(_TEMPLATE_NAME)
    if not (template_name and owner(sandbox, CLAIM)):
        return ""
    template = observed.ask(AskObject(TEMPLATE, template_name, among="", optional=True), None)
    if template is None:
        return "its SandboxTemplate can't be read, so podmend didn't check whether that has moved on"
    if not _may_have_moved(template, sandbox):
        return ""
    old, new = _leaves(dig(sandbox, "spec", "podTemplate", "spec")), _leaves(_as_a_claim_gets_it(template))
    paths = changed(old, new)
    if any(path[3:4] == ("env",) for path in paths):
        own = {f"[{dig(each, 'name')}]" for each in dig(claim_of(observed), "spec", "env") or ()}
        paths = {path for path in paths if not (own and path[3:4] == ("env",) and path[4] in (*own, ORDER))}
    if not paths:
        return ""
    fields = some([spell("spec.podTemplate", path) for path in outermost(paths, old, new)])
    return f"its SandboxTemplate {name(template)} has moved on ({fields}), and only a new claim gets that"

"""A Sandbox that a SandboxClaim owns. It has its own copy of a SandboxTemplate, and the claim can delete it."""

from podmend.model.objects import Obj, annotations, created, dig, generation, last_written, name, owners, uid
from podmend.model.observation import Observation
from podmend.model.plan import Hold
from podmend.model.questions import AskObject
from podmend.model.reasons import Reason
from podmend.model.reference import ResourceType
from podmend.model.text import some
from podmend.podspec.canonical import Reader
from podmend.podspec.leaves import ORDER, Leaves, changed, flatten, outermost, spell

_GROUP, _VERSIONS = "extensions.agents.x-k8s.io", ("v1beta1", "v1alpha1")
CLAIM = ResourceType(_GROUP, _VERSIONS, "SandboxClaim", "sandboxclaims", custom=True)
TEMPLATE = ResourceType(_GROUP, _VERSIONS, "SandboxTemplate", "sandboxtemplates", custom=True)
POOL = ResourceType(_GROUP, _VERSIONS, "SandboxWarmPool", "sandboxwarmpools", custom=True)

_TEMPLATE_NAME = "agents.x-k8s.io/sandbox-template-ref"
_MARGIN = 120
"""How many seconds, beyond its grace period, an evicted pod may take to go and its operator to notice."""


def owner(sandbox: Obj, type_: ResourceType) -> Obj | None:
    return next((each for each in owners(sandbox) if type_.describes(each.get("apiVersion"), each.get("kind"))), None)


def danger(observed: Observation, pod: Obj) -> Hold | None:
    """A kubelet gives an evicted pod a final phase. The claim takes that for the end, and starts its TTL."""
    if (reference := owner(observed.resource, CLAIM)) is None:
        return None
    # A plan that may not read the claim says that it skipped this check.
    unchecked: Obj = {"metadata": reference}
    claim = observed.ask(AskObject(CLAIM, reference["name"], optional=True), unchecked if observed.planning else None)
    if claim is None or uid(claim) != reference["uid"]:
        text = f"its SandboxClaim {reference['name']} can't be read, and may delete the Sandbox when the pod ends"
        return Hold(Reason.CLAIM, text)
    ttl = dig(claim, "spec", "lifecycle", "ttlSecondsAfterFinished")
    if isinstance(ttl, int) and ttl < (dig(pod, "spec", "terminationGracePeriodSeconds") or 0) + _MARGIN:
        text = (
            f"its SandboxClaim {name(claim)} would delete the Sandbox and its volumes when the pod ends: raise "
            "spec.lifecycle.ttlSecondsAfterFinished to the pod's grace period plus two minutes"
        )
        return Hold(Reason.CLAIM, text)
    return None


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
    sandbox, reference = observed.resource, owner(observed.resource, CLAIM)
    if not reference or not (template_name := annotations(sandbox).get(_TEMPLATE_NAME)):
        return ""
    template = observed.ask(AskObject(TEMPLATE, template_name, among="", optional=True), None)
    if template is None:
        return "its SandboxTemplate can't be read, so podmend didn't check whether that has moved on"
    if not _may_have_moved(template, sandbox):
        return ""
    old, new = _leaves(dig(sandbox, "spec", "podTemplate", "spec")), _leaves(_as_a_claim_gets_it(template))
    paths = changed(old, new)
    if any(path[3:4] == ("env",) for path in paths):
        claim = observed.ask(AskObject(CLAIM, reference["name"], among="", optional=True), None)
        own = {f"[{dig(each, 'name')}]" for each in dig(claim, "spec", "env") or ()}
        paths = {path for path in paths if not (own and path[3:4] == ("env",) and path[4] in (*own, ORDER))}
    if not paths:
        return ""
    fields = some([spell("spec.podTemplate", path) for path in outermost(paths, old, new)])
    return f"its SandboxTemplate {name(template)} has moved on ({fields}), and only a new claim gets that"

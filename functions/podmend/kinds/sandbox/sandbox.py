"""agent-sandbox's Sandbox: one pod, built from `podTemplate` plus a volume for each claim template."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime

from podmend.kinds.kind import Memory, Pods
from podmend.kinds.restartable import DesiredPod, Fixed, Following, Reading, Restartable, beyond
from podmend.kinds.sandbox import claims, edits, network, templates
from podmend.model import endings
from podmend.model.access import Patchable, Resize, Right
from podmend.model.objects import Obj, annotations, condition, dig, name, owned_by, parse_time, terminating, uid
from podmend.model.observation import Observation
from podmend.model.plan import Hold
from podmend.model.questions import AskList, AskRight
from podmend.model.reference import POD, ResourceType
from podmend.model.report import Effect
from podmend.model.shape import Shape
from podmend.model.stored import READINESS, Agreed, State
from podmend.model.text import field_path
from podmend.podspec.canonical import Reader, as_written
from podmend.podspec.leaves import Leaves, Path, flatten, spell
from podmend.podspec.references import Needs, Use, metadata_reads, needs, uses

SANDBOX = ResourceType("agents.x-k8s.io", ("v1beta1", "v1alpha1"), "Sandbox", "sandboxes", custom=True)
POD_NAME = "agents.x-k8s.io/pod-name"
_LIFECYCLE = ("operatingMode", "replicas", "shutdownTime")
_OUTLINE = {"podTemplate": dict, "volumeClaimTemplates": list}
_FIELDS = {
    "spec": {"podTemplate", "volumeClaimTemplates", "service", "shutdownPolicy", claims.RETENTION, *_LIFECYCLE},
    "spec.podTemplate": {"metadata", "spec"},
}
_SHAPE: Shape = {"spec": {"volumeClaimTemplates": [{"metadata": {"name": str}}]}}
_FOLLOW = AskRight(claims.TEMPLATE, "follow", lasting=True, optional=True)
"""RBAC can't grant one field. So the chart grants this verb where it opens the guard, and podmend asks for it."""
_RESERVED = ("agents.x-k8s.io/", "extensions.agents.x-k8s.io/")


def _volume_claims(resource: Obj) -> list[str]:
    templates = dig(resource, "spec", "volumeClaimTemplates")
    return [str(dig(each, "metadata", "name") or "") for each in templates] if isinstance(templates, list) else []


def _name_hash(text: str) -> str:
    """FNV-1a, as the operator labels its pods."""
    value = 0x811C9DC5
    for byte in text.encode():
        value = (value ^ byte) * 0x01000193 & 0xFFFFFFFF
    return f"{value:08x}"


def _with_volume_claims(spec: Obj, resource: Obj) -> Obj:
    if not (names := _volume_claims(resource)):
        return spec
    own = [{"name": each, "persistentVolumeClaim": {"claimName": f"{each}-{name(resource)}"}} for each in names]
    replaced = set(names)
    return spec | {"volumes": [each for each in spec.get("volumes", ()) if each.get("name") not in replaced] + own}


def _passed_on(entries: object) -> Obj:
    """The template's labels or annotations, less the operator's own."""
    if not isinstance(entries, dict):
        return {}
    return {key: value for key, value in entries.items() if not key.startswith(_RESERVED)}


def _without_own_volumes(resource: Obj) -> Obj:
    """The canonical PodSpec, less the volumes whose claims the operator makes."""
    reader, own = Reader(keep_unknown=False), _volume_claims(resource)
    spec = reader.pod(dig(resource, "spec", "podTemplate")).get("spec", {})
    if reader.fault:
        return {}
    return {**spec, "volumes": [each for each in spec.get("volumes", ()) if each.get("name") not in own]}


def _may_run(sandbox: Obj) -> bool:
    """It hasn't finished, and podmend hasn't waited in vain for its pod to be made."""
    gets_no_pod = annotations(sandbox).get(READINESS) == "TimedOut" and State.of(sandbox).pod == ""
    return condition(sandbox, "Finished").get("status") != "True" and not gets_no_pod


class Sandbox(Restartable):
    name = "sandbox"
    type = SANDBOX
    pod_label = "agents.x-k8s.io/sandbox-name-hash"
    single_pod = True
    shape = _SHAPE
    outline = _OUTLINE
    writes = (
        Patchable(SANDBOX, removes=(POD_NAME,)),
        Patchable(
            SANDBOX, annotates=False, spec=("podTemplate", "spec"), owner=claims.CLAIM.kind, when="followTemplates"
        ),
        Patchable(POD),
        Resize(SANDBOX.kind),
    )
    relatives = (claims.CLAIM, claims.TEMPLATE, claims.POOL)
    reads = (
        *(Right(each, ("get", "list"), optional=True) for each in relatives),
        Right(_FOLLOW.type, (_FOLLOW.verb,), when="followTemplates", on_request=True),
    )
    templates = (claims.TEMPLATE, claims.POOL)
    claim_type = claims.CLAIM
    set_by_others = _LIFECYCLE
    immutable = ("volumeClaimTemplates",)
    status_matters = False
    newer_fields_reach_the_pod = False
    once_newer = (f"spec.{claims.RETENTION}",)
    failed_pod_stays = "the pod has failed, and a new one would run its work again"

    def owner_of(self, pod: Obj) -> str | None:
        return (claims.owner(pod, SANDBOX) or {}).get("name")

    def pod_name(self, resource: Obj) -> str:
        return annotations(resource).get(POD_NAME) or name(resource)

    def pods(self, observed: Observation) -> Pods:
        pod = next((pod for pod in observed.pods if owned_by(pod, observed.resource)), None)
        # A pod that is being removed passes through a final phase, whatever its workload did.
        ending = endings.of_pod(pod) if pod and not terminating(pod) else None
        inactive = self.stopped(observed.resource, observed.now)
        if not inactive and ending is endings.Ending.FINISHED:
            inactive = "the Sandbox has finished, and a new pod would run it again"
        elif not inactive and not pod and condition(observed.resource, "Ready").get("reason") == "SandboxExpired":
            inactive = "the Sandbox has expired"
        return Pods("pod", pod, uid(pod) if pod else "", inactive=inactive, failed=ending is not None and not inactive)

    def stopped(self, resource: Obj, now: datetime) -> str:
        if dig(resource, "spec", "operatingMode") == "Suspended" or dig(resource, "spec", "replicas") == 0:
            return "the Sandbox is suspended"
        shutdown = parse_time(dig(resource, "spec", "shutdownTime"))
        return "the Sandbox has expired" if shutdown and shutdown <= now else ""

    def pooled(self, resource: Obj) -> str:
        member = (claims.owner(resource, claims.POOL) or {}).get("controller")
        return "a warm pool's member is the pool's to replace" if member else ""

    def adopted(self, pod: Obj, resource: Obj) -> bool:
        """A pod from a warm pool keeps the name that it had there."""
        return not name(pod).startswith(name(resource))

    def desired(self, resource: Obj) -> DesiredPod:
        reader, written = Reader(keep_unknown=True), dig(resource, "spec", "podTemplate")
        # The operator updates labels and annotations on the live pod, so they are no leaves.
        leaves = flatten(
            {"spec": _with_volume_claims(reader.pod(written, "spec.podTemplate").get("spec", {}), resource)}
        )
        pod = as_written(None if reader.fault else written)
        metadata = {group: _passed_on(found) for group, found in pod["metadata"].items()}
        metadata["labels"][self.pod_label] = _name_hash(name(resource))
        newer = beyond(resource, _FIELDS)
        unknown = {path: value for path, value in reader.unknown.items() if path not in newer}
        return DesiredPod(
            {"metadata": metadata, "spec": _with_volume_claims(pod["spec"], resource)},
            leaves,
            reader.fault,
            unknown,
            newer,
            reader.mistyped,
        )

    def visible(self, pod: Obj, resource: Obj) -> Leaves:
        return flatten(Reader(keep_unknown=True).pod({"spec": pod["spec"]}))

    def config(self, resource: Obj) -> list[Use]:
        return list(uses(_without_own_volumes(resource)))

    def needs(self, resource: Obj) -> Needs:
        return needs(_without_own_volumes(resource))

    def fixed_at_start(self, resource: Obj) -> dict[str, Fixed]:
        found: dict[str, Fixed] = {}
        for group, key, container in metadata_reads(dig(resource, "spec", "podTemplate", "spec")):
            place: tuple[str, ...] = ("spec", "podTemplate", "metadata", group)
            path, entries = ".".join(place), _passed_on(dig(resource, *place))
            value: object = entries
            if key:
                path, place, value = field_path(f"{path}[{key}]"), (*place, key), entries.get(key) or ""
            others = found[path].readers if path in found else frozenset[str]()
            found[path] = Fixed(place, value, others | {container})
        return found

    def namer(self, resource: Obj) -> Callable[[Path], str]:
        claimed = {("spec", "volumes", f"[{each}]") for each in _volume_claims(resource)}
        return lambda path: (
            f"spec.volumeClaimTemplates{path[2]}" if path[:3] in claimed else spell("spec.podTemplate", path)
        )

    def danger(self, observed: Observation, pod: Obj) -> Hold | None:
        return super().danger(observed, pod) or claims.danger(observed, pod)

    def claimant(self, observed: Observation) -> Obj | None:
        return claims.claim_of(observed)

    def way_to_reach(self, resource: Obj, pod: Obj, port: int) -> str:
        return network.advice(resource, pod, port)

    def pins(self, observed: Observation, evicted: str) -> tuple[str, ...]:
        """Before v0.4.0 the operator builds no pod while the annotation names a missing one."""
        return (POD_NAME,) if observed.stored(POD_NAME) == evicted and not observed.pods else ()

    def claim_name(self, resource: Obj) -> str | None:
        return (claims.owner(resource, claims.CLAIM) or {}).get("name")

    def lineage(self, resource: Obj, read: Reading) -> dict[ResourceType, Obj]:
        return claims.lineage(resource, read)

    def following(self, observed: Observation) -> Following:
        policy, shutdown = observed.policy, parse_time(dig(observed.resource, "spec", "shutdownTime"))
        has_expired = shutdown is not None and shutdown <= observed.now
        if policy.on_template_change == "ignore" or policy.is_off or has_expired or not observed.work.restarts:
            return Following()
        return replace(templates.following(observed), right=_FOLLOW)

    def recall(self, observed: Observation) -> Memory:
        found = self.following(observed)
        return Memory(own={Agreed.key: found.agreed.dump()} if found.agreed and found.spec is None else {})

    def running_sisters(self, observed: Observation, template: str) -> list[Obj]:
        lists = [AskList(each, shared=True) for each in (SANDBOX, claims.CLAIM, claims.POOL)]
        observed.expect(*lists)
        sisters = claims.of_template(template, *(observed.ask(each, []) for each in lists))
        return [each for each in sisters if not self.stopped(each, observed.now) and _may_run(each)]

    def effect_of_relative(self, old: Obj, new: Obj) -> tuple[Effect, tuple[str, ...], str] | None:
        was, now = self.fixed_at_start(old), self.fixed_at_start(new)
        read_at_start = sorted(path for path in was.keys() & now.keys() if was[path].value != now[path].value)
        return edits.effect(old, new, read_at_start)

    def pod_templates(self, resource: Obj) -> Iterator[tuple[str, Obj]]:
        yield "spec.podTemplate", dig(resource, "spec", "podTemplate", "metadata", "annotations")

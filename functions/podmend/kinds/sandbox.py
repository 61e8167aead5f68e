"""agent-sandbox's Sandbox: one pod, built from `podTemplate` plus a volume for each claim template."""

from datetime import datetime

from podmend.kinds.kind import Crew, Rebuilt, Template, beyond
from podmend.model import objects
from podmend.model.decision import Patch, annotate
from podmend.model.objects import Obj, annotations, condition, dig, name, owners, parse_time
from podmend.model.observation import Observation
from podmend.model.reference import SANDBOX
from podmend.podspec.canonical import Reader
from podmend.podspec.leaves import Leaves, Path, flatten, spell

POD_NAME = "agents.x-k8s.io/pod-name"
_FIELDS = {
    "podTemplate",
    "volumeClaimTemplates",
    "operatingMode",
    "replicas",
    "service",
    "shutdownPolicy",
    "shutdownTime",
}
_RESERVED = ("agents.x-k8s.io/", "extensions.agents.x-k8s.io/")


def _claims(resource: Obj) -> list[str]:
    templates = dig(resource, "spec", "volumeClaimTemplates")
    return [str(dig(each, "metadata", "name") or "") for each in templates] if isinstance(templates, list) else []


def _name_hash(text: str) -> str:
    """FNV-1a, as the operator labels its pods."""
    value = 0x811C9DC5
    for byte in text.encode():
        value = (value ^ byte) * 0x01000193 & 0xFFFFFFFF
    return f"{value:08x}"


class Sandbox(Rebuilt):
    name = "sandbox"
    pod_label = "agents.x-k8s.io/sandbox-name-hash"

    def owner_of(self, pod: Obj) -> str | None:
        ours = (each for each in owners(pod) if SANDBOX.describes(each.get("apiVersion"), each.get("kind")))
        return next((each.get("name") for each in ours), None)

    def pod_name(self, resource: Obj) -> str:
        return annotations(resource).get(POD_NAME) or name(resource)

    def crew(self, seen: Observation) -> Crew:
        pod = next((pod for pod in seen.pods if objects.owned_by(pod, seen.resource)), None)
        return Crew("pod", pod, objects.uid(pod) if pod else "", inactive=self.off_limits(seen.resource, pod, seen.now))

    def off_limits(self, resource: Obj, pod: Obj | None, now: datetime) -> str:
        spec = resource.get("spec") or {}
        if spec.get("operatingMode") == "Suspended" or spec.get("replicas") == 0:
            return "the Sandbox is suspended"
        if (shutdown := parse_time(spec.get("shutdownTime"))) and shutdown <= now:
            return "the Sandbox has expired"
        if pod:
            # A pod that is being removed passes through a final phase, whatever its workload did.
            over = objects.finished(pod) and not objects.terminating(pod)
            return "the Sandbox has finished, and a new pod would run it again" if over else ""
        return "the Sandbox has expired" if condition(resource, "Ready").get("reason") == "SandboxExpired" else ""

    def pooled(self, resource: Obj) -> bool:
        return any(each.get("kind") == "SandboxWarmPool" and each.get("controller") for each in owners(resource))

    def template(self, resource: Obj) -> Template:
        reader = Reader(keep_unknown=True)
        pod = reader.pod(dig(resource, "spec", "podTemplate"), "spec.podTemplate")
        spec, claims = pod.setdefault("spec", {}), _claims(resource)
        if claims:
            spec["volumes"] = [volume for volume in spec.get("volumes", ()) if volume.get("name") not in claims] + [
                {"name": claim, "persistentVolumeClaim": {"claimName": f"{claim}-{name(resource)}"}} for claim in claims
            ]
        metadata = {
            group: {key: value for key, value in found.items() if not key.startswith(_RESERVED)}
            for group, found in pod.get("metadata", {}).items()
        }
        metadata.setdefault("labels", {})[self.pod_label] = _name_hash(name(resource))
        # The operator updates labels and annotations on the live pod, so they are no leaves.
        return Template({"metadata": metadata, "spec": spec}, flatten({"spec": spec}), reader.fault, reader.unknown)

    def dropped(self, resource: Obj) -> list[str]:
        return beyond(resource, "spec", _FIELDS) + super().dropped(resource)

    def visible(self, pod: Obj, resource: Obj) -> Leaves:
        return flatten(Reader(keep_unknown=True).pod({"spec": pod["spec"]}))

    def field_name(self, path: Path, resource: Obj) -> str:
        if path[:2] == ("spec", "volumes") and path[2][1:-1] in _claims(resource):
            return f"spec.volumeClaimTemplates{path[2]}"
        return spell("spec.podTemplate", path)

    def unpin(self, seen: Observation, evicted: str) -> Patch | None:
        """Before v0.4.0 the operator builds no pod while the annotation names a missing one."""
        if annotations(seen.resource).get(POD_NAME) != evicted or seen.pods:
            return None
        return Patch.of(SANDBOX, seen.resource, annotate({POD_NAME: None}))

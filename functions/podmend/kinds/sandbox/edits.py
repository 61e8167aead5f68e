"""For `diff`: what applying one manifest of a SandboxTemplate or a pool over another does to claimed Sandboxes."""

from collections.abc import Sequence

from podmend.kinds.sandbox import blueprint, claims, templates
from podmend.model.objects import Obj, dig
from podmend.model.report import Effect
from podmend.model.text import joined
from podmend.podspec.canonical import Reader, pruned
from podmend.podspec.leaves import changed, flatten

_FALL_BEHIND = "its claimed Sandboxes fall behind, and restart as on-template-change allows"
_NETWORK = {"networkPolicy", "networkPolicyManagement"}
_FOR_NEW_CLAIMS = {
    "volumeClaimTemplates",
    "volumeClaimTemplatesPolicy",
    "envVarsInjectionPolicy",
    "service",
    claims.RETENTION,
}


def effect(old: Obj, new: Obj, read_at_start: Sequence[str]) -> tuple[Effect, tuple[str, ...], str] | None:
    """None if podmend can't tell. `read_at_start` are the edited labels and annotations that a container reads once."""
    keys = {*old["spec"], *new["spec"]}
    edited = {key for key in keys if pruned(old["spec"].get(key)) != pruned(new["spec"].get(key))}
    if new["kind"] == claims.POOL.kind:
        if "sandboxTemplateRef" in edited:
            return "restart", ("spec.sandboxTemplateRef",), _FALL_BEHIND
        return ("none", (), "") if edited <= {"replicas", "updateStrategy"} else None
    old_reader, new_reader = Reader(keep_unknown=False), Reader(keep_unknown=False)
    try:
        before = flatten(old_reader.pod({"spec": blueprint.pod_spec(old)}))
        after = flatten(new_reader.pod({"spec": blueprint.pod_spec(new)}))
    except blueprint.Unbuildable:
        return None
    if fields := templates.field_names(changed(before, after), before, after):
        return "restart", (*fields, *read_at_start), _FALL_BEHIND
    if read_at_start:
        return "restart", tuple(read_at_start), "the pods of its claimed Sandboxes read that only as they start"
    if old_reader.unknown != new_reader.unknown or not edited <= {"podTemplate", *_NETWORK, *_FOR_NEW_CLAIMS}:
        return None
    said = []
    if dig(old, "spec", "podTemplate", "metadata") != dig(new, "spec", "podTemplate", "metadata"):
        said.append("its pod labels and annotations reach running pods at once")
    if edited & _NETWORK:
        said.append("its NetworkPolicy reaches running pods at once")
    if edited & _FOR_NEW_CLAIMS:
        said.append("only a new claim gets the edit")
    return "none", (), joined(*said)

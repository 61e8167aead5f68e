"""Whether a Sandbox is behind its SandboxTemplate, and the spec with which it would catch up.

The merge goes three ways. `Agreed` has a digest of each part that the template gave when the Sandbox last agreed with
it. A part that the template has changed since then follows, and one that anybody else has changed stays.
"""

from dataclasses import dataclass, field, replace

from podmend.kinds.restartable import Following
from podmend.kinds.sandbox import blueprint, claims
from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, annotations, created, dig, generation, last_written, managers, name, uid
from podmend.model.observation import Observation
from podmend.model.questions import AskObject
from podmend.model.reference import ResourceType
from podmend.model.stored import MANAGER, Agreed
from podmend.model.text import field_path, joined, some
from podmend.podspec import merge
from podmend.podspec.canonical import Reader
from podmend.podspec.leaves import ORDER, Leaves, Path, changed, digest, flatten, outermost, spell

BUILT_FROM = "agents.x-k8s.io/sandbox-template-ref"
_SECURE_DEFAULTS = ("automountServiceAccountToken", "dnsPolicy", "dnsConfig")
_MOST_PARTS = 2000
"""With more, the digests might not fit among the annotations."""


class _Unexplained(Exception):
    pass


@dataclass(frozen=True)
class _Parts:
    """The parts in which a Sandbox differs from what its template gives."""

    taken: set[Path] = field(default_factory=set)
    clashing: set[Path] = field(default_factory=set)
    doubt: str = ""


def following(observed: Observation) -> Following:
    """Raises `Need`, like a decision."""

    def read(type_: ResourceType, its_name: str) -> Obj:
        found = observed.try_asking(AskObject(type_, its_name, among="", optional=True))
        if isinstance(found, MissingRight):
            raise _Unexplained(f"podmend can't tell whether it is behind its template: {found}")
        if found is None:
            raise _Unexplained(f"its {type_.kind} {its_name} doesn't exist, so it has no template to follow")
        return found

    try:
        lineage = claims.lineage(observed.resource, read)
        if not lineage:
            return Following()
        if claims.TEMPLATE not in lineage:
            raise _Unexplained("podmend can't tell which SandboxTemplate it belongs to")
        versions = tuple(each["metadata"].get("resourceVersion") for each in lineage.values())
        template, claim = lineage[claims.TEMPLATE], lineage.get(claims.CLAIM)
        return observed.once(("following", versions), lambda: _against(observed, template, claim))
    except _Unexplained as why:
        return Following(unexplained=str(why))
    except blueprint.Unbuildable as why:
        return Following(unexplained=f"the controller would now refuse to build it from its SandboxTemplate: {why}")


def _agreed(observed: Observation) -> Agreed | None:
    """A pool's member isn't written to, so its pod has kept this for it."""
    found = (Agreed.read(each) for each in (observed.resource, *observed.pods))
    return next((each for each in found if each.uid == observed.uid and each.whole), None)


def _digest_of_claim(claim: Obj | None) -> str:
    asked = [dig(claim, "spec", key) or None for key in ("warmPoolRef", "sandboxTemplateRef", "env")]
    return digest(asked, uid(claim), 4) if claim else ""


def _version(template: Obj) -> str:
    """Its network policy decides the pod's DNS settings."""
    network = dig(template, "spec", "networkPolicyManagement"), dig(template, "spec", "networkPolicy") is None
    return digest((dig(template, "spec", "podTemplate", "spec"), network), uid(template), 4)


def _digests(parts: Leaves, salt: str) -> dict[str, str]:
    return {_key(path, salt): digest((path, value), salt, 4) for path, value in parts.items()}


def _key(path: Path, salt: str) -> str:
    return digest(path, salt, 4)


def _against(observed: Observation, template: Obj, claim: Obj | None) -> Following:
    sandbox, old = observed.resource, _agreed(observed)
    if old and old.claim not in ("", _digest_of_claim(claim)):
        raise _Unexplained(
            "its claim's pool or variables were edited, which reaches no Sandbox: undo that, or claim anew"
        )
    current, given = dig(sandbox, "spec", "podTemplate", "spec") or {}, blueprint.pod_spec(template, claim)
    new = Agreed(
        uid=observed.uid,
        template=name(template),
        version=_version(template),
        claim=_digest_of_claim(claim),
        whole=digest(given, observed.uid),
    )
    found = Following(source=f"SandboxTemplate {name(template)}", note=_fixed_volumes(sandbox, template, claim))
    caught_up = replace(found, note=joined(found.note, _own_images(current, given)))
    if old and old.whole == new.whole:
        return replace(caught_up, agreed=new.but(parts=old.parts))
    reader = Reader(keep_unknown=True)
    before = flatten(reader.pod({"spec": current}))
    if reader.fault:
        raise _Unexplained("its own pod spec can't be read, so podmend didn't compare it with its template")

    ours, theirs = merge.parts(current), merge.parts(given)
    if len(theirs) > _MOST_PARTS:
        raise _Unexplained(f"its SandboxTemplate has more than {_MOST_PARTS:,} fields, which is too many to follow")
    new = new.but(parts=_digests(theirs, observed.uid))
    parts = _by_digests(ours, theirs, old) if old else _by_managers(ours, theirs, sandbox, template, claim)
    taken = parts.taken | parts.clashing
    if not taken:
        return replace(caught_up, agreed=new)
    merged = merge.taking(current, given, taken)
    if flatten(reader.pod({"spec": merged})) == before:
        return found  # Only the spelling differs. The digests stay, since the Sandbox's spelling does.
    return replace(
        found,
        spec=sandbox["spec"] | {"podTemplate": {**(sandbox["spec"].get("podTemplate") or {}), "spec": merged}},
        agreed=new,
        clashes=field_names(parts.clashing | _torn(ours, theirs, taken), ours, theirs),
        doubt=parts.doubt,
    )


def _torn(ours: Leaves, theirs: Leaves, taken: set[Path]) -> set[Path]:
    """A list's entry can't both go and keep a part that was set by hand, nor get a part once it was removed by hand."""
    differing = changed(ours, theirs)
    kept = differing - taken
    on_one_side = {path for path in differing if (ours.get(path) or theirs.get(path)) is True}
    set_in_dropped = {path for path in kept if path[-1] != ORDER and _lies_in(path, on_one_side & taken)}
    return set_in_dropped | {path for path in taken if _lies_in(path, on_one_side & kept)}


def _lies_in(path: Path, entries: set[Path]) -> bool:
    return any(path[:length] in entries for length in range(1, len(path)))


def field_names(paths: set[Path], ours: Leaves, theirs: Leaves) -> tuple[str, ...]:
    return tuple(dict.fromkeys(field_path(spell("spec.podTemplate", each)) for each in outermost(paths, ours, theirs)))


def _by_digests(ours: Leaves, theirs: Leaves, agreed: Agreed) -> _Parts:
    def has_changed(leaves: Leaves, path: Path) -> bool:
        now = digest((path, leaves[path]), agreed.uid, 4) if path in leaves else None
        return now != agreed.parts.get(_key(path, agreed.uid))

    moved = {path for path in changed(ours, theirs) if has_changed(theirs, path)}
    clashing = {path for path in moved if path[-1] != ORDER and has_changed(ours, path)}
    return _Parts(moved - clashing, clashing)


def _by_managers(ours: Leaves, theirs: Leaves, sandbox: Obj, template: Obj, claim: Obj | None) -> _Parts:
    """For a Sandbox that podmend has never seen agree with its template. Nothing records a removal."""
    differing = changed(ours, theirs)
    is_another = annotations(sandbox).get(BUILT_FROM, name(template)) != name(template)
    if differing and claim and generation(claim) > 1 and (is_another or _lacks_variables(ours, theirs, claim)):
        raise _Unexplained("its claim's pool or variables may have been edited, which reaches no Sandbox")
    is_newer = is_another or created(template) > created(sandbox)
    if not differing or (generation(template) == 1 and not is_newer):
        return _Parts()  # The template is what the Sandbox was built from, so the rest is somebody else's.

    hands = _hands(sandbox)
    records = [dig(each, "fieldsV1", "f:spec", "f:podTemplate") or {} for each in hands or ()]
    owned = {path: {merge.owned(each, path) for each in records} - {None} for path in differing}
    taken = {path for path in differing if path not in owned[path] or path not in ours}
    certain = {path for path in taken if path[-1] != ORDER}
    if not certain and taken != differing:
        return _Parts()

    written = last_written(template, "spec")
    taken_over = claim is not None and name(claim) != name(sandbox)
    unexplained_edits = generation(sandbox) > 1 + taken_over + len(records)
    if any(owned[path] for path in certain) or hands is None:
        doubt = "someone may have set that by hand"
    elif any(path not in theirs and path[1] not in _SECURE_DEFAULTS for path in certain):
        doubt = "the controller may have added what the template lacks"
    elif unexplained_edits and any(path not in ours for path in certain):
        doubt = "someone may have removed that by hand"
    elif not is_newer and written and written < created(sandbox):
        doubt = "the template is older than the Sandbox"
    else:
        return _Parts(taken)
    return _Parts(taken, doubt=f"{doubt}, and podmend has never seen the two agree")


def _hands(sandbox: Obj) -> list[Obj] | None:
    """The entries of `managedFields` for the spec that are neither the controller's nor podmend's. None if unknown."""
    # The controller's manager has no fixed name, but it is the one that set the owner.
    controller = {each.get("manager") for each in managers(sandbox, "metadata", "ownerReferences")}
    if not controller:
        return [] if generation(sandbox) == 1 else None
    return [each for each in managers(sandbox, "spec") if each.get("manager") not in {MANAGER, *controller}]


def _lacks_variables(ours: Leaves, theirs: Leaves, claim: Obj) -> bool:
    own = {f"[{each.get('name')}]" for each in dig(claim, "spec", "env") or ()}
    return any(path[3:4] == ("env",) and path[-1] in own for path in changed(ours, theirs))


def _own_images(current: Obj, given: Obj) -> str:
    """Whoever checks that a fix has reached every pod must learn of these."""
    wanted = {each.get("name"): each.get("image") for each in given["containers"]}
    containers = current["containers"] if isinstance(current.get("containers"), list) else ()
    own = [
        field_path(f"spec.podTemplate.spec.containers[{container}].image")
        for container, image in ((str(dig(each, "name")), dig(each, "image")) for each in containers)
        if wanted.get(container, image) != image
    ]
    return f"it keeps its own {some(own)}, which isn't its template's" if own else ""


def _fixed_volumes(sandbox: Obj, template: Obj, claim: Obj | None) -> str:
    if dig(sandbox, "spec", "volumeClaimTemplates") == dig(template, "spec", "volumeClaimTemplates"):
        return ""
    if blueprint.volume_claims(sandbox) == blueprint.volume_claims(template, claim):
        return ""
    return "its spec.volumeClaimTemplates differ from its template's, and can't change"

"""What podmend must also know of a kind whose pod it restarts."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar

from podmend.kinds import volumes
from podmend.kinds.kind import Kind
from podmend.model.objects import Obj, annotations, dig
from podmend.model.observation import Observation
from podmend.model.plan import Event, Hold, Patch, annotate
from podmend.model.policy import PREFIX
from podmend.model.purpose import Job
from podmend.model.questions import AskRight
from podmend.model.reference import ResourceType
from podmend.model.report import Effect
from podmend.model.stored import Agreed
from podmend.model.text import PLACEHOLDER, field_path, joined
from podmend.podspec import merge
from podmend.podspec.leaves import Leaves, Path, changed, outermost
from podmend.podspec.references import Needs, Use


@dataclass(frozen=True)
class DesiredPod:
    """What the operator would build from a spec."""

    pod: Obj
    """As the operator would send it, for a dry run. It has no name yet."""
    leaves: Leaves
    """The part that hash `v1` covers, in canonical form."""
    fault: str = ""
    """Why the operator can't build it."""
    unknown: Mapping[str, Any] = field(default_factory=dict)
    """Fields of its templates that are not in podmend's PodSpec."""
    newer: Mapping[str, Any] = field(default_factory=dict)
    """The resource's other fields that podmend doesn't know, by path. A CRD that lets them in is newer."""
    mistyped: Mapping[str, Any] = field(default_factory=dict)
    """Values of the wrong type, by path. In a manifest they may be placeholders."""


@dataclass(frozen=True)
class Difference:
    """How a pod differs from a spec. No fields and no doubt: it is current."""

    fields: tuple[str, ...] = ()
    doubt: str = ""
    """Why the evidence falls short."""
    lasting: bool = True
    """Asking again would give the same."""
    only_additions: bool = False
    """The pod has all that the spec asks for, and more."""


@dataclass(frozen=True)
class Fixed:
    """An entry of the spec that its operator updates on the live pod, but that a container reads only at its start."""

    place: tuple[str, ...]
    value: object
    readers: frozenset[str]


@dataclass(frozen=True)
class Repair:
    """How things stand with what an operator makes beside the pod."""

    fault: str = ""
    """Why the pod is of no use. With neither `fields` nor `remedy`, its operator is about to mend that."""
    fields: tuple[str, ...] = ()
    """The edit behind the fault, if podmend can repair it with no restart."""
    patch: Patch | None = None
    """That repair, once it is due."""
    remedy: str = ""
    """What a person must do, if podmend can't."""
    unchecked: str = ""
    note: str = ""
    """A word on edits that nothing will apply."""


@dataclass(frozen=True)
class Following:
    """How a resource stands to the template of which its spec is a copy."""

    source: str = ""
    """The template's kind and name."""
    spec: Obj | None = None
    """The spec with which it would catch up, if it is behind."""
    agreed: Agreed | None = None
    """What to remember once it has that spec, or else now."""
    clashes: tuple[str, ...] = ()
    """The fields that both the template and a person have changed."""
    doubt: str = ""
    """Why the template may not be behind the difference."""
    unexplained: str = ""
    """Why podmend can't tell what the template would give."""
    note: str = ""
    right: AskRight | None = None
    """What the write of the spec takes."""

    def patch(self, type_: ResourceType, resource: Obj, told: str = "") -> Patch:
        assert self.spec is not None
        assert self.agreed
        body = annotate({Agreed.key: self.agreed.dump()}) | {"spec": merge.patch(resource["spec"], self.spec)}
        events = [Event("Followed", told)] if told else []
        return Patch.of(type_, resource, body, *events, verb="follow", pausable=True)


Reading = Callable[[ResourceType, str], Obj | None]
"""Finds an object in the resource's namespace."""


def beyond(resource: Obj, known: Mapping[str, Collection[str]]) -> dict[str, Any]:
    """The fields that aren't among those known at each of these paths."""
    levels = ((path, dig(resource, *path.split("."))) for path in known)
    return {
        field_path(f"{path}.{key}"): value
        for path, level in levels
        if isinstance(level, dict)
        for key, value in level.items()
        if key not in known[path] and value is not None
    }


class Restartable(Kind):
    """A kind whose operator builds a new pod when the old one is gone, and never otherwise."""

    jobs = frozenset({Job.DRIFT, Job.READINESS})
    restarts_on_request = True
    newer_fields_reach_the_pod: ClassVar[bool]
    """Whether an edit of one of `DesiredPod.newer` is sure to need a new pod."""
    once_newer: ClassVar[tuple[str, ...]] = ()
    """Fields that change no pod, and that an earlier release's stamp lists among `DesiredPod.newer`."""
    templates: ClassVar[tuple[ResourceType, ...]] = ()
    """Those of the `relatives` whose edits its resources follow."""
    failed_pod_stays: ClassVar[str] = ""
    """Why an edit doesn't replace a Failed pod, unless that is a replacement."""

    @abstractmethod
    def desired(self, resource: Obj) -> DesiredPod: ...

    @abstractmethod
    def visible(self, pod: Obj, resource: Obj) -> Leaves:
        """A live or dry-run pod, as the leaves that a template would have."""

    @abstractmethod
    def namer(self, resource: Obj) -> Callable[[Path], str]:
        """Gives each leaf's path in the resource."""

    @abstractmethod
    def config(self, resource: Obj) -> list[Use]:
        """What its pods use of ConfigMaps and Secrets, apart from any that its operator writes."""

    @abstractmethod
    def needs(self, resource: Obj) -> Needs:
        """What must exist for its next pods to start, apart from what its operator makes."""

    def fixed_at_start(self, resource: Obj) -> dict[str, Fixed]:
        """By the field's path. None of them is a leaf."""
        return {}

    def field_names(self, resource: Obj, paths: set[Path], old: Leaves, new: Leaves) -> tuple[str, ...]:
        return tuple(sorted(set(map(field_path, map(self.namer(resource), outermost(paths, old, new))))))

    # For the comparison.

    def shows(self, path: Path) -> bool:
        """Whether the pod shows this leaf."""
        return True

    def reads_directly(self, path: Path) -> bool:
        """Whether this leaf is the operator's own text, which has no owner and is trusted without a dry run."""
        return False

    def adopted(self, pod: Obj, resource: Obj) -> bool:
        """Whether the pod shows that it was built for something else, and taken over."""
        return False

    def unreadable(self, pod: Obj) -> str:
        """Why the leaves that are read directly can't be found on this pod."""
        return ""

    def sizes(self, leaves: Leaves) -> Leaves:
        """Those of the leaves that have several spellings beyond the canonical form's, each by its value."""
        return {}

    def ineffective(self, paths: set[Path], resource: Obj) -> dict[Path, str]:
        """Those of the leaves that never reach a pod, each with a clause that says why."""
        return {}

    def excused(self, pod: Obj, resource: Obj) -> set[Path]:
        """Leaves that the operator which built this pod may have passed on otherwise, or not at all."""
        return set()

    def may_add(self, path: Path) -> bool:
        """Whether a newer operator may set this leaf where the template is silent."""
        return False

    def unseen(self, observed: Observation, template: DesiredPod, pod: Obj) -> Difference:
        """Judges the leaves that an unstamped pod doesn't show."""
        return Difference()

    # For the restart.

    def pooled(self, resource: Obj) -> str:
        """Why another controller replaces it as a whole, so that podmend only stamps its pod."""
        return ""

    def danger(self, observed: Observation, pod: Obj) -> Hold | None:
        """What evicting this pod would destroy. Nothing overrides it. The pod may be as slim as a sweep keeps it."""
        return volumes.danger(observed, pod)

    def obstacle(self, observed: Observation, pod: Obj) -> Hold | None:
        """What would keep the next pod from working, beyond what its own dry run shows."""
        return None

    def jvm(self, pod: Obj) -> str:
        """The name of the container that is known to run a JVM."""
        return ""

    def way_to_reach(self, resource: Obj, pod: Obj, port: int) -> str:
        """What would let podmend reach this port, where its operator is known to block that."""
        return ""

    def spark_ui_port(self, resource: Obj) -> int:
        return 4040

    def pins(self, observed: Observation, evicted: str) -> tuple[str, ...]:
        """The resource's annotations that must go before its operator replaces the evicted pod of that name."""
        return ()

    def repair(self, observed: Observation, pod: Obj) -> Repair:
        return Repair()

    def repairs_to(self, resource: Obj) -> str:
        """The value that a repair would set. An approval names it."""
        return ""

    def claimant(self, observed: Observation) -> Obj | None:
        """The object by which its user holds it, if that is another."""
        return None

    def claim_name(self, resource: Obj) -> str | None:
        return None

    # For a resource whose spec is a copy of a template.

    def lineage(self, resource: Obj, read: Reading) -> dict[ResourceType, Obj]:
        """The `relatives` that it comes from, as far as they are found."""
        return {}

    def following(self, observed: Observation) -> Following:
        return Following()

    def running_sisters(self, observed: Observation, template: str) -> list[Obj]:
        """The resources of this template that should have a pod."""
        return []

    def effect_of_relative(self, old: Obj, new: Obj) -> tuple[Effect, tuple[str, ...], str] | None:
        """As `effect`, for manifests of one of the `templates`. None if podmend can't tell."""
        return None

    # For `diff` and `plan -f`.

    def stopped(self, resource: Obj, now: datetime) -> str:
        """Why this spec calls for no pod."""
        return ""

    def dropped(self, manifest: Obj) -> list[str]:
        """The fields of its templates that never reach a pod."""
        return list(self.desired(manifest).unknown)

    def effect(self, old: Obj, new: Obj, now: datetime) -> tuple[Effect, tuple[str, ...], str]:
        before, after = self.desired(old), self.desired(new)
        leaves = [each.leaves | self.sizes(each.leaves) for each in (before, after)]
        edited = changed(*leaves)
        ineffective = self.ineffective(edited, new)
        # No schema has vetted a manifest, so a field that podmend doesn't know is far likelier a typo than a new one.
        unknown = set(map(field_path, (*before.unknown, *after.unknown)))
        named = set(self.field_names(new, edited - ineffective.keys(), *leaves)) - unknown
        texts = before.mistyped, after.mistyped
        named |= {field_path(path) for path in {*texts[0], *texts[1]} if texts[0].get(path) != texts[1].get(path)}
        was, now_fixed = self.fixed_at_start(old), self.fixed_at_start(new)
        named |= {path for path in was.keys() & now_fixed.keys() if was[path].value != now_fixed[path].value}
        marks = [annotations(each).get(f"{PREFIX}restart-on") for each in (old, new)]
        if None not in marks and str(marks[0]) != str(marks[1]):
            named.add(f"metadata.annotations[{PREFIX}restart-on]")
        fields = tuple(sorted(named))
        if not fields:
            return "none", (), "; ".join(f"no pod changes: {why}" for why in sorted(set(ineffective.values())))
        why = self.stopped(new, now) or self.stopped(old, now)
        if why:
            return "none", fields, f"no pod runs to be restarted: {why}"
        mode = str(annotations(new).get(f"{PREFIX}mode", "")).strip().lower()
        return "restart", fields, f"unless its mode, {mode}, holds it" if mode in ("report", "off") else ""

    def unknown(self, manifest: Obj) -> Mapping[str, Any]:
        template = self.desired(manifest)
        return {**template.unknown, **template.newer}

    def warnings(self, manifest: Obj) -> dict[str, str]:
        template = self.desired(manifest)
        found = {path: text for path, text in super().warnings(manifest).items() if path in template.newer}
        found |= {path: f"{path} is dropped and never reaches a pod" for path in self.dropped(manifest)}
        unfilled = template.mistyped and all(PLACEHOLDER.search(str(each)) for each in template.mistyped.values())
        if template.fault and not unfilled:
            found["spec"] = f"the operator can't build a pod: {template.fault}"
        return {path: joined(text) for path, text in found.items()}

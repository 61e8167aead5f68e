"""Does this pod match this spec? `docs/drift.md` explains the method."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from podmend.decide.staleness import stamps
from podmend.kinds.restartable import DesiredPod, Difference, Restartable
from podmend.model.errors import Conflict
from podmend.model.objects import Obj, annotations, created, last_written, name, uid
from podmend.model.observation import Observation
from podmend.model.plan import Patch
from podmend.model.questions import AskDryRun, AskObject, DryRun
from podmend.model.reference import POD
from podmend.model.stored import TEMPLATE_HASH, Stamp, Supplement
from podmend.model.text import MOST_FIELDS, some
from podmend.podspec import live
from podmend.podspec.compare import Pair
from podmend.podspec.leaves import ORDER, Leaves, Path, changed, digest, keyed_by_value, parents, template_hash
from podmend.podspec.ownership import Ownership
from podmend.podspec.refusals import explain


@dataclass(frozen=True)
class Judgement:
    revision: str
    """What the next pod should be: hash `v1`, unless a field that it leaves out was edited too."""
    difference: Difference = field(default_factory=Difference)
    record: Patch | None = None
    """The stamp of a current pod, or the memory of how a stale one differs."""
    note: str = ""
    revisions: tuple[str, ...] = ()
    """All that this spec may have been called when an earlier pod was evicted for it."""
    exact: bool = False
    """The pod is stamped, so the fields are what was edited."""
    remembered: bool = False

    @property
    def current(self) -> bool:
        return not self.difference.fields and not self.difference.doubt


@dataclass
class Comparison:
    """One pod, beside the spec of the resource that owns it."""

    kind: Restartable
    observed: Observation
    pod: Obj

    @cached_property
    def desired(self) -> DesiredPod:
        return self.observed.once("template", lambda: self.kind.desired(self.observed.resource))

    @cached_property
    def hash(self) -> str:
        return template_hash(self.desired.leaves, self.observed.uid)

    @cached_property
    def whole_pod(self) -> Obj:
        """A sweep keeps no specs."""
        pod = self.pod if "spec" in self.pod else self.observed.ask(AskObject(POD, name(self.pod)), None)
        if pod is None or uid(pod) != uid(self.pod):
            raise Conflict("the pod has changed")
        return pod

    @cached_property
    def pair(self) -> Pair:
        shown = {path: value for path, value in self.desired.leaves.items() if self.kind.shows(path)}
        return Pair(shown | self.kind.sizes(shown), self._visible(self.whole_pod), Ownership.of(self.whole_pod))

    @property
    def replacement(self) -> AskDryRun:
        return AskDryRun(("replacement", self.observed.uid, self.observed.generation, self.hash), self.desired.pod)

    @cached_property
    def _stamp(self) -> Stamp | None:
        return stamps.stamp_of(self.pod, self.observed.resource)

    @cached_property
    def _old_supplement(self) -> Supplement | None:
        return stamps.supplement_of(self.pod, self.observed.resource)

    @cached_property
    def _new_supplement(self) -> Supplement:
        return stamps.supplement(self.pod, self.observed.resource, self.desired, self.kind.sizes(self.desired.leaves))

    @property
    def was_edited(self) -> bool:
        """By the stamp alone, a buildable spec is no longer the pod's."""
        behind = self._stamp is not None and self._stamp.generation != self.observed.generation
        return behind and annotations(self.pod)[TEMPLATE_HASH] != self.hash and not self.desired.fault

    @cached_property
    def edited(self) -> set[Path]:
        """The leaves that were edited since the stamp. None are known without one."""
        before = stamps.stamped_digests(self.pod) if self._stamp else None
        return set() if before is None else changed(before, stamps.digests(self.desired.leaves, self.observed.uid))

    def set_images(self, known: Mapping[str, bool]) -> tuple[tuple[str, ...], dict[str, bool]]:
        """The images that someone has set to others than the spec's, and what to remember of the dry run that told."""
        differing, explained = set[Path](), {}
        for path, image in live.brief(self.pod).set_images.items():
            wanted = self.desired.leaves.get(path)
            if wanted in (None, image):
                continue
            key = digest((wanted, image), self.observed.uid)
            if key in known:
                explained[key] = known[key]
            elif admitted := self._admitted(self.replacement)[1]:
                explained[key] = not self.pair.unexplained({path}, admitted)
            if not explained.get(key):
                differing.add(path)
        return self.kind.field_names(self.observed.resource, differing, {}, {}) if differing else (), explained

    def judge(self, *, afresh: bool = False) -> Judgement:
        version = (uid(self.pod), self.pod["metadata"].get("resourceVersion"))
        return self.observed.once(("judgement", version, afresh), lambda: self._judge(afresh))

    def _judge(self, afresh: bool) -> Judgement:
        resource, stamp, old = self.observed.resource, self._stamp, self._old_supplement
        unedited = stamp and old and stamp.generation == old.generation == self.observed.generation
        if stamp and old and unedited and stamp.spec == stamps.spec_digest(resource):
            return Judgement(annotations(self.pod)[TEMPLATE_HASH], note=old.note)
        judgement, newer = self._by_hash(afresh), self._newer_fields()
        if judgement.current and not newer.fields:
            return self.accept(judgement.note)
        revisions = (self.hash, stamps.revision(self.hash, self._new_supplement))
        difference = judgement.difference
        if newer.fields:
            doubt = newer.doubt if judgement.current else newer.doubt and difference.doubt
            difference = Difference(tuple(sorted({*difference.fields, *newer.fields})), doubt, difference.lasting)
        difference = replace(difference, fields=difference.fields[:MOST_FIELDS])
        return replace(
            judgement,
            revision=revisions[bool(newer.fields)],
            difference=difference,
            revisions=revisions,
            exact=bool(stamp),
        )

    def accept(self, note: str = "") -> Judgement:
        stamp = stamps.stamp(self.pod, self.observed.resource, self.desired, self._new_supplement.but(note=note))
        return Judgement(self.hash, record=stamp, note=note)

    def _by_hash(self, afresh: bool) -> Judgement:
        """Judges all that hash `v1` covers."""
        resource, note = self.observed.resource, ""
        if self._current_on_its_face():
            return Judgement(self.hash)
        if self.desired.fault:
            return Judgement(self.hash, Difference(("spec",)))
        known = None if afresh else stamps.known_difference(self.pod, resource, self.hash)
        if known:
            return Judgement(self.hash, known, remembered=True)
        before = stamps.stamped_digests(self.pod) if self._stamp else None
        if before is not None:
            difference, note = self._against_stamp(before)
        else:
            difference = self._against_pod()
        lasts = difference.fields and difference.lasting
        return Judgement(
            self.hash, difference, stamps.remember(self.pod, resource, self.hash, difference) if lasts else None, note
        )

    def _newer_fields(self) -> Difference:
        """Judges the fields that podmend doesn't know. A stamp with no supplement says nothing of them."""
        old, new, unknown = (
            self._old_supplement,
            self._new_supplement,
            "podmend doesn't know whether that changes the pod",
        )
        if old and old.generation != self.observed.generation:
            paths = {*old.digests, *new.digests}.difference(self.kind.once_newer)
            edited = sorted(path for path in paths if old.digests.get(path) != new.digests.get(path))
            return Difference(tuple(edited), "" if self.kind.newer_fields_reach_the_pod else unknown)
        if old or self.observed.generation == (self._stamp.generation if self._stamp else 1):
            return Difference()
        written = {path: last_written(self.observed.resource, *path.split(".")) for path in self.desired.newer}
        suspects = sorted(path for path, time in written.items() if time and time >= created(self.pod))
        return Difference(tuple(suspects), "podmend doesn't know the field, and didn't see the pod before")

    def _current_on_its_face(self) -> bool:
        if stamp := self._stamp:
            # A new default in the CRD changes the hash, but no edit keeps the generation.
            return stamp.generation == self.observed.generation or annotations(self.pod)[TEMPLATE_HASH] == self.hash
        return self.observed.generation == 1 and not self._adopted

    @property
    def _adopted(self) -> bool:
        earlier = Stamp.read(self.pod)
        inherited = earlier.pod == uid(self.pod) and earlier.resource != self.observed.uid
        older = created(self.pod) < created(self.observed.resource)
        return inherited or older or self.kind.adopted(self.pod, self.observed.resource)

    def _visible(self, pod: Obj) -> Leaves:
        leaves = self.kind.visible(pod, self.observed.resource)
        return leaves | self.kind.sizes(leaves)

    def _admitted(self, question: AskDryRun) -> tuple[DryRun, Leaves | None]:
        answer = self.observed.ask(question, DryRun())
        return answer, self._visible(answer.pod) if answer.pod else None

    def _against_stamp(self, before: dict[Path, str]) -> tuple[Difference, str]:
        """The stamp tells what was edited. The pod may agree with that already, as after a resize in place."""
        resource, now = self.observed.resource, stamps.digests(self.desired.leaves, self.observed.uid)
        edited = set(self.edited)
        ineffective = dict.fromkeys(self._respelled(edited), "it is the same size") | self.kind.ineffective(
            edited, resource
        )
        edited -= ineffective.keys()
        blind = bool(edited and self.kind.unreadable(self.whole_pod))
        hidden = {
            path
            for path in edited
            # A gate that is gone from the pod says nothing of the template.
            if not self.kind.shows(path) or ("schedulingGates" in path and path in now) or blind or keyed_by_value(path)
        }
        shown = edited - hidden
        if any(map(self.kind.reads_directly, shown)):
            # What was cut from the end of an unquoted value stands on the command line as a flag of its own.
            shown |= set(filter(self.kind.reads_directly, self.pair.live.keys() - self.pair.wanted.keys()))
        stale = self.pair.suspects(shown)
        admitted = self._admitted(self.replacement)[1] if stale else None
        if admitted:
            stale = self.pair.unexplained(stale, admitted)
        if stale or hidden or self._switches_a_default(edited, before, now):
            return Difference(self.kind.field_names(resource, edited, before, now)), ""
        names = some(self.kind.field_names(resource, set(ineffective), before, now))
        return (
            Difference(),
            f"{names} changed, but {' and '.join(sorted(set(ineffective.values())))}" if ineffective else "",
        )

    def _respelled(self, edited: set[Path]) -> set[Path]:
        """The sizes that have the same value as before, by the stamp or else by the pod."""
        sizes, old, new = self.kind.sizes(self.desired.leaves), self._old_supplement, self._new_supplement
        stamped = old.sizes.items() & new.sizes.items() if old else set()
        same = {key for key, _ in stamped}
        return {
            path for path in edited & sizes.keys() if "/".join(path) in same or self.pair.live.get(path) == sizes[path]
        }

    def _switches_a_default(self, edited: set[Path], before: Leaves, now: Leaves) -> bool:
        """Admission may fill in a list, map or struct only where the template has none, as with pull secrets.

        Then the pod can agree with the edited entries, and the next pod still have other entries beside them.
        """
        others = self.pair.ownership.others
        touched = parents(path for path in edited if not others.covers(path))
        switched = touched & (parents(before) ^ parents(now))
        admitted = self._admitted(self.replacement)[1] if switched else None
        if admitted is None:
            return False
        differing = (path for path in changed(admitted, self.pair.live) if not others.covers(path))
        return any(path[0] == "spec" and path[-1] != ORDER and path[:-1] in switched for path in differing)

    def _against_pod(self) -> Difference:
        if why := self.kind.unreadable(self.whole_pod):
            return Difference(("spec",), why)
        difference = self._on_the_pod()
        if not difference.fields or difference.doubt:
            unseen = self.kind.unseen(self.observed, self.desired, self.whole_pod)
            if unseen.fields and not (unseen.doubt and difference.doubt):
                difference = unseen
        if not difference.fields:
            difference = self._hidden_edits()
        if difference.fields and self.observed.generation == 1:
            return Difference(
                difference.fields, "the pod was adopted, and may have differed from the start", difference.lasting
            )
        return difference

    def _hidden_edits(self) -> Difference:
        """Where others change a live pod, it no longer shows what it was built with. An edit could hide there."""
        pair, resource = self.pair, self.observed.resource
        written = last_written(resource, "spec")
        edited_since = written is not None and written > created(self.pod)
        absent = pair.wanted.keys() - pair.live.keys()
        # Lifting a gate raises a pod's generation, where the API server counts that.
        never_lifted = self.whole_pod["metadata"].get("generation") == 1
        gates = {path for path in absent if "schedulingGates" in path and (edited_since or never_lifted)}
        resized = {path for path in pair.suspects(pair.wanted.keys()) if edited_since and pair.taken_over(path)}
        if not (gates or resized):
            return Difference()
        fields = self.kind.field_names(resource, gates | resized, pair.live, pair.wanted)
        return Difference(fields, "others change that on a live pod, and podmend didn't see the pod before")

    def _on_the_pod(self) -> Difference:
        pair, resource = self.pair, self.observed.resource
        flags = set(filter(self.kind.reads_directly, changed(pair.wanted, pair.live)))
        if suspects := pair.suspects() | flags:
            suspects -= {*self.kind.excused(self.whole_pod, resource), *self.kind.ineffective(suspects, resource)}
        proven, doubt, lasting = set[Path](), "", True
        if suspects:
            answer, admitted = self._admitted(self.replacement)
            if admitted is not None:
                suspects = pair.unexplained(suspects, admitted)
                proven = suspects - self._unsteady(suspects, admitted)
                doubt = "admission sets these fields anew for each pod"
            else:
                refusal = explain(answer.refusal) if answer.refusal else None
                proven = suspects if refusal and refusal.by_the_spec else set(filter(pair.certain, suspects - flags))
                proven |= suspects & flags
                why = f"the dry run was refused ({refusal.text})" if refusal else "no dry run could be had"
                doubt, lasting = f"{why}, and admission could explain the difference", False
        added = {path for path in proven if path not in pair.wanted and self.kind.may_add(path)}
        if added:
            proven, doubt = proven - added, "a newer operator may set it"
        if not proven and not suspects and pair.ownership.creator is None:
            suspects, doubt = self._extras(), "the pod has no managedFields to tell who set these fields"
        fields = self.kind.field_names(resource, proven or suspects, pair.live, pair.wanted)
        only_additions = bool(fields) and all(map(pair.left_open, proven or suspects))
        return Difference(fields, doubt if suspects and not proven else "", lasting or bool(proven), only_additions)

    def _extras(self) -> set[Path]:
        extras = self.pair.live.keys() - self.pair.wanted.keys()
        extras = {path for path in extras if path[0] == "spec" and path[1] != "nodeName"}
        return self.pair.unexplained(extras, self._admitted(self.replacement)[1] or {})

    def _unsteady(self, suspects: set[Path], admitted: Leaves) -> set[Path]:
        """Fields that admission sets by something other than the template, so that a difference is no edit.

        A second dry run, under another name and with the live pod's resources, finds values that are random,
        and resources that an autoscaler chooses.
        """
        rewritten = {path for path in suspects if admitted.get(path) != self.pair.wanted.get(path)}
        rewritten = {path for path in rewritten if not self.pair.certain(path)}
        # Admission sets these where the template is silent, and it may have set the pod's too.
        injected = rewritten - self.pair.wanted.keys()
        if rewritten == injected:
            return injected
        pod = copy.deepcopy(self.desired.pod)
        sizes = {each["name"]: each.get("resources") for each in self.whole_pod["spec"]["containers"]}
        for container in pod["spec"].get("containers", ()):
            container["resources"] = sizes.get(container.get("name"), container.get("resources"))
        again = self._admitted(AskDryRun(("again", self.observed.uid, self.observed.generation), pod))[1]
        if again is None:
            return injected
        return injected | {
            path for path in rewritten if (again.get(path) == admitted.get(path)) == ("resources" in path)
        }

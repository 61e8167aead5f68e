"""Does this pod match this spec? `docs/drift.md` explains the method."""

import copy
from dataclasses import dataclass
from functools import cached_property

from podmend.decide import stamps
from podmend.decide.refusals import explain
from podmend.kinds.kind import Finding, Rebuilt, Template
from podmend.model.decision import Patch
from podmend.model.objects import Obj, annotations, created, name, uid
from podmend.model.observation import AskDryRun, DryRun, Need, Observation
from podmend.model.stored import TEMPLATE_HASH, Stamp
from podmend.podspec.compare import Pair
from podmend.podspec.leaves import ORDER, Leaves, Path, changed, outermost, parents, template_hash
from podmend.podspec.ownership import Ownership

ADOPTED = "the pod was adopted, and may have differed from the start"


@dataclass(frozen=True)
class Judgement:
    hash: str
    finding: Finding
    record: Patch | None = None

    @property
    def current(self) -> bool:
        return not self.finding.fields and not self.finding.doubt


def field_names(kind: Rebuilt, resource: Obj, paths: set[Path], old: Leaves, new: Leaves) -> tuple[str, ...]:
    return tuple(sorted({kind.field_name(path, resource) for path in outermost(paths, old, new)}))


@dataclass
class Case:
    """One pod, beside the spec of the resource that owns it."""

    kind: Rebuilt
    seen: Observation
    pod: Obj

    @cached_property
    def template(self) -> Template:
        return self.kind.template(self.seen.resource)

    @cached_property
    def hash(self) -> str:
        return template_hash(self.template.leaves, self.seen.uid)

    @property
    def whole_pod(self) -> Obj:
        if "spec" not in self.pod:  # A sweep keeps no specs.
            raise Need(None)
        return self.pod

    @cached_property
    def pair(self) -> Pair:
        shown = {path: value for path, value in self.template.leaves.items() if self.kind.shows(path)}
        return Pair(shown, self.kind.visible(self.whole_pod, self.seen.resource), Ownership.of(self.pod))

    @property
    def replacement(self) -> AskDryRun:
        return AskDryRun(("replacement", self.seen.uid, self.seen.generation), self.template.pod)

    def judge(self) -> Judgement:
        resource = self.seen.resource
        stamp = stamps.stamp_of(self.pod, resource)
        if stamp and (stamp.generation, stamp.spec) == (self.seen.generation, stamps.spec_digest(resource)):
            return Judgement(annotations(self.pod)[TEMPLATE_HASH], Finding())
        if self._current_on_its_face(stamp):
            return self.accept()
        if self.template.fault:
            return Judgement(self.hash, Finding(("spec",)))
        known = stamps.comparison_of(self.pod, resource, self.hash)
        # A dry run made for an eviction is newer evidence than the memory.
        if known and (known.doubt == ADOPTED or self.replacement not in self.seen.evidence):
            finding = Finding(known.fields, known.doubt)
        else:
            before = stamps.stamped_digests(self.pod) if stamp else None
            finding = self._against_pod() if before is None else self._against_stamp(before)
        if not finding.fields and not finding.doubt:
            return self.accept()
        record = stamps.remember(self.pod, resource, self.hash, finding) if finding.lasting else None
        return Judgement(self.hash, finding, record)

    def accept(self) -> Judgement:
        return Judgement(self.hash, Finding(), stamps.stamp(self.pod, self.seen.resource, self.template))

    def _current_on_its_face(self, stamp: Stamp | None) -> bool:
        if stamp:
            # A new default in the CRD changes the hash, but no edit keeps the generation.
            return stamp.generation == self.seen.generation or annotations(self.pod)[TEMPLATE_HASH] == self.hash
        return self.seen.generation == 1 and not self._adopted

    @property
    def _adopted(self) -> bool:
        earlier = Stamp.read(self.pod)
        inherited = earlier.pod == uid(self.pod) and earlier.resource != self.seen.uid
        from_pool = not name(self.pod).startswith(self.seen.ref.name)
        return inherited or from_pool or created(self.pod) < created(self.seen.resource)

    def _admitted(self, question: AskDryRun) -> tuple[DryRun, Leaves | None]:
        answer = self.seen.ask(question, DryRun())
        return answer, self.kind.visible(answer.pod, self.seen.resource) if answer.pod else None

    def _against_stamp(self, before: dict[Path, str]) -> Finding:
        """The stamp tells what was edited. The pod may agree with that already, as after a resize in place."""
        now = stamps.digests(self.template.leaves, self.seen.uid)
        edited = changed(before, now)
        # A gate that is gone from the pod says nothing of the template.
        hidden = {path for path in edited if not self.kind.shows(path) or ("schedulingGates" in path and path in now)}
        stale = self.pair.suspects(edited - hidden)
        if stale and (admitted := self._admitted(self.replacement)[1]):
            stale = self.pair.unexplained(stale, admitted)
        if not stale and not hidden and not self._switches_a_default(edited, before, now):
            return Finding()
        return Finding(field_names(self.kind, self.seen.resource, edited, before, now))

    def _switches_a_default(self, edited: set[Path], before: Leaves, now: Leaves) -> bool:
        """Admission may fill in a list, map or struct only where the template has none, as with pull secrets.

        Then the pod can agree with the edited entries, and the next pod still have other entries beside them.
        """
        others = self.pair.ownership.others
        touched = parents(path for path in edited if not others.covers(path))
        switched = touched & (parents(before) ^ parents(now))
        if not switched or (admitted := self._admitted(self.replacement)[1]) is None:
            return False
        differing = (path for path in changed(admitted, self.pair.live) if not others.covers(path))
        return any(path[0] == "spec" and path[-1] != ORDER and path[:-1] in switched for path in differing)

    def _against_pod(self) -> Finding:
        finding = self._on_the_pod()
        if not finding.fields or finding.doubt:
            unseen = self.kind.unseen(self.seen, self.template, self.pod)
            if unseen.fields and not (unseen.doubt and finding.doubt):
                finding = unseen
        if finding.fields and self.seen.generation == 1:
            return Finding(finding.fields, ADOPTED, finding.lasting)
        return finding

    def _on_the_pod(self) -> Finding:
        pair, resource = self.pair, self.seen.resource
        flags = set(filter(self.kind.reads_directly, changed(pair.wanted, pair.live)))
        if suspects := pair.suspects() | flags:
            suspects -= self.kind.excused(self.pod, resource)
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
        if not proven and not suspects and pair.ownership.creator is None:
            suspects, doubt = self._extras(), "the pod has no managedFields to tell who set these fields"
        fields = field_names(self.kind, resource, proven or suspects, pair.live, pair.wanted)
        return Finding(fields, doubt, lasting) if suspects and not proven else Finding(fields)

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
        pod = copy.deepcopy(self.template.pod)
        live = {each["name"]: each.get("resources") for each in self.pod["spec"]["containers"]}
        for container in pod["spec"].get("containers", ()):
            container["resources"] = live.get(container.get("name"), container.get("resources"))
        again = self._admitted(AskDryRun(("again", self.seen.uid, self.seen.generation), pod))[1]
        if again is None:
            return injected
        return injected | {
            path for path in rewritten if (again.get(path) == admitted.get(path)) == ("resources" in path)
        }

"""The reading half of a sweep: a few paged lists tell which resources need a closer look."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from podmend.cluster import evidence
from podmend.cluster.lease import name_for
from podmend.decide.gates import turn
from podmend.decide.staleness import inputs
from podmend.kinds.kind import Kind
from podmend.kinds.registry import KINDS
from podmend.kinds.restartable import Restartable
from podmend.model import endings
from podmend.model.budget import BudgetEntry
from podmend.model.busy import says_busy
from podmend.model.errors import MissingRight, PodmendError
from podmend.model.leases import AskBudget, AskLease, BudgetView
from podmend.model.objects import Obj, dig, name, owner_reference, terminating, uid
from podmend.model.observation import Observation
from podmend.model.plan import Plan
from podmend.model.questions import AskData, AskKey, AskList, AskObject, AskRight, Evidence, Need, Question
from podmend.model.reference import LEASE, POD, Ref, ResourceType
from podmend.model.stored import DRIFT, ON_PODS, READINESS
from podmend.podspec import live
from podmend.reconcile.fleet.lists import Lists
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.resource import write
from podmend.reconcile.resource.observe import judge
from podmend.reconcile.run import Outcome, Run

_UNSHARED = object()
_CONDITIONS = ("Ready", "PodScheduled", "DisruptionTarget")
_METADATA = ("name", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "labels", "ownerReferences")


@dataclass
class Scan:
    run: Run
    budgets: Mapping[str, BudgetView] | None
    """By the namespace that each is in. None where they weren't read."""
    unseen: dict[Ref, set[str]]
    """The UIDs that the budgets list under each name. The scan takes out those that it accounts for."""
    outcome: Outcome = field(default_factory=Outcome)
    due: dict[Ref, tuple[Obj, Plan] | None] = field(default_factory=dict)
    """Those that need a closer look, each with the plan from the lists if that can be written as it is."""
    known: dict[Ref, tuple[set[str], Evidence]] = field(default_factory=dict)
    """For a closer look: what was read of a resource's ConfigMaps and Secrets, after the pods with these UIDs."""
    relatives: dict[Ref, tuple[tuple[str, int], Evidence]] = field(default_factory=dict)
    """The same for its claim, pool and template, which were listed after the resource with this UID and generation."""
    joining: list[BudgetEntry] = field(default_factory=list)
    """Those that only need a place among the budget's waiters."""
    first_namespace: str = ""
    _answers: dict[tuple[Question[Any], str], object] = field(default_factory=dict)

    def read(self, scope: Scope, progress: Callable[[], None]) -> None:
        lists: dict[str, Lists] = {}
        for kind, namespace in scope.lists(self.run):
            try:
                self._read(scope, kind, lists.setdefault(namespace, Lists(self.run.api, namespace)), progress)
            except PodmendError as error:
                self.outcome.errors.append(error)

    def _read(self, scope: Scope, kind: Kind, lists: Lists, progress: Callable[[], None]) -> None:
        api = self.run.api
        if scope.whole and not api.served(kind.type):
            return
        # Pods are listed first, so that none can have been built from a later spec than the one it is judged by.
        pods: dict[tuple[str, str | None], list[Obj]] = defaultdict(list)
        for page in api.pages(POD, lists.namespace, kind.pod_label) if scope.whole else ():
            for pod in page:
                key = name(pod) if kind.single_pod else kind.owner_of(pod)
                pods[pod["metadata"]["namespace"], key].append(_slim(pod))
        for resources in scope.pages(kind, lists):
            now = api.now
            for listed in resources:
                ref, resource = listed.ref, listed.resource
                self.first_namespace = self.first_namespace or ref.namespace
                own = pods.pop((ref.namespace, kind.pod_name(resource) if kind.single_pod else ref.name), ())
                observed = self.run.observation(ref, resource, now)
                observed = replace(observed, pods=tuple(own), in_budget=ref in self.unseen)
                self._sort(observed, self._plan(observed, lists) if scope.whole else None)
                if ref in self.due and not scope.names:
                    self._share_relatives(observed, lists)
            progress()

    def _plan(self, observed: Observation, lists: Lists) -> Plan | None:
        """None if it needs evidence that can't be shared, or is broken. It then gets a fresh look."""
        if observed.policy.on_config_change != "ignore":
            self._share_config(observed, lists)

        def shared(observed: Observation, questions: Sequence[Question[Any]]) -> Evidence:
            answers = {each: self._shared_answer(observed, each, lists) for each in questions}
            if any(answer is _UNSHARED for answer in answers.values()):
                raise Need(*questions)
            return answers

        try:
            return judge(self.run, observed, shared)[1]
        except Exception:
            return None

    def _share_config(self, observed: Observation, lists: Lists) -> None:
        kind = KINDS[observed.ref.kind]
        if observed.work.restarts and not kind.malformed(observed.resource):
            answers: Evidence = {
                each: self._shared_answer(observed, each, lists) for each in inputs.questions(kind, observed)
            }
            self.known[observed.ref] = (set(map(uid, observed.pods)), answers)

    def _share_relatives(self, observed: Observation, lists: Lists) -> None:
        kind, answers = KINDS[observed.ref.kind], dict[Question[Any], object]()

        def read(type_: ResourceType, its_name: str) -> Obj | None:
            question = AskObject(type_, its_name, among="", optional=True)
            answer = self._shared_answer(observed, question, lists)
            if answer is not _UNSHARED:
                answers[question] = answer
            return answer if isinstance(answer, dict) else None

        if isinstance(kind, Restartable) and observed.work.restarts and observed.policy.on_template_change != "ignore":
            kind.lineage(observed.resource, read)
        if answers:
            self.relatives[observed.ref] = ((observed.uid, observed.generation), answers)

    def _shared_answer(self, observed: Observation, question: Question[Any], lists: Lists) -> object:
        run, namespace = self.run, observed.ref.namespace
        answer: object = _UNSHARED
        if isinstance(question, AskBudget) and self.budgets is not None:
            answer = self.budgets.get(run.cluster.home) or self.budgets.get(namespace) or BudgetView(missing=True)
        elif isinstance(question, AskLease):
            answer = lists.try_getting(LEASE, namespace, name_for(observed.uid))
            answer = _UNSHARED if isinstance(answer, MissingRight) else answer
        elif isinstance(question, AskObject) and question.among is not None:
            answer = lists.try_getting(question.type, namespace, question.name, question.among)
        elif isinstance(question, AskData | AskKey | AskRight) or (isinstance(question, AskList) and question.shared):
            if (question, namespace) not in self._answers:
                self._answers[question, namespace] = evidence.answer(run.api, run.cluster.home, observed, question)
            answer = self._answers[question, namespace]
        needed = not (question.optional or run.purpose.only_looks)
        if needed and isinstance(answer, MissingRight) and answer not in self.outcome.errors:
            self.outcome.errors.append(answer)
        # The right to read one object may be there without the right to list them all.
        return _UNSHARED if isinstance(answer, MissingRight) and isinstance(question, AskObject) else answer

    def _sort(self, observed: Observation, plan: Plan | None) -> None:
        ref = observed.ref
        # The budget may also list this name for an earlier resource, or for this one though it is being deleted.
        accounted_for = self.unseen.get(ref, set()) <= {observed.uid} and not terminating(observed.resource)
        only_joins = plan and plan.account and plan.account.waits_for is not None and not observed.in_budget
        if plan is None or plan.steps or (observed.in_budget and not accounted_for):
            self.due[ref] = None
        elif not self.run.writes or (not (plan.notes or plan.record) and (only_joins or not plan.account)):
            self.outcome.results[ref] = plan.result
            self.outcome.note_deadline(ref, plan, observed.now)
            if plan.account and self.run.writes:
                self.joining.append(turn.entry(observed, plan.account.waits_for or ""))
            self.unseen.pop(ref, None)
        elif not (plan.record or plan.account) and _needs_no_fresh_read(observed, plan):
            identity = owner_reference(observed.resource) | {"metadata": _slim(observed.resource)["metadata"]}
            identity["metadata"]["namespace"] = ref.namespace
            self.due[ref] = (identity, plan)
        else:
            self.due[ref] = None


def _needs_no_fresh_read(observed: Observation, plan: Plan) -> bool:
    """A stamp proves its pod unchanged. And a stale pod that only gets another reason to wait needs no proof."""
    if not KINDS[observed.ref.kind].single_pod:
        return False
    drift, readiness = plan.result.drift, plan.result.readiness
    still_held = drift and drift.state == observed.stored(DRIFT) == "Held" and observed.state.pod == plan.pod
    same_readiness = readiness and readiness.state == observed.stored(READINESS)
    return write.is_stamp(plan.notes[-1]) or bool(still_held and same_readiness and not observed.state.stage)


def _slim(pod: Obj) -> Obj:
    """What a settled decision reads. The rest of the page can go."""
    meta, status = pod["metadata"], pod.get("status") or {}
    kept = {key: meta[key] for key in _METADATA if key in meta}
    notes = meta.get("annotations") or {}
    kept["annotations"] = {key: text for key, text in notes.items() if key in ON_PODS or says_busy(key)}
    conditions = [each for each in status.get("conditions", ()) if each["type"] in _CONDITIONS]
    slim = {key: status.get(key) for key in ("phase", "reason", "message")} | {"conditions": conditions}
    for group in ("containerStatuses", "initContainerStatuses"):
        slim[group] = [
            each
            for each in status.get(group, ())
            if not each.get("ready") or each.get("restartCount") or dig(each, "state", "terminated")
        ]
    in_trouble = slim["containerStatuses"] or slim["initContainerStatuses"]
    return {
        "metadata": kept,
        "status": slim,
        "gated": bool(dig(pod, "spec", "schedulingGates")),
        "brief": live.brief(pod),
        "neverFinishing": endings.never_finishing(pod) if in_trouble else (),
    }

"""The reading half of a sweep: a few paged lists tell which resources need a closer look."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from podmend.decide.resource import decide
from podmend.kinds.kind import Kind
from podmend.kinds.registry import KINDS, has_job
from podmend.model.decision import Decision
from podmend.model.errors import PodmendError
from podmend.model.objects import Obj, dig, name, owner_reference
from podmend.model.observation import AskBudget, BudgetView, Job, Observation
from podmend.model.policy import PREFIX
from podmend.model.reference import POD, SANDBOX, SERVICE, SPARK_APP, SPARK_CONNECT, WATCHED, Ref
from podmend.reconcile.run import Outcome, Run

_METADATA = ("name", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "labels", "ownerReferences")


@dataclass(frozen=True)
class Scope:
    namespaces: tuple[str, ...] = ()
    """Empty is all."""
    kinds: tuple[str, ...] = tuple(WATCHED)
    selector: str = ""
    name: str = ""
    accepts: Callable[[Obj], bool] | None = None

    def lists(self, run: Run) -> list[tuple[Kind, str]]:
        """Each kind and namespace to list. The policy narrows the scope, and so do the run's jobs."""
        allowed = run.policy.namespaces
        namespaces = [each for each in self.namespaces if not allowed or each in allowed]
        return [
            (KINDS[kind], namespace)
            for kind in self.kinds
            if kind in run.policy.kinds and has_job(KINDS[kind], run.jobs)
            for namespace in (namespaces if self.namespaces else allowed or ("",))
        ]

    @property
    def whole(self) -> bool:
        return not (self.selector or self.name or self.accepts)

    def pages(self, run: Run, kind: Kind, namespace: str) -> Iterator[list[Obj]]:
        fields = self.name and f"metadata.name={self.name}"
        for page in run.api.pages(WATCHED[kind.name], namespace, self.selector, fields=fields):
            yield [resource for resource in page if self.accepts is None or self.accepts(resource)]

    def resources(self, run: Run) -> Iterator[tuple[Ref, Obj]]:
        for kind, namespace in self.lists(run):
            for page in self.pages(run, kind, namespace):
                yield from ((Ref(kind.name, each["metadata"]["namespace"], name(each)), each) for each in page)


@dataclass(frozen=True)
class Task:
    ref: Ref
    edit: tuple[str, int] | None = None
    """The UID and generation of an application whose verdict is behind."""
    listed: tuple[Obj, Decision] | None = None


@dataclass
class Survey:
    run: Run
    budget: BudgetView | None
    """The cluster's one budget, if it has one."""
    outcome: Outcome = field(default_factory=Outcome)
    tasks: list[Task] = field(default_factory=list)
    first_namespace: str = ""

    def take(self, scope: Scope, progress: Callable[[int], None]) -> None:
        for kind, namespace in scope.lists(self.run):
            try:
                self._list(scope, kind, namespace, progress)
            except PodmendError as error:
                self.outcome.errors.append(error)

    def _list(self, scope: Scope, kind: Kind, namespace: str, progress: Callable[[int], None]) -> None:
        api, type_ = self.run.api, WATCHED[kind.name]
        # Pods are listed first, so that none can have been built from a later spec than the one it is judged by.
        pods: dict[tuple[str, str | None], list[Obj]] = defaultdict(list)
        services: dict[tuple[str, str | None], Obj] = {}
        in_bulk = scope.whole and bool(api.served(type_))
        for page in api.pages(POD, namespace, kind.pod_label) if in_bulk else ():
            for pod in page:
                key = name(pod) if type_ is SANDBOX else kind.owner_of(pod)
                pods[pod["metadata"]["namespace"], key].append(_slim(pod))
        if pods and type_ is SPARK_CONNECT and Job.DRIFT in self.run.jobs:
            services = {
                (each["metadata"]["namespace"], name(each)): each
                for each in api.find(SERVICE, namespace, kind.pod_label)
            }
        for page in scope.pages(self.run, kind, namespace) if in_bulk or not scope.whole else ():
            now = api.now
            for resource in page:
                ref = Ref(kind.name, resource["metadata"]["namespace"], name(resource))
                self.first_namespace = self.first_namespace or ref.namespace
                seen = replace(
                    self.run.sight(ref, resource, now),
                    pods=tuple(
                        pods.pop((ref.namespace, kind.pod_name(resource) if type_ is SANDBOX else ref.name), ())
                    ),
                    service=services.get((ref.namespace, kind.service_name(resource))),
                    evidence={AskBudget(): self.budget} if self.budget else {},
                )
                self._sort(seen, in_bulk)
            progress(len(page))

    def _sort(self, seen: Observation, in_bulk: bool) -> None:
        behind = seen.ref.type is SPARK_APP and seen.verdict_is_behind
        task = Task(seen.ref, (seen.uid, seen.generation) if behind else None)
        try:
            decision = decide(replace(seen, catch_up=True) if behind else seen) if in_bulk else None
        except Exception:  # It needs more evidence, or is broken. A fresh look fetches the one and reports the other.
            decision = None
        if decision and (decision.idle or (not self.run.writes and not decision.steps)):
            self.outcome.results[seen.ref] = decision.result
        elif decision and seen.ref.type is SANDBOX and not decision.steps and _starts_with_a_stamp(decision):
            identity = owner_reference(seen.resource) | {"metadata": _slim(seen.resource)["metadata"]}
            identity["metadata"]["namespace"] = seen.ref.namespace
            self.tasks.append(replace(task, listed=(identity, decision)))
        else:
            self.tasks.append(task)


def _starts_with_a_stamp(decision: Decision) -> bool:
    """That write proves the listed pod unchanged, and the verdict's the resource: as good as a fresh read."""
    return decision.queue is None and decision.records[0].type is POD


def _slim(pod: Obj) -> Obj:
    """What a settled decision reads. The rest of the page can go."""
    meta, status = pod["metadata"], pod.get("status") or {}
    kept = {key: meta[key] for key in _METADATA if key in meta}
    notes = meta.get("annotations") or {}
    kept["annotations"] = {key: text for key, text in notes.items() if key.startswith(PREFIX)}
    conditions = [each for each in status.get("conditions", ()) if each["type"] in ("Ready", "PodScheduled")]
    slim = {"phase": status.get("phase"), "conditions": conditions}
    for group in ("containerStatuses", "initContainerStatuses"):
        slim[group] = [each for each in status.get(group, ()) if not each.get("ready") or "terminated" in each["state"]]
    return {"metadata": kept, "status": slim, "gated": bool(dig(pod, "spec", "schedulingGates"))}

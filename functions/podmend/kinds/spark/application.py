"""kubeflow's SparkApplication. Its operator submits it again after an edit, and podmend for any other cause."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from podmend.kinds.kind import Extras, Memory, Pods, Resubmission
from podmend.kinds.restartable import beyond
from podmend.kinds.spark import application_fields, config, facts, orphans, prune, requeue, status, submission, traps
from podmend.kinds.spark.driven import APPLICATION_READS, Spark
from podmend.model.access import Deletion, Patchable, Right
from podmend.model.finding import Finding, Inspector
from podmend.model.objects import Obj, annotations, dig, labels, name, uid
from podmend.model.observation import Observation
from podmend.model.plan import DeleteOrphan, Event, Hold, Patch, Step
from podmend.model.policy import PREFIX, Policy
from podmend.model.purpose import Job
from podmend.model.reasons import Reason
from podmend.model.reference import EVENT, POD, ResourceType
from podmend.model.report import Drift, Effect
from podmend.model.shape import Shape
from podmend.model.stored import Stage
from podmend.model.text import field_path, joined
from podmend.podspec.references import Use

_SCHEDULED = ResourceType(
    status.APPLICATION.group, ("v1beta2",), "ScheduledSparkApplication", "scheduledsparkapplications", custom=True
)
_OUTLINE = {"image": str} | dict.fromkeys(("executor", "dynamicAllocation", "sparkConf", "hadoopConf"), dict)
_WEBHOOK_DEFAULTS = {
    "mode": "cluster",
    "restartPolicy": {"type": "Never", "onFailureRetryInterval": 5, "onSubmissionFailureRetryInterval": 5},
    "driver": {"cores": 1, "memory": "1g"},
    "executor": {"cores": 1, "memory": "1g", "instances": 1},
    "dynamicAllocation": {"shuffleTrackingEnabled": True},
}
_SHAPE: Shape = {
    "spec": facts.SPEC | {"driver": {}, "suspend": bool},
    "status": {
        "applicationState": {"state": str},
        "executorState": {"*": str},
        "submissionID": str,
        "submissionAttempts": int,
        "driverInfo": {"podName": str},
    },
}
_MAPS = ("sparkConf", "hadoopConf", "labels", "annotations", "nodeSelector", "envVars")


def _pruning(observed: Observation, writable: bool) -> tuple[list[Step], str]:
    doomed = prune.prunable(observed.resource, set(map(name, observed.pods)), observed.policy.keep_executors)
    if not doomed:
        return [], ""
    states = Counter(map(status.entries(observed.resource).get, doomed))
    by_state = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
    text = f"{len(doomed):,} entries of gone executors ({by_state})"
    why = observed.why_not_enforced(observed.policy.prune) or ("" if writable else "the operator is busy with it")
    if why:
        return [], f"{text} are not pruned: {why}"
    body, event = {"status": {"executorState": dict.fromkeys(doomed)}}, Event("Pruned", f"removed {text}")
    patch = Patch.of(
        status.APPLICATION, observed.resource, body, event, subresource="status", verb="prune", pausable=True
    )
    return [patch], f"its status holds {text}"


def _orphans(observed: Observation, stopped: bool) -> tuple[list[Step], str]:
    if not (found := orphans.orphans(observed)):
        return [], ""
    text = f"{len(found):,} executors have no driver"
    # What has let podmend stop it in report mode also lets it remove what that leaves behind.
    ours = (stopped or observed.state.stage is not Stage.NONE) and observed.policy.mode == "report"
    why = observed.why_not_enforced(observed.policy.orphans or ("enforce" if ours else None))
    if why:
        return [], f"{text}, and are kept: {why}"
    return [DeleteOrphan(name(pod), uid(pod)) for pod in found], text


def _inactive(app: Obj) -> str:
    if status.elsewhere(app):
        return "its pods run in another cluster"
    if status.state(app) in ("COMPLETED", "SUCCEEDING", "FAILED"):
        return (
            f"the application has {'failed' if status.state(app) == 'FAILED' else 'finished'}{status.full_quota(app)}"
        )
    return "the application is suspended" if status.suspended(app) or status.state(app) == "SUSPENDING" else ""


def _paths(old: Any, new: Any, path: str) -> Iterator[str]:
    if old == new:
        return
    if not all(each is None or isinstance(each, dict) for each in (old, new)):
        yield path
        return
    old, new = old or {}, new or {}
    for key in sorted(old.keys() | new.keys()):
        yield from _paths(old.get(key), new.get(key), f"{path}[{key}]" if path.endswith(_MAPS) else f"{path}.{key}")


def _defaulted(given: Obj, live: Obj, defaults: Obj) -> Obj:
    """What the operator's webhook filled in before, it will fill in again."""
    filled = dict(given)
    for key, default in defaults.items():
        if isinstance(default, dict) and isinstance(live.get(key), dict) and isinstance(given.get(key, {}), dict):
            filled[key] = _defaulted(given.get(key, {}), live[key], default)
        elif live.get(key) == default:
            filled.setdefault(key, default)
    return filled


class SparkApplication(Spark):
    name = "sparkapplication"
    short_names = ("sparkapp", "sparkapps")
    type = status.APPLICATION
    pod_label = status.POD_LABEL
    shape = _SHAPE
    outline = _OUTLINE
    jobs = frozenset({Job.PRUNE, Job.READINESS})
    writes = (
        Patchable(requeue.WORKLOAD, spec=("active",), when="kueue"),
        Patchable(status.APPLICATION, spec=("suspend",), shrinks="executorState"),
        Deletion({"spark-role": "executor", status.POD_LABEL: ""}),
        Patchable(POD),
    )
    reads = (
        Right(requeue.WORKLOAD, ("list",), when="kueue"),
        Right(EVENT, ("list",), optional=True),
        *APPLICATION_READS,
    )
    relatives = (_SCHEDULED,)
    always_writable = False
    restarts_on_request = True
    set_by_others = ("suspend",)

    def required(self, resource: Obj) -> int:
        return 0 if status.elsewhere(resource) else super().required(resource)

    def tally(self, observed: Observation) -> int | None:
        app = observed.resource
        if status.state(app) != "RUNNING" or status.suspended(app) or status.submission(app) != observed.state.attempt:
            return None
        states = Counter(status.entries(app).values())
        # Below the limit nothing is untracked. Above it, a status that lists all that Spark asks for misses none.
        highest = max(map(facts.executor_number, status.entries(app)), default=0)
        complete = highest < status.TRACKING_LIMIT or states["RUNNING"] + states["PENDING"] >= self.required(app)
        return states["RUNNING"] if complete else None

    def pods(self, observed: Observation) -> Pods:
        app, current = observed.resource, status.submission(observed.resource)
        ours = [pod for pod in observed.pods if labels(pod).get(status.SUBMISSION, current) == current]
        # While the operator submits, its status still names the attempt that is being replaced.
        pods = self.driven(observed, [] if status.submitting(app) else ours, current)
        entries = status.entries(app)
        completed = (
            not pods.executors and entries.get(max(entries, key=facts.executor_number, default="")) == "COMPLETED"
        )
        wound_down = facts.wound_down(observed, pods, completed)
        awaited = f"the operator: the state is {status.state(app) or 'empty'}{status.full_quota(app)}"
        return replace(
            pods,
            inactive=_inactive(app) or wound_down,
            failing=status.failing(app),
            succeeded=status.state(app) == "SUCCEEDING" or (bool(wound_down) and not _inactive(app)),
            failed=status.state(app) == "FAILED",
            awaited=awaited if status.submitting(app) else "",
            retry=status.attempts(app) > 1,
        )

    def needs_pods(self, observed: Observation) -> bool:
        return observed.work.pruning and prune.may_be_due(observed.resource, observed.policy.keep_executors)

    def recall(self, observed: Observation) -> Memory:
        return submission.recall(observed)

    def extras(self, observed: Observation, memory: Memory, pods: Pods, timeout: str) -> Extras:
        writable = memory.aside is None
        pruning, pruned = _pruning(observed, writable) if observed.work.pruning and observed.counted else ([], "")
        if not observed.work.readiness:
            return Extras(tuple(pruning), remarks=(pruned,))
        requeued, stale = requeue.decide(observed, pods, timeout), submission.staleness(observed.resource)
        due = [requeued.step] if requeued.step and (writable or requeued.step.type == requeue.WORKLOAD) else []
        if requeued.spent:
            stale = Extras(drift=Drift(state="Stuck", reason=Reason.REQUEUES_SPENT), drift_message=requeued.spent)
            if observed.purpose.releases and due:
                return replace(stale, stopped=True, release=due[0], continues=True)
        app, stopped = observed.resource, requeued.stopped
        deletions, orphaned = _orphans(observed, stopped)
        queued = requeue.QUEUE_LABEL in labels(app) and status.suspended(app) and not (stopped or status.has_ended(app))
        runs_again = pods.succeeded and not self.is_batch_job(app)
        return replace(
            stale,
            stopped=stopped,
            queued=queued,
            passing=queued or runs_again or pods.inactive == facts.EXECUTORS_FINISHED,
            steps=(*pruning, *deletions, *due),
            message=joined(
                requeued.message,
                "it waits in Kueue's queue" if queued else "",
                "its operator will run it again" if runs_again else "",
            ),
            remarks=(pruned, orphaned, *stale.remarks),
            reason=Reason.REQUEUED if stopped and not requeued.spent else None,
            continues=requeued.continues,
            look_again=requeued.stopped_until or submission.wait_ends(observed.resource),
            state={"kueue": observed.state.kueue or requeued.kueue},
        )

    def config(self, resource: Obj) -> list[Use]:
        return config.of_kubeflow(resource)

    def is_batch_job(self, resource: Obj) -> bool:
        return str(dig(resource, "spec", "restartPolicy", "type")) != "Always"

    def resubmission(self, observed: Observation, memory: Memory, pods: Pods) -> Resubmission:
        if memory.aside is not None:
            return Resubmission(Hold(Reason.OPERATOR_BUSY, "the operator is busy with it"))
        return requeue.resubmission(observed, pods)

    def effect(self, old: Obj, new: Obj, now: datetime) -> tuple[Effect, tuple[str, ...], str]:
        fields = tuple(map(field_path, _paths(status.submitted_spec(old), status.submitted_spec(new), "spec")))
        if fields:
            return "resubmit", fields, "the operator submits it again at once, with no budget, window or canary"
        marks = [annotations(each).get(f"{PREFIX}restart-on") for each in (old, new)]
        if None in marks or str(marks[0]) == str(marks[1]):
            return "none", (), ""
        return (
            "resubmit",
            (f"metadata.annotations[{PREFIX}restart-on]",),
            "podmend submits it again, as its mode allows",
        )

    def unknown(self, manifest: Obj) -> Mapping[str, Any]:
        return beyond(manifest, application_fields.KNOWN)

    def defaulted(self, spec: Obj, live: Obj) -> Obj:
        return _defaulted(spec, live, _WEBHOOK_DEFAULTS)

    def inspect(self, cluster: Inspector, resource: Obj, policy: Policy) -> Iterator[Finding]:
        return traps.of_application(cluster, resource, policy)

    def pod_templates(self, resource: Obj) -> Iterator[tuple[str, Obj]]:
        for role in ("driver", "executor"):
            yield f"spec.{role}", dig(resource, "spec", role, "annotations")
            yield f"spec.{role}.template", dig(resource, "spec", role, "template", "metadata", "annotations")

    def why_not_writable(self, obj: Obj, now: datetime) -> str:
        if obj.get("kind") != self.type.kind:
            return ""
        suspending = requeue.stopped_by_podmend(obj) and status.state(obj) in ("RUNNING", "SUBMITTED", "SUSPENDING")
        busy = suspending or submission.must_wait(obj, now)
        return f"the operator is busy with it ({status.state(obj)})" if busy else ""

    def resumption(self, obj: Obj) -> Obj | None:
        is_holder = obj.get("kind") in (self.type.kind, requeue.WORKLOAD.kind)
        return requeue.resumption(obj).body["spec"] if is_holder and requeue.stopped_by_podmend(obj) else None

"""kubeflow's SparkApplication. Its operator resubmits on an edit, so there is no drift to mend."""

from collections import Counter
from typing import Any

from podmend.kinds import spark
from podmend.kinds.kind import Crew, Kind
from podmend.model.objects import Obj, created, dig, labels, owned_by, terminating
from podmend.model.observation import Observation
from podmend.podspec import quantity
from podmend.podspec.canonical import pruned

SUBMISSION = "sparkoperator.k8s.io/submission-id"
TRACKING_LIMIT = 1000
"""By default the operator leaves executors with a higher number out of its status."""
GONE = frozenset({"COMPLETED", "FAILED", "UNKNOWN"})

WEBHOOK_DEFAULTS = {
    "mode": "cluster",
    "restartPolicy": {"type": "Never", "onFailureRetryInterval": 5, "onSubmissionFailureRetryInterval": 5},
    "driver": {"cores": 1, "memory": "1g"},
    "executor": {"cores": 1, "memory": "1g", "instances": 1},
    "dynamicAllocation": {"shuffleTrackingEnabled": True},
}

_SUBMITTING = {"", "PENDING_RERUN", "RESUMING", "INVALIDATING", "SUBMISSION_FAILED", "SUCCEEDING", "FAILING"}
_OVER = {"COMPLETED", "FAILED", "SUCCEEDING", "FAILING"}


def state(app: Obj) -> str:
    return dig(app, "status", "applicationState", "state") or ""


def entries(app: Obj) -> dict[str, str]:
    return dig(app, "status", "executorState") or {}


def submission(app: Obj) -> str:
    return dig(app, "status", "submissionID") or ""


def suspended(app: Obj) -> bool:
    return bool(dig(app, "spec", "suspend"))


def submitting(app: Obj) -> bool:
    """A write now could fail the status update that follows a submission, and the operator would submit again."""
    return state(app) in _SUBMITTING or (state(app) == "SUSPENDED" and not suspended(app))


def _by_value(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        amounts = key in ("limits", "requests")
        return {name: _by_value(item, "sizeLimit" if amounts else name) for name, item in value.items()}
    if isinstance(value, list):
        return [_by_value(item) for item in value]
    try:
        return quantity.spell(value) if key == "sizeLimit" else value
    except ValueError:
        return value


def submitted_spec(app: Obj) -> Obj:
    """The part of the spec whose change makes the operator submit again."""
    spec = {key: value for key, value in (app.get("spec") or {}).items() if key not in ("suspend", "timeToLiveSeconds")}
    return _by_value(pruned(spec)) or {}


class SparkApplication(Kind):
    name = "sparkapplication"
    pod_label = "sparkoperator.k8s.io/app-name"

    def required(self, resource: Obj) -> int:
        return spark.required_executors(resource)

    def tally(self, resource: Obj) -> int | None:
        states = Counter(entries(resource).values())
        if state(resource) != "RUNNING" or suspended(resource):
            return None
        # Below the limit nothing is untracked. Above it, a status that lists all that Spark asks for misses none.
        highest = max(map(spark.executor_number, entries(resource)), default=0)
        complete = highest < TRACKING_LIMIT or states["RUNNING"] + states["PENDING"] >= self.required(resource)
        return states["RUNNING"] if complete else None

    def crew(self, seen: Observation) -> Crew:
        app, current = seen.resource, submission(seen.resource)
        pods = [pod for pod in seen.pods if labels(pod).get(SUBMISSION, current) == current]
        if state(app) in ("PENDING_RERUN", "INVALIDATING", "RESUMING"):
            pods = []  # The status still names the attempt that is being replaced.
        drivers = [pod for pod in spark.with_role(pods, "driver") if owned_by(pod, app)]
        driver = max(drivers, key=lambda pod: (not terminating(pod), created(pod)), default=None)
        inactive = ""
        if state(app) in _OVER:
            inactive = "the application has finished"
        elif suspended(app) or state(app) in ("SUSPENDING", "SUSPENDED"):
            inactive = "the application is suspended"
        return Crew("driver", driver, current, spark.executors_of(driver, pods), self.required(app), inactive)

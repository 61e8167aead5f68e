"""What a kubeflow SparkApplication's spec and status say."""

import re
from typing import Any

from podmend.model.objects import Obj, dig
from podmend.model.reference import ResourceType
from podmend.podspec import quantity
from podmend.podspec.canonical import pruned

APPLICATION = ResourceType("sparkoperator.k8s.io", ("v1beta2",), "SparkApplication", "sparkapplications", custom=True)
POD_LABEL = "sparkoperator.k8s.io/app-name"
SUBMISSION = "sparkoperator.k8s.io/submission-id"
TRACKING_LIMIT = 1000
"""By default the operator leaves executors with a higher number out of its status."""
GONE = frozenset({"COMPLETED", "FAILED", "UNKNOWN"})

_SUBMITTING = {"", "PENDING_RERUN", "RESUMING", "INVALIDATING", "SUBMISSION_FAILED", "SUCCEEDING", "FAILING"}


def state(app: Obj) -> str:
    return dig(app, "status", "applicationState", "state") or ""


def entries(app: Obj) -> dict[str, str]:
    return dig(app, "status", "executorState") or {}


def submission(app: Obj) -> str:
    return str(dig(app, "status", "submissionID") or "")[:63]


def attempts(app: Obj) -> int:
    """How often it has been submitted. Only the operator's answer to an edit starts the count afresh."""
    return dig(app, "status", "submissionAttempts") or 1


def failing(app: Obj) -> bool:
    """The operator's answer to an edit clears the count, so a rerun that keeps it is a retry."""
    is_retry = state(app) == "PENDING_RERUN" and bool(dig(app, "status", "submissionAttempts"))
    return is_retry or state(app) in ("FAILING", "FAILED", "SUBMISSION_FAILED")


def full_quota(app: Obj) -> str:
    """Names the quota that has refused the driver. The rest of the operator's error may quote the spec."""
    error = str(dig(app, "status", "applicationState", "errorMessage") or "")
    match = re.search(r"exceeded quota: ([a-z0-9.-]{1,253})", error)
    return f" (the ResourceQuota {match[1]} is full)" if match and failing(app) else ""


def has_ended(app: Obj) -> bool:
    return state(app) in ("COMPLETED", "FAILED")


def suspended(app: Obj) -> bool:
    return bool(dig(app, "spec", "suspend"))


def elsewhere(app: Obj) -> bool:
    """MultiKueue runs it in another cluster, and copies the status back."""
    return str(dig(app, "spec", "managedBy")) == "kueue.x-k8s.io/multikueue"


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

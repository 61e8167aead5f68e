"""The JSON that the functions and the command line answer with. Keys are only ever added."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

from podmend.model.objects import Obj
from podmend.model.stored import Frozen

DriftState = Literal["UpToDate", "Drifted", "Unknown", "Held", "Restarting", "Stuck"]
ReadinessState = Literal["Ready", "Waiting", "TimedOut", "Inactive"]
Effect = Literal["restart", "resubmit", "none", "created", "deleted"]


class Reason(StrEnum):
    """Why a stale pod is still there, or a resource isn't ready. `docs/drift.md` explains each."""

    BREAKER = "breaker"
    BUDGET = "budget"
    BUSY = "busy"
    CLAIM = "claim"
    DISRUPTION_BUDGET = "disruption-budget"
    EVIDENCE = "evidence"
    FAILED = "failed"
    FLAPPING = "flapping"
    FOREIGN = "foreign"
    INACTIVE = "inactive"
    MALFORMED = "malformed"
    MAX_RESTARTS = "max-restarts"
    MODE = "mode"
    NO_REPLACEMENT = "no-replacement"
    NOT_RESUBMITTED = "not-resubmitted"
    PAUSED = "paused"
    POLICY = "policy"
    POOL = "pool"
    QUOTA = "quota"
    REFUSED = "refused"
    REQUEUED = "requeued"
    RIGHTS = "rights"
    TERMINATING = "terminating"
    UNBUILDABLE = "unbuildable"
    VERIFYING = "verifying"
    WINDOW = "window"


# Later releases add reasons, so the schema must not list them.
_ReasonText = Annotated[Reason, WithJsonSchema({"type": "string"})]


class Reported(Frozen):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    def as_json(self) -> Obj:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Drift(Reported):
    state: DriftState
    hash: str | None = Field(None, description="The revision that the next pod should have. `approve` takes it.")
    fields: tuple[str, ...] = Field((), description="The paths of the changed fields. Never their values.")
    reason: _ReasonText | None = Field(None, description="One word for what holds or blocks a restart.")


class Readiness(Reported):
    state: ReadinessState
    required: int = Field(0, description="Executors needed.")
    ready: int = Field(0, description="Ready executors of the current attempt.")
    reason: _ReasonText | None = Field(None, description="`failed`, or `requeued` while podmend has it stopped.")


class Action(Reported):
    verb: str = Field(description="evict, delete, prune, suspend, resume, repair, approve, release or clean.")
    target: str = Field(description="KIND/NAME in the resource's namespace.")
    done: bool = False


class Result(Reported):
    api_version: str
    kind: str
    namespace: str
    name: str
    drift: Drift | None = None
    readiness: Readiness | None = None
    actions: tuple[Action, ...] = ()
    message: str = ""
    skipped: tuple[str, ...] | None = Field(None, description="Checks that podmend lacked the rights or a record for.")
    error: str | None = Field(None, description="Why this resource could not be reconciled.")
    change: Effect | None = Field(None, description="From `diff` and `plan -f`: what applying the manifest does.")
    fields: tuple[str, ...] | None = Field(None, description="From `diff`: the paths of the changed fields.")
    unit: str | None = Field(None, description="From `diff`: the folder, chart or Application that deploys it.")
    warnings: tuple[str, ...] | None = Field(None, description="Faults in the manifest.")


class Report(Reported):
    """One result for each resource."""

    results: tuple[Result, ...] = ()
    errors: tuple[str, ...] | None = Field(None, description="Failures, of one resource or of the whole pass.")

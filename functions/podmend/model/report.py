"""The JSON that the functions and the command line answer with. Keys are only ever added."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel
from pydantic.json_schema import SkipJsonSchema

from podmend.model.objects import Obj
from podmend.model.reasons import DriftState, Nature, Reason
from podmend.model.stored import Cause, Frozen

ReadinessState = Literal["Ready", "Waiting", "TimedOut", "Inactive"]
Effect = Literal["restart", "resize", "resubmit", "none", "created", "deleted"]


# Later releases add reasons and causes, so the schema must not list them.
_ReasonText = Annotated[Reason, WithJsonSchema({"type": "string"})]
_CauseText = Annotated[Cause, WithJsonSchema({"type": "string"})]


class Reported(Frozen):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    def as_json(self) -> Obj:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Drift(Reported):
    state: DriftState
    hash: str | None = Field(None, description="The revision that the next pod should have. `approve` takes it.")
    fields: tuple[str, ...] = Field((), description="The paths of the changed fields. Never their values.")
    reason: _ReasonText | None = Field(None, description="One word for what holds or blocks a restart.")
    causes: tuple[_CauseText, ...] | None = Field(None, description="Such as spec, template or config.")
    since: datetime | None = Field(None, description="Since when the pod has been stale, or else in this state.")
    failed: bool | None = Field(None, description="True if its latest restart has failed, whatever is pending since.")
    change: str | None = Field(None, description="The ID of the change that it waits for, or is being restarted for.")
    other_reasons: tuple[_ReasonText, ...] | None = Field(None, description="What else would hold the restart.")
    holds: SkipJsonSchema[tuple[str, ...]] = Field((), exclude=True)
    """The words for the reason, and for each of the others."""
    outdated: SkipJsonSchema[str] = Field("", exclude=True)
    """The template that the next pod will still be behind."""
    would_resize: SkipJsonSchema[bool] = Field(False, exclude=True)
    """From a plan: once nothing holds the pod, it is resized in place."""
    behind_repair: SkipJsonSchema["Drift | None"] = Field(None, exclude=True)
    """The pod's own drift, where it is stale and a repair must come first."""

    @property
    def pending(self) -> bool:
        """A stale pod waits for its restart, as against one that has had it."""
        had_it = self.reason is not None and self.reason.row.nature is Nature.FAILURE
        return self.state not in ("UpToDate", "Restarting") and bool(self.hash) and not had_it


class Readiness(Reported):
    state: ReadinessState
    required: int = Field(0, description="Executors needed.")
    ready: int = Field(0, description="Ready executors of the current attempt.")
    reason: _ReasonText | None = Field(
        None, description="`failed`, `finished`, `requeued`, or `policy` for a bad setting."
    )
    since: datetime | None = Field(None, description="Since when it has been Waiting or TimedOut.")
    passing: SkipJsonSchema[bool] = Field(False, exclude=True)
    """It is inactive only on its way to another state."""


class Action(Reported):
    verb: str = Field(
        description="Such as evict, resize, delete, prune, suspend or repair. `unknown` without the policy."
    )
    target: str = Field(description="KIND/NAME in the resource's namespace.")
    done: bool = False


class Result(Reported):
    api_version: str
    kind: str
    namespace: str
    name: str
    claim: str | None = Field(None, description="The SandboxClaim that owns it.")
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

    @property
    def resizes(self) -> bool:
        return bool(self.drift and self.drift.would_resize) or any(each.verb == "resize" for each in self.actions)


class Slot(Reported):
    kind: str = Field(description="As in the `kinds` setting.")
    namespace: str
    name: str
    failed: bool | None = Field(None, description="Its restart has failed.")
    since: datetime | None = Field(None, description="When its restart began.")


class Pause(Reported):
    namespace: str | None = Field(None, description="Absent for the whole cluster.")
    since: datetime | None = None


class BudgetUse(Reported):
    limit: int | None = Field(None, description="`max-restarts`. Absent if it is unlimited or can't be read.")
    slots: tuple[Slot, ...] = ()
    waiting: int = Field(0, description="How many resources in the report wait for a slot.")
    paused: bool = Field(False, description="In the whole cluster.")
    pauses: tuple[Pause, ...] = ()


class ChangeStatus(Reported):
    id: str
    fields: tuple[str, ...] = ()
    state: Literal["Waiting", "Progressing", "Stopped"]
    waiting: int = Field(0, description="How many resources in the report have yet to get it.")
    under_way: int = 0
    verified: int = 0
    failed: int = 0
    since: datetime | None = None
    reason: _ReasonText | None = Field(None, description="What holds most of those that wait.")


class Report(Reported):
    """One result for each resource."""

    results: tuple[Result, ...] = ()
    errors: tuple[str, ...] | None = Field(None, description="Failures, of one resource or of the whole pass.")
    budget: BudgetUse | None = Field(None, description="From `plan` and `status`, if they may read it.")
    changes: tuple[ChangeStatus, ...] | None = Field(
        None, description="From `status`: each change that has pods waiting, under way or failed."
    )

"""The JSON that the functions and the command line answer with. Keys are only ever added."""

from typing import Literal

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from podmend.model.objects import Obj
from podmend.model.stored import Frozen

DriftState = Literal["UpToDate", "Drifted", "Unknown", "Held", "Restarting", "Stuck"]
ReadinessState = Literal["Ready", "Waiting", "TimedOut", "Inactive"]
Change = Literal["restart", "resubmit", "none", "created", "deleted"]


class Reported(Frozen):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    def as_json(self) -> Obj:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Drift(Reported):
    state: DriftState
    hash: str | None = Field(None, description="The hash of the spec's template. `approve` takes it.")
    fields: tuple[str, ...] = Field((), description="The paths of the changed fields. Never their values.")
    reason: str | None = Field(None, description="One word for what holds or blocks a restart.")


class Readiness(Reported):
    state: ReadinessState
    required: int = Field(0, description="Executors needed.")
    ready: int = Field(0, description="Ready executors of the current attempt.")


class Action(Reported):
    verb: str = Field(description="evict, delete, prune, suspend, resume, repair, approve or clean.")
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
    skipped: tuple[str, ...] | None = Field(None, description="Checks that a plan lacked the rights for.")
    error: str | None = Field(None, description="Why this resource could not be reconciled.")
    change: Change | None = Field(None, description="From `diff` and `plan -f`: what applying the manifest does.")
    fields: tuple[str, ...] | None = Field(None, description="From `diff`: the paths of the changed fields.")
    warnings: tuple[str, ...] | None = Field(None, description="Faults in the manifest.")


class Report(Reported):
    """One result for each resource."""

    results: tuple[Result, ...] = ()
    errors: tuple[str, ...] | None = Field(None, description="Failures, of one resource or of the whole pass.")

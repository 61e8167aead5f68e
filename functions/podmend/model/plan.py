"""What a decision returns: a verdict, the writes that follow from it, and when to look again."""

from dataclasses import dataclass
from datetime import datetime

from podmend.model.objects import Obj, name
from podmend.model.reasons import DriftState, Reason
from podmend.model.record import Record, Restart
from podmend.model.reference import ResourceType
from podmend.model.report import Action, Result


@dataclass(frozen=True)
class Event:
    """A Kubernetes Event on the resource. It is raised once the write that carries it has succeeded."""

    reason: str
    message: str
    warning: bool = False
    once: bool = False
    """No write records that it was raised, so its name keeps it from being raised again until it expires."""


@dataclass(frozen=True)
class Patch:
    """A merge patch that holds only if the object is still as it was read."""

    type: ResourceType
    name: str
    uid: str
    version: str
    body: Obj
    subresource: str = ""
    verb: str = ""
    """Names an action in the report. A stamp or verdict has none."""
    pausable: bool = False
    events: tuple[Event, ...] = ()

    @classmethod
    def of(
        cls,
        type_: ResourceType,
        obj: Obj,
        body: Obj,
        *events: Event,
        subresource: str = "",
        verb: str = "",
        pausable: bool = False,
    ) -> "Patch":
        meta = obj["metadata"]
        return cls(type_, name(obj), meta["uid"], meta["resourceVersion"], body, subresource, verb, pausable, events)

    @property
    def action(self) -> Action:
        return Action(verb=self.verb, target=f"{self.type.kind}/{self.name}")


def annotate(changes: dict[str, str | None]) -> Obj:
    return {"metadata": {"annotations": changes}}


@dataclass(frozen=True)
class Hold:
    """Why a stale pod is not restarted now."""

    reason: Reason
    text: str
    until: datetime | None = None
    """When to look again, if time alone ends it."""
    notice: str | None = None
    """The time of the restart, if the pod has yet to be told."""

    @property
    def state(self) -> DriftState:
        return self.reason.row.state or "Held"


@dataclass(frozen=True)
class PutLease:
    """Creates a Lease that only holds data or, if the body has a resourceVersion, replaces that version of it."""

    body: Obj
    events: tuple[Event, ...] = ()


@dataclass(frozen=True)
class Account:
    """What the budget should hold for one resource, by that resource's record."""

    ref: str
    uid: str
    restart: Restart
    """Its latest."""
    waits_for: str | None = None
    """None unless it waits for its turn. Then it is the ID of its change, or empty if no canary can hold it."""


@dataclass(frozen=True)
class StartRestart:
    """Records a restart, takes a slot and applies the remedy."""

    restart: Restart
    earlier: Record
    waits_for: str
    """The ID of the change whose canaries it must wait for, if any."""
    event: Event
    patch: Patch | None = None
    """The remedy, unless that is an eviction."""
    spec: Patch | None = None
    """What comes before the remedy, where the resource follows its template."""

    @property
    def action(self) -> Action:
        return self.patch.action if self.patch else Action(verb="evict", target=f"Pod/{self.restart.name}")


@dataclass(frozen=True)
class DeleteOrphan:
    name: str
    uid: str

    @property
    def action(self) -> Action:
        return Action(verb="delete", target=f"Pod/{self.name}")


Step = Patch | StartRestart | DeleteOrphan
Note = Patch | PutLease


@dataclass(frozen=True)
class Plan:
    result: Result
    steps: tuple[Step, ...] = ()
    """Done in order under the resource's Lease, after which the plan is made again."""
    record: Record | None = None
    """The record of its restarts, if that must be written. The three kinds of write are made in this order."""
    account: Account | None = None
    """Set if the budget differs from it."""
    notes: tuple[Note, ...] = ()
    """Verdicts and stamps."""
    continues: bool = False
    """More follows once those are written."""
    pod: str = ""
    """The UID of the running pod that the plan is about."""
    look_again: datetime | None = None
    """The earliest time at which the plan would change with nothing else happening."""

    @property
    def empty(self) -> bool:
        return not (self.steps or self.record or self.account or self.notes)

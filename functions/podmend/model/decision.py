"""What a decision returns: a verdict, and the writes that follow from it."""

from dataclasses import dataclass

from podmend.model.objects import Obj, name
from podmend.model.reference import ResourceType
from podmend.model.report import Action, Result
from podmend.model.stored import Attempt, History


@dataclass(frozen=True)
class Notice:
    """A Kubernetes Event on the resource."""

    reason: str
    message: str
    warning: bool = False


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
    notices: tuple[Notice, ...] = ()

    @classmethod
    def of(
        cls,
        type_: ResourceType,
        obj: Obj,
        body: Obj,
        *notices: Notice,
        subresource: str = "",
        verb: str = "",
        pausable: bool = False,
    ) -> "Patch":
        meta = obj["metadata"]
        return cls(type_, name(obj), meta["uid"], meta["resourceVersion"], body, subresource, verb, pausable, notices)

    @property
    def action(self) -> Action:
        return Action(verb=self.verb, target=f"{self.type.kind}/{self.name}")


def annotate(changes: dict[str, str | None]) -> Obj:
    return {"metadata": {"annotations": changes}}


@dataclass(frozen=True)
class Evict:
    attempt: Attempt
    history: History
    """What the write that takes the Lease records: the past attempts, then this one."""
    notice: Notice

    @property
    def action(self) -> Action:
        return Action(verb="evict", target=f"Pod/{self.attempt.name}")


@dataclass(frozen=True)
class DeleteOrphan:
    name: str
    uid: str

    @property
    def action(self) -> Action:
        return Action(verb="delete", target=f"Pod/{self.name}")


@dataclass(frozen=True)
class Settle:
    """Close the books on a restart that has ended or was never made."""

    history: History
    free_slot: bool


Step = Patch | Evict | DeleteOrphan | Settle


@dataclass(frozen=True)
class Decision:
    result: Result
    steps: tuple[Step, ...] = ()
    """Done in order under the resource's Lease, after which the decision is made again."""
    records: tuple[Patch, ...] = ()
    """Stamps and verdicts. They need no Lease, and are written once no step remains."""
    queue: bool | None = None
    """True joins the budget's waiters, and False leaves them."""
    deferred: bool = False
    """Writes were left out because an edit may just have landed."""

    @property
    def idle(self) -> bool:
        return not self.steps and not self.records and self.queue is None

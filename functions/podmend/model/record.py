"""The one record of a resource's restarts, on its Lease. It is a storage format, like those in `stored.py`."""

from enum import StrEnum
from typing import Self

from pydantic import Field

from podmend.model.stored import LONG_AGO, Cause, Count, Frozen, Moment, Stored

_REMEMBERED = 12


class Phase(StrEnum):
    STARTING = "Starting"
    WAITING = "Waiting"
    REPLACING = "Replacing"
    VERIFYING = "Verifying"
    DONE = "Done"
    FAILED = "Failed"
    RELEASED = "Released"
    ENDED = "Ended"


class Failure(StrEnum):
    CRASHED = "crashed"
    CANT_START = "cant-start"
    FINISHED = "finished"
    LATE = "late"
    NO_POD = "no-pod"
    OLD_POD_STAYS = "old-pod-stays"


class Remedy(StrEnum):
    EVICT = "evict"
    RESIZE = "resize"
    RESUBMIT = "resubmit"


class Ground(StrEnum):
    """Why a restart may skip some gates. `decide/gates/order.py` says which."""

    APPROVAL = "approval"
    ROLLOUT = "rollout"
    REQUEST = "request"
    REVERT = "revert"
    """It goes back from a replacement that doesn't work."""
    MEND = "mend"
    """It is a new revision for a replacement that has failed, or has shown a fault."""
    FAILURE = "failure"
    """The pod that it replaces has failed, or is a replacement that isn't ready yet."""
    MAX_STALE = "max-stale"
    RESIZE = "resize"
    """The pod stays."""


class Change(Frozen):
    """What several stale pods have in common. See `decide/staleness/change.py`."""

    id: str
    fields: tuple[str, ...] = ()
    values: str = ""
    """A digest of what one resource asked for in those fields."""


class Restart(Frozen):
    """One restart. `decide/progress/restart.py` moves it through its phases."""

    number: Count = 0
    """Each of a resource's restarts has a higher one than the last."""
    phase: Phase = Phase.ENDED
    at: Moment = LONG_AGO

    # What was restarted, why and how.
    pod: str = ""
    """The UID of the stale pod."""
    name: str = ""
    grace: Count = 0
    was_broken: bool = False
    """The resource was broken before podmend first restarted it."""
    causes: tuple[Cause, ...] = (Cause.SPEC,)
    fields: tuple[str, ...] = ()
    exact: bool = False
    """The fields come from a stamp, so they are what was edited and nothing else."""
    commit: str = ""
    grounds: tuple[Ground, ...] | None = None
    """None where they aren't known."""
    approval: str = ""
    """The text of the approval that it has used."""
    remedy: Remedy = Remedy.EVICT
    note: str = ""
    """Why it is no resize, where the policy asks for one."""
    generation: int = 0
    """The resource's, as it began."""
    sizes: str = ""
    """For a resize: a digest of the pod's sizes before it."""

    # What it should lead to.
    revision: str = ""
    spec: str = ""
    """The revision of the spec alone, where other causes made that another."""
    inputs: dict[str, str] = Field(default_factory=dict)
    """The baseline of the next pod."""
    before: tuple[str, ...] = ()
    """The revisions to which a revert goes back."""
    min_ready: Count | None = None
    """In seconds, where it isn't the policy's."""
    change: Change | None = None
    counted: bool = False
    """Its outcome counts for or against that change."""
    mends: Change | None = None
    """An earlier change that has failed here, and that the next pod keeps. If this restart is verified, so is that."""

    # How it has gone.
    replacement: str = ""
    """The UID of the pod that is being verified."""
    matched: bool = False
    """That pod had the revision."""
    strayed: bool = False
    """A pod came that doesn't have the change, so how that does says nothing about the change."""
    waiting_since: Moment | None = None
    first_ready: Moment | None = None
    ready_since: Moment | None = None
    crashes: int = 0
    faulted: bool = False
    """It has shown a fault and hasn't been ready since, or it has failed and hasn't been verified since."""
    must_last: bool = False
    """Its change has crashed here, or is tried again after a failure. So it must stay ready for ten minutes."""
    verified: bool = False
    """It has been verified, and hasn't failed since."""
    failure: Failure | None = None
    """The latest. It stays after a recovery, so that one restart raises one Warning."""
    tolerated: bool = False
    """Its change has done so well elsewhere that this failure needs no slot."""
    forgiven: bool = False
    """Someone has run `podmend release` on it."""

    def does_the_same_as(self, other: Self) -> bool:
        """Whatever their times."""
        return (self.pod, self.revision, self.remedy) == (other.pod, other.revision, other.remedy)

    @property
    def spec_revision(self) -> str:
        return self.spec or self.revision

    @property
    def removes(self) -> str:
        """The UID of the pod that it takes away, if any."""
        return "" if self.remedy is Remedy.RESIZE else self.pod

    @property
    def counts_for(self) -> Change | None:
        """The change that its outcome counts for, if any."""
        if self.strayed:
            return None
        return self.change if self.counted else self.mends


class Record(Stored):
    """A resource's latest restarts, oldest first. All but the last stay as they stood."""

    key = "podmend.dev/record"
    restarts: tuple[Restart, ...] = ()

    @property
    def latest(self) -> Restart:
        return self.restarts[-1] if self.restarts else Restart()

    def with_latest(self, restart: Restart) -> Self:
        return self.but(restarts=(*self.restarts[:-1], restart)) if self.restarts else self

    def without_latest(self) -> Self:
        return self.but(restarts=self.restarts[:-1])

    @property
    def past(self) -> Self:
        """Without a restart that hasn't touched its pod yet."""
        return self.without_latest() if self.latest.phase is Phase.STARTING else self

    def followed_by(self, restart: Restart) -> Self:
        """The one before stays whole, since it is the latest again if this one never begins."""
        if self.latest.phase is Phase.STARTING:  # It has written a spec and stopped there, so this takes its place.
            return self.with_latest(restart)
        older = (each.but(inputs={}, before=(), fields=each.fields[:10]) for each in self.restarts[:-1])
        return self.but(restarts=(*older, *self.restarts[-1:], restart)[-_REMEMBERED:])

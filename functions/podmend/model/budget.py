"""What the Lease `podmend-budget` holds. These are storage formats, like those in `stored.py`."""

from contextlib import suppress
from typing import Self

from pydantic import Field, ValidationError

from podmend.model.objects import Obj, annotations
from podmend.model.stored import LONG_AGO, Count, Frozen, Moment, Stage, Stored

PAUSED = "podmend.dev/paused"
"""Beside the lists, so that damage to them never lifts a pause. Any value pauses."""
PAUSED_IN = "paused.podmend.dev/"
"""Before a namespace's name, the same for that namespace. podmend sets both to the time."""


def namespace_of(ref: str) -> str:
    return ref.partition("/")[2].partition("/")[0]


class BudgetEntry(Frozen):
    """A slot, or a place among the waiters."""

    ref: str
    uid: str
    change: str = ""
    """The ID of the change that its restart counts for."""

    # Only a slot has the rest.
    pod: str = ""
    """The UID of the pod that its restart takes away."""
    number: Count = 0
    """That of the restart, in the resource's record."""
    at: Moment = LONG_AGO
    stage: Stage = Stage.UNDER_WAY

    @property
    def namespace(self) -> str:
        return namespace_of(self.ref)


class Tally(Frozen):
    """How the restarts of one change have gone. See `decide/progress/tally.py`."""

    fields: tuple[str, ...] = ()
    since: Moment = LONG_AGO
    last: Moment = LONG_AGO
    """When one of its restarts last began or ended."""
    verified: Count = 0
    failures: dict[str, str] = Field(default_factory=dict)
    """By its UID, each resource whose restart has failed."""
    streak: tuple[str, ...] = ()
    """The UIDs of up to three latest failures, with no verified restart since."""
    unproven: dict[str, str] = Field(default_factory=dict)
    """Until the first is verified: the resources whose restarts came to nothing, by the restart."""


class _Tallies(Stored):
    key = "podmend.dev/changes"
    changes: dict[str, Tally] = Field(default_factory=dict)


class Budget(Stored):
    """See `decide/progress/budget.py`. The tallies have an annotation of their own, in the same write."""

    key = "podmend.dev/budget"
    slots: tuple[BudgetEntry, ...] = ()
    waiters: tuple[BudgetEntry, ...] = ()
    changes: dict[str, Tally] = Field({}, exclude=True)

    @classmethod
    def found_on(cls, lease: Obj) -> Self | None:
        """None if it is missing or damaged."""
        notes = annotations(lease)
        with suppress(ValidationError):
            tallies = _Tallies.model_validate_json(notes.get(_Tallies.key, "{}"))
            return cls.model_validate_json(notes.get(cls.key, "")).but(changes=tallies.changes)
        return None

    def annotations(self) -> dict[str, str | None]:
        return {self.key: self.dump(), _Tallies.key: _Tallies(changes=self.changes).dump() if self.changes else None}

    def slot(self, uid: str) -> BudgetEntry | None:
        return next((entry for entry in self.slots if entry.uid == uid), None)

    def waiter(self, uid: str) -> BudgetEntry | None:
        return next((entry for entry in self.waiters if entry.uid == uid), None)

"""What podmend remembers on the cluster, each as JSON in one annotation.

These are storage formats: later releases must read them. Add fields with defaults; never rename or reuse one.
Anything that doesn't parse counts as absent, which leads to a fresh judgement.
"""

from contextlib import suppress
from typing import ClassVar, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from podmend.model.objects import Obj, annotations

MANAGER = "podmend"
DRIFT = "podmend.dev/drift"
READINESS = "podmend.dev/readiness"
MESSAGE = "podmend.dev/message"
OBSERVED_GENERATION = "podmend.dev/observed-generation"
TEMPLATE_HASH = "podmend.dev/template-hash"
TEMPLATE_FIELDS = "podmend.dev/template-fields"


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Stored(Frozen):
    key: ClassVar[str]

    @classmethod
    def read(cls, obj: Obj | None) -> Self:
        if obj and (text := annotations(obj).get(cls.key)):
            with suppress(ValidationError):
                return cls.model_validate_json(text)
        return cls()

    def dump(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


class Stamp(Stored):
    """On a pod: binds the template hash to this pod and to a generation of its resource."""

    key = "podmend.dev/stamp"
    pod: str = ""
    resource: str = ""
    generation: int = 0
    spec: str = ""
    """A digest of the spec as it is spelled, so that a settled resource needs no canonical form."""
    seal: str = ""
    """A digest of the other fields and of the two template annotations. It tells damage from drift."""


class Comparison(Stored):
    """On a pod: how it differed from one generation, so that the dry run isn't repeated."""

    key = "podmend.dev/comparison"
    pod: str = ""
    generation: int = 0
    hash: str = ""
    fields: tuple[str, ...] = ()
    doubt: str = ""
    seal: str = ""


class State(Stored):
    """On a resource: what its verdict rests on."""

    key = "podmend.dev/state"
    uid: str = ""
    drift: str = ""
    """With `readiness`, the two halves of the message, so that a target with one job keeps the other's half."""
    readiness: str = ""
    restart: Literal["", "waiting", "flying"] = ""
    """Tells an event that the budget or the resource's Lease needs a look."""
    attempt: str = ""
    was_ready: bool = False
    since: AwareDatetime | None = None
    """When the running deadline's clock started."""
    kueue: bool = False
    """Tells an event that the application's Workload needs a look."""


class Requeue(Stored):
    """On a SparkApplication or its Workload."""

    key = "podmend.dev/requeue"
    uid: str = ""
    spec: str = ""
    """The count holds for this digest of the spec: an edited application starts afresh."""
    count: int = 0
    until: AwareDatetime | None = None
    """Set exactly while podmend has the application stopped: the end of the backoff."""
    restore: bool | None = None
    """What `spec.suspend` was before."""


class Attempt(Frozen):
    """One eviction, recorded before it is made."""

    pod: str
    name: str
    hash: str
    fields: tuple[str, ...] = ()
    at: AwareDatetime
    grace: int = 0
    outcome: Literal["open", "matched", "closed"] = "open"


class History(Stored):
    """On a resource's Lease: the breaker's memory, oldest first."""

    key = "podmend.dev/restarts"
    attempts: tuple[Attempt, ...] = ()


class Claim(Frozen):
    ref: str
    uid: str
    pod: str = ""
    """For a slot, the UID of the pod whose eviction took it."""


class Budget(Stored):
    """On the Lease `podmend-budget`."""

    key = "podmend.dev/budget"
    MAX_WAITERS: ClassVar[int] = 200
    slots: tuple[Claim, ...] = ()
    waiters: tuple[Claim, ...] = ()

    def slot(self, uid: str) -> Claim | None:
        return next((claim for claim in self.slots if claim.uid == uid), None)

    def waits(self, uid: str) -> bool:
        return any(claim.uid == uid for claim in self.waiters)

    def full(self, limit: int | None) -> bool:
        return limit is not None and len(self.slots) >= limit

    def dequeued(self, *uids: str) -> Self:
        return self.but(waiters=tuple(claim for claim in self.waiters if claim.uid not in uids))

    def without(self, *uids: str) -> Self:
        return self.dequeued(*uids).but(slots=tuple(claim for claim in self.slots if claim.uid not in uids))

    def queued(self, claim: Claim) -> Self:
        if self.waits(claim.uid) or len(self.waiters) >= self.MAX_WAITERS:
            return self
        return self.but(waiters=(*self.waiters, claim.but(pod="")))


PAUSED = "podmend.dev/paused"
"""On the budget's Lease, beside the lists, so that damage to them never lifts a pause. Any value pauses."""


class Cursor(Stored):
    """On the Lease `podmend-sweep`: the last resource that a sweep reached before its time ran out."""

    key = "podmend.dev/cursor"
    after: str = ""

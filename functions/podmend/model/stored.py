"""What podmend remembers on the cluster, each as JSON in one annotation.

These are storage formats: later releases must read them. Add fields with defaults; never rename or reuse one.
Anything that doesn't parse counts as absent, which leads to a fresh judgement.

During an upgrade two releases run at once, and the older one rewrites the formats that it knows without the fields
that it doesn't. So new state goes into a new annotation.
"""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from podmend.model.objects import Obj, annotations, uid

MANAGER = "podmend"
MANAGED = {"app.kubernetes.io/managed-by": MANAGER}
"""The labels of podmend's Leases."""
DRIFT = "podmend.dev/drift"
READINESS = "podmend.dev/readiness"
MESSAGE = "podmend.dev/message"
OBSERVED_GENERATION = "podmend.dev/observed-generation"
TEMPLATE_HASH = "podmend.dev/template-hash"
TEMPLATE_FIELDS = "podmend.dev/template-fields"
RESTART_AT = "podmend.dev/restart-at"
STALE_SINCE = "podmend.dev/stale-since"

# Anyone who may edit a resource can forge its annotations, and no sum of these may overflow.
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
Moment = Annotated[AwareDatetime, Field(ge=_LONG_AGO, lt=datetime(3000, 1, 1, tzinfo=UTC))]
Count = Annotated[int, Field(ge=0, le=10**7)]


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


class Bound(Stored):
    """Counts only on the object that it was written for, and not on a copy, as from a backup."""

    uid: str = ""

    @classmethod
    def of(cls, obj: Obj) -> Self:
        found = cls.read(obj)
        return found if found.uid == uid(obj) else cls(uid=uid(obj))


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


class Supplement(Bound):
    """On a pod, beside its stamp: what hash `v1` leaves out."""

    key = "podmend.dev/supplement"
    generation: int = 0
    digests: dict[str, str] = {}
    """Of the fields that podmend doesn't know, by their paths."""
    sizes: dict[str, str] = {}
    """Digests of the sizes in the spec, by value."""
    note: str = ""
    """Why this generation's edit needed no restart, where that isn't plain."""
    seal: str = ""


class KnownDifference(Stored):
    """On a pod: how it differed from one generation, so that the dry run isn't repeated."""

    key = "podmend.dev/comparison"
    pod: str = ""
    generation: int = 0
    hash: str = ""
    fields: tuple[str, ...] = ()
    doubt: str = ""
    seal: str = ""


class Baseline(Bound):
    """On a pod: a digest of each input that it started with, besides its spec. See `decide/staleness/baseline.py`."""

    key = "podmend.dev/baseline"
    digests: dict[str, str] = {}
    early: tuple[str, ...] = ()
    """The inputs that were read before their containers started."""
    unsure: tuple[str, ...] = ()
    """Those that may have been others at the start."""
    cached: tuple[str, ...] = ()
    """Immutable objects that were made again for this pod, and whose old data its node may have kept."""
    images: dict[str, bool] = {}
    """By a digest of each image that was set on the live pod: whether admission makes that of the spec's."""


class State(Bound):
    """On a resource: what its verdict rests on."""

    key = "podmend.dev/state"
    drift: str = ""
    """With `readiness`, the two halves of the message, so that a target with one job keeps the other's half."""
    readiness: str = ""
    restart: Literal["", "waiting", "flying"] = ""
    """It waits for the budget, or its pod was evicted and the next hasn't come."""
    attempt: str = ""
    was_ready: bool = False
    since: Moment | None = None
    """When the running deadline's clock started."""
    kueue: bool = False
    """Tells an event that the application's Workload needs a look."""


class Since(Bound):
    """On a resource while it isn't up to date or isn't ready: when that began. See `decide/since.py`."""

    key = "podmend.dev/since"
    drift: Moment | None = None
    about: str = ""
    """What that clock is for: the UID of a stale pod, or else the drift's state."""
    reason: str = ""
    hold: str = ""
    """The words for that reason."""
    revision: str = ""
    commit: str = ""
    """The first commit that was synced while that revision was pending."""
    readiness: Moment | None = None


class Rollout(Bound):
    """On a resource, from `podmend rollout`: lets one revision through in report mode."""

    key = "podmend.dev/rollout"
    id: str = ""
    """A digest of all the resources and revisions in that rollout."""
    revision: str = ""
    min_ready: Count | None = None
    """In seconds."""


class Trouble(Bound):
    """On a resource that has had some: what podmend has warned of, and how fast executors die."""

    key = "podmend.dev/trouble"
    attempt: str = ""
    warned: tuple[str, ...] = ()
    executor: int = 0
    """The highest number that an executor has had."""
    deaths_until: Moment | None = None
    """Each death pushes this on, so it runs ahead of the clock while executors die fast."""


class Submission(Bound):
    """On a SparkApplication: which spec its submission was made from, and whether the operator owes an answer."""

    key = "podmend.dev/submission"
    generation: int = 0
    spec: dict[str, str] = {}
    """A digest of each field at that generation."""
    id: str = ""
    runs: dict[str, str] | None = None
    """The same for the spec that was submitted, if that is another."""
    known: bool = True
    """False where podmend didn't see which spec was submitted."""
    suspended: bool = False
    """It has been suspended since that submission."""
    edits: int = 0
    """How many edits the operator has yet to answer."""
    version: int = 0
    """A resourceVersion from before those edits."""
    standing: str = ""
    """While the application may not be written: a digest of its generation and state."""
    since: Moment | None = None
    """When that digest last changed."""


class Aside(Stored):
    """On the Lease `podmend-verdict-UID`: the annotations that may not be written to the resource yet."""

    key = "podmend.dev/verdict"
    base: str = ""
    """A digest of the resource's own annotations. Once those are written, these no longer count."""
    notes: dict[str, str | None] = {}

    @staticmethod
    def base_of(resource: Obj) -> str:
        own = [annotations(resource).get(key) for key in ON_RESOURCES]
        return hashlib.blake2b(ascii(own).encode(), digest_size=8).hexdigest()

    def notes_for(self, resource: Obj) -> dict[str, str | None]:
        counts = self.base == self.base_of(resource)
        return {key: text for key, text in self.notes.items() if counts and key in ON_RESOURCES}


class Requeue(Bound):
    """On a SparkApplication or its Workload."""

    key = "podmend.dev/requeue"
    spec: str = ""
    """The count holds for this digest of the spec: an edited application starts afresh."""
    count: Count = 0
    until: Moment | None = None
    """Set exactly while podmend has the application stopped: the end of the backoff."""
    restore: bool | None = None
    """What `spec.suspend` was before."""


class Attempt(Frozen):
    """One eviction, recorded before it is made."""

    pod: str
    name: str
    hash: str
    fields: tuple[str, ...] = ()
    at: Moment
    grace: Count = 0
    outcome: Literal["open", "matched", "closed"] = "open"


class Phase(StrEnum):
    WAITING = "Waiting"
    REPLACING = "Replacing"
    VERIFYING = "Verifying"
    DONE = "Done"
    FAILED = "Failed"
    RELEASED = "Released"
    ENDED = "Ended"


class Failure(StrEnum):
    CRASHED = "crashed"
    LATE = "late"
    NO_POD = "no-pod"
    OLD_POD_STAYS = "old-pod-stays"


class Cause(StrEnum):
    """Why a pod is stale."""

    SPEC = "spec"
    RESTART_ON = "restart-on"
    CONFIG = "config"
    REQUEST = "request"
    FAILURE = "failure"

    @property
    def from_git(self) -> bool:
        """Whether a commit can be behind it."""
        return self not in (Cause.REQUEST, Cause.FAILURE)


class Remedy(StrEnum):
    EVICT = "evict"
    RESIZE = "resize"
    RESUBMIT = "resubmit"


class Restart(Bound):
    """On a resource, from the start of a restart until its pod has proved itself. See `decide/progress/restart.py`."""

    key = "podmend.dev/progress"
    phase: Phase = Phase.ENDED
    pod: str = ""
    """The UID of the stale pod."""
    name: str = ""
    causes: tuple[Cause, ...] = (Cause.SPEC,)
    remedy: Remedy = Remedy.EVICT
    revision: str = ""
    spec: str = ""
    """The revision of the spec alone, where other causes made that another."""
    inputs: dict[str, str] = {}
    """The baseline of the next pod."""
    commit: str = ""
    note: str = ""
    """Why it is no resize, where the policy asks for one."""
    recreations: Count = 0
    """How many failed pods in a row have been replaced, with this one."""
    fields: tuple[str, ...] = ()
    exact: bool = False
    """The fields come from a stamp, so they are what was edited and nothing else."""
    at: Moment = _LONG_AGO
    grace: Count = 0
    before: tuple[str, ...] = ()
    """The revisions to which a revert goes back."""
    was_broken: bool = False
    """The resource was broken before podmend first restarted it."""
    replacement: str = ""
    """The UID of the pod that is being verified."""
    matched: bool = False
    """That pod had the revision."""
    waiting_since: Moment | None = None
    first_ready: Moment | None = None
    ready_since: Moment | None = None
    crashes: int = 0
    failure: Failure | None = None
    """The latest. It stays after a recovery, so that one restart raises one Warning."""

    @property
    def identity(self) -> tuple[str, str, Remedy, datetime]:
        """A pod can be resized several times, and then evicted."""
        return self.pod, self.revision, self.remedy, self.at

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


class Log(Stored):
    """On a resource's Lease: its latest restarts, oldest first, each as it last stood."""

    key = "podmend.dev/log"
    restarts: tuple[Restart, ...] = ()


class History(Stored):
    """On a resource's Lease: the breaker's memory, oldest first. It is read and written together with the log."""

    key = "podmend.dev/restarts"
    attempts: tuple[Attempt, ...] = ()
    log: tuple[Restart, ...] = Field((), exclude=True)

    @classmethod
    def read(cls, obj: Obj | None) -> Self:
        return super().read(obj).but(log=Log.read(obj).restarts)

    def annotations(self) -> dict[str, str | None]:
        return {
            self.key: self.dump() if self.attempts else None,
            Log.key: Log(restarts=self.log).dump() if self.log else None,
        }


class BudgetEntry(Frozen):
    ref: str
    uid: str
    pod: str = ""
    """For a slot, the UID of the pod whose eviction took it."""

    @property
    def namespace(self) -> str:
        return self.ref.partition("/")[2].partition("/")[0]


class Budget(Stored):
    """On the Lease `podmend-budget`. See `decide/progress/budget.py`."""

    key = "podmend.dev/budget"
    slots: tuple[BudgetEntry, ...] = ()
    waiters: tuple[BudgetEntry, ...] = ()

    def slot(self, uid: str) -> BudgetEntry | None:
        return next((claim for claim in self.slots if claim.uid == uid), None)

    def waits(self, uid: str) -> bool:
        return any(claim.uid == uid for claim in self.waiters)


PAUSED = "podmend.dev/paused"
"""On the budget's Lease, beside the lists, so that damage to them never lifts a pause. Any value pauses."""
PAUSED_IN = "paused.podmend.dev/"
"""Before a namespace's name, the same for that namespace. podmend sets both to the time."""
DIGEST_KEY = "podmend.dev/key"
"""On the Lease `podmend-key`: the random value with which the digests of Secrets are keyed."""


class Cursor(Stored):
    """On the Lease `podmend-sweep`: the last resource that a sweep reached before its time ran out."""

    key = "podmend.dev/cursor"
    after: str = ""


ON_RESOURCES = (
    DRIFT,
    READINESS,
    MESSAGE,
    OBSERVED_GENERATION,
    *(each.key for each in (State, Since, Restart, Trouble, Submission, Requeue)),
)
STAMPS = (TEMPLATE_HASH, TEMPLATE_FIELDS, Stamp.key, Supplement.key, KnownDifference.key)
ON_PODS = (*STAMPS, Baseline.key, RESTART_AT, STALE_SINCE)
WRITTEN = frozenset((*ON_RESOURCES, *ON_PODS))
"""Every annotation that podmend keeps on objects that aren't its own."""

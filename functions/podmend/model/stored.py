"""What podmend remembers on the cluster, each as JSON in one annotation.

These are storage formats: later releases must read them. Add fields with defaults; never rename or reuse one.
Anything that doesn't parse counts as absent, which leads to a fresh judgement.

A replica of an earlier release rewrites the formats that it knows without the fields that it doesn't. So what must
outlast the minute of an upgrade goes into a new annotation. `record.py` and `budget.py` have the formats on Leases.
"""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, ClassVar, Self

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
PROGRESS = "podmend.dev/progress"
"""podmend only removes it, once `earlier_formats.py` has read it."""

# Anyone who may edit a resource can forge its annotations, and no sum of these may overflow.
LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
Moment = Annotated[AwareDatetime, Field(ge=LONG_AGO, lt=datetime(3000, 1, 1, tzinfo=UTC))]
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


class Stage(StrEnum):
    """What a restart means to the budget."""

    NONE = ""
    UNDER_WAY = "under-way"
    FAULTY = "faulty"
    """It is under way, and its replacement has shown a fault."""
    FAILED = "failed"
    WATCHED = "watched"
    """It needs no slot, and hasn't ended yet."""


class State(Bound):
    """On a resource: what its verdict rests on."""

    key = "podmend.dev/state"
    drift: str = ""
    """With `readiness`, the two halves of the message, so that a target with one job keeps the other's half."""
    readiness: str = ""
    pod: str | None = None
    """The UID of the pod that the verdict on drift is about. It is empty where no pod ran."""
    restart: str = ""
    """`waiting` while it waits for its turn."""
    stage: Stage = Stage.NONE
    """With `number`, how far its latest restart was. They only tell whether the record needs a look."""
    number: Count = 0
    warned: Count = 0
    """The number of the latest restart whose failure has had its Warning."""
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
    other_reasons: tuple[str, ...] = ()
    revision: str = ""
    """The one that is pending."""
    change: str = ""
    commit: str = ""
    """The first commit that was synced while that revision was pending."""
    readiness: Moment | None = None


class Agreed(Bound):
    """On a claimed Sandbox: digests of what its template gave when the two last agreed. See `sandbox/templates.py`."""

    key = "podmend.dev/agreed"
    template: str = ""
    version: str = ""
    """Of the template alone, so it is the same for all of its Sandboxes."""
    claim: str = ""
    """Of the claim's pool and variables."""
    whole: str = ""
    parts: dict[str, str] = {}


class Rollout(Bound):
    """On a resource, from `podmend rollout`: lets one restart through in report mode."""

    key = "podmend.dev/rollout"
    revision: str = ""
    min_ready: Count | None = None
    """In seconds."""
    until: Moment | None = None
    """A rollout that is killed can't take its marks back, so they run out."""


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


class Stop(Bound):
    """On a SparkApplication or its Workload: how often, and why, podmend has stopped it."""

    key = "podmend.dev/stop"
    spec: str = ""
    """The count holds for this digest of the spec: an edited application starts afresh."""
    count: Count = 0
    until: Moment | None = None
    """Set exactly while podmend has the application stopped: the end of the backoff."""
    restore: bool | None = None
    """What `spec.suspend` was before."""
    cause: str = ""
    """The timeout that led to it. A resubmission has none."""
    spent: bool = False
    """No backoff ends it."""
    last: Moment | None = None
    """When it was last requeued."""

    def over(self) -> Self:
        return self.but(until=None, restore=None, cause="", spent=False, count=0 if self.spent else self.count)


class Cause(StrEnum):
    """Why a pod is stale."""

    SPEC = "spec"
    TEMPLATE = "template"
    RESTART_ON = "restart-on"
    CONFIG = "config"
    REQUEST = "request"
    FAILURE = "failure"

    @property
    def from_git(self) -> bool:
        """Whether a commit can be behind it."""
        return self not in (Cause.REQUEST, Cause.FAILURE)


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
    State.key,
    Since.key,
    PROGRESS,
    Trouble.key,
    Submission.key,
    Stop.key,
)
STAMPS = (TEMPLATE_HASH, TEMPLATE_FIELDS, Stamp.key, Supplement.key, KnownDifference.key)
ON_PODS = (*STAMPS, Baseline.key, Agreed.key, RESTART_AT, STALE_SINCE)
WRITTEN = frozenset((*ON_RESOURCES, *ON_PODS))
"""Every annotation that podmend keeps on objects that aren't its own."""

"""What podmend must know of an upstream kind. A new kind subclasses `Kind` or `Restartable`, and joins the registry.

Nothing outside this package asks which kind it has. Like the decisions, a kind does no I/O: it asks the observation.
"""

import builtins
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, ClassVar

from podmend.model.access import Deletion, Patchable, Resize, Right
from podmend.model.finding import Finding, Inspector
from podmend.model.objects import Obj, labels, terminating
from podmend.model.observation import Observation
from podmend.model.plan import Hold, Patch, Step
from podmend.model.policy import Policy
from podmend.model.purpose import Job
from podmend.model.reasons import Reason
from podmend.model.reference import ResourceType
from podmend.model.report import Drift, Effect
from podmend.model.shape import CONDITIONS, MAX_DEPTH, Shape, misfits, too_deep
from podmend.podspec.references import Use

UNRECORDED = "the check for a lost edit: there is no record of its submission"
"""Among a result's skipped checks, where an application may still run an earlier spec."""
SUBMITTED_SINCE = f"{UNRECORDED}, which came after the last write of its spec"


@dataclass(frozen=True)
class Pods:
    """The pods of the current attempt."""

    role: str
    """What users call the leader: driver, server or pod."""
    leader: Obj | None
    attempt: str
    executors: Sequence[Obj] = ()
    required: int = 0
    inactive: str = ""
    """Why nothing is expected to run."""
    failed: bool = False
    """It has failed, and its operator won't try again."""
    awaited: str = ""
    """What must happen before any pod counts."""
    retry: bool = False
    """This attempt follows one that failed, so it gets no new deadline."""
    failing: bool = False
    """Its operator says that this attempt has failed, or is about to run it again for no edit."""
    succeeded: bool = False
    """This attempt has ended well."""
    main: tuple[str, ...] = ()
    """The containers that do the work. A sidecar can keep a pod Running, and even Ready, after they have exited."""
    started: int = 0
    """How many executors this attempt has started, at least."""
    elastic: bool = False
    """It also starts and stops executors with its load."""

    @property
    def live(self) -> Obj | None:
        """The leader, unless it is on its way out."""
        return self.leader if self.leader and not terminating(self.leader) else None


@dataclass(frozen=True)
class Turnover:
    """What is known of the executors that have been replaced."""

    crashed: int = 0
    retired: int = 0
    rolled: float = 0
    """How many more are retired on purpose in a period, at most."""


@dataclass(frozen=True)
class Memory:
    """What is stored about a resource, for a kind whose resources can't always be written."""

    kept_aside: Mapping[str, str | None] = field(default_factory=dict)
    """Annotations that were kept aside, and that count in place of the resource's own."""
    own: Mapping[str, str | None] = field(default_factory=dict)
    """Annotations that the kind wants stored."""
    aside: Obj | None = None
    """While the resource must not be written: the Lease that takes its annotations. It may not exist yet."""


@dataclass(frozen=True)
class Extras:
    """What a kind's own jobs add to a plan."""

    steps: tuple[Step, ...] = ()
    message: str = ""
    """Joins the stored message."""
    remarks: tuple[str, ...] = ()
    """For the report only: they hold counts."""
    skipped: tuple[str, ...] = ()
    drift: Drift | None = None
    drift_message: str = ""
    reason: Reason | None = None
    """Why it isn't running."""
    stopped: bool = False
    """podmend has stopped it, and is the one to let it start again."""
    queued: bool = False
    """It is suspended until a queue admits it."""
    passing: bool = False
    """It is inactive only on its way to another state."""
    release: Patch | None = None
    """The write by which `podmend release` lets it start again."""
    state: Mapping[str, object] = field(default_factory=dict)
    """Changes to the stored `State`."""
    continues: bool = False
    """A step follows once the verdict is stored."""
    look_again: datetime | None = None


@dataclass(frozen=True)
class Resubmission:
    stop: Patch | Hold
    """The write that stops it for a moment, or why there is none."""
    stored_first: Mapping[str, object] = field(default_factory=dict)
    """Changes to the stored `State` without which nobody would let it start again."""


class Kind(ABC):
    name: ClassVar[str]
    """As in the `kinds` setting and the budget's lists."""
    short_names: ClassVar[tuple[str, ...]] = ()
    type: ClassVar[ResourceType]
    pod_label: ClassVar[str]
    """Every pod of this kind carries it."""
    single_pod: ClassVar[bool] = False
    """Its one pod is found by `pod_name`. Otherwise `pod_label` holds the resource's name."""
    shape: ClassVar[Shape]
    """The types of the fields that it reads, outside pod templates. A resource that doesn't fit is left alone."""
    outline: ClassVar[Mapping[str, builtins.type]] = {}
    """For manifests: the fields of the spec whose types must fit before `diff` can read it."""
    jobs: ClassVar[frozenset[Job]] = frozenset({Job.READINESS})
    writes: ClassVar[tuple[Patchable | Deletion | Resize, ...]]
    """All that podmend may write for it, besides Events, Leases and the evictions of a `Restartable`."""
    reads: ClassVar[tuple[Right, ...]] = ()
    """What it reads besides its resources and pods."""
    relatives: ClassVar[tuple[ResourceType, ...]] = ()
    """Types that create its resources, and pass on none of their annotations."""
    claim_type: ClassVar[ResourceType | None] = None
    """The one of those on which `busy` counts too."""
    set_by_others: ClassVar[tuple[str, ...]] = ()
    """Fields of the spec that controllers and people set on the live resource, and that a manifest seldom names."""
    immutable: ClassVar[tuple[str, ...]] = ()
    """Fields of the spec that its CRD lets nobody edit."""
    status_matters: ClassVar[bool] = True
    """False if no decision follows from a change of the resource's status."""
    always_writable: ClassVar[bool] = True
    """False if only `recall` can tell whether a write would get in its operator's way."""
    restarts_on_request: ClassVar[bool] = False
    """`podmend restart` applies to it."""
    health_check: ClassVar[bool] = True
    """Argo CD's health script for podmend covers it. `make generate` reads this."""

    @abstractmethod
    def pods(self, observed: Observation) -> Pods: ...

    def malformed(self, resource: Obj) -> str:
        """Why podmend can't read this resource."""
        for part in ("spec", "status"):
            if isinstance(resource.get(part), dict) and too_deep(resource[part]):
                return f"{part} is nested deeper than {MAX_DEPTH} levels"
        shapes = ({"spec": {}, "status": {"conditions": CONDITIONS}}, self.shape)
        return next((f"{path} has the wrong type" for shape in shapes for path in misfits(resource, shape)), "")

    def owner_of(self, pod: Obj) -> str | None:
        """The name of the resource that a pod claims to belong to. Only a hint."""
        return labels(pod).get(self.pod_label)

    def pod_name(self, resource: Obj) -> str | None:
        """The leader's name, where the resource alone tells it."""
        return None

    def executor_number(self, pod: Obj) -> int:
        return 0

    def required(self, resource: Obj) -> int:
        """How many ready executors it needs."""
        return 0

    def turnover(self, resource: Obj, pods: Pods, counted: int, period: timedelta) -> Turnover:
        """Of the executors that those above the number `counted` have replaced."""
        return Turnover()

    def tally(self, observed: Observation) -> int | None:
        """How many executors run by the operator's status, if that is current and complete enough to go by."""
        return None

    def needs_pods(self, observed: Observation) -> bool:
        """Whether one of its own jobs needs the list of pods, whatever readiness needs."""
        return False

    def recall(self, observed: Observation) -> Memory:
        return Memory()

    def extras(self, observed: Observation, memory: Memory, pods: Pods, timeout: str) -> Extras:
        """`timeout` says what it was waiting for, if a deadline has passed."""
        return Extras()

    def config(self, resource: Obj) -> list[Use]:
        """What its pods use of ConfigMaps and Secrets, apart from any that its operator writes."""
        return []

    def demands(self, resource: Obj, role: str) -> Obj | None:
        """A PodSpec in canonical form that asks no more of a quota than its pods of this role do."""
        return None

    def is_batch_job(self, resource: Obj) -> bool:
        """Whether a new submission would throw work away."""
        return False

    def resubmission(self, observed: Observation, memory: Memory, pods: Pods) -> Resubmission:
        """For a kind that restarts on request, and isn't a `Restartable`."""
        raise NotImplementedError

    def advice(self, resource: Obj, fields: Sequence[str]) -> str:
        """How the next edit of these fields could do without a restart."""
        return ""

    # For `diff` and `plan -f`.

    def effect(self, old: Obj, new: Obj, now: datetime) -> tuple[Effect, tuple[str, ...], str]:
        """What applying one manifest over the other does, the fields that cause it, and a word on it."""
        return "none", (), "" if old["spec"] == new["spec"] else "the running attempt keeps its spec"

    def unknown(self, manifest: Obj) -> Mapping[str, Any]:
        """The fields that podmend doesn't know, by path. Each is a typo, or newer than podmend."""
        return {}

    def warnings(self, manifest: Obj) -> dict[str, str]:
        """By the path of the field that each is about."""
        text = "is unknown to podmend, and is dropped unless the CRD is newer"
        return {path: f"{path} {text}" for path in self.unknown(manifest)}

    def defaulted(self, spec: Obj, live: Obj) -> Obj:
        """The spec with what the operator's webhook would add, as the live spec shows it."""
        return spec

    # For `doctor` and `cleanup`.

    def inspect(self, cluster: Inspector, resource: Obj, policy: Policy) -> Iterator[Finding]:
        """Traps in one resource."""
        return iter(())

    def inspect_operator(self, cluster: Inspector, namespace: str) -> Iterator[Finding]:
        return iter(())

    def pod_templates(self, resource: Obj) -> Iterator[tuple[str, Obj]]:
        """The path and the annotations of each part of the spec whose annotations go to pods."""
        return iter(())

    def why_not_writable(self, obj: Obj, now: datetime) -> str:
        """Why a command must not write this object just now."""
        return ""

    def resumption(self, obj: Obj) -> Obj | None:
        """The change of this object's spec that starts it again, if podmend has it stopped."""
        return None

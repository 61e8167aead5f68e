"""Why podmend is looking at a resource, and which of its jobs it does there."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from podmend.model.reasons import Nature, Reason, of_nature


class Purpose(Enum):
    EVENT = auto()
    """To act on an event. The operator's status may stand in for a long list of executors."""
    ACT = auto()
    """To act, for a sweep, a hook or a command."""
    RECORD = auto()
    """To store stamps, verdicts and how restarts have gone, and to start nothing."""
    RELEASE = auto()
    """The same, and to give up on restarts that have failed or can't get on."""
    RELEASE_UNREADY = auto()
    """The same, for every replacement that isn't ready."""
    PLAN = auto()
    """To say what it would do, with no write."""
    SHOW = auto()
    """To say how things stand, with no write, dry run or probe."""
    SHOW_STORED = auto()
    """The same, for a reader who can't read the installed policy, or the Namespace's."""

    @property
    def acts(self) -> bool:
        return self in (Purpose.EVENT, Purpose.ACT)

    @property
    def releases(self) -> bool:
        return self in (Purpose.RELEASE, Purpose.RELEASE_UNREADY)

    @property
    def only_looks(self) -> bool:
        return self in (Purpose.PLAN, Purpose.SHOW, Purpose.SHOW_STORED)

    @property
    def trusted(self) -> frozenset[Reason]:
        """A stored hold with one of these reasons is taken as it is, and not worked out again."""
        return _TRUSTED.get(self, frozenset())


_TRUSTED = {Purpose.SHOW: of_nature(Nature.CHECK, Nature.REFUSAL), Purpose.SHOW_STORED: frozenset(Reason)}


class Job(StrEnum):
    DRIFT = "drift"
    PRUNE = "prune"
    READINESS = "readiness"


Jobs = frozenset[Job]
ALL_JOBS = frozenset(Job)
RESTART_JOBS = ALL_JOBS - {Job.PRUNE}
"""Those that follow the restarts of some kind."""
JOBS_OF_TARGET = {
    "reconcile": ALL_JOBS,
    "on_commit": ALL_JOBS,
    "recreate_drifted": frozenset({Job.DRIFT}),
    "prune_executor_state": frozenset({Job.PRUNE}),
    "evaluate_readiness": frozenset({Job.READINESS}),
}


@dataclass(frozen=True)
class Work:
    """What a call does for one kind. It is false where that is nothing."""

    restarts: bool = True
    readiness: bool = True
    pruning: bool = True

    @classmethod
    def of(cls, call: Jobs, kind: Jobs) -> "Work":
        """The restarts of a kind that has no drift are part of its readiness."""
        jobs, restart_job = call & kind, Job.DRIFT if Job.DRIFT in kind else Job.READINESS
        return cls(restart_job in jobs, Job.READINESS in jobs, Job.PRUNE in jobs)

    def __bool__(self) -> bool:
        return self.restarts or self.readiness or self.pruning

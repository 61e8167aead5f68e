"""The jobs that only kubeflow's SparkApplication has: prune, orphans and requeue."""

from dataclasses import dataclass, field

from podmend.decide import orphans, prune, requeue
from podmend.decide.readiness import ReadinessOutcome
from podmend.kinds import spark_application
from podmend.kinds.kind import Crew
from podmend.model.decision import DeleteOrphan, Notice, Patch, Step
from podmend.model.objects import name, uid
from podmend.model.observation import Job, Observation
from podmend.model.policy import Mode
from podmend.model.reference import SPARK_APP, WORKLOAD


@dataclass
class Chores:
    steps: list[Step] = field(default_factory=list)
    message: str = ""
    """Joins the stored message."""
    remarks: list[str] = field(default_factory=list)
    """For the report only: they hold counts."""
    kueue: bool = False


def edit_may_be_pending(seen: Observation) -> bool:
    """The operator answers an edit with one status write that it never retries, and loses the edit if ours is first."""
    if seen.catch_up or not seen.verdict_is_behind:
        return False
    resubmitted = seen.state.attempt not in ("", spark_application.submission(seen.resource))
    return not resubmitted


def writable(seen: Observation) -> bool:
    return not spark_application.submitting(seen.resource) and not edit_may_be_pending(seen)


def _held(seen: Observation, mode: Mode | None) -> str:
    mode = mode or seen.policy.mode
    if seen.faults or mode != "enforce":
        return seen.faults[0] if seen.faults else f"the mode is {mode}"
    return "podmend is paused" if seen.budget().paused else ""


def decide(seen: Observation, crew: Crew, readiness: ReadinessOutcome | None) -> Chores:
    chores, app, policy = Chores(kueue=seen.state.kueue), seen.resource, seen.policy
    if Job.PRUNE in seen.jobs and seen.counted:
        doomed = prune.prunable(app, set(map(name, seen.pods)), policy.keep_executors)
        why = doomed and (_held(seen, policy.prune) or ("" if writable(seen) else "the operator is busy with it"))
        if why:
            chores.remarks.append(f"{len(doomed):,} entries of gone executors are not pruned: {why}")
        elif doomed:
            text = f"{len(doomed):,} entries of gone executors"
            body, notice = {"status": {"executorState": dict.fromkeys(doomed)}}, Notice("Pruned", f"removed {text}")
            chores.steps.append(
                Patch.of(SPARK_APP, app, body, notice, subresource="status", verb="prune", pausable=True)
            )
            chores.remarks.append(f"its status holds {text}")
    if readiness is None:
        return chores
    if found := orphans.orphans(seen):
        why = _held(seen, policy.orphans)
        chores.remarks.append(f"{len(found):,} executors have no driver" + (f", and are kept: {why}" if why else ""))
        chores.steps += [] if why else [DeleteOrphan(name(pod), uid(pod)) for pod in found]
    outcome = requeue.decide(seen, crew, readiness)
    chores.message, chores.kueue = outcome.message, chores.kueue or outcome.kueue
    if outcome.step and (writable(seen) or outcome.step.type is WORKLOAD):
        chores.steps.append(outcome.step)
    return chores

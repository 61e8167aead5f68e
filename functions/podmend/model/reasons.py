"""Every reason that a verdict can give, each in one row. The commands, the metrics and the manual read this table."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Literal, Self

DriftState = Literal["UpToDate", "Drifted", "Unknown", "Held", "Restarting", "Stuck"]


class Nature(Enum):
    WAIT = auto()
    """It soon ends by itself."""
    POLICY = auto()
    """A setting or a person says not now."""
    CHECK = auto()
    """A costly check says not now. `status` doesn't repeat that check, and goes by the stored verdict."""
    REFUSAL = auto()
    """A costly check says that no replacement would follow."""
    FAILURE = auto()
    """The restart has been made, and has gone wrong."""
    NOT_DUE = auto()
    """podmend has no restart to make, or can't tell whether it has."""


@dataclass(frozen=True)
class Row:
    state: DriftState | None
    """None for a reason that belongs to readiness."""
    nature: Nature
    meaning: str
    ending: str
    """What would end it. RESOURCE and NAMESPACE stand for the resource's own."""
    needs_attention: bool = True


class Reason(StrEnum):
    """Why a stale pod is still there, or a resource isn't ready."""

    row: Row

    def __new__(cls, word: str, *row: Row) -> Self:
        reason = str.__new__(cls, word)
        reason._value_, reason.row = word, row[0]
        return reason

    # fmt: off
    BACKOFF = "backoff", Row(
        "Held", Nature.POLICY,
        "Its pod has failed again, so the next replacement waits longer.",
        "Wait, or mend what makes the pod fail.")
    BATCH_JOB = "batch-job", Row(
        "Drifted", Nature.POLICY,
        "A SparkApplication is stale, but a new submission would throw its work away.",
        "It ends by itself, or run `podmend approve RESOURCE`.")
    BREAKER = "breaker", Row(
        "Stuck", Nature.CHECK,
        "Two replacements in a row still differed from the spec.",
        "Look at the operator and at admission, then run `podmend release RESOURCE`.")
    BUDGET = "budget", Row(
        "Held", Nature.WAIT,
        "The budget, or the namespace's share of it, is in use.",
        "It goes on when a slot is free. `podmend status` shows who holds them.")
    BUSY = "busy", Row(
        "Held", Nature.POLICY,
        "Someone has marked it as in use.",
        "It goes on once `podmend.dev/busy` is removed or has run out, or at `max-stale`.")
    CANARY = "canary", Row(
        "Held", Nature.WAIT,
        "Its change must first prove itself on the pods that have gone ahead.",
        "It goes on when one of those has been verified.")
    CHANGE_FAILED = "change-failed", Row(
        "Held", Nature.POLICY,
        "Its change has been stopped, since it has failed on other pods.",
        "Correct or revert the change. If those pods were only unlucky, run `podmend release` on them.")
    CLAIM = "claim", Row(
        "Held", Nature.CHECK,
        "Its SandboxClaim could delete the Sandbox and its volumes, or can't be read.",
        "Remove the claim's `ttlSecondsAfterFinished`. With no volume at stake, it is enough to raise it.")
    DISRUPTION_BUDGET = "disruption-budget", Row(
        "Held", Nature.CHECK,
        "A PodDisruptionBudget forbids the eviction.",
        "Enough of its pods must be ready. For an unready pod, set its `unhealthyPodEvictionPolicy` to `AlwaysAllow`.")
    EVIDENCE = "evidence", Row(
        "Unknown", Nature.NOT_DUE,
        "The pod may be stale: it differs with no edit to explain that, or something was written after its start.",
        "If it is stale indeed, run `podmend approve RESOURCE`.")
    FAILED = "failed", Row(
        "Stuck", Nature.FAILURE,
        "The replacement has failed, or five pods in a row have.",
        "Correct or revert the change, or give up on it with `podmend release RESOURCE`.")
    FINISHED = "finished", Row(
        None, Nature.NOT_DUE,
        "Its pod has finished its work.",
        "Nothing is to be done.", needs_attention=False)
    FLAPPING = "flapping", Row(
        "Held", Nature.CHECK,
        "It restarted three times in ten minutes. Each further restart waits twice as long, from 1 to 30 minutes.",
        "Wait.")
    FOLLOW_TEMPLATES = "follow-templates", Row(
        "Held", Nature.CHECK,
        "It is behind its SandboxTemplate, and podmend isn't allowed to write its spec.",
        "Set the chart's value `followTemplates` to true.")
    FOREIGN = "foreign", Row(
        "Unknown", Nature.NOT_DUE,
        "The resource doesn't own the pod of its name.",
        "Remove the pod that has its name.")
    INACTIVE = "inactive", Row(
        "Held", Nature.NOT_DUE,
        "It is suspended or has expired, or its pod has ended.",
        "Nothing is restarted while it doesn't run. `podmend restart RESOURCE` replaces a failed pod.")
    MALFORMED = "malformed", Row(
        "Stuck", Nature.REFUSAL,
        "A field has the wrong type, or is nested too deep.",
        "Correct the field.")
    MAX_RESTARTS = "max-restarts", Row(
        "Held", Nature.POLICY,
        "`max-restarts`, or the namespace's share of it, is 0.",
        "Raise that limit.")
    MISSING_CONFIG = "missing-config", Row(
        "Held", Nature.CHECK,
        "A ConfigMap, Secret, key or volume claim is missing that a new pod would need.",
        "Create what is missing.")
    MODE = "mode", Row(
        "Drifted", Nature.POLICY,
        "The mode is `report` or `off`, and nobody has let the restart through.",
        "Run `podmend rollout` to go in steps, or `podmend approve RESOURCE`.")
    NO_REPLACEMENT = "no-replacement", Row(
        "Stuck", Nature.FAILURE,
        "No new pod came within two minutes of the grace period, or within a shorter `ready-timeout`.",
        "Look at the operator's log.")
    NO_SERVICE = "no-service", Row(
        "Stuck", Nature.NOT_DUE,
        "Its Service is missing, or selects no pod for a cause that podmend can't repair.",
        "Correct the Service's selector, or delete it so that the operator makes it again.")
    NOT_IDLE = "not-idle", Row(
        "Held", Nature.CHECK,
        "Its idle probe doesn't say that it is idle.",
        "It goes on once the pod is idle, or at `max-stale`.")
    NOT_RESUBMITTED = "not-resubmitted", Row(
        "Drifted", Nature.WAIT,
        "A SparkApplication still runs an earlier spec. It is `Stuck` once its operator has lost the edit.",
        "If the operator has lost the edit, run `podmend restart RESOURCE`.")
    NOTICE = "notice", Row(
        "Held", Nature.WAIT,
        "The pod has been told the time of its restart, which hasn't come yet.",
        "It goes on at that time. A revert withdraws the notice.")
    OPERATOR_BUSY = "operator-busy", Row(
        "Held", Nature.WAIT,
        "The operator is at work on a SparkApplication, and a write could make it lose an edit.",
        "It goes on once the operator has answered, or after ten minutes.")
    PAUSED = "paused", Row(
        "Held", Nature.POLICY,
        "Someone has run `podmend pause`.",
        "Run `podmend resume -n NAMESPACE`, or `podmend resume` if the whole cluster is paused.")
    POLICY = "policy", Row(
        "Held", Nature.POLICY,
        "A setting can't be understood, or the settings can't be found.",
        "Correct that setting. `podmend doctor` lists the faults.")
    POOL = "pool", Row(
        "Held", Nature.NOT_DUE,
        "It is a member of a warm pool.",
        "Nothing: the pool replaces its members.")
    QUOTA = "quota", Row(
        "Stuck", Nature.REFUSAL,
        "The replacement wouldn't fit a ResourceQuota, so the old pod stays.",
        "Raise the quota, or ask for less.")
    RECOVERING = "recovering", Row(
        "UpToDate", Nature.WAIT,
        "The new pod is past `min-ready`, but it keeps a change that has failed here.",
        "Wait until it has been ready for ten minutes, or run `podmend release`.", needs_attention=False)
    REFUSED = "refused", Row(
        "Stuck", Nature.REFUSAL,
        "The API server would refuse the replacement or the eviction, so the old pod stays.",
        "Correct the spec, or what refuses it.")
    REQUEUED = "requeued", Row(
        None, Nature.WAIT,
        "podmend has suspended a SparkApplication, and will let it start again.",
        "It starts again after its backoff.")
    REQUEUES_SPENT = "requeues-spent", Row(
        "Stuck", Nature.FAILURE,
        "A SparkApplication has timed out `max-requeues` times, and podmend keeps it suspended.",
        "Edit its spec, or run `podmend release RESOURCE`.")
    RIGHTS = "rights", Row(
        "Held", Nature.CHECK,
        "podmend lacks a right that it needs before a restart.",
        "`podmend doctor --as` names the rule to add.")
    SERVICE = "service", Row(
        "Stuck", Nature.POLICY,
        "After a new `sparkVersion` its Service selects no pod, and the mode or a pause holds the repair.",
        "Run `podmend approve RESOURCE` or `podmend rollout`. The repair itself restarts nothing.")
    SET_BY_HAND = "set-by-hand", Row(
        "Held", Nature.NOT_DUE,
        "Its SandboxTemplate has changed a field that someone had also changed on this Sandbox.",
        "Give the Sandbox the template's value, or keep its own with `on-template-change: ignore`.")
    TEMPLATE = "template", Row(
        "Unknown", Nature.NOT_DUE,
        "podmend can't tell what its SandboxTemplate would give it: something is gone, or the claim no longer fits.",
        "Mend what the message names, make a new claim, or set `on-template-change: ignore`.")
    TERMINATING = "terminating", Row(
        "Stuck", Nature.FAILURE,
        "The old pod is a minute overdue. podmend never forces a pod.",
        "Look at the pod's node and finalizers.")
    UNBUILDABLE = "unbuildable", Row(
        "Stuck", Nature.REFUSAL,
        "The operator can't build a pod from the spec.",
        "Correct the spec.")
    UNCHECKED = "unchecked", Row(
        "Unknown", Nature.CHECK,
        "The pod matches the spec, but podmend couldn't check its Secrets, its ConfigMaps or its Service.",
        "Grant the right that the message names, for Secrets with `readSecrets`, or use `restart-on` instead.")
    UNREACHABLE = "unreachable", Row(
        "Held", Nature.CHECK,
        "The idle probe gets no answer from a ready pod, or one that it can't understand.",
        "Let podmend reach the pod's port, or wait for `max-stale`.")
    UNSUPPORTED = "unsupported", Row(
        "Drifted", Nature.NOT_DUE,
        "An application is stale, and podmend can't stop it: it is of Apache's kind, or its CRD has no `suspend`.",
        "Submit it again yourself.")
    VERIFYING = "verifying", Row(
        "UpToDate", Nature.WAIT,
        "The new pod is ready, but not yet for `min-ready`.",
        "Wait. Its slot is freed once it is verified.", needs_attention=False)
    VOLUME = "volume", Row(
        "Held", Nature.CHECK,
        "One of the pod's volume claims lasts only as long as the pod does. No approval overrides this.",
        "Save the data, or set the volume's reclaim policy to `Retain`. Then delete the pod yourself.")
    WINDOW = "window", Row(
        "Held", Nature.POLICY,
        "Restarts may begin only in a window of time, and that is closed.",
        "It goes on when the window opens. `podmend approve RESOURCE` restarts it now.")
    # fmt: on


def of_nature(*natures: Nature) -> frozenset[Reason]:
    return frozenset(reason for reason in Reason if reason.row.nature in natures)

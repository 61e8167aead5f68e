"""The gate that asks the pod itself whether it is in use."""

from podmend.decide.gates.candidate import StalePod
from podmend.decide.gates.in_use import until_overdue
from podmend.model.idle import AskIdle
from podmend.model.objects import dig, finished, is_ready
from podmend.model.plan import Hold
from podmend.model.reasons import Reason


def probe(stale: StalePod) -> Hold | None:
    """A pod that isn't ready and gives no answer serves no one."""
    probe = stale.observed.policy.idle_probe
    if not probe or stale.overdue or finished(stale.pod) or Reason.NOT_IDLE in stale.observed.trusted:
        return None
    pod, answer, why = stale.whole_pod, None, "the pod gives podmend no answer"
    if dig(pod, "spec", "hostNetwork"):
        why = "podmend asks no pod on the host's network"
    elif (address := dig(pod, "status", "podIP")) and probe == "spark":
        answer = stale.observed.ask(
            AskIdle(address, stale.comparison.kind.spark_ui_port(stale.observed.resource), None), None
        )
    elif address:
        port, _, path = probe[1:].partition("/")
        answer = stale.observed.ask(AskIdle(address, int(port), f"/{path}"), None)
    if answer is False:
        return until_overdue(
            stale, Reason.NOT_IDLE, "Spark is running a job" if probe == "spark" else "the pod isn't idle"
        )
    if answer is None and is_ready(pod):
        return until_overdue(stale, Reason.UNREACHABLE, f"idle-probe can't tell whether it is idle: {why}")
    return None

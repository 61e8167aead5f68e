"""The gates that protect whoever is using a pod: `busy`, the notice and the idle probe."""

from datetime import datetime

from podmend.decide import policy as policies
from podmend.decide.gates.candidate import Candidate, StalePod
from podmend.model.objects import annotations, dig, finished, format_time, is_ready, parse_time
from podmend.model.observation import AskIdle
from podmend.model.plan import Hold
from podmend.model.report import Reason
from podmend.model.stored import RESTART_AT


def _held(stale: Candidate, reason: Reason, text: str, until: datetime | None = None) -> Hold:
    """A hold that `max-stale` ends."""
    limit = stale.overdue_at
    text += f"; max-stale ends that at {format_time(limit)}" if limit and not (until and until <= limit) else ""
    return Hold("Held", reason, text, min(filter(None, (until, limit)), default=None))


def busy(stale: Candidate) -> Hold | None:
    if stale.overdue:
        return None
    observed = stale.observed
    names = frozenset[str]() if finished(stale.pod) else frozenset({"busy"}).difference(observed.policy.locked)
    on_pod, faults = policies.resolve(policies.from_annotations(annotations(stale.pod), names, "the pod's"))
    for whose, value in (("resource", observed.policy.busy), ("pod", on_pod.busy)):
        if value is True:
            return _held(stale, Reason.BUSY, f"the {whose} is marked busy")
        if value and value > observed.now:
            return _held(stale, Reason.BUSY, f"the {whose} is marked busy until {format_time(value)}", value)
    return _held(stale, Reason.POLICY, faults[0]) if faults else None


def notice(stale: Candidate) -> Hold | None:
    observed = stale.observed
    if not observed.policy.notice or finished(stale.pod):
        return None
    told, latest = parse_time(annotations(stale.pod).get(RESTART_AT)), observed.now + observed.policy.notice
    if told and told <= observed.now:
        return None
    at = format_time(min(told or latest, latest))
    untold = at if annotations(stale.pod).get(RESTART_AT) != at else None
    return Hold("Held", Reason.NOTICE, f"the pod has notice of its restart at {at}", parse_time(at), untold)


def idle(stale: StalePod) -> Hold | None:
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
        return _held(stale, Reason.NOT_IDLE, "Spark is running a job" if probe == "spark" else "the pod isn't idle")
    if answer is None and is_ready(pod):
        return _held(stale, Reason.UNREACHABLE, f"idle-probe can't tell whether it is idle: {why}")
    return None

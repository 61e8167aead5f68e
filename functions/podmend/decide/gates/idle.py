"""The gate that asks the pod itself whether it is in use."""

from podmend.decide.gates.candidate import StalePod
from podmend.decide.gates.in_use import until_overdue
from podmend.model.idle import AskIdle, Unclear
from podmend.model.objects import dig, finished, is_ready
from podmend.model.plan import Hold
from podmend.model.reasons import Reason


def probe(stale: StalePod) -> Hold | None:
    observed = stale.observed
    setting = observed.policy.idle_probe
    if not setting or finished(stale.pod) or Reason.NOT_IDLE in observed.trusted:
        return None
    if dig(stale.whole_pod, "spec", "hostNetwork"):
        return _silent(stale, "podmend asks no pod on the host's network")
    address = dig(stale.whole_pod, "status", "podIP")
    if not address:
        return _silent(stale, "the pod gives podmend no answer")
    question = _question(stale, setting, address)
    answer = observed.ask(question, None)
    if answer is None:
        advice = stale.comparison.kind.way_to_reach(observed.resource, stale.whole_pod, question.port)
        return _silent(stale, "; ".join(filter(None, ("the pod gives podmend no answer", advice))))
    if answer is True:
        return None
    return _spark_hold(stale, answer) if setting == "spark" else _path_hold(stale, answer)


def _question(stale: StalePod, setting: str, address: str) -> AskIdle:
    if setting == "spark":
        return AskIdle(address, stale.comparison.kind.spark_ui_port(stale.observed.resource), None)
    port, _, path = setting[1:].partition("/")
    return AskIdle(address, int(port), f"/{path}")


def _silent(stale: StalePod, why: str) -> Hold | None:
    """A pod that isn't ready and gives no answer serves no one."""
    return _cannot_tell(stale, why) if is_ready(stale.whole_pod) else None


def _cannot_tell(stale: StalePod, why: str) -> Hold:
    return until_overdue(stale, Reason.UNREACHABLE, f"idle-probe can't tell whether it is idle: {why}")


def _path_hold(stale: StalePod, answer: bool | Unclear) -> Hold:
    if isinstance(answer, Unclear):
        text = f"the idle probe gets the status {answer.status}, and only a 2xx means idle"
        return until_overdue(stale, Reason.NOT_IDLE, text)
    return until_overdue(stale, Reason.NOT_IDLE, "the pod isn't idle")


def _spark_hold(stale: StalePod, answer: bool | Unclear) -> Hold:
    if not isinstance(answer, Unclear):
        # One text for both, since it is stored and a streaming query's jobs come and go.
        return until_overdue(stale, Reason.NOT_IDLE, "Spark is running a job or a streaming query")
    if answer.status:
        return _cannot_tell(stale, f"Spark's UI answers with the status {answer.status}")
    return _cannot_tell(stale, "the answer on the port of Spark's UI is incomplete, or isn't Spark's")

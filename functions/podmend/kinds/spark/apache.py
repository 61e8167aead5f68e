"""The SparkApplication of Apache's operator. It rewrites its status from memory, so podmend only reports on it."""

from collections.abc import Iterator
from dataclasses import replace

from podmend.kinds.kind import Extras, Memory, Pods
from podmend.kinds.spark import apache_operator, config, facts
from podmend.kinds.spark.driven import APPLICATION_READS, Spark
from podmend.model.access import Patchable
from podmend.model.finding import Finding, Inspector
from podmend.model.objects import Obj, dig
from podmend.model.observation import Observation
from podmend.model.reference import POD, ResourceType
from podmend.model.shape import Shape
from podmend.podspec.references import Use

_OUTLINE = {"sparkConf": dict}
_FAILED = {
    "Failed",
    "SchedulingFailure",
    "DriverEvicted",
    "DriverStartTimedOut",
    "DriverReadyTimedOut",
    "ExecutorsStartTimedOut",
}
_SHAPE: Shape = {"spec": facts.SPEC, "status": {"currentAttemptSummary": {"attemptInfo": {"id": int}}}}
_TIDIED = {"ResourceReleased", "TerminatedWithoutReleaseResources"}
_OVER = {"Succeeded", *_TIDIED, *_FAILED}


def _state(app: Obj) -> str:
    """The operator ends in the same state after a success as after a failure, so the one before that counts."""
    state = str(dig(app, "status", "currentState", "currentStateSummary"))
    history = dig(app, "status", "stateTransitionHistory")
    if state not in _TIDIED or not isinstance(history, dict):
        return state
    numbers = sorted(history, key=lambda number: (len(number), number), reverse=True)
    earlier = (str(dig(history, number, "currentStateSummary")) for number in numbers)
    before = next((each for each in earlier if each not in _TIDIED), state)
    return before if before in _FAILED else state


class ApacheApplication(Spark):
    name = "apache-sparkapplication"
    type = ResourceType("spark.apache.org", ("v1",), "SparkApplication", "sparkapplications", custom=True)
    short_names = ("sparkapp", "sparkapps")
    pod_label = "spark.operator/spark-app-name"
    shape = _SHAPE
    outline = _OUTLINE
    writes = (Patchable(type), Patchable(POD))
    reads = APPLICATION_READS
    health_check = False

    def required(self, resource: Obj) -> int:
        """The operator's own threshold, where it is set. Its default of 0 means that it has none."""
        least = dig(resource, "spec", "applicationTolerations", "instanceConfig", "minExecutors")
        has_threshold = isinstance(least, int) and least > 0 and facts.has_executor_pods(resource)
        return least if has_threshold else super().required(resource)

    def pods(self, observed: Observation) -> Pods:
        attempt = dig(observed.resource, "status", "currentAttemptSummary", "attemptInfo", "id") or 0
        state = _state(observed.resource)
        pods = self.driven(observed, () if state == "ScheduledToRestart" else observed.pods, str(attempt))
        outcome = "failed" if state in _FAILED else "finished"
        ended = f"the application's attempt has {outcome}" if state in _OVER else ""
        return replace(
            pods, inactive=ended or facts.wound_down(observed, pods), failed=state in _FAILED, retry=bool(attempt)
        )

    def extras(self, observed: Observation, memory: Memory, pods: Pods, timeout: str) -> Extras:
        return Extras(passing=pods.inactive == facts.EXECUTORS_FINISHED)

    def config(self, resource: Obj) -> list[Use]:
        return config.of_apache(resource)

    def inspect_operator(self, cluster: Inspector, namespace: str) -> Iterator[Finding]:
        return apache_operator.audit(cluster, namespace)

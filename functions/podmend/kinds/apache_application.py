"""The SparkApplication of Apache's operator. It rewrites its status from memory, so only readiness applies."""

from podmend.kinds import spark
from podmend.kinds.kind import Crew, Kind
from podmend.model.objects import Obj, created, dig, owned_by, terminating
from podmend.model.observation import Observation

_OVER = {
    "Succeeded",
    "Failed",
    "SchedulingFailure",
    "DriverEvicted",
    "DriverStartTimedOut",
    "DriverReadyTimedOut",
    "ExecutorsStartTimedOut",
    "ResourceReleased",
    "TerminatedWithoutReleaseResources",
    "ScheduledToRestart",
}


class ApacheApplication(Kind):
    name = "apache-sparkapplication"
    pod_label = "spark.operator/spark-app-name"

    def required(self, resource: Obj) -> int:
        local = spark.conf(resource).get("spark.master", "").startswith("local")
        return 0 if local else spark.required_executors(resource)

    def crew(self, seen: Observation) -> Crew:
        app = seen.resource
        drivers = [pod for pod in spark.with_role(seen.pods, "driver") if owned_by(pod, app)]
        driver = max(drivers, key=lambda pod: (not terminating(pod), created(pod)), default=None)
        attempt = str(dig(app, "status", "currentAttemptSummary", "attemptInfo", "id") or 0)
        over = dig(app, "status", "currentState", "currentStateSummary") in _OVER
        inactive = "the application's attempt has finished" if over else ""
        return Crew("driver", driver, attempt, spark.executors_of(driver, seen.pods), self.required(app), inactive)

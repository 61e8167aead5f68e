"""What the kinds have in common whose pods are a Spark driver and its executors."""

from collections.abc import Sequence
from datetime import timedelta

from podmend.kinds.kind import Kind, Pods, Turnover
from podmend.kinds.spark import demands, facts, turnover
from podmend.model.access import Right
from podmend.model.objects import Obj, created, labels, name, owned_by, terminating
from podmend.model.observation import Observation
from podmend.model.reference import CONFIG_MAP, QUOTA, SECRET

APPLICATION_READS = (
    Right(CONFIG_MAP, ("get",), on_request=True),
    Right(SECRET, ("get",), when="readSecrets", on_request=True),
    Right(QUOTA, ("list",), optional=True),
)


class Spark(Kind):
    def required(self, resource: Obj) -> int:
        return facts.required_executors(resource)

    def demands(self, resource: Obj, role: str) -> Obj | None:
        return demands.pod_spec(resource, role)

    def executor_number(self, pod: Obj) -> int:
        return max(facts.executor_number(str(labels(pod).get("spark-exec-id"))), 0)

    def turnover(self, resource: Obj, pods: Pods, counted: int, period: timedelta) -> Turnover:
        return Turnover(*turnover.seen_to_end(pods, counted), turnover.rolled_in(period, resource))

    def led_by(self, observed: Observation, role: str, leader: Obj | None, attempt: str, pods: Sequence[Obj]) -> Pods:
        executors = facts.executors_of(leader, pods)
        return Pods(
            role,
            leader,
            attempt,
            executors,
            self.required(observed.resource),
            main=facts.CONTAINERS,
            started=max((facts.executor_number(name(pod)) for pod in executors), default=0),
            elastic=facts.is_elastic(observed.resource),
        )

    def driven(self, observed: Observation, pods: Sequence[Obj], attempt: str) -> Pods:
        """With the application's newest driver among these pods."""
        drivers = [pod for pod in facts.with_role(pods, "driver") if owned_by(pod, observed.resource)]
        driver = max(drivers, key=lambda pod: (not terminating(pod), created(pod)), default=None)
        return self.led_by(observed, "driver", driver, attempt, pods)

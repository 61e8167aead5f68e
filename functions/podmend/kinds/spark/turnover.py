"""Spark replaces executors that died, and also those that were retired on purpose. This tells the two apart.

Spark deletes an executor's pod moments after it ends, so most leave no trace but their successor's higher number.
"""

import re
from datetime import timedelta

from podmend.kinds.kind import Pods
from podmend.kinds.spark import facts
from podmend.model import endings
from podmend.model.objects import Obj, created, dig, exit_of, name, parse_time, terminating

_REPLACED_WITHIN = timedelta(seconds=20)
"""The driver looks for missing executors every second."""
_TIME = re.compile(r"([0-9]{1,12})(us|ms|s|m|min|h|d)?")
_MICROSECONDS = {"us": 1, "ms": 10**3, "s": 10**6, "m": 60 * 10**6, "min": 60 * 10**6}
_MICROSECONDS |= {"h": 3600 * 10**6, "d": 86400 * 10**6}


def rolled_in(period: timedelta, resource: Obj) -> float:
    """How many executors `ExecutorRollPlugin` retires in this time, at most."""
    conf = facts.conf(resource)
    plugins = conf.get("spark.plugins", "") + conf.get("spark.plugins.defaultList", "")
    # The plugin does nothing without decommissioning, which the image's own defaults may turn on.
    if "ExecutorRollPlugin" not in plugins or not facts.is_true(conf.get("spark.decommission.enabled", "true")):
        return 0
    interval = _TIME.fullmatch(conf.get("spark.kubernetes.executor.rollInterval", "").strip().lower())
    if not interval:
        return 0
    seconds = int(interval[1]) * _MICROSECONDS[interval[2] or "s"] // 10**6
    return period.total_seconds() / seconds if seconds else 0


def seen_to_end(pods: Pods, counted: int) -> tuple[int, int]:
    """How many executors show that they crashed, and how many that they were retired.

    Pods that have ended can stay, so only those count that an executor above the number `counted` may have replaced.
    """
    made = {facts.executor_number(name(pod)): created(pod) for pod in pods.executors}
    first_new = min(at for number, at in made.items() if number > counted)
    since = max([first_new - _REPLACED_WITHIN, *(at for number, at in made.items() if number <= counted)])
    crashed = retired = 0
    for pod in pods.executors:
        ended = exit_of(pod, pods.main)
        ended_at = parse_time(dig(ended, "finishedAt"))
        if ended_at and ended_at <= since:
            continue
        drained = terminating(pod) and endings.is_disrupted(pod)
        # An executor exits with 0 once it is decommissioned, or when its driver tells it to stop.
        if drained or (dig(ended, "exitCode") == 0 and dig(ended, "reason") != "OOMKilled"):
            retired += 1
        elif ended:
            crashed += 1
    return crashed, retired

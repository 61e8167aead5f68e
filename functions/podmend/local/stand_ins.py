"""Runs the stand-ins together."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product

from podmend.cluster.api import METADATA_LIST, Api
from podmend.local import (
    application_operator,
    connect_operator,
    kubelet,
    sandbox_claims,
    sandbox_operator,
    spark_driver,
)
from podmend.local.types import SANDBOX, SANDBOX_CLAIM, SPARK_APP, SPARK_CONNECT, WARM_POOL
from podmend.model.errors import Conflict, PodmendError
from podmend.model.reference import POD

StandIn = Callable[[Api, str], None]
ALL: tuple[StandIn, ...] = (
    sandbox_operator.step,
    sandbox_claims.step,
    connect_operator.step,
    application_operator.step,
    spark_driver.step,
    kubelet.step,
)


def step(api: Api, namespace: str, stand_ins: Sequence[StandIn] = ALL) -> None:
    for stand_in in stand_ins:
        with suppress(Conflict):
            stand_in(api, namespace)


class _Changes:
    """Tells which namespaces of the cluster need a step, so that idle ones cost little."""

    def __init__(self, api: Api) -> None:
        self._api, self._seen = api, set[tuple[str, ...]]()

    def namespaces(self) -> set[str]:
        """Those where an object has changed. Time moves things too, so once a second it is all that have any."""
        second, before = str(int(time.monotonic())), self._seen
        self._seen = {
            (each["metadata"]["namespace"], each["metadata"]["resourceVersion"], second)
            for type_ in (POD, SANDBOX, SANDBOX_CLAIM, WARM_POOL, SPARK_CONNECT, SPARK_APP)
            for each in self._api.find(type_, "", accept=METADATA_LIST)
        }
        return {namespace for namespace, *_ in before ^ self._seen}


@contextmanager
def running(api: Api, namespace: str = "", stand_ins: Sequence[StandIn] = ALL) -> Iterator[None]:
    """Without a namespace, they serve every one."""
    stop, changes = threading.Event(), _Changes(api)

    def loop() -> None:
        while not stop.wait(0.1):
            with suppress(PodmendError):
                for each, stand_in in product([namespace] if namespace else changes.namespaces(), stand_ins):
                    # Like the real controllers, they outlast a refused write or a resource that they can't read.
                    with suppress(PodmendError, LookupError, TypeError, ValueError):
                        stand_in(api, each)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()

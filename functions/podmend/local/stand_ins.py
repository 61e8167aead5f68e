"""Runs the stand-ins together."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from podmend.cluster.api import Api
from podmend.local import (
    application_operator,
    connect_operator,
    kubelet,
    sandbox_claims,
    sandbox_operator,
    spark_driver,
)
from podmend.model.errors import Conflict, PodmendError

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


@contextmanager
def running(api: Api, namespace: str, stand_ins: Sequence[StandIn] = ALL) -> Iterator[None]:
    stop = threading.Event()

    def loop() -> None:
        while not stop.wait(0.1):
            for stand_in in stand_ins:
                # Like the real controllers, they outlast a refused write or a resource that they can't read.
                with suppress(PodmendError, LookupError, TypeError, ValueError):
                    stand_in(api, namespace)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()

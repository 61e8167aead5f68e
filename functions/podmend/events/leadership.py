"""Lets one of several relays send, so that replicas don't each handle every event."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress

from podmend.cluster import lease
from podmend.cluster.api import Api
from podmend.model.errors import Conflict, PodmendError
from podmend.reconcile.run import log

_RENEW_SECONDS = lease.SECONDS / 3


class Leadership:
    """Handling an event twice is harmless, and missing one isn't. So a relay that can't tell who leads sends."""

    def __init__(self, api: Api, namespace: str, name: str) -> None:
        self._api, self._namespace, self._name = api, namespace, f"podmend-relay-{name}"
        self._identity, self._stopped = secrets.token_hex(8), threading.Event()
        self.leads = False

    def keep(self, on_taking_over: Callable[[], None]) -> None:
        while not self._stopped.is_set():
            led = self.leads
            try:
                self.leads = lease.lead(self._api, self._namespace, self._name, self._identity)
            except Conflict:
                self.leads = False
            except PodmendError as error:
                log("", error=str(error))
                self.leads = True
            if self.leads and not led:
                log("", message="leading")
                on_taking_over()
            self._stopped.wait(_RENEW_SECONDS)

    def resign(self) -> None:
        self._stopped.set()
        if self.leads:
            with suppress(PodmendError):
                lease.lead(self._api.within(2), self._namespace, self._name, self._identity, resign=True)

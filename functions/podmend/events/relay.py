"""Stands in for Knative's sources: watches the kinds and their pods, and sends their events and a ping to a sink.

Unlike those, it leaves out changes that can't matter, and sends a resource's event again at its next deadline.
"""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from podmend.cluster import watch
from podmend.cluster.api import Api
from podmend.events import look_again, sink
from podmend.events.backlog import Backlog, Entry
from podmend.events.leadership import Leadership
from podmend.events.parse import PING
from podmend.events.sieve import Sieve
from podmend.kinds.kind import Kind
from podmend.kinds.registry import KINDS, ref_of_pod
from podmend.model.errors import NotInstalled, PodmendError
from podmend.model.objects import Obj, name
from podmend.model.reference import POD, Ref, ResourceType
from podmend.reconcile.run import log

_VERBS = {"ADDED": "add", "MODIFIED": "update", "DELETED": "delete"}
_SENDERS, _TRIES = 4, 8
_BURST = 0.2
"""Changes that come within this many seconds, as when a pod starts or all watches do, go as one event."""


class Relay:
    def __init__(
        self,
        api: Api,
        url: str,
        sweep_seconds: float,
        leadership: Leadership | None = None,
        credentials: Mapping[str, str] = {},
    ) -> None:
        """With `sweep_seconds` 0 it sends no pings at all."""
        self._api, self._sweep_seconds, self._leadership = api, sweep_seconds, leadership
        self._backlog = Backlog()
        self._post = partial(sink.send, url, source="podmend-relay", credentials=credentials)

    def run(self, lists: list[tuple[Kind, str]]) -> None:
        """Never returns. It raises if one of its threads dies, so that the process ends and is started again."""
        jobs: list[Callable[[], None]] = [self._send] * _SENDERS
        for kind, namespace in lists:
            jobs.append(partial(self._follow, kind, kind.type, namespace, ""))
            jobs.append(partial(self._follow, kind, POD, namespace, kind.pod_label))
        if self._leadership:
            jobs.append(partial(self._leadership.keep, self._ping))
        died: SimpleQueue[Exception] = SimpleQueue()

        def work(job: Callable[[], None]) -> None:
            try:
                job()
            except Exception as error:
                died.put(error)

        for job in jobs:
            threading.Thread(target=work, args=[job], daemon=True).start()
        while True:
            with suppress(Empty):
                raise died.get(timeout=self._sweep_seconds or None)
            self._ping()

    def _ping(self) -> None:
        if self._sweep_seconds:
            self._backlog.put(None, Entry(not_before=time.monotonic() + _BURST))

    def _follow(self, kind: Kind, type_: ResourceType, namespace: str, selector: str) -> None:
        pause, sieve = 0.5, Sieve(status_matters=type_ == POD or kind.status_matters)
        while True:
            try:
                for change, obj in watch.changes(self._api, type_, namespace, selector):
                    if change == "START":
                        log("", message="watching", resource=type_.qualified, namespace=namespace, selector=selector)
                        self._ping()
                    elif sieve.matters(obj, deleted=change == "DELETED") and change != "LISTED":
                        pause = 0.5
                        self._note(kind, type_, change, obj)
            except NotInstalled:
                time.sleep(30)
            except PodmendError as error:
                log("", error=str(error))
                time.sleep(pause)
                pause = min(2 * pause, 10)

    def _note(self, kind: Kind, type_: ResourceType, change: str, obj: Obj) -> None:
        if type_ != POD:
            self._backlog.put(Ref(kind.name, obj["metadata"]["namespace"], name(obj)), Entry(_VERBS[change]))
        elif ref := ref_of_pod(obj):
            self._backlog.put(ref, Entry(not_before=time.monotonic() + _BURST))

    def _send(self) -> None:
        while True:
            ref, entry = self._backlog.take()
            if not self._leadership or self._leadership.leads:
                self._deliver(ref, entry)
            self._backlog.done(ref)

    def _deliver(self, ref: Ref | None, entry: Entry) -> None:
        if ref is None:
            status, headers = self._post(PING, {})
        else:
            type_ = KINDS[ref.kind].type
            data = {"apiVersion": type_.api_version(self._api.version(type_)), "kind": type_.kind}
            data |= {"namespace": ref.namespace, "name": ref.name}
            status, headers = self._post(f"dev.knative.apiserver.ref.{entry.verb}", data)
        for due, seconds in look_again.parse_header(headers.get(look_again.HEADER, "")).items():
            self._backlog.wake(due, time.monotonic() + seconds)
        if not 200 <= status < 300:
            # The same answers that Knative's Broker retries. What is given up on is the next sweep's.
            again = entry.tries < _TRIES and (status in (0, 404, 408, 409, 429) or status >= 500)
            answer = f"answered {status}" if status else "can't be reached"
            log("", error=f"the sink {answer}", resource=str(ref or "sweep"), retrying=again)
            if again:
                self._backlog.put(
                    ref, Entry(entry.verb, entry.tries + 1, time.monotonic() + min(0.25 * 2**entry.tries, 15))
                )

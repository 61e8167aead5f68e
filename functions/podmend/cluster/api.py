"""A thin JSON client. Every call has a deadline, and a write is never repeated."""

import copy
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Self
from urllib.parse import quote, urlencode

import urllib3

from podmend.cluster import machine, metrics
from podmend.cluster.answers import failure
from podmend.cluster.connect import Connection
from podmend.cluster.decode import decode
from podmend.cluster.shutdown import STOPPING
from podmend.cluster.throttle import Throttle
from podmend.model.errors import (
    Gone,
    MissingRight,
    NotInstalled,
    NotSent,
    Unavailable,
    Unreachable,
    by_disruption_budget,
)
from podmend.model.objects import Obj
from podmend.model.reference import ResourceType
from podmend.model.stored import MANAGER

PAGE = 500
_PAGE_BYTES = 4 * 1024 * 1024
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_JSON = "application/json"
_METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}


@dataclass(frozen=True)
class Call:
    verb: str
    type: ResourceType
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    query: Mapping[str, object] = field(default_factory=dict)
    body: object = None
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def resource(self) -> str:
        return f"{self.type.qualified}/{self.subresource}".rstrip("/")

    def path(self, version: str) -> str:
        scope = ("namespaces", self.namespace) if self.namespace else ()
        parts = (*scope, self.type.plural, self.name, self.subresource)
        query = urlencode({key: value for key, value in self.query.items() if value})
        return "/".join((_root(self.type, version), *(quote(part, safe="") for part in parts if part))) + (
            f"?{query}" if query else ""
        )


def _root(type_: ResourceType, version: str) -> str:
    return f"/apis/{type_.group}/{version}" if type_.group else f"/api/{version}"


class TooLong(Exception):
    pass


@dataclass
class _Learned:
    date: str = ""
    versions: dict[ResourceType, str] = field(default_factory=dict)


class Api:
    def __init__(self, connection: Connection, throttle: Throttle, timeout: float = 10, manager: str = MANAGER) -> None:
        self.connection, self.manager = connection, manager
        self.deadline, self._probing = math.inf, False
        self._throttle, self._timeout = throttle, timeout
        self._learned, self._finishing = _Learned(), False

    def within(self, seconds: float) -> Self:
        """The same client, which starts no call later than `seconds` from now."""
        bounded = copy.copy(self)
        bounded.deadline = machine.monotonic() + seconds
        return bounded

    def finishing(self) -> Self:
        """For the calls that must follow an act, such as releasing its Lease. They start even after SIGTERM."""
        other = self.within(self._timeout)
        other._finishing = True
        return other

    def probing(self) -> Self:
        """For calls that may well be refused. Those are no sign of a missing right, and raise no alert."""
        other = copy.copy(self)
        other._probing = True
        return other

    def acting_as(self, manager: str) -> Self:
        other = copy.copy(self)
        other.manager = manager
        return other

    @property
    def now(self) -> datetime:
        """The API server's time at its latest answer. A replica's own clock is never used."""
        if not self._learned.date:
            raise Unavailable("the API server's answers have no Date header")
        return parsedate_to_datetime(self._learned.date)

    def version(self, type_: ResourceType) -> str:
        """The version that last answered."""
        return self._learned.versions.get(type_, type_.versions[0])

    def get(self, type_: ResourceType, namespace: str, name: str) -> Obj | None:
        if name in ("", ".", "..") or "/" in name or "%" in name:
            return None  # No object can have such a name, and a URL would take it for a path.
        try:
            return self.call(Call("get", type_, namespace, name))
        except (Gone, NotInstalled):
            return None

    def listing(
        self, type_: ResourceType, namespace: str, selector: str = "", *, fields: str = "", accept: str = _JSON
    ) -> Iterator[Obj]:
        """One consistent listing, a page at a time. Where objects are large, pages hold fewer."""
        query: dict[str, object] = {"labelSelector": selector, "fieldSelector": fields}
        limit = PAGE
        while True:
            call = Call("list", type_, namespace, query=query | {"limit": limit}, headers={"Accept": accept})
            try:
                page = self.call(call, _PAGE_BYTES if limit > 1 else None)
            except TooLong:
                limit = max(limit // 4, 1)
                continue
            query["continue"] = page["metadata"].get("continue")
            yield page | {"items": page["items"] or []}
            if not query["continue"]:
                return

    def pages(
        self, type_: ResourceType, namespace: str, selector: str = "", *, fields: str = "", accept: str = _JSON
    ) -> Iterator[list[Obj]]:
        """The items of each page. A type that isn't installed has none."""
        with suppress(NotInstalled):
            yield from (
                page["items"] for page in self.listing(type_, namespace, selector, fields=fields, accept=accept)
            )

    def find(
        self, type_: ResourceType, namespace: str, selector: str = "", *, fields: str = "", accept: str = _JSON
    ) -> list[Obj]:
        return [item for page in self.pages(type_, namespace, selector, fields=fields, accept=accept) for item in page]

    def create(self, type_: ResourceType, namespace: str, body: Obj, *, dry_run: bool = False) -> Obj:
        return self.call(Call("create", type_, namespace, query=self._options(dry_run), body=body))

    def replace(self, type_: ResourceType, body: Obj) -> Obj:
        meta = body["metadata"]
        return self.call(
            Call("update", type_, meta.get("namespace", ""), meta["name"], query=self._options(False), body=body)
        )

    def patch(
        self, type_: ResourceType, namespace: str, name: str, body: Obj, subresource: str = "", *, dry_run: bool = False
    ) -> Obj:
        headers = {"Content-Type": "application/merge-patch+json"}
        return self.call(Call("patch", type_, namespace, name, subresource, self._options(dry_run), body, headers))

    def delete(self, type_: ResourceType, namespace: str, name: str, uid: str, **options: object) -> None:
        self.call(Call("delete", type_, namespace, name, body={"preconditions": {"uid": uid}, **options}))

    def _options(self, dry_run: bool) -> dict[str, object]:
        return {"fieldManager": self.manager, "dryRun": dry_run and "All"}

    def served(self, type_: ResourceType) -> list[str]:
        """Asks discovery, which needs no right."""
        found = []
        for version in type_.versions:
            answer = self.send("GET", _root(type_, version))
            if answer.status not in (200, 404):
                raise failure(answer.status, _body(answer), "discover", type_.qualified, "")
            if answer.status == 200 and any(each["name"] == type_.plural for each in answer.json()["resources"]):
                found.append(version)
        return found

    def call(self, call: Call, at_most: int | None = None) -> Obj:
        """Raises TooLong if the answer has more than `at_most` bytes."""
        body = _body(self.open(call, at_most=at_most))
        try:
            answer: Obj = decode(body)
        except ValueError as error:
            raise Unavailable(f"{self.connection.host} didn't answer with JSON") from error
        return answer

    def open(self, call: Call, stream_for: float = 0, at_most: int | None = None) -> urllib3.BaseHTTPResponse:
        for version in dict.fromkeys((self.version(call.type), *call.type.versions)):
            method, path = _METHODS.get(call.verb, "GET"), call.path(version)
            answer = self.send(method, path, call.body, call.headers, stream_for, at_most)
            if answer.status < 300:
                self._learned.versions[call.type] = version
                return answer
            error = failure(answer.status, _body(answer), call.verb, call.resource, call.namespace)
            if not isinstance(error, NotInstalled):
                break
        if isinstance(error, MissingRight):
            # RBAC answers before routing, so a type that isn't there looks forbidden.
            if call.type.custom and not self.served(call.type):
                raise NotInstalled(f"the API server doesn't serve {call.resource}")
            if self._probing:
                raise error
            metrics.MISSING_RIGHTS.labels(error.verb, error.resource, error.namespace).inc()
        elif isinstance(error, NotInstalled) and not call.type.custom and call.subresource != "resize":
            error = Unavailable(str(error))
        if type(error) in (Unavailable, MissingRight):
            metrics.API_ERRORS.labels(call.verb, answer.status).inc()
        raise error

    def send(
        self,
        method: str,
        path: str,
        body: object = None,
        headers: Mapping[str, str] = {},
        stream_for: float = 0,
        at_most: int | None = None,
    ) -> urllib3.BaseHTTPResponse:
        sent = {"Accept": _JSON, "Content-Type": _JSON, **headers}
        # A read may follow a 429 once the server's pause is over. A write needs a fresh decision.
        for _ in range(3 if method == "GET" else 1):
            with self._throttle.turn(min(self.deadline, machine.monotonic() + self._timeout)):
                if STOPPING.is_set() and not self._finishing:
                    raise NotSent("podmend is shutting down")
                answer = self._exchange(method, path, body, sent, stream_for, at_most)
            if answer.status != 429 or by_disruption_budget(_body(answer).decode(errors="replace")):
                break
            pause = answer.headers.get("Retry-After", "")
            self._throttle.back_off(min(int(pause), 60) if pause.isdecimal() else 1)
        self._learned.date = answer.headers.get("Date", self._learned.date)
        return answer

    def _exchange(
        self, method: str, path: str, body: object, headers: dict[str, str], stream_for: float, at_most: int | None
    ) -> urllib3.BaseHTTPResponse:
        try:
            answer = self.connection.request(method, path, body, headers, (self._timeout, stream_for or self._timeout))
            if stream_for:
                return answer
            data = answer.read(at_most and at_most + 1)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            metrics.API_ERRORS.labels(method.lower(), "unreachable").inc()
            cause = str(error.__cause__ or error).rpartition("] ")[2]
            raise Unreachable(f"can't reach the API server at {self.connection.host}: {cause}") from error
        if at_most and len(data) > at_most:
            answer.close()
            answer.release_conn()
            raise TooLong
        return urllib3.HTTPResponse(data, answer.headers, answer.status)


def _body(answer: urllib3.BaseHTTPResponse) -> bytes:
    return answer.data or b""  # urllib3 gives None for an empty one.

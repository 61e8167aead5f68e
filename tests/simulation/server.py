"""The HTTP face of the API server in memory. `tests/cluster/test_api_contract.py` holds it to the real one."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import format_datetime
from urllib.parse import parse_qsl, unquote

import urllib3

from podmend.cluster.api import Api
from podmend.cluster.throttle import Throttle
from podmend.model.objects import Obj, name
from tests.simulation import fields
from tests.simulation.store import TYPES, Refusal, Store


@dataclass
class Request:
    method: str
    group: str
    version: str
    namespace: str
    plural: str
    name: str
    part: str
    """The subresource."""
    query: dict[str, str]
    body: Obj

    @classmethod
    def parse(cls, method: str, path: str, body: object) -> "Request":
        path, _, query = path.partition("?")
        root, *parts = map(unquote, path.strip("/").split("/"))
        group = parts.pop(0) if root == "apis" else ""
        version, namespace = parts.pop(0), ""
        if len(parts) > 2 and parts[0] == "namespaces":
            _, namespace, *parts = parts
        plural, called, part = (*parts, "", "", "")[:3]
        sent = json.loads(json.dumps(body)) if body else {}
        return cls(method, group, version, namespace, plural, called, part, dict(parse_qsl(query)), sent)

    @property
    def writes(self) -> bool:
        return self.method != "GET" and "dryRun" not in self.query and self.plural != "selfsubjectaccessreviews"

    def __str__(self) -> str:
        target = "/".join(filter(None, (self.plural or self.group, self.namespace, self.name, self.part)))
        return f"{self.method} {target}" + (" (dry run)" if "dryRun" in self.query else "")


class Connection:
    """Stands in for `podmend.cluster.connect.Connection`. It has no socket."""

    host, context, namespace, impersonation = "memory", "simulation", "default", ()

    def __init__(self, exchange: Callable[[Request], urllib3.HTTPResponse]) -> None:
        self._exchange = exchange

    def request(self, method: str, path: str, body: object, *_: object) -> urllib3.HTTPResponse:
        return self._exchange(Request.parse(method, path, body))


class _Reply:
    """As much of an unread answer as the client uses. urllib3's own would take a tenth of a run's time."""

    def __init__(self, status: int, data: bytes, headers: dict[str, str]) -> None:
        self.status, self.data, self.headers = status, data, urllib3.HTTPHeaderDict(headers)

    def read(self, at_most: int | None = None) -> bytes:
        return self.data[:at_most]

    def close(self) -> None:
        pass

    release_conn = close


def reply(store: Store, code: int, body: Obj, headers: dict[str, str] | None = None) -> _Reply:
    date = format_datetime(store.clock.date, usegmt=True)
    return _Reply(code, _encoded(store, body), {"Date": date} | (headers or {}))


def _encoded(store: Store, body: Obj) -> bytes:
    """Most answers repeat an object, so the text of its latest is kept."""
    if "items" in body:
        head = json.dumps(body | {"items": []}).encode().removesuffix(b"]}")
        return head + b",".join(_encoded(store, each) for each in body["items"]) + b"]}"
    if "metadata" not in body:
        return json.dumps(body).encode()
    key = (body["metadata"]["uid"], "kind" in body)
    kept, text = store.texts.get(key, ({}, b""))
    if kept != body:
        text = json.dumps(body).encode()
        store.texts[key] = (body, text)
    return text


def client(store: Store, manager: str = "kubectl") -> Api:
    """One whose requests are answered at once, and never fail by chance."""
    connection = Connection(lambda request: reply(store, *answer(store, request)))
    return Api(connection, Throttle(1e9, 16), manager=manager)


def answer(store: Store, request: Request) -> tuple[int, Obj]:
    try:
        return 201 if request.method == "POST" else 200, _route(store, request)
    except Refusal as refusal:
        return refusal.code, refusal.status


def _route(store: Store, request: Request) -> Obj:
    plural, namespace, called, body = request.plural, request.namespace, request.name, request.body
    served = [key for key, each in TYPES.items() if (each.group, each.versions[0]) == (request.group, request.version)]
    if served and not plural:
        return {"resources": [{"name": each} for each in served]}
    if plural not in served:
        raise Refusal(404, "NotFound", "the server could not find the requested resource")
    manager, dry_run = request.query.get("fieldManager", "podmend"), "dryRun" in request.query
    match request.method, request.part:
        case "GET", "" if "watch" not in request.query:
            return store.need(plural, namespace, called) if called else _page(store, request)
        case "POST", "" if plural == "selfsubjectaccessreviews":
            return {"status": {"allowed": True}}
        case "POST", "":
            return store.create(plural, namespace, body, manager, dry_run)
        case "POST", "eviction":
            store.evict(namespace, called, {"dryRun": dry_run} | body.get("deleteOptions", {}))
            return {"kind": "Status", "status": "Success"}
        case "PUT", "" | "status" if not dry_run:
            return store.replace(plural, namespace, body, manager, request.part)
        case "PATCH", "" | "status" | "resize":
            return store.patch(plural, namespace, called, body, manager, request.part, dry_run)
        case "DELETE", "":
            return store.delete(plural, namespace, called, body)
    raise NotImplementedError(f"the API in memory doesn't serve {request}")


def _page(store: Store, request: Request) -> Obj:
    """Unlike the real server's, later pages show the objects as they are by then."""
    query, type_ = request.query, TYPES[request.plural]
    after = tuple(query.get("continue", "").split("/"))

    def place(obj: Obj) -> tuple[str, str]:
        return obj["metadata"].get("namespace", ""), name(obj)

    items = [
        each
        for each in store.list(request.plural, request.namespace)
        if place(each) > after and fields.selected(each, query.get("labelSelector", ""), query.get("fieldSelector", ""))
    ]
    limit, meta = int(query.get("limit", len(items))), {"resourceVersion": str(store.version)}
    if len(items) > limit:
        meta["continue"] = "/".join(place(items[limit - 1]))
    items = items[:limit]
    if not type_.custom:
        items = [{key: value for key, value in each.items() if key not in ("apiVersion", "kind")} for each in items]
    return {"apiVersion": type_.api_version(), "kind": f"{type_.kind}List", "metadata": meta, "items": items}

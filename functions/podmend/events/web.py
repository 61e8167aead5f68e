"""HTTP in, HTTP out. Knative's Broker retries anything but an empty 2xx, so success has no body unless asked."""

import base64
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO

import flask
from flask import Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from podmend.cluster import metrics
from podmend.cluster.settings import Cluster
from podmend.events import look_again, wakes
from podmend.events.body import TooLarge, read_event
from podmend.events.callers import Caller, identify
from podmend.events.dispatch import dispatch
from podmend.events.parse import KNOWN_TYPES, Commit, Event, Wake
from podmend.model.errors import BadInput, PodmendError, Unavailable
from podmend.model.purpose import ALL_JOBS, JOBS_OF_TARGET
from podmend.model.text import printable
from podmend.reconcile.run import EVENT_SECONDS, Outcome, log


def keep_body_unread() -> None:
    """After each request, even one that it answers itself, the framework reads the whole body into memory."""
    flask.request.get_data = lambda *_, **__: b""  # type: ignore[method-assign,assignment]


def answer(cluster: Cluster, request: Request, target: str) -> Response:
    if request.method in ("GET", "HEAD") and request.path == "/healthz":
        return Response("ok\n", mimetype="text/plain")
    caller = identify(cluster.given, request.headers.get("Authorization", ""))
    if request.method in ("GET", "HEAD") and request.path == "/metrics":
        if caller is not Caller.TRUSTED:
            return Response("the metrics need the token\n", 401, {"WWW-Authenticate": "Bearer"}, mimetype="text/plain")
        return Response(generate_latest(metrics.REGISTRY), content_type=CONTENT_TYPE_LATEST)
    if request.method == "POST" and request.path == "/dead-letter":
        # The Broker has given up on this event. The next sweep does its work.
        metrics.DEAD_LETTERS.inc()
        log(request.headers.get("ce-id", "")[:200], error=f"the Broker gave up on this event: {_last_answer(request)}")
        return Response(status=204)
    started = time.monotonic()
    type_, response = _handle(cluster, request, target, caller)
    metrics.EVENTS.labels(type_, response.status_code).inc()
    metrics.DURATION.labels(type_).observe(time.monotonic() - started)
    return response


def _last_answer(request: Request) -> str:
    """Knative passes on the status of its last try, and that answer's body in base64."""
    code, data = (request.headers.get(f"ce-knativeerror{part}", "") for part in ("code", "data"))
    with suppress(ValueError):
        data = base64.b64decode(data, validate=True).decode()
    return printable(f"{code[:10]} {data[:500]}".strip() or "it gave no cause")


def _handle(cluster: Cluster, request: Request, target: str, caller: Caller) -> tuple[str, Response]:
    try:
        if request.method != "POST":
            raise BadInput("send a CloudEvent with POST, or GET /healthz or /metrics")
        event = read_event(dict(request.headers), request.stream, request.content_length)
    except TooLarge as error:
        return "invalid", _too_large(str(error), request.stream)
    except BadInput as error:
        log(request.headers.get("ce-id", "")[:200], error=str(error))
        return "invalid", _json({"errors": [str(error)]}, 400)
    if isinstance(event.subject, Wake) and wakes.is_first_delivery(event.subject, time.time()):
        return event.type, Response(status=429)
    if caller is not Caller.TRUSTED:
        event = _without_commit(event)
    outcome = Outcome()
    try:
        if target != "on_commit" or isinstance(event.subject, Commit):
            if event.subject:
                cluster.find_installation(cluster.api.within(EVENT_SECONDS))
                cluster.check_home()
            outcome = dispatch(cluster, JOBS_OF_TARGET.get(target, ALL_JOBS), event)
    except Exception as error:  # The text of an unforeseen error could quote a spec.
        known = error if isinstance(error, PodmendError) else Unavailable(f"internal error: {type(error).__name__}")
        outcome.errors.append(known)
        log(event.id, error=str(known))
    response = _response(outcome, caller, wants_report="application/json" in request.headers.get("Accept", ""))
    if outcome.look_again and caller is not Caller.STRANGER:
        response.headers[look_again.HEADER] = look_again.format_header(outcome.look_again)
    return event.type if event.type in KNOWN_TYPES else "other", response


def _without_commit(event: Event) -> Event:
    """A commit is stored and shown as a fact. All else in an event only makes podmend look."""
    if not (isinstance(event.subject, Commit) and event.subject.revision):
        return event
    log(event.id, warning="the event's revision is left out, since it came without the token")
    return replace(event, subject=event.subject.but(revision=""))


def _response(outcome: Outcome, caller: Caller, wants_report: bool) -> Response:
    status = 403 if outcome.forbidden else 503 if outcome.errors else 200
    if caller is not Caller.TRUSTED:
        # A missing right shows only for a resource that exists, and no retry would help.
        return _json({"errors": ["podmend's log has the cause"]}, status) if status == 503 else Response(status=204)
    if wants_report:
        return _json(outcome.report().as_json(), status)
    if outcome.errors:
        return _json({"errors": list(dict.fromkeys(map(str, outcome.errors)))[:20]}, status)
    return Response(status=204)


def _too_large(why: str, stream: IO[bytes]) -> Response:
    text = json.dumps({"errors": [why]}).encode()

    def answer_then_drain() -> Iterator[bytes]:
        yield text
        # A client that is still sending would lose the answer to a reset.
        with suppress(Exception):
            for _ in range(2048):
                if not stream.read(1 << 15):
                    break

    return Response(answer_then_drain(), 413, {"Content-Length": str(len(text))}, mimetype="application/json")


def _json(body: object, status: int) -> Response:
    return Response(json.dumps(body) + "\n", status, mimetype="application/json")

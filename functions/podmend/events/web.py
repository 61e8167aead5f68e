"""HTTP in, HTTP out. Knative's Broker retries anything but an empty 2xx, so success has no body unless asked."""

import io
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from flask import Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from podmend.cluster import metrics
from podmend.cluster.settings import Cluster
from podmend.events import wake
from podmend.events.dispatch import dispatch
from podmend.events.parse import KNOWN_TYPES, Commit, parse
from podmend.model.errors import BadInput, PodmendError, Unavailable
from podmend.model.observation import ALL_JOBS, Job
from podmend.reconcile.run import Outcome, log

MAX_BODY = 8 * 1024 * 1024
_JOBS = {
    "recreate_drifted": frozenset({Job.DRIFT}),
    "prune_executor_state": frozenset({Job.PRUNE}),
    "evaluate_readiness": frozenset({Job.READINESS}),
}


def answer(cluster: Cluster, request: Request, target: str) -> Response:
    if request.method in ("GET", "HEAD") and request.path == "/healthz":
        return Response("ok\n", mimetype="text/plain")
    if request.method in ("GET", "HEAD") and request.path == "/metrics":
        return Response(generate_latest(metrics.REGISTRY), content_type=CONTENT_TYPE_LATEST)
    if request.method == "POST" and request.path == "/dead-letter":
        # The Broker has given up on this event. The next sweep does its work.
        request.stream = io.BytesIO()
        metrics.DEAD_LETTERS.inc()
        log(request.headers.get("ce-id", "")[:200], error="the Broker gave up on this event")
        return Response(status=204)
    started = time.monotonic()
    type_, response = _handle(cluster, request, target)
    metrics.EVENTS.labels(type_, response.status_code).inc()
    metrics.DURATION.labels(type_).observe(time.monotonic() - started)
    return response


def _handle(cluster: Cluster, request: Request, target: str) -> tuple[str, Response]:
    stream = request.stream
    # The framework reads what is left of the body after each request, however large it is.
    request.stream = io.BytesIO()
    try:
        if (body := _read(stream, request.content_length)) is None:
            return "invalid", _too_large(stream)
        if request.method != "POST":
            raise BadInput("send a CloudEvent with POST, or GET /healthz or /metrics")
        event = parse(dict(request.headers), body)
    except BadInput as error:
        log(request.headers.get("ce-id", "")[:200], error=str(error))
        return "invalid", _json({"errors": [str(error)]}, 400)
    outcome = Outcome()
    try:
        if target != "on_commit" or isinstance(event.subject, Commit):
            outcome = dispatch(cluster, _JOBS.get(target, ALL_JOBS), event)
    except Exception as error:  # The text of an unforeseen error could quote a spec.
        known = error if isinstance(error, PodmendError) else Unavailable(f"internal error: {type(error).__name__}")
        outcome.errors.append(known)
        log(event.id, error=str(known))
    response = _response(outcome, wants_report="application/json" in request.headers.get("Accept", ""))
    if outcome.look_again:
        response.headers[wake.HEADER] = wake.format_header(outcome.look_again)
    return event.type if event.type in KNOWN_TYPES else "other", response


def _response(outcome: Outcome, wants_report: bool) -> Response:
    status = 403 if outcome.forbidden else 503 if outcome.errors else 200
    if wants_report:
        return _json(outcome.report().as_json(), status)
    if outcome.errors:
        return _json({"errors": list(dict.fromkeys(map(str, outcome.errors)))[:20]}, status)
    return Response(status=204)


def _read(stream: IO[bytes], length: int | None) -> bytes | None:
    if (length or 0) > MAX_BODY:
        return None
    body = bytearray()
    try:
        while len(body) <= MAX_BODY and (chunk := stream.read(1 << 16)):
            body += chunk
    except Exception as error:  # Each WSGI server has its own errors for this.
        raise BadInput("the request's body broke off") from error
    return bytes(body) if len(body) <= MAX_BODY else None


def _too_large(stream: IO[bytes]) -> Response:
    text = json.dumps({"errors": ["the body is larger than 8 MiB"]}).encode()

    def answer_then_drain() -> Iterator[bytes]:
        yield text
        # A client that is still sending would lose the answer to a reset.
        with suppress(Exception):
            for _ in range(64):
                if not stream.read(1 << 20):
                    break

    return Response(answer_then_drain(), 413, {"Content-Length": str(len(text))}, mimetype="application/json")


def _json(body: object, status: int) -> Response:
    return Response(json.dumps(body) + "\n", status, mimetype="application/json")

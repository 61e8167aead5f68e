"""Turns the API server's failures into errors that are safe to show: its messages can quote a spec's values."""

import json
import re

from podmend.model.errors import (
    BadInput,
    Conflict,
    Gone,
    MissingRight,
    NotInstalled,
    PodmendError,
    Refused,
    Unavailable,
    by_disruption_budget,
)
from podmend.model.objects import Obj, dig

_RBAC = re.compile(r' cannot \w+ resource "[^"]*" in API group ')
_ADMISSION = re.compile(r"""(admission webhook "[\w.-]+") denied|(ValidatingAdmissionPolicy '[\w.-]+')""")


def _status(code: int, body: bytes) -> Obj:
    try:
        status = json.loads(body)
    except ValueError:
        status = None
    return {**status, "code": code} if isinstance(status, dict) else {"code": code}


def failure(code: int, body: bytes, verb: str, resource: str, namespace: str) -> PodmendError:
    status = _status(code, body)
    message = str(status.get("message", ""))
    call = f"{verb} {resource}" + (f" in namespace {namespace}" if namespace else "")
    if admission := _ADMISSION.search(message):
        return Refused(f"{admission[1] or admission[2]} refused to {call}", status)
    if resource == "pods/eviction" and by_disruption_budget(message):
        return Refused(f"a disruption budget refused to {call}", status)
    if code == 403 and _RBAC.search(message):
        return MissingRight(verb, resource, namespace)
    if code == 404:
        # A 404 that names no object is about the route, and says nothing of the object.
        named = dig(status, "details", "name")
        return Gone(f"can't {call}: not found") if named else NotInstalled(f"the API server doesn't serve {resource}")
    causes = dig(status, "details", "causes") or ()
    if code == 409 or (code == 422 and any(cause.get("field") == "metadata.uid" for cause in causes)):
        return Conflict(f"can't {call}: it has changed")
    if code == 401:
        return Unavailable("the API server doesn't accept these credentials (401)")
    if code == 400 and verb == "list" and re.search("unable to parse requirement|selector", message):
        return BadInput("the label selector is malformed")
    if any(
        dig(cause, "field") == "metadata.annotations" and dig(cause, "reason") == "FieldValueTooLong"
        for cause in causes
    ):
        return Refused(f"can't {call}: the object's annotations are full", status)
    if code in (400, 403, 413, 422):
        return Refused(f"the API server refused to {call} ({code})", status)
    if "request is too large" in message:
        return Refused(f"can't {call}: the object is too large for etcd", status)
    return Unavailable(f"the API server answered {code} to {call}")

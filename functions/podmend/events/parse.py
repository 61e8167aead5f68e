"""From a CloudEvent to what it points at. An event is only a hint: nothing else in it is believed."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar

from cloudevents.exceptions import GenericException
from cloudevents.http import CloudEvent, from_http
from pydantic import Field, FiniteFloat, ValidationError

from podmend.kinds.registry import KINDS, kind_of, ref_of_pod
from podmend.model.errors import BadInput
from podmend.model.objects import Obj, dig, is_ready
from podmend.model.reference import POD, Ref, checked_app, checked_name, checked_namespace, is_commit
from podmend.model.stored import Frozen

PING = "dev.knative.sources.ping"
SWEEP_NAMESPACE = "dev.podmend.sweep.namespace"
SYNC_SUCCEEDED = "dev.podmend.sync.succeeded"
WAKE = "dev.podmend.wake"
OBJECT_TYPES = frozenset(
    f"dev.knative.apiserver.{mode}.{verb}" for mode in ("ref", "resource") for verb in ("add", "update", "delete")
)
KNOWN_TYPES = OBJECT_TYPES | {PING, SWEEP_NAMESPACE, SYNC_SUCCEEDED, WAKE}
_STRUCTURED = ("application/cloudevents+json", "application/json")


class NamespaceSweep(Frozen):
    """The data of `dev.podmend.sweep.namespace`."""

    namespace: str


class Commit(Frozen):
    """The data of `dev.podmend.sync.succeeded`."""

    app: Annotated[str, Field(description="The Argo CD application: NAME, or NAMESPACE_NAME.")]
    revision: Annotated[
        str,
        Field(
            max_length=500,
            description="Commits or versions, with commas between, for Events to cite.",
        ),
    ] = ""


class Wake(Frozen):
    """The data of `dev.podmend.wake`. Times are in seconds since 1970."""

    MOST: ClassVar[int] = 50

    due: Annotated[
        dict[str, FiniteFloat],
        Field(max_length=MOST, description="When to look at each KIND/NAMESPACE/NAME or NAMESPACE."),
    ]
    sent: FiniteFloat
    until: Annotated[FiniteFloat, Field(description="No wake follows from this one for a later deadline.")]


@dataclass(frozen=True)
class ResourceEvent:
    ref: Ref
    deleted: bool = False
    executor: int = 0
    """The number of the ready executor that the event is about."""


@dataclass(frozen=True)
class PodEvent:
    """A reference names no owner, so the pod must be read."""

    namespace: str
    name: str


@dataclass(frozen=True)
class Ping:
    pass


Task = ResourceEvent | PodEvent | Ping | NamespaceSweep | Commit
Subject = Task | Wake | None


@dataclass(frozen=True)
class Event:
    id: str
    type: str
    subject: Subject
    """None if the event isn't podmend's."""


def parse(headers: Mapping[str, str], body: bytes) -> Event:
    """Raises BadInput, which says what is wrong and quotes no payload."""
    structured = "ce-specversion" not in {key.lower() for key in headers}
    try:
        event = _structured(json.loads(body)) if structured else from_http(dict(headers), body)
    except GenericException as error:
        missing = str(error).startswith("Missing required")
        raise BadInput(str(error)[:200] if missing else _not_an_event(structured)) from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise BadInput(_not_an_event(structured)) from error
    id_, type_ = event["id"], event["type"]
    if not all(isinstance(each, str) and each for each in (id_, type_, event["source"])):
        raise BadInput("the event's id, type and source must be strings, and not empty")
    if type_ in KNOWN_TYPES - {PING} and not isinstance(event.data, dict):
        raise BadInput(f"the data of {type_} must be a JSON object")
    subject = _subject(type_, event.data)
    # Any web page may post a form or plain text to a local function, but not JSON.
    if structured and _media_type(headers) not in _STRUCTURED:
        raise BadInput(f"a structured event needs the Content-Type {_STRUCTURED[0]}")
    return Event(id_[:200], type_, subject)


def _media_type(headers: Mapping[str, str]) -> str:
    given = next((text for key, text in headers.items() if key.lower() == "content-type"), "")
    return given.partition(";")[0].strip().lower()


def _structured(whole: Obj) -> CloudEvent:
    """The library would parse a body three times over, so it gets only the attributes that it must check."""
    required = {key: whole[key] for key in whole.keys() & {"specversion", "id", "type", "source"}}
    event = from_http(
        {}, json.dumps({key: text[:200] if isinstance(text, str) else 0 for key, text in required.items()})
    )
    event.data = (
        json.loads(base64.b64decode(whole["data_base64"]))
        if event["type"] in KNOWN_TYPES and "data_base64" in whole
        else whole.get("data")
    )
    return event


def _not_an_event(structured: bool) -> str:
    if structured:
        return "not a CloudEvent: it has no ce-specversion header, and its body is no JSON event of specversion 1.0"
    return "not a CloudEvent: it needs ce-specversion 1.0, ce-id, ce-type and ce-source, and JSON of a sane depth"


def _subject(type_: str, data: Obj) -> Subject:
    if type_ == PING:
        return Ping()
    if type_ == SWEEP_NAMESPACE:
        return NamespaceSweep(namespace=checked_namespace(data.get("namespace")))
    if type_ == SYNC_SUCCEEDED:
        revision = data.get("revision") or ""
        if not isinstance(revision, str) or len(revision) > 500 or not revision.isprintable():
            raise BadInput("the data's revision must be one line of at most 500 characters")
        return Commit(app=checked_app(data.get("app")), revision=revision if is_commit(revision) else "")
    if type_ == WAKE:
        return _wake(data)
    return _change(type_, data) if type_ in OBJECT_TYPES else None


def _wake(data: Obj) -> Wake:
    try:
        wake = Wake.model_validate(data)
    except ValidationError:
        raise BadInput(f"a wake needs the times sent and until, and at most {Wake.MOST} times in due") from None
    for target in wake.due:
        subject_of(target)
    return wake


def subject_of(target: str) -> ResourceEvent | NamespaceSweep:
    """For a key of a wake's deadlines."""
    if "/" not in target:
        return NamespaceSweep(namespace=checked_namespace(target))
    if (ref := Ref.parse(target)).kind not in KINDS:
        raise BadInput(f"{ref.kind!r:.80} is not one of podmend's kinds")
    return ResourceEvent(ref)


def _change(type_: str, data: Obj) -> Subject:
    api_version, kind_name, deleted = data.get("apiVersion"), data.get("kind"), type_.endswith(".delete")
    if not isinstance(api_version, str) or not isinstance(kind_name, str):
        raise BadInput("the event's data lacks apiVersion or kind")
    kind = kind_of(api_version, kind_name)
    if kind is None and not POD.describes(api_version, kind_name):
        return None
    # The subject attribute is no use: Knative guesses the plural in it.
    named = data.get("metadata", data)
    namespace, name = checked_namespace(dig(named, "namespace")), checked_name(dig(named, "name"))
    if kind:
        return ResourceEvent(Ref(kind.name, namespace, name), deleted)
    if named is data:
        return None if deleted else PodEvent(namespace, name)
    try:
        if (ref := ref_of_pod(data)) is None:
            return None
        return ResourceEvent(
            ref, executor=KINDS[ref.kind].executor_number(data) if not deleted and is_ready(data) else 0
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise BadInput("the pod's labels, ownerReferences or conditions are malformed") from error

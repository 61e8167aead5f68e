"""The policy of one resource: annotation over variable over ConfigMap over default."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema

from podmend.model.errors import BadInput
from podmend.model.reference import WATCHED, checked_namespace

PREFIX = "podmend.dev/"
ANNOTATION_ONLY = frozenset({"approve", "busy"})
NOT_FOR_ANNOTATIONS = frozenset({"dry-run", "namespaces", "max-restarts", "kinds", "replacement-check"})

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h)"
_LONGEST = 100 * 365 * 86400


def parse_duration(text: str) -> timedelta:
    """A duration as Go writes it: `90s`, `1h30m`."""
    text = text.strip().lower()
    if len(text) > 64 or not re.fullmatch(f"0|(?:{_PART})+", text):
        raise ValueError("not a duration")
    return timedelta(seconds=min(sum(float(n) * _UNITS[unit] for n, unit in re.findall(_PART, text)), _LONGEST))


def _cron(text: str) -> str | None:
    if text.strip().lower() in ("", "always"):
        return None
    try:
        if len(text.split()) == 5 and next(CronSim(text, datetime(2000, 1, 1, tzinfo=UTC))):
            return text
    except (CronSimError, StopIteration):
        pass
    raise ValueError("not a cron time")


def _zone(text: str) -> str:
    text = "UTC" if text.strip().upper() == "UTC" else text.strip()
    try:
        ZoneInfo(text)
    except (KeyError, OSError) as error:
        raise ValueError("not a time zone") from error
    return text


def _listed(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.strip().lower() for part in text.split(",") if part.strip()))


def _namespaces(text: str) -> tuple[str, ...]:
    try:
        return tuple(map(checked_namespace, _listed(text)))
    except BadInput as error:
        raise ValueError("not a namespace") from error


def _kinds(text: str) -> tuple[str, ...]:
    if not set(_listed(text)) <= WATCHED.keys():
        raise ValueError("not a kind")
    return _listed(text) or tuple(WATCHED)


def _hash(text: str) -> str:
    if not re.fullmatch(r"(v[0-9]+:[0-9a-f]+)?", text):
        raise ValueError("not a hash")
    return text


_keyword = BeforeValidator(lambda text: text.strip().lower())
_limit = BeforeValidator(lambda text: None if text.strip().lower() == "unlimited" else text)
_text = WithJsonSchema({"type": "string"})
_MODES = Field(description="enforce, report or off")

Mode = Literal["enforce", "report", "off"]
Flag = Annotated[bool, _keyword, Field(description="true or false")]
Natural = Annotated[int, Field(ge=0)]
Count = Annotated[Natural, Field(description="a whole number, 0 or more")]
Duration = Annotated[
    timedelta, BeforeValidator(parse_duration), _text, Field(description="a duration such as 90s or 1h30m")
]


class Policy(BaseModel):
    """podmend's settings. A field's description says what a valid value looks like."""

    model_config = ConfigDict(frozen=True, alias_generator=lambda field: field.replace("_", "-"))

    mode: Annotated[Mode, _keyword, _MODES] = "enforce"
    prune: Annotated[Mode | None, _keyword, _MODES] = None
    orphans: Annotated[Mode | None, _keyword, _MODES] = None
    approve: Annotated[str, _keyword, AfterValidator(_hash), Field(description="a drift hash such as v1:9f2c")] = ""
    busy: Flag = False
    window: Annotated[str | None, BeforeValidator(_cron), Field(description="a cron time such as 0 2 * * *")] = None
    window_duration: Duration = timedelta(hours=1)
    window_timezone: Annotated[str, AfterValidator(_zone), Field(description="a zone such as Europe/Berlin")] = "UTC"
    ready_timeout: Duration = timedelta(minutes=30)
    recovery_timeout: Duration = timedelta(minutes=30)
    on_timeout: Annotated[Literal["report", "requeue"], _keyword, Field(description="report or requeue")] = "report"
    max_requeues: Count = 5
    keep_executors: Count = 100
    dry_run: Flag = False
    namespaces: Annotated[
        tuple[str, ...], BeforeValidator(_namespaces), _text, Field(description="namespaces, with commas between")
    ] = ()
    kinds: Annotated[
        tuple[str, ...], BeforeValidator(_kinds), _text, Field(description=f"some of {','.join(WATCHED)}")
    ] = tuple(WATCHED)
    max_restarts: Annotated[Natural | None, _limit, Field(description="a whole number, or unlimited")] = 10
    replacement_check: Annotated[Literal["pod", "template"], _keyword, Field(description="pod or template")] = "pod"

    def covers(self, kind: str, namespace: str) -> bool:
        return kind in self.kinds and (not self.namespaces or namespace in self.namespaces)

    def next_opening(self, now: datetime) -> datetime | None:
        """When the window next opens, or None while it is open."""
        if self.window is None:
            return None
        # Subtract in UTC: a window lasts its duration in real time, whatever the wall clock does meanwhile.
        earliest = (now.astimezone(UTC) - self.window_duration).astimezone(ZoneInfo(self.window_timezone))
        openings = (opening.astimezone(UTC) for opening in CronSim(self.window, earliest))
        # In an hour that the clock repeats, cron's next wall time can lie in the past.
        opening = next(each for each in openings if each > now - self.window_duration)
        return opening if opening > now else None


_EXPECTED = {str(field.alias): field.description for field in Policy.model_fields.values()}
NAMES = frozenset(_EXPECTED)
_ANNOTATED = tuple((name, PREFIX + name) for name in sorted(NAMES - NOT_FOR_ANNOTATIONS))

Setting = tuple[str, str, str]
"""A policy's name, its text, and where that came from."""


def variable(name: str) -> str:
    return "PODMEND_" + name.upper().replace("-", "_")


def from_variables(environ: Mapping[str, str]) -> tuple[Setting, ...]:
    """Raises BadInput, so that a process with a bad variable never starts. An empty variable counts as unset."""
    found = ((name, environ.get(variable(name), ""), variable(name)) for name in sorted(NAMES - ANNOTATION_ONLY))
    settings = tuple(setting for setting in found if setting[1].strip())
    if faults := resolve(settings)[1]:
        raise BadInput(faults[0])
    return settings


def from_config_map(data: Mapping[str, str]) -> tuple[Setting, ...]:
    return tuple(
        (name, data[name], f"the key {name} of the ConfigMap podmend")
        for name in sorted(NAMES - ANNOTATION_ONLY)
        if name in data
    )


def from_annotations(found: Mapping[str, str]) -> tuple[Setting, ...]:
    return tuple((name, found[key], f"the annotation {key}") for name, key in _ANNOTATED if key in found)


@lru_cache(maxsize=256)
def resolve(settings: tuple[Setting, ...]) -> tuple[Policy, tuple[str, ...]]:
    """The policy, where later settings win, and a message for each value that can't be understood."""
    values: dict[str, Any] = {name: text for name, text, _ in settings}
    try:
        return Policy.model_validate(values), ()
    except ValidationError as error:
        bad = sorted({str(fault["loc"][0]) for fault in error.errors()})
    sources = {name: source for name, _, source in settings}
    faults = tuple(f"{sources[name]} must be {_EXPECTED[name]}" for name in bad)
    values = {name: text for name, text in values.items() if name not in bad}
    if {"dry-run", "namespaces", "kinds"} & set(bad):
        # Where podmend may write is itself in doubt.
        values["dry-run"] = "true"
    return Policy.model_validate(values), faults

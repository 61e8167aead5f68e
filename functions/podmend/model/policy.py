"""podmend's settings, and what a valid value of each looks like. `decide/policy.py` says which value wins."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, Strict, WithJsonSchema

from podmend.model.errors import BadInput
from podmend.model.objects import parse_time
from podmend.model.reference import checked_namespace

PREFIX = "podmend.dev/"
APPROVE, BUSY, RESTART = (PREFIX + name for name in ("approve", "busy", "restart"))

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
    except (KeyError, OSError, TypeError, ImportError) as error:  # The name becomes a path, or a module's name.
        raise ValueError("not a time zone") from error
    return text


def listed(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.strip().lower() for part in text.split(",") if part.strip()))


def _with_whole_window(locked: tuple[str, ...]) -> tuple[str, ...]:
    """Another duration or zone would move a locked window."""
    return (*locked, "window-duration", "window-timezone") if "window" in locked else locked


def _namespaces(text: str) -> tuple[str, ...]:
    try:
        return tuple(map(checked_namespace, listed(text)))
    except BadInput as error:
        raise ValueError("not a namespace") from error


def _hash(text: str) -> str:
    if not re.fullmatch(r"(v[0-9]+:[0-9a-f]+)?", text):
        raise ValueError("not a hash")
    return text


def _flag_or_time(text: str) -> str | bool | datetime:
    if (until := parse_time(text.strip().upper())) is None:
        return text.strip().lower()
    return until if 1970 < until.year < 3000 else until.year >= 3000


def _probe(text: str) -> str | None:
    if (word := text.strip().lower()) in ("", "none", "spark"):
        return word if word == "spark" else None
    if not (match := re.fullmatch(r":([0-9]{1,5})(/[!-~]*)?", text.strip())) or not 0 < int(match[1]) < 65536:
        raise ValueError("not a probe")
    return match[0]


def _duration_or_never(text: str) -> timedelta | None:
    return None if text.strip().lower() == "never" else parse_duration(text)


_keyword = BeforeValidator(lambda text: text.strip().lower())
_limit = BeforeValidator(lambda text: None if text.strip().lower() == "unlimited" else text)
_text = WithJsonSchema({"type": "string"})
_MODES = Field(description="enforce, report or off")

Mode = Literal["enforce", "report", "off"]
Flag = Annotated[bool, _keyword, Field(description="true or false")]
Natural = Annotated[int, Field(ge=0)]
Count = Annotated[Natural, Field(description="a whole number, 0 or more")]
Limit = Annotated[Natural | None, _limit, Field(description="a whole number, or unlimited")]
Names = Annotated[tuple[str, ...], BeforeValidator(listed), _text, Field(description="names, with commas between")]
Duration = Annotated[
    timedelta, BeforeValidator(parse_duration), _text, Field(description="a duration such as 90s or 1h30m")
]


class Policy(BaseModel):
    """podmend's settings. A field's description says what a valid value looks like."""

    model_config = ConfigDict(frozen=True, alias_generator=lambda field: field.replace("_", "-"))

    mode: Annotated[Mode, _keyword, _MODES] = "report"
    prune: Annotated[Mode | None, _keyword, _MODES] = None
    orphans: Annotated[Mode | None, _keyword, _MODES] = None
    requeue: Annotated[Mode | None, _keyword, _MODES] = None
    approve: Annotated[str, _keyword, AfterValidator(_hash), Field(description="a drift hash such as v1:9f2c")] = ""
    restart: Annotated[str, Field(pattern="^[A-Za-z0-9-]{0,63}$", description="set by podmend restart")] = ""
    restart_on: Annotated[str, Field(description="any text, such as a checksum")] = ""
    on_config_change: Annotated[
        Literal["ignore", "report", "restart"], _keyword, Field(description="ignore, report or restart")
    ] = "ignore"
    on_template_change: Annotated[
        Literal["ignore", "report", "restart"], _keyword, Field(description="ignore, report or restart")
    ] = "report"
    on_failure: Annotated[Literal["report", "recreate"], _keyword, Field(description="report or recreate")] = "report"
    resize: Annotated[Literal["restart", "in-place"], _keyword, Field(description="restart or in-place")] = "restart"
    notice: Duration = timedelta(0)
    busy: Annotated[
        bool | Annotated[datetime, Strict()],
        BeforeValidator(_flag_or_time),
        Field(description="true or false, or a time such as 2030-01-31T18:00:00Z"),
    ] = False
    idle_probe: Annotated[str | None, BeforeValidator(_probe), Field(description=":PORT/PATH, spark or none")] = None
    max_stale: Annotated[
        timedelta | None, BeforeValidator(_duration_or_never), Field(description="a duration such as 24h, or never")
    ] = None
    locked: Annotated[Names, AfterValidator(_with_whole_window)] = ()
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
    kinds: Names = ()
    max_restarts: Limit = 10
    max_restarts_per_namespace: Limit = 5
    min_ready: Duration = timedelta(minutes=1)
    canary: Flag = True
    replacement_check: Annotated[Literal["pod", "template"], _keyword, Field(description="pod or template")] = "pod"

    def covers(self, kind: str, namespace: str) -> bool:
        return kind in self.kinds and (not self.namespaces or namespace in self.namespaces)

    @property
    def is_off(self) -> bool:
        """podmend leaves the resource alone, except to see through what it has begun."""
        return self.mode == "off"

    @property
    def way_past_report_mode(self) -> str:
        return "approve is locked" if "approve" in self.locked else "podmend rollout or approve lets it through"

    @property
    def limits_restarts(self) -> bool:
        return self.max_restarts is not None or self.max_restarts_per_namespace is not None

    @property
    def max_stale_is_locked(self) -> bool:
        """Past `max-stale`, none of a resource's own annotations then holds its restart."""
        return self.max_stale is not None and "max-stale" in self.locked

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

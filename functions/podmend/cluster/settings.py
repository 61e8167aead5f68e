"""A process's connection and settings: variables, read once, and the ConfigMap and Namespaces, cached for 30 s."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from urllib3.util import parse_url

from podmend.cluster import budget, installation, machine
from podmend.cluster.api import Api
from podmend.cluster.connect import connect
from podmend.cluster.throttle import Throttle
from podmend.decide import policy as policies
from podmend.decide.policy import Settings
from podmend.model.errors import BadInput, MissingRight, PodmendError, Unavailable
from podmend.model.objects import dig
from podmend.model.policy import parse_duration
from podmend.model.reference import CONFIG_MAP, NAMESPACE, checked_namespace, is_name

_CACHE_SECONDS = 30


class PolicyLost(Unavailable):
    """Without its ConfigMap, an installation knows neither what it may do nor where, so it does nothing."""


def checked_url(text: str) -> str:
    try:
        url = parse_url(text)
    except ValueError:
        url = None
    if not (url and url.scheme in ("http", "https") and url.host):
        raise BadInput(f"{text!r:.80} is not an http or https URL")
    return text


def _seconds(text: str) -> float:
    return parse_duration(text).total_seconds()


_Count = Annotated[int, Field(gt=0, le=10**6, description="a whole number above 0")]
_Secret = Annotated[str, Field(pattern="^[!-~]+$", repr=False, description="ASCII, with no spaces")]
_Seconds = Annotated[float, Field(gt=0, description="a duration such as 10s"), BeforeValidator(_seconds)]


class Variables(BaseModel):
    """The variables of the process, apart from policy. A field's description says what a valid value looks like."""

    model_config = ConfigDict(frozen=True, alias_generator=lambda name: f"PODMEND_{name.upper()}")

    home: Annotated[str, AfterValidator(checked_namespace), Field(description="a namespace")] = "podmend"
    installed: Annotated[bool, Field(description="true or false")] = False
    token: _Secret = ""
    relay_key: _Secret = ""
    context: str | None = None
    sink: Annotated[str, AfterValidator(checked_url), Field(alias="K_SINK", description="an http or https URL")] = ""
    qps: _Count = 500
    concurrency: _Count = 8
    api_timeout: _Seconds = 10
    sweep_timeout: _Seconds = 45

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> "Variables":
        """An empty variable counts as unset."""
        try:
            return cls.model_validate({name: text.strip() for name, text in environ.items() if text.strip()})
        except ValidationError as error:
            name = error.errors()[0]["loc"][0]
            (expected,) = (field.description for field in cls.model_fields.values() if field.alias == name)
            raise BadInput(f"{name} must be {expected}") from error


class Cluster:
    """Raises BadInput for a bad variable or kubeconfig, and makes no call."""

    def __init__(self, environ: Mapping[str, str], kubeconfig: str | None = None, context: str | None = None) -> None:
        self.variables, given = policies.from_variables(environ), Variables.read(environ)
        self.home, self.sink = given.home, given.sink
        self.given = given
        self.installed = given.installed
        """The chart started this process, or an installation was found. It stays true if that is lost."""
        self.search = installation.Search()
        """What `find_installation` last found."""
        self._searched_at, self._searching = float("-inf"), threading.Lock()
        self.sweep_seconds, self.concurrency = given.sweep_timeout, given.concurrency
        connection = connect(environ, kubeconfig, context, given.concurrency)
        self.api = Api(connection, Throttle(given.qps, given.concurrency), given.api_timeout)
        self.beside = machine.Pool(16)
        """For reads that go side by side."""
        self.budget_writer = budget.Writer()
        self.warn: Callable[[str], None] = lambda text: None
        self.keys: frozenset[str] | None = None
        """Those of the ConfigMap at its last read. None if there is none."""
        self._cached: tuple[float, Settings] = (float("-inf"), ())
        self._namespaces: dict[str, Settings | MissingRight] = {}

    def find_installation(self, api: Api) -> None:
        """Makes its home this process's own. While there is none, it looks again every 30 s."""
        with self._searching:  # No other event may go ahead with the given home meanwhile.
            if not self.installed and machine.monotonic() - self._searched_at > _CACHE_SECONDS:
                self._search(api)

    def _search(self, api: Api) -> None:
        with suppress(MissingRight, PolicyLost):
            self.settings(api)
        if not self.installed:
            self.search = installation.search(api.probing(), self.home)
            if self.search.home:
                self.home, self.installed, self._cached = self.search.home, True, (float("-inf"), ())
            if self.home != self.given.home:
                self.warn(f"podmend is installed in {self.home}, not in {self.given.home}, so that is the home")
        self._searched_at = machine.monotonic()

    def check_home(self) -> None:
        """Before acting. Where an installation could have been missed, only the user can say which home counts."""
        if self.search.doubt and not self.installed and "home" not in self.given.model_fields_set:
            raise BadInput(f"can't tell where podmend is installed, with {self.search.doubt}: set PODMEND_HOME")

    def settings(self, api: Api) -> Settings:
        """A ConfigMap that is lost or can't be read is an error, since it may have said `report`."""
        read_at, stored = self._cached
        if machine.monotonic() - read_at > _CACHE_SECONDS:
            stored = policies.from_config_map(self._read_config_map(api))
            self._cached, self._namespaces = (machine.monotonic(), stored), {}
        return stored + self.variables

    def _read_config_map(self, api: Api) -> Mapping[str, str]:
        config_map = api.get(CONFIG_MAP, self.home, installation.NAME)
        data = dig(config_map, "data") or {}
        self.installed = self.installed or config_map is not None
        # The chart's is never empty.
        from_chart = self.given.installed or dig(config_map, "metadata", "labels", installation.LABEL) == "podmend"
        missing = self.installed and config_map is None
        if missing or (not data and (from_chart or self.keys)):
            raise PolicyLost(
                f"the ConfigMap {self.home}/podmend is {'missing' if missing else 'empty'}, "
                "so podmend holds every restart and does nothing until it is back"
            )
        self.keys = frozenset(data) if config_map else None
        return data

    def namespace_settings(self, api: Api, namespace: str) -> Settings | MissingRight:
        """They are read again whenever the ConfigMap is."""
        known = self._namespaces
        if not is_name(namespace):
            return ()
        if namespace not in known:
            try:
                found = dig(api.get(NAMESPACE, "", namespace), "metadata", "annotations") or {}
                known[namespace] = policies.from_annotations(found, policies.NAMESPACE_SETTINGS, "the Namespace's")
            except MissingRight as error:
                known[namespace] = error
                self.warn(f"the policy on Namespace {namespace} is unknown: there is no right to get it")
        return known[namespace]

    def readable_settings(self) -> tuple[Settings, PodmendError | None]:
        """For those who only look."""
        try:
            return self.settings(self.api), None
        except (MissingRight, PolicyLost) as error:
            return self.variables, error

"""A process's connection and settings: variables, read once, and the ConfigMap and Namespaces, cached for 30 s."""

from collections.abc import Callable, Mapping
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from urllib3.util import parse_url

from podmend.cluster import machine
from podmend.cluster.api import Api
from podmend.cluster.connect import connect
from podmend.cluster.throttle import Throttle
from podmend.decide import policy as policies
from podmend.decide.policy import Settings
from podmend.model.errors import BadInput, MissingRight
from podmend.model.objects import dig
from podmend.model.policy import parse_duration
from podmend.model.reference import CONFIG_MAP, NAMESPACE, checked_namespace, is_name

_CACHE_SECONDS = 30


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
_Seconds = Annotated[float, Field(gt=0, description="a duration such as 10s"), BeforeValidator(_seconds)]


class Variables(BaseModel):
    """The variables of the process, apart from policy. A field's description says what a valid value looks like."""

    model_config = ConfigDict(frozen=True, alias_generator=lambda name: f"PODMEND_{name.upper()}")

    home: Annotated[str, AfterValidator(checked_namespace), Field(description="a namespace")] = "podmend"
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
        self.sweep_seconds, self.concurrency = given.sweep_timeout, given.concurrency
        connection = connect(environ, kubeconfig, context, given.concurrency)
        self.api = Api(connection, Throttle(given.qps, given.concurrency), given.api_timeout)
        self.beside = machine.Pool(16)
        """For reads that go side by side."""
        self.warn: Callable[[str], None] = lambda text: None
        self.keys: frozenset[str] | None = None
        """Those of the ConfigMap at its last read. None if there is none."""
        self._cached: tuple[float, Settings] = (float("-inf"), ())
        self._namespaces: dict[str, Settings | MissingRight] = {}

    def settings(self, api: Api) -> Settings:
        """A ConfigMap that can't be read is an error, since it may say `report`."""
        read_at, stored = self._cached
        if machine.monotonic() - read_at > _CACHE_SECONDS:
            config_map = api.get(CONFIG_MAP, self.home, "podmend")
            data = dig(config_map, "data") or {}
            stored, self.keys = policies.from_config_map(data), frozenset(data) if config_map else None
            self._cached, self._namespaces = (machine.monotonic(), stored), {}
        return stored + self.variables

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
                self.warn(f"the policy on Namespace {namespace} doesn't count: there is no right to get it")
        return known[namespace]

    def readable_settings(self) -> tuple[Settings, MissingRight | None]:
        """For those who only look."""
        try:
            return self.settings(self.api), None
        except MissingRight as error:
            return self.variables, error

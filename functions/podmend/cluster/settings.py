"""A process's connection and settings: variables, read once, over the ConfigMap, cached for 30 s."""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from urllib3.util import parse_url

from podmend.cluster.api import Api
from podmend.cluster.connect import connect
from podmend.cluster.throttle import Throttle
from podmend.decide import policy as policies
from podmend.decide.policy import Setting
from podmend.model.errors import BadInput, MissingRight
from podmend.model.objects import dig
from podmend.model.policy import Policy, parse_duration
from podmend.model.reference import CONFIG_MAP, checked_namespace

T = TypeVar("T")
_CACHE_SECONDS = 30


def _variable(environ: Mapping[str, str], name: str, default: str, read: Callable[[str], T], expected: str) -> T:
    try:
        return read(environ.get(name, "").strip() or default)
    except (ValueError, BadInput) as error:
        raise BadInput(f"{name} must be {expected}") from error


def _positive(text: str) -> int:
    if not 0 < int(text) <= 10**6:
        raise ValueError(text)
    return int(text)


def _seconds(text: str) -> float:
    if not (seconds := parse_duration(text).total_seconds()):
        raise ValueError(text)
    return seconds


def checked_url(text: str) -> str:
    try:
        url = parse_url(text)
    except ValueError:
        url = None
    if not (url and url.scheme in ("http", "https") and url.host):
        raise BadInput(f"{text!r:.80} is not an http or https URL")
    return text


class Cluster:
    """Raises BadInput for a bad variable or kubeconfig, and makes no call."""

    def __init__(self, environ: Mapping[str, str], kubeconfig: str | None = None, context: str | None = None) -> None:
        count, duration = "a whole number above 0", "a duration such as 10s"
        self.variables = policies.from_variables(environ)
        self.home = _variable(environ, "PODMEND_HOME", "podmend", checked_namespace, "a namespace")
        self.sink = _variable(environ, "K_SINK", "", lambda text: text and checked_url(text), "an http or https URL")
        self.sweep_seconds = _variable(environ, "PODMEND_SWEEP_TIMEOUT", "45s", _seconds, duration)
        self.concurrency = _variable(environ, "PODMEND_CONCURRENCY", "8", _positive, count)
        throttle = Throttle(_variable(environ, "PODMEND_QPS", "500", _positive, count), self.concurrency)
        timeout = _variable(environ, "PODMEND_API_TIMEOUT", "10s", _seconds, duration)
        self.api = Api(connect(environ, kubeconfig, context, self.concurrency), throttle, timeout)
        self.keys: frozenset[str] | None = None
        """Those of the ConfigMap at its last read. None if there is none."""
        self._cached: tuple[float, tuple[Setting, ...]] = (float("-inf"), ())

    def settings(self, api: Api) -> tuple[Setting, ...]:
        """A ConfigMap that can't be read is an error, since it may say `report`."""
        read_at, stored = self._cached
        if time.monotonic() - read_at > _CACHE_SECONDS:
            config_map = api.get(CONFIG_MAP, self.home, "podmend")
            data = dig(config_map, "data") or {}
            stored, self.keys = policies.from_config_map(data), frozenset(data) if config_map else None
            self._cached = (time.monotonic(), stored)
        return stored + self.variables

    def readable_settings(self) -> tuple[tuple[Setting, ...], MissingRight | None]:
        """For those who only look."""
        try:
            return self.settings(self.api), None
        except MissingRight as error:
            return self.variables, error

    def policy(self) -> Policy:
        return policies.resolve(self.settings(self.api))[0]

"""Finds the cluster as kubectl does. The `kubernetes` package does the credentials, TLS, proxies and transport."""

import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import urllib3
from kubernetes import client, config
from kubernetes.client import rest

from podmend.cluster import kubeconfig as kubeconfigs
from podmend.model.errors import BadInput, Unreachable

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Connection:
    client: Any
    context: str
    namespace: str
    """The context's own namespace."""
    impersonation: tuple[tuple[str, str], ...] = ()
    plugin: kubeconfigs.Plugin | None = None

    @property
    def host(self) -> str:
        return str(self.client.configuration.host)

    def request(
        self, method: str, path: str, body: object, headers: dict[str, str], timeouts: tuple[float, float]
    ) -> urllib3.BaseHTTPResponse:
        """Plain JSON out, and the answer unread: the typed models are slow, and drop fields that they don't know."""
        try:
            self._renew()
            _, url, signed, *_ = self.client.param_serialize(
                method, path, header_params=headers, auth_settings=["BearerToken"]
            )
            signed = urllib3.HTTPHeaderDict([*signed.items(), *self.impersonation])
            answer: urllib3.BaseHTTPResponse = self.client.call_api(method, url, signed, body, None, timeouts).response
        except (BadInput, config.ConfigException) as error:
            raise Unreachable(f"can't renew the credentials of the context {self.context}: {error}") from error
        except client.ApiException as error:  # Its only use here is to wrap a failure of TLS.
            raise urllib3.exceptions.SSLError(error.reason.splitlines()[-1]) from None
        except (urllib3.exceptions.ProxyError, urllib3.exceptions.ConnectTimeoutError) as error:
            proxy = self.client.configuration.proxy
            if not proxy:
                raise
            at = urllib3.util.parse_url(proxy).netloc
            cause = str(error.__cause__ or error).rpartition("] ")[2]
            raise urllib3.exceptions.HTTPError(f"through the proxy {at}: {cause}") from None
        if answer.status == HTTPStatus.UNAUTHORIZED:
            # As kubectl does. Credentials may end before their time, and an open connection keeps its certificate.
            self.client.rest_client.pool_manager.clear()
            if self.plugin:
                self.plugin.expire()
        return answer

    def _renew(self) -> None:
        if self.plugin:
            with self.plugin.lock:
                if self.plugin.renew(self.client.configuration):
                    self.client.rest_client = _transport(self.client.configuration)


def connect(environ: Mapping[str, str], kubeconfig: str | None, context: str | None, connections: int) -> Connection:
    """Makes no call, so it is safe before the server forks its workers."""
    # Left alone, the transport repeats a PUT or DELETE whose answer was lost.
    settings = client.Configuration(retries=False)
    # Like kubectl, take no proxy from the variables to reach this machine.
    settings.no_proxy = f"{settings.no_proxy or ''},localhost,127.0.0.0/8,::1"
    settings.connection_pool_maxsize = connections
    named = kubeconfig or environ.get("KUBECONFIG")
    paths = named or str(Path("~/.kube/config").expanduser())
    listed = [Path(each).expanduser() for each in paths.split(os.pathsep) if each]
    if found := [path for path in listed if path.exists()]:
        name, chosen, cluster, user = kubeconfigs.choose(found, context)
        try:
            loader = kubeconfigs.Loader(cluster, user)
            loader.load_and_set(settings)
            if "proxy-url" in cluster:
                settings.no_proxy = ""
            namespace = str(chosen.get("namespace", "default"))
            return Connection(_client(settings), name, namespace, kubeconfigs.impersonation(user), loader.plugin)
        except (OSError, BadInput, config.ConfigException) as error:
            raise BadInput(f"can't use the context {name}: {' '.join(str(error).split())}") from error
        except Exception as error:  # The text of a type or attribute error could quote a credential.
            raise BadInput(f"can't use the context {name}: its cluster or user is malformed") from error
    if named or context or "KUBERNETES_SERVICE_HOST" not in environ:
        raise BadInput(f"no kubeconfig at {paths}: pass --kubeconfig or set KUBECONFIG")
    try:
        files = (str(ACCOUNT / name) for name in ("token", "ca.crt"))
        config.incluster_config.InClusterConfigLoader(*files, environ=environ).load_and_set(settings)
        return Connection(_client(settings), "in-cluster", (ACCOUNT / "namespace").read_text().strip())
    except (OSError, config.ConfigException) as error:
        raise BadInput(f"no kubeconfig, and the pod has no service account: {error}") from error
    except BadInput as error:
        raise BadInput(f"can't use the pod's own cluster: {error}") from error


def _client(settings: Any) -> Any:
    if settings.proxy and not rest.should_bypass_proxies(settings.host, settings.no_proxy):
        settings.proxy, settings.proxy_headers = kubeconfigs.proxy(settings.proxy)
    else:
        settings.proxy = None
    if not settings.verify_ssl:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    made = client.ApiClient(settings)
    made.user_agent = "podmend"
    made.rest_client = _transport(settings)
    return made


def _transport(settings: Any) -> Any:
    """A pool of connections, which all use the certificate that the settings have now."""
    made = rest.RESTClientObject(settings)
    if settings.verify_ssl and settings.ssl_ca_cert:
        # Like kubectl, trust a CA that is only an intermediate, and one with no key identifiers.
        trust = urllib3.util.create_urllib3_context()
        trust.verify_flags = trust.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        made.pool_manager.connection_pool_kw["ssl_context"] = trust
    return made

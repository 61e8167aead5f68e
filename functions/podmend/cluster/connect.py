"""Finds the cluster as kubectl does. The `kubernetes` package does the credentials, TLS, proxies and transport."""

import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3
from kubernetes import client, config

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

    @property
    def host(self) -> str:
        return str(self.client.configuration.host)

    def request(
        self, method: str, path: str, body: object, headers: dict[str, str], timeouts: tuple[float, float]
    ) -> urllib3.BaseHTTPResponse:
        """Plain JSON out, and the answer unread: the typed models are slow, and drop fields that they don't know."""
        try:
            _, url, signed, *_ = self.client.param_serialize(
                method, path, header_params=headers, auth_settings=["BearerToken"]
            )
            signed = urllib3.HTTPHeaderDict([*signed.items(), *self.impersonation])
            answer: urllib3.BaseHTTPResponse = self.client.call_api(method, url, signed, body, None, timeouts).response
        except (BadInput, config.ConfigException) as error:
            raise Unreachable(f"can't renew the credentials of the context {self.context}: {error}") from error
        except client.ApiException as error:  # Its only use here is to wrap a failure of TLS.
            raise urllib3.exceptions.SSLError(error.reason.splitlines()[-1]) from None
        return answer


def connect(environ: Mapping[str, str], kubeconfig: str | None, context: str | None, connections: int) -> Connection:
    """Makes no call, so it is safe before the server forks its workers."""
    # Left alone, the transport repeats a PUT or DELETE whose answer was lost.
    settings = client.Configuration(retries=False)
    # Like kubectl, take no proxy from the variables to reach this machine.
    settings.no_proxy = f"{settings.no_proxy or ''},localhost,127.0.0.0/8,::1"
    settings.connection_pool_maxsize = connections
    named = kubeconfig or environ.get("KUBECONFIG")
    paths = named or str(Path("~/.kube/config").expanduser())
    if found := [path for each in paths.split(os.pathsep) if each and (path := Path(each).expanduser()).exists()]:
        name, chosen, cluster, user = kubeconfigs.choose(found, context)
        try:
            kubeconfigs.Loader(cluster, user).load_and_set(settings)
            settings.no_proxy = "" if "proxy-url" in cluster else settings.no_proxy
            return Connection(
                _client(settings), name, str(chosen.get("namespace", "default")), kubeconfigs.impersonation(user)
            )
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


def _client(settings: Any) -> Any:
    made = client.ApiClient(settings)
    made.user_agent = "podmend"
    if not settings.verify_ssl:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    elif settings.ssl_ca_cert:
        # Like kubectl, trust a CA that is only an intermediate, and one with no key identifiers.
        trust = urllib3.util.create_urllib3_context()
        trust.verify_flags = trust.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        made.rest_client.pool_manager.connection_pool_kw["ssl_context"] = trust
    return made

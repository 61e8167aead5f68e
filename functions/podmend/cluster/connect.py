"""Finds the cluster as kubectl does.

Importing `kubernetes` would add a quarter to a cold start, so only a kubeconfig that needs it does.
"""

import base64
import logging
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import urllib3

from podmend.cluster import kubeconfig as kubeconfigs
from podmend.cluster.kubeconfig import Context
from podmend.model.errors import BadInput

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PLAIN_USER = {"token", "tokenFile", "extensions", "as", "as-uid", "as-groups", "as-user-extra"}
_PLAIN_CLUSTER = {
    "server",
    "certificate-authority",
    "certificate-authority-data",
    "insecure-skip-tls-verify",
    "extensions",
}
_LOOPBACK = re.compile(r"https?://(localhost|127(\.[0-9]+){3}|\[::1\])(:|/|$)")

Token = Callable[[], str]
"""The Authorization header. Asked for each call, since tokens expire."""


@dataclass(frozen=True)
class Connection:
    host: str
    context: str
    namespace: str
    """The context's own namespace."""
    pool: urllib3.PoolManager
    token: Token
    impersonation: tuple[tuple[str, str], ...] = ()

    def signed(self, headers: dict[str, str]) -> Mapping[str, str]:
        headers = headers | {"Authorization": token} if (token := self.token()) else headers
        return urllib3.HTTPHeaderDict([*headers.items(), *self.impersonation]) if self.impersonation else headers


def connect(environ: Mapping[str, str], kubeconfig: str | None, context: str | None, connections: int) -> Connection:
    """Makes no call, so it is safe before the server forks its workers."""
    named = kubeconfig or environ.get("KUBECONFIG")
    paths = named or str(Path("~/.kube/config").expanduser())
    # Left alone, urllib3 repeats a PUT or DELETE whose answer was lost.
    pooling = {"maxsize": connections, "retries": False}
    if found := [path for each in paths.split(os.pathsep) if each and (path := Path(each).expanduser()).exists()]:
        chosen = kubeconfigs.choose(found, context)
        try:
            return _from_context(chosen, environ, pooling)
        except (OSError, BadInput) as error:
            raise BadInput(f"can't use the context {chosen.name}: {' '.join(str(error).split())}") from error
        except Exception as error:  # The text of a type or attribute error could quote a credential.
            raise BadInput(f"can't use the context {chosen.name}: its cluster or user is malformed") from error
    if named or context or "KUBERNETES_SERVICE_HOST" not in environ:
        raise BadInput(f"no kubeconfig at {paths}: pass --kubeconfig or set KUBECONFIG")
    return _in_cluster(environ, pooling)


def _token_in(path: Path) -> Token:
    def token() -> str:
        return f"Bearer {path.read_text().strip()}"

    token()
    return token


def _in_cluster(environ: Mapping[str, str], pooling: dict[str, Any]) -> Connection:
    try:
        token = _token_in(ACCOUNT / "token")
        namespace, authority = ((ACCOUNT / name).read_text().strip() for name in ("namespace", "ca.crt"))
    except OSError as error:
        raise BadInput(f"no kubeconfig, and the pod has no service account: {error.strerror}") from error
    address, port = environ["KUBERNETES_SERVICE_HOST"], environ.get("KUBERNETES_SERVICE_PORT", "443")
    host = f"https://[{address}]:{port}" if ":" in address else f"https://{address}:{port}"
    return Connection(host, "in-cluster", namespace, urllib3.PoolManager(ca_cert_data=authority, **pooling), token)


def _from_context(chosen: Context, environ: Mapping[str, str], pooling: dict[str, Any]) -> Connection:
    cluster, user, host = chosen.cluster, chosen.user, chosen.cluster["server"].rstrip("/")
    if "insecure-skip-tls-verify" in cluster:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    proxied = not _LOOPBACK.match(host) and any(environ.get(name) for name in ("HTTPS_PROXY", "https_proxy"))
    if user.keys() <= _PLAIN_USER and cluster.keys() <= _PLAIN_CLUSTER and not proxied:
        pool, other = urllib3.PoolManager(**_trust(cluster), **pooling), lambda: ""
    else:
        pool, other = _with_the_library(chosen, pooling)
    return Connection(host, chosen.name, chosen.namespace, pool, _own_token(chosen) or other, _impersonation(chosen))


def _own_token(chosen: Context) -> Token | None:
    if "tokenFile" in chosen.user:
        return _token_in(Path(chosen.user["tokenFile"]))
    token = chosen.user.get("token", "").strip()
    return (lambda: f"Bearer {token}") if token else None


def _trust(cluster: Mapping[str, str]) -> dict[str, Any]:
    if "insecure-skip-tls-verify" in cluster:
        return {"cert_reqs": "CERT_NONE"}
    if data := cluster.get("certificate-authority-data"):
        return {"ca_cert_data": base64.b64decode(data).decode()}
    return {"ca_cert_data": Path(file).read_text()} if (file := cluster.get("certificate-authority")) else {}


def _impersonation(chosen: Context) -> tuple[tuple[str, str], ...]:
    """The library ignores it, and would act with the rights that the user has put aside."""
    user = chosen.user
    given = {"User": [user.get("as")], "Uid": [user.get("as-uid")], "Group": user.get("as-groups", ())}
    given |= {f"Extra-{quote(key, safe='')}": values for key, values in user.get("as-user-extra", {}).items()}
    return tuple((f"Impersonate-{key}", str(value)) for key, values in given.items() for value in values if value)


def _with_the_library(chosen: Context, pooling: dict[str, Any]) -> tuple[urllib3.PoolManager, Token]:
    from logging.handlers import BufferingHandler

    from kubernetes import client, config

    parts = {"context": {"cluster": "it", "user": "it"}, "cluster": chosen.cluster, "user": chosen.user}
    only = {f"{kind}s": [{"name": "it", kind: part}] for kind, part in parts.items()}
    configuration = client.Configuration(proxy="" if _LOOPBACK.match(chosen.cluster["server"]) else None)
    # The loader only logs that a credential plugin failed, and carries on as nobody.
    logging.root.addHandler(complaints := BufferingHandler(100))
    try:
        config.kube_config.KubeConfigLoader(only, active_context="it").load_and_set(configuration)
    except config.ConfigException as error:
        raise BadInput(str(error)) from error
    finally:
        logging.root.removeHandler(complaints)
    if failures := [each.getMessage() for each in complaints.buffer if each.levelno >= logging.ERROR]:
        raise BadInput(f"its credential plugin failed: {failures[0][:300]}")
    configuration.connection_pool_maxsize, configuration.retries = pooling["maxsize"], pooling["retries"]
    pool = client.ApiClient(configuration).rest_client.pool_manager
    return pool, lambda: next((each["value"] or "" for each in configuration.auth_settings().values()), "")

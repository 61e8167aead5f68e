"""Finds the cluster as kubectl does.

Importing `kubernetes` and `yaml` would add a quarter to a cold start, so only a kubeconfig that needs them does.
"""

import base64
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3

from podmend.model.errors import BadInput

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Connection:
    host: str
    context: str
    namespace: str
    """The context's own namespace."""
    pool: urllib3.PoolManager
    credentials: Callable[[], dict[str, str]]
    """The headers for a call. Asked each time, since tokens expire."""


def connect(environ: Mapping[str, str], kubeconfig: str | None, context: str | None, connections: int) -> Connection:
    """Makes no call, so it is safe before the server forks its workers."""
    named = kubeconfig or environ.get("KUBECONFIG")
    paths = named or str(Path("~/.kube/config").expanduser())
    # Left alone, urllib3 repeats a PUT or DELETE whose answer was lost.
    pooling = {"maxsize": connections, "retries": False}
    if any(Path(path).expanduser().exists() for path in paths.split(os.pathsep) if path):
        return _with_plain_token(Path(paths), context, pooling) or _with_the_library(paths, context, pooling)
    if named or context or "KUBERNETES_SERVICE_HOST" not in environ:
        raise BadInput(f"no kubeconfig at {paths}: pass --kubeconfig or set KUBECONFIG")
    return _in_cluster(environ, pooling)


def _in_cluster(environ: Mapping[str, str], pooling: dict[str, Any]) -> Connection:
    def credentials() -> dict[str, str]:
        return {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text().strip()}"}

    try:
        credentials()
        namespace, authority = ((ACCOUNT / name).read_text().strip() for name in ("namespace", "ca.crt"))
    except OSError as error:
        raise BadInput(f"no kubeconfig, and the pod has no service account: {error.strerror}") from error
    address, port = environ["KUBERNETES_SERVICE_HOST"], environ.get("KUBERNETES_SERVICE_PORT", "443")
    host = f"https://[{address}]:{port}" if ":" in address else f"https://{address}:{port}"
    return Connection(
        host, "in-cluster", namespace, urllib3.PoolManager(ca_cert_data=authority, **pooling), credentials
    )


def _parsed(text: str) -> Any:
    if text.startswith("{"):
        return json.loads(text)
    from podmend.model import kubeyaml

    return next(kubeyaml.documents(text), (0, None))[1]


def _with_plain_token(path: Path, context: str | None, pooling: dict[str, Any]) -> Connection | None:
    """None for anything else, a faulty file included."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        config = _parsed(path.read_text())

        def entry(kind: str, name: str) -> Any:
            return {each["name"]: each[kind] for each in config[f"{kind}s"]}[name]

        chosen = entry("context", name := context or config["current-context"])
        cluster, user = dict(entry("cluster", chosen["cluster"])), entry("user", chosen["user"])
        host, file, data = (
            cluster.pop(key, "") for key in ("server", "certificate-authority", "certificate-authority-data")
        )
        if host and not cluster and user.keys() == {"token"} and (file or data):
            authority = base64.b64decode(data).decode() if data else (path.parent / file).read_text()
            pool, header = urllib3.PoolManager(ca_cert_data=authority, **pooling), f"Bearer {user['token']}"
            namespace = chosen.get("namespace") or "default"
            return Connection(host.rstrip("/"), name, namespace, pool, lambda: {"Authorization": header})
    return None


def _with_the_library(paths: str, context: str | None, pooling: dict[str, Any]) -> Connection:
    from kubernetes import client, config

    configuration = client.Configuration()
    try:
        merged = config.kube_config.KubeConfigMerger(paths).config
        loader = config.kube_config.KubeConfigLoader(merged, active_context=context, config_base_path=None)
        loader.load_and_set(configuration)
    except Exception as error:  # The loader lets YAML, type and attribute errors through.
        # Only the loader's own messages are shown: a YAML error quotes the file, which holds credentials.
        cause = " ".join(str(error).split()) if isinstance(error, config.ConfigException | OSError) else "malformed"
        raise BadInput(f"can't use the kubeconfig {paths}: {cause}") from error
    configuration.connection_pool_maxsize, configuration.retries = pooling["maxsize"], pooling["retries"]
    pool, chosen = client.ApiClient(configuration).rest_client.pool_manager, loader.current_context

    def credentials() -> dict[str, str]:
        return {each["key"]: each["value"] for each in configuration.auth_settings().values() if each["value"]}

    namespace = chosen["context"].get("namespace") or "default"
    return Connection(configuration.host.rstrip("/"), chosen["name"], namespace, pool, credentials)

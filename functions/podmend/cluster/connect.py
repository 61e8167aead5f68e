"""Finds the cluster as kubectl does, and is the one module that imports `kubernetes`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3
from kubernetes import client, config

from podmend.model.errors import BadInput


@dataclass(frozen=True)
class Connection:
    host: str
    context: str
    namespace: str
    """The context's own namespace."""
    pool: urllib3.PoolManager
    configuration: Any

    def credentials(self) -> dict[str, str]:
        """Asked for at each call, since tokens expire."""
        return {each["key"]: each["value"] for each in self.configuration.auth_settings().values() if each["value"]}


def connect(environ: Mapping[str, str], kubeconfig: str | None, context: str | None, connections: int) -> Connection:
    """Makes no call, so it is safe before the server forks its workers."""
    named = kubeconfig or environ.get("KUBECONFIG")
    paths = named or str(Path("~/.kube/config").expanduser())
    found = any(Path(path).expanduser().exists() for path in paths.split(os.pathsep) if path)
    in_cluster = not found and not named and not context and "KUBERNETES_SERVICE_HOST" in environ
    if not found and not in_cluster:
        raise BadInput(f"no kubeconfig at {paths}: pass --kubeconfig or set KUBECONFIG")
    configuration = client.Configuration()
    try:
        if in_cluster:
            config.load_incluster_config(configuration)
            chosen: Any = {"name": "in-cluster", "context": {}}
        else:
            merged = config.kube_config.KubeConfigMerger(paths).config
            loader = config.kube_config.KubeConfigLoader(merged, active_context=context, config_base_path=None)
            loader.load_and_set(configuration)
            chosen = loader.current_context
    except Exception as error:  # The loader lets YAML, type and attribute errors through.
        source = "the pod's service account" if in_cluster else f"the kubeconfig {paths}"
        # Only the loader's own messages are shown: a YAML error quotes the file, which holds credentials.
        cause = " ".join(str(error).split()) if isinstance(error, config.ConfigException | OSError) else "malformed"
        raise BadInput(f"can't use {source}: {cause}") from error
    configuration.connection_pool_maxsize = connections
    # Left alone, urllib3 repeats a PUT or DELETE whose answer was lost.
    configuration.retries = False
    pool = client.ApiClient(configuration).rest_client.pool_manager
    namespace = chosen["context"].get("namespace") or "default"
    return Connection(configuration.host.rstrip("/"), chosen["name"], namespace, pool, configuration)

"""Starts podmend's function as a real functions-framework process on loopback."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import urllib3

from podmend.local.processes import Processes, free_port, until
from podmend.model.objects import Obj

PODMEND = (sys.executable, "-m", "podmend")
_HTTP = urllib3.PoolManager(maxsize=32, retries=False, timeout=120)


@dataclass(frozen=True)
class Function:
    url: str
    pid: int
    name: str

    def get(self, path: str, headers: Mapping[str, str] = {}) -> urllib3.BaseHTTPResponse:
        return _HTTP.request("GET", self.url + path, headers=dict(headers))

    def post(self, body: bytes | None, headers: Mapping[str, str], json: object = None) -> urllib3.BaseHTTPResponse:
        return _HTTP.request("POST", self.url, body=body, json=json, headers=dict(headers))

    def send(self, type_: str, data: Obj, *, report: bool = False, id_: str = "1") -> urllib3.BaseHTTPResponse:
        headers = {"ce-specversion": "1.0", "ce-id": id_, "ce-type": type_, "ce-source": "podmend-local"}
        return self.post(None, headers | ({"Accept": "application/json"} if report else {}), data)

    def changed(self, resource: Obj, *, report: bool = False) -> urllib3.BaseHTTPResponse:
        """The event that Knative's ApiServerSource sends in Reference mode."""
        data = {key: resource[key] for key in ("apiVersion", "kind")}
        data |= {key: resource["metadata"][key] for key in ("namespace", "name")}
        return self.send("dev.knative.apiserver.ref.update", data, report=report)

    def healthy(self) -> bool:
        try:
            return self.get("/healthz").status == 200
        except urllib3.exceptions.HTTPError:
            return False


def clean_environment(kubeconfig: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """The user's own settings must not reach a podmend that runs on the embedded cluster."""
    theirs = ("PODMEND_", "K_SINK", "KUBERNETES_", "FUNCTION_", "DEBUG")
    kept = {
        key: value for key, value in os.environ.items() if not key.startswith(theirs) and "proxy" not in key.lower()
    }
    return kept | {"KUBECONFIG": str(kubeconfig), **variables}


def start(
    processes: Processes,
    kubeconfig: Path,
    variables: Mapping[str, str] = {},
    command: Sequence[str | Path] = (*PODMEND, "serve"),
) -> Function:
    port = free_port()
    name, address = f"function-{port}", ("--host=127.0.0.1", f"--port={port}")
    pid = processes.start(name, [*command, *address], clean_environment(kubeconfig, variables))
    function = Function(f"http://127.0.0.1:{port}", pid, name)

    def up() -> bool:
        processes.check(name, pid)
        return function.healthy()

    until(up, "the function")
    return function

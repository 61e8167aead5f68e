"""A real etcd, kube-apiserver and kube-controller-manager on loopback."""

import base64
import json
import os
import re
import secrets
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from podmend.cluster.api import Api, Call
from podmend.cluster.connect import connect
from podmend.cluster.throttle import Throttle
from podmend.local.processes import Processes, free_port, until
from podmend.local.programs import control_plane_programs
from podmend.model.errors import Conflict, Unavailable
from podmend.model.objects import Obj, condition, name
from podmend.model.reference import NAMESPACE, SERVICE_ACCOUNT, ResourceType

CRD = ResourceType("apiextensions.k8s.io", ("v1",), "CustomResourceDefinition", "customresourcedefinitions")
_GO = {"GOGC": "400"}
"""The servers collect garbage less often, which trades memory for CPU time."""


def _signing_key() -> str:
    """A P-256 key in SEC 1 form. Go derives the public half, so no crypto library is needed."""
    scalar = (secrets.randbits(255) + 1).to_bytes(32)
    der = bytes.fromhex("30310201010420") + scalar + bytes.fromhex("a00a06082a8648ce3d030107")
    return f"-----BEGIN EC PRIVATE KEY-----\n{base64.encodebytes(der).decode()}-----END EC PRIVATE KEY-----\n"


class ControlPlane:
    def __init__(self, processes: Processes, programs: Path, crds: Sequence[Obj]) -> None:
        self.processes, self._programs, self.folder = processes, programs, processes.folder
        banner = subprocess.run([programs / "kube-apiserver", "--version"], capture_output=True, text=True).stdout
        self.version = banner.split()[-1]
        self.minor = int(re.findall(r"[0-9]+", self.version)[1])
        self.port, self.certificate = free_port(), self.folder / "certs/apiserver.crt"
        self.token = secrets.token_hex(16)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        (self.folder / "signing.key").write_text(_signing_key())
        self.kubeconfig = self.write_kubeconfig("admin", self.token)
        self._etcd = self._start_etcd()
        self.start_api_server()
        self.install(crds)
        # After the CRDs, because the garbage collector looks for new types only every 30 s.
        flags = {
            "kubeconfig": self.kubeconfig,
            "secure-port": "0",
            "leader-elect": "false",
            "controllers": "garbagecollector,serviceaccount,disruption,resourcequota",
            "kube-api-qps": 500,
        }
        self._start("kube-controller-manager", flags)

    def _start(self, program: str, flags: Mapping[str, object]) -> int:
        words = [f"--{key}={value}" for key, value in flags.items() if value]
        return self.processes.start(program, [self._programs / program, *words], os.environ | _GO)

    def _start_etcd(self) -> str:
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        flags = {
            "data-dir": self.folder / "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
            "unsafe-no-fsync": "true",
        }
        self._start("etcd", flags)
        return clients

    def start_api_server(self) -> None:
        # This etcd is too old for watch lists. Mutating policies stand in for webhooks in the tests.
        gates = ["WatchList=false"]
        if self.minor >= 34:
            gates.append("MutatingAdmissionPolicy=true")
        flags = {
            "etcd-servers": self._etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "cert-dir": self.certificate.parent,
            "service-account-key-file": self.folder / "signing.key",
            "service-account-signing-key-file": self.folder / "signing.key",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-cluster-ip-range": "10.0.0.0/16",
            "token-auth-file": self.folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "enable-priority-and-fairness": "false",
            "feature-gates": ",".join(gates) if self.minor >= 27 else "",
            "runtime-config": "admissionregistration.k8s.io/v1beta1=true" if self.minor >= 34 else "",
        }
        self._api_server = self._start("kube-apiserver", flags)
        until(self._ready, "the API server", 120)

    def stop_api_server(self) -> None:
        self.processes.kill(self._api_server)

    def _ready(self) -> bool:
        self.processes.check("kube-apiserver", self._api_server)
        if not self.certificate.exists():
            return False
        self.api = Api(connect({}, str(self.kubeconfig), None, 16), Throttle(1e6, 16), 60, manager="kubectl")
        with suppress(Unavailable):
            return self.api.send("GET", "/readyz").status == 200
        return False

    def write_kubeconfig(self, user: str, token: str, server: str = "") -> Path:
        cluster = {"server": server or f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "podmend-local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "podmend-local", "context": {"cluster": "local", "user": user}}],
        }
        path = self.folder / f"{user}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def token_of(self, namespace: str, account: str) -> str:
        request = Call(
            "create", SERVICE_ACCOUNT, namespace, account, "token", body={"spec": {"expirationSeconds": 86400}}
        )
        return str(self.api.call(request)["status"]["token"])

    def install(self, crds: Sequence[Obj]) -> None:
        for crd in crds:
            self.api.create(CRD, "", crd)
        wanted = {name(crd) for crd in crds}

        def established() -> bool:
            found = self.api.find(CRD, "")
            return wanted <= {name(crd) for crd in found if condition(crd, "Established").get("status") == "True"}

        until(established, "the CRDs")

    def add_namespace(self, namespace: str, *accounts: str) -> None:
        self.api.create(NAMESPACE, "", {"metadata": {"name": namespace}})
        for account in ("default", *accounts):
            with suppress(Conflict):  # The controller manager may have been quicker.
                self.api.create(SERVICE_ACCOUNT, namespace, {"metadata": {"name": account}})


@contextmanager
def control_plane(crds: Sequence[Obj]) -> Iterator[ControlPlane]:
    programs = control_plane_programs()
    with Processes() as processes:
        yield ControlPlane(processes, programs, crds)

"""Each way to reach the API server."""

import datetime
import json
import os
import shutil
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from kubernetes.config import incluster_config

from podmend.cluster import connect
from podmend.cluster.settings import Cluster
from podmend.model.errors import Unavailable
from podmend.model.objects import format_time
from podmend.model.reference import POD


def test_a_pod_uses_its_account_and_follows_a_new_token(plane, tmp_path, monkeypatch):
    monkeypatch.setattr(connect, "ACCOUNT", tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(plane.certificate, tmp_path / "ca.crt")
    (tmp_path / "namespace").write_text("podmend")
    (tmp_path / "token").write_text("expired")
    api = Cluster({"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(plane.port)}).api
    with pytest.raises(Unavailable, match="401"):
        api.find(POD, "podmend")
    (tmp_path / "token").write_text(plane.account_token)
    later = datetime.datetime.now(datetime.UTC).astimezone().replace(tzinfo=None) + datetime.timedelta(minutes=2)
    clock = SimpleNamespace(datetime=SimpleNamespace(now=lambda: later))  # The library reads the file each minute.
    monkeypatch.setattr(incluster_config, "datetime", clock)
    assert api.find(POD, "podmend") == []


def test_a_merged_kubeconfig_with_a_plugin_and_a_relative_certificate_works(plane, tmp_path):
    config = json.loads(plane.kubeconfig.read_text())
    version = "client.authentication.k8s.io/v1"
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": plane.account_token}})
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", f"print({credential!r})"]}
    config["users"][0]["user"] = {"exec": plugin}
    config["contexts"][0]["context"]["namespace"] = "mine"
    config["clusters"][0]["cluster"]["certificate-authority"] = "ca.crt"
    shutil.copy(plane.certificate, tmp_path / "ca.crt")
    (tmp_path / "config").write_text(json.dumps(config))
    api = Cluster({"KUBECONFIG": f"{tmp_path / 'absent'}{os.pathsep}{tmp_path / 'config'}"}).api
    assert (api.find(POD, "podmend"), api.connection.namespace) == ([], "mine")


def kubeconfig_with(plane, path, user=None, **cluster):
    config = json.loads(plane.kubeconfig.read_text())
    config["users"][0]["user"] = user or config["users"][0]["user"]
    config["clusters"][0]["cluster"] |= cluster
    path.write_text(json.dumps(config))
    return str(path)


@pytest.mark.parametrize(("seconds", "runs"), [(200, 1), (-1, 4)])
def test_a_credential_plugin_runs_again_only_once_its_token_has_expired(plane, tmp_path, seconds, runs):
    version, ends = (
        "client.authentication.k8s.io/v1",
        datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds),
    )
    status = {"token": plane.account_token, "expirationTimestamp": format_time(ends)}
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    plugin = {"apiVersion": version, "command": "sh", "args": ["-c", f"echo >> {tmp_path}/runs; echo '{credential}'"]}
    api = Cluster({}, kubeconfig_with(plane, tmp_path / "config", {"exec": plugin})).api
    assert [api.find(POD, "podmend") for _ in range(3)] == [[]] * 3
    assert (tmp_path / "runs").read_text() == "\n" * runs


def test_a_token_file_is_read_again(plane, tmp_path):
    (tmp_path / "token").write_text("expired")
    api = Cluster({}, kubeconfig_with(plane, tmp_path / "config", {"tokenFile": "token"})).api
    (tmp_path / "token").write_text(f"{plane.account_token}\n")
    assert api.find(POD, "podmend") == []


def certify(folder, name, issuer, *extensions):
    (folder / "extensions").write_text(
        "\n".join((*extensions, "subjectKeyIdentifier=none", "authorityKeyIdentifier=none"))
    )
    signer = f"-CA {issuer}.crt -CAkey {issuer}.key" if issuer else f"-key {name}.key"
    request = f"openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -subj /CN={name}"
    for command in (f"{request} -out csr", f"openssl x509 -req -in csr {signer} -extfile extensions -out {name}.crt"):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize(("trusted", "accepted"), [("root", True), ("intermediate", True), ("other", False)])
def test_a_ca_with_no_key_identifiers_or_only_an_intermediate_is_trusted(plane, tmp_path, trusted, accepted):
    for name, issuer in (("root", ""), ("other", ""), ("intermediate", "root")):
        certify(tmp_path, name, issuer, "basicConstraints=CA:TRUE")
    certify(tmp_path, "server", "intermediate", "subjectAltName=IP:127.0.0.1")
    (tmp_path / "chain").write_text(
        "".join((tmp_path / f"{name}.crt").read_text() for name in ("server", "intermediate"))
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "chain", tmp_path / "server.key")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        cluster = {"server": f"https://127.0.0.1:{server.server_port}", "certificate-authority": f"{trusted}.crt"}
        api = Cluster({}, kubeconfig_with(plane, tmp_path / "config", **cluster)).api
        with pytest.raises(Unavailable, match="answered 501" if accepted else "certificate verify failed"):
            api.find(POD, "podmend")


@pytest.mark.parametrize("code", [200, 429, 503])
def test_an_answer_with_no_body_is_an_error_that_a_retry_may_mend(plane, tmp_path, code):
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(code)
            self.send_header("Retry-After", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        path = kubeconfig_with(plane, tmp_path / "config", server=f"http://127.0.0.1:{proxy.server_port}")
        with pytest.raises(Unavailable):
            Cluster({"KUBECONFIG": path}).api.get(POD, "podmend", "a")
        proxy.shutdown()

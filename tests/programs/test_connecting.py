"""Proxies and client certificates, against small servers on loopback. The real kubectl shows what is right."""

import base64
import json
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import pytest

from podmend.cluster.settings import Cluster
from podmend.model.errors import BadInput, Unavailable
from podmend.model.reference import POD
from tests.support.tools import run

PASSWORD, WRITTEN = "s3cr3t@:/ö", "s3cr3t%40%3A%2F%C3%B6"
NAME = "api.invalid"
"""Only the proxies know where it is."""


@contextmanager
def serving(handler, tls=None):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads, server.seen, server.refused = True, [], set()
        server.port = server.server_address[1]
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name in ("server", "first", "second"):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        command += (
            f" -subj /CN={name} -keyout {name}.key -out {name}.crt -addext subjectAltName=IP:127.0.0.1,DNS:{NAME}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def server_tls(keys):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(keys / "server.crt", keys / "server.key")
    return tls


class WhoAsks(BaseHTTPRequestHandler):
    """Keeps its connections open, as the API server does."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        certificate = self.connection.getpeercert()
        name = certificate["subject"][0][0][1] if certificate else None
        self.server.seen.append((name, self.headers["Authorization"], self.headers["Proxy-Authorization"]))
        body = b'{"metadata": {}, "items": []}'
        self.send_response(401 if name in self.server.refused else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def api_server(keys):
    tls = server_tls(keys)
    tls.verify_mode = ssl.CERT_OPTIONAL
    for name in ("first", "second"):
        tls.load_verify_locations(keys / f"{name}.crt")
    with serving(WhoAsks, tls) as server:
        yield server


def relay(near, port):
    def pump(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)

    with socket.create_connection(("127.0.0.1", port)) as far:
        threading.Thread(target=pump, args=(far, near), daemon=True).start()
        pump(near, far)


class HttpProxy(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        host, _, port = self.path.rpartition(":")
        given = base64.b64decode(self.headers.get("Proxy-Authorization", "").removeprefix("Basic ")).decode()
        self.server.seen.append((host, given))
        accepted = given in ("", f"jo:{PASSWORD}")
        self.send_response(200 if accepted else 407)
        self.end_headers()
        if accepted:
            relay(self.connection, int(port))

    def log_message(self, *_):
        pass


class SocksProxy(socketserver.StreamRequestHandler):
    def counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def handle(self):
        self.rfile.read(1)
        given, with_password = "", 2 in self.counted()
        self.wfile.write(b"\5\2" if with_password else b"\5\0")
        if with_password:
            self.rfile.read(1)
            given = f"{self.counted().decode()}:{self.counted().decode()}"
            if given != f"jo:{PASSWORD}":
                self.wfile.write(b"\1\1")
                return
            self.wfile.write(b"\1\0")
        by_name = self.rfile.read(4)[3] == 3
        self.server.seen.append((self.counted().decode() if by_name else socket.inet_ntoa(self.rfile.read(4)), given))
        port = int.from_bytes(self.rfile.read(2))
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        relay(self.connection, port)


def proxy_for(scheme, keys):
    return serving(SocksProxy if scheme == "socks5" else HttpProxy, server_tls(keys) if scheme == "https" else None)


def kubeconfig(folder, keys, server, user=None, **more):
    cluster = {"server": server, "certificate-authority": str(keys / "server.crt"), **more}
    parts = {"cluster": cluster, "user": user or {"token": "t"}, "context": {"cluster": "a", "user": "a"}}
    config = {f"{kind}s": [{"name": "a", kind: part}] for kind, part in parts.items()}
    (folder / "config").write_text(json.dumps(config | {"current-context": "a"}))
    return folder / "config"


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
@pytest.mark.parametrize("login", ["", f"jo:{WRITTEN}@"], ids=["open", "password"])
@pytest.mark.parametrize("named_by", ["kubeconfig", "variable"])
def test_a_proxy_is_used_as_kubectl_uses_it(tmp_path, monkeypatch, keys, api_server, scheme, login, named_by):
    with proxy_for(scheme, keys) as proxy:
        url = f"{scheme}://{login}127.0.0.1:{proxy.port}"
        variables = {"https_proxy": url, "HTTPS_PROXY": url} if named_by == "variable" else {}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        setting = {} if variables else {"proxy-url": url}
        path = kubeconfig(tmp_path, keys, f"https://{NAME}:{api_server.port}", **setting)
        done = run("kubectl", "get", "--raw", "/api", kubeconfig=path, env=variables)
        assert done.returncode == 0, done.stderr
        assert Cluster({}, str(path)).api.find(POD, "a") == []
    assert proxy.seen == [(NAME, f"jo:{PASSWORD}" if login else "")] * 2
    assert api_server.seen == [(None, "Bearer t", None)] * 2


@pytest.mark.parametrize(("scheme", "cause"), [("http", "407"), ("socks5", "authentication failed")])
def test_a_proxy_that_refuses_or_is_down_is_named_without_the_password(tmp_path, keys, api_server, scheme, cause):
    def error():
        with pytest.raises(Unavailable) as raised:
            Cluster({}, str(path)).api.find(POD, "a")
        assert f"through the proxy 127.0.0.1:{proxy.port}" in str(raised.value)
        assert "wr0ng" not in str(raised.value)
        return str(raised.value)

    with proxy_for(scheme, keys) as proxy:
        url = f"{scheme}://jo:wr0ng@127.0.0.1:{proxy.port}"
        path = kubeconfig(tmp_path, keys, f"https://127.0.0.1:{api_server.port}", **{"proxy-url": url})
        assert cause in error()
    assert "refused" in error()
    assert api_server.seen == []


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("ftp://jo:s3cr3t@127.0.0.1", "must begin with"),
        ("http://jo:s3cr3t@127.0.0.1:x", "malformed"),
        ("http://", "no host"),
    ],
)
def test_a_proxy_url_that_cannot_be_used_names_the_cause(tmp_path, keys, url, cause):
    with pytest.raises(BadInput, match=f"proxy.*{cause}") as raised:
        Cluster({}, str(kubeconfig(tmp_path, keys, "https://127.0.0.1:1", **{"proxy-url": url})))
    assert "s3cr3t" not in str(raised.value)


VERSION = "client.authentication.k8s.io/v1"


def plugin(folder):
    script = f"echo >> {folder}/runs; cat {folder}/answer"
    return {"exec": {"apiVersion": VERSION, "command": "sh", "args": ["-c", script], "interactiveMode": "Never"}}


def issue(folder, keys, name, **more):
    status = {"clientCertificateData": (keys / f"{name}.crt").read_text(), **more}
    status.setdefault("clientKeyData", (keys / f"{name}.key").read_text())
    (folder / "answer").write_text(json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}))


def with_plugin(folder, keys, api_server):
    return Cluster({}, str(kubeconfig(folder, keys, f"https://127.0.0.1:{api_server.port}", plugin(folder)))).api


def test_a_plugins_certificate_is_renewed_once_it_has_expired(tmp_path, keys, api_server):
    issue(tmp_path, keys, "first", expirationTimestamp="2001-01-01T00:00:00Z")
    api = with_plugin(tmp_path, keys, api_server)
    api.find(POD, "a")
    issue(tmp_path, keys, "second", expirationTimestamp="2101-01-01T00:00:00Z", token="t")
    for _ in range(2):
        api.find(POD, "a")
    assert api_server.seen == [("first", None, None), *[("second", "Bearer t", None)] * 2]
    assert (tmp_path / "runs").read_text() == "\n" * 3


def test_a_certificate_with_no_stated_end_is_renewed_once_it_is_refused(tmp_path, keys, api_server):
    issue(tmp_path, keys, "first")
    api = with_plugin(tmp_path, keys, api_server)
    api.find(POD, "a")
    issue(tmp_path, keys, "second")
    api_server.refused.add("first")
    with pytest.raises(Unavailable, match="401"):
        api.find(POD, "a")
    assert api.find(POD, "a") == []
    assert [name for name, *_ in api_server.seen] == ["first", "first", "second"]


def test_a_renewal_that_fails_names_the_cause(tmp_path, keys, api_server):
    issue(tmp_path, keys, "first", expirationTimestamp="2001-01-01T00:00:00Z")
    api = with_plugin(tmp_path, keys, api_server)
    issue(tmp_path, keys, "second", clientKeyData="")
    with pytest.raises(Unavailable, match=r"can't renew.*without its key"):
        api.find(POD, "a")

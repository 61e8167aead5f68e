"""Kubeconfigs as people have them: podmend must be who kubectl is, where kubectl is."""

import base64
import json

import pytest
import yaml

from podmend.cluster.api import Call
from podmend.cluster.settings import Cluster
from podmend.model.errors import BadInput
from podmend.model.reference import ResourceType
from tests.support.tools import run

WHO = ResourceType("authentication.k8s.io", ("v1",), "SelfSubjectReview", "selfsubjectreviews")


def config(plane, name="a", user=None, **cluster):
    trust = cluster or {"certificate-authority": str(plane.certificate)}
    return {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": f"https://127.0.0.1:{plane.port}", **trust}}],
        "users": [{"name": name, "user": user or {"token": plane.token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": f"of-{name}"}}],
    }


def plugin(script):
    command = {"command": "sh", "args": ["-c", script], "interactiveMode": "Never"}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **command}}


def variants(plane):
    first, other = config(plane), config(plane, "b", {"token": plane.account_token})
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    acting = {"as": "jo", "as-uid": "7", "as-groups": ["red", "blue"], "as-user-extra": {"example.com/why": ["x"]}}
    authority = base64.b64encode(plane.certificate.read_bytes()).decode()
    return {
        "the first current-context": [first, other],
        "the first definition": [config(plane, "a", {"token": plane.account_token}), first],
        "parts in several files": [{"current-context": "b"}, {}, first, other],
        "impersonation": [config(plane, user={"token": plane.token, **acting})],
        "a token file beside it": [config(plane, user={"tokenFile": "token"})],
        "a plugin": [config(plane, user=plugin(f"echo '{json.dumps(answer | {'status': {'token': plane.token}})}'"))],
        "no verification": [config(plane, **{"insecure-skip-tls-verify": True})],
        "a server name": [config(plane, **{"certificate-authority-data": authority, "tls-server-name": "kubernetes"})],
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_podmend_is_who_kubectl_is(plane, tmp_path, encoding):
    (tmp_path / "token").write_text(f"{plane.account_token}\n")
    for variant, files in variants(plane).items():
        paths = [tmp_path / f"config-{number}" for number in range(len(files))]
        for path, content in zip(paths, files, strict=True):
            path.write_text(yaml.safe_dump(content) if content else "", encoding=encoding)
        environ = {"KUBECONFIG": ":".join(map(str, [tmp_path / "absent", *paths]))}
        context = run("kubectl", "config", "current-context", env=environ).stdout.strip()
        api = Cluster(environ).api
        assert (api.connection.context, api.connection.namespace) == (context, f"of-{context}"), variant
        expected = run("kubectl", "auth", "whoami", "-o", "json", env=environ, kubeconfig=paths[0])
        assert api.call(Call("create", WHO, body={}))["status"] == json.loads(expected.stdout)["status"], variant


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"current-context": ""}, "has no current-context"),
        ({"current-context": "z"}, "has no context named z"),
        ({"clusters": None}, "has no cluster named a"),
        ({"clusters": [{"name": "a"}]}, "names no server"),
        ({"users": "text"}, "malformed"),
        ({"users": [{"name": "a", "user": {"tokenFile": "absent"}}]}, "No such file"),
        ({"users": [{"name": "a", "user": {"client-certificate": "absent"}}]}, "does not exist"),
        ({"users": [{"name": "a", "user": plugin("echo log in again >&2; exit 1")}]}, "plugin failed.*log in again"),
    ],
)
def test_a_kubeconfig_that_cannot_be_used_names_the_cause(plane, tmp_path, change, cause):
    (tmp_path / "config").write_text(json.dumps(config(plane) | change))
    with pytest.raises(BadInput, match=cause):
        Cluster({}, str(tmp_path / "config"))

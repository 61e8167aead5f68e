"""Each way to reach the API server."""

import json
import os
import shutil
import sys

import pytest

from podmend.cluster import connect
from podmend.cluster.settings import Cluster
from podmend.model.errors import Unavailable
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

"""How `diff` runs the real kustomize and helm: on which units, with which values, and what they may fetch."""

import json
import os
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tests.support.layouts import BASE, EDITED, IMAGE, TEMPLATE, K, box, chart, commit, diff, edit, overlay, write
from tests.support.tools import run, tools


def test_a_named_kustomization_must_render_and_its_error_quotes_no_value(tmp_path):
    nameless = "apiVersion: v1\nkind: Secret\nmetadata: {}\nstringData: {password: s3cr3t}"
    patch = "resources: [box.yaml]\npatches: ['password: s3cr3t']"
    for edits in ({"base/box.yaml": nameless}, {f"base/{K}": patch}):
        answer = edit(tmp_path, BASE, edits)
        assert (answer.unread, "s3cr3t" in answer.stdout + answer.stderr) == (list(edits), False)
    assert diff(tmp_path, f"old/base/{K}", f"new/base/{K}").code == 2


def test_nothing_is_fetched_unless_asked(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        files = {**BASE, f"prod/{K}": f"resources: [../base, {url}/a.yaml]", f"all/{K}": "resources: [../prod]"}
        files |= {f"patched/{K}": f"resources: [../base]\npatches: [{{path: '{url}/p.yaml'}}]"}
        files |= chart("chart", f"dependencies: [{{name: redis, version: 1.2.3, repository: '{url}'}}]")
        files |= {"chart/values.schema.json": json.dumps({"$ref": f"{url}/schema.json"})}
        answer = edit(tmp_path, files, {"base/box.yaml": box(2), TEMPLATE: EDITED})
        assert (answer.changes, answer.unread) == (["restart base", "restart chart"], ["base/box.yaml"])
        assert "--remote-bases" in answer.report["unread"][0]["reason"]
        answer = edit(tmp_path, files, {"chart/values.yaml": "tag: 0\nredis: {a: 1}"})
        assert answer.report["unread"] == [
            {"path": "chart/values.yaml", "reason": "the chart's dependency redis wasn't fetched"}
        ]
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_remote_base_is_fetched_on_request(tmp_path):
    commit(tmp_path / "upstream", BASE)
    remote = f"resources: ['file://{tmp_path}/upstream//base']\n"
    files = {K: remote}, {K: remote + "images: [{name: agent, newTag: '2'}]"}
    assert (edit(tmp_path, *files).unread, edit(tmp_path, *files, "--remote-bases").changes) == ([K], ["restart ."])


def test_a_dependency_is_fetched_on_request_beside_a_local_one(tmp_path, monkeypatch):
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"HELM_{name}_HOME", str(tmp_path / "helm"))
    write(tmp_path, chart("served/far"))
    assert run("sh", "-c", "helm package far && helm repo index .", cwd=tmp_path / "served").returncode == 0
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        places = {"far": f"http://127.0.0.1:{server.server_port}", "near": "file://../near"}
        needs = [{"name": name, "version": "1.0.0", "repository": place} for name, place in places.items()]
        files = chart("chart", f"dependencies: {needs}", "# None.") | chart(
            "near", template=box("{{ .Values.tag }}", "near")
        )
        edits = {"chart/values.yaml": "far: {tag: 2}\nnear: {tag: 2}"}
        answer = edit(tmp_path, files, edits, "--helm-arg=--dependency-update")
        server.shutdown()
    assert (answer.changes, answer.unread) == (["restart chart"] * 2, [])
    assert not (tmp_path / "new/chart/charts").exists()


def test_values_may_come_from_a_pipe_or_from_inside_each_chart(tmp_path):
    files = chart("chart", template=box("{{ .Values.tag }}-{{ .Values.more }}")) | {"chart/prod.yaml": "more: 1"}
    reader, writer = os.pipe()
    os.write(writer, b"tag: 7")
    os.close(writer)
    answer = edit(tmp_path, files, {"chart/values.yaml": "tag: 2"}, "--values", f"/dev/fd/{reader}")
    os.close(reader)
    assert (answer.code, answer.unread) == (0, [])
    answer = edit(tmp_path, files, {"chart/prod.yaml": "more: 2"}, "--values", "prod.yaml")
    assert ([each["fields"] for each in answer.report["results"]], answer.unread) == ([[IMAGE]], [])
    assert "absent.yaml: No such file" in diff(tmp_path, "old", "new", "--values", "absent.yaml").stderr


def test_only_the_units_that_a_commit_touches_are_rendered(tmp_path):
    log = tmp_path / "log"
    for program in ("helm", "kustomize"):
        write(tmp_path, {f"bin/{program}": f'#!/bin/sh\necho {program} >> {log}\nexec {tools()}/{program} "$@"'})
        (tmp_path / "bin" / program).chmod(0o755)
    commit(tmp_path, BASE | chart("chart") | {f"team-{number}/{K}": overlay(1) for number in range(30)})
    commit(tmp_path, {f"team-7/{K}": overlay(2), "chart/README.md": "New."})
    assert diff(tmp_path, "--git", "HEAD~1..HEAD").changes == ["restart team-7"]
    assert log.read_text().split() == ["kustomize", "kustomize"]


def test_a_helm_that_cannot_skip_schemas_still_renders(tmp_path):
    refuse = 'case "$*" in *--skip-schema*) echo "Error: unknown flag: $2" >&2; exit 1;; esac'
    write(tmp_path, {"bin/helm": f'#!/bin/sh\n{refuse}\nexec {tools()}/helm "$@"'})
    (tmp_path / "bin/helm").chmod(0o755)
    assert edit(tmp_path, chart("chart"), {"chart/values.yaml": "tag: 2"}).changes == ["restart chart"]

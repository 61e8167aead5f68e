"""Small repositories for `diff`, which runs here in the test's own process."""

import json
import os
from dataclasses import dataclass

import pytest
import yaml
from typer.testing import CliRunner

from podmend.cli.main import app
from podmend.local import samples
from podmend.model.errors import BadInput
from tests.support.tools import run, tools

IMAGE = "spec.podTemplate.spec.containers[agent].image"


def box(tag=1, name="box"):
    return yaml.safe_dump(samples.sandbox(name, f"agent:{tag}"))


WATCH = {"podmend.dev/on-config-change": "restart"}
K = "kustomization.yaml"
BASE = {f"base/{K}": "resources: [box.yaml]", "base/box.yaml": box()}
TEMPLATE = "chart/templates/box.yaml"
EDITED = box("{{ .Values.tag }}-b")


def overlay(tag, more=""):
    return f"resources: [../base]\nimages: [{{name: agent, newTag: '{tag}'}}]\n{more}"


def obj(api_version, kind, name="thing", **spec):
    return yaml.safe_dump({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})


def chart(folder, more="", template=None):
    return {
        f"{folder}/Chart.yaml": f"apiVersion: v2\nname: {folder.rpartition('/')[2]}\nversion: 1.0.0\n{more}",
        f"{folder}/values.yaml": "tag: 0",
        f"{folder}/templates/box.yaml": template or box("{{ .Values.tag }}"),
    }


def flux(path, **spec):
    return obj("kustomize.toolkit.fluxcd.io/v1", "Kustomization", path=path, **spec)


def argo(name="a", *more, **source):
    sources = {"sources": [source, *more]} if more else {"source": source}
    return obj("argoproj.io/v1alpha1", "Application", name, destination={"namespace": "agents"}, **sources)


def release(tag):
    return obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", values={"tag": tag}, valuesFrom=[{"name": "settings"}])


def config_map(name, value):
    return json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": value}})


def pods(api_version, kind, tag):
    return obj(api_version, kind, template={"spec": {"containers": [{"name": "a", "image": f"a:{tag}"}]}})


def gated(tag):
    return "{{ if .Values.on }}\n" + box(tag) + "{{ end }}"


def watching(name, on=WATCH):
    """A Sandbox that reads this ConfigMap."""
    sandbox = samples.sandbox("box")
    sandbox["metadata"]["annotations"] = on
    sandbox["spec"]["podTemplate"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": name}}]
    return json.dumps(sandbox)


def case(before, edits, changes=(), unread=(), flags=()):
    return before, edits, list(changes), list(unread), flags


def changing(path, make, beside=()):
    """Only this file changes, and it is unread."""
    return case({**dict(beside), path: make("1")}, {path: make("2")}, unread=[path])


def write(folder, files):
    """None removes a file."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (folder / name).unlink(missing_ok=True)
        else:
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def commit(folder, files):
    write(folder, files)
    script = "git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm change"
    assert run("sh", "-c", script, cwd=folder).returncode == 0


@dataclass
class Answer:
    code: int
    stdout: str
    stderr: str

    @property
    def report(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)

    @property
    def changes(self):
        """Each as `CHANGE UNIT`."""
        results = self.report["results"]
        return sorted(f"{each['change']} {each.get('unit', '.')}" for each in results if each["change"] != "none")

    @property
    def unread(self):
        return [each["path"] for each in self.report["unread"]]


def diff(folder, *words, output="json", input=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PATH", os.pathsep.join((str(folder / "bin"), str(tools()), os.environ["PATH"])))
        patch.setenv("KUBECONFIG", "/nonexistent/kubeconfig")
        done = CliRunner().invoke(app, ["diff", *words, "-o", output], input=input)
    if isinstance(done.exception, BadInput):
        return Answer(2, done.stdout, f"{done.stderr}{done.exception}")
    if not isinstance(done.exception, SystemExit | None):
        raise done.exception
    return Answer(done.exit_code, done.stdout, done.stderr)


def edit(folder, before, edits, *words, **options):
    write(folder / "old", before)
    write(folder / "new", before | edits)
    return diff(folder, "old", "new", *words, **options)

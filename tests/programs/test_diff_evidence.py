"""`diff` exits 0 only where it can show that no pod of our kinds restarts or ends, and does wherever it can."""

import io
import json
import os
import tarfile

import pytest
import yaml

from podmend.local import samples
from tests.support.layouts import (
    BASE,
    TEMPLATE,
    K,
    argo,
    box,
    case,
    changing,
    chart,
    commit,
    config_map,
    diff,
    edit,
    gated,
    obj,
    overlay,
    pods,
    release,
    watching,
    write,
)
from tests.support.tools import BIN, run

OPTIONS = "argocd.argoproj.io/sync-options"
FORCED = {OPTIONS: "Force=true, Replace=true"}
REMOTE = "resources: [box.yaml, web.yaml, 'https://example.invalid/base']"
FINALIZED = {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}


def web(tag, kind="Deployment"):
    return pods("apps/v1", kind, tag)


def changed(text, part, **fields):
    resource = yaml.safe_load(text)
    return yaml.safe_dump(resource | {part: resource[part] | fields})


def noted(notes, team="a", text=None):
    return changed(text or box(), "metadata", annotations=notes, labels={"team": team})


def app(options=(), source=(), **spec):
    """An Application for the folder `app`."""
    return changed(argo(path="app", **dict(source)), "spec", **{"syncPolicy": {"syncOptions": list(options)}, **spec})


def packed(template):
    files = chart("sub", template=template)
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def harmless(path, make, beside=()):
    return case({**dict(beside), path: make("1")}, {path: make("2")})


def relabelled(notes, beside, changes=(), unread=()):
    return case({"app/box.yaml": noted(notes), **beside}, {"app/box.yaml": noted(notes, "b")}, changes, unread)


def hidden_by(application, beside=()):
    """An edit of a chart's values that shows nothing, though with this Application it might."""
    return changing(
        "app/values.yaml", "tag: 0\nother: {}".format, chart("app") | {"a.yaml": application, **dict(beside)}
    )


SPARK = yaml.safe_dump(samples.spark_application("job"))
SUSPENDED = changed(box(), "spec", operatingMode="Suspended")
CLAIMING = yaml.safe_dump(samples.sandbox("box", claim=True))
IN_AGENTS = changed(box(), "metadata", namespace="agents")
RESTARTED = ["restart a.yaml#a"]

ENDS = {
    "a removed Sandbox": case({"a.yaml": box()}, {"a.yaml": None}, ["deleted ."]),
    "a renamed Sandbox": case({"a.yaml": box()}, {"a.yaml": box(name="b")}, ["created .", "deleted ."]),
    "a Sandbox in another namespace": case({"a.yaml": box()}, {"a.yaml": IN_AGENTS}, ["created .", "deleted ."]),
    "a removed SparkApplication": case({"a.yaml": SPARK}, {"a.yaml": None}, ["deleted ."]),
    "a removed SparkConnect": case({"a.json": json.dumps(samples.spark_connect("a"))}, {"a.json": None}, ["deleted ."]),
    "an overlay that drops its base": case(
        {**BASE, f"prod/{K}": "resources: [../base]"}, {f"prod/{K}": "resources: []"}, ["deleted prod"]
    ),
    "the only overlay is removed": case({**BASE, f"prod/{K}": overlay(1)}, {f"prod/{K}": None}, ["deleted prod"]),
    "an Application that excludes it": case(
        {"app/box.yaml": IN_AGENTS, "app/web.yaml": web(1), "a.yaml": app()},
        {"a.yaml": app(source={"directory": {"exclude": "box.yaml"}})},
        ["deleted a.yaml#a"],
    ),
    "a file that Argo CD is told to skip": case(
        {"app/box.yaml": IN_AGENTS, "a.yaml": app()},
        {"app/box.yaml": f"# +argocd:skip-file-rendering\n{IN_AGENTS}"},
        ["deleted a.yaml#a"],
    ),
    "a removed Application with the finalizer": case(
        {"app/box.yaml": IN_AGENTS, "a.yaml": changed(app(), "metadata", **FINALIZED)},
        {"a.yaml": None},
        ["deleted a.yaml#a"],
    ),
    "a renamed Application with the finalizer": case(
        {"app/box.yaml": box(), "a.yaml": changed(app(), "metadata", **FINALIZED)},
        {"a.yaml": changed(app(), "metadata", name="b", **FINALIZED)},
        ["restart a.yaml#b"],
    ),
}
RECREATED = {
    "Force and Replace": relabelled(FORCED, {"a.yaml": app()}, RESTARTED),
    "Force and Replace, with the Application elsewhere": relabelled(FORCED, {}, ["restart app"]),
    "Force, and the Application's Replace": relabelled(
        {OPTIONS: "Force=true"}, {"a.yaml": app(["Replace=true"])}, RESTARTED
    ),
    "Force and Replace are taken off": case({"a.yaml": noted(FORCED)}, {"a.yaml": box()}, ["restart ."]),
    "Force and Replace, and a neighbour's edit": case(
        {"app/job.yaml": noted(FORCED, text=SPARK), "app/web.yaml": web(1), "a.yaml": app()},
        {"app/web.yaml": web(2)},
        ["resubmit a.yaml#a"],
    ),
    "Force and Replace, and an edit in another source": case(
        BASE
        | {"base/box.yaml": noted(FORCED), "web/web.yaml": web(1), "a.yaml": argo("a", {"path": "web"}, path="base")},
        {"web/web.yaml": web(2)},
        RESTARTED,
    ),
    "Force, and an immutable field": case(
        {"a.yaml": noted({OPTIONS: "Force=true"}, text=CLAIMING)},
        {"a.yaml": noted({OPTIONS: "Force=true"}, text=CLAIMING.replace("1Gi", "2Gi"))},
        ["restart ."],
    ),
    "a hook of Argo CD": relabelled({"argocd.argoproj.io/hook": "PostSync"}, {"a.yaml": app()}, RESTARTED),
    "a hook of Helm": relabelled({"helm.sh/hook": "post-install,post-upgrade"}, {"a.yaml": app()}, RESTARTED),
    "a file parameter": case(
        chart("app")
        | {"tag.txt": "1", "a.yaml": app(source={"helm": {"fileParameters": [{"name": "tag", "path": "../tag.txt"}]}})},
        {"tag.txt": "2"},
        RESTARTED,
    ),
    "a chart that an ApplicationSet deploys beside an Application": case(
        chart("app")
        | {"a.yaml": app(source={"helm": {"values": "tag: 9"}})}
        | {
            "s.yaml": obj("argoproj.io/v1alpha1", "ApplicationSet", template={"spec": {"source": {"path": "{{name}}"}}})
        },
        {"app/values.yaml": "tag: 2"},
        ["restart app"],
    ),
    "a folder with a chart and a kustomization": case(
        chart("app") | {f"app/{K}": "resources: [b.yaml]", "app/b.yaml": box(name="b"), "a.yaml": app()},
        {"app/b.yaml": box(2, "b")},
        RESTARTED,
    ),
}
UNREAD = {
    "a HelmRelease": changing("r.yaml", release),
    "behind a remote base": changing(
        "box.yaml", box, {K: "resources: ['https://example.invalid/b']\npatches: [{path: box.yaml}]"}
    ),
    "a Deployment whose image is copied": changing(
        "web.yaml", web, {K: f"{REMOTE}\nreplacements: [{{}}]", "box.yaml": box()}
    ),
    "Helm's kubeVersion": hidden_by(app(source={"helm": {"kubeVersion": "1.30"}})),
    "a newer setting of Helm": hidden_by(app(source={"helm": {"postRenderer": "a"}})),
    "a newer setting of the source": hidden_by(app(source={"future": True})),
    "a newer setting of the spec": hidden_by(app(future=True)),
    "a newer sync option": hidden_by(app(["Future=true"])),
    "ignored differences": hidden_by(app(ignoreDifferences=[{"group": "*", "kind": "Sandbox"}])),
    "a variable in a parameter": hidden_by(app(source={"helm": {"parameters": [{"name": "a", "value": "$A"}]}})),
    "a pattern of values files": hidden_by(
        app(source={"helm": {"valueFiles": ["*.yml"], "ignoreMissingValueFiles": True}})
    ),
    "overrides beside the chart": hidden_by(app(), {"app/.argocd-source-a.yaml": "helm: {values: 'a: 1'}"}),
    "a sync option is added": case(
        {"app/box.yaml": box(), "a.yaml": app()}, {"a.yaml": app(["ServerSideApply=true"])}, unread=["a.yaml"]
    ),
    "a remote chart's sync option": case(
        {"a.yaml": argo(chart="a")},
        {"a.yaml": changed(argo(chart="a"), "spec", syncPolicy={"syncOptions": ["Replace=true"]})},
        unread=["a.yaml"],
    ),
    "the ID of each commit": case(
        chart("app")
        | {"a.yaml": app(source={"helm": {"parameters": [{"name": "tag", "value": "$ARGOCD_APP_REVISION"}]}})},
        {"main.py": "pass"},
        unread=["a.yaml"],
    ),
    "a plugin's script": changing("app/build.sh", str, {"a.yaml": app(source={"plugin": {}})}),
    "a missing file parameter": changing(
        "app/values.yaml",
        "tag: {}".format,
        chart("app") | {"a.yaml": app(source={"helm": {"fileParameters": [{"name": "tag", "path": "absent"}]}})},
    ),
    "a file parameter that names a second file": changing(
        "app/t",
        str,
        chart("app") | {"a.yaml": app(source={"helm": {"fileParameters": [{"name": "a=t,tag", "path": "t"}]}})},
    ),
    "a remote chart's file parameter": changing(
        "tag.txt",
        str,
        {"a.yaml": argo("a", {"ref": "v"}, chart="a", helm={"fileParameters": [{"path": "$v/tag.txt"}]})},
    ),
    "a file that Jsonnet imports": changing("tag.txt", str, {"main.jsonnet": "{tag: importstr 'tag.txt'}"}),
    "a resource's newer sync option": relabelled({OPTIONS: "Future=true"}, {}, unread=["app/box.yaml"]),
    "Force, with the Application elsewhere": relabelled({OPTIONS: "Force=true"}, {}, unread=["app/box.yaml"]),
    "a removed Namespace": case({"n.yaml": obj("v1", "Namespace")}, {"n.yaml": None}, unread=["n.yaml"]),
    "a removed CRD of ours": case(
        {"c.yaml": obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", "sandboxes.agents.x-k8s.io")},
        {"c.yaml": None},
        unread=["c.yaml"],
    ),
    "a prompt that a template may read": changing(
        "chart/prompts/a.md", str, chart("chart", template=box("{{ .Files.Get .Values.file | sha1sum }}"))
    ),
    "a template that reads the release's revision": changing(
        "chart/values.yaml", "tag: {}".format, chart("chart", template=box("{{ .Release.Revision }}"))
    ),
    "a packed dependency that is off by default": changing(
        "chart/charts/sub-1.0.0.tgz", lambda tag: packed(gated(tag)), chart("chart", template="# None.")
    ),
    "an Application that the default values leave out": changing(
        TEMPLATE,
        lambda tag: "{{ if .Values.on }}\n" + argo(chart="a", targetRevision=tag) + "{{ end }}",
        chart("chart"),
    ),
}
HARMLESS = {
    "a Deployment": harmless("web.yaml", web, {"box.yaml": box()}),
    "a removed StatefulSet": case({"web.yaml": web(1, "StatefulSet")}, {"web.yaml": None}),
    "an Argo Rollout": harmless("web.yaml", lambda tag: pods("argoproj.io/v1alpha1", "Rollout", tag)),
    "a chart's Deployment": harmless(
        "chart/values.yaml", "tag: {}".format, chart("chart", template=web("{{ .Values.tag }}"))
    ),
    "a Deployment beside a remote base": harmless("web.yaml", web, {K: REMOTE, "box.yaml": box()}),
    "a Deployment that no kustomization lists": harmless("base/web.yaml", web, BASE),
    "a Deployment in Jinja": harmless("web.yaml", lambda tag: web(tag).replace("thing", "{{ name }}")),
    "a Deployment of an Application with a plugin": harmless(
        "app/web.yaml", web, {"a.yaml": app(source={"plugin": {}})}
    ),
    "a packed dependency with a Deployment": harmless(
        "chart/charts/sub-1.0.0.tgz", lambda tag: packed(web(tag)), chart("chart")
    ),
    "a ConfigMap that its Sandbox ignores": harmless(
        "map.json",
        lambda value: config_map("settings", value),
        {"box.json": watching("settings", on={"podmend.dev/on-config-change": "ignore"})},
    ),
    "Replace alone": relabelled({OPTIONS: "Replace=true"}, {"a.yaml": app(["Replace=true"])}),
    "Force alone": relabelled({OPTIONS: "Force=true"}, {"a.yaml": app()}),
    "Force and Replace in another Application": harmless(
        "web.yaml", web, {"app/box.yaml": noted(FORCED), "a.yaml": app()}
    ),
    "Force and Replace, where only what is out of sync is applied": harmless(
        "app/web.yaml", web, {"app/box.yaml": noted(FORCED), "a.yaml": app(["ApplyOutOfSyncOnly=true"])}
    ),
    "common settings": relabelled(
        {OPTIONS: "Prune=false"},
        {
            "a.yaml": app(
                ["CreateNamespace=true", "ServerSideApply=true"],
                {"repoURL": "a", "targetRevision": "HEAD"},
                ignoreDifferences=[{"group": "apps", "kind": "Deployment"}],
            )
        },
    ),
    "an edit of when to sync": case(
        {"app/box.yaml": box(), "a.yaml": app()},
        {"a.yaml": app(project="b", syncPolicy={"automated": {"prune": True}})},
    ),
    "a renamed Application with no finalizer": case(
        {"app/box.yaml": box(), "a.yaml": app()}, {"a.yaml": changed(app(), "metadata", name="b")}
    ),
}
CASES = {
    f"{title}: {name}": (each, code)
    for title, cases, code in (
        ("ends", ENDS, 1),
        ("restarts", RECREATED, 1),
        ("unread", UNREAD, 2),
        ("harmless", HARMLESS, 0),
    )
    for name, each in cases.items()
}


@pytest.mark.parametrize("name", CASES)
def test_the_exit_code_has_evidence(tmp_path, name):
    (before, edits, changes, unread, _), code = CASES[name]
    answer = edit(tmp_path, before, edits)
    assert answer.unread == unread
    assert answer.changes == changes
    assert answer.code == code


@pytest.mark.parametrize(
    ("before", "after", "code", "total"),
    [
        (box(), SUSPENDED, 1, "1 to stop"),
        (box(), changed(box(), "spec", shutdownTime="2001-01-01T00:00:00Z"), 1, "1 to stop"),
        (SPARK, changed(SPARK, "spec", suspend=True), 1, "1 to stop"),
        (box(), None, 1, "1 to delete"),
        (SUSPENDED, None, 0, "nothing restarts, 1 to delete"),
        (SUSPENDED, box(), 0, "nothing restarts, 1 unaffected"),
    ],
    ids=["suspended", "expired", "spark suspended", "removed", "removed while suspended", "resumed"],
)
def test_a_pod_that_ends_is_never_nothing(tmp_path, before, after, code, total):
    answer = edit(tmp_path, {"a.yaml": before}, {"a.yaml": after}, output="table")
    assert answer.code == code
    assert answer.stdout.splitlines()[-1] == f"Total: {total}."


def test_a_new_application_for_a_folder_ends_no_pod(tmp_path):
    answer = edit(tmp_path, {"app/box.yaml": box()}, {"a.yaml": app()})
    assert answer.changes == ["created a.yaml#a"]
    assert answer.code == 0


def test_an_unmodelled_setting_is_named_without_its_value(tmp_path):
    before, edits, *_ = hidden_by(app(["Future=s3cr3t"], {"helm": {"kubeVersion": "s3cr3t"}}))
    (entry,) = edit(tmp_path, before, edits).report["unread"]
    assert (
        entry["reason"] == "the Application a has what podmend doesn't model: the sync option Future, helm.kubeVersion"
    )


@pytest.mark.parametrize(("path", "make", "code"), [(TEMPLATE, box, 2), ("chart/templates/web.yaml", web, 0)])
def test_without_helm_only_an_edit_that_cannot_matter_passes(tmp_path, path, make, code):
    write(tmp_path / "old", chart("chart") | {path: make(1)})
    write(tmp_path / "new", chart("chart") | {path: make(2)})
    done = run(BIN / "podmend", "diff", "old", "new", cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert done.returncode == code
    assert "needs helm" in done.stdout + done.stderr


def test_a_file_that_an_application_outside_the_path_names_is_unread(tmp_path):
    application = app(source={"helm": {"fileParameters": [{"name": "tag", "path": "tag.txt"}]}})
    commit(tmp_path, chart("app") | {"app/tag.txt": "1", "a.yaml": application})
    commit(tmp_path, {"app/tag.txt": "2"})
    assert diff(tmp_path, "--git", "HEAD~1..HEAD", "app").unread == ["app/tag.txt"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read everything")
@pytest.mark.parametrize("locked", ["a", "a/box.yaml"])
def test_what_may_not_be_read_is_not_taken_for_unchanged(tmp_path, locked):
    for side, tag in (("old", 1), ("new", 2)):
        write(tmp_path / side, {"a/box.yaml": box(tag)})
        (tmp_path / side / locked).chmod(0)
    codes = [diff(tmp_path, "old", "new", *flags).code for flags in ([], ["--exclude=a"])]
    for side in ("old", "new"):
        (tmp_path / side / locked).chmod(0o700)
    assert codes == [2, 0]

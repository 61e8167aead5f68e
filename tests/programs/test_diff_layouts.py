"""What `diff` finds in a repository, and what it admits that it didn't read. With the real kustomize and helm."""

import json

import pytest

from tests.support.layouts import (
    BASE,
    EDITED,
    TEMPLATE,
    WATCH,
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
    flux,
    gated,
    obj,
    overlay,
    pods,
    release,
    watching,
    write,
)
from tests.support.tools import SHARED, needs_shared, run

STATUS = "apiVersion: agents.x-k8s.io/v1beta1\nkind: Sandbox\nmetadata: {name: box}\nstatus: {a: %s}"


def sandbox_template(tag):
    return pods("extensions.agents.x-k8s.io/v1beta1", "SandboxTemplate", tag)


def scheduled(tag):
    return obj("sparkoperator.k8s.io/v1beta2", "ScheduledSparkApplication", template={"image": f"a:{tag}"})


FOUND = {
    "the same name in two folders": case(
        {"a/box.yaml": box(), "b/box.yaml": box(2)}, {"a/box.yaml": box(2)}, ["restart a"]
    ),
    "a kustomization below one that doesn't list it": case(
        {K: "resources: [ks.yaml]", "ks.yaml": flux("./base"), **BASE}, {"base/box.yaml": box(2)}, ["restart base"]
    ),
    "a plain folder below a kustomization": case(
        {K: "resources: [ks.yaml]", "ks.yaml": flux("./app"), "app/box.yaml": box()},
        {"app/box.yaml": box(2)},
        ["restart app"],
    ),
    "a base counts through its overlays": case(
        {**BASE, f"dev/{K}": "resources: [../base]", f"prod/{K}": overlay(9)},
        {"base/box.yaml": box(2)},
        ["restart dev"],
    ),
    "a base that Flux deploys too": case(
        {**BASE, f"canary/{K}": overlay(9), "ks.yaml": flux("./base")}, {"base/box.yaml": box(2)}, ["restart base"]
    ),
    "a component's patch": case(
        {
            **BASE,
            f"prod/{K}": "resources: [../base]\ncomponents: [../big]",
            f"big/{K}": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches: [{path: p.yaml}]",
            "big/p.yaml": box(5),
        },
        {"big/p.yaml": box(6)},
        ["restart prod"],
    ),
    "two overlays renamed at once, with their tags swapped": case(
        {**BASE, f"dev/{K}": overlay(1), f"prod/{K}": overlay(2)},
        {f"dev/{K}": None, f"prod/{K}": None, f"dev-eu/{K}": overlay(2), f"prod-eu/{K}": overlay(1)},
        ["restart dev-eu", "restart prod-eu"],
    ),
    "two folders get unlike names": case(
        {"envs/dev/box.yaml": box(1), "envs/prod/box.yaml": box(2)},
        {
            "envs/dev/box.yaml": None,
            "envs/prod/box.yaml": None,
            "envs/staging/box.yaml": box(1),
            "envs/live/box.yaml": box(2),
        },
    ),
    "an Application moves to another folder": case(
        {"v1/box.yaml": box(1), "v2/box.yaml": box(2), "a.yaml": argo(path="v1")},
        {"a.yaml": argo(path="v2")},
        ["restart a.yaml#a"],
        flags=["--namespace=agents"],
    ),
    "an Application's hidden folder": case(
        {".apps/box.yaml": box(), "a.yaml": argo(path=".apps")}, {".apps/box.yaml": box(2)}, ["restart a.yaml#a"]
    ),
    "a plain file becomes a chart": case({"box.yaml": box()}, {"box.yaml": None, **chart("chart")}, ["restart chart"]),
    "a chart that asks for our API": case(
        chart(
            "chart",
            template='{{ if .Capabilities.APIVersions.Has "agents.x-k8s.io/v1beta1/Sandbox" }}\n'
            + box("{{ .Values.tag }}")
            + "{{ end }}",
        ),
        {"chart/values.yaml": "tag: 2"},
        ["restart chart"],
    ),
    "a library chart as a file dependency": case(
        {
            **chart(
                "chart",
                "dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]",
                box("{{ include `tag` . }}"),
            ),
            "lib/Chart.yaml": "apiVersion: v2\nname: lib\nversion: 1.0.0\ntype: library",
            "lib/templates/_a.tpl": "{{ define `tag` }}1{{ end }}",
        },
        {"lib/templates/_a.tpl": "{{ define `tag` }}2{{ end }}"},
        ["restart chart"],
    ),
    "a file that a template reads": case(
        chart("chart", template=box('{{ .Files.Get "files/tag" }}')) | {"chart/files/tag": "1"},
        {"chart/files/tag": "2"},
        ["restart chart"],
    ),
    "a chart whose default values don't fit its schema": case(
        chart("chart") | {"chart/values.schema.json": '{"required": ["owner"]}'},
        {"chart/values.yaml": "tag: 2"},
        ["restart chart"],
    ),
    "a placeholder for a whole list, beside an edit": case(
        {"a.yaml": box() + "  volumeClaimTemplates: ${CLAIMS}"},
        {"a.yaml": box(2) + "  volumeClaimTemplates: ${CLAIMS}"},
        ["restart ."],
    ),
    "a template's comment": case(chart("chart"), {TEMPLATE: "# Note.\n" + box("{{ .Values.tag }}")}),
    "a flag for helm": case(chart("chart"), {"chart/values.yaml": "tag: 2"}, flags=["--helm-arg=--set=tag=7"]),
    "a flag for kustomize": case(
        {f"prod/{K}": "resources: [../shared/box.yaml]", "shared/box.yaml": box()},
        {"shared/box.yaml": box(2)},
        ["restart prod"],
        flags=["--kustomize-arg=--load-restrictor=LoadRestrictionsNone"],
    ),
    "a chart inside a kustomization": case(
        {K: "helmCharts: [{name: chart}]", **chart("charts/chart")},
        {f"charts/{TEMPLATE}": EDITED},
        ["restart ."],
        flags=["--kustomize-arg=--enable-helm"],
    ),
    "an Application's inline values": case(
        chart("chart") | {"a.yaml": argo(path="chart", helm={"valuesObject": {"tag": 1}})},
        {"a.yaml": argo(path="chart", helm={"values": "tag: 1", "parameters": [{"name": "tag", "value": "2"}]})},
        ["restart a.yaml#a"],
    ),
    "one of two Applications' values files": case(
        chart("chart")
        | {"env/a.yaml": "tag: 1", "env/b.yaml": "tag: 1"}
        | {"a.yaml": argo("a", {"ref": "values"}, path="chart", helm={"valueFiles": ["$values/env/a.yaml"]})}
        | {"b.yaml": argo("b", path="chart", helm={"valueFiles": ["../env/b.yaml"]})},
        {"env/a.yaml": "tag: 2"},
        ["restart a.yaml#a"],
    ),
    "an Application's image": case(
        {**BASE, f"prod/{K}": overlay(9), "a.yaml": argo(path="prod", kustomize={"images": ["agent:9"]})},
        {"a.yaml": argo(path="prod", kustomize={"images": ["agent=example.com:5000/agent:9"]})},
        ["restart a.yaml#a"],
    ),
    "an Application's folder": case(
        {"a.yaml": argo(path="apps", directory={"recurse": True}), "apps/x/box.yaml": box()},
        {"apps/x/box.yaml": box(2)},
        ["restart a.yaml#a"],
    ),
    "files that feed no manifest": case(
        {"box.yaml": box(), "README.md": box(), "package.json": "{}", ".github/ci.yml": "a: 1", "ks.yaml": flux(".")},
        {"README.md": box(2), "package.json": '{"a": 1}', ".github/ci.yml": "a: 2", "main.py": "pass"}
        | {"ks.yaml": flux(".", interval="1h"), "map.json": config_map("other", "1"), "box.yaml": f"# note\n{box()}"},
    ),
    "excluded paths": case(
        {"box.yaml": box(), "tests/a/box.yaml": box()},
        {"tests/a/box.yaml": box() + "\t:", "a/values-dev.yaml": "a: 1"},
        flags=["--exclude=./tests/", "--exclude=values-*.yaml"],
    ),
}
UNREAD = {
    "values that weren't used": changing("chart/values-prod.yaml", "tag: {}".format, chart("chart")),
    "a HelmRelease": changing("release.yaml", release),
    "a HelmRelease's ConfigMap": changing(
        "map.json", lambda value: config_map("settings", value), {"r.yaml": release(1)}
    ),
    "a HelmRelease's generated ConfigMap": changing(
        "a.env",
        "tag={}".format,
        {"r.yaml": release(1), K: "resources: [r.yaml]\nconfigMapGenerator: [{name: settings, envs: [a.env]}]"},
    ),
    "Flux's substitutions": changing("ks.yaml", lambda tag: flux(".", postBuild={"substitute": {"TAG": tag}})),
    "a SandboxTemplate with no pod template": changing("t.yaml", sandbox_template),
    "a chart's ScheduledSparkApplication": changing(
        "chart/values.yaml", "tag: {}".format, chart("chart", template=scheduled("{{ .Values.tag }}"))
    ),
    "an Application's revision": changing("a.yaml", lambda tag: argo(path="base", targetRevision=tag), BASE),
    "a remote chart's version": changing("a.yaml", lambda tag: argo(chart="spark", targetRevision=tag)),
    "an Application that a kustomization patches": changing(
        "apps/p.yaml",
        lambda tag: argo(path="chart", helm={"values": f"tag: {tag}"}),
        chart("chart")
        | {f"apps/{K}": "resources: [a.yaml]\npatches: [{path: p.yaml}]", "apps/a.yaml": argo(path="chart")},
    ),
    "a template that the default values leave out": changing(TEMPLATE, gated, chart("chart")),
    "the version that such a template uses": changing(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: chart\nversion: 1.0.0\nappVersion: v{}".format,
        chart("chart", template=gated("{{ .Chart.AppVersion }}")),
    ),
    "a template that turns to another value with the same default": changing(
        TEMPLATE,
        lambda n: box("{{ .Values.tag" + n + " }}"),
        chart("chart") | {"chart/values.yaml": "tag1: a\ntag2: a"},
    ),
    "a conditional template in a chart that moves": case(
        chart("a/chart", template=gated(1)),
        dict.fromkeys(chart("a/chart")) | chart("chart", template=gated(2)),
        unread=[TEMPLATE],
    ),
    "a subchart that is off by default": changing(
        "chart/charts/sub/templates/box.yaml",
        box,
        chart("chart", "dependencies: [{name: sub, version: 1.0.0, condition: sub.enabled}]", "# None.")
        | chart("chart/charts/sub")
        | {"chart/values.yaml": "sub: {enabled: false}"},
    ),
    "an Application's values for a dependency that wasn't fetched": changing(
        "a.yaml",
        lambda tag: argo(path="chart", helm={"valuesObject": {"spark": {"tag": tag}}}),
        chart("chart", "dependencies: [{name: spark, version: 1.0.0, repository: '@charts'}]"),
    ),
    "an Application's Helm values, where its path is no chart": changing(
        "a.yaml", lambda tag: argo(path=".", helm={"values": f"tag: {tag}"})
    ),
    "an Application's cluster": changing(
        "a.yaml", lambda name: argo(path="base").replace("destination:", f"destination:\n    name: c{name}"), BASE
    ),
    "a sealed Secret for a HelmRelease": changing(
        "s.yaml", lambda text: obj("bitnami.com/v1alpha1", "SealedSecret", "settings", a=text), {"r.yaml": release(1)}
    ),
    "substitutions whose Flux Kustomization is elsewhere": changing(
        "map.json", lambda value: config_map("vars", value), {"box.yaml": box("${a:=1}")}
    ),
    "a chart's ConfigMap that a Sandbox watches": changing(
        "chart/values.yaml",
        "tag: {}".format,
        chart("chart", template=watching("{{ .Release.Name }}"))
        | {"chart/templates/map.yaml": config_map("{{ .Release.Name }}", "{{ .Values.tag }}")},
    ),
    "a ConfigMap in a namespace that watches them": changing(
        "map.json",
        lambda value: config_map("settings", value),
        {
            "box.json": watching("settings", on={}),
            "ns.json": json.dumps(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "annotations": WATCH}}
            ),
        },
    ),
    "values for a dependency's dependency": changing(
        "chart/values.yaml",
        "sub: {{spark: {}}}".format,
        chart("chart", "dependencies: [{name: sub, version: 1.0.0, repository: 'file://../sub'}]", "# None.")
        | chart("sub", "dependencies: [{name: spark, version: 1.0.0, repository: '@charts'}]"),
    ),
    "a base that gets its first overlay, which hides the edit": case(
        BASE, {"base/box.yaml": box(2), f"canary/{K}": overlay(1)}, unread=["base/box.yaml"]
    ),
    "a base's SandboxTemplate, whose overlay hides the edit": changing(
        "base/box.yaml", sandbox_template, BASE | {f"canary/{K}": overlay(9).replace("agent", "a")}
    ),
    "a HelmRelease in a hidden folder": changing(".flux/release.yaml", release),
    "values with the name of another tool's file": changing("package-values.yaml", "tag: {}".format),
    "encrypted values": changing("prod.yaml.enc", str),
    "Terraform that installs a chart": changing("main.tf", 'resource "helm_release" "a" {{ version = {} }}'.format),
    "a base whose overlay hides the edit": changing(
        "base/box.yaml", box, {f"canary/{K}": overlay(9), f"base/{K}": BASE[f"base/{K}"]}
    ),
    "a file that its kustomization doesn't list": changing("base/extra.yaml", box, BASE),
    "an overridden definition": changing("a.yaml", box, {"b.yaml": box(9)}),
    "a hidden folder": changing(".deploy/box.yaml", box),
    "a Jinja template": changing("box.yaml", lambda tag: box(tag).replace("name: box", "name: {{ name }}")),
    "a placeholder for a whole mapping": case(
        {"a.yaml": box()}, {"a.yaml": box() + "  podTemplate: ${POD}"}, unread=["a.yaml"]
    ),
    "Jsonnet": changing("main.jsonnet", "{{tag: {}}}".format),
    "a test's expected status": changing("assert.yaml", lambda value: STATUS % value),
    "a manifest that was broken before": changing("box.yaml", lambda tag: box(tag) + "\t:"),
    "a broken manifest that moves": case(
        {"a/box.yaml": box() + "\t:"},
        {"a/box.yaml": None, "b/box.yaml": box() + "\t:"},
        unread=["a/box.yaml", "b/box.yaml"],
    ),
    "a manifest that is mended": case({"box.yaml": box() + "\t:"}, {"box.yaml": box()}, unread=["box.yaml"]),
    "a chart that can't be rendered, beside a restart": case(
        chart("chart") | {"box.yaml": box()},
        {TEMPLATE: "{{ fail `no` }}", "box.yaml": box(2)},
        ["restart ."],
        [TEMPLATE],
    ),
    "a kustomization that can't be rendered, whose base is judged": case(
        {**BASE, f"prod/{K}": "resources: [../base, absent.yaml]"},
        {"base/box.yaml": box(2)},
        ["restart base"],
        ["base/box.yaml"],
    ),
}
CASES = {name: each for cases in (FOUND, UNREAD) for name, each in cases.items()}


@pytest.mark.parametrize("name", CASES)
def test_a_change_is_judged_or_listed(tmp_path, name):
    before, edits, changes, unread, flags = CASES[name]
    answer = edit(tmp_path, before, edits, *flags)
    assert answer.changes == changes
    assert answer.unread == unread
    assert answer.code == (2 if unread else 1 if changes else 0)
    # Nothing was written beside the manifests.
    written = {str(each.relative_to(tmp_path / "new")) for each in tmp_path.glob("new/**/*") if each.is_file()}
    assert written == {path for path, content in (before | edits).items() if content is not None}


@needs_shared
@pytest.mark.parametrize("layout", sorted(SHARED.glob("repositories/*/old")), ids=lambda path: path.parent.name)
def test_the_recorded_layouts(layout):
    flags = {"load-restrictor": "--load-restrictor=LoadRestrictionsNone", "kustomize-helm-local": "--enable-helm"}
    flag = flags.get(layout.parent.name)
    answer = diff(layout.parent, "old", "new", *([f"--kustomize-arg={flag}"] if flag else []))
    only_listed = layout.parent.name in ("env-values-file", "flux-substitute", "base-deployed-too")
    assert answer.code == (2 if only_listed else 1)
    assert len(answer.unread if only_listed else answer.changes) == 1


def test_what_is_broken_but_unchanged_is_named_and_passes_strict(tmp_path):
    broken = {"ci/job.yaml": "name: {{ name }}", "tests/assert.yaml": STATUS % 1, ".release.yaml": "{{"}
    answer = edit(tmp_path, broken | {"box.yaml": box()}, {"box.yaml": box(2)})
    assert (answer.code, answer.unread) == (1, [])
    assert [each["path"] for each in answer.report["skipped"]] == ["ci/job.yaml", "tests/assert.yaml"]
    assert "Skipped new/ci/job.yaml:1" in answer.stderr


@pytest.mark.parametrize("beside", [{}, BASE], ids=["plain", "kustomize"])
@pytest.mark.parametrize("broken", [box() + "\t:", box().replace("spec:", "sepc:", 1)], ids=["syntax", "shape"])
def test_a_change_that_breaks_a_manifest_is_an_error(tmp_path, beside, broken):
    answer = edit(tmp_path, {"base/box.yaml": box(), **beside}, {"base/box.yaml": broken})
    assert (answer.code, answer.stdout, "new/base" in answer.stderr) == (2, "", True)


def test_a_file_that_the_clone_lacks_stops_nothing(tmp_path):
    commit(tmp_path, {"box.yaml": box(), "large.jar": "1"})
    commit(tmp_path, {"box.yaml": box(2)})
    blob = run("git", "rev-parse", "HEAD:large.jar", cwd=tmp_path).stdout.strip()
    (tmp_path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    answer = diff(tmp_path, "--git", "HEAD~1..HEAD")
    assert (answer.changes, answer.unread) == (["restart ."], [])


def test_a_moved_submodule_and_a_link_out_of_the_repository_are_unread(tmp_path):
    repository = tmp_path / "repository"
    write(tmp_path, {"outside.yaml": box()})
    commit(repository / "vendor", {"box.yaml": box()})
    commit(repository, {"README.md": ""})
    commit(repository / "vendor", {"box.yaml": box(2)})
    (repository / "link.yaml").symlink_to(tmp_path / "outside.yaml")
    commit(repository, {})
    answer = diff(repository, "--git", "HEAD~1..HEAD")
    assert (answer.report["results"], answer.unread) == ([], ["link.yaml", "vendor"])
    assert run("git", "status", "--porcelain", cwd=repository).stdout == ""

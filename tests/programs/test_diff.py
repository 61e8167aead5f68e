"""`podmend diff`, with the real git, kustomize, helm and kubectl."""

import copy
import json

import pytest
import yaml

from podmend.local import samples
from podmend.manifests import documents, reading
from podmend.model.objects import dig
from tests.support.layouts import commit, diff, edit, write
from tests.support.tools import run

OLD, NEW = (yaml.safe_dump(samples.sandbox("box", f"agent:{tag}")) for tag in (1, 2))
IMAGE = ["spec.podTemplate.spec.containers[agent].image"]


def changes(folder, *words, **options):
    answer = diff(folder, *words, "--no-strict", **options)
    found = {each["name"]: (each["change"], each["fields"]) for each in answer.report["results"]}
    assert answer.code == any(change in ("restart", "resubmit") for change, _ in found.values())
    return found


def test_two_folders_give_each_resource_its_change(tmp_path):
    def app(name, **spec):
        return json.dumps(samples.spark_application(name) | {"spec": samples.spark_application(name)["spec"] | spec})

    write(
        tmp_path / "old", {"a.yaml": OLD, "b.json": app("edited") + app("paused") + app("gone"), "values.yaml": "a: 1"}
    )
    later = (
        app("edited", sparkConf={"a.b": "c"}) + app("paused", suspend=True, timeToLiveSeconds=9, deps={}) + app("fresh")
    )
    write(tmp_path / "new", {"moved/a.yml": NEW, "b.json": later})
    assert changes(tmp_path, "old", "new") == {
        "box": ("restart", IMAGE),
        "edited": ("resubmit", ["spec.sparkConf[a.b]"]),
        "paused": ("none", []),
        "gone": ("deleted", []),
        "fresh": ("created", []),
    }
    assert changes(tmp_path, "old/a.yaml", "-", input=OLD) == {"box": ("none", [])}


@pytest.mark.parametrize(
    "saved",
    [
        NEW.replace("\n", "\r\n").encode(),
        NEW.encode("utf-8-sig"),
        NEW.encode("utf-16"),
        b"\xfe\xff" + NEW.encode("utf-16-be"),
        f"---\n# note\n---\napiVersion: v1\nkind: Secret\n---\n{NEW}...\n".encode(),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(NEW)]}, indent="\t").encode(
            "utf-8-sig"
        ),
        NEW.replace("name: box", "name: box\n  namespace: default").encode(),
        yaml.safe_dump(yaml.safe_load(NEW), default_flow_style=True).encode(),
    ],
    ids=["crlf", "bom", "utf-16", "utf-16-be", "mixed", "json-list", "namespace", "flow"],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    (found,), (clean,) = (list(reading.parse(data, "file", "default")) for data in (saved, NEW.encode()))
    assert found.resource == clean.resource


SCALARS = "0o644 0644 089 0x1F 0b11 1_000 +1 -0 1e3 1E+3 1.0 1.5 .5 1. 1e y n Yes NO on Off tRue ~ null Null"
SCALARS += " 1:30 = 2001-01-01 2001-01-01T00:00:00Z 1Gi 500m 0o9 _1"
SCALARS += " '1' !!str_1 !!int_'7' !!float_1 !!binary_aGk= 9007199254740993"
TRICKY = (
    "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: thing}\nspec:\n"
    + "".join(
        f"  s{index}: {text.replace('_', ' ', text.startswith('!'))}\n" for index, text in enumerate(SCALARS.split())
    )
    + """\
  keys: {1: a, y: b, 1.5: c, 0x10: d, 2001-01-01: e}
  first: &again {a: 1, b: 1}
  second: &again {a: 2, c: 2}
  latest: *again
  third: &third {a: 3, d: 3}
  merge_after: {a: 9, <<: *again}
  merge_before: {<<: *again, a: 9}
  merge_list: {<<: [*third, *again]}
  repeated: {a: 1, a: 2}
  folded: >
    two
    lines
"""
)


def test_yaml_is_read_as_kubectl_reads_it():
    done = run("kubectl", "patch", "--local", "-f", "-", "--type=merge", "-p", "{}", "-o", "json", input=TRICKY)
    assert done.returncode == 0, done.stderr
    ((_, ours),) = documents.documents(TRICKY.encode(), "file")
    assert json.dumps(ours, sort_keys=True, indent=0) == json.dumps(json.loads(done.stdout), sort_keys=True, indent=0)


@pytest.mark.parametrize(
    "joined",
    [
        f"\ufeff{OLD}---\n\ufeff{NEW}",
        f"\ufeff{OLD}--- # next\n\ufeff---\n{NEW}".replace("\n", "\r\n"),
        "\n".join(f"\ufeff{json.dumps(yaml.safe_load(each))}" for each in (OLD, NEW)),
    ],
    ids=["yaml", "crlf", "json"],
)
def test_joined_files_may_each_have_a_byte_order_mark(joined):
    found = [each for _, each in documents.documents(joined.encode(), "file") if each]
    assert found == [yaml.safe_load(OLD), yaml.safe_load(NEW)]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
BROKEN = {
    "tab": ("a:\n\tb: s3cr3t", "bad.yaml:2: indented with a tab"),
    "no-break space": ("a:\xa0s3cr3t\nb: 1", "bad.yaml:1: a no-break space"),
    "fence": ("```yaml\na: 1\n```", "bad.yaml:1: a code fence"),
    "json-comment": ('{\n  // s3cr3t\n  "a": 1}', "bad.yaml:2: neither JSON nor YAML has comments"),
    "quote": ('a: "s3cr3t\nb: 1\n', "from line 1"),
    "bomb": (BOMB, "bad.yaml:7: aliases expand"),
    "cycle": ("\na: &a [*a]", "bad.yaml:2: the anchor &a contains itself"),
    "alias": ("a: *nowhere", "bad.yaml:1: the alias"),
    "deep": ("a: " + "[" * 150 + "]" * 150, "bad.yaml:1: nested deeper"),
    "deep-json": ('{"a":' * 50_000, "bad.yaml:1: nested deeper"),
    "large": (" " * (16 * 2**20 + 1), "larger than the limit"),
    "latin-1": (b"\na: \xe9", "bad.yaml:2: not UTF-8"),
    "mark": ("a: 1\n\ufeff---\nb: 1", "bad.yaml:2: a byte order mark"),
    "control": ("\n\na: \x00", "bad.yaml:3:"),
    "no-kind": ("a: 1", "bad.yaml:1: not a Kubernetes object"),
    "shape": (
        "apiVersion: agents.x-k8s.io/v1beta1\nkind: Sandbox\nmetadata: {name: a}\nspec: []",
        "spec of this Sandbox must be a mapping",
    ),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_broken_input_gives_file_line_and_cause(tmp_path, kind):
    write(tmp_path, {"good.yaml": OLD, "bad.yaml": BROKEN[kind][0]})
    done = diff(tmp_path, "good.yaml", "bad.yaml")
    assert (done.code, done.stdout, done.stderr.count("\n")) == (2, "", 0)
    assert BROKEN[kind][1] in done.stderr
    assert "s3cr3t" not in done.stderr


def test_an_empty_side_and_an_impossible_name_or_version_get_warnings_in_any_locale(tmp_path):
    write(tmp_path, {"old.yaml": OLD, "empty.yaml": "", "odd.yaml": OLD.replace("name: box", "name: bö")})
    write(tmp_path, {"v9.yaml": OLD.replace("v1beta1", "v9")})
    for new, code, warning in (
        ("empty.yaml", 1, "empty by mistake"),
        ("odd.yaml", 1, "would refuse its name"),
        ("v9.yaml", 0, "the version v9"),
    ):
        answer = diff(tmp_path, "old.yaml", new)
        assert answer.code == code
        assert warning in answer.stderr
    done = run("podmend", "diff", "old.yaml", "odd.yaml", cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"})
    assert "sandbox/b\\xf6" in done.stdout


@pytest.mark.parametrize("typed", ["sandbox", "Sandbox.", "'Sandbox '", "\uff33andbox"])
def test_a_misspelled_kind_is_named_as_such(tmp_path, typed):
    (entry,) = edit(tmp_path, {"a.yaml": OLD}, {"a.yaml": OLD.replace("Sandbox", typed)}).report["unread"]
    assert "misspelled" in entry["reason"]


def test_a_field_that_the_operator_drops_gets_a_warning(tmp_path):
    connect = samples.spark_connect("etl")
    write(tmp_path, {"old.json": json.dumps(connect)})
    connect["spec"]["executor"]["instance"] = 3
    connect["spec"]["server"]["template"] = {"spec": {"securityContext": {"capabilities": {"drop": ["ALL"]}}}}
    done = diff(tmp_path, "old.json", "-", input=json.dumps(connect))
    assert done.code == 2
    assert [line.split()[2] for line in done.stderr.splitlines()[:-1]] == [
        "spec.executor.instance",
        "spec.server.template.spec.securityContext.capabilities",
    ]


CHART = {
    "chart/Chart.yaml": "apiVersion: v2\nname: c\nversion: 1.0.0",
    "chart/templates/a.yaml": OLD.replace("agent:1", "agent:{{ .Values.tag }}").replace("name: box", "name: charted"),
}
OVERLAY = "resources: [../base]\nnamePrefix: prod-\nimages: [{name: agent, newTag: '%s'}]"


@pytest.fixture
def repository(tmp_path):
    base = {"deploy/base/kustomization.yaml": "resources: [a.yaml]", "deploy/base/a.yaml": OLD}
    commit(tmp_path, CHART | base | {"prod.yaml": "tag: 1", "deploy/prod/kustomization.yaml": OVERLAY % 1})
    commit(tmp_path, {"prod.yaml": "tag: 2", "deploy/prod/kustomization.yaml": OVERLAY % 2})
    return tmp_path


def test_two_revisions_are_rendered_without_touching_the_work_tree(repository):
    write(repository, {"deploy/base/a.yaml": "not: [committed", "prod.yaml": "tag: 1"})
    before = run("git", "status", "--porcelain", cwd=repository).stdout
    assert changes(repository, "--git", "HEAD~1..HEAD", "deploy") == {"prod-box": ("restart", IMAGE)}
    assert changes(repository / "chart", "--git", "HEAD~1...", "--values", "../prod.yaml") == {
        "charted": ("restart", IMAGE)
    }
    assert changes(repository, "--git", "HEAD..HEAD", "deploy/prod") == {"prod-box": ("none", [])}
    assert changes(repository, "--git", "HEAD~1..", "deploy/prod/kustomization.yaml") == {
        "prod-box": ("restart", IMAGE)
    }
    assert run("git", "status", "--porcelain", cwd=repository).stdout == before
    for words, cause in (
        (["--git=--output=x..HEAD"], "is not a commit"),
        (["--git", "HEAD..", "nowhere"], "in neither revision"),
    ):
        done = diff(repository, *words)
        assert (done.code, cause in done.stderr) == (2, True)


def spec_edit(tmp_path, resource, *edits):
    """The result of going from one edit of a resource's spec to another, and the unread files."""
    before, after = ({"a.json": json.dumps(resource | {"spec": resource["spec"] | each})} for each in edits)
    answer = edit(tmp_path, before, after)
    (result,) = answer.report["results"]
    return result["change"], result["fields"], result.get("warnings", []), answer.unread


def server(memory, **pod):
    container = {"name": "server", "resources": {"limits": {"memory": memory}}}
    return {"server": {"template": {"spec": {"containers": [container], **pod}}}}


@pytest.mark.parametrize(
    ("after", "fields"),
    [
        (server("${MEMORY}"), []),
        (server("${LARGE}"), ["spec.server.template.spec.containers[server].resources.limits[memory]"]),
        (server("${MEMORY}", hostNetwork="${HOST}"), ["spec.server.template.spec.hostNetwork"]),
        (server("${MEMORY}") | {"sparkConf": {"a": "b"}}, ["spec.sparkConf[a]"]),
    ],
)
def test_a_placeholder_is_compared_as_text_and_hides_no_other_edit(tmp_path, after, fields):
    found = spec_edit(tmp_path, samples.spark_connect("etl"), server("${MEMORY}"), after)
    assert found == ("restart" if fields else "none", fields, [], [])


@pytest.mark.parametrize(
    ("resource", "path"),
    [
        (samples.sandbox("box"), "spec.podTemplate.spec.newField"),
        (samples.sandbox("box"), "spec.podTemplate.spec.containers[agent].imagePulPolicy"),
        (samples.spark_connect("etl"), "spec.executor.coreRequest"),
        (samples.spark_application("app"), "spec.executor.instnaces"),
    ],
)
def test_an_edit_of_an_unknown_field_is_a_warning_and_unread(tmp_path, resource, path):
    def having(value):
        spec = copy.deepcopy(resource["spec"])
        *parents, name = path.split(".")[1:]
        holder = dig(spec, *(each.partition("[")[0] for each in parents))
        (holder[0] if isinstance(holder, list) else holder)[name] = value
        return spec

    for before, after in ((having({"a": 1}), having({"a": 2})), ({}, having(1)), (having(1), {})):
        change, _, (warning,), unread = spec_edit(tmp_path, resource, before, after)
        assert (change, warning.split()[0], unread) == ("none", path, ["a.json"])
    assert spec_edit(tmp_path, resource, having(1), having(1) | {"suspend": None})[3] == []


def test_an_edit_of_volume_claim_templates_is_said_to_be_refused(tmp_path):
    box = samples.sandbox("box", claim=True)
    larger = json.loads(json.dumps(box["spec"]).replace("1Gi", "2Gi"))
    (warning,) = spec_edit(tmp_path, box, {}, larger)[2]
    assert warning == "spec.volumeClaimTemplates is immutable, so the API server would refuse this edit"


@pytest.mark.parametrize("make", [samples.sandbox, samples.spark_connect, samples.spark_application])
def test_a_changed_restart_on_restarts_but_adding_or_removing_it_does_not(tmp_path, make):
    for name, notes in (("none", {}), ("a", {"podmend.dev/restart-on": "a"}), ("b", {"podmend.dev/restart-on": "b"})):
        write(tmp_path, {name: json.dumps(make("x") | {"metadata": {"name": "x", "annotations": notes}})})
    change = "resubmit" if make is samples.spark_application else "restart"
    assert changes(tmp_path, "a", "b")["x"] == (change, ["metadata.annotations[podmend.dev/restart-on]"])
    assert changes(tmp_path, "none", "a")["x"] == changes(tmp_path, "a", "none")["x"] == ("none", [])

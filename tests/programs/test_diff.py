"""`podmend diff`, with the real git, kustomize, helm and kubectl."""

import json

import pytest
import yaml
from markdown_it import MarkdownIt

from podmend.local import samples
from podmend.manifests import reading
from tests.support.tools import ROOT, run

OLD, NEW = (yaml.safe_dump(samples.sandbox("box", f"agent:{tag}")) for tag in (1, 2))
IMAGE = ["spec.podTemplate.spec.containers[agent].image"]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def diff(folder, *words, **options):
    done = run("podmend", "diff", *words, "-o", "json", cwd=folder, **options)
    assert done.returncode in (0, 1), done.stderr
    found = {each["name"]: (each["change"], each["fields"]) for each in json.loads(done.stdout)["results"]}
    assert done.returncode == any(change in ("restart", "resubmit") for change, _ in found.values())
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
    assert diff(tmp_path, "old", "new") == {
        "box": ("restart", IMAGE),
        "edited": ("resubmit", ["spec.sparkConf[a.b]"]),
        "paused": ("none", []),
        "gone": ("deleted", []),
        "fresh": ("created", []),
    }
    assert diff(tmp_path, "old/a.yaml", "-", input=OLD) == {"box": ("none", [])}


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
    ((_, ours),) = reading.documents(TRICKY.encode(), "file")
    assert json.dumps(ours, sort_keys=True, indent=0) == json.dumps(json.loads(done.stdout), sort_keys=True, indent=0)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
BROKEN = {
    "tab": ("a:\n\tb: s3cr3t", "bad.yaml:2: found character"),
    "quote": ('a: "s3cr3t\nb: 1\n', "from line 1"),
    "bomb": (BOMB, "bad.yaml:7: aliases expand"),
    "cycle": ("\na: &a [*a]", "bad.yaml:2: the anchor &a contains itself"),
    "alias": ("a: *nowhere", "bad.yaml:1: the alias"),
    "deep": ("a: " + "[" * 150 + "]" * 150, "bad.yaml:1: nested deeper"),
    "deep-json": ('{"a":' * 50_000, "bad.yaml:1: nested deeper"),
    "large": (" " * (16 * 2**20 + 1), "larger than the limit"),
    "latin-1": (b"\na: \xe9", "bad.yaml:2: not UTF-8"),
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
    done = run("podmend", "diff", "good.yaml", "bad.yaml", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert BROKEN[kind][1] in done.stderr
    assert "s3cr3t" not in done.stderr


def test_an_empty_side_and_an_impossible_name_or_version_get_warnings_in_any_locale(tmp_path):
    write(tmp_path, {"old.yaml": OLD, "empty.yaml": "", "odd.yaml": OLD.replace("name: box", "name: bö")})
    write(tmp_path, {"v9.yaml": OLD.replace("v1beta1", "v9")})
    warnings = {"empty.yaml": "empty by mistake", "odd.yaml": "would refuse its name", "v9.yaml": "the version v9"}
    for new, warning in warnings.items():
        done = run("podmend", "diff", "old.yaml", new, cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"})
        assert (done.returncode, warning in done.stderr) == (0, True)


def test_a_field_that_the_operator_drops_gets_a_warning(tmp_path):
    connect = samples.spark_connect("etl")
    write(tmp_path, {"old.json": json.dumps(connect)})
    connect["spec"]["executor"]["instance"] = 3
    connect["spec"]["server"]["template"] = {"spec": {"securityContext": {"capabilities": {"drop": ["ALL"]}}}}
    done = run("podmend", "diff", "old.json", "-", cwd=tmp_path, input=json.dumps(connect))
    assert done.returncode == 0
    assert [line.split()[2] for line in done.stderr.splitlines()] == [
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
    def commit(files):
        write(tmp_path, files)
        for command in (
            ("add", "."),
            ("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "change"),
        ):
            assert run("git", *command, cwd=tmp_path).returncode == 0

    run("git", "init", cwd=tmp_path)
    base = {"deploy/base/kustomization.yaml": "resources: [a.yaml]", "deploy/base/a.yaml": OLD}
    commit(CHART | base | {"prod.yaml": "tag: 1", "deploy/prod/kustomization.yaml": OVERLAY % 1})
    commit({"prod.yaml": "tag: 2", "deploy/prod/kustomization.yaml": OVERLAY % 2})
    return tmp_path


def test_two_revisions_are_rendered_without_touching_the_work_tree(repository):
    write(repository, {"deploy/base/a.yaml": "not: [committed", "prod.yaml": "tag: 1"})
    before = run("git", "status", "--porcelain", cwd=repository).stdout
    assert diff(repository, "--git", "HEAD~1..HEAD", "deploy") == {"prod-box": ("restart", IMAGE)}
    assert diff(repository / "chart", "--git", "HEAD~1...", "--values", "../prod.yaml") == {
        "charted": ("restart", IMAGE)
    }
    assert diff(repository, "--git", "HEAD..HEAD", "deploy/prod") == {"prod-box": ("none", [])}
    assert diff(repository, "--git", "HEAD~1..", "deploy/prod/kustomization.yaml") == {"prod-box": ("restart", IMAGE)}
    assert run("git", "status", "--porcelain", cwd=repository).stdout == before
    for words, cause in (
        (["--git=--output=x..HEAD"], "is not a commit"),
        (["--git", "HEAD..", "nowhere"], "in neither revision"),
    ):
        done = run("podmend", "diff", *words, cwd=repository)
        assert (done.returncode, cause in done.stderr) == (2, True)


@pytest.mark.parametrize(("path", "code"), [("deploy", 0), ("nowhere", 1)])
def test_the_workflow_fails_on_an_error_and_not_on_a_restart(repository, path, code):
    (job,) = yaml.safe_load((ROOT / "gitops/ci/podmend-diff.yml").read_text())["jobs"].values()
    (script,) = (step["run"] for step in job["steps"] if step.get("name") == "Compare")
    env = {"BASE": "HEAD~1", "HEAD": "HEAD", "MANIFESTS": path, "RUNNER_TEMP": str(repository)}
    assert run("bash", "-ec", script, cwd=repository, env=env).returncode == code
    assert ("1 to restart" in (repository / "podmend.md").read_text()) == (code == 0)


def test_names_stay_text_in_markdown_and_in_the_terminal(tmp_path):
    name = "[red]a|b\\|`c` @all <img src=x> [x](http://x)\n# \x1b[2J"
    write(tmp_path, {f"{tag}.json": json.dumps(samples.sandbox(name, f"agent:{tag}")) for tag in (1, 2)})
    table, markdown = (
        run("podmend", "diff", "1.json", "2.json", "-o", form, cwd=tmp_path).stdout for form in ("table", "markdown")
    )
    assert ("\x1b" not in table, "[red]a|b" in table, table.count("\n")) == (True, True, 2)
    html = MarkdownIt("commonmark").enable("table").render(markdown)
    assert (html.count("<td>"), html.count("<code>"), "<img" in html, "<a " in html) == (4, 3, False, False)
    assert "@all &lt;img src=x&gt;" in html

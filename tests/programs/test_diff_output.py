"""`diff`'s table and comment, and the workflow that posts the comment."""

import json
import os
import socketserver
import tempfile
import threading
from http.server import BaseHTTPRequestHandler

import jsonschema
import pytest
import yaml
from markdown_it import MarkdownIt

from podmend.local import samples
from podmend.local.programs import from_conda_forge
from tests.support.layouts import box, commit, diff, edit, write
from tests.support.tools import ROOT, run

WORKFLOW = ROOT / "gitops/ci/podmend-diff.yml"
(JOB,) = yaml.safe_load(WORKFLOW.read_text())["jobs"].values()
STEPS = {step.get("name"): step for step in JOB["steps"]}


def github_tools():
    return from_conda_forge("actionlint", "shellcheck", "gh")


@pytest.mark.parametrize("output", ["table", "markdown", "json", "yaml"])
def test_every_format_lists_what_is_unread_and_then_does_not_reassure(tmp_path, output):
    answer = edit(tmp_path, {"box.yaml": box()}, {"prod-values.yaml": "tag: 2"}, output=output)
    assert answer.code == 2
    assert "prod-values.yaml" in answer.stdout
    assert "nothing restarts" not in answer.stdout
    lenient = diff(tmp_path, "old", "new", "--no-strict", output=output)
    assert lenient.code == 0
    assert lenient.stdout == answer.stdout


def test_with_everything_read_it_says_that_nothing_restarts_and_shows_no_row(tmp_path):
    assert edit(tmp_path, {"box.yaml": box()}, {}, output="table").stdout == "Total: nothing restarts, 1 unaffected.\n"
    assert diff(tmp_path, "old", "new", "--strict", output="markdown").stdout.startswith(
        "### podmend: nothing restarts\n"
    )


def test_the_report_fits_its_schema(tmp_path):
    report = edit(tmp_path, {"a/box.yaml": box(), "b.yaml": "{{"}, {"a/box.yaml": box(2), "c.yaml": "a: 1"}).report
    schema = json.loads((ROOT / "schemas/report.json").read_text())
    jsonschema.validate(report, schema)
    assert report.keys() == {"results", "unread", "skipped"} <= schema["properties"].keys()


def fleet(size, tag, container=lambda _: "agent"):
    boxes = (json.dumps(samples.sandbox(f"box-{number}", f"a:{tag}")) for number in range(size))
    return {"boxes.json": "".join(text.replace('"agent"', f'"{container(n)}"') for n, text in enumerate(boxes))}


def test_three_thousand_identical_changes_are_one_row(tmp_path):
    comment = edit(tmp_path, fleet(3000, 1) | {"same.yaml": box()}, fleet(3000, 2), output="markdown").stdout
    assert (len(comment) < 500, "and 2,997 more" in comment) == (True, True)
    assert comment.endswith("Total: 3,000 to restart, 1 unaffected.\n")


def test_different_changes_beyond_a_comments_size_are_counted(tmp_path):
    before, after = (fleet(300, tag, lambda number: f"{'c' * 200}{number}") for tag in (1, 2))
    comment = edit(tmp_path, before, after, output="markdown").stdout
    assert (len(comment) < 65_536, "more rows don't fit" in comment) == (True, True)


def test_names_stay_text_in_markdown_and_in_the_terminal(tmp_path):
    name = "[red]a|b\\|`c` @all <img src=x> [x](x)\n# \x1b[2J"
    before, after = (
        {f"{name}/a.json": json.dumps(samples.sandbox(name, f"a:{tag}")), f"{name}.yaml": f"a: {tag}"} for tag in (1, 2)
    )
    table, markdown = (edit(tmp_path, before, after, output=form).stdout for form in ("table", "markdown"))
    assert ("\x1b" not in table, table.count("[red]a|b"), table.count("\n")) == (True, 3, 7)
    html = MarkdownIt("commonmark").enable("table").render(markdown)
    assert (html.count("<td>"), "<img" in html, "<a " in html) == (6, False, False)
    assert html.count("@all &lt;img src=x&gt;") == 3


def test_actionlint_accepts_the_workflow():
    done = run(github_tools() / "actionlint", f"-shellcheck={github_tools()}/shellcheck", WORKFLOW)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_workflow_compares_a_forks_commit_without_checking_it_out(tmp_path):
    origin, clone = tmp_path / "origin", tmp_path / "clone"
    commit(origin, {"deploy/box.yaml": box()})
    base = run("git", "rev-parse", "HEAD", cwd=origin).stdout.strip()
    commit(origin, {"deploy/box.yaml": box(2), "values.yml": "tag: 2"})
    head = run("git", "rev-parse", "HEAD", cwd=origin).stdout.strip()
    # On GitHub, only this ref leads to a fork's commit.
    run("sh", "-c", f"git update-ref refs/pull/7/head {head} && git reset --hard {base}", cwd=origin)
    run("git", "clone", f"file://{origin}", clone)
    script = f"{STEPS['Fetch']['run']}\n{STEPS['Compare']['run']}"
    for path, flags, code, heading in (
        ("deploy", "", 0, "### podmend: 1 to restart"),
        ("nowhere", "", 2, ""),
        (".", "", 2, "### podmend: 1 to restart, 1 changed file unread"),
        (".", "--no-strict", 0, "### podmend: 1 to restart, 1 changed file unread"),
        (".", "--exclude tests --exclude *.yml", 0, "### podmend: 1 to restart"),
    ):
        env = {"NUMBER": "7", "BASE": base, "HEAD": head, "MANIFESTS": path, "RUNNER_TEMP": str(tmp_path)}
        assert run("bash", "-ec", script, cwd=clone, env=env | {"FLAGS": flags}).returncode == code
        assert (tmp_path / "podmend.md").read_text().partition("\n")[0] == heading
    assert (clone / "deploy/box.yaml").read_text() == box()


@pytest.fixture
def github(tmp_path):
    """GitHub's API for comments, on a socket that the real gh talks to. Yields the comments."""
    comments = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps([{"id": index} | each for index, each in enumerate(comments)]).encode())

        def sent(self):
            return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

        def do_POST(self):
            comments.append({"user": {"login": "github-actions[bot]"}} | self.sent())
            self.do_GET()

        def do_PATCH(self):
            comments[int(self.path.removeprefix("/repos/a/b/issues/comments/"))] |= self.sent()
            self.do_GET()

        def log_message(self, *_):
            pass

    with tempfile.TemporaryDirectory() as short, socketserver.UnixStreamServer(f"{short}/api", Handler) as server:
        write(tmp_path, {"gh/config.yml": f"version: 1\nhttp_unix_socket: {short}/api"})
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield comments
        server.shutdown()


def test_the_workflow_updates_only_its_own_comment(tmp_path, github):
    mark = STEPS["Comment"]["env"]["MARK"]
    others = [
        {"user": {"login": "someone"}, "body": f"{mark}\nI copied this."},
        {"user": {"login": "github-actions[bot]"}, "body": "Another workflow's comment."},
    ]
    github += map(dict, others)
    env = {"MARK": mark, "NUMBER": "7", "GITHUB_REPOSITORY": "a/b", "RUNNER_TEMP": str(tmp_path)}
    env |= {"GITHUB_STEP_SUMMARY": str(tmp_path / "summary"), "PATH": f"{github_tools()}:{os.environ['PATH']}"}
    env |= {"GH_CONFIG_DIR": str(tmp_path / "gh"), "GH_HOST": "github.localhost", "GH_TOKEN": "none"}
    env |= {"GH_NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1", "XDG_STATE_HOME": str(tmp_path)}
    for result, expected in (("first $(verdict)", "first $(verdict)"), ("", "no verdict")):
        write(tmp_path, {"podmend.md": result})
        done = run("bash", "-ec", STEPS["Comment"]["run"], env=env)
        assert done.returncode == 0, done.stderr
        assert (github[:2], len(github), expected in github[2]["body"]) == (others, 3, True)

"""A bad start gives one clear line and exit 2."""

import json

import pytest

from generate.derived import files
from podmend.cli.main import app, hook
from podmend.local.processes import free_port
from tests.support.tools import ROOT, run


@pytest.fixture
def unreachable(tmp_path):
    cluster = {"name": "c", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}
    config = {"current-context": "c", "clusters": [cluster], "contexts": [{"name": "c", "context": {"cluster": "c"}}]}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    (tmp_path / "broken").write_text("token: [s3cr3t")
    return tmp_path / "kubeconfig"


@pytest.mark.parametrize(
    ("command", "env", "cause"),
    [
        ("podmend plan", {}, "can't reach the API server at https://127.0.0.1"),
        ("podmend -n a reconcile", {}, "can't reach the API server"),
        ("podmend relay --sink http://127.0.0.1:1", {}, "can't reach the API server"),
        ("podmend relay --sink nowhere", {}, "not an http or https URL"),
        ("podmend plan --kubeconfig absent", {}, "no kubeconfig at absent"),
        ("podmend plan --kubeconfig broken", {}, "can't use the kubeconfig broken: malformed"),
        ("podmend plan --context other", {}, "other"),
        ("podmend plan", {"PODMEND_MAX_RESTARTS": "lots"}, "PODMEND_MAX_RESTARTS must be a whole number, or unlimited"),
        ("podmend serve --port PORT", {"PODMEND_HOME": "Not/A"}, "PODMEND_HOME must be a namespace"),
        ("podmend serve --port PORT", {"KUBECONFIG": "absent"}, "no kubeconfig at absent"),
        (
            "functions-framework --source MAIN --target reconcile --host 127.0.0.1 --port PORT",
            {"PODMEND_MODE": "on"},
            "PODMEND_MODE must be",
        ),
        ("podmend hook postsync --app a --timeout soon", {}, "--timeout must be a duration"),
        (
            "podmend demo",
            {"PODMEND_KUBERNETES_VERSION": "latest", "KUBEBUILDER_ASSETS": ""},
            "PODMEND_KUBERNETES_VERSION must be",
        ),
        ("podmend demo", {"KUBEBUILDER_ASSETS": "."}, "lacks etcd"),
    ],
)
def test_a_bad_start_gives_one_line_and_exit_2(unreachable, command, env, cause):
    words = [{"PORT": free_port(), "MAIN": ROOT / "functions/main.py"}.get(word, word) for word in command.split()]
    done = run(*words, kubeconfig=unreachable, env=env, cwd=unreachable.parent)
    assert (done.returncode, done.stderr.count("\n"), "s3cr3t" in done.stderr) == (2, 1, False), done.stderr
    assert cause in done.stderr


def test_every_commands_help_has_examples():
    assert all("podmend " in command.epilog for command in (*app.registered_commands, *hook.registered_commands))
    assert "Examples:\n    podmend plan -A\n" in run("podmend", "plan", "--help").stdout


def test_the_generated_files_are_current():
    assert [path.name for path, text in files().items() if path.read_text() != text] == [], "run make generate"

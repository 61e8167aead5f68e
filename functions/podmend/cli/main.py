"""The `podmend` command. Exit 0: fine. 1: the answer is no. 2: an error."""

import io
import logging
import signal
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer
from typer._completion_classes import completion_init
from typer._completion_shared import Shells, get_completion_script

from podmend.cli import (
    approve,
    cleanup,
    demo,
    diff,
    doctor,
    explain,
    hooks,
    pause,
    plan,
    reconcile,
    relay,
    release,
    restart,
    rollout,
    serve,
    status,
    wait,
)
from podmend.cli.options import examples
from podmend.cli.output import show
from podmend.cluster import shutdown
from podmend.model.errors import PodmendError
from podmend.reconcile.run import LOG


def _group(about: str, *lines: str) -> typer.Typer:
    return typer.Typer(
        help=about,
        epilog=examples(*lines),
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )


def print_version() -> None:
    """Show the version."""
    print(f"podmend {version('podmend')}")


def completion(shell: Annotated[Shells, typer.Argument(show_default=False)]) -> None:
    """Print the script that completes podmend's commands, flags and kinds in a shell."""
    print(get_completion_script(prog_name="podmend", complete_var="_PODMEND_COMPLETE", shell=shell.value))


app = _group(
    "Find the stale pods of Sandboxes and Spark resources, and restart them safely.",
    *("podmend demo", "podmend status -A", "podmend diff --git main..HEAD"),
)
hook = _group("Argo CD's sync hooks.", "podmend hook presync --app data", "podmend hook postsync --app data")
_EXAMPLES: dict[Callable[..., None], tuple[str, ...]] = {
    status.status: ("status -A", "status -n agents -w", "status -A --state Stuck,TimedOut --exit-code"),
    explain.explain: ("explain sandbox/notebook -n agents", "explain pod/etl-server -n spark"),
    plan.plan: ("plan -A", "plan sandbox/notebook -n agents -o yaml", "plan -f sandbox.yaml"),
    reconcile.reconcile: ("reconcile -n spark", "reconcile sparkconnect/etl -n spark", "reconcile -A --yes"),
    rollout.rollout: (
        "rollout -n agents",
        "rollout -A --steps 1,5,25%,100% --min-ready 2m",
        "rollout --app data --yes",
    ),
    wait.wait: ("wait sparkapplication/etl -n spark --timeout 10m", "wait --app data", "wait -n agents -l team=red"),
    restart.restart: ("restart sandbox/notebook -n agents", "restart sparkapplication/etl -n spark"),
    approve.approve: ("approve sandbox/notebook -n agents", "approve -n agents -l team=red"),
    release.release: ("release sandbox/notebook -n agents", "release -A --yes"),
    pause.pause: ("pause", "pause -n agents"),
    pause.resume: ("resume", "resume -n agents"),
    doctor.doctor: ("doctor -A", "doctor -A --as podmend/podmend"),
    cleanup.cleanup: ("cleanup --dry-run", "cleanup"),
    diff.diff: (
        "diff old.yaml new.yaml",
        "diff --git main...HEAD deploy -o markdown",
        "diff v1 v2 --values prod.yaml",
    ),
    serve.serve: ("serve", "serve --target prune_executor_state --port 8081"),
    relay.relay: ("relay --sink http://127.0.0.1:8080",),
    demo.demo: ("demo", "demo --keep"),
    print_version: ("version",),
    completion: ("completion bash >> ~/.bashrc", "completion fish > ~/.config/fish/completions/podmend.fish"),
    hooks.presync: ("hook presync --app data", "hook presync --app data -f manifests/"),
    hooks.postsync: ("hook postsync --app data --timeout 10m --no-fail-on-held",),
}
for _command, _lines in _EXAMPLES.items():
    _words = _lines[0].split()
    _parent, _name = (hook, _words[1]) if _words[0] == "hook" else (app, _words[0])
    _parent.command(_name, epilog=examples(*(f"podmend {line}" for line in _lines)))(_command)
app.add_typer(hook, name="hook")

_WITH_VALUE = ("-n", "--namespace", "--kubeconfig", "--context", "-o", "--output", "-l", "--selector")


def _version(asked: bool) -> None:
    if asked:
        print_version()
        raise typer.Exit


@app.callback()
def _root(_: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False) -> None:
    LOG.addHandler(logging.NullHandler())
    LOG.propagate = False


def _command_first(words: list[str]) -> list[str]:
    """kubectl also takes its flags before the command."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in _WITH_VALUE else 1
    end = at + 2 if words[at : at + 1] == ["hook"] else at + 1
    return words[at:end] + words[:at] + words[end:]


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda *_: shutdown.begin(status=143))
    completion_init()
    try:
        app(_command_first(sys.argv[1:]), prog_name="podmend")
    except PodmendError as error:
        show.note(f"podmend: {error}")
        sys.exit(2)
    except Exception as error:  # Python would exit with 1, which means "no", and a traceback could quote a spec.
        show.note(f"podmend: internal error: {type(error).__name__}; please report it with the command that you ran")
        sys.exit(2)

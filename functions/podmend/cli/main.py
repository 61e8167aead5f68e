"""The `podmend` command. Exit 0: fine. 1: the answer is no. 2: an error."""

import io
import logging
import signal
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from podmend.cli import demo, diff, hooks, mend, operate, services, show
from podmend.cli.options import examples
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


app = _group(
    "Finish what the Spark and agent-sandbox operators leave undone.",
    *("podmend demo", "podmend plan -A", "podmend diff --git main..HEAD"),
)
hook = _group("Argo CD's sync hooks.", "podmend hook presync --app data", "podmend hook postsync --app data")
_EXAMPLES: dict[Callable[..., None], tuple[str, ...]] = {
    mend.plan: ("plan -A", "plan sandbox/notebook -n agents -o yaml", "plan -f sandbox.yaml"),
    mend.reconcile: ("reconcile -n spark", "reconcile sparkconnect/etl -n spark", "reconcile -A --yes"),
    mend.approve: ("approve sandbox/notebook -n agents", "approve -n agents -l team=red"),
    mend.release: ("release sandbox/notebook -n agents", "release -A --yes"),
    operate.pause: ("pause",),
    operate.resume: ("resume", "resume --release-failed"),
    operate.doctor: ("doctor -A", "doctor -A --as podmend/podmend"),
    operate.cleanup: ("cleanup --dry-run", "cleanup"),
    diff.diff: (
        "diff old.yaml new.yaml",
        "diff --git main...HEAD deploy -o markdown",
        "diff v1 v2 --values prod.yaml",
    ),
    services.serve: ("serve", "serve --target prune_executor_state --port 8081"),
    services.relay: ("relay --sink http://127.0.0.1:8080",),
    demo.demo: ("demo", "demo --keep"),
    hooks.presync: ("hook presync --app data", "hook presync --app data -f manifests/"),
    hooks.postsync: ("hook postsync --app data --timeout 10m --fail-on-held",),
}
for _command, _lines in _EXAMPLES.items():
    _parent = hook if _lines[0].startswith("hook") else app
    _parent.command(epilog=examples(*(f"podmend {line}" for line in _lines)))(_command)
app.add_typer(hook, name="hook")

_WITH_VALUE = ("-n", "--namespace", "--kubeconfig", "--context", "-o", "--output", "-l", "--selector")


def _version(asked: bool) -> None:
    if asked:
        print(f"podmend {version('podmend')}")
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
    try:
        app(_command_first(sys.argv[1:]), prog_name="podmend")
    except PodmendError as error:
        show.note(f"podmend: {error}")
        sys.exit(2)
    except Exception as error:  # Python would exit with 1, which means "no", and a traceback could quote a spec.
        show.note(f"podmend: internal error: {type(error).__name__}; please report it with the command that you ran")
        sys.exit(2)

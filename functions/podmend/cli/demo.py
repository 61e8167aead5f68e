"""`podmend demo`."""

import shlex
import signal
import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from podmend.model.errors import PodmendError
from podmend.model.reference import CONFIG_MAP

if TYPE_CHECKING:
    from podmend.local.scenes import Stage

_STYLES = {"problem": "red", "podmend": "cyan", "mended": "green", "FAILED": "bold red"}
_INVITATION = """
The cluster stays up, with a new fleet, and podmend watches it in report mode.
The stand-ins serve every namespace. In another terminal, run:

export KUBECONFIG={kubeconfig} PATH={programs}:"$PATH"
cd {folder}

Then change an image, and roll it out:

podmend status -A
sed s/agent:1.0/agent:2.0/ agents.yaml | kubectl apply -f -
podmend rollout -n agents
podmend explain sandbox/agent-1 -n agents

The image {crashes} is ready at first, and crashes after two seconds.
The image {bad} is never pulled.
docs/walkthrough.md goes on from here. The metrics are at {url}/metrics

Ctrl-C stops it and cleans up."""


def _say(console: Console, label: str, text: str) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True, min_width=7)
    grid.add_row(Text(label, _STYLES[label]), Text(text))
    console.print(Padding.indent(grid, 3))


def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Then leave a fleet to try, until Ctrl-C.")] = False,
) -> None:
    """Show some problems, and mend them. It runs on an embedded control plane, and never touches your cluster."""
    from podmend.local import crds, function, scenes
    from podmend.local.control_plane import control_plane

    console = Console(highlight=False, markup=False, width=None if sys.stdout.isatty() else 120)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    started, mended = time.monotonic(), 0
    console.print("Starting a control plane on 127.0.0.1 ...", style="dim")
    with control_plane(crds.CRDS) as plane:
        for namespace in ("podmend", scenes.NAMESPACE):
            plane.add_namespace(namespace)
        plane.api.create(CONFIG_MAP, "podmend", {"metadata": {"name": "podmend"}, "data": scenes.POLICY})
        stage = scenes.Stage(plane, function.start(plane.processes, plane.kubeconfig))
        console.print(f"Real: etcd, kube-apiserver {plane.version}, kube-controller-manager, functions-framework.")
        console.print(
            "Stand-ins: the kubelet, both operators, Spark's driver and Knative's sources. No container runs."
        )
        for number, scene in enumerate(stage.scenes, 1):
            console.print(f"\n{number}. {scene.__doc__}", style="bold")
            try:
                for line in scene():
                    _say(console, *line)
                mended += 1
            except PodmendError as error:
                _say(console, "FAILED", str(error))
        console.print(f"\nMended {mended} of {len(stage.scenes)} in {time.monotonic() - started:.0f} s.", style="bold")
        if keep:
            _keep(stage)
    raise typer.Exit(0 if mended == len(stage.scenes) else 1)


def _keep(stage: "Stage") -> None:
    from podmend.local import kubelet, playground

    stage.plane.processes.kill(stage.podmend.pid)
    with playground.running(stage.plane) as (podmend, folder):
        crashes, bad = (f"agent:2.0-{word}" for word in (kubelet.CRASHING_IMAGE, kubelet.BAD_IMAGE))
        text = _INVITATION.format(
            kubeconfig=shlex.quote(str(stage.plane.kubeconfig)),
            programs=shlex.quote(str(folder / "bin")),
            folder=shlex.quote(str(folder)),
            url=podmend.url,
            crashes=crashes,
            bad=bad,
        )
        print(text, flush=True)
        try:
            signal.pause()
        except KeyboardInterrupt:
            print()

"""`podmend demo`."""

import json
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

if TYPE_CHECKING:
    from podmend.local.scenes import Stage

_STYLES = {"problem": "red", "podmend": "cyan", "mended": "green", "FAILED": "bold red"}


def _say(console: Console, label: str, text: str) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True, min_width=7)
    grid.add_row(Text(label, _STYLES[label]), Text(text))
    console.print(Padding.indent(grid, 3))


def demo(keep: Annotated[bool, typer.Option("--keep", help="Leave it all running until Ctrl-C.")] = False) -> None:
    """Show five problems, and mend them. It runs on an embedded control plane, and never touches your cluster."""
    from podmend.local import crds, function, scenes
    from podmend.local.control_plane import control_plane

    console = Console(highlight=False, markup=False, width=None if sys.stdout.isatty() else 120)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    started, mended = time.monotonic(), 0
    console.print("Starting a control plane on 127.0.0.1 ...", style="dim")
    with control_plane(crds.CRDS) as plane:
        for namespace in ("podmend", scenes.NAMESPACE):
            plane.add_namespace(namespace)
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
    from podmend.local import scenes, stand_ins

    data = {
        "apiVersion": "agents.x-k8s.io/v1beta1",
        "kind": "Sandbox",
        "namespace": scenes.NAMESPACE,
        "name": "notebook",
    }
    headers = ["Accept: application/json", "Content-Type: application/json", "ce-specversion: 1.0", "ce-id: 1"]
    headers += ["ce-source: curl", "ce-type: dev.knative.apiserver.ref.update"]
    curl = [
        "curl",
        "-s",
        stage.podmend.url,
        *(word for each in headers for word in ("-H", each)),
        "-d",
        json.dumps(data),
    ]
    print("\nIt is all still running, and the stand-ins serve the namespace demo alone.")
    print("Edit sandbox/notebook there, then plan, or send its event:\n")
    print(f"export KUBECONFIG={shlex.quote(str(stage.plane.kubeconfig))}")
    print(
        f"{shlex.quote(sys.executable)} -m podmend plan -A\n{shlex.join(curl)}\n\nCtrl-C stops it and cleans up.",
        flush=True,
    )
    with stand_ins.running(stage.api, scenes.NAMESPACE):
        try:
            signal.pause()
        except KeyboardInterrupt:
            print()

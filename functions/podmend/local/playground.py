"""What `demo --keep` leaves running, and the manual's examples start from: three teams, and podmend in report mode."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from podmend.cluster import budget
from podmend.local import function, programs, samples, stand_ins
from podmend.local.control_plane import ControlPlane
from podmend.local.function import Function
from podmend.local.processes import until
from podmend.local.types import SANDBOX, SANDBOX_CLAIM, SANDBOX_TEMPLATE, SPARK_APP, SPARK_CONNECT, WARM_POOL
from podmend.model.budget import Budget
from podmend.model.errors import Conflict
from podmend.model.objects import Obj, is_ready, name, uid
from podmend.model.reference import CONFIG_MAP, POD, SECRET

POLICY = {"min-ready": "5s"}
"""So that a rollout is over in seconds."""
_TYPES = {each.kind: each for each in (SANDBOX_CLAIM, WARM_POOL, SANDBOX_TEMPLATE, SANDBOX, SPARK_CONNECT, SPARK_APP)}
_PODS = 14


def _agent(name: str) -> Obj:
    sandbox, token = samples.sandbox(name), {"secretKeyRef": {"name": "api-token", "key": "token"}}
    sandbox["spec"]["podTemplate"]["spec"]["containers"][0]["env"] = [{"name": "TOKEN", "valueFrom": token}]
    return sandbox


def _teams() -> dict[str, list[Obj]]:
    return {
        "agents": [_agent(f"agent-{number}") for number in range(1, 7)],
        "research": [samples.sandbox(f"notebook-{number}") for number in (1, 2)],
        "spark": [samples.spark_connect("etl", 2), samples.spark_application("stream", 2)],
    }


def _unapplied() -> dict[str, list[Obj]]:
    """By their files: what the guide to a security fix applies."""
    return {
        "template": [samples.sandbox_template("agent"), samples.warm_pool("agent", 0)],
        "claims": [samples.sandbox_claim(user, "agent") for user in ("alice", "bob", "carol")],
    }


def clear(plane: ControlPlane) -> None:
    """Deletes every resource, and waits for its pods to go. The stand-ins must be running."""
    for type_ in _TYPES.values():
        for each in plane.api.find(type_, ""):
            with suppress(Conflict):  # A claim takes its Sandbox along.
                plane.api.delete(type_, each["metadata"]["namespace"], name(each), uid(each))
    until(lambda: not plane.api.find(POD, ""), "the old pods to go")


def populate(plane: ControlPlane, folder: Path) -> None:
    """Creates the teams' resources as `kubectl apply` would, and writes their manifests into the folder."""
    for namespace, resources in _teams().items():
        with suppress(Conflict):
            plane.add_namespace(namespace)
        for each in resources:
            each["metadata"]["namespace"] = namespace
            applied = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(each)}}
            plane.api.create(_TYPES[each["kind"]], namespace, each | {"metadata": each["metadata"] | applied})
        (folder / f"{namespace}.yaml").write_text(yaml.safe_dump_all(resources, sort_keys=False))
    with suppress(Conflict):
        plane.add_namespace("users")
    for file, resources in _unapplied().items():
        placed = [each | {"metadata": each["metadata"] | {"namespace": "users"}} for each in resources]
        (folder / f"{file}.yaml").write_text(yaml.safe_dump_all(placed, sort_keys=False))
    with suppress(Conflict):
        plane.api.create(SECRET, "agents", {"metadata": {"name": "api-token"}, "stringData": {"token": "first"}})
    until(lambda: sum(map(is_ready, plane.api.find(POD, ""))) == _PODS, "the teams' pods")


def _link_programs(folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "kubectl").symlink_to(programs.kubectl())
    (folder / "podmend").write_text(f'#!/bin/sh\nexec {shlex.join(function.PODMEND)} "$@"\n')
    (folder / "podmend").chmod(0o755)


@contextmanager
def running(plane: ControlPlane) -> Iterator[tuple[Function, Path]]:
    """Yields the function, and a folder with the manifests and with `podmend` and `kubectl` in its `bin`."""
    folder = plane.folder / "playground"
    _link_programs(folder / "bin")
    plane.api.replace(CONFIG_MAP, {"metadata": {"name": "podmend", "namespace": "podmend"}, "data": POLICY})
    with stand_ins.running(plane.api):
        clear(plane)
        budget.update(plane.api, "podmend", "podmend", lambda _: Budget())  # Forgets the scenes' changes.
        populate(plane, folder)
        podmend = function.start(plane.processes, plane.kubeconfig)
        podmend.send("dev.knative.sources.ping", {})  # So that the pods are stamped before anyone edits.
        relay = [*function.PODMEND, "relay", "--sink", podmend.url, "--sweep-interval=5s"]
        plane.processes.start("relay", relay, function.clean_environment(plane.kubeconfig, {}))
        yield podmend, folder

"""The operators, Spark's driver and the garbage collector. Each acts some time after a change."""

import itertools
import json
from contextlib import suppress
from typing import TYPE_CHECKING

from podmend.local import connect_operator, sandbox_operator, spark_driver
from podmend.local.application_operator import ApplicationOperator
from podmend.model.objects import Obj, dig, finished, is_ready, name, owned_by, owners, phase, terminating, uid
from tests.simulation import server
from tests.simulation.store import Refusal
from tests.simulation.workloads import PLURALS, Workload

if TYPE_CHECKING:
    from tests.simulation.world import World

_OWNED = ("pods", "leases", "configmaps", "services")


class Operators:
    def __init__(self, world: "World") -> None:
        self._world, self._store, self._api = world, world.store, server.client(world.store)
        self._due: set[object] = set()
        self._alive: set[str] = set()
        self._executors = itertools.count(1)
        world.store.watchers.append(self._notice)

    def _notice(self, plural: str, old: Obj | None, new: Obj | None) -> None:
        obj, world = new or old, self._world
        (self._alive.add if new else self._alive.discard)(uid(obj))
        if (new is None and plural != "leases") or (old is None and self._is_garbage(obj)):
            world.clock.after(world.lag(1, 10), self._collect, obj["metadata"].get("namespace", ""))
        workload = world.workload_of(obj) if plural in ("pods", *PLURALS.values()) else None
        if workload and workload.ref not in self._due:
            self._due.add(workload.ref)
            world.clock.after(world.lag(0.5, 10), self._reconcile, workload)

    def _is_garbage(self, obj: Obj) -> bool:
        return bool(owners(obj)) and not any(owner["uid"] in self._alive for owner in owners(obj))

    def _collect(self, namespace: str) -> None:
        for plural in _OWNED:
            for each in filter(self._is_garbage, self._store.list(plural, namespace)):
                self._store.delete(plural, namespace, name(each))

    def _reconcile(self, workload: Workload) -> None:
        self._due.discard(workload.ref)
        if (resource := self._store.get(*workload.place)) is None:
            return
        pod = self._store.get("pods", workload.ref.namespace, workload.pod_name)
        if pod and not owned_by(pod, resource):
            return
        if workload.is_application:
            ApplicationOperator()(self._api, workload.ref.namespace)
        elif workload.ref.kind == "sparkconnect":
            self._connect(workload, resource, pod)
        else:
            self._sandbox(workload, resource, pod)
        if pod and workload.ref.kind != "sandbox":
            self._drive(workload, resource, pod)

    def _build(self, workload: Workload, pod: Obj) -> None:
        """The pod comes a moment after the operator has read the spec, which may have changed by then."""

        def create() -> None:
            with suppress(Refusal):
                self._store.create("pods", workload.ref.namespace, pod, "operator")

        self._world.clock.after(self._world.lag(0.05, 2), create)

    def _sandbox(self, workload: Workload, sandbox: Obj, pod: Obj | None) -> None:
        if sandbox["spec"]["operatingMode"] == "Suspended":
            if pod:
                self._store.delete("pods", workload.ref.namespace, name(pod))
        elif pod is None:
            self._build(workload, sandbox_operator.pod(sandbox))
        conditions = sandbox_operator.conditions(sandbox, pod, self._world.clock.date)
        self._store.patch(*workload.place, {"status": {"conditions": conditions}}, "operator", "status")

    def _connect(self, workload: Workload, connect: Obj, pod: Obj | None) -> None:
        namespace = workload.ref.namespace
        if pod is None:
            meta = {"name": f"{name(connect)}-conf", "ownerReferences": sandbox_operator.controlled_by(connect)}
            data = {connect_operator.FILE: json.dumps(connect["spec"]["executor"]["template"])}
            with suppress(Refusal):
                self._store.create("configmaps", namespace, {"metadata": meta, "data": data}, "operator")
            with suppress(Refusal):
                self._store.create("services", namespace, connect_operator.service(connect), "operator")
            self._build(workload, connect_operator.server_pod(connect))
        state = "Ready" if pod and is_ready(pod) else "NotReady"
        if dig(connect, "status", "state") != state:
            self._store.patch(*workload.place, {"status": {"state": state}}, "operator", "status")

    def _drive(self, workload: Workload, resource: Obj, driver: Obj) -> None:
        """A running driver keeps one executor."""
        namespace = workload.ref.namespace
        executors = [each for each in self._store.list("pods", namespace) if owned_by(each, driver)]
        alive = [each for each in executors if not terminating(each) and not finished(each)]
        if phase(driver) == "Running" and not terminating(driver) and not alive:
            executor = spark_driver.executor_pod(resource, driver, next(self._executors))
            self._store.create("pods", namespace, executor, "spark")

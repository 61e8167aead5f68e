"""One simulated cluster with podmend in it. One seed decides everything."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random
from unittest.mock import patch

from podmend.model.objects import Obj, name
from tests.simulation import at_rest, product, server
from tests.simulation.clock import Clock
from tests.simulation.each_step import EachStep
from tests.simulation.events import Events
from tests.simulation.kubelet import Kubelet
from tests.simulation.limits import Limits
from tests.simulation.operators import Operators
from tests.simulation.people import People
from tests.simulation.replicas import Output, Replicas
from tests.simulation.scenario import Scenario
from tests.simulation.store import Store
from tests.simulation.trace import Trace, Violation
from tests.simulation.truth import Truth
from tests.simulation.workloads import Workload

_LONGEST_WAIT = 35 * 60
"""podmend has no longer deadline in any scenario."""


class World:
    def __init__(self, scenario: Scenario, chance: Random) -> None:
        self.scenario, self.chance, self.workloads = scenario, chance, scenario.workloads
        self._by_name = {(each.ref.namespace, each.ref.name): each for each in self.workloads}
        self.limits, self.clock = Limits.of(scenario), Clock()
        self.store, self.trace = Store(self.clock), Trace(self.clock)
        self.faults: Sequence[str] = ()
        """Those that may strike now."""
        self.replicas, self.truth = Replicas(self), Truth(self)
        self.kubelet, self.events, self.people = Kubelet(self), Events(self), People(self)
        Operators(self)
        EachStep(self)

    def workload_of(self, obj: Obj) -> Workload | None:
        """A workload's name has no dash, and the names of its pods begin with it."""
        return self._by_name.get((obj["metadata"].get("namespace"), name(obj).partition("-")[0]))

    def lag(self, usual: float, slow: float) -> float:
        is_slow = self.scenario.slow_cluster and self.chance.random() < 0.4
        return self.chance.uniform(0, slow if is_slow else usual)

    def fault(self, among: Sequence[str], weight: float) -> str:
        """The fault that strikes now, if any."""
        if not self.faults or self.chance.random() >= self.scenario.fault_rate * weight:
            return ""
        return self.chance.choice([each for each in self.faults if each in among] or [""])

    @contextmanager
    def running(self) -> Iterator["World"]:
        """The fleet is up and podmend has seen it once. From then on, the faults strike."""
        canary = self.scenario.canary
        installed = product.installed(
            {} if canary is None else {"PODMEND_CANARY": str(canary).lower()},
            server.Connection(self.replicas.exchange),
            Output(),
            monotonic=lambda: self.clock.now,
            sleep=self.replicas.sleep,
            token_hex=lambda size: self.chance.randbytes(size).hex(),
        )
        with installed, patch("uuid.uuid4", lambda: uuid.UUID(bytes=self.chance.randbytes(16))):
            try:
                self._set_up()
                yield self
            finally:
                self.replicas.kill_all()

    def _set_up(self) -> None:
        store, scenario = self.store, self.scenario
        for namespace in ("podmend", *scenario.namespaces):
            notes = {f"podmend.dev/{key}": text for key, text in scenario.namespace_settings.get(namespace, {}).items()}
            store.create("namespaces", "", {"metadata": {"name": namespace, "annotations": notes}})
            store.create("serviceaccounts", namespace, {"metadata": {"name": "default"}})
            for plural in ("configmaps", "secrets"):
                store.create(plural, namespace, {"metadata": {"name": "settings"}, "data": {"KEY": "MA=="}})
        # The chart's ConfigMap is never empty, so a scenario with no settings spells out one default.
        settings = {"keep-executors": "100"} | scenario.settings
        store.create("configmaps", "podmend", {"metadata": {"name": "podmend"}, "data": settings})
        for workload in self.workloads:
            self.people.create(workload)
        self.clock.run(120)
        self.events.flowing = True
        self.sweep()
        self.clock.run(5)
        self.faults = scenario.faults

    def sweep(self) -> None:
        self.events.sweep()
        self.clock.run(until=lambda: self.replicas.idle)

    def pass_time(self, seconds: float) -> None:
        """Sweeps come at any moment, and less often than on a real cluster, which leaves more to the events."""
        if self.scenario.sweeps:
            at = self.chance.uniform(0, 150)
            while at < seconds:
                self.clock.after(at, self.events.sweep)
                at += self.chance.uniform(30, 400)
        self.clock.run(seconds)

    def let_people_act(self) -> None:
        self.replicas.ambush = self.people.ambush
        first, count = self.scenario.deeds[0], self.scenario.count
        for deed in (first, *self.chance.choices(self.scenario.deeds, k=count - 1)):
            self.people.do(deed)
            self.pass_time(self.chance.choice(self.scenario.gaps) * self.chance.uniform(0.5, 1.5))
        self.replicas.ambush = lambda request: 0

    def come_to_rest(self) -> None:
        """The faults end. Sweeps go on until one writes nothing, and comes later than any deadline."""
        self.faults = ()
        self.trace.tell("the faults end, and time passes")
        if not self.scenario.sweeps:
            self.clock.run(2 * _LONGEST_WAIT)
            at_rest.check_without_sweeps(self)
        self.clock.run(40)
        self.sweep()
        for _ in range(20 + len(self.workloads)):
            self.clock.run(_LONGEST_WAIT)
            before = self.store.version
            self.clock.run(_LONGEST_WAIT)
            self.sweep()
            if self.store.version == before:
                return
        raise Violation("never-rests", "podmend still writes, hours after the last deed")

"""Turns changes into events for the functions, as the relay or Knative does, and loses, repeats and delays some."""

from collections import defaultdict
from typing import TYPE_CHECKING

from podmend.model.objects import Obj, terminating
from podmend.model.reference import Ref
from tests.simulation import product
from tests.simulation.replicas import Call
from tests.simulation.scenario import EVENT_FAULTS
from tests.simulation.trace import Violation
from tests.simulation.workloads import PLURALS

if TYPE_CHECKING:
    from tests.simulation.world import World

_RETRIES = 3


class Events:
    def __init__(self, world: "World") -> None:
        self._world = world
        self._functions = product.APART if world.scenario.separate_functions else product.TOGETHER
        self._idle_replicas: dict[frozenset, list] = defaultdict(list)
        self._waiting: set[tuple] = set()
        self._alarms: dict[tuple, float] = {}
        self.flowing = False
        world.store.watchers.append(self._notice)

    def _notice(self, plural: str, old: Obj | None, new: Obj | None) -> None:
        world = self._world
        workload = world.workload_of(new or old) if plural in ("pods", *PLURALS.values()) else None
        if not self.flowing or workload is None:
            return
        if old and new and not world.scenario.echoes and self._is_sieved(plural, old, new):
            return
        for jobs in self._functions:
            fault, delay = world.fault(EVENT_FAULTS, 8), world.chance.uniform(0, world.chance.choice((0.2, 2, 2)))
            event = (jobs, workload.ref, new is None and plural != "pods")
            if fault:
                world.trace.detail(f"fault: {fault} about {workload.ref}")
            if fault in ("late-event", "repeated-event"):
                world.clock.after(world.chance.choice((0.1, 1, 10, 100)), self._deliver, *event)
            if fault not in ("late-event", "lost-event") and event not in self._waiting:
                self._waiting.add(event)
                world.clock.after(delay, self._deliver, *event)

    def _is_sieved(self, plural: str, old: Obj, new: Obj) -> bool:
        """The relay leaves out the functions' own notes, a Sandbox's status, and that of a pod that is going."""
        if old.get("status") != new.get("status"):
            return plural == "sandboxes" or terminating(old)
        writer = self._world.replicas.writer
        only_notes = old["spec"] == new["spec"] and terminating(old) == terminating(new)
        return only_notes and writer is not None and not writer.words

    def sweep(self) -> None:
        for jobs in self._functions:
            self._deliver(jobs, None, False)

    def _deliver(self, jobs: frozenset, ref: Ref | None, deleted: bool, tries: int = 0) -> None:
        world, idle = self._world, self._idle_replicas[jobs]

        def retry() -> None:
            if tries < _RETRIES or not world.scenario.sweeps:
                world.clock.after(2**tries, self._deliver, jobs, ref, deleted, tries + 1)

        def work(call: Call) -> None:
            self._waiting.discard((jobs, ref, deleted))
            replica = idle.pop(world.chance.randrange(len(idle))) if idle else product.replica()
            errors, look_again = product.handle(replica, jobs, ref, deleted)
            idle.append(replica)
            for error in errors:
                world.trace.detail(f"{call} failed: {error}")
                if "internal error" in error:
                    raise Violation("exception", f"{call}: {error}")
            if errors:
                retry()
            for due, seconds in sorted(look_again.items()):
                self._set_alarm(jobs, due, seconds)

        title = f"event for {ref.name}" if ref else "sweep"
        if world.scenario.separate_functions:
            title += f", {'+'.join(sorted(jobs))}"
        world.replicas.start(Call(title, work))

    def _set_alarm(self, jobs: frozenset, ref: Ref, seconds: float) -> None:
        """Of two deadlines the earlier counts, since its call names the next."""
        clock, seconds = self._world.clock, max(seconds, 0) + 1
        at = clock.now + seconds

        def ring() -> None:
            if self._alarms.get((jobs, ref)) == at:
                del self._alarms[jobs, ref]
                if self._world.fault(("lost-event",), 8) == "":
                    self._deliver(jobs, ref, False)

        if at < self._alarms.get((jobs, ref), float("inf")) - 1:
            self._alarms[jobs, ref] = at
            clock.after(seconds, ring)

"""Runs up to three calls of podmend at once. Each stops before every request, and the agenda says which goes on."""

import io
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import greenlet

from podmend.model.objects import Obj, dig, uid
from tests.simulation import product, server
from tests.simulation.scenario import NETWORK_FAULTS
from tests.simulation.server import Request
from tests.simulation.trace import Violation

if TYPE_CHECKING:
    from tests.simulation.world import World

AT_ONCE = 3
_MOST_REQUESTS = 3000
"""For each resource. A run that makes more is going round in circles."""


class Killed(BaseException):
    """The process is gone. Each request that it still tries raises this again."""


@dataclass
class Call:
    title: str
    work: Callable[["Call"], None]
    words: tuple[str, ...] = ()
    """The command, if it is one."""
    ended: Callable[["Call"], None] = lambda call: None
    number: int = 0
    began: float = 0
    finished: float = math.inf
    dead: bool = False
    exit_code: int | None = None
    output: str = ""
    first_read: dict[str, float] = field(default_factory=dict)
    last_read: dict[str, float] = field(default_factory=dict)
    """When it was shown each object, by UID."""
    locked: dict[str, float] = field(default_factory=dict)
    """When it took each Lease that it holds, by name."""

    def __str__(self) -> str:
        return f"call {self.number} ({self.title})"


class Output(io.TextIOBase):
    def write(self, text: str) -> int:
        if call := getattr(greenlet.getcurrent(), "call", None):
            call.output += text
        return len(text)


class Replicas:
    def __init__(self, world: "World") -> None:
        self._world, self._loop = world, greenlet.getcurrent()
        self._queue: deque[Call] = deque()
        self._threads: list[greenlet.greenlet] = []
        self._calls = self.requests = 0
        self.in_doubt: set[str] = set()
        """The Leases under which a call met a fault, or evicted what may have been going anyway."""
        self.writer: Call | None = None
        """The call whose request the server is answering."""
        self.ambush: Callable[[Request], float] = lambda request: 0
        """May do something just before a request arrives. It returns how long the request is then held up."""

    @property
    def idle(self) -> bool:
        return not self._queue and not self._threads

    def start(self, call: Call) -> None:
        self._queue.append(call)
        self._admit()

    def command(self, *words: str, ended: Callable[[Call], None] = lambda call: None) -> Call:
        def work(call: Call) -> None:
            call.exit_code = product.command(list(words))

        call = Call(f"podmend {words[0]}", work, words, ended)
        self.start(call)
        return call

    def _admit(self) -> None:
        while self._queue and len(self._threads) < AT_ONCE:
            thread = greenlet.greenlet(self._run, self._loop)
            thread.call = self._queue.popleft()
            self._threads.append(thread)
            self._world.clock.after(0, thread.switch)

    def _run(self) -> None:
        thread = greenlet.getcurrent()
        self._calls += 1
        call = thread.call
        call.number, call.began = self._calls, self._world.clock.now
        try:
            call.work(call)
        except Killed:
            pass
        except Exception as error:
            raise Violation("exception", f"{call} raised {error!r}") from error
        finally:
            self._threads.remove(thread)
        call.finished = self._world.clock.now
        call.ended(call)
        self._admit()

    def kill_all(self) -> None:
        """Ends the run, so that no call is left holding anything."""
        self._queue.clear()
        for thread in list(self._threads):
            thread.call.dead, thread.call.ended = True, lambda call: None
            if thread:
                thread.throw(Killed)

    def sleep(self, seconds: float) -> None:
        """A command that polls oversleeps, which saves most of a run's requests."""
        thread = greenlet.getcurrent()
        if thread is not self._loop:
            polls = thread.call.words and seconds > 1
            self._wait(seconds * 5 if polls else seconds)

    def _wait(self, seconds: float) -> None:
        thread = greenlet.getcurrent()
        if thread.call.dead:
            raise Killed
        self._world.clock.after(seconds, thread.switch)
        self._loop.switch()

    def exchange(self, request: Request):
        world, call = self._world, greenlet.getcurrent().call
        self._wait(world.chance.expovariate(30))
        self.requests += 1
        if self.requests > _MOST_REQUESTS * len(world.workloads):
            raise Violation("never-rests", f"podmend has made {self.requests} requests")
        if held_up := self.ambush(request):
            self._wait(held_up)
        fault = self._fault(call, request)
        if fault == "stall":
            self._wait(world.chance.uniform(1, 9))
        elif fault == "death":
            call.dead = True
            raise Killed
        elif fault == "lost-request":
            raise ConnectionResetError("the request was lost")
        elif fault in ("409", "429") or (fault == "500" and world.chance.random() < 0.7):
            return server.reply(world.store, int(fault), {"message": "injected"}, {"Retry-After": "1"})
        code, body = self._answer(call, request)
        if fault == "lost-reply":
            raise ConnectionResetError("the reply was lost")
        if fault == "500":  # The write was made all the same.
            return server.reply(world.store, 500, {"message": "injected"})
        if code < 300:
            self._note_reads(call, request, body)
        return server.reply(world.store, code, body)

    def _fault(self, call: Call, request: Request) -> str:
        """Writes are hit more often, since the gaps between them are where a call can leave things half done."""
        fault = self._world.fault(NETWORK_FAULTS, 3 if request.writes else 0.5)
        if not fault or (fault == "409" and not request.writes):
            return ""
        self.in_doubt.update(call.locked)
        if request.plural == "leases" and request.writes:
            self.in_doubt.add(request.body.get("metadata", {}).get("name", request.name))
        self._world.trace.tell(f"fault: {fault} at {request}, in {call}")
        return fault

    def _answer(self, call: Call, request: Request) -> tuple[int, Obj]:
        self.writer = call
        try:
            code, body = server.answer(self._world.store, request)
        except NotImplementedError as error:
            raise Violation("simulation", str(error)) from error
        finally:
            self.writer = None
        self._world.trace.detail(f"{call}: {request}: {code}")
        return code, body

    def _note_reads(self, call: Call, request: Request, body: Obj) -> None:
        now = self._world.clock.now
        if request.method == "GET":
            for each in body.get("items", [body] if "metadata" in body else []):
                call.first_read.setdefault(uid(each), now)
                call.last_read[uid(each)] = now
        elif request.part == "eviction" and request.writes:
            self.in_doubt.update(call.locked)  # It also succeeds for a pod that is terminating already.
        elif request.plural == "leases" and request.writes:
            holder, lease = dig(body, "spec", "holderIdentity"), body["metadata"]["name"]
            if holder:
                call.locked.setdefault(lease, now)
            else:
                call.locked.pop(lease, None)

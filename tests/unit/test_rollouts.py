"""Any order of edits, pods, crashes, time and dying calls, through the state machine and the budget together."""

from dataclasses import dataclass, field
from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from podmend.decide import policy as policies
from podmend.decide.progress import budget, tracking
from podmend.decide.progress.restart import Signs, advance, holds_slot, needs_mending
from podmend.model.stored import Budget, BudgetEntry, Phase, Restart
from tests.support.observations import NOW

TOTAL, SHARE = 3, 2
POLICY = policies.resolve(
    (("max-restarts", "3", ""), ("max-restarts-per-namespace", "2", ""), ("min-ready", "1m", ""))
)[0]
NAMES = [f"{namespace}{number}" for namespace in "ab" for number in range(3)]
ANY = st.sampled_from(NAMES)


@dataclass
class Resource:
    name: str
    spec: int = 0
    runs: int = 0
    pod: str = "first"
    ready: bool = True
    crashes: int = 0
    suspended: bool = False
    restart: Restart = field(default_factory=Restart)

    def claim(self, pod):
        return BudgetEntry(ref=f"sandbox/{self.name[0]}/{self.name}", uid=self.name, pod=pod)


class Rollouts(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.now, self.budget, self.pods = NOW, Budget(), 0
        self.fleet = {name: Resource(name) for name in NAMES}

    @rule(names=st.sets(ANY, min_size=1))
    def edit(self, names):
        for name in names:
            self.fleet[name].spec += 1

    @rule(name=ANY, ready=st.booleans())
    def a_pod_comes_or_changes(self, name, ready):
        it = self.fleet[name]
        if not it.pod:
            self.pods += 1
            it.pod, it.runs, it.crashes = f"pod-{self.pods}", it.spec, 0
        it.ready = ready

    @rule(name=ANY)
    def crash(self, name):
        self.fleet[name].crashes += 1

    @rule(name=ANY)
    def someone_deletes_the_pod(self, name):
        self.fleet[name].pod = ""

    @rule(name=ANY, suspended=st.booleans())
    def suspend_or_resume(self, name, suspended):
        self.fleet[name].suspended = suspended

    @rule(minutes=st.sampled_from([0.5, 1, 11, 31]))
    def time_passes(self, minutes):
        self.now += timedelta(minutes=minutes)

    @rule(name=ANY)
    def release(self, name):
        if (it := self.fleet[name]).restart.phase is Phase.FAILED:
            self.store(it, it.restart.but(phase=Phase.RELEASED))

    @rule(name=ANY)
    def a_call_dies_after_taking_a_slot(self, name):
        if self.stale(it := self.fleet[name]):
            self.take(it)

    @rule(name=ANY)
    def event(self, name):
        it = self.fleet[name]
        signs = Signs(self.now, it.pod, over=it.suspended, ready=bool(it.pod) and it.ready, crashes=it.crashes)
        self.store(it, advance(it.restart, signs, POLICY))
        if not self.stale(it):
            self.budget = budget.leave(self.budget, name)
        elif self.take(it):
            broken = it.restart.was_broken if needs_mending(it.restart) else not it.ready
            it.restart, it.pod = Restart(phase=Phase.REPLACING, pod=it.pod, at=self.now, was_broken=broken), ""

    @rule()
    def sweep(self):
        for name, it in self.fleet.items():
            self.event(name)
            if not holds_slot(it.restart):
                self.budget = budget.release(self.budget, name)
        while waiter := budget.next_waiter(self.budget, lambda _: POLICY):
            self.budget = budget.reserve(self.budget, waiter, POLICY)
            self.event(waiter.uid)
            self.budget = budget.unreserve(self.budget, waiter.uid)
        assert {slot.uid for slot in self.budget.slots} == {
            name for name, it in self.fleet.items() if holds_slot(it.restart)
        }

    def stale(self, it):
        return bool(it.pod) and it.runs != it.spec and not it.suspended

    def store(self, it, new):
        changes = tracking.slot_change(it.restart, new)
        self.budget = budget.changed(self.budget, changes, it.claim(new.pod), it.pod, POLICY)
        if new.phase is Phase.ENDED and it.restart.phase is not Phase.ENDED:
            self.budget = budget.release(self.budget, it.name)
        it.restart = new

    def take(self, it):
        had = self.budget.slot(it.name)
        self.budget = budget.claim(self.budget, it.claim(it.pod), POLICY)
        if self.budget.slot(it.name) and not had:
            own = [slot for slot in self.budget.slots if slot.namespace == it.name[0]]
            assert (len(self.budget.slots) <= TOTAL, len(own) <= SHARE) == (True, True), "a new restart passed a limit"
        return self.budget.slot(it.name)

    @invariant()
    def a_restart_that_has_not_been_given_up_on_holds_a_slot(self):
        for name, it in self.fleet.items():
            assert self.budget.slot(name) or not holds_slot(it.restart)

    def teardown(self):
        """Once pods come and stay ready, every restart ends."""
        for _ in range(len(NAMES) + 3):
            for name in NAMES:
                self.a_pod_comes_or_changes(name, ready=True)
            self.sweep()
            self.time_passes(11)
        assert self.budget == Budget()
        assert all(it.restart.phase is Phase.ENDED and not self.stale(it) for it in self.fleet.values())


TestRollouts = Rollouts.TestCase
TestRollouts.settings = settings(max_examples=120, stateful_step_count=60)

"""Single flight for one resource: look, write or act, and always look again. `docs/guarantees.md` says why."""

import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from podmend.cluster import apply, budget
from podmend.model.decision import Decision, Patch, Settle
from podmend.model.errors import Conflict, MissingRight, PodmendError, Refused, Unavailable
from podmend.model.objects import Obj, generation, terminating, uid
from podmend.model.observation import BudgetView, Observation
from podmend.model.reference import POD, Ref
from podmend.model.report import Result
from podmend.model.stored import Budget, Claim
from podmend.reconcile import look
from podmend.reconcile.journal import Journal, Refusals
from podmend.reconcile.run import Outcome, Run
from podmend.reconcile.turn import Turn

ROUNDS = 3
"""How often one call takes the Lease."""
_LOOKS = 10
"""Each write, and each lost race for one, is followed by another look."""


@dataclass
class Flight:
    run: Run
    ref: Ref
    enrolled: bool = False
    """The budget lists this name, or may do so for a resource that is gone."""
    catch_up: tuple[str, int] | None = None
    """A UID and generation that have stood long enough for the operator to have answered the edit."""
    executor: int = 0
    journal: Journal = field(init=False)
    _result: Result | None = None

    def __post_init__(self) -> None:
        self.journal = Journal(self.run, self.ref)

    @property
    def outcome(self) -> Outcome:
        return self.journal.outcome

    def fly(self, listed: tuple[Obj, Decision] | None = None) -> Outcome:
        """Never raises. `listed` is a sweep's decision, whose conditional writes may save a read."""
        try:
            if not (listed and self._from_list(*listed)):
                self._converge()
        except PodmendError as error:
            self.outcome.errors.append(error)
        except Exception as error:  # One resource of a shape that nobody foresaw must not stop the others.
            place = traceback.extract_tb(error.__traceback__)[-1]
            self.outcome.errors.append(Unavailable(f"internal error: {type(error).__name__} in {place.name}"))
        if self._result or self.outcome.errors:
            type_, ref = self.ref.type, self.ref
            known = self._result or Result(
                api_version=type_.api_version(), kind=type_.kind, namespace=ref.namespace, name=ref.name
            )
            if self.journal.evicted_for and not (known.drift and known.drift.fields):
                # The replacement came so fast that the last look no longer says why.
                known = known.but(message=f"{self.journal.evicted_for}; {known.message}")
            made = {(action.verb, action.target) for action in self.journal.done}
            left = [action for action in known.actions if (action.verb, action.target) not in made]
            error_text = "; ".join(dict.fromkeys(map(str, self.outcome.errors))) or None
            self.outcome.results[ref] = known.but(actions=(*self.journal.done, *left), error=error_text)
            self.run.log(self.outcome.results[ref])
        return self.outcome

    def _from_list(self, resource: Obj, decision: Decision) -> bool:
        with suppress(Conflict):
            self._result = decision.result
            self._record(resource, decision.records)
            return True
        return False

    def _converge(self) -> None:
        rounds, run = 0, self.run
        for _ in range(_LOOKS):
            try:
                if (looked := self._look(run, run.counting or rounds > 0, {})) is None:
                    return None
                seen, decision = looked
                if not run.writes or decision.idle:
                    return self._complain(seen)
                if not decision.steps:
                    self._write(seen, decision)
                elif not run.acting and not all(isinstance(step, Settle) for step in decision.steps):
                    return self._confirm_and_record(seen, [each for each in decision.records if each.type is POD])
                elif (rounds := rounds + 1) > ROUNDS:
                    break
                elif not self._under_lease(seen, decision):
                    return None
            except Conflict:
                continue
        raise Unavailable("work remains after this call's rounds")

    def _look(self, run: Run, count: bool, evidence: look.Evidence) -> tuple[Observation, Decision] | None:
        seen = look.read(run, self.ref, evidence, count=count, executor=self.executor)
        self.executor = 0
        if seen is None or self.enrolled or terminating(seen.resource):
            self._drop_claims(seen)
        if seen is None:
            self._result = None
            return None
        catch_up = (seen.uid, seen.generation) == self.catch_up
        seen, decision = look.judge(run, replace(seen, enrolled=self.enrolled, catch_up=catch_up))
        skipped = tuple(dict.fromkeys(map(str, look.lacking(seen)))) if seen.planning else ()
        self._result = decision.result.but(skipped=skipped) if skipped else decision.result
        self.outcome.deferred = {self.ref} if decision.deferred else set()
        return seen, decision

    def _complain(self, seen: Observation) -> None:
        if not self.run.planning:
            self.outcome.errors += look.lacking(seen)

    def _drop_claims(self, seen: Observation | None) -> None:
        """Frees what the budget holds under this name for a resource that is gone. Its UID never returns."""
        if not self.run.writes or self.run.policy.mode == "off":
            return
        if not (self.enrolled or self._result or (seen and seen.state.restart)):
            return
        alive = seen.uid if seen and not terminating(seen.resource) else None

        def without_dead(current: BudgetView) -> Budget:
            claims = (*current.lists.slots, *current.lists.waiters)
            suspects = {claim.uid for claim in claims if claim.ref == str(self.ref) and claim.uid != alive}
            # The budget was read after the resource, so a claim may be that of one made since.
            if suspects and (again := self.run.api.get(self.ref.type, self.ref.namespace, self.ref.name)):
                suspects -= set() if terminating(again) else {uid(again)}
            if suspects:
                self.outcome.freed.add(self.ref.namespace)
            return current.lists.without(*suspects)

        budget.update(self.run.api, self.run.cluster.home, self.ref.namespace, without_dead)

    def _write(self, seen: Observation, decision: Decision) -> None:
        """The writes that need no Lease."""
        if decision.queue is not None:
            claim, limit = Claim(ref=str(self.ref), uid=seen.uid), seen.policy.max_restarts

            def change(current: BudgetView) -> Budget:
                if not decision.queue:
                    return current.lists.dequeued(seen.uid)
                return current.lists.queued(claim) if current.lists.full(limit) else current.lists

            budget.update(self.run.api, self.run.cluster.home, self.ref.namespace, change, seen.budget())
        self._confirm_and_record(seen, decision.records)

    def _confirm_and_record(self, seen: Observation, records: Sequence[Patch]) -> None:
        # The pod was read after the resource, so it could have been built from a spec that this look never saw.
        if any(record.type is POD for record in records):
            again = self.run.api.get(self.ref.type, self.ref.namespace, self.ref.name)
            if again is None or (uid(again), generation(again)) != (seen.uid, seen.generation):
                raise Conflict("the resource has changed")
        self._record(seen.resource, records)

    def _record(self, resource: Obj, records: Sequence[Patch]) -> None:
        versions: dict[str, str] = {}
        with Refusals() as refusals:
            for record in records:
                with refusals.kept():
                    written = apply.patch(self.run.api, self.ref.namespace, record, versions.get(record.uid, ""))
                    versions[record.uid] = written["metadata"]["resourceVersion"]
                    self.journal.announce(resource, record.notices)

    def _under_lease(self, seen: Observation, decision: Decision) -> bool:
        """False if another call holds the Lease, and will look again for this one."""
        try:
            return Turn(self.journal, seen, decision, self._look).take()
        except (MissingRight, Refused):
            with suppress(PodmendError):  # The verdict needs neither the Lease nor the right to act.
                self._confirm_and_record(seen, decision.records)
            raise
        finally:
            self.enrolled = self.enrolled or any(action.verb == "evict" for action in self.journal.done)

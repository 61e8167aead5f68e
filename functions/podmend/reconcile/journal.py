"""Tells of what one flight did: in its report, in metrics and in Events."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

from podmend.cluster import apply, lease, metrics
from podmend.model.decision import Notice
from podmend.model.errors import MissingRight, PodmendError, Refused
from podmend.model.objects import Obj
from podmend.model.reference import Ref
from podmend.model.report import Action
from podmend.reconcile.run import Outcome, Run


@dataclass
class Journal:
    run: Run
    ref: Ref
    outcome: Outcome = field(default_factory=Outcome)
    done: list[Action] = field(default_factory=list)
    evicted_for: str = ""

    def did(self, action: Action) -> None:
        if action.verb:
            self.done.append(action.but(done=True))
            metrics.ACTIONS.labels(self.ref.kind, action.verb).inc()

    def announce(self, resource: Obj, notices: Iterable[Notice]) -> None:
        """A failure is kept for the answer: what the Event tells of is done, and must be followed up."""
        try:
            apply.announce(self.run.api.within(lease.WORK_SECONDS), resource, notices, self.run.revision)
        except PodmendError as error:
            if not (isinstance(error, Refused) and "NamespaceTerminating" in str(error.status)):
                self.outcome.errors.append(error)


class Refusals:
    """Lets the other writes of a decision go ahead when one is refused, and then raises the first refusal."""

    _first: PodmendError | None = None

    def __enter__(self) -> Self:
        return self

    @contextmanager
    def kept(self) -> Iterator[None]:
        try:
            yield
        except (MissingRight, Refused) as error:
            self._first = self._first or error

    def __exit__(self, *_: object) -> None:
        if self._first:
            raise self._first

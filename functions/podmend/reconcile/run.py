"""What one invocation may do, and what came of it."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property

from podmend.cluster import metrics
from podmend.cluster.api import Api
from podmend.cluster.settings import Cluster
from podmend.decide import policy as policies
from podmend.decide.policy import Settings
from podmend.kinds.registry import KINDS
from podmend.model.errors import MissingRight, PodmendError
from podmend.model.leases import BudgetView
from podmend.model.objects import Obj, annotations, format_time
from podmend.model.observation import Observation
from podmend.model.plan import Plan
from podmend.model.policy import Policy
from podmend.model.purpose import ALL_JOBS, Jobs, Purpose, Work
from podmend.model.reference import Ref
from podmend.model.report import Report, Result

LOG = logging.getLogger("podmend")
EVENT_SECONDS = 60
"""The time that one resource gets. A restart takes up to twenty calls, and a strained API server 3 s for each."""


@dataclass(frozen=True)
class Run:
    cluster: Cluster
    api: Api
    settings: Settings
    jobs: Jobs = ALL_JOBS
    event: str = ""
    """The ID of the event that caused it."""
    commit: str = ""
    """The Git commit that is being synced, if known."""
    purpose: Purpose = Purpose.ACT
    serves: Callable[[Ref], bool] = lambda _: True
    """Which of the budget's waiters it may restart."""

    @classmethod
    def start(cls, cluster: Cluster, seconds: float, event: str = "") -> "Run":
        api = cluster.api.within(seconds)
        return cls(cluster, api, cluster.settings(api), event=event)

    @cached_property
    def policy(self) -> Policy:
        """Before any annotation of a Namespace or a resource."""
        return policies.resolve(self.settings)[0]

    @property
    def writes(self) -> bool:
        return not self.purpose.only_looks and not self.policy.dry_run

    def within(self, seconds: float) -> "Run":
        return replace(self, api=self.api.within(seconds))

    def to(self, purpose: Purpose) -> "Run":
        return replace(self, purpose=purpose)

    def dry(self) -> "Run":
        """The same run, which writes nothing."""
        return replace(self, settings=(*self.settings, ("dry-run", "true", "--dry-run")))

    def work(self, kind: str) -> Work:
        return Work.of(self.jobs, KINDS[kind].jobs)

    def follows_restarts(self, ref: Ref | None = None) -> bool:
        """Those of this resource, or else those of any."""
        if ref is None:
            return any(self.work(kind).restarts for kind in self.policy.kinds)
        return self.policy.covers(ref.kind, ref.namespace) and self.work(ref.kind).restarts

    def settings_in(self, namespace: str) -> Settings:
        own = self.cluster.namespace_settings(self.api, namespace)
        return policies.with_namespace(self.settings, own) if own and isinstance(own, tuple) else self.settings

    def policy_in(self, namespace: str) -> Policy:
        return policies.resolve(self.settings_in(namespace))[0]

    def unread_policy(self, namespace: str) -> str:
        """Why the Namespace's policy is unknown, if it is. It may say `off`, so nothing there is acted on."""
        own = self.cluster.namespace_settings(self.api, namespace)
        return f"the Namespace's policy can't be read: {own}" if isinstance(own, MissingRight) else ""

    def observation(self, ref: Ref, resource: Obj, now: datetime) -> Observation:
        inherited = self.settings_in(ref.namespace)
        # The rights of someone who only looks say nothing about those of whoever acts.
        unread = "" if self.purpose.only_looks else self.unread_policy(ref.namespace)
        is_blind = self.purpose is Purpose.SHOW and self.unread_policy(ref.namespace)

        def resolved(settings: Settings) -> tuple[Policy, tuple[str, ...]]:
            policy, faults = policies.resolve(settings)
            return policy, (unread, *faults) if unread else faults

        return Observation(
            ref,
            resource,
            now,
            *resolved(policies.with_resource(inherited, annotations(resource))),
            inherited=resolved(inherited),
            policy_unread=bool(unread),
            commit=self.commit,
            work=self.work(ref.kind),
            purpose=Purpose.SHOW_STORED if is_blind else self.purpose,
            installed=self.policy,
        )

    @contextmanager
    def logging_failure(self, consequence: str) -> Iterator[None]:
        """For work that the next sweep makes up for, so that its failure needn't fail this call."""
        try:
            yield
        except PodmendError as error:
            log(self.event, warning=f"{consequence}: {error}")

    def log(self, result: Result) -> None:
        """One JSON line for each decision."""
        if result.drift and result.drift.reason and result.drift.state != "UpToDate":
            metrics.HOLDS.labels(result.drift.state, result.drift.reason).inc()
        log(self.event, **result.as_json())


def log(event: str, **fields: object) -> None:
    level = logging.ERROR if fields.get("error") else logging.WARNING if fields.get("warning") else logging.INFO
    if LOG.isEnabledFor(level):
        head = {"time": format_time(datetime.now(UTC)), "level": logging.getLevelName(level).lower(), "event": event}
        LOG.log(level, json.dumps(head | fields))


def log_to_stderr() -> None:
    LOG.handlers = [logging.StreamHandler()]
    LOG.setLevel(logging.INFO)
    LOG.propagate = False


@dataclass
class Outcome:
    results: dict[Ref, Result] = field(default_factory=dict)
    errors: list[PodmendError] = field(default_factory=list)
    to_serve: dict[str, BudgetView | None] = field(default_factory=dict)
    """Namespaces whose budget was written, so that a waiter may have its turn. With that budget, if it is known."""
    budgets: list[BudgetView] | None = None
    """Those that a sweep has read."""
    look_again: dict[Ref, float] = field(default_factory=dict)
    """Seconds until each resource's next deadline."""

    def note_deadline(self, ref: Ref, plan: Plan, now: datetime) -> None:
        self.look_again.pop(ref, None)
        if plan.look_again:
            self.look_again[ref] = (plan.look_again - now).total_seconds()

    def merge(self, others: Iterable["Outcome"]) -> "Outcome":
        for other in others:
            for ref, result in other.results.items():
                done = [action for action in self.results[ref].actions if action.done] if ref in self.results else []
                self.results[ref] = result.but(actions=(*done, *result.actions)) if done else result
            self.errors += other.errors
            self.to_serve |= other.to_serve
            self.look_again |= other.look_again
        return self

    @property
    def forbidden(self) -> bool:
        return any(isinstance(error, MissingRight) for error in self.errors)

    def report(self) -> Report:
        errors = tuple(dict.fromkeys(map(str, self.errors))) or None
        return Report(results=tuple(result for _, result in sorted(self.results.items())), errors=errors)

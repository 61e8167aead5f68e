"""The checks of `podmend doctor`. None writes."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from podmend.cluster import budget, lease
from podmend.decide import refusals
from podmend.doctor import apache, rights, spelling
from podmend.doctor.finding import Finding
from podmend.kinds import spark_application
from podmend.kinds.kind import Rebuilt
from podmend.kinds.registry import KINDS
from podmend.kinds.spark import executor_number
from podmend.model import policy as policies
from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, annotations, dig, is_ready, name, owned_by, uid
from podmend.model.observation import BudgetView
from podmend.model.reference import CONFIG_MAP, DISRUPTION_BUDGET, LEASE, POD, SPARK_APP, WATCHED, Ref
from podmend.model.stored import DRIFT, Claim
from podmend.reconcile import look, waiters
from podmend.reconcile.run import Run
from podmend.reconcile.survey import Scope

_NEAR_LIMIT = 1024 * 1024
"""etcd refuses an object above 1.5 MiB."""


def failed_slots(run: Run, view: BudgetView) -> dict[str, Ref]:
    """By the resource's UID, the slots whose replacement isn't ready or is overdue, or that nobody looks after."""

    def failed(ref: Ref, slot: Claim) -> bool:
        if not run.policy.covers(ref.kind, ref.namespace):
            return True
        if (seen := look.read(run, ref, {})) is None:
            return False
        if (pod := KINDS[ref.kind].crew(seen).leader) is None or uid(pod) == slot.pod:
            return annotations(seen.resource).get(DRIFT) == "Stuck"
        return not is_ready(pod)

    return {slot.uid: ref for slot in view.lists.slots if (ref := waiters.ref_of(slot)) and failed(ref, slot)}


@dataclass
class Doctor:
    run: Run
    scope: Scope
    user: str = ""
    notes: list[str] = field(default_factory=list)
    """What is worth knowing and no fault."""

    def findings(self) -> list[Finding]:
        checks: list[Callable[[], Iterator[Finding]]] = [
            *(self._crds, self._rights, self._config_map, self._resources),
            *(self._leases, self._budgets, self._disruption_budgets, self._apache),
        ]
        found: list[Finding] = []
        for check in checks:
            try:
                found.extend(check())
            except MissingRight as error:
                message = f"can't check {check.__name__.strip('_').replace('_', ' ')}: you have {error}"
                found.append(Finding(check="incomplete", message=message, fix="run doctor with more rights"))
        return found

    @cached_property
    def _namespaces(self) -> tuple[str, ...]:
        return self.scope.namespaces or self.run.policy.namespaces or ("",)

    def _crds(self) -> Iterator[Finding]:
        served = {kind: self.run.api.served(WATCHED[kind]) for kind in self.run.policy.kinds}
        for kind, versions in served.items():
            type_ = WATCHED[kind]
            self.notes.append(f"{type_.qualified}: {', '.join(versions) or 'not installed'}")
            group = self.run.api.send("GET", f"/apis/{type_.group}") if not versions else None
            for other in group.json()["versions"] if group and group.status == 200 else ():
                listed = self.run.api.send("GET", f"/apis/{other['groupVersion']}").json().get("resources", ())
                if any(each["name"] == type_.plural for each in listed):
                    message = f"{type_.qualified} is served as {other['version']}, which podmend doesn't know"
                    yield Finding(check="crds", message=message, fix=f"serve {' or '.join(type_.versions)}")
        if not any(served.values()):
            yield Finding(check="crds", message="none of podmend's kinds is installed", fix="check the context")

    def _rights(self) -> Iterator[Finding]:
        yield from rights.missing(self.run, self.scope.namespaces, rights.for_acting(self.run), self.user)

    def _config_map(self) -> Iterator[Finding]:
        data = dig(self.run.api.get(CONFIG_MAP, self.run.cluster.home, "podmend"), "data") or {}
        for fault in policies.resolve(policies.from_config_map(data))[1]:
            yield Finding(check="policy", message=fault)
        yield from spelling.of_config_map(data)
        yield from spelling.of_variables(os.environ)

    def _resources(self) -> Iterator[Finding]:
        for ref, resource in self.scope.resources(self.run):
            where = f"{ref.type.kind} {ref.namespace}/{ref.name}"
            for fault in policies.resolve(policies.from_annotations(annotations(resource)))[1]:
                yield Finding(check="policy", message=f"{where}: {fault}")
            yield from spelling.of_annotations(where, annotations(resource))
            if ref.type is SPARK_APP:
                yield from _application(self.run, where, ref, resource)

    def _leases(self) -> Iterator[Finding]:
        for held in (each for namespace in self._namespaces for each in self.run.api.find(LEASE, namespace)):
            age = lease.held_for(held, self.run.api.now) if name(held).startswith("podmend-") else None
            if age and abs(age.total_seconds()) > lease.SECONDS:
                yield Finding(
                    check="leases",
                    message=f"the Lease {held['metadata']['namespace']}/{name(held)} has been held too long, "
                    f"{age.total_seconds():.0f} s, so its holder died or hangs",
                    fix="it has expired and blocks nothing; look for crashes in podmend's log",
                )

    def _budgets(self) -> Iterator[Finding]:
        for view in budget.read_all(self.run.api, self.run.cluster.home, self._namespaces):
            if view.paused:
                yield Finding(check="pause", message=f"podmend is paused in {view.namespace}", fix="podmend resume")
            failed = failed_slots(self.run, view) if view.lists.full(self.run.policy.max_restarts) else {}
            if failed and len(failed) == len(view.lists.slots):
                yield Finding(
                    check="budget",
                    message=f"the budget is full of unready replacements: {', '.join(map(str, failed.values()))}",
                    fix="correct or revert their specs, or run podmend resume --release-failed",
                )

    def _disruption_budgets(self) -> Iterator[Finding]:
        api, kinds = self.run.api, [kind for kind in KINDS.values() if isinstance(kind, Rebuilt)]
        budgets = [each for namespace in self._namespaces for each in api.find(DISRUPTION_BUDGET, namespace)]
        for namespace in sorted({each["metadata"]["namespace"] for each in budgets}):
            local = [each for each in budgets if each["metadata"]["namespace"] == namespace]
            pods = [pod for kind in kinds for pod in api.find(POD, namespace, f"{kind.pod_label},spark-role!=executor")]
            for text in sorted({refusals.disruption_hold(pod, local) for pod in pods}):
                if "can never" in text:
                    yield Finding(check="disruption-budget", message=f"in {namespace}, no eviction can pass: {text}")

    def _apache(self) -> Iterator[Finding]:
        for namespace in self.scope.namespaces or ("",):
            yield from apache.audit(self.run.api, namespace)


def _application(run: Run, where: str, ref: Ref, app: Obj) -> Iterator[Finding]:
    stored = app | {"metadata": app["metadata"] | {"managedFields": None}}  # The server drops these before it gives up.
    if (size := len(json.dumps(stored, separators=(",", ":")))) > _NEAR_LIMIT:
        message = f"{where} is {size / 2**20:.1f} MiB, near etcd's size limit of 1.5 MiB"
        yield Finding(check="size", message=message, fix="let podmend prune it: podmend.dev/prune=enforce")
    tracked = max(map(executor_number, spark_application.entries(app)), default=0)
    if spark_application.state(app) != "RUNNING" or tracked > spark_application.TRACKING_LIMIT or len(ref.name) > 63:
        return
    pods = run.api.find(POD, ref.namespace, f"{KINDS[ref.kind].pod_label}={ref.name},spark-role=executor")
    highest = max((executor_number(name(pod)) for pod in pods if owned_by(pod, app)), default=0)
    if highest > spark_application.TRACKING_LIMIT or (tracked == spark_application.TRACKING_LIMIT and not pods):
        yield Finding(
            check="tracking-limit",
            message=f"{where} has executors past the operator's tracking limit of 1000, which its status leaves out",
            fix="raise controller.maxTrackedExecutorPerApp in the operator's chart; podmend's pruning makes that safe",
        )

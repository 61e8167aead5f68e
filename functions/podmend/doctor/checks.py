"""The checks of `podmend doctor`. None writes."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from podmend.cluster import access, budget, lease
from podmend.cluster.api import METADATA_LIST
from podmend.cluster.settings import PolicyLost
from podmend.commands.release import unready_slots
from podmend.decide import policy as policies
from podmend.decide.gates import disruption
from podmend.doctor import rights, runtime, spelling
from podmend.kinds.kind import Kind
from podmend.kinds.registry import KINDS, kind_of
from podmend.kinds.restartable import Restartable
from podmend.kinds.rights import AT_HOME
from podmend.model.access import Right
from podmend.model.errors import MissingRight
from podmend.model.finding import Finding
from podmend.model.leases import BudgetView
from podmend.model.objects import Obj, annotations, dig, name, owners
from podmend.model.purpose import Purpose
from podmend.model.reference import (
    CONFIG_MAP,
    DISRUPTION_BUDGET,
    EVENT,
    LEASE,
    NAMESPACE,
    POD,
    Ref,
    ResourceType,
    is_name,
)
from podmend.model.stored import MANAGER, MESSAGE, Stage, State
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.resource.observe import judge, observe
from podmend.reconcile.resource.visit import REFUSED
from podmend.reconcile.run import Run


@dataclass
class Doctor:
    run: Run
    scope: Scope
    user: str = ""
    notes: list[str] = field(default_factory=list)
    """What is worth knowing and no fault."""

    def findings(self) -> list[Finding]:
        checks: list[Callable[[], Iterator[Finding]]] = [
            *(self._crds, self._rights, self._config_map, self._teams, self._resources, self._relatives),
            *(self._refused_writes, self._leases, self._budgets, self._disruption_budgets, self._operators),
            *(self._installed_rights, self._runtime),
        ]
        found: list[Finding] = []
        for check in checks:
            try:
                found.extend(check())
            except MissingRight as error:
                message = f"can't check {check.__name__.strip('_').replace('_', ' ')}: you have {error}"
                found.append(Finding(check="incomplete", message=message, fix="run doctor with more rights"))
        return found

    # What a kind's own checks may read.

    def get(self, type_: ResourceType, namespace: str, name: str) -> Obj | None:
        return self.run.api.get(type_, namespace, name)

    def find(self, type_: ResourceType, namespace: str, selector: str = "") -> list[Obj]:
        return self.run.api.find(type_, namespace, selector)

    def denied(self, right: Right, namespace: str, user: str) -> tuple[str, ...]:
        return access.denied(self.run.api, right, namespace, user)

    @cached_property
    def _kinds(self) -> list[Kind]:
        return [KINDS[kind] for kind in self.run.policy.kinds]

    @cached_property
    def _namespaces(self) -> tuple[str, ...]:
        return self.scope.namespaces or self.run.policy.namespaces or ("",)

    def _is_examined(self, namespace: str) -> bool:
        return not self.scope.namespaces or namespace in self.scope.namespaces

    def _crds(self) -> Iterator[Finding]:
        served = {kind.type: self.run.api.served(kind.type) for kind in self._kinds}
        for type_, versions in served.items():
            self.notes.append(f"{type_.qualified}: {', '.join(versions) or 'not installed'}")
            group = self.run.api.send("GET", f"/apis/{type_.group}") if not versions else None
            for other in group.json()["versions"] if group and group.status == 200 else ():
                listed = self.run.api.send("GET", f"/apis/{other['groupVersion']}").json().get("resources", ())
                if any(each["name"] == type_.plural for each in listed):
                    message = f"{type_.qualified} is served as {other['version']}, which podmend doesn't know"
                    yield Finding(check="crds", message=message, fix=f"serve {' or '.join(type_.versions)}")
        if not any(served.values()):
            yield Finding(check="crds", message="none of podmend's kinds is installed", fix="check the context")

    def _runtime(self) -> Iterator[Finding]:
        return runtime.findings(self.run, self.notes)

    def _rights(self) -> Iterator[Finding]:
        at_home = rights.HOOKS_AT_HOME if self.user.endswith(f":{rights.HOOK_ACCOUNT}") else AT_HOME
        yield from rights.missing(self.run, self.scope.namespaces, rights.for_acting(self.run), self.user, at_home)

    def _installed_rights(self) -> Iterator[Finding]:
        """An administrator's own rights say nothing about those of the account that does the work."""
        if not self.user and runtime.has_chart(self.run):
            account = rights.account(f"{self.run.cluster.home}/podmend")
            yield from rights.missing(self.run, self.scope.namespaces, rights.for_acting(self.run), account)

    def _config_map(self) -> Iterator[Finding]:
        try:
            self.run.cluster.settings(self.run.api)
        except PolicyLost as error:
            yield Finding(check="policy", message=str(error), fix="run helm upgrade, or apply the ConfigMap again")
        data = dig(self.run.api.get(CONFIG_MAP, self.run.cluster.home, "podmend"), "data") or {}
        for fault in policies.resolve(policies.from_config_map(data))[1]:
            yield Finding(check="policy", message=fault)
        yield from spelling.of_config_map(data)
        yield from spelling.of_variables(os.environ)

    def _teams(self) -> Iterator[Finding]:
        """The policy on Namespaces. A missing right to read one is the check of the rights to report."""
        for namespace in sorted({ref.namespace for ref, _ in self.scope.resources(self.run)}):
            with suppress(MissingRight):
                notes = dig(self.run.api.get(NAMESPACE, "", namespace), "metadata", "annotations") or {}
                own = policies.from_annotations(notes, policies.NAMESPACE_SETTINGS)
                for fault in policies.resolve(own)[1]:
                    yield Finding(check="policy", message=f"Namespace {namespace}: {fault}")
                yield from spelling.of_annotations(f"Namespace {namespace}", notes, policies.NAMESPACE_SETTINGS)
                yield from spelling.of_locked(f"Namespace {namespace}", notes, self.run.policy.locked)

    def _resources(self) -> Iterator[Finding]:
        for ref, resource in self.scope.resources(self.run):
            kind = KINDS[ref.kind]
            where = f"{kind.type.kind} {ref.namespace}/{ref.name}"
            for fault in policies.resolve(policies.from_annotations(annotations(resource)))[1]:
                yield Finding(check="policy", message=f"{where}: {fault}")
            yield from spelling.of_annotations(where, annotations(resource))
            yield from spelling.of_locked(where, annotations(resource), self.run.policy_in(ref.namespace).locked)
            if why := kind.malformed(resource):
                yield Finding(check="malformed", message=f"{where}: {why}", fix="correct it; podmend leaves it alone")
                continue
            for path, notes in kind.pod_templates(resource):
                yield from spelling.of_unread(
                    f"{where}, {path}", notes, "move it to the resource's own annotations", "busy"
                )
            if State.of(resource).stage is Stage.FAILED:
                yield Finding(
                    check="restart",
                    message=f"{where}: its restart has failed: {annotations(resource).get(MESSAGE, '')}",
                    fix=f"correct or revert its spec, or run podmend release {ref.kind}/{ref.name} -n {ref.namespace}",
                )
            yield from kind.inspect(self, resource, self.run.observation(ref, resource, self.run.api.now).policy)

    def _relatives(self) -> Iterator[Finding]:
        for kind in self._kinds:
            for type_, namespace in ((each, namespace) for each in kind.relatives for namespace in self._namespaces):
                for obj in self.run.api.find(type_, namespace, accept=METADATA_LIST):
                    where = f"{type_.kind} {obj['metadata']['namespace']}/{name(obj)}"
                    fix = f"no {kind.type.kind} inherits it: annotate each one, or set it in the ConfigMap podmend"
                    yield from spelling.of_unread(
                        where, annotations(obj), fix, "busy" if type_ == kind.claim_type else ""
                    )

    def _refused_writes(self) -> Iterator[Finding]:
        """By podmend's Events of the last hour or so, for resources that still have something to be written."""
        fields, run = f"source={MANAGER},reason={REFUSED}", self.run.to(Purpose.PLAN)
        for event in (each for namespace in self._namespaces for each in run.api.find(EVENT, namespace, fields=fields)):
            about = event["involvedObject"]
            kind = kind_of(about.get("apiVersion"), about.get("kind"))
            observed = (
                kind
                and is_name(about.get("name"))
                and observe(run, Ref(kind.name, event["metadata"]["namespace"], about["name"]))
            )
            if observed and observed.uid == about.get("uid") and not judge(run, observed)[1].empty:
                yield Finding(
                    check="refused",
                    message=f"{about['kind']} {observed.ref.namespace}/{observed.ref.name}: {event.get('message')}",
                    fix="make room in its annotations, or let admission pass podmend's writes",
                )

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
            paused = (each.namespace for each in budget.pauses(view, view.namespace) if each.namespace)
            for only in filter(self._is_examined, paused):
                fix = f"podmend resume -n {only}"
                yield Finding(check="pause", message=f"podmend is paused in namespace {only}", fix=fix)
            for failed in self._blocking(view):
                yield Finding(
                    check="budget",
                    message=f"the budget is full of unready replacements: {failed}",
                    fix="correct or revert their specs, or run podmend release",
                )

    def _blocking(self, view: BudgetView) -> Iterator[str]:
        """The holders of the whole budget, or of one namespace's whole share, where none of them is ready."""
        policy, slots = self.run.policy, view.lists.slots
        groups = [(slots, policy.max_restarts)]
        for namespace in filter(self._is_examined, sorted({slot.namespace for slot in slots})):
            share = self.run.policy_in(namespace).max_restarts_per_namespace
            groups.append((tuple(slot for slot in slots if slot.namespace == namespace), share))
        full = dict.fromkeys(group for group, limit in groups if group and limit is not None and len(group) >= limit)
        unready = unready_slots(self.run, view) if full else {}
        yield from (
            ", ".join(slot.ref for slot in group) for group in full if all(slot.uid in unready for slot in group)
        )

    def _disruption_budgets(self) -> Iterator[Finding]:
        api, kinds = self.run.api, [kind for kind in KINDS.values() if isinstance(kind, Restartable)]
        budgets = [each for namespace in self._namespaces for each in api.find(DISRUPTION_BUDGET, namespace)]
        for namespace in sorted({each["metadata"]["namespace"] for each in budgets}):
            local = [each for each in budgets if each["metadata"]["namespace"] == namespace]
            # podmend evicts only pods that a resource owns itself, and none of their executors.
            pods = [
                pod
                for kind in kinds
                for pod in api.find(POD, namespace, kind.pod_label, accept=METADATA_LIST)
                if any(owner.get("kind") == kind.type.kind and owner.get("controller") for owner in owners(pod))
            ]
            for text in sorted({disruption.deadlock(pod, local) for pod in pods} - {""}):
                yield Finding(check="disruption-budget", message=f"in {namespace}, no eviction can pass: {text}")

    def _operators(self) -> Iterator[Finding]:
        for namespace in self.scope.namespaces or ("",):
            for kind in KINDS.values():
                yield from kind.inspect_operator(self, namespace)

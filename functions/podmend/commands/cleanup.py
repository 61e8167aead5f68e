"""After uninstalling: resumes what podmend suspended, and removes all that it wrote."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from podmend.cluster import apply, lease, machine
from podmend.kinds.kind import Kind
from podmend.kinds.registry import KINDS
from podmend.kinds.restartable import Restartable
from podmend.model import earlier_formats
from podmend.model.access import Patchable
from podmend.model.errors import Conflict, PodmendError, Unavailable
from podmend.model.objects import Obj, annotations, dig, managers, name
from podmend.model.plan import Patch, annotate
from podmend.model.policy import APPROVE, PREFIX, RESTART
from podmend.model.reference import EVENT, LEASE, POD, Ref, ResourceType
from podmend.model.report import Action, Result
from podmend.model.stored import DRIFT, MANAGER, WRITTEN, Rollout
from podmend.reconcile.resource import observe
from podmend.reconcile.run import Run

_PATIENCE = 30


@dataclass
class Cleanup:
    run: Run
    namespaces: tuple[str, ...]
    """Empty is all."""
    results: list[Result] = field(default_factory=list)
    errors: list[PodmendError] = field(default_factory=list)

    def go(self) -> None:
        api, scopes = self.run.api, self.namespaces or self.run.policy.namespaces or ("",)
        self._deadline = machine.monotonic() + _PATIENCE
        kinds = [KINDS[kind] for kind in self.run.policy.kinds]
        marked = [
            (kind, each.type)
            for kind in kinds
            for each in kind.writes
            if isinstance(each, Patchable) and each.annotates
        ]
        for namespace in scopes:
            for kind, type_ in marked:
                for obj in api.find(type_, namespace, kind.pod_label if type_ == POD else ""):
                    self._clean(kind, type_, obj)
            for event in api.find(EVENT, namespace, fields=f"source={MANAGER}"):
                self._delete(EVENT, event)
        # The home's Leases serve every namespace, so they go only with all of them.
        for namespace in dict.fromkeys(
            (*scopes, *([] if self.namespaces or "" in scopes else [self.run.cluster.home]))
        ):
            for held in api.find(LEASE, namespace, f"app.kubernetes.io/managed-by={MANAGER}"):
                if name(held).startswith("podmend-"):
                    self._delete(LEASE, held)

    def _tell(self, type_: ResourceType, obj: Obj, verbs: list[str], error: PodmendError | None = None) -> None:
        actions = (
            Action(verb=verb, target=f"{type_.kind}/{name(obj)}", done=self.run.writes and not error) for verb in verbs
        )
        identity = {
            "api_version": type_.api_version(self.run.api.version(type_)),
            "kind": type_.kind,
            "name": name(obj),
        }
        namespace, text = obj["metadata"]["namespace"], str(error) if error else None
        self.results.append(Result(**identity, namespace=namespace, actions=tuple(actions), error=text))
        self.errors += [error] if error else []

    def _delete(self, type_: ResourceType, obj: Obj) -> None:
        if self.run.writes:
            with suppress(Conflict):
                self.run.api.delete(type_, obj["metadata"]["namespace"], name(obj), obj["metadata"]["uid"])
        self._tell(type_, obj, ["delete"])

    def _clean(self, kind: Kind, type_: ResourceType, listed: Obj) -> None:
        namespace, current = listed["metadata"]["namespace"], listed
        verbs = list(dict.fromkeys(patch.verb for patch in self._patches(kind, type_, listed)))
        if not verbs:
            return None
        while self.run.writes:
            try:
                if why := kind.why_not_writable(current, self.run.api.now):
                    raise Conflict(why)
                versions: dict[str, str] = {}
                for patch in self._patches(kind, type_, current):
                    apply.write(self.run.api, namespace, patch, versions)
                break
            except Conflict as error:
                if machine.monotonic() > self._deadline:
                    return self._tell(type_, listed, verbs, Unavailable(f"{error}; run cleanup again"))
                machine.sleep(0.2)
                current = self.run.api.get(type_, namespace, name(listed)) or {}
                if not current:
                    return None
        return self._tell(type_, listed, verbs)

    def _patches(self, kind: Kind, type_: ResourceType, obj: Obj) -> Iterator[Patch]:
        keys = annotations(obj).keys() & {*WRITTEN, RESTART, Rollout.key}
        if any(entry.get("manager") == MANAGER for entry in managers(obj, "metadata", "annotations", APPROVE)):
            keys.add(APPROVE)
        keys.update(earlier_formats.markers(annotations(obj)))
        conditions = dig(obj, "status", "conditions") or []
        others = [each for each in conditions if not str(dig(each, "type")).startswith(PREFIX)]
        if others != conditions:
            yield Patch.of(type_, obj, {"status": {"conditions": others}}, subresource="status", verb="clean")
        body = annotate(dict.fromkeys((*keys, *self._pins(kind, type_, obj))))
        if spec := kind.resumption(obj):
            # One write, since the operator takes none while it resumes.
            yield Patch.of(type_, obj, body | {"spec": spec}, verb="resume")
        elif body["metadata"]["annotations"]:
            yield Patch.of(type_, obj, body, verb="clean")

    def _pins(self, kind: Kind, type_: ResourceType, obj: Obj) -> tuple[str, ...]:
        """What would keep the operator from replacing a pod that podmend has just evicted."""
        if not (
            isinstance(kind, Restartable)
            and type_ == kind.type
            and annotations(obj).get(DRIFT) in ("Restarting", "Stuck")
        ):
            return ()
        observed = observe.observe(self.run, Ref(kind.name, obj["metadata"]["namespace"], name(obj)))
        record = earlier_formats.record_of(lease.read(self.run.api, obj), obj, self.run.api.now, lambda: False)
        return kind.pins(observed, record.latest.name) if observed and record.restarts else ()

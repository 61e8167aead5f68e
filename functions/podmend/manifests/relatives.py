"""For `plan -f`: the live resources that come from a SandboxTemplate, or from a pool, among the manifests."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial

from podmend.kinds.restartable import Restartable
from podmend.manifests.reading import Manifest
from podmend.model.objects import Obj, format_time, generation, name
from podmend.model.observation import Observation
from podmend.model.questions import AskObject, Evidence
from podmend.model.reference import ResourceType, is_name
from podmend.reconcile.fleet.lists import Lists
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.resource import observe
from podmend.reconcile.run import EVENT_SECONDS, Run


def affected(run: Run, manifests: Sequence[Manifest]) -> Iterator[tuple[Observation, Evidence]]:
    """Each live resource that would come from one of these, with its relatives as they would then be."""
    for kind, namespace in dict.fromkeys((each.kind, each.identity[1]) for each in manifests):
        if not (isinstance(kind, Restartable) and is_name(namespace) and run.policy.covers(kind.name, namespace)):
            continue
        live = Lists(run.api.within(EVENT_SECONDS), namespace)
        applied = {
            AskObject(each.relative, each.identity[2]): _applied(each, live.get(each.relative, *each.identity[1:]))
            for each in manifests
            if each.relative and (each.kind, each.identity[1]) == (kind, namespace)
        }
        read = partial(_read, live, applied)
        for ref, resource in Scope((namespace,), (kind.name,)).resources(run.within(math.inf)):
            lineage = kind.lineage(resource, read)
            if not any(AskObject(type_, name(each)) in applied for type_, each in lineage.items()):
                continue
            known: Evidence = {AskObject(type_, name(each)): each for type_, each in lineage.items()}
            if observed := observe.observe(run.within(EVENT_SECONDS), ref):
                yield observed, known


def _read(live: Lists, applied: Mapping[AskObject, Obj], type_: ResourceType, its_name: str) -> Obj | None:
    return applied.get(AskObject(type_, its_name)) or live.get(type_, live.namespace, its_name)


def _applied(manifest: Manifest, live: Obj | None) -> Obj:
    """Only its spec matters."""
    if live and live.get("spec") == manifest.resource["spec"]:
        return live
    metadata = (live or manifest.resource)["metadata"] | {"resourceVersion": "planned", "managedFields": []}
    metadata["generation"] = generation(live) + 1 if live else 1
    metadata.setdefault("creationTimestamp", format_time(datetime.now(UTC)))
    return manifest.resource | {"metadata": metadata}

"""When applying a manifest deletes the resource and makes it again, which ends its pod whatever the spec says."""

from collections.abc import Iterable

from podmend.manifests import argo_settings, diff
from podmend.manifests.argo_settings import FORCE, ONLY_EDITED, REPLACE
from podmend.manifests.documents import mapping
from podmend.manifests.loading import Item
from podmend.manifests.pairing import Pair
from podmend.manifests.units import Side
from podmend.model.objects import dig
from podmend.model.text import field_path

_OPTIONS = "argocd.argoproj.io/sync-options"
_ARGO_HOOKS = {"PreSync", "Sync", "PostSync"}
_HELM_HOOKS = {"pre-install", "post-install", "pre-upgrade", "post-upgrade"}
"""Argo CD runs those for an install at each sync too."""


def _words(items: Iterable[Item], annotation: str) -> set[str]:
    texts = (mapping(dig(each.found.obj, "metadata", "annotations")).get(annotation) or "" for each in items)
    return {word.strip() for text in texts for word in str(text).split(",")} - {""}


def synced_units(pairs: Iterable[Pair]) -> set[str]:
    """The units that the change gives a reason to sync."""
    found = set[str]()
    for pair in pairs:
        if pair.edited or pair.items[0].source.sync != pair.last.source.sync:
            found.update(each.source.unit for each in pair.items)
    return found


def why_recreated(pair: Pair, synced: set[str]) -> str:
    """For a manifest that is on both sides. Argo CD takes the options of the live resource as well as the new ones."""
    own = _words(pair.items, _OPTIONS)
    of_application = pair.last.source.sync.options if pair.last.source.sync else frozenset()
    in_a_sync = pair.last.source.unit in synced
    applied = pair.edited or (in_a_sync and ONLY_EDITED not in of_application)
    if applied and FORCE in own and REPLACE in own | of_application:
        return "with Force=true and Replace=true, Argo CD deletes it and makes it again at each sync"
    hooks = _words([pair.last], "argocd.argoproj.io/hook") & _ARGO_HOOKS
    hooks |= _words([pair.last], "helm.sh/hook") & _HELM_HOOKS
    if in_a_sync and hooks:
        return "it is a hook, which is deleted and made again at each sync"
    old, new = pair.manifests
    forced = FORCE in own or "enabled" in map(str.lower, _words([pair.last], "kustomize.toolkit.fluxcd.io/force"))
    if forced and diff.refusals(new.kind, old.resource, new.resource):
        return "the edit of an immutable field is forced, which deletes it and makes it again"
    return ""


def why_dropped(pair: Pair, new: Side) -> str:
    """For a manifest that stays in the repository, but not with the Application that deployed it."""
    before, after = (each.source.sync for each in pair.items)
    if before is None or (after and after.application == before.application):
        return ""
    if before.application in new.application_names:
        return f"it leaves the Application {before.application}, which may prune it"
    if before.cascades:
        return f"the Application {before.application} is removed, and its finalizer deletes what it deployed"
    return ""


def doubt(pair: Pair) -> str:
    """Why podmend can't tell how an edited manifest is applied."""
    own = _words(pair.items, _OPTIONS)
    if unknown := argo_settings.unmodelled_options(own):
        return f"podmend doesn't model the sync option {field_path(unknown[0])}"
    if FORCE in own and pair.last.source.sync is None:
        return "it has Force=true, and its Application, which isn't here, may have Replace=true"
    return ""

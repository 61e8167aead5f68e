"""Says why a change that got no verdict could still restart a pod. No reason means that it couldn't."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from podmend.manifests import helm, kustomize, mentions
from podmend.manifests.config import ConfigUse
from podmend.manifests.loading import FileChanges
from podmend.manifests.pairing import Pair
from podmend.manifests.tree import MANIFEST_SUFFIXES, Tree, folders_above, join
from podmend.manifests.units import APPLICATION, FLUX_KUSTOMIZATION
from podmend.model.errors import BadInput
from podmend.model.objects import Obj, dig

_DEPLOYERS = ("helm.toolkit.fluxcd.io", "source.toolkit.fluxcd.io", "fluxcd.controlplane.io", "helm.cattle.io")
_TIMING = {"interval", "retryInterval", "timeout", "wait", "dependsOn", "healthChecks", "syncPolicy"}
"""Fields of Flux and Argo CD that say when to apply, and not what."""
_PROSE = (".md", ".mdx", ".rst", ".adoc", ".html", ".svg", ".png", ".jpg", ".pdf", "license", "notice")
_TEMPLATES = (
    ".jsonnet",
    ".libsonnet",
    ".cue",
    ".tfvars",
    ".env",
    ".tpl",
    ".gotmpl",
    ".tmpl",
    ".j2",
    ".jinja",
    ".tftpl",
)
_DEPLOYS = re.compile(r'(toolkit.fluxcd.io|argoproj.io)/v\d|resource "(helm_release|kube\w+_manifest)"')
"""In a manifest of Flux or Argo CD, or in Terraform."""
_OF_OTHER_TOOLS = re.compile(
    r"(package|renovate|tsconfig|jsconfig|composer|mkdocs|(docker-)?compose|taskfile|codecov|openapi|swagger)\b.*"
    r"|.*[.-](lock|schema)\.\w+",
    re.IGNORECASE,
)


def of_object(pair: Pair, change: FileChanges, config: ConfigUse) -> str:
    """For an object of a kind that podmend doesn't judge."""
    found = pair.last.found
    kind, contents = found.obj["kind"], [_content(each.found.obj) for each in pair.items]
    if len(contents) == 2 and contents[0] == contents[1]:
        return ""
    if found.identity[:2] == APPLICATION:
        return _of_application(pair, change)
    if found.identity[:2] == FLUX_KUSTOMIZATION:
        return "podmend doesn't apply a Flux Kustomization's substitutions, patches or other settings"
    if found.group in _DEPLOYERS or found.identity[:2] == (APPLICATION[0], "ApplicationSet"):
        return f"podmend doesn't render the kind {kind}"
    if config.matters(pair):
        return f"its {kind} may feed a HelmRelease, Flux's substitutions or on-config-change"
    if dig(found.obj, "metadata", "generateName") and not found.name:
        return ""  # Each apply makes a new object, and leaves the earlier ones alone.
    if _has_pods(contents) or mentions.API_VERSION.search(json.dumps([found.obj["apiVersion"], contents])):
        return f"podmend doesn't judge the kind {kind}"
    return ""


def _content(obj: Obj) -> Obj:
    content = {key: value for key, value in obj.items() if key not in ("apiVersion", "metadata", "status")}
    if isinstance(spec := content.get("spec"), dict):
        content["spec"] = {key: value for key, value in spec.items() if key not in _TIMING}
    return content


def _of_application(pair: Pair, change: FileChanges) -> str:
    sides = ((change.old, pair.old), (change.new, pair.new))
    apps = [side.application(item.found.obj) for side, item in sides if item]
    followed = [app for app in apps if app and app.sources]
    if len(followed) < len(apps):
        return "an Application whose source isn't here, or that a chart or a patch makes"
    if followed[0].ignored != followed[-1].ignored:
        return "an Application's revision, remote source or another setting that podmend doesn't apply"
    return ""


def _has_pods(value: Any) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("containers"), list) or any(map(_has_pods, value.values()))
    return isinstance(value, list) and any(map(_has_pods, value))


def of_file(path: str, change: FileChanges, read: bool) -> str:
    """For a changed file that no kustomization or chart uses. If it was `read`, its objects are accounted for."""
    trees, name = (change.old.tree, change.new.tree), Path(path).name.lower()
    if name.endswith(_PROSE):
        return ""
    if any(path in tree.absent or ((tree.root / path).is_symlink() and not tree.is_file(path)) for tree in trees):
        return "a submodule, a link to a folder, or a file that this clone lacks"
    texts = change.text(path)
    relevant = mentions.our_kinds(texts) or bool(_DEPLOYS.search(texts)) or _is_values(path)
    tree = trees[1] if trees[1].is_file(path) else trees[0]
    if tree.hidden(path) and not read:
        feeds = relevant or name.startswith((".argocd-source", ".env")) or _in_a_hidden_unit(tree, path)
        return "podmend skips hidden files and folders" if feeds else ""
    if name.endswith(MANIFEST_SUFFIXES):
        return _of_data(path, trees, read) if relevant or not _OF_OTHER_TOOLS.fullmatch(name) else ""
    if relevant or name.endswith(_TEMPLATES) or ".yaml." in name:
        return "podmend doesn't render this kind of file"
    readers = (folder in side.file_readers for side in (change.old, change.new) for folder in folders_above(path))
    return "a chart's template may read it" if any(readers) else ""


def _is_values(path: str) -> bool:
    return "values" in path and path.endswith((".yaml", ".yml"))


def _in_a_hidden_unit(tree: Tree, path: str) -> bool:
    inside = (each for each in folders_above(path) if Path(each).is_relative_to(tree.scope))
    folders = list(filter(tree.hidden, inside))
    return any(tree.is_file(join(folder, name)) for folder in folders for name in (helm.CHART, *kustomize.NAMES))


def _of_data(path: str, trees: tuple[Tree, Tree], read: bool) -> str:
    with suppress(BadInput):
        old, new = (tree.documents(path) if tree.is_file(path) else [] for tree in trees)
        objects = [bool(dig(each, "apiVersion") and dig(each, "kind")) for each in old + new]
        if old == new or (read and all(objects)):
            return ""
        if all(objects):
            return "no kustomization or Application that podmend found uses it"
    return "it may hold values, but nothing was rendered with them"

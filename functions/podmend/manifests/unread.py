"""Says why a change that got no verdict could still restart a pod. No reason means that it couldn't."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from podmend.manifests import argo_settings, helm, kustomize, mentions
from podmend.manifests.config import ConfigUse
from podmend.manifests.loading import FileChanges
from podmend.manifests.pairing import Pair
from podmend.manifests.tree import MANIFEST_SUFFIXES, Tree, folders_above, join
from podmend.manifests.units import APPLICATION, APPLICATION_SET, FLUX_KUSTOMIZATION
from podmend.model.errors import BadInput
from podmend.model.objects import Obj, dig

_DEPLOYERS = ("helm.toolkit.fluxcd.io", "source.toolkit.fluxcd.io", "fluxcd.controlplane.io", "helm.cattle.io")
_TIMING = {"interval", "retryInterval", "timeout", "wait", "dependsOn", "healthChecks"}
"""Fields of Flux that say when to apply, and not what."""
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
_ABOUT_THE_PROJECT = re.compile(r"(readme|license|notice|changelog|contributing|(code)?owners)(\.\w+)?", re.IGNORECASE)
_OF_OTHER_TOOLS = re.compile(
    r"(package|renovate|tsconfig|jsconfig|composer|mkdocs|(docker-)?compose|taskfile|codecov|openapi|swagger)\b.*"
    r"|.*[.-](lock|schema)\.\w+",
    re.IGNORECASE,
)


def of_object(pair: Pair, change: FileChanges, config: ConfigUse) -> str:
    """For an object of a kind that podmend doesn't judge."""
    found = pair.last.found
    kind, contents = found.obj["kind"], [_content(each.found.obj) for each in pair.items]
    if found.identity[:2] == APPLICATION:
        return _of_application(pair, change)
    if len(contents) == 2 and contents[0] == contents[1]:
        return ""
    if found.identity[:2] == FLUX_KUSTOMIZATION:
        return "podmend doesn't apply a Flux Kustomization's substitutions, patches or other settings"
    if found.group in _DEPLOYERS or found.identity[:2] == APPLICATION_SET:
        return f"podmend doesn't render the kind {kind}"
    if config.matters(pair):
        return f"its {kind} may feed a HelmRelease, Flux's substitutions or on-config-change"
    if found.identity[:2] == ("", "Namespace") and not pair.new:
        return "removing a Namespace ends every pod in it, also those that aren't in these files"
    if kind == "CustomResourceDefinition":
        ours = any(found.name.endswith(f".{each.group}") for each in mentions.TYPES)
        return "removing or editing this CRD may delete or change its resources" if ours and pair.old else ""
    if dig(found.obj, "metadata", "generateName") and not found.name:
        return ""  # Each apply makes a new object, and leaves the earlier ones alone.
    if found.followed_by:
        lacks = "metadata.name" if not found.name else "" if found.template else "spec"
        return f"its {kind} has no {lacks}" if lacks else f"its {kind} has a field that is unknown, mistyped or missing"
    if meant := mentions.misspelled(found.obj["apiVersion"], kind):
        return f"its apiVersion or kind is misspelled, if it is meant to be a {meant}"
    if mentions.API_VERSION.search(json.dumps([found.obj["apiVersion"], contents])):
        return f"podmend doesn't judge the kind {kind}"
    if mentions.deploys(json.dumps(contents)) and kind not in ("AppProject", "ConfigMap"):
        return f"podmend doesn't render what the kind {kind} deploys"
    return ""


def _content(obj: Obj) -> Obj:
    content = {key: value for key, value in obj.items() if key not in ("apiVersion", "metadata", "status")}
    spec = content.get("spec")
    if isinstance(spec, dict):
        content["spec"] = {key: value for key, value in spec.items() if key not in _TIMING}
    return content


def _of_application(pair: Pair, change: FileChanges) -> str:
    settings = [argo_settings.without_inert(each.found.obj) for each in pair.items]
    if len(settings) == 2 and settings[0] == settings[1]:
        return ""
    sides = ((change.old, pair.old), (change.new, pair.new))
    apps = [side.application(item.found.obj) for side, item in sides if item]
    for app in filter(None, apps):
        if app.doubt:
            return app.doubt
    followed = [app for app in apps if app and app.sources]
    if len(followed) < len(apps) or (len(apps) == 1 and followed[0].remote):
        return "an Application whose source isn't here, or that a chart or a patch makes"
    if followed[0].fixed != followed[-1].fixed:
        return "an Application's revision, remote source or another setting that podmend doesn't apply"
    return ""


@dataclass
class References:
    """The names of files that stand in what podmend doesn't render. Such a file may be an input, whatever its type."""

    change: FileChanges

    @cached_property
    def names(self) -> set[str]:
        found = set[str]()
        for tree in (self.change.old.tree, self.change.new.tree):
            # What deploys the folder that was asked about may lie outside it.
            for path in tree.below(".") if tree.revision else tree.files:
                is_template = path.endswith(_TEMPLATES) or "helmfile" in path
                text = tree.text(path) if is_template or path.endswith((*MANIFEST_SUFFIXES, ".tf")) else ""
                if is_template or mentions.deploys(text):
                    found.update(re.findall(r"[\w.-]+", text))
        return found


def is_about_the_project(path: str) -> bool:
    return bool(_ABOUT_THE_PROJECT.fullmatch(Path(path).name))


def of_file(path: str, change: FileChanges, read: bool, references: References) -> str:
    """For a changed file that no kustomization or chart uses. If it was `read`, its objects are accounted for."""
    if is_about_the_project(path) or change.is_bystander(path):
        return ""
    if reason := _by_its_type(path, change, read):
        return reason
    if read:
        return ""
    if any(folder in side.file_readers for side in (change.old, change.new) for folder in folders_above(path)):
        return "a chart's template may read it"
    return "something that podmend doesn't render names it" if Path(path).name in references.names else ""


def _by_its_type(path: str, change: FileChanges, read: bool) -> str:
    trees, name = (change.old.tree, change.new.tree), Path(path).name.lower()
    if name.endswith(_PROSE):
        return ""
    if any(path in tree.absent or ((tree.root / path).is_symlink() and not tree.is_file(path)) for tree in trees):
        return "a submodule, a link to a folder, or a file that this clone lacks"
    relevant = mentions.leads_to_our_kinds(change.text(path)) or _is_values(path)
    tree = trees[1] if trees[1].is_file(path) else trees[0]
    if tree.hidden(path) and not read:
        feeds = relevant or name.startswith((".argocd-source", ".env")) or _in_a_hidden_unit(tree, path)
        return "podmend skips hidden files and folders" if feeds else ""
    if name.endswith(MANIFEST_SUFFIXES):
        return _of_data(path, trees, read) if relevant or not _OF_OTHER_TOOLS.fullmatch(name) else ""
    if relevant or name.endswith(_TEMPLATES) or ".yaml." in name:
        return "podmend doesn't render this kind of file"
    return ""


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

"""Finds what a tree deploys, without rendering anything.

Each kustomization and chart is a candidate, and so is each manifest that none of them owns. A candidate that another
builds on is a base, and isn't deployed unless Flux or Argo CD points at it. An Application replaces what it points at.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from podmend.manifests import argo_settings, helm, kustomize, reading
from podmend.manifests.applications import Application, follow
from podmend.manifests.documents import listed, mapping
from podmend.manifests.source import Options, Source, plain_file
from podmend.manifests.tree import MANIFEST_SUFFIXES, Tree, folder_of, folders_above, join
from podmend.model.errors import BadInput
from podmend.model.objects import Obj, dig

FLUX_KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io", "Kustomization")
APPLICATION = ("argoproj.io", "Application")
APPLICATION_SET = ("argoproj.io", "ApplicationSet")
_HELM_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")
_POINTS_AT_A_FOLDER = re.compile(rf"({FLUX_KUSTOMIZATION[0]}|{APPLICATION[0]}|{_HELM_RELEASE[0]})/v")


@dataclass
class Side:
    tree: Tree
    sources: dict[str, Source] = field(default_factory=dict)
    """What is deployed."""
    bases: dict[str, Source] = field(default_factory=dict)
    """What only counts through the sources that build on it."""
    named: str | None = None
    """The key of the source that the command line names. It is read even if it is unchanged."""
    strict: bool = False
    """A failure to read that source is an error."""
    applications: dict[str, Application] = field(default_factory=dict)
    """By their specs."""
    application_names: set[str] = field(default_factory=set)
    replaced: set[str] = field(default_factory=set)
    """The keys of the sources that only count through an Application."""
    also_deployed: list[str] = field(default_factory=list)
    """Patterns of the folders that an ApplicationSet or a HelmRelease may deploy. No Application replaces these."""
    file_readers: set[str] = field(default_factory=set)
    """The folders of the charts whose templates read files."""

    def application(self, obj: Obj) -> Application | None:
        return self.applications.get(_spec_text(obj))


def _spec_text(obj: Obj) -> str:
    return json.dumps(obj.get("spec"), sort_keys=True)


def discover(tree: Tree, options: Options) -> Side:
    side, kustomizations = Side(tree), kustomize.Kustomizations(tree, options)
    visible = [path for path in tree.files if not tree.hidden(path)]
    charts = {folder_of(path) for path in visible if Path(path).name == helm.CHART}
    in_charts = {join(folder, name) for folder in charts for name in helm.OWN_FOLDERS}
    visible = [path for path in visible if in_charts.isdisjoint(folders_above(path))]

    candidates, owned, folders = list[Source](), set[str](), set[str]()
    for path in visible:
        folder, name = folder_of(path), Path(path).name
        if name == helm.CHART:
            chart = helm.read(tree, folder)
            candidates += [] if chart.library else [helm.source(chart, options)]
            owned |= chart.files
            if chart.reads_files:
                side.file_readers.add(folder)
            folders.add(folder)
        elif name in kustomize.NAMES and (found := kustomizations.at(folder)):
            candidates += [] if found.component else [kustomize.source(found, options)]
            owned |= found.files
            folders.add(folder)
    side.named = next((each.key for each in candidates if each.unit == tree.scope), None)
    bases = _bases(candidates)

    manifests = [path for path in visible if path.lower().endswith(MANIFEST_SUFFIXES)]
    loose = (path for path in manifests if path not in owned and folder_of(path) not in folders)
    candidates += [plain_file(tree, path, options.namespace) for path in loose]

    whole = (path for path in manifests if path not in owned or path in bases)  # The others are patches and values.
    flux_folders = {folder for path in whole for folder in _follow(side, path, kustomizations)}
    replaced = {key for each in side.applications.values() for key in each.replaces}
    for each in candidates:
        if each.unit in flux_folders:
            side.sources[each.key] = each
        elif each.key in replaced and not _deployed_otherwise(each, side):
            side.replaced.add(each.key)
        elif each.key in bases:
            side.bases[each.key] = each
        else:
            side.sources[each.key] = each
    return side


def _deployed_otherwise(source: Source, side: Side) -> bool:
    """Plain files are the same whoever deploys them."""
    return source.rendered and any(fnmatchcase(source.unit, pattern) for pattern in side.also_deployed)


def _generated_folders(application_set: Obj) -> list[str]:
    """As patterns. A path that is nothing but a parameter mostly comes from a generator's list of directories."""
    generators = listed(dig(application_set, "spec", "generators"))
    listings = [listed(dig(each, "git", "directories")) for each in generators]
    directories = [str(dig(each, "path")) for listing in listings for each in listing]
    patterns = []
    for source in argo_settings.sources(mapping(dig(application_set, "spec", "template"))):
        if source.get("path"):
            pattern = join(re.sub(r"\{\{.*?\}\}", "*", str(source["path"])).lstrip("/"))
            patterns += directories if pattern == "*" and listings and all(listings) else [pattern]
    return patterns


def _bases(candidates: list[Source]) -> set[str]:
    found, queue = set[str](), list(candidates)
    while queue:
        new = [part for part in queue.pop().parts if part.key not in found]
        found.update(part.key for part in new)
        queue += new
    return found


def _follow(side: Side, path: str, kustomizations: kustomize.Kustomizations) -> list[str]:
    """Adds the file's Applications to the side, and returns the folders that its Flux Kustomizations deploy."""
    tree, folders, objects = side.tree, [], []
    if _POINTS_AT_A_FOLDER.search(tree.text(path)):
        with suppress(BadInput):  # It is reported where the file itself is read.
            objects = reading.objects(tree.read(path), path, "")
    for found in objects:
        folder = dig(found.obj, "spec", "path")
        if found.identity[:2] == FLUX_KUSTOMIZATION and folder:
            folders.append(join(str(folder).lstrip("/")))
        elif found.identity[:2] == APPLICATION:
            app = side.applications[_spec_text(found.obj)] = follow(found, path, kustomizations)
            side.sources |= {each.key: each for each in app.sources}
            side.application_names.add(found.name)
        elif found.identity[:2] == APPLICATION_SET:
            side.also_deployed += _generated_folders(found.obj)
        elif found.identity[:2] == _HELM_RELEASE:
            side.also_deployed.append(join(str(dig(found.obj, "spec", "chart", "spec", "chart"))))
    return folders

"""Finds edits that the rendered output may hide. Each function yields changed files, with the reason."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from podmend.manifests import diff, helm, mentions, unread
from podmend.manifests.config import ConfigUse
from podmend.manifests.loading import Both, FileChanges, Item, Loaded
from podmend.manifests.pairing import Pair, pairs
from podmend.manifests.report import Result
from podmend.manifests.source import Source
from podmend.manifests.tree import folders_above
from podmend.model.errors import BadInput

_ACTION = re.compile(r"\{\{[^{}]*\}\}")
_COPIES_FIELDS = re.compile(r"\b(replacements|vars)[\"']?:|\.Template\.BasePath")
"""How kustomize and helm let one manifest shape another."""
Doubts = Iterator[tuple[list[str], str]]


def about_charts(change: FileChanges, loaded: Loaded, results: Sequence[Result]) -> Doubts:
    """A chart that shows no restart may have been rendered without the edited part."""
    disrupted = {each.unit or "." for each in results if each.disruptive}
    gone = [old for old, new in loaded.touched.values() if old and not new]
    moved = {change.old.tree.version(path) for old in gone for path in old.doubts}
    for old, new in loaded.touched.values():
        if new is None or new.unit in disrupted:
            continue
        if old:
            yield from (([path], why) for path, why in {**old.doubts, **new.doubts}.items() if change.changed(path))
            # Two values that are equal by default may differ in a release.
            yield [path for path in new.templates if _actions_differ(path, change)], helm.DEFAULTS_ONLY
        elif moved:  # It may be one of the charts that are gone, under a new name.
            yield from (([path], why) for path, why in new.doubts.items() if change.new.tree.version(path) not in moved)


def about_applications(change: FileChanges) -> Doubts:
    """With a setting that podmend doesn't model, any file of an Application may count for more than it shows."""
    sides = (change.old, change.new)
    changed = [path for path in sorted({*change.old.tree.files, *change.new.tree.files}) if change.changed(path)]
    below = defaultdict[str, set[str]](set)
    for path in changed:
        for folder in folders_above(path):
            below[folder].add(path)
    for app in (each for side in sides for each in side.applications.values() if each.doubt):
        inside = {path for folder in app.folders for path in below[folder] if not unread.is_about_the_project(path)}
        files = inside.union(change.changed_files(*app.sources))
        yield [path for path in sorted(files) if not change.is_bystander(path)], app.doubt
        if app.reads_revision and changed:
            yield [app.file], f"the Application {app.name} renders with the ID of each commit"


def about_failure(change: FileChanges, both: Both) -> list[str]:
    """The files that go unread because this source can't be rendered."""
    sources, files = [each for each in both if each], change.causes(*both)
    if any(_COPIES_FIELDS.search(change.text(path)) for each in sources for path in each.files):
        return files
    # A patch is no bystander whatever kind it names, since its target may be another.
    whole = {path for path in files if "/templates/" in f"/{path}"} | _plain_files(sources)
    return [path for path in files if not (path in whole and change.is_bystander(path))]


def _plain_files(sources: Sequence[Source]) -> set[str]:
    return {path for each in sources for path in (_plain_files(each.parts) if each.rendered else each.files)}


def _actions_differ(path: str, change: FileChanges) -> bool:
    old, new = (_ACTION.findall(side.tree.text(path)) for side in (change.old, change.new))
    return change.old.tree.is_file(path) and old != new


def about_bases(change: FileChanges, loaded: Loaded, results: Sequence[Result], config: ConfigUse) -> Doubts:
    """A base may also be deployed as it is. That matters if its overlays hide its edit, or go to another namespace."""
    reported = defaultdict[tuple[str, str], set[str]](set)
    for result in results:
        for namespace in (result.namespace, ""):
            reported[result.kind, namespace].update(result.fields or ())
    ending = {(each.kind, namespace) for each in results if each.pod_ends for namespace in (each.namespace, "")}
    for base, files, edits in _edited_bases(change, loaded):
        reasons = set[tuple[str, str]]()
        for pair in edits:
            found = pair.last.found
            template = diff.of_template(pair)
            if not (found.kind or template):
                reasons.add((found.obj["kind"], unread.of_object(pair, change, config)))
            elif template or (pair.old and len(pair.manifests) == len(pair.items)):
                result = template or (diff.judge(*pair.manifests)[0] if pair.new else diff.removed(pair.manifests[0]))
                namespace = result.namespace if "namespace" in found.obj["metadata"] else ""
                hidden = set(result.fields or ()) - reported[result.kind, namespace]
                if result.pod_ends and (result.kind, namespace) not in ending:
                    reasons.add((result.kind, f"{base.unit} is a base; if it is also deployed, a pod ends"))
                elif hidden and result.disruptive:
                    reason = f"{base.unit} is a base; if it is also deployed, this is a {result.change}"
                    reasons.add((result.kind, reason))
        yield from ((change.likely(files, kind), reason) for kind, reason in sorted(reasons))


def _edited_bases(change: FileChanges, loaded: Loaded) -> Iterator[tuple[Source, list[str], list[Pair]]]:
    """Each with the changed files that are its own, and its edited objects."""
    for key in sorted({*change.old.bases, *change.new.bases}):
        old, new = (side.bases.get(key) or side.sources.get(key) for side in (change.old, change.new))
        judged = key in loaded.failed or all(loaded.touched.get(key, [None]))
        if judged or old is None or new is None:
            continue
        inherited = {path for part in (*old.parts, *new.parts) if part.rendered for path in part.files}
        files = [path for path in change.changed_files(old, new) if path not in inherited]
        if not files or not any(mentions.our_kinds(change.new.tree.text(path)) for path in new.files):
            continue
        before, after = change.read(old), change.read(new)
        if isinstance(before, BadInput) or isinstance(after, BadInput):
            continue  # It can't be deployed as it is.
        found = pairs([Item(each, old) for each in before], [Item(each, new) for each in after])
        yield new, files, [pair for pair in found if pair.edited]

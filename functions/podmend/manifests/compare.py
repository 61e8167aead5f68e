"""Compares two sides. Each changed file ends up behind a verdict, under `unread`, or known to feed no manifest.

The flow: `units` finds what each side deploys, `loading` renders what the change touches, `pairing` matches old objects
with new ones, and `diff` judges each pair of a known kind. `unread` accounts for the rest.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from podmend.manifests import diff, mentions, unread
from podmend.manifests.loading import Change, Item, Loaded, load
from podmend.manifests.pairing import Pair, pairs
from podmend.manifests.report import DiffReport, Unread
from podmend.manifests.source import Source
from podmend.manifests.units import Side
from podmend.model.errors import BadInput
from podmend.model.report import Result

_KIND = re.compile(r"""^kind: *["']?(\w+)""", re.MULTILINE)


@dataclass
class Comparison:
    change: Change
    loaded: Loaded
    results: list[Result] = field(default_factory=list)
    reasons: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    """Why each file is unread."""
    skipped: dict[str, str] = field(default_factory=dict)
    _blamed: set[tuple[object, ...]] = field(default_factory=set)

    def report(self) -> DiffReport:
        listed = sorted(path for path in self.reasons if not self.change.new.tree.excluded(path))
        return DiffReport(
            results=tuple(
                sorted(self.results, key=lambda each: (each.kind, each.namespace, each.name, each.unit or ""))
            ),
            unread=tuple(Unread(path=path, reason="; ".join(list(self.reasons[path])[:3])) for path in listed),
            skipped=tuple(Unread(path=path, reason=reason) for path, reason in sorted(self.skipped.items())),
        )

    @property
    def emptied(self) -> bool:
        """Whether the new side holds none of the resources that the old one had."""
        return {each.change for each in self.results} == {"deleted"} and not self.loaded.unrendered

    def note(self, paths: list[str], reason: str) -> None:
        for path in paths:
            self.reasons[path][reason] = None

    def causes(self, *sources: Source | None) -> list[str]:
        """The changed files of these sources, and the file of an Application whose settings changed."""
        present = [each for each in sources if each]
        files = self.change.changed_files(*present)
        declared = present[-1].settings is not None and (
            len(present) == 1 or present[0].settings != present[1].settings
        )
        return files + [present[-1].path] * (declared or not files)

    def blame(self, pair: Pair, reason: str) -> None:
        """Lists the files that may have changed this object: all but the manifests of other kinds."""
        kind, sources = pair.last.found.obj["kind"], [each.source for each in pair.items]
        if not reason or (key := (kind, reason, *sources)) in self._blamed:
            return
        self._blamed.add(key)
        if len(sources) == 1:
            sources = [each for each in self.loaded.touched.get(sources[0].key, sources) if each]
        files, trees = self.causes(*sources), (self.change.old.tree, self.change.new.tree)
        held = {path: {name for tree in trees for name in _KIND.findall(tree.text(path))} for path in files}
        own = [
            path for path in files if kind in held[path] or held[path] <= {"Kustomization", "Component", "Application"}
        ]
        self.note(own or files, reason)


def compare(old: Side, new: Side) -> Comparison:
    change = Change(old, new)
    comparison = Comparison(change, load(change))
    for pair in pairs(*comparison.loaded.items):
        _account_for(pair, comparison)
    for both, cause in comparison.loaded.failed.values():
        source = next(filter(None, reversed(both)))
        comparison.skipped[source.path if source.rendered else min(source.files)] = cause
        if change.touches(*both):
            comparison.note(comparison.causes(*both), cause)
    _doubt_charts(comparison)
    _doubt_bases(comparison)
    _list_other_files(comparison)
    return comparison


def _account_for(pair: Pair, comparison: Comparison) -> None:
    old, new = (item and item.found for item in (pair.old, pair.new))
    if new and new.broken and not (old and old.fault):
        raise BadInput(new.fault)
    fault = next((each.fault for each in (new, old) if each and each.fault), "")
    if fault and pair.edited:
        comparison.blame(pair, fault)
    elif fault:
        comparison.skipped.setdefault(pair.last.source.path, fault)
    elif not pair.last.found.kind:
        comparison.blame(pair, unread.of_object(pair, comparison.change) if pair.edited else "")
    elif pair.overridden:
        comparison.blame(pair, "a later definition of the same resource counts instead" if pair.edited else "")
    else:
        result, unknown = _verdict(pair, lint=comparison.change.new.strict)
        comparison.results.append(result)
        for path in unknown:
            comparison.blame(pair, f"podmend doesn't know the field {path}")


def _verdict(pair: Pair, lint: bool = False) -> tuple[Result, list[str]]:
    """An unchanged manifest gets its warnings only with `lint`."""
    manifests, unknown = [manifest for item in pair.items if (manifest := item.found.manifest)], list[str]()
    if not pair.new:
        result = diff.named(manifests[0], change="deleted", fields=())
    elif not pair.old:
        result = diff.named(manifests[0], change="created", fields=(), warnings=diff.warnings(manifests[0]) or None)
    elif pair.edited or lint:
        result, unknown = diff.judge(*manifests)
    else:
        result = diff.named(manifests[0], change="none", fields=())
    if pair.definitions > 1 and (pair.edited or lint):
        repeated = f"defined {pair.definitions} times; the last, at {pair.last.found.place}, counts"
        result = result.but(warnings=(repeated, *(result.warnings or ())))
    return result.but(unit=pair.last.source.unit if pair.last.source.unit != "." else None), unknown


def _doubt_charts(comparison: Comparison) -> None:
    disrupted = {each.unit or "." for each in comparison.results if each.change in diff.DISRUPTIVE}
    for old, new in comparison.loaded.touched.values():
        if old and new and new.unit not in disrupted:
            doubts = {**old.doubts, **new.doubts}
            for path in filter(comparison.change.changed, doubts):
                comparison.note([path], doubts[path])


def _doubt_bases(comparison: Comparison) -> None:
    """A base may also be deployed as it is. That matters if its overlays hide its edit, or go to another namespace."""
    change, shown = comparison.change, defaultdict[tuple[str, str], set[str]](set)
    for result in comparison.results:
        for namespace in (result.namespace, ""):
            shown[result.kind, namespace].update(result.fields or ())
    for key, new in change.new.bases.items():
        if (old := change.old.bases.get(key)) is None or key in comparison.loaded.touched | comparison.loaded.failed:
            continue
        inherited = {path for part in (*old.parts, *new.parts) if part.rendered for path in part.files}
        own = [path for path in change.changed_files(old, new) if path not in inherited]
        if not own or not any(mentions.our_kinds(change.new.tree.text(path)) for path in new.files):
            continue
        before, after = change.read(old), change.read(new)
        if isinstance(before, BadInput) or isinstance(after, BadInput):
            continue  # It can't be deployed as it is.
        for pair in pairs([Item(each, old) for each in before], [Item(each, new) for each in after]):
            if pair.old and pair.new and pair.old.found.manifest and pair.new.found.manifest:
                result = _verdict(pair)[0]
                namespace = result.namespace if "namespace" in pair.new.found.obj["metadata"] else ""
                if result.change in diff.DISRUPTIVE and not shown[result.kind, namespace].issuperset(
                    result.fields or ()
                ):
                    comparison.note(own, f"{new.unit} is a base; if it is also deployed, this is a {result.change}")


def _list_other_files(comparison: Comparison) -> None:
    change, sides = comparison.change, (comparison.change.old, comparison.change.new)
    sources = [each for side in sides for each in side.sources.values()]
    rendered = {path for each in sources if each.rendered for path in each.files}
    read = {path for each in sources if not each.rendered for path in each.files}
    remote = {path for side in sides for app in side.applications.values() for path in app.remote_values}
    for path in filter(change.changed, {path for side in sides for path in side.tree.files}):
        if path in remote:
            comparison.note([path], "values for a chart that isn't here")
        elif (
            path not in rendered
            and path not in comparison.reasons
            and (reason := unread.of_file(path, change, path in read))
        ):
            comparison.note([path], reason)

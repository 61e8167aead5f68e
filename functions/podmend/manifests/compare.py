"""Compares two sides. Each changed file ends up behind a verdict, under `unread`, or known to feed no manifest.

The flow: `units` finds what each side deploys, `loading` renders what the change touches, `pairing` matches old objects
with new ones, and `diff` judges each pair of a known kind. `doubts` looks for edits that the rendering may have hidden,
and `unread` accounts for the rest.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from podmend.manifests import diff, doubts, sync, unread
from podmend.manifests.config import ConfigUse
from podmend.manifests.loading import FileChanges, Loaded, load
from podmend.manifests.pairing import Pair, pairs
from podmend.manifests.report import DiffReport, Result, Unread
from podmend.manifests.units import Side
from podmend.model.errors import BadInput

_MOST_REASONS = 3


@dataclass
class Comparison:
    change: FileChanges
    loaded: Loaded
    results: list[Result] = field(default_factory=list)
    reasons: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    """Why each file is unread. The inner keys are a set that keeps its order."""
    skipped: dict[str, str] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)
    synced: set[str] = field(default_factory=set)
    """The units in which anything is edited."""
    _blamed: dict[tuple[object, ...], set[str]] = field(default_factory=lambda: defaultdict(set))
    """The reasons given so far for each kind in each source. Each costs a pass over the source's files."""

    def report(self) -> DiffReport:
        listed = sorted(path for path in self.reasons if not self.change.new.tree.excluded(path))
        return DiffReport(
            results=tuple(
                sorted(self.results, key=lambda each: (each.kind, each.namespace, each.name, each.unit or ""))
            ),
            unread=tuple(
                Unread(path=path, reason="; ".join(list(self.reasons[path])[:_MOST_REASONS])) for path in listed
            ),
            skipped=tuple(Unread(path=path, reason=reason) for path, reason in sorted(self.skipped.items())),
            notes=tuple(sorted(self.notes)) or None,
        )

    @property
    def emptied(self) -> bool:
        """Whether the new side holds none of the resources that the old one had."""
        return {each.change for each in self.results} == {"deleted"} and not self.loaded.unrendered

    def note(self, paths: Iterable[str], reason: str) -> None:
        for path in paths if reason else ():
            self.reasons[path][reason] = None

    def blame(self, pair: Pair, reason: str) -> None:
        """Lists the files that may have changed this object."""
        kind, sources = pair.last.found.obj["kind"], [each.source for each in pair.items]
        given = self._blamed[kind, *sources]
        if not reason or reason in given or len(given) == _MOST_REASONS:
            return
        given.add(reason)
        if len(sources) == 1:  # The object came or went, but its source may be on both sides.
            sources = [each for each in self.loaded.touched.get(sources[0].key, sources) if each]
        self.note(self.change.likely(self.change.causes(*sources), kind), reason)


def compare(old: Side, new: Side) -> Comparison:
    change = FileChanges(old, new)
    loaded = load(change)
    comparison, config = Comparison(change, loaded), ConfigUse(change, loaded)
    found = [each for pair in pairs(*loaded.items) for each in _really(pair, change)]
    comparison.synced = sync.synced_units(found)
    for pair in found:
        _account_for(pair, comparison, config)
    for both, cause in loaded.failed.values():
        source = next(filter(None, reversed(both)))
        comparison.skipped[source.path if source.rendered else min(source.files)] = cause
        if change.touches(*both):
            comparison.note(doubts.about_failure(change, both), cause)
    for paths, reason in (
        *doubts.about_applications(change),
        *doubts.about_charts(change, loaded, comparison.results),
        *doubts.about_bases(change, loaded, comparison.results, config),
    ):
        comparison.note(paths, reason)
    _list_other_files(comparison)
    return comparison


def _really(pair: Pair, change: FileChanges) -> list[Pair]:
    """A folder counts as deployed only while nothing builds on it, so what comes or goes for that reason is no move."""
    was, now = pair.items[0].source.key, pair.last.source.key
    if _swapped(pair, change):
        return []
    if not pair.new and was in change.new.replaced and not change.changed_files(pair.last.source):
        return []  # An Application takes the folder over. Where it was deployed before was only a guess.
    if pair.old and pair.new and was != now and now in change.old.bases and was not in change.new.bases:
        return [replace(pair, new=None)]  # The overlay dropped it, and only the base has it still.
    return [pair]


def _swapped(pair: Pair, change: FileChanges) -> bool:
    """An overlay or Application that turns to another folder frees one and takes one. That is no rename."""
    sources = [item.source for item in pair.items]
    two_folders = len({each.unit for each in sources if each.settings is None}) == 2
    return two_folders and not any(change.changed(path) for each in sources for path in each.files)


def _account_for(pair: Pair, comparison: Comparison, config: ConfigUse) -> None:
    old, new = (item and item.found for item in (pair.old, pair.new))
    if new and new.broken and not (old and old.fault):
        raise BadInput(new.fault)
    fault = next((each.fault for each in (new, old) if each and each.fault and not each.manifest), "")
    if fault and pair.edited:
        comparison.blame(pair, fault)
    elif fault:
        comparison.skipped.setdefault(pair.last.source.path, fault)
    elif not pair.last.found.kind:
        _account_for_other(pair, comparison, config)
    elif pair.overridden:
        comparison.blame(pair, "a later definition of the same resource counts instead" if pair.edited else "")
    else:
        result, unknown = _verdict(pair, lint=comparison.change.new.strict)
        if pair.old and pair.new:
            result = _as_applied(result, pair, comparison)
        comparison.results.append(result)
        for path in unknown:
            comparison.blame(pair, f"podmend can't judge the edit of {path}")


def _account_for_other(pair: Pair, comparison: Comparison, config: ConfigUse) -> None:
    found, unit = pair.last.found, pair.last.source.unit
    result = None if pair.overridden else diff.of_template(pair)
    if result:
        comparison.results.append(result.but(unit=unit if unit != "." else None))
    elif pair.edited:
        reason = unread.of_object(pair, comparison.change, config)
        comparison.blame(pair, reason)
        if not reason and config.may_matter(pair):
            what = f"{found.obj['kind']} {found.namespace}/{found.name}"
            comparison.notes.add(
                f"{what} restarts the pods that use it where the cluster's policy sets on-config-change"
            )


def _as_applied(result: Result, pair: Pair, comparison: Comparison) -> Result:
    """The way in which a manifest is applied may end a pod that the edit itself would leave alone."""
    old, new = pair.manifests
    if diff.stopped(old) or result.pod_ends:
        return result
    dropped = sync.why_dropped(pair, comparison.change.new)
    if dropped and pair.last.source.sync is None:
        return diff.removed(old, dropped).but(unit=pair.items[0].source.unit)
    if why := dropped or sync.why_recreated(pair, comparison.synced):
        return diff.recreated(result, new, why)
    if pair.edited and not result.disruptive:
        comparison.blame(pair, sync.doubt(pair))
    return result


def _verdict(pair: Pair, lint: bool) -> tuple[Result, list[str]]:
    """An unchanged manifest gets its warnings only with `lint`."""
    manifests, unknown = pair.manifests, list[str]()
    if not pair.new:
        result = diff.removed(manifests[0])
    elif not pair.old:
        result = diff.result_for(
            manifests[0], change="created", fields=(), warnings=diff.warnings(manifests[0]) or None
        )
    elif pair.edited or lint:
        result, unknown = diff.judge(*manifests)
    else:
        result = diff.result_for(manifests[0], change="none", fields=())
    if pair.definitions > 1 and (pair.edited or lint):
        repeated = f"defined {pair.definitions} times; the last, at {pair.last.found.place}, counts"
        result = result.but(warnings=(repeated, *(result.warnings or ())))
    return result.but(unit=pair.last.source.unit if pair.last.source.unit != "." else None), unknown


def _list_other_files(comparison: Comparison) -> None:
    change, sides = comparison.change, (comparison.change.old, comparison.change.new)
    sources = [each for side in sides for each in side.sources.values()]
    rendered = {path for each in sources if each.rendered for path in each.files}
    read = {path for each in sources if not each.rendered for path in each.files}
    remote = {path for side in sides for app in side.applications.values() for path in app.remote_values}
    references = unread.References(change)
    for path in filter(change.changed, {path for side in sides for path in side.tree.files}):
        if path in remote:
            comparison.note([path], "values for a chart that isn't here")
        elif path not in rendered and path not in comparison.reasons:
            comparison.note([path], unread.of_file(path, change, path in read, references))

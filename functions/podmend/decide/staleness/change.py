"""The change that a stale pod belongs to: what it has in common with other stale pods, in any namespace."""

from podmend.decide.staleness.causes import Staleness, overlap
from podmend.decide.staleness.compare import Comparison
from podmend.decide.staleness.inputs import label
from podmend.model.record import Change
from podmend.model.text import field_path
from podmend.podspec.leaves import Path, digest

_MOST_FIELDS = 20


def of(comparison: Comparison, why: Staleness) -> Change | None:
    """New images make the change, whatever else differs, so that no tenant's own values split a bad image.

    A request or a failed pod with nothing else pending belongs to none.
    """
    if not why.fields:
        return None
    desired, name_of = comparison.desired, comparison.kind.namer(comparison.observed.resource)
    names = {path: field_path(name_of(path)) for path in desired.leaves}
    differing = {path: desired.leaves[path] for path, name in names.items() if overlap((name,), why.fields)}
    if images := {path: value for path, value in differing.items() if _is_image(path)}:
        return _change(sorted(set(images.values())), tuple(sorted({names[path] for path in images})))
    newer = {name: value for name, value in desired.newer.items() if name in why.fields}
    # The digests of Secrets are keyed, so the ID lets no one test a guess. Their names don't count.
    data = sorted(each.content for key, each in why.inputs.found.items() if key in why.changes)
    in_spec = sorted(set(why.fields).difference(map(label, why.changes)))
    return _change((in_spec, sorted(differing.items()), newer, data), why.fields)


def _is_image(path: Path) -> bool:
    """A container's, or one that a flag of Spark names."""
    return path[-1] == "image" or path[-1].endswith(".container.image")


def _change(content: object, fields: tuple[str, ...]) -> Change:
    return Change(id=digest(content, "change", 5), fields=fields[:_MOST_FIELDS])

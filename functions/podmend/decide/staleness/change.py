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
    desired, differing = comparison.desired, _leaves_in(comparison, why.fields)
    if images := [(name, str(value)) for (path, name), value in differing.items() if _is_image(path)]:
        content: object = sorted({image for _, image in images})
        fields = tuple(sorted({name for name, _ in images}))[:_MOST_FIELDS]
    else:
        newer = {name: value for name, value in desired.newer.items() if name in why.fields}
        # The digests of Secrets are keyed, so the ID lets no one test a guess. Their names don't count.
        data = sorted(each.content for key, each in why.inputs.found.items() if key in why.changes)
        in_spec = sorted(set(why.fields).difference(map(label, why.changes)))
        content, fields = (in_spec, sorted(differing.items()), newer, data), why.fields[:_MOST_FIELDS]
    return Change(id=digest(content, "change", 5), fields=fields, values=_values(comparison, why, fields))


def is_missing_from_pod(change: Change, comparison: Comparison, why: Staleness) -> bool:
    """Whether the pod that followed an eviction for this change was built without it.

    Either it agrees with a spec that has moved on, or it differs from one that hasn't.
    """
    if not change.values or why.doubt or why.inputs.unchecked:
        return False
    still_asked_for = _values(comparison, why, change.fields) == change.values
    differs = overlap(why.fields, change.fields)
    return differs if still_asked_for else not differs


def _leaves_in(comparison: Comparison, fields: tuple[str, ...]) -> dict[tuple[Path, str], object]:
    """What the resource asks for in these fields, by each leaf's path and its field's name."""
    name_of = comparison.kind.namer(comparison.observed.resource)
    named = {(path, field_path(name_of(path))): value for path, value in comparison.desired.leaves.items()}
    return {(path, name): value for (path, name), value in named.items() if overlap((name,), fields)}


def _values(comparison: Comparison, why: Staleness, fields: tuple[str, ...]) -> str:
    inputs = sorted(each.digest for key, each in why.inputs.found.items() if label(key) in fields)
    return digest((sorted(_leaves_in(comparison, fields).items()), inputs), comparison.observed.uid, 4)


def _is_image(path: Path) -> bool:
    """A container's, or one that a flag of Spark names."""
    return path[-1] == "image" or path[-1].endswith(".container.image")

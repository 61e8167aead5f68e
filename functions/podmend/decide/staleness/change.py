"""The change that a stale pod belongs to: what it has in common with other stale pods, in any namespace."""

from podmend.decide.staleness.causes import Staleness, overlap
from podmend.decide.staleness.compare import Comparison
from podmend.decide.staleness.inputs import label
from podmend.model.record import Change, Phase, Restart
from podmend.model.text import field_path
from podmend.podspec.leaves import Path, digest

_MOST_FIELDS = 20


def of(why: Staleness, uid: str, comparison: Comparison | None = None) -> Change | None:
    """New images make the change, whatever else differs, so that no tenant's own values split a bad image.

    A request or a failed pod with nothing else pending belongs to none. An application has no comparison, since its
    operator sees to the spec. So one rotation of a Secret is one change for all kinds.
    """
    if not why.fields:
        return None
    differing = _leaves_in(comparison, why.fields)
    if images := [(name, str(value)) for (path, name), value in differing.items() if _is_image(path)]:
        content: object = sorted({image for _, image in images})
        fields = tuple(sorted({name for name, _ in images}))[:_MOST_FIELDS]
    else:
        unknown = comparison.desired.newer if comparison else {}
        newer = {name: value for name, value in unknown.items() if name in why.fields}
        # The digests of Secrets are keyed, so the ID lets no one test a guess. A name counts only for what is gone.
        changed = set(map(label, why.changes))
        data = sorted(each.content or label(key) for key, each in why.inputs.found.items() if label(key) in changed)
        in_spec = sorted(set(why.fields) - changed)
        content, fields = (in_spec, sorted(differing.items()), newer, data), why.fields[:_MOST_FIELDS]
    return Change(id=digest(content, "change", 5), fields=fields, values=_values(why, uid, comparison, fields))


def has_strayed(restart: Restart, why: Staleness, uid: str, comparison: Comparison | None = None) -> bool:
    """Whether a new pod has followed that restart, and was built without its change.

    Either it agrees with a spec that has moved on, or it differs from one that hasn't. A pod that can't be judged is
    taken to agree.
    """
    is_new = why.pod not in (restart.pod, restart.replacement) and restart.phase is not Phase.ENDED
    if not is_new or why.inputs.unchecked:
        return False
    for change in (restart.change, restart.mends):
        if change and change.values:
            is_still_asked_for = _values(why, uid, comparison, change.fields) == change.values
            differs = not why.doubt and overlap(why.fields, change.fields)
            if is_still_asked_for == differs:
                return True
    return False


def _leaves_in(comparison: Comparison | None, fields: tuple[str, ...]) -> dict[tuple[Path, str], object]:
    """What the resource asks for in these fields, by each leaf's path and its field's name."""
    if comparison is None:
        return {}
    name_of = comparison.kind.namer(comparison.observed.resource)
    named = {(path, field_path(name_of(path))): value for path, value in comparison.desired.leaves.items()}
    return {(path, name): value for (path, name), value in named.items() if overlap((name,), fields)}


def _values(why: Staleness, uid: str, comparison: Comparison | None, fields: tuple[str, ...]) -> str:
    inputs = sorted(each.digest for key, each in why.inputs.found.items() if label(key) in fields)
    return digest((sorted(_leaves_in(comparison, fields).items()), inputs), uid, 4)


def _is_image(path: Path) -> bool:
    """A container's, or one that a flag of Spark names."""
    return path[-1] == "image" or path[-1].endswith(".container.image")

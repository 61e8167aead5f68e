"""Finds each object's old self. The same name in two units is two objects, but a unit may have been renamed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import product, zip_longest

from podmend.manifests.loading import Item
from podmend.manifests.reading import Manifest

_MOST_COMPARISONS = 400
"""How many pairs of an old and a new unit are ranked by the likeness of their names."""
_ALIKE = 0.5
"""Below this likeness, names say less than equal content does."""


@dataclass(frozen=True)
class Pair:
    old: Item | None
    new: Item | None
    overridden: bool = False
    """A later definition in the same unit counts instead."""
    definitions: int = 1

    @property
    def items(self) -> list[Item]:
        return [each for each in (self.old, self.new) if each]

    @property
    def last(self) -> Item:
        return self.items[-1]

    @property
    def manifests(self) -> list[Manifest]:
        return [manifest for item in self.items if (manifest := item.found.manifest)]

    @property
    def edited(self) -> bool:
        return not (self.old and self.new) or self.old.found.obj != self.new.found.obj


def _by_unit(items: Iterable[Item]) -> dict[Hashable, dict[str, list[Item]]]:
    grouped: dict[Hashable, dict[str, list[Item]]] = defaultdict(dict)
    for item in items:
        grouped[item.found.identity, item.found.fragment].setdefault(item.source.unit, []).append(item)
    return grouped


def pairs(old: Iterable[Item], new: Iterable[Item]) -> Iterator[Pair]:
    before, after = _by_unit(old), _by_unit(new)
    for identity in {**before, **after}:
        olds, news = before[identity], after[identity]
        for was, now in _matched(olds, news):
            yield from _definitions(olds.get(was, []) if was is not None else [], news[now] if now is not None else [])


def _definitions(olds: list[Item], news: list[Item]) -> Iterator[Pair]:
    """Within a unit the last definition counts. Each earlier one is paired with its old self in the same file."""
    yield Pair(olds[-1] if olds else None, news[-1] if news else None, definitions=len(news))
    in_file: dict[str, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((olds, news)):
        for item in items[:-1]:
            in_file[item.source.key][side].append(item)
    for earlier in in_file.values():
        yield from (Pair(was, now, overridden=True) for was, now in zip_longest(*earlier))


def _matched(olds: dict[str, list[Item]], news: dict[str, list[Item]]) -> Iterator[tuple[str | None, str | None]]:
    """Pairs the units that hold one object: first those that kept their names, then the most alike."""
    yield from ((unit, unit) for unit in news if unit in olds)
    gone, come = sorted(olds.keys() - news.keys()), sorted(news.keys() - olds.keys())

    names = _own_parts(gone), _own_parts(come)

    def likeness(units: tuple[str, str]) -> tuple[float, bool, float]:
        was, now = units
        ratio = SequenceMatcher(None, names[0][was], names[1][now]).ratio()
        return ratio if ratio >= _ALIKE else 0, olds[was][-1].found.obj == news[now][-1].found.obj, ratio

    # When very many units move at once, a folder above them was renamed, which keeps their order.
    few = len(gone) * len(come) <= _MOST_COMPARISONS
    for was, now in sorted(product(gone, come), key=likeness, reverse=True) if few else ():
        if was in gone and now in come:
            gone.remove(was)
            come.remove(now)
            yield was, now
    yield from zip_longest(gone, come)


def _own_parts(units: list[str]) -> dict[str, str]:
    """Each unit's path without the folders that all of them have."""
    counts = Counter(part for unit in units for part in set(unit.split("/")))
    return {unit: "/".join(part for part in unit.split("/") if counts[part] < len(units)) or unit for unit in units}

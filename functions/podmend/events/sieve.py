"""Tells from a watch of metadata which changes are worth an event. In doubt one is, and a sweep covers any mistake."""

from podmend.model.objects import Obj, annotations, terminating, uid
from podmend.model.stored import WRITTEN

_REMEMBERED = 50_000


class Sieve:
    def __init__(self, *, status_matters: bool) -> None:
        self._status_matters = status_matters
        self._last: dict[str, tuple[int, int]] = {}

    def matters(self, obj: Obj, *, deleted: bool) -> bool:
        """Each change in a watch is one write, so one that changes podmend's own annotations changed no status."""
        meta, notes = obj["metadata"], annotations(obj)
        ours = sorted(item for item in notes.items() if item[0] in WRITTEN)
        theirs = sorted(item for item in notes.items() if item[0] not in WRITTEN)
        rest = (meta.get(key) for key in ("generation", "labels", "ownerReferences", "deletionTimestamp"))
        before, now = self._last.pop(uid(obj), None), (hash(repr(ours)), hash(repr((theirs, *rest))))
        if deleted:
            return True
        self._last[uid(obj)] = now
        if len(self._last) > _REMEMBERED:
            del self._last[next(iter(self._last))]
        if before is None or before[1] != now[1]:
            return True
        if before[0] != now[0]:
            return not ours  # podmend looks again after its own writes. Only someone else removes them all.
        return self._status_matters and not terminating(obj)

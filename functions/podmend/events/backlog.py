"""The relay's queue: bounded, with one entry for each resource."""

import threading
import time
from dataclasses import dataclass

from podmend.model.reference import Ref

Key = Ref | None
"""None stands for a sweep."""
LIMIT = 10_000


@dataclass(frozen=True)
class Entry:
    verb: str = "update"
    tries: int = 0
    not_before: float = 0


class Backlog:
    def __init__(self, limit: int = LIMIT) -> None:
        self._limit = limit
        self._entries: dict[Key, Entry] = {}
        self._sending: set[Key] = set()
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._entries)

    def put(self, key: Key, entry: Entry = Entry()) -> None:
        """Merges with the key's entry, if it has one. The result is due as soon as either is."""
        with self._changed:
            if key not in self._entries and len(self._entries) >= self._limit:
                key, entry = None, Entry()  # A sweep finds whatever doesn't fit.
            old = self._entries.get(key, entry)
            # A deletion frees the budget's slot, so a later change must not hide it.
            verb = "delete" if old.verb == "delete" else entry.verb
            self._entries[key] = Entry(verb, entry.tries, min(old.not_before, entry.not_before))
            self._changed.notify()

    def wake(self, key: Ref, at: float) -> None:
        """For a deadline. These fill at most half of the queue, since the sweep covers deadlines too."""
        with self._changed:
            if key not in self._entries and len(self._entries) < self._limit // 2:
                self.put(key, Entry(not_before=at))

    def take(self) -> tuple[Key, Entry]:
        """The oldest entry that is due. A change during its delivery waits for that to end, and is sent again."""
        with self._changed:
            while True:
                now, wait = time.monotonic(), 60.0
                for key, entry in self._entries.items():
                    if key not in self._sending:
                        if entry.not_before <= now:
                            self._sending.add(key)
                            return key, self._entries.pop(key)
                        wait = min(wait, entry.not_before - now)
                self._changed.wait(wait)

    def done(self, key: Key) -> None:
        with self._changed:
            self._sending.discard(key)
            self._changed.notify()

"""Recognises an attempt to say `podmend.dev/busy`. A slip in that key must not cost someone their work."""

import re
from difflib import SequenceMatcher
from functools import lru_cache


def _resembles(word: str, wanted: str) -> bool:
    return wanted in word or SequenceMatcher(None, word, wanted).ratio() >= 0.75


@lru_cache(maxsize=1024)
def says_busy(key: str) -> bool:
    """True for the key itself, and for such as `podmend.io/busy`, `podmend.dev/bussy` and `podmend-busy`."""
    words = re.split(r"[-_./]", key.lower())
    for index, word in enumerate(words):
        if _resembles(word, "podmend"):
            return any(_resembles(later, "busy") for later in words[index + 1 :])
    return False

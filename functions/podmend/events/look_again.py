"""The header with which an answer tells the relay when to send a resource's event again."""

import heapq
import math
from collections.abc import Mapping
from contextlib import suppress

from podmend.kinds.registry import KINDS
from podmend.model.errors import BadInput
from podmend.model.reference import Ref

HEADER = "Podmend-Look-Again"
_MOST = 20
"""A header must stay short. Each sweep names the next ones."""


def format_header(seconds: Mapping[Ref, float]) -> str:
    """`KIND/NAMESPACE/NAME=SECONDS`, with commas between."""
    return ", ".join(f"{ref}={math.ceil(seconds[ref])}" for ref in heapq.nsmallest(_MOST, seconds, seconds.__getitem__))


def parse_header(text: str) -> dict[Ref, int]:
    found = {}
    for part in text.split(",")[:_MOST]:
        name, _, seconds = part.strip().partition("=")
        with suppress(BadInput, ValueError):
            found[Ref.parse(name)] = max(int(seconds[:9]), 1)
    return {ref: seconds for ref, seconds in found.items() if ref.kind in KINDS}

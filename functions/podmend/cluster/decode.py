"""JSON as the API server can send it: nested ten times deeper than Python's parser goes."""

import json
import re
from typing import Any

_KEPT_LEVELS = 200
"""More than any resource that podmend judges, so one that is cut here is still too deep."""
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[][{}]', re.DOTALL)


def decode(data: bytes) -> Any:
    try:
        return json.loads(data)
    except RecursionError:
        return json.loads(b"".join(_shallow_parts(data)))


def _shallow_parts(data: bytes) -> list[bytes]:
    """With null in place of all that is nested too deep."""
    parts, start, depth = [], 0, 0
    for token in _TOKEN.finditer(data):
        if token[0] in b"[{":
            depth += 1
            if depth == _KEPT_LEVELS:
                parts += [data[start : token.start()], b"null"]
        elif token[0] in b"]}":
            if depth == _KEPT_LEVELS:
                start = token.end()
            depth -= 1
    return [*parts, data[start:]]

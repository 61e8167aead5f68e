"""Text that comes from people, and text that goes to them."""

import codecs
import re
from collections.abc import Sequence

MOST_FIELDS = 100
"""How many changed fields a verdict names."""
_LONGEST_PATH, _LONGEST_MESSAGE = 300, 4000
PLACEHOLDER = re.compile(r"\$[{(A-Za-z_]|\{\{|\{%|<[A-Za-z_][^<>\n]{0,200}>")
"""Text that a tool fills in before the manifest is applied, such as ${MEMORY}."""


def decoded(data: bytes) -> str:
    """UTF-8, or UTF-16 with a byte order mark."""
    return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")


def printable(text: str) -> str:
    """With control characters spelled out, so that a key in a spec can't steer a terminal or forge a line."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def joined(*parts: str) -> str:
    return printable("; ".join(filter(None, parts))[:_LONGEST_MESSAGE])


def field_path(text: str) -> str:
    """Fit to be stored and shown."""
    return printable(text[:_LONGEST_PATH])[:_LONGEST_PATH]


def some(names: Sequence[str]) -> str:
    """The first five, and how many more there are."""
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(field_path(name) for name in names[:5]) + more

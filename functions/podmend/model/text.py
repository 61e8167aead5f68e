"""Text that comes from people, and text that goes to them."""

import codecs
from collections.abc import Sequence


def decoded(data: bytes) -> str:
    """UTF-8, or UTF-16 with a byte order mark."""
    return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")


def joined(*parts: str) -> str:
    return "; ".join(filter(None, parts))


def some(names: Sequence[str]) -> str:
    """The first five, and how many more there are."""
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(name[:300] for name in names[:5]) + more

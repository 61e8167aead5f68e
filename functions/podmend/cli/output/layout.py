"""Lays out a table for a given width. No word is ever split, so a name can always be copied."""

import sys
from collections.abc import Sequence
from textwrap import TextWrapper

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from podmend.model.text import printable

_COLOURS = {
    **dict.fromkeys(("UpToDate", "Ready", "none", "succeeded"), "green"),
    **dict.fromkeys(("Drifted", "Held", "Restarting", "Waiting", "Unknown", "restart", "resize", "resubmit"), "yellow"),
    **dict.fromkeys(("Stuck", "TimedOut", "Error", "deleted", "stopped", "failed:"), "red"),
}
_GAP = 2
_LEAST_FOR_PROSE = 32
UNLIMITED = 1_000_000


def width() -> int:
    """In a pipe each row is one line."""
    return Console().width if sys.stdout.isatty() else UNLIMITED


def wrapped(text: str, columns: int, indent: int = 0, first: str = "") -> list[Text]:
    """`first` stands in the first line's indent."""
    wrapper = TextWrapper(columns, first.ljust(indent), " " * indent, break_long_words=False, break_on_hyphens=False)
    return [Text(line) for line in wrapper.wrap(printable(text))]


def lines(headers: Sequence[str], rows: Sequence[Sequence[str]], columns: int) -> list[Text]:
    """The last column is prose: it goes under its row where it has no room beside it. Empty columns are left out."""
    *fixed, last = [index for index in range(len(headers)) if any(row[index] for row in rows)] or [0]
    cells = [[printable(row[index]) or "-" for index in fixed] for row in (headers, *rows)]
    prose = [row[last] for row in (headers, *rows)]
    widths = [max(cell_len(row[index]) for row in cells) + _GAP for index in range(len(fixed))]
    # The widest column gives way. Its few long cells then push the rest of their rows to the next line.
    while sum(widths) - _GAP > columns and max(widths) > 12:
        widths[widths.index(max(widths))] -= 1
    longest_word = max((len(word) for text in prose for word in text.split()), default=0)
    beside = columns - sum(widths) >= max(longest_word, min(_LEAST_FOR_PROSE, max(map(len, prose))))
    found: list[Text] = []
    for number, (row, text) in enumerate(zip(cells, prose, strict=True)):
        laid = _row(row, widths, columns)
        has_room = not widths or laid[-1].cell_len < sum(widths)
        if beside and has_room:
            first, *rest = wrapped(text.strip() or "-", columns, sum(widths))
            laid[-1].append_text(first[laid[-1].cell_len :])
            laid += rest
        elif number:
            laid += [Text(line.plain, "dim") for line in wrapped(text, columns, _GAP)]
        found += laid
    return found


def _row(cells: Sequence[str], widths: Sequence[int], columns: int) -> list[Text]:
    laid, start = [Text()], 0
    for cell, room in zip(cells, widths, strict=True):
        at = max(min(start, columns - cell_len(cell)), 0)
        if laid[-1].cell_len and laid[-1].cell_len >= at:
            laid.append(Text())
        laid[-1].pad_right(at - laid[-1].cell_len)
        laid[-1].append(cell, _COLOURS.get(cell.partition(" ")[0]))
        start += room
    return laid

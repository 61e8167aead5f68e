"""YAML as kubectl reads it. PyYAML parses; scalars, keys, anchors and merges follow Go's library instead."""

import base64
import math
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import yaml

MAX_DEPTH = 100
MAX_ALIASED = 400_000
"""How many values aliases may add to one input."""

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS: dict[str, Any] = {
    spelling: value
    for words, value in (
        (("y", "yes", "on", "true"), True),
        (("n", "no", "off", "false"), False),
        (("", "~", "null"), None),
    )
    for word in words
    for spelling in (word, word.upper(), word.capitalize())
}
_INTEGER = re.compile(r"([-+]?)(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0[0-7]*|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_MARK_AT_A_START = re.compile(r"^(---(?:[ \t].*|\r)?\n)\ufeff", re.MULTILINE)
"""kubectl splits a stream at `---` first, so each part may begin with a byte order mark."""
_SLIPS = {
    r"\ufeff": "a byte order mark may only begin the file, or follow a line with ---",
    r"\t+[^\s\"\]}{]": "indented with a tab, where YAML needs spaces",
    r"[ -]*([\w./-]+:)?\xa0": "a no-break space stands where YAML needs a plain one",
    r"```": "a code fence of Markdown is no YAML",
    r"\s*(//|/\*)": "neither JSON nor YAML has comments that begin with a slash",
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


class YamlError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def _plain(text: str, line: int) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise YamlError(line, "JSON has no infinity and no NaN")
    bare = text if text[0] == "." else text.replace("_", "")
    if match := _INTEGER.fullmatch(bare):
        number = int(match[1] + match[2], 8 if re.fullmatch("0[0-7]+", match[2]) else 0)
        if -(2**63) <= number < 2**64:
            return number
    if _FLOAT.fullmatch(bare) and math.isfinite(float(bare)):
        real = float(bare)
        return int(real) if real.is_integer() and abs(real) < 2**63 else real
    return text


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


class _Builder:
    def __init__(self, text: str) -> None:
        self.events: Iterator[Any] = yaml.parse(text, _Parser)
        self.anchors: dict[str, tuple[Any, int, int] | None] = {}
        self.size = self.aliased = self.deepest = 0

    def node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        size, deepest = self.size, self.deepest
        self.deepest = 0
        self._grow(event, 1, depth)
        if event.anchor:
            self.anchors[event.anchor] = None
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.node(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(depth)
        if event.anchor and self.anchors[event.anchor] is None:
            self.anchors[event.anchor] = (value, self.size - size, self.deepest - depth)
        self.deepest = max(deepest, self.deepest)
        return value

    def _grow(self, event: Any, size: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise YamlError(_line(event), f"nested deeper than {MAX_DEPTH} levels")
        self.size, self.deepest = self.size + size, max(self.deepest, depth)

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise YamlError(_line(event), f"the alias *{event.anchor} has no anchor")
        anchored = self.anchors[event.anchor]
        if anchored is None:
            raise YamlError(_line(event), f"the anchor &{event.anchor} contains itself, which is a cycle")
        value, size, height = anchored
        self.aliased += size
        if self.aliased > MAX_ALIASED:
            raise YamlError(_line(event), f"aliases expand to more than {MAX_ALIASED:,} values")
        self._grow(event, size, depth + height)
        return value

    def _until(self, end: type) -> Iterator[Any]:
        return takewhile(lambda event: not isinstance(event, end), self.events)

    def _scalar(self, event: Any) -> Any:
        self.size += len(event.value) // 100  # A long text, aliased often, is a bomb too.
        tag = (event.tag or "").removeprefix("tag:yaml.org,2002:")
        if tag == "binary":
            try:
                return base64.b64decode(event.value).decode(errors="replace")
            except ValueError as error:
                raise YamlError(_line(event), "!!binary holds no valid base64") from error
        typed = tag in ("int", "float", "bool", "null") or not (tag or event.style)
        return _plain(event.value, _line(event)) if typed else event.value

    def _mapping(self, depth: int) -> dict[str, Any]:
        out: dict[str, Any] = {}
        for event in self._until(yaml.MappingEndEvent):
            key = self.node(event, depth + 1)
            value = self.node(next(self.events), depth + 1)
            if key == "<<" and not getattr(event, "style", None):
                # A merge takes effect where it stands, so it overrides the keys before it.
                for merged in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise YamlError(_line(event), "a merge key needs a mapping, or a list of them")
                    out |= merged
            elif key is None or isinstance(key, dict | list):
                raise YamlError(_line(event), "a key must be a string, a number or a boolean")
            else:
                out[str(key).lower() if isinstance(key, bool) else str(key)] = value
        return out


def _explained(error: yaml.MarkedYAMLError, text: str) -> YamlError:
    """The parser stops at a slip or just after it, and its words don't name one that a reader can't see."""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    lines = text.split("\n", line)[:line]
    for number in range(len(lines), max(len(lines) - 3, 0), -1):
        for pattern, cause in _SLIPS.items():
            if re.match(pattern, lines[number - 1]):
                return YamlError(number, cause)
    start = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
    return YamlError(line, f"{error.problem}{start}")


def documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each document with its first line. An error never quotes the text, which may hold secrets."""
    text = _MARK_AT_A_START.sub(r"\1", text)
    builder = _Builder(text)
    try:
        for event in builder.events:
            if isinstance(event, yaml.DocumentStartEvent):
                builder.anchors.clear()
                first = next(builder.events)
                yield _line(first), builder.node(first, 1)
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text) from error
    except yaml.reader.ReaderError as error:
        raise YamlError(text.encode().count(b"\n", 0, error.position) + 1, error.reason) from error

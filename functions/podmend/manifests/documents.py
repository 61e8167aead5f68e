"""Turns bytes into documents as kubectl does: YAML or JSON, several in a file, in UTF-8 or UTF-16."""

import json
import re
from typing import IO, Any

from podmend.model import kubeyaml
from podmend.model.errors import BadInput
from podmend.model.text import decoded

MAX_BYTES = 16 * 1024 * 1024
_CONTENT = re.compile(r"[^\s\ufeff]")


def bounded(stream: IO[bytes], source: str) -> bytes:
    data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadInput(f"{source}: larger than the limit of 16 MiB")
    return data


def _decode(data: bytes, source: str) -> str:
    try:
        return decoded(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{source}:{line}: not UTF-8, nor UTF-16 with a byte order mark") from error


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return depth


def _number(text: str) -> float:
    real = float(text)
    return int(real) if real.is_integer() else real


def _json_documents(text: str) -> list[tuple[int, Any]]:
    decoder, found, line, rest = json.JSONDecoder(parse_float=_number, parse_constant=str), [], 1, 0
    while content := _CONTENT.search(text, rest):
        start = content.start()
        line += text.count("\n", rest, start)
        try:
            value, rest = decoder.raw_decode(text, start)
        except RecursionError:
            value = None
        if value is None or _depth(value) > kubeyaml.MAX_DEPTH:
            raise kubeyaml.YamlError(line, f"nested deeper than {kubeyaml.MAX_DEPTH} levels")
        found.append((line, value))
        line += text.count("\n", start, rest)
    return found


def documents(data: bytes, source: str) -> list[tuple[int, Any]]:
    text = _decode(data, source)
    try:
        if text.lstrip().startswith("{"):
            try:
                return _json_documents(text)
            except kubeyaml.YamlError:
                raise
            except ValueError:
                pass  # YAML's flow style starts the same way.
        return list(kubeyaml.documents(text))
    except kubeyaml.YamlError as error:
        raise BadInput(f"{source}:{error.line}: {error}") from error


def listed(value: Any) -> list[Any]:
    """A field that should be a list, in a file that nothing has validated."""
    return value if isinstance(value, list) else []


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}

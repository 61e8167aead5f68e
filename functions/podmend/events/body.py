"""Reads a request's event in bounded memory, however many requests come at once."""

import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import IO

from podmend.events.parse import Event, parse
from podmend.model.errors import BadInput

MAX_BYTES = 8 * 1024 * 1024
MAX_VALUES = 200_000
"""Each costs up to a hundred bytes once parsed. The largest real object has a quarter as many."""
_CHUNK = 1 << 15
_PARSER = ThreadPoolExecutor(1)
"""One thread, because each thread's allocator keeps the memory that it has once needed."""


class TooLarge(BadInput):
    pass


def read_event(headers: Mapping[str, str], stream: IO[bytes], length: int | None) -> Event:
    """A large body waits on disk, and only one is parsed at a time."""
    with tempfile.SpooledTemporaryFile(_CHUNK) as body:
        values = 0
        while max(length or 0, body.tell()) <= MAX_BYTES:
            chunk = _read(stream)
            if not chunk:
                break
            body.write(chunk)
            values += sum(map(chunk.count, b",[{"))
        if max(length or 0, body.tell()) > MAX_BYTES:
            raise TooLarge("the body is larger than 8 MiB")
        if values > MAX_VALUES:
            raise TooLarge(f"the body has more than {MAX_VALUES:,} commas and brackets")
        small = body.tell() <= _CHUNK
        body.seek(0)
        return parse(headers, body.read()) if small else _PARSER.submit(_parse_large, headers, body).result()


def _parse_large(headers: Mapping[str, str], body: IO[bytes]) -> Event:
    try:
        return parse(headers, body.read())
    except BadInput as error:
        why = str(error)
    raise BadInput(why)  # Without the first error, whose traceback holds all that was parsed.


def _read(stream: IO[bytes]) -> bytes:
    try:
        return stream.read(_CHUNK)
    except Exception as error:  # Each WSGI server has its own errors for this.
        raise BadInput("the request's body broke off") from error

"""Files as people save them. Apart from `kubeyaml`, which is slow to import."""

import codecs


def decoded(data: bytes) -> str:
    """UTF-8, or UTF-16 with a byte order mark."""
    return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")

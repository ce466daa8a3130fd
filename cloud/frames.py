"""Reads the lines that sandbox-glue/helper/text_frames.c writes."""

from __future__ import annotations

import binascii
from base64 import b64decode
from collections.abc import Iterator

from vendor import AdapterError

LONGEST_LINE = 64 * 1024


def lines_of(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
        if len(rest) > LONGEST_LINE:
            return


def unframe(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Passes on no byte that comes after a gap."""
    expected = 0
    for line in lines_of(chunks):
        try:
            offset, checksum, text = line.split(b" ")
            data = b64decode(text, validate=True)
            if int(offset, 16) != expected or int(checksum, 16) != binascii.crc32(data):
                break
        except ValueError:
            break
        if not data:
            return
        expected += len(data)
        yield data
    raise AdapterError(f"the sandbox's output was lost or changed after its byte {expected}")

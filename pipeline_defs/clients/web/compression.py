"""Decompression that stops at a limit, so that a bomb costs no more than a large file."""

from dataclasses import dataclass

# It decompresses a page in under half the time of the standard library's zlib.
from zlib_ng import zlib_ng as zlib

GZIP_MAGIC = b"\x1f\x8b"

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_RAW_DEFLATE = -zlib.MAX_WBITS
_STEP_BYTES = 64 * 1024
_MAX_MEMBERS = 10_000


@dataclass(frozen=True)
class Unpacked:
    data: bytes  # One byte over the limit if there was more.
    complete: bool


def inflate(packed: bytes, max_bytes: int) -> Unpacked:
    """Decompresses gzip or deflate, ignoring what a cache plugin wrote after the stream."""
    has_header = packed.startswith((GZIP_MAGIC, b"\x78"))
    stream = zlib.decompressobj(_GZIP_OR_ZLIB if has_header else _RAW_DEFLATE)
    parts: list[bytes] = []
    room, position, members = max_bytes + 1, 0, 1
    while position < len(packed) and room and members <= _MAX_MEMBERS:
        step = packed[position : position + _STEP_BYTES]
        try:
            parts.append(stream.decompress(step, room))
        except zlib.error:  # type: ignore[misc]  # Its stub declares an instance.
            break
        room -= len(parts[-1])
        position += len(step) - len(stream.unused_data)
        if stream.eof:
            if not packed.startswith(GZIP_MAGIC, position):
                return Unpacked(b"".join(parts), complete=True)
            stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            members += 1
    return Unpacked(b"".join(parts), complete=False)

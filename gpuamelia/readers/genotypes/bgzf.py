"""BGZF, the format that bgzip writes: gzip in small blocks, each of which gives its length and inflates alone.

It is defined in section 4.1 of the SAM specification.
"""

import struct

import deflate
from isal import isal_zlib

LARGEST_BLOCK = 1 << 16  # in bytes, before or after inflating
HEADER_BYTES = 18
TRAILER = struct.Struct("<II")  # the CRC-32 and the size of the block's inflated bytes

GZIP_MAGIC = b"\x1f\x8b\x08"
BLOCK_MAGIC = GZIP_MAGIC + b"\x04"  # The flag says that gzip's header has an extra field.
_EXTRA_FIELD = b"\x06\x00BC\x02\x00"  # bytes 10 to 15 of a block; its length less one follows
_HEADER_START = BLOCK_MAGIC + b"\x00\x00\x00\x00\x00\xff" + _EXTRA_FIELD
END_MARKER = _HEADER_START + b"\x1b\x00\x03" + bytes(9)  # the empty block that ends a whole file

BYTES_PER_WRITTEN_BLOCK = 60_000  # This leaves room for bytes that grow when they are compressed.


def block_length(data: bytes, at: int = 0) -> int:
    """Return the length of the block that starts at data[at], or 0 if none does."""
    if data[at + 10 : at + 16] != _EXTRA_FIELD or data[at : at + 4] != BLOCK_MAGIC or at + HEADER_BYTES > len(data):
        return 0
    return data[at + 16] + (data[at + 17] << 8) + 1


def inflate_block(block: memoryview) -> bytearray | None:
    """Return a block's inflated bytes, or None if it is corrupt or fails its checksum."""
    if len(block) < len(END_MARKER) or int.from_bytes(block[-4:], "little") > LARGEST_BLOCK:
        return None
    try:
        return deflate.gzip_decompress(block)
    except (deflate.DeflateError, ValueError):
        return None


def compress_blocks(data: bytes) -> bytes:
    """Return the data as BGZF blocks, without the end marker."""
    parts = []
    for at in range(0, len(data), BYTES_PER_WRITTEN_BLOCK):
        piece = memoryview(data)[at : at + BYTES_PER_WRITTEN_BLOCK]
        body = isal_zlib.compress(piece, level=1, wbits=-15)
        length = HEADER_BYTES + len(body) + TRAILER.size
        parts += [_HEADER_START, struct.pack("<H", length - 1), body, TRAILER.pack(isal_zlib.crc32(piece), len(piece))]
    return b"".join(parts)

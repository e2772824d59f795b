"""Seekable bytes: a plain file, addressed by byte, or a BGZF file, addressed by block."""

import os
from bisect import bisect_left, bisect_right
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import deflate
import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints

BLOCK = 1 << 16  # the most that a BGZF block holds, before or after inflating
GZIP_MAGIC = b"\x1f\x8b\x08"
BGZF_FIELD = b"\x06\x00BC\x02\x00"  # bytes 10 to 15 of a block; its length follows
BGZF_HEAD = GZIP_MAGIC + b"\x04\x00\x00\x00\x00\x00\xff" + BGZF_FIELD
BGZF_END = BGZF_HEAD + b"\x1b\x00\x03" + bytes(9)


class DamagedError(InputError):
    """The bytes at an address can't be read. The source turns this into a message with a position."""

    def __init__(self, address: int) -> None:
        super().__init__(address)
        self.address = address


def block_length(raw: bytes, at: int = 0) -> int:
    """The length of the BGZF block that starts here, or 0 if none does."""
    if raw[at + 10 : at + 16] != BGZF_FIELD or raw[at : at + 4] != BGZF_HEAD[:4] or at + 18 > len(raw):
        return 0
    return raw[at + 16] + (raw[at + 17] << 8) + 1


@dataclass(frozen=True)
class Stream:
    name: str
    path: Path
    size: int
    bgzf: bool

    @classmethod
    def of(cls, name: str, path: Path) -> Self:
        with path.open("rb") as file:
            bgzf = block_length(file.read(18)) > 0
            return cls(name, path, file.seek(0, os.SEEK_END), bgzf)

    def begins_with(self, magic: bytes) -> bool:
        with suppress(DamagedError), self.open(0) as cursor:
            window = Window(cursor, step=BLOCK)
            return window.need(len(magic)) and window.data.startswith(magic)
        return False

    def lacks_end_marker(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(max(self.size - len(BGZF_END), 0))
            return self.bgzf and file.read() != BGZF_END

    def open(self, address: int) -> "Cursor":
        return (BgzfCursor if self.bgzf else Cursor)(self, address)

    def compression(self, start: int) -> float:
        """Addresses for each inflated byte, judged from a few places after `start`."""
        if not self.bgzf:
            return 1.0
        addresses = inflated = 0
        room = memoryview(bytearray(2 * BLOCK))
        for place in range(4):
            with self.open(start + (self.size - start) * place // 4) as cursor:
                inflated += cursor.fill(room, self.size)
                addresses += cursor.address - cursor.first
        return addresses / max(inflated, 1)


class Cursor:
    """Reads a plain file onward from an address."""

    def __init__(self, stream: Stream, address: int) -> None:
        self.stream = stream
        self.file = stream.path.open("rb", buffering=0)
        try:
            if os.fstat(self.file.fileno()).st_size != stream.size:
                raise InputError(f"{stream.name} changed while it was being read. Run again once it is whole.")
            self.first = self.address = self.settle(address)
        except BaseException:
            self.file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.file.close()

    def raw(self, at: int, size: int) -> bytes:
        self.file.seek(at)
        return self.file.read(size)

    def settle(self, address: int) -> int:
        """The first address at or after this one from which bytes can be read."""
        return min(address, self.stream.size)

    def byte_before(self) -> bytes:
        return self.raw(self.first - 1, 1) if self.first else b""

    def fill(self, room: memoryview, stop: int) -> int:
        """Read bytes with addresses below `stop` into a room of at least BLOCK bytes. 0 means that none is left."""
        self.file.seek(self.address)
        size = self.file.readinto(room[: max(stop - self.address, 0)])
        self.address += size
        return size

    def addresses(self, offsets: Ints) -> Ints:
        """The address of each of these bytes, which are counted from the first one read."""
        return self.first + offsets

    def offset(self, address: int) -> int:
        """How many of the bytes read so far lie below this address."""
        return min(address, self.address) - self.first

    def place(self, offset: int) -> tuple[int, int]:
        """A byte's address, and how many bytes at that address come before it."""
        return self.first + offset, 0


class BgzfCursor(Cursor):
    def __init__(self, stream: Stream, address: int) -> None:
        super().__init__(stream, address)
        self.blocks: list[int] = []
        self.starts = [0]  # of each block read, and of the next, in inflated bytes

    def settle(self, address: int) -> int:
        return min(address, self.stream.size) if not 0 < address < self.stream.size else self.around(address)[1]

    def around(self, address: int) -> tuple[int, int]:
        """The last block to start before this address, and the block after it."""
        origin = max(address - BLOCK, 0)
        raw = self.raw(origin, 2 * BLOCK + 18)
        candidate = -1
        while 0 <= (candidate := raw.find(BGZF_HEAD[:4], candidate + 1)) < address - origin:
            last = at = candidate
            while at < address - origin and (length := block_length(raw, at)):
                last, at = at, at + length
            if at >= address - origin and (block_length(raw, at) or origin + at == self.stream.size):
                return origin + last, origin + at
        raise DamagedError(address)

    def byte_before(self) -> bytes:
        at = self.first
        while at:
            end, at = at, self.around(at)[0]
            if data := self.inflate(memoryview(self.raw(at, end - at)), at):
                return bytes(data[-1:])
        return b""

    def inflate(self, block: memoryview, address: int) -> bytearray:
        if len(block) < len(BGZF_END) or int.from_bytes(block[-4:], "little") > BLOCK:
            raise DamagedError(address)
        try:
            return deflate.gzip_decompress(block)
        except (deflate.DeflateError, ValueError):
            raise DamagedError(address) from None

    def fill(self, room: memoryview, stop: int) -> int:
        size, at, raw = 0, 0, b""
        began, stop = self.address, min(stop, self.stream.size)
        while self.address < stop and size + BLOCK <= len(room):
            length = block_length(raw, at)
            if not length or at + length > len(raw):
                at, raw = 0, self.raw(self.address, BLOCK)
                if not 0 < (length := block_length(raw)) <= len(raw):
                    raise DamagedError(self.address)
            data = self.inflate(memoryview(raw)[at : at + length], self.address)
            room[size : size + len(data)] = data
            size += len(data)
            at += length
            self.blocks.append(self.address)
            self.starts.append(self.starts[-1] + len(data))
            self.address += length
        # The next span's reader finds its first block by searching. If it were misled, records would be lost.
        if began < stop <= self.address and self.address != self.settle(stop):
            raise DamagedError(self.address)
        return size

    def addresses(self, offsets: Ints) -> Ints:
        first = bisect_right(self.starts, offsets[0]) - 1
        return np.array(self.blocks[first:])[np.searchsorted(self.starts[first + 1 :], offsets, "right")]

    def offset(self, address: int) -> int:
        return self.starts[bisect_left(self.blocks, address)]

    def place(self, offset: int) -> tuple[int, int]:
        block = bisect_right(self.starts, offset) - 1
        return self.blocks[block] if block < len(self.blocks) else self.address, offset - self.starts[block]


class Window:
    """A reused buffer that slides along a cursor. `data[at:size]` has been read and not yet used."""

    PADDING = 128  # lets the scanner load whole vectors at the end of the text

    def __init__(self, cursor: Cursor, skip: int = 0, step: int = 6 * BLOCK) -> None:
        self.cursor = cursor
        self.step = step  # small enough that the text is still in the cache when it is scanned
        self.data = bytearray(2 * step + self.PADDING)
        self.base = self.size = self.at = 0
        if skip:
            self.need(skip)
            self.at = skip

    def extend(self, stop: int | None = None) -> int:
        """Read more from below the address `stop`, or a little from anywhere. Returns how much came."""
        if self.at:
            view = memoryview(self.data)
            view[: self.size - self.at] = view[self.at : self.size]
            self.base, self.size, self.at = self.base + self.at, self.size - self.at, 0
        room = BLOCK if stop is None else self.step
        if self.size + room + self.PADDING > len(self.data):
            self.data = self.data + bytes(len(self.data))
        view = memoryview(self.data)[self.size : self.size + room]
        added = self.cursor.fill(view, self.cursor.stream.size if stop is None else stop)
        self.size += added
        return added

    def need(self, size: int) -> bool:
        """Read until so many unused bytes are at hand. False if the file ends first."""
        while self.size - self.at < size:
            if not self.extend():
                return False
        return True

    def line_end(self) -> int:
        """Read on to the end of the current line, and return where the next starts."""
        searched = 0
        while (end := self.data.find(b"\n", self.at + searched, self.size)) < 0:
            searched = self.size - self.at
            if not self.extend():
                return self.size
        return end + 1

    def line(self) -> bytes:
        """Take a line with its newline; empty at the end of the file."""
        end = self.line_end()
        line, self.at = bytes(memoryview(self.data)[self.at : end]), end
        return line

    def place(self) -> tuple[int, int]:
        return self.cursor.place(self.base + self.at)

"""Reading a plain or BGZF file onward from any address.

An address is a byte's offset in a plain file. In BGZF, it is the offset of the compressed block that holds the byte.
"""

import os
from bisect import bisect_left, bisect_right
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints
from gpuamelia.readers.genotypes.bgzf import (
    BLOCK_MAGIC,
    END_MARKER,
    HEADER_BYTES,
    LARGEST_BLOCK,
    block_length,
    inflate_block,
)

# How much a scan reads at a time. It is little enough that the bytes are still in the processor's cache when scanned.
SCAN_STEP = 6 * LARGEST_BLOCK


class DamagedError(InputError):
    """The bytes at an address can't be read. The source turns this into a message that gives a position."""

    def __init__(self, address: int) -> None:
        super().__init__(f"The data near byte {address:,} is damaged.")
        self.address = address


class Location(NamedTuple):
    """Exactly where a byte is. This is what htslib calls a virtual offset."""

    address: int
    within: int  # how many inflated bytes at that address come before it; always 0 in a plain file


@dataclass(frozen=True)
class Stream:
    """A file that can be opened at any address."""

    name: str  # what the user typed, for messages
    path: Path
    size: int
    is_bgzf: bool

    @classmethod
    def from_path(cls, name: str, path: Path) -> Self:
        with path.open("rb") as file:
            is_bgzf = block_length(file.read(HEADER_BYTES)) > 0
            return cls(name, path, file.seek(0, os.SEEK_END), is_bgzf)

    def open(self, address: int) -> "Cursor":
        return BgzfCursor(self, address) if self.is_bgzf else Cursor(self, address)

    def begins_with(self, magic: bytes) -> bool:
        """Return whether the file's inflated bytes start with these."""
        with suppress(DamagedError), self.open(0) as cursor:
            window = Window(cursor, step=LARGEST_BLOCK)
            return window.ensure(len(magic)) and window.data.startswith(magic)
        return False

    def lacks_end_marker(self) -> bool:
        """Return whether the file is BGZF, and doesn't end as a whole one does."""
        with self.path.open("rb") as file:
            file.seek(max(self.size - len(END_MARKER), 0))
            return self.is_bgzf and file.read() != END_MARKER

    def compression_ratio(self, start: int) -> float:
        """Return the file's bytes for each inflated byte, judged from four places after the address `start`."""
        if not self.is_bgzf:
            return 1.0
        compressed = inflated = 0
        buffer = memoryview(bytearray(2 * LARGEST_BLOCK))
        for quarter in range(4):
            with self.open(start + (self.size - start) * quarter // 4) as cursor:
                inflated += cursor.read_into(buffer, self.size)
                compressed += cursor.address - cursor.start
        return compressed / max(inflated, 1)


class Cursor:
    """Reads a plain file onward from an address. An offset counts the bytes since the first one that it read."""

    def __init__(self, stream: Stream, address: int) -> None:
        self.stream = stream
        self.file = stream.path.open("rb", buffering=0)
        try:
            if os.fstat(self.file.fileno()).st_size != stream.size:
                raise InputError(f"{stream.name} changed while it was being read. Run again once it is whole.")
            self.start = self.next_address(address)
        except BaseException:
            self.file.close()
            raise
        self.address = self.start  # of the next byte to be read

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.file.close()

    def file_bytes(self, at: int, size: int) -> bytes:
        """Return some of the file as it is stored."""
        self.file.seek(at)
        return self.file.read(size)

    def next_address(self, address: int) -> int:
        """Return the first address, at or after this one, from which bytes can be read."""
        return min(address, self.stream.size)

    def byte_before_start(self) -> bytes:
        """Return the byte before the first one that the cursor reads, or nothing at the start of the file."""
        return self.file_bytes(self.start - 1, 1) if self.start else b""

    def read_into(self, buffer: memoryview, stop: int) -> int:
        """Read bytes from addresses below `stop`. Return how many were read, which is 0 if none was left.

        The buffer must have room for LARGEST_BLOCK bytes.
        """
        self.file.seek(self.address)
        size = self.file.readinto(buffer[: max(stop - self.address, 0)])
        self.address += size
        return size

    def addresses(self, offsets: Ints) -> Ints:
        """Return the address of the byte at each of these ascending offsets."""
        return self.start + offsets

    def offset(self, address: int) -> int:
        """Return how many of the bytes read so far lie below this address."""
        return min(address, self.address) - self.start

    def location(self, offset: int) -> Location:
        return Location(self.start + offset, 0)


class BgzfCursor(Cursor):
    """Reads and inflates a BGZF file, from the first block that starts at or after an address."""

    def __init__(self, stream: Stream, address: int) -> None:
        super().__init__(stream, address)
        self._block_addresses: list[int] = []  # of the blocks read so far
        self._block_offsets = [0]  # of the same blocks, and of the next

    def next_address(self, address: int) -> int:
        if 0 < address < self.stream.size:
            _, following = self._blocks_around(address)
            return following
        return min(address, self.stream.size)

    def _blocks_around(self, address: int) -> tuple[int, int]:
        """Return the addresses of the last block to start before this address, and of the block after it.

        Compressed bytes can look like a block's header by chance. So a candidate counts only if its length leads, block
        by block, to another header at or after the address, or to the end of the file.
        """
        origin = max(address - LARGEST_BLOCK, 0)
        target = address - origin
        data = self.file_bytes(origin, 2 * LARGEST_BLOCK + HEADER_BYTES)
        candidate = data.find(BLOCK_MAGIC)
        while 0 <= candidate < target:
            previous = at = candidate
            while at < target and (length := block_length(data, at)):
                previous = at
                at += length
            if at >= target and (block_length(data, at) or origin + at == self.stream.size):
                return origin + previous, origin + at
            candidate = data.find(BLOCK_MAGIC, candidate + 1)
        raise DamagedError(address)

    def byte_before_start(self) -> bytes:
        end = self.start
        while end:  # Blocks may be empty.
            start, _ = self._blocks_around(end)
            if data := _inflate(memoryview(self.file_bytes(start, end - start)), start):
                return bytes(data[-1:])
            end = start
        return b""

    def read_into(self, buffer: memoryview, stop: int) -> int:
        began = self.address
        stop = min(stop, self.stream.size)
        compressed = b""
        at = 0  # where the next block starts in `compressed`
        size = 0
        while self.address < stop and size + LARGEST_BLOCK <= len(buffer):
            length = block_length(compressed, at)
            if not length or at + length > len(compressed):
                compressed = self.file_bytes(self.address, LARGEST_BLOCK)
                at = 0
                length = block_length(compressed)
                if not 0 < length <= len(compressed):
                    raise DamagedError(self.address)
            data = _inflate(memoryview(compressed)[at : at + length], self.address)
            buffer[size : size + len(data)] = data
            size += len(data)
            self._block_addresses.append(self.address)
            self._block_offsets.append(self._block_offsets[-1] + len(data))
            at += length
            self.address += length
        # The next span's reader finds its first block by searching. If it were misled, records would be lost.
        if began < stop <= self.address and self.address != self.next_address(stop):
            raise DamagedError(self.address)
        return size

    def addresses(self, offsets: Ints) -> Ints:
        first_block = bisect_right(self._block_offsets, offsets[0]) - 1
        blocks = np.searchsorted(self._block_offsets[first_block + 1 :], offsets, "right")
        return np.array(self._block_addresses[first_block:])[blocks]

    def offset(self, address: int) -> int:
        return self._block_offsets[bisect_left(self._block_addresses, address)]

    def location(self, offset: int) -> Location:
        block = bisect_right(self._block_offsets, offset) - 1
        address = self._block_addresses[block] if block < len(self._block_addresses) else self.address
        return Location(address, offset - self._block_offsets[block])


def _inflate(block: memoryview, address: int) -> bytearray:
    data = inflate_block(block)
    if data is None:
        raise DamagedError(address)
    return data


class Window:
    """A reused buffer that slides along a cursor. `data[at:size]` has been read and not yet used."""

    PADDING = 128  # spare bytes after `size`, so that a scanner can load whole vectors at the end of the data

    def __init__(self, cursor: Cursor, skip: int = 0, step: int = SCAN_STEP) -> None:
        """Start `skip` bytes after the cursor does, and read up to `step` bytes at a time."""
        self.cursor = cursor
        self.step = step
        self.data = bytearray(2 * step + self.PADDING)
        self.offset = 0  # the cursor's offset of data[0]
        self.size = 0
        self.at = 0
        if skip:
            self.ensure(skip)
            self.at = skip

    def extend(self, stop: int | None = None) -> int:
        """Read a step from below the address `stop`, or without one, a block. Return how many bytes came.

        The unused bytes move to the front, so indices into `data` go stale.
        """
        if self.at:
            view = memoryview(self.data)
            view[: self.size - self.at] = view[self.at : self.size]
            self.offset += self.at
            self.size -= self.at
            self.at = 0
        room = LARGEST_BLOCK if stop is None else self.step
        if self.size + room + self.PADDING > len(self.data):
            self.data = self.data + bytes(len(self.data))
        view = memoryview(self.data)[self.size : self.size + room]
        added = self.cursor.read_into(view, self.cursor.stream.size if stop is None else stop)
        self.size += added
        return added

    def ensure(self, size: int) -> bool:
        """Read until so many unused bytes are at hand. Return False if the file ends first."""
        while self.size - self.at < size:
            if not self.extend():
                return False
        return True

    def line_end(self) -> int:
        """Read on to the end of the current line, and return the index at which the next one starts."""
        searched = 0
        while (newline := self.data.find(b"\n", self.at + searched, self.size)) < 0:
            searched = self.size - self.at
            if not self.extend():
                return self.size
        return newline + 1

    def take_line(self) -> bytes:
        """Return the current line with its newline, and move past it. It is empty at the end of the file."""
        end = self.line_end()
        line = bytes(memoryview(self.data)[self.at : end])
        self.at = end
        return line

    def location(self) -> Location:
        """Return where the first unused byte is in the file."""
        return self.cursor.location(self.offset + self.at)

"""Pipes and plain gzip can only be read from the start, so they are copied once into something seekable."""

import shutil
import sys
import tempfile
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from struct import pack
from typing import IO, Any

from isal import igzip, isal_zlib

from gpuamelia.errors import InputError, RunError
from gpuamelia.readers.genotypes.streams import BGZF_END, BGZF_HEAD, GZIP_MAGIC, Stream, block_length
from gpuamelia.readers.text import GZIP_FAULTS

PIECE = 60_000  # leaves room in a block for bytes that grow when compressed
BATCH = 32 * PIECE
THREADS = 4  # enough to keep up with the one thread that inflates


class _Rejoined:
    """A pipe with the bytes that were taken to recognise it put back."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self.start, self.rest = start, rest

    def read(self, size: int) -> bytes:
        taken, self.start = self.start[:size], self.start[size:]
        return taken + self.rest.read(size - len(taken))

    def readinto(self, room: memoryview) -> int:
        data = self.read(len(room))
        room[: len(data)] = data
        return len(data)


def is_regular(path: Path) -> bool:
    """Whether another process could open the same bytes."""
    return str(path) != "-" and path.resolve().is_file() and not path.resolve().is_relative_to("/dev/fd")


def seekable(path: Path, scratch: Path) -> Stream:
    name = str(path)
    with nullcontext(sys.stdin.buffer) if name == "-" else path.open("rb") as file:
        start = file.read(18)
        if not start:
            raise InputError(f"{name} is empty.")
        bgzf, gzip = block_length(start) > 0, start.startswith(GZIP_MAGIC)
        if is_regular(path) and (bgzf or not gzip):
            # Workers can't open this process's /dev/stdin, but they can open the file behind it.
            return Stream.of(name, path.resolve())
        whole: Any = _Rejoined(start, file)
        try:
            scratch.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=scratch, prefix="genotypes-", suffix=".gz", delete=False) as spool:
                if bgzf:
                    shutil.copyfileobj(whole, spool)
                else:
                    _write_bgzf(igzip.IGzipFile(fileobj=whole, mode="rb") if gzip else whole, spool)
        except GZIP_FAULTS as error:
            cause = "cut short" if isinstance(error, EOFError) else "damaged"
            place = f" near byte {file.tell():,}" if file.seekable() else ""
            raise InputError(f"{name} is {cause}{place}: {error}. Copy or write it again.") from None
        except OSError as error:
            raise RunError(f"{name} couldn't be copied into {scratch}: {error.strerror}.") from None
    return Stream.of(name, Path(spool.name).resolve())


def _write_bgzf(source: Any, spool: IO[bytes]) -> None:
    waiting: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        while data := source.read(BATCH):
            waiting.append(pool.submit(bgzf_blocks, data))
            if len(waiting) > 2 * THREADS:
                spool.write(waiting.popleft().result())
        spool.writelines(batch.result() for batch in waiting)
    spool.write(BGZF_END)


def bgzf_blocks(data: bytes) -> bytes:
    """Without the empty block that ends a file."""
    parts = []
    for at in range(0, len(data), PIECE):
        piece = memoryview(data)[at : at + PIECE]
        body = isal_zlib.compress(piece, 1, -15)
        parts += [BGZF_HEAD, pack("<H", len(body) + 25), body, pack("<II", isal_zlib.crc32(piece), len(piece))]
    return b"".join(parts)

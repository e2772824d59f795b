"""Pipes and plain gzip can only be read from the start, so they are copied once into a temporary BGZF file."""

import shutil
import sys
import tempfile
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

from isal import igzip

from gpuamelia.errors import InputError, RunError
from gpuamelia.readers.genotypes import bgzf, is_regular_file
from gpuamelia.readers.genotypes.streams import Stream
from gpuamelia.readers.text import GZIP_FAULTS

_BATCH_BYTES = 32 * bgzf.BYTES_PER_WRITTEN_BLOCK
_COMPRESSING_THREADS = 4  # enough to keep up with the one thread that inflates


def open_seekable(path: Path, scratch: Path) -> Stream:
    """Return the file as a stream, or else a copy of it in the folder `scratch`. "-" is standard input."""
    name = str(path)
    with nullcontext(sys.stdin.buffer) if name == "-" else path.open("rb") as file:
        first_bytes = file.read(bgzf.HEADER_BYTES)
        if not first_bytes:
            raise InputError(f"{name} is empty.")
        is_bgzf = bgzf.block_length(first_bytes) > 0
        is_plain_gzip = first_bytes.startswith(bgzf.GZIP_MAGIC) and not is_bgzf
        if is_regular_file(path) and not is_plain_gzip:
            # Workers can't open this process's /dev/stdin, but they can open the file behind it.
            return Stream.from_path(name, path.resolve())

        contents: Any = _RewoundPipe(first_bytes, file)
        if is_plain_gzip:
            contents = igzip.IGzipFile(fileobj=contents, mode="rb")
        try:
            scratch.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=scratch, prefix="genotypes-", suffix=".gz", delete=False) as copy:
                if is_bgzf:
                    shutil.copyfileobj(contents, copy)
                else:
                    _write_bgzf(contents, copy)
        except GZIP_FAULTS as error:
            cause = "cut short" if isinstance(error, EOFError) else "damaged"
            where = f" near byte {file.tell():,}" if file.seekable() else ""
            raise InputError(f"{name} is {cause}{where}: {error}. Copy or write it again.") from None
        except OSError as error:
            raise RunError(f"{name} couldn't be copied into {scratch}: {error.strerror}.") from None
    return Stream.from_path(name, Path(copy.name).resolve())


class _RewoundPipe:
    """A pipe, with the bytes that were taken to recognise its format put back."""

    def __init__(self, first_bytes: bytes, rest: IO[bytes]) -> None:
        self._first_bytes = first_bytes
        self._rest = rest

    def read(self, size: int) -> bytes:
        taken = self._first_bytes[:size]
        self._first_bytes = self._first_bytes[size:]
        return taken + self._rest.read(size - len(taken))

    def readinto(self, buffer: memoryview) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _write_bgzf(contents: IO[bytes], copy: IO[bytes]) -> None:
    waiting: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(_COMPRESSING_THREADS) as pool:
        while data := contents.read(_BATCH_BYTES):
            waiting.append(pool.submit(bgzf.compress_blocks, data))
            if len(waiting) > 2 * _COMPRESSING_THREADS:
                copy.write(waiting.popleft().result())
        copy.writelines(batch.result() for batch in waiting)
    copy.write(bgzf.END_MARKER)

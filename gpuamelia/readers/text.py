"""Text files, plain or gzipped, and the wording that their error messages share."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from isal import igzip, isal_zlib

from gpuamelia.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
GZIP_FAULTS: tuple[Any, ...] = (EOFError, isal_zlib.error, igzip.BadGzipFile)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """The file as UTF-8 with any line ending. It is opened once, so it may be a pipe."""
    try:
        with Path(path).open("rb") as raw:
            stream = igzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP_MAGIC) else raw
            yield io.TextIOWrapper(stream, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} isn't UTF-8 text. Save it as 'CSV UTF-8', or convert it with iconv.") from None
    except GZIP_FAULTS as error:
        raise InputError(f"{path} is cut short or corrupt ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None


def suffix(path: Path | str) -> str:
    """The lower-case extension under any compression: `.bed` for `genes.BED.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz").removesuffix(".bgz")).suffix


def examples(values: Iterable[str], most: int = 5) -> str:
    """The first few values, quoted, for a message."""
    first = list(islice(values, most + 1))
    return ", ".join([repr(value[:40]) for value in first[:most]] + ["..."] * (len(first) > most))

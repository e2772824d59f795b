"""Opens the text files that users bring, and holds the wording that their error messages share."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from isal import igzip, isal_zlib

from gpuamelia.errors import InputError
from gpuamelia.readers.spreadsheets import WORKBOOK_MAGIC, workbook_text

GZIP_MAGIC = b"\x1f\x8b"
GZIP_FAULTS: tuple[Any, ...] = (EOFError, isal_zlib.error, igzip.BadGzipFile)
# A larger file is a program's output, such as a whole GTF. It must be UTF-8, and is decoded as it is read.
DECODED_WHOLE = 256 * 2**20


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Yield the file's text, with "\\n" for every kind of line ending. A workbook gives tab-separated lines.

    The file may be gzipped. It is opened just once, so it may be a pipe.
    """
    try:
        with Path(path).open("rb") as raw:
            unpacked = igzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP_MAGIC) else raw
            stream = io.BufferedReader(unpacked, DECODED_WHOLE)
            data = stream.peek()
            if data.startswith(WORKBOOK_MAGIC):
                yield io.StringIO(workbook_text(path, stream.read()))
            elif len(data) == DECODED_WHOLE or data.isascii():
                # ASCII needs no decoder, which would take a tenth of a second to import.
                del data
                yield io.TextIOWrapper(stream, encoding="utf-8-sig")
            else:
                yield io.StringIO(_decode(data), newline=None)
    except UnicodeDecodeError:
        raise InputError(
            f"{path} isn't UTF-8 text, which a file over {DECODED_WHOLE >> 20} MB must be. Convert it with iconv."
        ) from None
    except GZIP_FAULTS as error:
        raise InputError(f"{path} is cut short or corrupt ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None


def _decode(data: bytes) -> str:
    """Return the text, in the encoding that a byte-order mark names, or else UTF-8, or else Windows-1252."""
    from bs4.dammit import UnicodeDammit

    # This takes the first encoding in which the data are valid. A statistical guess could misread UTF-8.
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def suffix(path: Path | str) -> str:
    """Return the lower-case extension under any compression: `.bed` for `genes.BED.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz").removesuffix(".bgz")).suffix


def examples(values: Iterable[str], most: int = 5) -> str:
    """Return the first few values, quoted, for a message."""
    first = list(islice(values, most + 1))
    shown = [repr(value[:40]) for value in first[:most]]
    if len(first) > most:
        shown.append("...")
    return ", ".join(shown)

"""Reads the tables that a scan wrote."""

from functools import cached_property
from io import BytesIO
from pathlib import Path

import pandas as pd
from isal import igzip

from gpuamelia.errors import InputError
from gpuamelia.output import tsv

# These hold names, which must stay text even if they look like numbers, or like NA.
_NAMES = ("trait", "gene", "mask", "sample", "sample_1", "sample_2")
TEXT_COLUMNS = {
    *_NAMES,
    *("chrom", "id", "ref", "alt", "consequence", "minor", "genotype", "status"),
    *("test", "method", "best_test", "best_mask", "note"),
}


def read_table(contents: bytes) -> pd.DataFrame:
    """Return a table that `tsv` wrote, with its text as it was before it was made safe."""
    columns = contents[: contents.index(b"\n")].decode().split("\t")
    text_columns = [name for name in columns if name in TEXT_COLUMNS]
    table = pd.read_csv(
        BytesIO(contents),
        sep="\t",
        dtype=dict.fromkeys(text_columns, str),
        keep_default_na=False,
        na_values={name: [tsv.NO_VALUE] for name in columns if name not in _NAMES},
        low_memory=False,
    )
    for name in text_columns:
        is_marked = table[name].str.startswith("'", na=False)
        table.loc[is_marked, name] = table.loc[is_marked, name].map(tsv.original_text)
    return table


class SavedTable:
    """One of a scan's files of results. It can be very large, so it is parsed only if the caller asks for it."""

    def __init__(self, path: Path, *, is_temporary: bool) -> None:
        """A temporary file's contents are kept in memory, compressed."""
        self._path = path.absolute()
        self._stamp = self._current_stamp()
        self._compressed = igzip.compress(path.read_bytes(), compresslevel=1) if is_temporary else None

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The table, which is read on first use. It is refused if its file has changed since the scan."""
        if self._compressed is None and self._current_stamp() != self._stamp:
            raise InputError(f"{self._path} has been changed or removed since this scan wrote it. Run the scan again.")
        contents = self._path.read_bytes() if self._compressed is None else igzip.decompress(self._compressed)
        return read_table(contents)

    def _current_stamp(self) -> tuple[int, int] | None:
        if not self._path.exists():
            return None
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns

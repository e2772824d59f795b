"""PLINK's text files: the samples (.fam, .psam) and the variants (.bim, .pvar)."""

import os
import zlib
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Span
from gpuamelia.model.people import FEMALE, MALE, UNKNOWN_SEX
from gpuamelia.readers.genotypes.blocks import Records, positions
from gpuamelia.readers.genotypes.locate import WantedIntervals

VARIANTS_PER_PAGE = 512
_MOST_FURTHER_ALTS = 254  # that a .pgen can hold, besides a variant's first
_FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX"]
_BIM_COLUMNS = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]
_RECORD_COLUMNS = ("CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO")  # in the order of `Records`
_SEXES = {"1": MALE, "M": MALE, "m": MALE, "2": FEMALE, "F": FEMALE, "f": FEMALE}


def read_samples(path: Path) -> tuple[tuple[str, ...], Ints]:
    """Return each sample's name and sex. The names are the IIDs, or all FID_IID if an IID repeats."""
    index = {name: number for number, name in enumerate(_FAM_COLUMNS)}
    families = []
    names = []
    sexes = []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").split("\n"), 1):
        if line.startswith("#"):
            if line.startswith(("#FID", "#IID")):
                index = {name: number for number, name in enumerate(line[1:].split())}
        elif cells := line.split():
            if index.get("IID", len(cells)) >= len(cells):
                raise InputError(f"{path}, line {number}: there is no IID. Write the file again with PLINK.")
            families.append(cells[0])
            names.append(cells[index["IID"]])
            has_sex = index.get("SEX", len(cells)) < len(cells)
            sexes.append(_SEXES.get(cells[index["SEX"]], UNKNOWN_SEX) if has_sex else UNKNOWN_SEX)
    if not names:
        raise InputError(f"{path} lists no samples.")

    if len(set(names)) < len(names):
        if "FID" in index:
            names = [f"{family}_{name}" for family, name in zip(families, names, strict=True)]
        repeated, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(f"{path} names the sample {repeated!r} twice. Rename one of them.")
    return tuple(names), np.array(sexes, np.int8)


class ContigRun(NamedTuple):
    """Consecutive variants of one page that are on one contig."""

    chrom: str
    lowest: int  # position
    highest: int
    variants: Span


class VariantTable:
    """A .bim or a .pvar. It is read through once, to note where each page of variants starts and what it covers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.count = 0
        self.has_qual = False
        self.runs: list[ContigRun] = []
        self._page_starts: list[int] = []  # in bytes
        further_alts = bytearray()  # for each variant, how many ALT alleles follow its first
        with path.open("rb") as file:
            self.header, self._columns = self._read_header(file)
            self._page_starts.append(file.tell())
            while page := self._read_page(file):
                self._page_starts.append(file.tell())
                self._note_runs(page)
                self.count += len(page.id)
                self.has_qual = self.has_qual or any(qual != "." for qual in page.qual)
                further_alts += _count_further_alts(page.alts)
        # The table is sent to every worker, and these counts are nearly all 0.
        self._compressed_further_alts = zlib.compress(further_alts, 1) if any(further_alts) else None

    def allele_offsets(self) -> Ints | None:
        """Return the running count of alleles, which pgenlib needs, or None if every variant has just two."""
        if self._compressed_further_alts is None:
            return None
        further_alts = np.frombuffer(zlib.decompress(self._compressed_further_alts), np.uint8)
        return np.cumsum(np.insert(further_alts.astype(np.uintp) + 2, 0, 0))

    def highest_positions(self) -> dict[str, int]:
        """Return the highest position on each contig."""
        return {run.chrom: run.highest for run in sorted(self.runs, key=lambda run: run.highest)}

    def touching(self, wanted: WantedIntervals) -> list[Span]:
        """Return spans of variant numbers that hold all the variants in the intervals, and some others."""
        return [run.variants for run in self.runs if wanted.overlap(run.chrom, run.lowest, run.highest)]

    def read(self, span: Span, size: int, info: bool) -> Iterator[tuple[int, Records]]:
        """Yield the span's variants, at most `size` at a time, each lot after the number of its first variant."""
        first_page = span.start // VARIANTS_PER_PAGE
        with self.path.open("rb") as file:
            file.seek(self._page_starts[first_page])
            for page_start in range(first_page * VARIANTS_PER_PAGE, span.stop, VARIANTS_PER_PAGE):
                page = self._read_page(file)
                if page is None or len(page.id) < min(VARIANTS_PER_PAGE, self.count - page_start):
                    raise InputError(f"{self.path} changed while it was being read. Run again once it is whole.")
                columns: Any = page if info else page[:-1]
                stop = min(span.stop - page_start, VARIANTS_PER_PAGE)
                for start in range(max(span.start - page_start, 0), stop, size):
                    end = min(start + size, stop)
                    yield page_start + start, Records(*(column[start:end] for column in columns))

    def _read_header(self, file: IO[bytes]) -> tuple[tuple[str, ...], list[str]]:
        """Return the "##" lines and the columns' names, and leave the file at the first variant."""
        if file.read(len(BOM_UTF8)) != BOM_UTF8:
            file.seek(0)
        header: list[str] = []
        while line := file.readline():
            text = line.decode(errors="replace").strip()
            if text.startswith("#CHROM"):
                columns = text[1:].split()
                if absent := {"POS", "REF", "ALT"}.difference(columns):
                    raise InputError(f"{self.path} has no {min(absent)} column. Write it again with plink2.")
                return tuple(header), columns
            if text.startswith("##"):
                header.append(text)
            elif text and not text.startswith("#"):
                # With no #CHROM line the file is a .bim, which may leave out the centimorgans.
                file.seek(-len(line), os.SEEK_CUR)
                lacks_centimorgans = len(text.split()) == len(_BIM_COLUMNS) - 1
                return tuple(header), [name for name in _BIM_COLUMNS if name != "CM" or not lacks_centimorgans]
        return tuple(header), _BIM_COLUMNS

    def _read_page(self, file: IO[bytes]) -> Records | None:
        """Return the next page of variants, or None at the end of the file."""
        lines = list(islice((line for line in file if not line.isspace()), VARIANTS_PER_PAGE))
        if not lines:
            return None
        text = b"".join(lines).decode(errors="replace")
        width = len(self._columns)
        cells = text.split()
        if len(cells) != width * len(lines):
            cells = [cell for line in text.split("\n") if line.strip() for cell in self._split_line(line)]
        table = {name: cells[number::width] for number, name in enumerate(self._columns)}
        if self._columns == _BIM_COLUMNS:
            # A .bim has 0 for an allele that nobody carries.
            for name in "REF", "ALT":
                table[name] = ["." if allele == "0" else allele for allele in table[name]]
        return Records(*(table.get(name) or ["."] * len(lines) for name in _RECORD_COLUMNS))

    def _split_line(self, line: str) -> list[str]:
        """Return a line's cells. It is split at tabs alone if need be, since INFO may have spaces."""
        for cells in line.split(), line.strip().split("\t"):
            if len(cells) == len(self._columns):
                return cells
        raise InputError(
            f"{self.path}, {line.strip()[:60]!r}: the line doesn't have {len(self._columns)} columns. The file is cut "
            "short or was edited; write it again."
        )

    def _note_runs(self, page: Records) -> None:
        """Note the contigs and positions of the page that follows the `count` variants read so far."""
        pos = positions(str(self.path), page.chrom, page.pos, negative_ok=True)
        start = 0
        for chrom, run in groupby(page.chrom):
            stop = start + len(list(run))
            variants = Span(self.count + start, self.count + stop)
            self.runs.append(ContigRun(chrom, int(pos[start:stop].min()), int(pos[start:stop].max()), variants))
            start = stop


def _count_further_alts(alt_columns: list[str]) -> bytes:
    if "," not in "".join(alt_columns):
        return bytes(len(alt_columns))
    return bytes(min(alts.count(","), _MOST_FURTHER_ALTS) for alts in alt_columns)

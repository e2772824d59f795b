"""PLINK's text files: the samples (.fam, .psam) and the variants (.bim, .pvar)."""

import zlib
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Span
from gpuamelia.model.people import FEMALE, MALE, UNKNOWN_SEX
from gpuamelia.readers.genotypes.blocks import Records, positions
from gpuamelia.readers.genotypes.locate import Cover

PAGE = 512  # variants
MOST_ALTS = 254  # that a .pgen can hold
FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX"]
BIM_COLUMNS = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]
SEXES = {"1": MALE, "M": MALE, "2": FEMALE, "F": FEMALE}


def read_samples(path: Path) -> tuple[tuple[str, ...], Ints]:
    """Each sample's name and sex. Names are the IIDs, or FID_IID if an IID repeats."""
    columns, rows = FAM_COLUMNS, []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").split("\n"), 1):
        if line.startswith(("#FID", "#IID")):
            columns = line[1:].split()
        elif not line.startswith("#") and (cells := line.split()):
            rows.append(dict(zip(columns, cells, strict=False)))
            if "IID" not in rows[-1]:
                raise InputError(f"{path}, line {number}: there is no IID. Write the file again with PLINK.")
    if not rows:
        raise InputError(f"{path} lists no samples.")
    names = [row["IID"] for row in rows]
    if len(set(names)) < len(names) and "FID" in columns:
        names = [f"{row['FID']}_{row['IID']}" for row in rows]
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"{path} names the sample {twice!r} twice. Rename one of them.")
    return tuple(names), np.array([SEXES.get(row.get("SEX", "").upper(), UNKNOWN_SEX) for row in rows], np.int8)


class VariantTable:
    """Read through once, to note where each page of variants starts and which positions it holds."""

    def __init__(self, path: Path) -> None:
        self.path, self.count, self.has_qual = path, 0, False
        self.pages: list[int] = []
        self.runs: list[tuple[str, int, int, Span]] = []  # a page's contig, lowest and highest position, and variants
        counts = bytearray()
        with path.open("rb") as file:
            self.header, self.columns = self.read_header(file)
            while True:
                self.pages.append(file.tell())
                if not (page := self.read_page(file)):
                    break
                self.note_runs(page)
                self.has_qual = self.has_qual or any(qual != "." for qual in page.qual)
                many = "," in "".join(page.alts)
                counts += bytes(min(alts.count(","), MOST_ALTS) for alts in page.alts) if many else bytes(len(page.id))
        self.packed_counts = zlib.compress(counts, 1) if any(counts) else None  # of each variant's further ALTs

    def read_header(self, file: IO[bytes]) -> tuple[tuple[str, ...], list[str]]:
        header: list[str] = []
        file.seek(len(BOM_UTF8) if file.read(3) == BOM_UTF8 else 0)
        while line := file.readline():
            text = line.decode(errors="replace").strip()
            if text.startswith("#CHROM"):
                if absent := {"POS", "REF", "ALT"}.difference(columns := text[1:].split()):
                    raise InputError(f"{self.path} has no {min(absent)} column. Write it again with plink2.")
                return tuple(header), columns
            if text.startswith("##"):
                header.append(text)
            elif text and not text.startswith("#"):
                file.seek(-len(line), 1)
                return tuple(header), [name for name in BIM_COLUMNS if name != "CM" or len(text.split()) != 5]
        return tuple(header), BIM_COLUMNS

    def read_page(self, file: IO[bytes]) -> Records | None:
        lines = list(islice((line for line in file if not line.isspace()), PAGE))
        if not lines:
            return None
        text, width = b"".join(lines).decode(errors="replace"), len(self.columns)
        cells = text.split()
        if len(cells) != width * len(lines):
            cells = [cell for line in text.split("\n") if line.strip() for cell in self.split(line)]
        table = {name: cells[place::width] for place, name in enumerate(self.columns)}
        if self.columns == BIM_COLUMNS:  # where 0 is an allele that nobody has
            table |= {name: ["." if allele == "0" else allele for allele in table[name]] for name in ("REF", "ALT")}
        names = "CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"
        return Records(*(table.get(name) or ["."] * len(lines) for name in names))

    def split(self, line: str) -> list[str]:
        for cells in line.split(), line.strip().split("\t"):  # INFO may have spaces
            if len(cells) == len(self.columns):
                return cells
        raise InputError(
            f"{self.path}, {line.strip()[:60]!r}: the line doesn't have {len(self.columns)} columns. The file is cut "
            "short or was edited; write it again."
        )

    def note_runs(self, page: Records) -> None:
        pos, first = positions(str(self.path), page.chrom, page.pos), self.count
        for chrom, run in groupby(page.chrom):
            span = Span(self.count, self.count + len(list(run)))
            places = pos[span.start - first : span.stop - first]
            self.runs.append((chrom, int(places.min()), int(places.max()), span))
            self.count = span.stop

    def allele_offsets(self) -> Ints | None:
        """What pgenlib needs to read variants that have several ALT alleles."""
        if self.packed_counts is None:
            return None
        counts = np.frombuffer(zlib.decompress(self.packed_counts), np.uint8).astype(np.uintp) + 2
        return np.cumsum(np.insert(counts, 0, 0))

    def touching(self, cover: Cover) -> list[Span]:
        return [span for chrom, low, high, span in self.runs if cover.touches(chrom, low, high)]

    def read(self, span: Span, size: int, info: bool) -> Iterator[tuple[int, Records]]:
        """The span's variants, at most `size` at a time, each lot with the number of its first."""
        with self.path.open("rb") as file:
            file.seek(self.pages[span.start // PAGE])
            for first in range(span.start // PAGE * PAGE, span.stop, PAGE):
                page = self.read_page(file)
                if page is None or len(page.id) < min(PAGE, self.count - first):
                    raise InputError(f"{self.path} changed while it was being read. Run again once it is whole.")
                stop = min(span.stop - first, PAGE)
                for at in range(max(span.start - first, 0), stop, size):
                    part: Any = slice(at, min(at + size, stop))
                    yield first + at, Records(*(column[part] for column in page[: 7 + info] if column is not None))

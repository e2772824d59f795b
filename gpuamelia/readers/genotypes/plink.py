"""PLINK 1 and PLINK 2 filesets. pgenlib reads the calls of both. A variant's address is its number."""

import os
import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pgenlib
from numba import uint64

from gpuamelia.contigs import Interval
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Calls, Span
from gpuamelia.model.codes import MISSING
from gpuamelia.readers.genotypes import locate
from gpuamelia.readers.genotypes.blocks import block_rows, checked_columns, to_calls
from gpuamelia.readers.genotypes.calls import kernel
from gpuamelia.readers.genotypes.plink_tables import VariantTable, read_samples

BFILE, PFILE = (".bed", ".bim", ".fam"), (".pgen", ".pvar", ".psam")


@kernel
def _arrange(counts: Any, rows: Any, columns: Any, codes: Any) -> None:
    """pgenlib's missing count is -9, which is large as an unsigned byte."""
    for row in range(len(rows)):
        source, target = counts[rows[row]], codes[row]
        for person in range(len(columns)):
            target[person] = source[uint64(columns[person])]
        for person in range(len(columns)):
            target[person] = min(target[person], MISSING)


class PlinkSource:
    has_call_quality = False

    def __init__(self, prefix: Path, suffixes: tuple[str, str, str]) -> None:
        self.name = stem = str(prefix)
        if prefix.suffix in suffixes and not Path(stem + suffixes[0]).exists():
            stem = stem.removesuffix(prefix.suffix)
        self.files: tuple[Path, ...] = tuple(Path(stem + suffix).absolute() for suffix in suffixes)
        calls, variants, samples = self.files
        calls.stat()
        if not variants.exists() and Path(f"{variants}.zst").exists():
            raise InputError(f"{variants}.zst is compressed. Run: plink2 --zst-decompress {variants}.zst {variants}")
        self.samples, self.sex = read_samples(samples)
        self.variants = VariantTable(variants)
        self.header, self.has_site_quality = self.variants.header, self.variants.has_qual
        self.identity = uuid4()
        if not self.variants.count:
            raise InputError(f"{variants} lists no variants.")
        # The last variant shows at once whether the file is cut short.
        last = self.variants.count - 1
        list(self.read(Span(last, last + 1), np.arange(1), quality=False, info=False))

    def __hash__(self) -> int:
        return hash(self.identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlinkSource) and self.identity == other.identity

    def spans(self, records: int, intervals: Sequence[Interval] | None = None) -> list[Span]:
        parts = [Span(0, self.variants.count)] if intervals is None else self.variants.touching(locate.Cover(intervals))
        return locate.cut(locate.joined(parts), max(records, 1))

    def probe(self, interval: Interval) -> list[Span]:
        return self.spans(self.variants.count, [interval])

    def read(self, span: Span, columns: Ints, *, quality: bool, info: bool) -> Iterator[Calls]:
        columns, span = (
            checked_columns(columns, len(self.samples)),
            Span(span.start, min(span.stop, self.variants.count)),
        )
        if span.start >= span.stop:
            return
        reader, size = _reader(self, os.getpid(), threading.get_ident()), block_rows(len(self.samples))
        counts, codes = np.empty((0, len(self.samples)), np.int8), np.empty((0, len(columns)), np.uint8)
        for first, records in self.variants.read(span, size, info):
            variants = len(records.alts)
            further = [(place, n + 2) for place, alts in enumerate(records.alts) for n in range(alts.count(","))]
            if (total := variants + len(further)) > len(counts):
                counts, codes = np.empty((total, counts.shape[1]), np.int8), np.empty((total, len(columns)), np.uint8)
            try:
                reader.read_range(first, first + variants, counts)
                for row, (place, allele) in enumerate(further, variants):
                    reader.read(first + place, counts[row], allele)
            except RuntimeError:
                raise InputError(
                    f"{self.files[0]} is cut short or damaged at or after {records.chrom[0]}:{records.pos[0]}. "
                    "Copy or write it again."
                ) from None
            rows = np.argsort([*range(variants), *(place for place, _ in further)], kind="stable")
            _arrange(counts.view(np.uint8), rows, columns, codes)
            yield from to_calls(self.name, records, np.arange(first, first + variants), codes[:total], None)


@lru_cache(maxsize=2)
def _reader(source: PlinkSource, _process: int, _thread: int) -> Any:
    """Opening takes time in proportion to the whole file, so it is done once for many spans."""
    calls, variants, samples = source.files
    try:
        return pgenlib.PgenReader(
            os.fsencode(calls),
            len(source.samples),
            source.variants.count,
            allele_idx_offsets=source.variants.allele_offsets(),
        )
    except RuntimeError as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise InputError(
            f"{calls} is cut short, or doesn't go with the {source.variants.count:,} variants of {variants.name} and "
            f"the {len(source.samples):,} samples of {samples.name}. PLINK says: {cause.strip()}"
        ) from None

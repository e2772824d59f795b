"""Tabix and CSI indexes, as evidence that a file is sorted.

An index can only be built from a sorted file. Whether it was built from this one is judged by content, as copying
changes dates: it must name the very byte at which each contig starts, and at which the last one ends.
"""

import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from isal import igzip

from gpuamelia.readers.genotypes.locate import Glimpse, Walk
from gpuamelia.readers.genotypes.streams import BGZF_END, DamagedError
from gpuamelia.readers.text import GZIP_FAULTS


def indexed_starts(path: Path, walk: Walk, first: Glimpse, size: int) -> list[Glimpse] | None:
    """The first record of each contig, if an index that fits lies beside the file."""
    for file in dict.fromkeys((path, path.resolve())):
        for suffix in ".csi", ".tbi":
            # A file is read whole, and rightly, without its index. So one that can't be used is no fault.
            with suppress(OSError, struct.error, DamagedError, *GZIP_FAULTS):
                extents = sorted(_extents(igzip.decompress(Path(f"{file}{suffix}").read_bytes())))
                if extents and extents[-1][1] in (size << 16, size - len(BGZF_END) << 16):
                    starts = [_contig_start(walk, divmod(start, 1 << 16)) for start, _ in extents]
                    found = [record for record in starts if record]
                    if starts[0] == first and len({record.chrom for record in found}) == len(starts):
                        return found
    return None


def _contig_start(walk: Walk, place: tuple[int, int]) -> Glimpse | None:
    before = None
    with closing(walk(place[0])) as records:
        for record in records:
            if (record.address, record.within) >= place:
                return record if (record.address, record.within) == place and record.chrom != before else None
            before = record.chrom
    return None


def _extents(index: bytes) -> Iterator[tuple[int, int]]:
    """The virtual offsets at which each contig's records start and stop."""
    tabix = index.startswith(b"TBI\1")
    if tabix:
        contigs, names = struct.unpack_from("<4xI24xI", index)
        depth, at, bin_head = 5, 36 + names, struct.Struct("<II")
    elif index.startswith(b"CSI\1"):
        depth, extra = struct.unpack_from("<8xII", index)
        (contigs,) = struct.unpack_from("<I", index, 16 + extra)
        at, bin_head = 20 + extra, struct.Struct("<I8xI")
    else:
        return
    real_bins = (8 ** (min(depth, 16) + 1) - 1) // 7  # one beyond them holds statistics
    for _ in range(contigs):
        (bins,) = struct.unpack_from("<I", index, at)
        at += 4
        offsets: list[int] = []
        for _ in range(bins):
            number, chunks = bin_head.unpack_from(index, at)
            at += bin_head.size
            if number < real_bins:
                offsets += struct.unpack_from(f"<{2 * chunks}Q", index, at)
            at += 16 * chunks
        if tabix:
            at += 4 + 8 * struct.unpack_from("<I", index, at)[0]
        if offsets:
            yield min(offsets), max(offsets)

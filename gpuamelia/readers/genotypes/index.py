"""Tabix and CSI indexes, as evidence that a file is sorted.

An index can only be built from a sorted file. Whether it was built from this one is judged by content, as copying
changes dates: it must name the very byte at which each contig starts, and at which the last one ends.
"""

import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from isal import igzip

from gpuamelia.readers.genotypes.bgzf import END_MARKER
from gpuamelia.readers.genotypes.locate import HeadersFrom, RecordHeader
from gpuamelia.readers.genotypes.streams import DamagedError, Location
from gpuamelia.readers.text import GZIP_FAULTS

# The start of a bin's entry, of which only the bin's number and its number of chunks are needed.
_TABIX_BIN = struct.Struct("<II")
_CSI_BIN = struct.Struct("<I8xI")
_TABIX_DEPTH = 5


def indexed_contig_starts(
    path: Path, headers_from: HeadersFrom, first: RecordHeader, size: int
) -> list[RecordHeader] | None:
    """Return the first record of each contig, or None unless an index that fits lies beside the file or its link.

    `first` is the file's first record, and `size` is the file's.
    """
    file_ends = (Location(size, 0), Location(size - len(END_MARKER), 0))
    for file in dict.fromkeys((path, path.resolve())):
        for suffix in ".csi", ".tbi":
            # A file is read whole, and rightly, without its index. So one that can't be used is no fault.
            with suppress(OSError, struct.error, DamagedError, *GZIP_FAULTS):
                extents = sorted(_contig_extents(igzip.decompress(Path(f"{file}{suffix}").read_bytes())))
                if not extents or extents[-1][1] not in file_ends:
                    continue
                starts = [record for start, _ in extents if (record := _contig_start_at(headers_from, start))]
                if len({record.chrom for record in starts}) == len(extents) and starts[0] == first:
                    return starts
    return None


def _contig_start_at(headers_from: HeadersFrom, location: Location) -> RecordHeader | None:
    """Return the record that starts exactly here, unless the one before it in its block is on the same contig."""
    previous_chrom = None
    with closing(headers_from(location.address)) as records:
        for record in records:
            if record.location >= location:
                return record if record.location == location and record.chrom != previous_chrom else None
            previous_chrom = record.chrom
    return None


def _contig_extents(index: bytes) -> Iterator[tuple[Location, Location]]:
    """Yield where each contig's records start and stop, by an inflated index."""
    is_tabix = index.startswith(b"TBI\1")
    if is_tabix:
        contigs, name_bytes = struct.unpack_from("<4xI24xI", index)
        depth = _TABIX_DEPTH
        at = 36 + name_bytes
    elif index.startswith(b"CSI\1"):
        depth, extra_bytes = struct.unpack_from("<8xII", index)
        (contigs,) = struct.unpack_from("<I", index, 16 + extra_bytes)
        at = 20 + extra_bytes
    else:
        return
    bin_start = _TABIX_BIN if is_tabix else _CSI_BIN
    # Each level has eight times the bins of the one above. A bin numbered beyond them all holds statistics.
    real_bins = (8 ** (min(depth, 16) + 1) - 1) // 7

    for _ in range(contigs):
        (bins,) = struct.unpack_from("<I", index, at)
        at += 4
        virtual_offsets: list[int] = []
        for _ in range(bins):
            number, chunks = bin_start.unpack_from(index, at)
            at += bin_start.size
            if number < real_bins:
                virtual_offsets += struct.unpack_from(f"<{2 * chunks}Q", index, at)
            at += 16 * chunks
        if is_tabix:
            (linear_index_entries,) = struct.unpack_from("<I", index, at)
            at += 4 + 8 * linear_index_entries
        if virtual_offsets:
            yield _location(min(virtual_offsets)), _location(max(virtual_offsets))


def _location(virtual_offset: int) -> Location:
    return Location(address=virtual_offset >> 16, within=virtual_offset & 0xFFFF)

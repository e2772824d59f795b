"""What the VCF and BCF scanners are asked for, the arrays that they work in, and the block that they fill."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.readers.genotypes import blocks
from gpuamelia.readers.genotypes.simd import VECTOR_BYTES

SPARE_CALLS = 4  # how many entries of `Buffers.person` may be written beyond the last call
_SITE_BYTES = 1 << 22
_USED = np.dtype([("records", np.int64), ("rows", np.int64), ("site_bytes", np.int64)])


class Request(NamedTuple):
    """What to read from each record. These are the arguments of `Source.read`, in a form that compiled code takes."""

    samples: int  # in the file
    columns: Ints  # each person's sample
    takes_every_sample: bool  # and in the file's order
    quality: bool
    info: bool
    phase: bool
    keep_filtered: bool
    min_depth: int
    min_allele_balance: float


class Scratch(NamedTuple):
    """The calls of the record that is being scanned, with an entry for each person.

    The byte arrays end in a vector of zeros, so that they can be searched a vector at a time.
    """

    codes: NDArray[np.uint8]  # as the first ALT allele sees the calls
    spare_codes: NDArray[np.uint8]  # for a later ALT allele
    sample_codes: NDArray[np.uint8]  # for every sample of the file, where they are decoded before people are picked
    words: NDArray[np.uint32]  # up to four bytes of the person's field
    is_unusual: NDArray[np.uint8]  # 1 where the fast code left the field for `call_rules`
    listed: Ints  # a list of people, or of indices in the text
    # These three are set only for the people whose genotype was unusual.
    first_allele: Ints
    second_allele: Ints
    phase_set: Ints  # 0 if the call isn't phased


def new_scratch(request: Request) -> Scratch:
    people = len(request.columns)
    codes, spare_codes, is_unusual = np.zeros((3, people + VECTOR_BYTES), np.uint8)
    listed, first_allele, second_allele, phase_set = np.empty((4, people), np.int64)
    sample_codes = np.empty(request.samples, np.uint8)
    words = np.empty(people, np.uint32)
    return Scratch(codes, spare_codes, sample_codes, words, is_unusual, listed, first_allele, second_allele, phase_set)


class Buffers(NamedTuple):
    """A block of records that is being filled. It has a row for each entry of each record's ALT column."""

    used: Any  # how many "records", "rows" and "site_bytes" have been filled
    site_bytes: NDArray[np.uint8]  # the records' fixed columns, as the file has them
    record_starts: Ints  # where each record starts, in bytes from the first that the cursor read
    offsets: Ints  # where each row's calls start in the next three arrays, which list the calls that aren't 0/0
    person: NDArray[np.int32]
    code: NDArray[np.uint8]
    phase: Ints  # empty unless it was asked for
    quality: Floats  # rows x people; no rows unless it was asked for


def new_buffers(request: Request, *, least_rows: int = 1, least_site_bytes: int = 0) -> Buffers:
    """Return empty buffers of the usual size, or larger if one record needs so many rows or bytes."""
    people = len(request.columns)
    rows = max(blocks.block_rows(people) if request.quality else blocks.BLOCK_ROWS, least_rows)
    # A record is begun only if everyone could be listed in each of its rows. Memory that isn't touched costs nothing.
    calls = blocks.BLOCK_CALLS + least_rows * people
    return Buffers(
        used=np.zeros(1, _USED)[0],
        site_bytes=np.empty(max(_SITE_BYTES, least_site_bytes), np.uint8),
        record_starts=np.empty(rows, np.int64),
        offsets=np.zeros(rows + 1, np.int64),
        person=np.empty(calls + SPARE_CALLS, np.int32),
        code=np.empty(calls, np.uint8),
        phase=np.empty(calls if request.phase else 0, np.int64),
        quality=np.empty((rows if request.quality else 0, people)),
    )


class ScannedRecords(NamedTuple):
    """The filled part of some `Buffers`. The arrays are views, which the next block will overwrite."""

    site_bytes: bytes
    record_starts: Ints
    calls: blocks.CallLists
    quality: Floats | None


def take_records(buffers: Buffers, request: Request) -> ScannedRecords:
    """Return what the buffers hold, and mark them as empty."""
    records, rows, site_bytes = buffers.used.item()
    for name in "records", "rows", "site_bytes":
        buffers.used[name] = 0
    listed = buffers.offsets[rows]
    calls = blocks.CallLists(
        people=len(request.columns),
        offsets=buffers.offsets[: rows + 1],
        person=buffers.person[:listed],
        code=buffers.code[:listed],
        phase=buffers.phase[:listed] if request.phase else None,
    )
    quality = buffers.quality[:rows] if request.quality else None
    return ScannedRecords(buffers.site_bytes[:site_bytes].tobytes(), buffers.record_starts[:records], calls, quality)

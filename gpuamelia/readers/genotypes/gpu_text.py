"""A stretch of a BGZF file, inflated into a GPU's memory. `gpu` is an `engine.gpu.Gpu`."""

from typing import Any, NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Ints
from gpuamelia.model.codes import MISSING
from gpuamelia.readers.genotypes import bgzf, nvcomp
from gpuamelia.readers.genotypes.streams import DamagedError, Location, Stream, Window

THREADS_PER_BLOCK = 128
CERTAIN_PHRED = 255  # This score's quality is 1 in a float64, as is that of any higher one.


def vcf_kernel(gpu: Any, name: str) -> Any:
    """Return one of the kernels of `vcf_calls.cu`."""
    prelude = f"#define MISSING {MISSING}\n#define CERTAIN_PHRED {CERTAIN_PHRED}\n"
    return gpu.kernel("vcf_calls.cu", name, prelude=prelude)


def copy_ranges(gpu: Any, source: Any, starts: Ints, lengths: Ints, alignment: int = 1) -> tuple[Any, Ints]:
    """Return ranges of the GPU's bytes laid end to end in a new array there, and where each starts in it."""
    padded_lengths = (lengths + alignment - 1) // alignment * alignment
    offsets = ragged.offsets(padded_lengths)
    target = gpu.xp.empty(int(offsets[-1]), np.uint8)
    table = gpu.xp.asarray(np.array([starts, lengths, offsets[:-1]], np.int64))
    vcf_kernel(gpu, "copy_ranges")(len(starts), THREADS_PER_BLOCK, source, table[0], table[1], target, table[2])
    return target, offsets[:-1]


class GpuText(NamedTuple):
    """Whole blocks that have been inflated. `data[start:stop]` is the stretch that was asked for."""

    data: Any  # on the GPU, and followed by `Window.PADDING` spare bytes
    start: int
    stop: int
    block_addresses: Ints
    block_offsets: Ints  # where each block's bytes start in `data`

    def addresses(self, offsets: Ints) -> Ints:
        """Return the address in the file of the byte at each of these indices of `data`."""
        return self.block_addresses[np.searchsorted(self.block_offsets, offsets, "right") - 1]


def inflate_on_gpu(gpu: Any, library: Any, stream: Stream, begin: Location, end: Location) -> GpuText:
    """Return the text from `begin` up to `end`, having checked every block's size and CRC."""
    with stream.open(0) as cursor:
        compressed = cursor.file_bytes(begin.address, end.address - begin.address + bgzf.LARGEST_BLOCK)
    bounds = _block_bounds(compressed, begin.address, end)
    trailers = np.frombuffer(compressed, np.uint8)[bounds[1:, None] + np.arange(-bgzf.TRAILER.size, 0)]
    checksums, sizes = trailers.view("<u4").astype(np.int64).T
    if sizes.max() > bgzf.LARGEST_BLOCK:
        raise DamagedError(begin.address)
    offsets = ragged.offsets(sizes)
    data = gpu.xp.zeros(int(offsets[-1]) + Window.PADDING, np.uint8)

    # An empty block, such as the end marker, isn't worth the GPU's while, but it too must be what it says it is.
    for block in np.flatnonzero(sizes == 0):
        if bgzf.inflate_block(memoryview(compressed)[bounds[block] : bounds[block + 1]]) != b"":
            raise DamagedError(begin.address + int(bounds[block]))
    blocks = np.flatnonzero(sizes)
    if len(blocks):
        body_starts = bounds[blocks] + bgzf.HEADER_BYTES
        body_sizes = bounds[blocks + 1] - bgzf.TRAILER.size - body_starts
        on_gpu = gpu.xp.asarray(np.frombuffer(compressed, np.uint8))
        bodies, aligned_starts = copy_ranges(gpu, on_gpu, body_starts, body_sizes, nvcomp.INPUT_ALIGNMENT)
        inputs = gpu.address(bodies) + aligned_starts
        outputs = gpu.address(data) + offsets[blocks]
        if (nvcomp.inflate(library, gpu, inputs, body_sizes, outputs, sizes[blocks]) != checksums[blocks]).any():
            raise nvcomp.NvcompError("a block failed its checksum")

    stop = offsets[-2] + end.within if end.within else offsets[-1]
    return GpuText(data, begin.within, int(stop), begin.address + bounds[:-1], offsets[:-1])


def _block_bounds(compressed: bytes, address: int, end: Location) -> Ints:
    """Return where each block that has bytes before `end` starts in `compressed`, and where the last one ends.

    `compressed` is the file from `address` on.
    """
    bounds = [0]
    last_start = end.address - address
    while bounds[-1] < last_start or (bounds[-1] == last_start and end.within):
        length = bgzf.block_length(compressed, bounds[-1])
        if length < len(bgzf.END_MARKER) or bounds[-1] + length > len(compressed):
            raise DamagedError(address + bounds[-1])
        bounds.append(bounds[-1] + length)
    # `end` was found by searching. If the search were misled, records would be lost.
    if bounds[-2 if end.within else -1] != last_start:
        raise DamagedError(end.address)
    return np.array(bounds)

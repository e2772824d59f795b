"""The arrays that the VCF and BCF kernels fill, a block at a time."""

from typing import Any

import numpy as np

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.readers.genotypes.blocks import block_rows, checked_columns


class Buffers:
    """A row for each entry of ALT, and each record's offset and fixed columns ("head") as the file has them."""

    def __init__(self, columns: Ints, samples: int, quality: bool) -> None:
        self.columns = checked_columns(columns, samples)
        self.wants_quality = quality
        self.used = np.zeros(3, np.int64)  # rows, records, bytes of heads
        self.allocate(block_rows(len(self.columns)), 1 << 22)

    def allocate(self, rows: int, head_bytes: int) -> None:
        self.codes = np.empty((rows, len(self.columns)), np.uint8)
        self.quality = np.empty((rows * self.wants_quality, len(self.columns)))
        self.heads = np.empty(head_bytes, np.uint8)
        self.offsets = np.empty(rows, np.int64)

    def arrays(self) -> tuple[Any, ...]:
        return self.codes, self.quality, self.heads, self.offsets, self.used, self.columns

    def grow(self, rows: int, head_bytes: int) -> None:
        """Make room for a record that doesn't fit on its own."""
        self.allocate(max(rows, len(self.codes)), max(head_bytes, len(self.heads)))

    def take(self) -> tuple[bytes, Ints, Any, Floats | None]:
        """Hand over the heads, offsets, codes and quality, and start again."""
        rows, records, head_bytes = self.used.tolist()
        self.used[:] = 0
        quality = self.quality[:rows] if self.wants_quality else None
        return self.heads[:head_bytes].tobytes(), self.offsets[:records], self.codes[:rows], quality

"""The sampled common variants, at two bits a call."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gpuamelia.model.arrays import Flags, Floats, Ints

NO_CALL = 3  # in place of a dose
WORD_BITS = 64
# Standardised doses are whole numbers, with about this standard deviation. At a frequency of 5% the largest is 99.
_STANDARD_DEVIATION = 16


@dataclass(frozen=True)
class CommonVariants:
    """Each person's doses of some variants, which are in genome order.

    `low` and `high` are people x words, and hold the two binary digits of each dose. Variant k is bit `bit[k]` of a
    row. Every other bit stands for NO_CALL.
    """

    low: NDArray[np.uint64]
    high: NDArray[np.uint64]
    bit: Ints
    chromosome: Ints  # numbered from 0
    genotype_shares: Floats  # variants x doses, among the called

    @property
    def people(self) -> int:
        return len(self.low)

    def __len__(self) -> int:
        return len(self.bit)

    def of_people(self, people: Ints) -> "CommonVariants":
        """Return the same variants for these ascending people. The genotypes' shares remain those of everyone."""
        if len(people) == self.people:
            return self
        return replace(self, low=self.low[people], high=self.high[people])

    def of_variants(self, chosen: Ints | Flags) -> "CommonVariants":
        """Return only these variants."""
        is_unused = np.ones(self.low.shape[1] * WORD_BITS, bool)
        is_unused[self.bit[chosen]] = False
        unused = np.packbits(is_unused, bitorder="little").view(np.uint64)
        return CommonVariants(
            low=self.low | unused,
            high=self.high | unused,
            bit=self.bit[chosen],
            chromosome=self.chromosome[chosen],
            genotype_shares=self.genotype_shares[chosen],
        )

    def doses(self, people: Ints | slice) -> NDArray[np.int8]:
        """Return people x variants: 0, 1, 2 or NO_CALL."""
        low = np.unpackbits(self.low[people].view(np.uint8), axis=1, bitorder="little")
        high = np.unpackbits(self.high[people].view(np.uint8), axis=1, bitorder="little")
        return (low + high + high).take(self.bit, axis=1).view(np.int8)

    def standardised(self, people: Ints | slice) -> NDArray[np.int8]:
        """Return people x variants: doses with a mean near 0 and about one variance, and 0 for a missing call.

        They are whole numbers so that sums of their products are exact, and so the same on every device.
        """
        mean = self.genotype_shares[:, 1] + 2 * self.genotype_shares[:, 2]
        scale = np.rint(_STANDARD_DEVIATION / np.sqrt(mean * (1 - mean / 2)))
        doses = self.doses(people)
        return (doses * scale.astype(np.int8) - np.rint(mean * scale).astype(np.int8)) * (doses != NO_CALL)


class DosePacker:
    """Gathers variants one at a time, in any order."""

    def __init__(self, people: int) -> None:
        self._people = people
        self._low: list[NDArray[np.uint8]] = []  # a byte of every person's row, for each eight variants
        self._high: list[NDArray[np.uint8]] = []
        self._sites: list[tuple[str, int, str]] = []
        self._counts: list[Ints] = []

    def __len__(self) -> int:
        return len(self._sites)

    def add(self, site: tuple[str, int, str], doses: NDArray[np.uint8], counts: Ints) -> None:
        """Add a variant, given its contig, position and ALT, everyone's dose, and how many people have each dose."""
        shift = len(self) % 8
        if not shift:
            self._low.append(np.zeros(self._people, np.uint8))
            self._high.append(np.zeros(self._people, np.uint8))
        self._low[-1] |= (doses & 1) * np.uint8(1 << shift)
        self._high[-1] |= (doses >> 1) * np.uint8(1 << shift)
        self._sites.append(site)
        self._counts.append(counts)

    def finish(self) -> CommonVariants:
        """Return the variants. The packer is then spent."""
        order = np.array(sorted(range(len(self)), key=self._sites.__getitem__), np.int64)
        _, chromosome = np.unique([contig for contig, _, _ in self._sites], return_inverse=True)
        counts = np.array(self._counts, np.float64).reshape(-1, 3)
        packed = CommonVariants(
            low=self._as_rows(self._low),
            high=self._as_rows(self._high),
            bit=np.arange(len(self)),
            chromosome=chromosome,
            genotype_shares=counts / counts.sum(axis=1, keepdims=True),
        )
        return packed.of_variants(order)

    def _as_rows(self, columns: list[NDArray[np.uint8]]) -> NDArray[np.uint64]:
        """Return people x words, and empty the list to save memory."""
        words = np.zeros((self._people, -(-len(columns) // 8)), np.uint64)
        for word in range(words.shape[1]):
            # Eight columns at a time fit in the cache.
            eight = np.zeros((self._people, 8), np.uint8)
            for byte, column in enumerate(columns[:8]):
                eight[:, byte] = column
            del columns[:8]
            words[:, word] = eight.view(np.uint64)[:, 0]
        return words


def evenly_spaced(count: int, most: int) -> Ints:
    """Return all the indices below `count`, or if there are more than `most`, that many spread over them."""
    return np.arange(min(count, most)) * count // max(min(count, most), 1)

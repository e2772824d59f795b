"""Each person's sums of quality and of calls over a set's variants: the denominators of ARIEL and collapsing.

Anyone may turn out to carry a later variant, so a gene's sums are kept for everyone while it is being read. When that
takes too much memory, the genes that were seen longest ago are closed: only their carriers' sums are kept.
"""

from collections import defaultdict

import numpy as np

from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.sets.block import Block

OPEN_BYTES = 128 * 2**20  # for all of a task's traits


def bytes_a_gene(people: int, masks: int) -> int:
    return 16 * people * masks


class QualitySums:
    def __init__(self, people: int, masks: int, open_bytes: float) -> None:
        self.reopened: set[int] = set()  # genes that had another variant after they were closed
        self._shape, self._most_open = (masks, 2, people), open_bytes / bytes_a_gene(people, masks)
        self._open: dict[int, Floats] = {}  # what the sums lack, in order of last use
        self._carriers: dict[int, list[Ints]] = defaultdict(list)
        self._closed: dict[int, tuple[Ints, Floats]] = {}

    def add(self, block: Block, rows: Ints, gene: Ints, used: Flags, carrier_offsets: Ints, person: Ints) -> None:
        """`gene` and `used` (masks x rows) follow the rows, and so do the lists of carriers."""
        gene_of_carrier, genes = np.repeat(gene, np.diff(carrier_offsets)), np.unique(gene).tolist()
        self.reopened |= self._closed.keys() & genes
        for one in genes:
            lost = self._open[one] = self._open.pop(one) if one in self._open else np.zeros(self._shape)
            self._carriers[one].append(person[gene_of_carrier == one])
            for mask, chosen in enumerate(used & (gene == one)):
                block.add_losses(rows[chosen], lost[mask])
        while len(self._open) > max(self._most_open, len(genes)):
            oldest = next(iter(self._open))
            people = np.unique(np.concatenate(self._carriers.pop(oldest)))
            self._closed[oldest] = people, self._open.pop(oldest)[:, :, people]

    def lost(self, gene: int, mask: int, people: Ints) -> Floats:
        """What these carriers' sums of quality, and of calls, fall short of a perfectly called person's."""
        if gene in self._open:
            return self._open[gene][mask][:, people]
        kept, lost = self._closed[gene]
        return lost[mask][:, np.searchsorted(kept, people)]

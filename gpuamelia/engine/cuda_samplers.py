"""Draws the shared permutations on a GPU, by launching kernels/samplers.cu. They equal the CPU's, bit for bit."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuamelia.engine.draws import WORD
from gpuamelia.engine.gpu import Gpu
from gpuamelia.engine.permutations import Permutations, sampler_tables

_THREADS = 128  # in a block; each takes one permutation


def uploaded(gpu: Gpu, arrays: NamedTuple) -> dict[str, Any]:
    """Return copies on the card of a NamedTuple's arrays, by name."""
    return {name: gpu.xp.asarray(array) for name, array in arrays._asdict().items()}


class CudaSampler:
    """One trait's sampler tables, on the card."""

    def __init__(self, gpu: Gpu, permutations: Permutations) -> None:
        self.permutations = permutations
        self._gpu = gpu
        tables = sampler_tables(permutations.scheme)
        self._values = gpu.xp.asarray(np.ascontiguousarray(permutations.scheme.values, np.float64))
        self._even_strata = uploaded(gpu, tables.even_strata)
        self._even_cases = gpu.xp.asarray(tables.even_cases)
        self._forest = uploaded(gpu, tables.forest) if tables.forest else {}

    def draw(self, first: int, count: int) -> Any:
        """Return what `Permutations.draw` does, as an array on the card."""
        xp = self._gpu.xp
        people = len(self.permutations.scheme)
        keys = xp.asarray(self.permutations.keys(first, count))
        even_strata = len(self._even_cases)
        if not self.permutations.scheme.binary:
            values = xp.empty((people, len(keys)))
            self._launch("shuffle", even_strata, keys, **self._even_strata, values=self._values, draws=values)
            return values
        labels = xp.empty((people, len(keys) // WORD), np.uint32)
        self._launch("choose_evenly", even_strata, keys, **self._even_strata, cases=self._even_cases, labels=labels)
        if self._forest:
            self._choose_by_odds(keys, labels)
        return labels

    def _choose_by_odds(self, keys: Any, labels: Any) -> None:
        trees = dict(self._forest)
        blocks = {name: trees.pop(name) for name in ("people", "block_offsets", "cutoff")}
        node_cases = self._gpu.xp.empty((len(trees["fewest"]), len(keys)), np.int32)
        sizes = {"root_count": len(trees["roots"]), "split_count": len(trees["splits"])}
        self._launch("share_cases", 1, keys, **trees, **sizes, node_cases=node_cases)
        block_count = len(blocks["block_offsets"]) - 1
        cutoff_width = blocks["cutoff"].shape[1]
        self._launch(
            "choose_in_blocks",
            block_count,
            keys,
            **blocks,
            cutoff_width=cutoff_width,
            node_cases=node_cases,
            labels=labels,
        )

    def _launch(self, name: str, groups: int, keys: Any, **arguments: Any) -> None:
        """Run a kernel with a thread for each permutation and each of `groups` groups of people."""
        grid = groups, math.ceil(len(keys) / _THREADS)
        self._gpu.kernel("samplers.cu", name)(grid, _THREADS, keys=keys, permutations=len(keys), **arguments)

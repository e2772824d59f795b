"""Draws the shared permutations on a GPU, with kernels/samplers.cu and totals.cu. They equal the CPU's, bit for bit."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuamelia.engine import totals
from gpuamelia.engine.cuda_source import definitions
from gpuamelia.engine.draws import WORD
from gpuamelia.engine.gpu import Gpu, Kernel
from gpuamelia.engine.permutations import Permutations, sampler_tables

# The threads in a block. Each takes a whole permutation, so there are few, and small blocks spread them over the card.
_THREADS = 32


def uploaded(gpu: Gpu, arrays: NamedTuple) -> dict[str, Any]:
    """Return a NamedTuple's fields by name, with its arrays copied to the card."""
    fields = arrays._asdict().items()
    return {name: gpu.xp.asarray(value) if isinstance(value, np.ndarray) else value for name, value in fields}


def totals_kernel(gpu: Gpu, binary: bool, columns: int) -> Kernel:
    """Return the kernel that keeps the totals of a basis with this many columns."""
    constants = {
        "COLUMNS": columns,
        "OFFERS": totals.OFFERS,
        "PARTNERS": totals.PARTNERS,
        "PARTNER_TRIES": totals.PARTNER_TRIES,
    }
    return gpu.kernel("totals.cu", "keep_totals", definitions(binary, constants))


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
        self._swaps = uploaded(gpu, tables.swaps) if tables.swaps else {}

    def draw(self, first: int, count: int) -> Any:
        """Return what `Permutations.draw` does, as an array on the card."""
        scheme = self.permutations.scheme
        keys = self._gpu.xp.asarray(self.permutations.keys(first, count))
        draws = self._plain_draws(keys)
        if self._swaps:
            self._keep_totals(keys, draws)
        if scheme.is_rescaled:
            draws *= self._gpu.xp.asarray(scheme.scale)[:, None]
        return draws

    def _plain_draws(self, keys: Any) -> Any:
        xp = self._gpu.xp
        people = len(self.permutations.scheme)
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

    def _keep_totals(self, keys: Any, draws: Any) -> None:
        kernel = totals_kernel(self._gpu, self.permutations.scheme.binary, self._swaps["basis"].shape[1])
        sizes = {"permutations": len(keys), "people": len(draws), "ticket_count": len(self._swaps["tickets"])}
        kernel(math.ceil(len(keys) / _THREADS), _THREADS, keys=keys, draws=draws, **sizes, **self._swaps)

    def _launch(self, name: str, groups: int, keys: Any, **arguments: Any) -> None:
        """Run a kernel with a thread for each permutation and each of `groups` groups of people."""
        grid = groups, math.ceil(len(keys) / _THREADS)
        self._gpu.kernel("samplers.cu", name)(grid, _THREADS, keys=keys, permutations=len(keys), **arguments)

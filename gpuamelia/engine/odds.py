"""Tables for drawing a fixed number of cases with probability proportional to the product of their odds.

That is independent Bernoulli draws conditioned on their sum (Epstein et al. 2012). People are cut into blocks, and
the blocks are the leaves of a binary tree. Each node holds the distribution of its number of cases, so a node's cases
can be shared between its halves, and a block's among its people, exactly and with memory linear in the people.
"""

from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.samplers import BLOCK, CERTAIN
from gpuamelia.model.arrays import Floats, Ints

# Chances below this are cut from the ends of a distribution, which keeps the convolutions near linear.
_NEGLIGIBLE = 1e-40


class OddsTree(NamedTuple):
    """Nodes are numbered blocks first, then parents after their children, so the root is last."""

    children: Ints  # parents x 2
    offsets: Ints  # where each node's distribution starts in `chances`
    fewest: Ints  # the number of cases that its first entry stands for
    mean: Floats
    variance: Floats
    chances: Floats
    cutoff: np.ndarray  # people x cases left in the block: the person is a case if a 31-bit draw is below it


def odds_tree(chance: Floats) -> OddsTree:
    blocks = np.pad(chance, (0, -len(chance) % BLOCK)).reshape(-1, BLOCK)
    totals, cutoff = _block_tables(blocks)
    nodes = [_trimmed(total, 0) for total in totals]
    mean, variance = list(blocks.sum(1)), list((blocks * (1 - blocks)).sum(1))
    # Taking nodes in pairs from the front of a queue that parents join gives a balanced tree.
    children = np.arange(2 * len(blocks) - 2).reshape(-1, 2)
    for left, right in children:
        nodes.append(_trimmed(np.convolve(nodes[left][0], nodes[right][0]), nodes[left][1] + nodes[right][1]))
        mean.append(mean[left] + mean[right])
        variance.append(variance[left] + variance[right])
    chances, fewest = zip(*nodes, strict=True)
    first = ragged.offsets(np.array([len(node) for node in chances]))
    return OddsTree(
        children, first, np.array(fewest), np.array(mean), np.array(variance), np.concatenate(chances), cutoff
    )


def _block_tables(blocks: Floats) -> tuple[Floats, np.ndarray]:
    """Each block's distribution of cases, and each person's cutoffs, built from the block's last person back."""
    later = np.zeros((len(blocks), BLOCK + 1))
    later[:, 0] = 1
    cutoff = np.empty((len(blocks), BLOCK, BLOCK + 1), np.uint32)
    for place in reversed(range(BLOCK)):
        chance = blocks[:, place, None]
        as_case = np.zeros_like(later)
        as_case[:, 1:] = chance * later[:, :-1]
        later = as_case + (1 - chance) * later
        cutoff[:, place] = np.rint(CERTAIN * np.divide(as_case, later, out=np.zeros_like(later), where=later > 0))
    return later, cutoff.reshape(-1, BLOCK + 1)


def _trimmed(chances: Floats, fewest: int) -> tuple[Floats, int]:
    kept = np.flatnonzero(chances > _NEGLIGIBLE)
    return chances[kept[0] : kept[-1] + 1], fewest + int(kept[0])

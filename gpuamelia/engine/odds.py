"""Tables for drawing a fixed number of cases, with each set of cases as likely as the product of its people's odds.

That law (Epstein et al. 2012) is the law of independent labels, each a case with its fitted chance, given their sum.
It can be drawn exactly by halving. Split a group of people into A and B, and let P_A(a) be the chance that independent
labels give A exactly a cases. The whole group's distribution is the convolution of P_A and P_B, so

    P(A has a cases | the group has n) = P_A(a) P_B(n - a) / P_AB(n).

Given a, the two halves are independent, and each is the same problem again. So each stratum gets a binary tree whose
nodes hold these distributions, and a draw shares the stratum's cases from the root down.

The leaves are blocks of up to 64 people. Within a block the same rule is used with A as the next person, and B as
those after them. Its result for each number of cases left is tabulated. The tables grow linearly with the people.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Floats, Ints

BLOCK = 64  # the most people in a leaf
_CERTAIN = 2**31  # the cutoff that every 31-bit random number is below
# Chances below this are cut from the ends of a distribution, which keeps the cost of the convolutions near linear.
_NEGLIGIBLE = 1e-40
# A person's random number has that person as its counter. A split's counter is clear of them all.
_SPLIT_COUNTERS = 2**40


class CaseCount(NamedTuple):
    """The distribution of a group's number of cases. Its mean and variance only tell a draw where to start looking."""

    fewest: int  # the number of cases that the first chance stands for
    chances: Floats
    mean: float
    variance: float


class OddsForest(NamedTuple):
    """A tree for each of some strata, in flat arrays. The first nodes are the blocks."""

    people: Ints  # block after block
    block_offsets: Ints  # where each block starts in `people`
    cutoff: Ints  # `people` x cases left in the block: the person is a case if a 31-bit random number is below it
    roots: Ints  # each stratum's root
    root_cases: Ints  # each stratum's number of cases
    splits: Ints  # a row for each parent, after its own parent's: the node, its two halves, and its random counter
    # Each node's CaseCount:
    chance_offsets: Ints
    chances: Floats
    fewest: Ints
    mean: Floats
    variance: Floats


def odds_forest(people: Ints, offsets: Ints, cases: Ints, chance: Floats) -> OddsForest:
    """Return the trees of some strata. `people` has the strata one after another, and `chance` follows it."""
    first_block = ragged.offsets(-(-np.diff(offsets) // BLOCK))
    stratum_of_block = ragged.owners(first_block)
    block_in_stratum = np.arange(len(stratum_of_block)) - first_block[stratum_of_block]
    block_offsets = np.append(offsets[stratum_of_block] + BLOCK * block_in_stratum, len(people))
    nodes, cutoff = _block_tables(chance, block_offsets)

    roots = []
    splits = []
    for stratum, start in enumerate(offsets[:-1]):
        unjoined = deque(range(first_block[stratum], first_block[stratum + 1]))
        # Joining the two nodes at the front of the queue, with their parent going to the back, balances the tree.
        for person in people[start : start + len(unjoined) - 1]:
            left = unjoined.popleft()
            right = unjoined.popleft()
            splits.append((len(nodes), left, right, _SPLIT_COUNTERS + person))
            unjoined.append(len(nodes))
            nodes.append(_joined(nodes[left], nodes[right]))
        root = nodes[unjoined[0]]
        if not root.fewest <= cases[stratum] < root.fewest + len(root.chances):
            raise ValueError(f"a stratum's {cases[stratum]} cases are all but impossible under its fitted chances")
        roots.append(unjoined[0])

    return OddsForest(
        people=people,
        block_offsets=block_offsets,
        cutoff=cutoff,
        roots=np.array(roots, np.int64),
        root_cases=cases,
        splits=np.array(splits[::-1], np.int64).reshape(-1, 4),
        chance_offsets=ragged.offsets(np.array([len(node.chances) for node in nodes])),
        chances=np.concatenate([node.chances for node in nodes]),
        fewest=np.array([node.fewest for node in nodes], np.int64),
        mean=np.array([node.mean for node in nodes]),
        variance=np.array([node.variance for node in nodes]),
    )


def _block_tables(chance: Floats, block_offsets: Ints) -> tuple[list[CaseCount], Ints]:
    """Return each block's distribution of cases, and each person's cutoffs.

    All blocks are built together, from their last person back. `later` is the distribution of the people so far.
    """
    sizes = np.diff(block_offsets)
    later = np.zeros((len(sizes), BLOCK + 1))
    later[:, 0] = 1
    cutoff = np.zeros((len(chance), BLOCK + 1), np.uint32)
    for size in range(1, sizes.max() + 1):
        blocks = np.flatnonzero(sizes >= size)
        person = block_offsets[blocks + 1] - size
        without = later[blocks, : size + 1]
        as_case = np.zeros_like(without)
        as_case[:, 1:] = chance[person, None] * without[:, :-1]
        either = as_case + (1 - chance[person, None]) * without
        chance_of_case = np.divide(as_case, either, out=np.zeros_like(either), where=either > 0)
        cutoff[person, : size + 1] = np.rint(_CERTAIN * chance_of_case)
        later[blocks, : size + 1] = either
    means = ragged.sums(block_offsets, chance)
    variances = ragged.sums(block_offsets, chance * (1 - chance))
    return [_trimmed(CaseCount(0, *block)) for block in zip(later, means, variances, strict=True)], cutoff


def _joined(left: CaseCount, right: CaseCount) -> CaseCount:
    """Return the distribution of two groups' cases together."""
    chances = np.convolve(left.chances, right.chances)
    joined = CaseCount(left.fewest + right.fewest, chances, left.mean + right.mean, left.variance + right.variance)
    return _trimmed(joined)


def _trimmed(count: CaseCount) -> CaseCount:
    """Return the distribution without the negligible chances at its ends."""
    kept = np.flatnonzero(count.chances > _NEGLIGIBLE)
    return count._replace(fewest=count.fewest + int(kept[0]), chances=count.chances[kept[0] : kept[-1] + 1])

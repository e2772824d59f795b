"""The moves of the Markov chain. All lanes try the same move at once, each with its own random numbers."""

from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.gene import Gene

# One person trades with the pool; two of a stratum trade with each other; a row's cases and controls change places.
TRADE, SWAP, MIRROR = range(3)
_SWAP_SHARE = 0.15  # at least; more where the pool is small
_MIRROR_SHARE = 0.1  # of the rows, in each sweep


class Moves(NamedTuple):
    kind: Ints
    offsets: Ints
    person: Ints
    reach: Floats  # how much of a stratum's residuals a trade chooses from


def schedule(gene: Gene, rng: np.random.Generator, sweeps: int, *, mirrors: bool) -> Moves:
    """Each sweep gives every person a move, in random order."""
    person = rng.permuted(np.tile(np.arange(gene.size), (sweeps, 1)), axis=1).ravel()
    stratum = gene.stratum[person]
    first, own, everyone = gene.offsets[stratum], np.diff(gene.offsets)[stratum], (gene.stop - gene.start)[stratum]
    swap = (rng.random(len(person)) < np.clip(own / everyone, _SWAP_SHARE, 0.8)) & (own > 1)
    partner = first + (person - first + rng.integers(1, np.maximum(own, 2))) % own
    kind, lengths = np.where(swap, SWAP, TRADE), 1 + swap
    people = np.column_stack([person, partner])[np.column_stack([np.ones_like(swap), swap])]
    # Far out in the tail, a few carriers all hold extreme residuals, and only a near neighbour will do instead.
    reach = np.where(rng.random(len(person)) < 30 / (30 + gene.size), everyone ** -rng.random(len(person)), 1.0)
    if not mirrors:
        return Moves(kind, ragged.offsets(lengths), people, reach)

    sizes = np.bincount(gene.links.row, minlength=gene.rows)
    by_row = ragged.owners(gene.links.offsets)[np.argsort(gene.links.row, kind="stable")]
    rows = np.nonzero((rng.random((sweeps, gene.rows)) < _MIRROR_SHARE) & (sizes > 1))[1]
    kind, reach = np.append(kind, np.full(len(rows), MIRROR)), np.append(reach, np.ones(len(rows)))
    people = np.append(people, by_row[ragged.take(ragged.offsets(sizes), rows)[1]])
    order = np.argsort(np.append(np.arange(len(person)), rng.integers(len(person), size=len(rows))), kind="stable")
    first, entries = ragged.take(ragged.offsets(np.append(lengths, sizes[rows])), order)
    return Moves(kind[order], first, people[entries], reach[order])

"""The null of a quantitative trait, for one gene's people, and weighted draws from any tilt of it.

Each person draws one of their stratum's residuals, without replacement. A state holds the residuals' ranks.

A tilted law can't be drawn from exactly, as its total is a matrix permanent. So people draw one after another, and each
draw's weight makes up for the difference (sequential importance sampling: Chen, Diaconis, Holmes and Liu 2005). The
chances come from scaling the table of people x residuals until each residual is taken once (Sinkhorn 1964), which stops
the first people from using up the residuals that later ones need. Residuals in one bin of the cohort share a column.
"""

import math

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.random import random_fraction
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.gene_people import GenePeople

_MOST_SCALINGS = 60
_SCALING_TOLERANCE = 1e-4


class ResidualLaw:
    """The law of the residuals that a gene's people draw. The `bin_` arrays are strata x bins, with empty padding."""

    def __init__(self, gene: GenePeople) -> None:
        self.gene = gene
        cohort = gene.cohort
        offsets, bins = ragged.take(cohort.bins.stratum_offsets, gene.cohort_strata)
        lengths = np.diff(offsets)
        present = np.arange(lengths.max()) < lengths[:, None]
        padded = np.zeros(present.shape, np.int64)
        padded[present] = bins
        self.bin_starts = cohort.bins.starts[padded]
        self.bin_sizes = np.where(present, cohort.bin_sizes[padded], 0.0)
        self.bin_means = np.where(present, cohort.bin_means[padded], cohort.bin_means[padded[:, :1]])

    def tilted(self, slopes: Floats) -> "TiltedResiduals":
        """Return this law, reweighted by exp(slopes @ residuals)."""
        return TiltedResiduals(self, slopes)

    def values_of(self, states: np.ndarray) -> Floats:
        """Return the residuals that have these ranks."""
        return self.gene.cohort.sorted_values[states]


class TiltedResiduals:
    """A tilted law. `log_mean_factor` is about the log of the mean of exp(slopes @ residuals) before the tilt."""

    def __init__(self, law: ResidualLaw, slopes: Floats) -> None:
        self._law = law
        gene = law.gene
        exponents = slopes[:, None] * law.bin_means[gene.stratum]
        largest = exponents.max(axis=1)
        # No entry is 0, so that every outcome can be drawn.
        self._table = np.exp(np.maximum(exponents - largest[:, None], -200))
        self.means = np.empty(gene.size)
        self.log_mean_factor = largest.sum()
        self.log_mean_factor += _scale_strata(
            gene.stratum_offsets, law.bin_sizes, law.bin_means, self._table, self.means
        )

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, Floats]:
        """Return draws x people of ranks, and each draw's log of (untilted chance / chance of being drawn)."""
        law = self._law
        ranks = np.empty((count, law.gene.size), np.int32)
        log_weights = np.empty(count)
        taken = np.zeros(len(law.gene.scheme), np.bool_)
        key = rng.integers(2**64, dtype=np.uint64)
        _draw(key, law.gene.stratum_offsets, law.bin_starts, law.bin_sizes, self._table, taken, ranks, log_weights)
        return ranks, log_weights


@jit(inner=True, fastmath={"reassoc"})
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@jit
def _scale_strata(offsets: Ints, bin_sizes: Floats, bin_means: Floats, table: Floats, means: Floats) -> float:
    """Turn the table of factors into the one that `_draw` uses, fill in the means, and return the log mean factor."""
    bins = table.shape[1]
    supply = np.empty(bins)  # each bin's size times its column's scale
    demand = np.empty(bins)  # each column's sum, once the rows are scaled
    log_mean_factor = 0.0
    for stratum in range(len(offsets) - 1):
        start = offsets[stratum]
        stop = offsets[stratum + 1]
        sizes = bin_sizes[stratum]
        everyone = sizes.sum()
        pool = everyone - (stop - start)
        for column in range(bins):
            supply[column] = sizes[column]
        for _ in range(_MOST_SCALINGS):
            demand[:] = pool / supply.sum()
            for person in range(start, stop):
                row_scale = 1 / _dot(table[person], supply)
                for column in range(bins):
                    demand[column] += table[person, column] * row_scale
            change = 0.0
            for column in range(bins):
                change += abs(supply[column] * demand[column] - sizes[column])
                supply[column] = sizes[column] / demand[column]
            if change < _SCALING_TOLERANCE * (stop - start):
                break

        log_mean_factor += pool * math.log(supply.sum()) - everyone * math.log(everyone)
        for column in range(bins):
            log_mean_factor += sizes[column] * math.log(demand[column])
        # A person's entry becomes their share of the demand that is still to come.
        demand[:] = pool / supply.sum()
        for person in range(stop - 1, start - 1, -1):
            row_total = _dot(table[person], supply)
            log_mean_factor += math.log(row_total)
            means[person] = 0
            for column in range(bins):
                entry = table[person, column] / row_total
                means[person] += entry * supply[column] * bin_means[stratum, column]
                demand[column] += entry
                table[person, column] = entry / demand[column]
    return log_mean_factor


@jit
def _draw(
    key: np.uint64,
    offsets: Ints,
    bin_starts: Ints,
    bin_sizes: Floats,
    table: Floats,
    taken: np.ndarray,
    ranks: Ints,
    log_weights: Floats,
) -> None:
    """Fill in draws x people of ranks, and each draw's log weight. `taken` is all False before and after."""
    bins = table.shape[1]
    left = np.empty(bins)
    counter = 0
    for draw in range(len(ranks)):
        log_weight = 0.0
        for stratum in range(len(offsets) - 1):
            for column in range(bins):
                left[column] = bin_sizes[stratum, column]
            left_in_all = left.sum()
            for person in range(offsets[stratum], offsets[stratum + 1]):
                total = _dot(table[person], left)
                chosen = _find_bin(table[person], left, total * random_fraction(key, counter))
                counter += 1
                rank = -1
                while rank < 0 or taken[rank]:
                    rank = bin_starts[stratum, chosen] + int(random_fraction(key, counter) * bin_sizes[stratum, chosen])
                    counter += 1
                taken[rank] = True
                ranks[draw, person] = rank
                log_weight += math.log(total / (table[person, chosen] * left_in_all))
                left[chosen] -= 1
                left_in_all -= 1
        log_weights[draw] = log_weight
        for rank in ranks[draw]:
            taken[rank] = False


@jit(inner=True)
def _find_bin(entries: Floats, left: Floats, target: float) -> int:
    """Return the bin at which the running sum of entry x residuals left passes the target. It is never an empty one."""
    chosen = 0
    for column in range(len(left)):
        if left[column]:
            chosen = column
            target -= entries[column] * left[column]
            if target < 0:
                break
    return chosen

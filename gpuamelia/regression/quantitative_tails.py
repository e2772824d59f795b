"""Tails of single variants' scores for a quantitative trait, when standardised residuals are permuted within strata.

A singleton's tails are its residual's ranks. Otherwise each carrier is taken to draw a residual from their stratum
independently, and a saddlepoint gives the tails of the sum, once it is scaled to have the permutations' variance.
Where one residual can outweigh the rest of the sum, a saddlepoint is poor, and a convolution takes its place.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpuamelia import ragged
from gpuamelia.caching import once_for_each
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.regression.carriers import GroupedCarriers, group_carriers
from gpuamelia.regression.projection import Projection
from gpuamelia.regression.saddlepoint import MAX_STEPS, has_converged, newton_step, skewness_correction, upper_tail
from gpuamelia.regression.without_replacement import far_upper_tail

TIED = 1e-9  # standardised residuals this close are equal but for rounding
MAX_CONVOLVED = 256  # carriers
SMALL_TAIL = 0.02
FAR_TAIL = 2e-4
# The cells of a convolution, for a small tail and for any other.
FINE_GRID = 2048
COARSE_GRID = 512
LARGEST_CORRECTION = 0.2  # in SD. A saddlepoint that needs a larger correction for skewness can't be trusted.
LARGEST_TILT = 200.0  # for each SD of the residuals. Past it, the observed sum is at an end of its range.


class _Residuals(NamedTuple):
    """Each stratum's standardised residuals, condensed to a few dozen ascending nodes.

    The most extreme residuals, and values that many people share, have nodes of their own.
    """

    offsets: Ints  # where each stratum's nodes start
    node: Floats
    chance: Floats  # of each node
    spacing: Floats  # each stratum's least difference between residuals that aren't tied


class _Tables(NamedTuple):
    """What all variants' tails need to know of a trait's residuals."""

    sign: float  # what the residuals were multiplied by
    residuals: _Residuals
    rank_tails: Floats  # people x 2: the shares of their stratum with a residual as high, and as low
    # For each stratum:
    size: Ints
    mean: Floats
    variance: Floats  # with size - 1 as the divisor
    node_variance: Floats


@once_for_each
def _tables(null: NullModel) -> _Tables:
    """Return the null's tables."""
    standardised = null.residual / np.sqrt(null.variance)
    # The nodes and grids aren't symmetric. With the longer tail always upward, negating a trait only swaps its tails.
    sign = math.copysign(1, np.sum(standardised**3))
    standardised *= sign
    order = np.lexsort((standardised, null.strata))
    value = standardised[order]
    stratum = null.strata[order]
    size = np.bincount(stratum)
    offsets = ragged.offsets(size)

    gap = np.diff(value, prepend=0)
    gap[offsets[:-1]] = np.inf
    starts_tie = gap > TIED
    tie = np.cumsum(starts_tie) - 1
    tie_offsets = np.append(np.flatnonzero(starts_tie), len(value))
    as_high = offsets[stratum + 1] - tie_offsets[tie]
    as_low = tie_offsets[tie + 1] - offsets[stratum]
    rank_tails = np.empty((len(value), 2))
    rank_tails[order] = np.column_stack([as_high, as_low]) / size[stratum, None]

    # Nodes are evenly spaced in the log odds of the rank, so each holds about 1.4 times as many as the next one out.
    level = np.floor(3 * np.log(as_low / as_high))
    starts_node = (np.diff(level, prepend=0) != 0) | np.isinf(gap)
    node_of = np.cumsum(starts_node) - 1
    people = np.bincount(node_of)
    node = np.bincount(node_of, value) / people
    spacing = np.minimum.reduceat(np.where(starts_tie, gap, np.inf), offsets[:-1])
    node_offsets = np.append(node_of[offsets[:-1]], len(node))
    residuals = _Residuals(node_offsets, node, people / size[stratum[starts_node]], spacing)

    mean = np.bincount(stratum, value) / size
    variance = np.bincount(stratum, (value - mean[stratum]) ** 2) / np.maximum(size - 1, 1)
    node_variance = np.bincount(stratum, (node[node_of] - mean[stratum]) ** 2) / size
    return _Tables(sign, residuals, rank_tails, size, mean, variance, node_variance)


class _CarrierClasses(NamedTuple):
    """Each row's score, as a sum over classes of carriers who are alike."""

    offsets: Ints  # where each row's classes start
    stratum: Ints
    size: Ints  # of the class
    weight: Floats  # what a carrier's standardised residual is multiplied by


def quantitative_tails(null: NullModel, doses: sparse.csr_array, projection: Projection) -> Floats:
    """Return variants x 2: the upper and lower tails. Each row of `doses` has a carrier and something to test."""
    tables = _tables(null)
    tails = tables.rank_tails[doses.indices[doses.indptr[:-1]]]
    rest = np.flatnonzero(np.diff(doses.indptr) > 1)
    if len(rest):
        covariates_leave = projection.adjusted[rest] / projection.within_strata[rest]
        tails[rest] = _tails_of_sums(null, group_carriers(null, doses[rest]), covariates_leave)
    return tails if tables.sign > 0 else tails[:, ::-1]


def _tails_of_sums(null: NullModel, carriers: GroupedCarriers, covariates_leave: Floats) -> Floats:
    """Return rows x 2 of tails, for rows of several carriers. `covariates_leave` is a share of each one's variance."""
    tables = _tables(null)
    offsets = carriers.carrier_offsets
    row = ragged.owners(offsets)
    group = ragged.owners(carriers.group_offsets)
    stratum = carriers.stratum[group]
    # Scores are in units of the smallest dose times the residuals' SD.
    unit = np.minimum.reduceat(carriers.dose, offsets[:-1]) * math.sqrt(null.dispersion)
    weight = carriers.dose * np.sqrt(null.variance[carriers.person]) / unit[row]
    observed = tables.sign * ragged.sums(offsets, carriers.dose * null.residual[carriers.person]) / unit

    # Permuting takes each residual once, so only the weights' spread within a stratum counts.
    spread = np.bincount(group, weight**2) - np.bincount(group, weight) ** 2 / tables.size[carriers.stratum]
    variance = covariates_leave * ragged.sums(carriers.row_offsets, spread * tables.variance[carriers.stratum])
    centred = observed - ragged.sums(offsets, weight * tables.mean[stratum])

    # Where carriers are many, rounding their weights to within 4% leaves few classes.
    level = np.rint(8 * np.log2(weight))
    weight = np.where(np.diff(offsets)[row] > MAX_CONVOLVED, 2 ** (level / 8), weight)
    order = np.argsort(group * 1024 + np.clip(level, -511, 511).astype(np.int64), kind="stable")
    starts = np.flatnonzero(np.diff(group, prepend=-1) | (np.diff(weight[order], prepend=0) != 0))
    count = np.diff(starts, append=len(order))
    draws = _CarrierClasses(np.searchsorted(starts, offsets), stratum[starts], count, weight[order[starts]])

    drawn_variance = ragged.sums(offsets, weight**2 * tables.node_variance[stratum])
    varies = (variance > TIED**2) & (drawn_variance > TIED**2)
    scale = np.sqrt(np.divide(variance, drawn_variance, out=np.ones(len(variance)), where=varies))
    scaled = ragged.sums(offsets, weight * tables.mean[stratum]) + centred / scale
    tails = np.ones((len(unit), 2))
    _fill_tails(tables.residuals, draws, np.flatnonzero(varies), observed, scaled, tails)
    # A tail may be all the chance of drawing one outlier twice.
    group_sizes = np.diff(carriers.group_offsets)
    repeat_chances = (group_sizes > 1) * (group_sizes / tables.size[carriers.stratum]) ** 2
    repeat_chance = ragged.sums(carriers.row_offsets, repeat_chances)
    far = tails.min(1) < np.clip(repeat_chance, FAR_TAIL, SMALL_TAIL)
    for index in np.flatnonzero(far & (repeat_chance > 0) & (np.diff(offsets) > 2)).tolist():
        column = tails[index].argmin()
        estimate = _tail_without_repeats(tables, draws, index, observed[index], side=1 - 2 * column)
        # The estimate is itself rough where residuals are lumpy, and too large where covariates explain the variant.
        least = estimate / 2 if covariates_leave[index] > 0.99 else 0
        tails[index, column] = min(max(tails[index, column], least), 2 * estimate)
    return tails


def _tail_without_repeats(tables: _Tables, draws: _CarrierClasses, row: int, observed: float, side: int) -> float:
    """Return a far tail of a row. Independent draws overstate it by repeating extreme residuals."""
    classes = slice(draws.offsets[row], draws.offsets[row + 1])
    strata, class_counts = np.unique(draws.stratum[classes], return_counts=True)
    residuals = tables.residuals
    node_offsets, nodes = ragged.take(residuals.offsets, strata)
    node_counts = np.diff(node_offsets)
    with_ties = side * observed - np.min(residuals.spacing[draws.stratum[classes]] * draws.weight[classes]) / 2
    return far_upper_tail(
        value=_padded(side * residuals.node[nodes], node_counts),
        people=np.rint(_padded(residuals.chance[nodes], node_counts) * tables.size[strata, None]),
        weight=_padded(draws.weight[classes], class_counts),
        count=_padded(draws.size[classes], class_counts),
        observed=with_ties,
    )


def _padded(values: Floats | Ints, lengths: Ints) -> Floats:
    """Return a matrix whose rows take so many of the values in turn, and are filled up with zeros."""
    matrix = np.zeros((len(lengths), lengths.max()))
    matrix[np.arange(lengths.max()) < lengths[:, None]] = values
    return matrix


class _Range(NamedTuple):
    """What a row's sum of draws can be."""

    lowest: float
    highest: float
    lowest_draw: float  # at most 0
    highest_draw: float  # at least 0
    spacing: float  # the least change in the sum that one carrier can make
    carriers: int


@jit(inner=True, _nrt=False)
def _range_of(residuals: _Residuals, draws: _CarrierClasses, row: int) -> _Range:
    lowest = highest = lowest_draw = highest_draw = 0.0
    spacing = np.inf
    carriers = 0
    for index in range(draws.offsets[row], draws.offsets[row + 1]):
        stratum = draws.stratum[index]
        least = draws.weight[index] * residuals.node[residuals.offsets[stratum]]
        most = draws.weight[index] * residuals.node[residuals.offsets[stratum + 1] - 1]
        lowest += draws.size[index] * least
        highest += draws.size[index] * most
        lowest_draw = min(lowest_draw, least)
        highest_draw = max(highest_draw, most)
        spacing = min(spacing, draws.weight[index] * residuals.spacing[stratum])
        carriers += draws.size[index]
    return _Range(lowest, highest, lowest_draw, highest_draw, spacing, carriers)


@jit(inner=True, _nrt=False)
def _cumulants(residuals: _Residuals, draws: _CarrierClasses, row: int, point: float) -> tuple[float, float, float]:
    """Return the cumulant generating function of a row's sum at `point`, up to a constant, and two derivatives."""
    value = mean = variance = 0.0
    for index in range(draws.offsets[row], draws.offsets[row + 1]):
        start = residuals.offsets[draws.stratum[index]]
        stop = residuals.offsets[draws.stratum[index] + 1]
        weight = draws.weight[index]
        tilt = point * weight
        # Measuring from the end that the tilt favours prevents both overflow and cancellation.
        end = residuals.node[stop - 1 if tilt > 0 else start]
        mass = first = second = 0.0
        for node in range(start, stop):
            distance = residuals.node[node] - end
            chance = residuals.chance[node] * math.exp(tilt * distance) if tilt else residuals.chance[node]
            mass += chance
            first += chance * distance
            second += chance * distance * distance
        value += draws.size[index] * (tilt * end + math.log(mass))
        mean += draws.size[index] * weight * (end + first / mass)
        variance += draws.size[index] * weight**2 * (second / mass - (first / mass) ** 2)
    return value, mean, variance


@jit
def _fill_tails(
    residuals: _Residuals, draws: _CarrierClasses, rows: Ints, observed: Floats, scaled: Floats, tails: Floats
) -> None:
    """Fill in these rows' tails. `scaled` is the observed sum, rescaled to the variance of independent draws."""
    for row in rows:
        extent = _range_of(residuals, draws, row)
        at_zero = _cumulants(residuals, draws, row, 0.0)
        deviation = math.sqrt(at_zero[2])
        upper, lower, correction = _saddlepoint_tails(residuals, draws, row, extent, at_zero, scaled[row])
        # Scaling could carry the observed sum just past an outlier, so a convolution takes the sum as it is.
        largest_draw = extent.highest_draw if upper < lower else -extent.lowest_draw
        lumpy = largest_draw > deviation
        if lumpy and correction > LARGEST_CORRECTION:
            upper, lower = _convolved_tails(
                residuals, draws, row, extent, deviation, observed[row], np.int64(COARSE_GRID)
            )
        if lumpy and min(upper, lower) < SMALL_TAIL and extent.carriers <= MAX_CONVOLVED:
            upper, lower = _convolved_tails(
                residuals, draws, row, extent, deviation, observed[row], np.int64(FINE_GRID)
            )
        tails[row, 0] = upper
        tails[row, 1] = lower


@jit(inner=True, _nrt=False)
def _saddlepoint_tails(
    residuals: _Residuals,
    draws: _CarrierClasses,
    row: int,
    extent: _Range,
    at_zero: tuple[float, float, float],
    observed: float,
) -> tuple[float, float, float]:
    """Return the upper and lower tails, and how many SD they were moved by the correction for skewness."""
    value, mean, variance = at_zero
    point = upper = lower = correction = 0.0
    for side in 1.0, -1.0:
        target = min(max(observed, extent.lowest), extent.highest) - side * extent.spacing / 2
        low = -np.inf
        high = np.inf
        converged = False
        for _ in range(MAX_STEPS):
            converged = has_converged(mean - target, variance)
            if converged or (abs(point) > LARGEST_TILT and (mean - target) * point < 0):
                break
            point, low, high = newton_step(point, mean - target, variance, low, high)
            value, mean, variance = _cumulants(residuals, draws, row, point)
        rate = point * target - (value - at_zero[0])
        tail = upper_tail(side * point, rate, variance, extent.spacing, converged)
        if side > 0:
            upper = tail
        else:
            lower = tail
        if converged:
            correction = max(correction, abs(skewness_correction(point, rate, variance, 0.0)))
    return upper, lower, correction


@jit(inner=True)
def _convolved_tails(
    residuals: _Residuals,
    draws: _CarrierClasses,
    row: int,
    extent: _Range,
    deviation: float,
    observed: float,
    cells: int,
) -> tuple[float, float]:
    """Return the upper and lower tails, from the sum's distribution on a grid of this many cells.

    Each draw is split between its two nearest cells. A sum that strays too far to return stays at the grid's edge.
    """
    bottom = min(max(extent.lowest, min(observed, 0.0) - 8 * deviation + 2 * extent.lowest_draw), extent.lowest_draw)
    top = max(min(extent.highest, max(observed, 0.0) + 8 * deviation + 2 * extent.highest_draw), extent.highest_draw)
    width = (top - bottom) / cells
    # The grid runs from cell `below` to cell `last`, with room on each side for one more draw.
    below = int(-extent.lowest_draw / width) + 2
    above = int(extent.highest_draw / width) + 2
    zero = below + int(-bottom / width) + 1
    last = below + cells + 2
    current = np.zeros(last + above + 1)
    following = np.zeros(last + above + 1)
    current[zero] = 1.0
    # The cells from `start` up to `stop` are in use.
    start = zero
    stop = zero + 1
    for index in range(draws.offsets[row], draws.offsets[row + 1]):
        stratum = draws.stratum[index]
        for _ in range(draws.size[index]):
            source = current[start:stop]
            for node in range(residuals.offsets[stratum], residuals.offsets[stratum + 1]):
                distance = draws.weight[index] * residuals.node[node] / width
                whole = math.floor(distance)
                further = residuals.chance[node] * (distance - whole)
                _add_multiple(following[start + whole :], source, residuals.chance[node] - further)
                _add_multiple(following[start + whole + 1 :], source, further)
            for cell in range(start, stop):
                current[cell] = 0.0
            for cell in range(start - below, stop + above):
                current[min(max(cell, below), last)] += following[cell]
                following[cell] = 0.0
            start = max(start - below, below)
            stop = min(stop + above, last + 1)

    # Splitting gives a sum an SD of at most half the root of the number of carriers, in cells. Ties must still count.
    blur = 1 + math.sqrt(extent.carriers)
    upper = lower = 0.0
    for cell in range(start, stop):
        beyond = cell - zero - observed / width
        upper += current[cell] * (beyond >= -blur)
        lower += current[cell] * (beyond <= blur)
    return upper, lower


@jit(inner=True, _nrt=False)
def _add_multiple(total: Floats, values: Floats, factor: float) -> None:
    for i in range(len(values)):
        total[i] += factor * values[i]

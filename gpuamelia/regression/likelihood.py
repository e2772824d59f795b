"""The logistic log likelihood and Firth's penalty, with their derivatives, as compiled loops.

The coefficients are an intercept for each of S strata, followed by a slope for each of k columns. The last column is
the one under test. Intercepts share no people, so their part of the information is diagonal. They are eliminated
first, and a step costs S k^2 in place of (S + k)^3.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import uintp

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints

# Rows that stay in the cache while every pair of columns is summed. 2^BLOCK must not overflow: see `_add_block`.
BLOCK = 512

# Reordered sums let the loops use vector instructions. NaN keeps its meaning. Nothing here allocates.
_loop = jit(fastmath={"reassoc", "contract", "nsz", "arcp"}, inner=True, _nrt=False)


class LogisticTable(NamedTuple):
    """The data of a logistic regression, sorted by stratum. A row is one person, or several who are alike."""

    columns: Floats  # k x rows
    offset: Floats  # each row's log odds when every coefficient is 0
    people: Floats
    cases: Floats


class Derivatives(NamedTuple):
    """A log likelihood's gradient and its information matrix, the latter in three parts."""

    score: Floats  # S + k
    intercepts: Floats  # S: the information's diagonal
    cross: Floats  # S x k: intercepts against slopes
    slopes: Floats  # k x k; only the lower triangle is kept


def empty_derivatives(strata: int, columns: int) -> Derivatives:
    return Derivatives(
        np.zeros(strata + columns), np.zeros(strata), np.zeros((strata, columns)), np.zeros((columns, columns))
    )


class LikelihoodScratch(NamedTuple):
    """Working space for the loops."""

    chance: Floats  # for each row, as `add_likelihood` last found it
    variance: Floats  # likewise
    block: Floats  # (k + 1) x BLOCK


def empty_scratch(table: LogisticTable) -> LikelihoodScratch:
    columns, rows = table.columns.shape
    return LikelihoodScratch(np.empty(rows), np.empty(rows), np.empty((columns + 1, BLOCK)))


@_loop
def add_likelihood(
    table: LogisticTable, stratum_offsets: Ints, coefficients: Floats, total: Derivatives, scratch: LikelihoodScratch
) -> float:
    """Return the log likelihood of the rows between the offsets, and add its derivatives to `total`."""
    strata = len(stratum_offsets) - 1
    columns = table.columns
    log_odds = scratch.block[0]
    residual = scratch.block[0]  # `_add_block` writes each residual over the row's log odds.
    log_likelihood = 0.0
    for stratum in range(strata):
        for first_row in range(stratum_offsets[stratum], stratum_offsets[stratum + 1], BLOCK):
            # Unsigned indices spare each access the test for a negative one, which would stop vectorisation.
            start = uintp(first_row)
            size = uintp(min(BLOCK, stratum_offsets[stratum + 1] - first_row))
            intercept = coefficients[stratum]
            for i in range(size):
                log_odds[i] = table.offset[start + i] + intercept
            for j in range(len(columns)):
                slope = coefficients[strata + j]
                for i in range(size):
                    log_odds[i] += slope * columns[j, start + i]
            log_likelihood += _add_block(table, start, size, stratum, total, scratch)

            for j in range(len(columns)):
                score = 0.0
                cross = 0.0
                for i in range(size):
                    score += residual[i] * columns[j, start + i]
                    cross += scratch.variance[start + i] * columns[j, start + i]
                total.score[strata + j] += score
                total.cross[stratum, j] += cross
                _add_column_products(columns, j, scratch.variance, start, start + size, total.slopes[j])
    return log_likelihood


@_loop
def _add_block(
    table: LogisticTable, start: int, size: int, stratum: int, total: Derivatives, scratch: LikelihoodScratch
) -> float:
    """Return a block's log likelihood, and add to its intercept's derivatives.

    The block's log odds come in `scratch.block[0]`, and its residuals are left there.
    """
    log_odds = scratch.block[0]
    smaller_odds = scratch.block[1]  # of whichever outcome is the less likely, so at most 1
    for i in range(size):
        smaller_odds[i] = math.exp(-abs(log_odds[i]))

    log_likelihood = 0.0
    residual_sum = 0.0
    variance_sum = 0.0
    # Each person takes log(1 + odds) from the log likelihood. One logarithm of their product is far cheaper.
    product = 1.0
    pooled_rows = 0
    for i in range(size):
        people = table.people[start + i]
        cases = table.cases[start + i]
        odds = smaller_odds[i]
        likelier = 1 / (1 + odds)
        chance = likelier if log_odds[i] > 0 else odds * likelier
        variance = people * odds * likelier * likelier
        residual = cases - people * chance
        log_likelihood += cases * log_odds[i] - people * max(log_odds[i], 0.0)
        product *= 1 + odds
        pooled_rows += people != 1
        residual_sum += residual
        variance_sum += variance
        scratch.chance[start + i] = chance
        scratch.variance[start + i] = variance
        log_odds[i] = residual
    if pooled_rows:
        for i in range(size):
            if table.people[start + i] != 1:
                log_likelihood -= (table.people[start + i] - 1) * math.log1p(smaller_odds[i])
    total.score[stratum] += residual_sum
    total.intercepts[stratum] += variance_sum
    return log_likelihood - math.log(product)


@_loop
def _add_column_products(columns: Floats, j: int, variance: Floats, start: int, stop: int, sums: Floats) -> None:
    """Add to `sums[m]` the variance-weighted product of columns j and m, for each m up to j."""
    # Four sums at a time halve the loads. Past the diagonal, the diagonal's sum is repeated.
    for first in range(0, j + 1, 4):
        second = min(first + 1, j)
        third = min(first + 2, j)
        fourth = min(first + 3, j)
        first_sum = sums[first]
        second_sum = sums[second]
        third_sum = sums[third]
        fourth_sum = sums[fourth]
        for i in range(start, stop):
            weighted = variance[i] * columns[j, i]
            first_sum += weighted * columns[first, i]
            second_sum += weighted * columns[second, i]
            third_sum += weighted * columns[third, i]
            fourth_sum += weighted * columns[fourth, i]
        sums[fourth] = fourth_sum
        sums[third] = third_sum
        sums[second] = second_sum
        sums[first] = first_sum


@_loop
def factorise(derivatives: Derivatives) -> float:
    """Return Firth's penalty, which is half the information's log determinant; NaN or -inf if it is singular.

    In place, `cross` becomes each stratum's mean of each column, and `slopes` becomes the Cholesky factor of the
    information that is left once the columns are centred on those means.
    """
    cross = derivatives.cross
    slopes = derivatives.slopes
    penalty = 0.0
    for stratum in range(len(cross)):
        penalty += math.log(derivatives.intercepts[stratum]) / 2
        for j in range(len(slopes)):
            column_sum = cross[stratum, j]
            cross[stratum, j] /= derivatives.intercepts[stratum]
            for m in range(j + 1):
                slopes[j, m] -= column_sum * cross[stratum, m]
    for j in range(len(slopes)):
        for m in range(j + 1):
            left = slopes[j, m]
            for earlier in range(m):
                left -= slopes[j, earlier] * slopes[m, earlier]
            slopes[j, m] = math.sqrt(left) if m == j else left / slopes[m, m]
        penalty += math.log(slopes[j, j])
    return penalty


@_loop
def add_penalty_gradient(
    columns: Floats, stratum_offsets: Ints, factorised: Derivatives, scratch: LikelihoodScratch
) -> float:
    """Add the gradient of Firth's penalty to the score. Return its curvature in the last slope, over the likelihood's.

    A row with leverage h and chance p counts as h (1/2 - p) more cases (Firth 1993). Its leverage is its variance times
    its squared length, in coordinates where the information is the identity.
    """
    strata = len(stratum_offsets) - 1
    count = len(columns)
    whitened = scratch.block
    length = scratch.block[count]
    extra_cases = scratch.block[count]  # Each is written over the row's length.
    skewness = 0.0
    kurtosis = 0.0
    for stratum in range(strata):
        for first_row in range(stratum_offsets[stratum], stratum_offsets[stratum + 1], BLOCK):
            start = uintp(first_row)
            size = uintp(min(BLOCK, stratum_offsets[stratum + 1] - first_row))
            intercept_length = 1 / factorised.intercepts[stratum]
            for i in range(size):
                length[i] = intercept_length
            for j in range(count):
                mean = factorised.cross[stratum, j]
                scale = 1 / factorised.slopes[j, j]
                for i in range(size):
                    whitened[j, i] = (columns[j, start + i] - mean) * scale
                for m in range(j):
                    overlap = factorised.slopes[j, m] * scale
                    for i in range(size):
                        whitened[j, i] -= overlap * whitened[m, i]
                for i in range(size):
                    length[i] += whitened[j, i] * whitened[j, i]

            gradient = 0.0
            for i in range(size):
                chance = scratch.chance[start + i]
                variance = scratch.variance[start + i]
                tested = whitened[count - 1, i]
                extra_cases[i] = length[i] * variance * (0.5 - chance)
                gradient += extra_cases[i]
                skewness += variance * (1 - 2 * chance) * tested * tested * tested
                kurtosis += variance * (1 - 6 * chance * (1 - chance)) * tested * tested * tested * tested
            factorised.score[stratum] += gradient
            for j in range(count):
                gradient = 0.0
                for i in range(size):
                    gradient += extra_cases[i] * columns[j, start + i]
                factorised.score[strata + j] += gradient
    return (skewness * skewness - kurtosis) / 2

"""Tails of single variants' scores for a binary trait, given each stratum's number of cases."""

import math

import numpy as np
from scipy import sparse

from gpuamelia import ragged
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.regression.carriers import GroupedCarriers, group_carriers
from gpuamelia.regression.case_counts import (
    SMALL_STRATUM,
    CaseStrata,
    add_person,
    case_strata,
    pool_log_chances,
)
from gpuamelia.regression.case_sums import case_sum, cumulants
from gpuamelia.regression.projection import Projection, for_scores
from gpuamelia.regression.saddlepoint import MAX_STEPS, has_converged, newton_step, upper_tail

MAX_CONVOLVED = 200  # carriers. A convolution costs the square of their number.
# A convolution takes the fitted odds as known, which makes a small p too large if the covariates explain more than this
# share of the variant. With FEW_CARRIERS or fewer, it is still better than a saddlepoint.
NEGLIGIBLE_SHARE = 0.02
FEW_CARRIERS = 10
LARGEST_TILT = 50.0  # in log odds for each copy. Past it, the observed total is at an end of its range.


def binary_tails(null: NullModel, doses: sparse.csr_array, projection: Projection) -> Floats:
    """Return variants x 2: the upper and lower tails. Each row of `doses` has a carrier and something to test."""
    carriers = group_carriers(null, doses)
    offsets = carriers.carrier_offsets
    counts = np.diff(offsets)
    unit = np.minimum.reduceat(carriers.dose, offsets[:-1])
    copies = carriers.dose / np.repeat(unit, counts)
    whole = np.logical_and.reduceat((copies == 1) | (copies == 2), offsets[:-1])
    # Weighted burdens are on no lattice. A continuity correction of half their mean dose errs on the safe side.
    unit = np.where(whole, unit, ragged.sums(offsets, carriers.dose) / counts)
    unexplained = projection.adjusted > (1 - NEGLIGIBLE_SHARE) * projection.within_strata
    convolved = whole & (counts <= np.where(unexplained, MAX_CONVOLVED, FEW_CARRIERS))

    tails = np.empty((len(counts), 2))
    observed = ragged.sums(offsets, copies * null.outcome[carriers.person]).astype(np.int64)
    _convolve(case_strata(null), carriers._replace(dose=copies), convolved, observed, tails)
    rest = np.flatnonzero(~convolved)
    if len(rest):
        loadings = projection.covariate_loadings[rest]
        tails[rest] = _saddlepoint_tails(null, doses[rest], loadings, projection.adjusted[rest], unit[rest])
    return tails


@jit
def _convolve(strata: CaseStrata, carriers: GroupedCarriers, chosen: Flags, observed: Ints, tails: Floats) -> None:
    """Fill in the chosen rows' tails, from the distribution of the cases' number of copies. Each dose is 1 or 2."""
    total = np.empty(2 * MAX_CONVOLVED + 1)
    part = np.empty(2 * MAX_CONVOLVED + 1)
    positions = np.empty(MAX_CONVOLVED, np.int64)
    scratch = np.empty((3, max(MAX_CONVOLVED, SMALL_STRATUM) + 1))
    for row in range(len(chosen)):
        if not chosen[row]:
            continue
        total[0] = 1.0
        highest = 0
        for group in range(carriers.row_offsets[row], carriers.row_offsets[row + 1]):
            added = _copies_in_stratum(strata, carriers, group, part, positions, scratch)
            # Going downwards, each sum needs only entries that haven't been overwritten.
            for copies in range(highest + added, -1, -1):
                chance = 0.0
                for here in range(max(copies - highest, 0), min(copies, added) + 1):
                    chance += part[here] * total[copies - here]
                total[copies] = chance
            highest += added
        tails[row, 0] = 0.0
        tails[row, 1] = 0.0
        for copies in range(highest + 1):
            tails[row, 0] += total[copies] * (copies >= observed[row])
            tails[row, 1] += total[copies] * (copies <= observed[row])


@jit(inner=True, _nrt=False)
def _copies_in_stratum(
    strata: CaseStrata,
    carriers: GroupedCarriers,
    group: int,
    distribution: Floats,
    positions: Ints,
    scratch: Floats,
) -> int:
    """Fill in the distribution of the number of copies among one group's cases, and return the most there can be."""
    start = carriers.group_offsets[group]
    count = carriers.group_offsets[group + 1] - start
    for i in range(count):
        positions[i] = strata.position[carriers.person[start + i]]
    log_pool = scratch[0]
    pool_log_chances(strata, carriers.stratum[group], positions[:count], log_pool, scratch[1])
    pool = scratch[0]  # Each chance is written over its logarithm.
    largest = -np.inf
    for cases in range(count + 1):
        largest = max(largest, log_pool[cases])
    for cases in range(count + 1):
        pool[cases] = math.exp(log_pool[cases] - largest)

    # The numbers of cases among the carriers of one copy, and of two.
    of_single = scratch[1]
    of_double = scratch[2]
    of_single[0] = 1.0
    of_double[0] = 1.0
    singles = 0
    doubles = 0
    for i in range(count):
        chance = strata.chance[positions[i]]
        if carriers.dose[start + i] == 1:
            singles += 1
            of_single[singles] = 0.0
            add_person(of_single, singles, chance)
        else:
            doubles += 1
            of_double[doubles] = 0.0
            add_person(of_double, doubles, chance)

    most = singles + 2 * doubles
    for copies in range(most + 1):
        distribution[copies] = 0.0
    mass = 0.0
    for double in range(doubles + 1):
        for single in range(singles + 1):
            chance = of_single[single] * of_double[double] * pool[single + double]
            distribution[single + 2 * double] += chance
            mass += chance
    for copies in range(most + 1):
        distribution[copies] /= mass
    return most


def _saddlepoint_tails(
    null: NullModel, doses: sparse.csr_array, loadings: Floats, adjusted: Floats, unit: Floats
) -> Floats:
    """Return the tails of the scores with the covariates projected out, in steps of `unit`.

    Projection gives everyone a dose. The carriers' terms keep their exact law. The others' small doses are taken as
    their stratum's mean, plus a normal term with the rest of the `adjusted` variance.
    """
    carriers = group_carriers(null, doses)
    offsets = carriers.carrier_offsets
    row = ragged.owners(offsets)
    group = ragged.owners(carriers.group_offsets)
    model = for_scores(null)
    variance = model.variance[carriers.person]
    stratum_variance = model.stratum_variance[carriers.stratum]

    # The fitted doses have mean 0 in each stratum, which gives the non-carriers' mean. Doses are measured from that.
    fitted = np.einsum("ij,ij->i", model.basis[carriers.person], loadings[row])
    pool_variance = stratum_variance - np.bincount(group, variance)
    has_pool = pool_variance > 1e-9 * stratum_variance
    pool_mean = np.divide(
        -np.bincount(group, variance * fitted), pool_variance, np.zeros(len(has_pool)), where=has_pool
    )
    dose = carriers.dose - fitted + pool_mean[group]
    group_variance = (
        np.bincount(group, variance * dose**2) - np.bincount(group, variance * dose) ** 2 / stratum_variance
    )
    normal_variance = np.maximum(adjusted - ragged.sums(carriers.row_offsets, group_variance), 0)

    observed = doses @ null.residual + ragged.sums(offsets, dose * null.expected[carriers.person])
    in_units = carriers._replace(dose=dose / unit[row])
    tails = np.empty((len(unit), 2))
    _solve_saddlepoints(case_strata(null), in_units, observed / unit, normal_variance / unit**2, tails)
    return tails


@jit
def _solve_saddlepoints(
    strata: CaseStrata,
    carriers: GroupedCarriers,
    observed: Floats,
    normal_variance: Floats,
    tails: Floats,
) -> None:
    """Fill in each row's tails, for the cases' total dose plus a normal term. Totals are taken to be 1 apart."""
    for row in range(len(observed)):
        terms = case_sum(strata, carriers, row)
        at_zero = cumulants(strata, terms, 0.0)
        at_point = at_zero
        point = 0.0
        for column, side in (0, 1.0), (1, -1.0):
            target = observed[row] - side / 2
            low = -np.inf
            high = np.inf
            converged = False
            variance = 0.0
            for _ in range(MAX_STEPS):
                excess = at_point.mean + point * normal_variance[row] - target
                variance = at_point.variance + normal_variance[row]
                converged = has_converged(excess, variance)
                if converged or (abs(point) > LARGEST_TILT and excess * point < 0):
                    break
                point, low, high = newton_step(point, excess, variance, low, high)
                at_point = cumulants(strata, terms, point)
            rate = point * target - (at_point.value - at_zero.value) - point**2 * normal_variance[row] / 2
            variance *= math.exp(at_point.log_information - at_zero.log_information)
            tails[row, column] = upper_tail(side * point, rate, variance, 1.0, converged)

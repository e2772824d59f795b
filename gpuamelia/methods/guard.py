"""The call-rate guard.

Where one group has more missing or poor calls, a VCF can't say whether carriers were lost with them. So a p-value must
hold under two nulls:

1. Missing calls are non-carriers. Carriers fall among everyone, which is what the shared permutations draw.
2. Carriers fall among the called alone, so the better-called group has more of them.

The second null is the first, with each outcome's chance multiplied by exp(A), where A is the sum over the gene's
carriers of slope x residual. Take A as normal, with mean 0 and SD s under the first null. Under the second it then has
the mean s^2, so a tail beyond the observed z = A / s is Q(z - s) / Q(z) times as likely, Q being the normal upper tail.
That `ratio` is close for a test that follows A, and too large for any other. So it multiplies an ordinary p, while a
small p that it would change much is worked out under the second null itself, by refinement.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_ndtr, ndtr, ndtri

from gpuamelia import ragged
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.refine.problem import Tilt

# Above this ratio, a small p is refined under the second null.
LARGE_RATIO = 4
# A variant's calls are uneven if they go with the trait by more than this many standard errors.
UNEVEN_STANDARD_ERRORS = 3


class SecondNull(NamedTuple):
    """How the null in which carriers fall among the called differs from the first, for each set."""

    ratio: Floats  # At least 1.
    shift: Floats  # s, which is how many of its SDs the second null moves A.
    tilts: dict[int, Tilt]  # By set, for those with a large ratio.

    def except_in(self, sets: Flags) -> "SecondNull":
        """Return the same, with no difference between the nulls in these sets."""
        tilts = {index: tilt for index, tilt in self.tilts.items() if not sets[index]}
        return SecondNull(np.where(sets, 1, self.ratio), np.where(sets, 0, self.shift), tilts)

    def ratio_for_bound(self, p: float) -> Floats:
        """Return the ratio for a tail that no permutation reached, of which p is only an upper bound.

        `ratio` is for the tail itself, and grows without limit as that shrinks. No event of the chance p gains more
        from the second null than a tail of A does (the lemma of Neyman and Pearson).
        """
        return np.minimum(self.ratio, np.maximum(ndtr(ndtri(p) + self.shift) / p, LARGE_RATIO))


def second_null(data: GeneData) -> SecondNull:
    """Return the second null of each set. Of its forms in `_variant_slopes`, a set takes the likeliest."""
    sets = data.sets
    ratio = np.ones(len(sets))
    shift = np.zeros(len(sets))
    tilts = {}
    for variant_slope in _variant_slopes(data):
        people = sets.people
        slope = sets.per_person((variant_slope / data.cached(_times_counted))[sets.variant_of_carrier])
        variance = data.null.variance[people.person]
        squares = sets.over_people(slope**2 * variance)
        # The labels have a fixed sum, which takes this much from the variance of any weighted sum of them.
        correction = sets.over_people(slope * variance) ** 2 / _total_variance(data)
        candidate = _tail_ratio(sets.over_people(slope * data.null.residual[people.person]), squares, correction)
        shift = np.maximum(shift, np.sqrt(np.maximum(squares - correction, 0)))
        for index in np.flatnonzero(candidate > np.maximum(ratio, LARGE_RATIO)).tolist():
            carriers = slice(people.offsets[index], people.offsets[index + 1])
            tilts[index] = Tilt(people.person[carriers].copy(), slope[carriers].copy())
        ratio = np.maximum(ratio, candidate)
    return SecondNull(ratio, shift, tilts)


def variant_ratios(data: GeneData) -> Floats:
    """Return the `ratio` of each variant on its own. It needs no list of each set's people, so it is quicker."""
    sets = data.sets
    ratio = np.ones(len(sets.variants))
    for slope in _variant_slopes(data):
        variance = sets.per_variant(data.null.variance[sets.carriers["person"]])
        carrier_share = data.cached(_carrier_shares)
        slope = slope / np.maximum(1 - carrier_share, 0.01)
        total = slope * sets.per_variant(data.null.residual[sets.carriers["person"]])
        squares = slope**2 * variance
        ratio = np.maximum(ratio, _tail_ratio(total, squares, squares * carrier_share))
    return ratio


def uneven_sets(data: GeneData) -> Flags:
    """Return whether each set has a variant whose call rate or quality plainly goes with the trait."""
    variants = data.sets.variants
    if data.inference.null == "literal":
        return np.zeros(len(data.sets), bool)
    total_variance = _total_variance(data)

    def goes_with_trait(residual_sum: Floats, variance_sum: Floats, squares_sum: Floats) -> Flags:
        # The floor keeps rounding from making calls of one quality look uneven.
        variance = np.maximum(squares_sum - variance_sum**2 / total_variance, 1e-12 * total_variance)
        return residual_sum**2 > UNEVEN_STANDARD_ERRORS**2 * variance

    by_quality = goes_with_trait(
        variants["quality_residual"], variants["quality_variance"], variants["quality_squared_variance"]
    )
    by_calls = goes_with_trait(variants["missing_residual"], variants["missing_variance"], variants["missing_variance"])
    by_calls |= variants["slope_excess"] != 0
    by_quality |= variants["quality_slope_excess"] != 0
    return data.sets.per_set((by_quality | by_calls) & data.sets.selected) > 0


def linked_sets(data: GeneData) -> Flags:
    """Return whether each set has variants that plainly share their carriers."""
    return data.sets.per_set(data.cached(_times_counted) > 1) > 0


def _total_variance(data: GeneData) -> float:
    """Return the sum of everyone's residual variance, kept above 0."""
    return max(float(data.null.variance.sum()), 1e-300)


def _variant_slopes(data: GeneData) -> list[Floats]:
    """Return the forms of the second null: for each variant, how a carrier's log chance of being seen grows with r.

    In the first form carriers are lost with the missing calls. In the second they are lost with the poor calls too, in
    proportion to 1 - q. Both are needed, as the patchier group can have the better calls, when only it was filtered.
    Each is taken again among people who are like the variant's carriers in their strata and covariates.

    If a person's chance of being seen is proportional to 1 + d r, the sum of q r has the mean d times the sum of q v,
    where v is the variance of the residual r. That gives d. A form whose slopes are all 0 is left out.
    """
    if data.inference.null == "literal":
        return []
    variants = data.sets.variants
    total_variance = _total_variance(data)
    called_variance = total_variance - variants["missing_variance"]
    forms = [(-variants["missing_residual"], called_variance)]
    if data.filters.quality == "genotype":
        forms.append((variants["quality_residual"], variants["quality_variance"]))
    excesses = variants["slope_excess"], variants["quality_slope_excess"]
    for (residual_sum, variance_sum), excess in zip(list(forms), excesses, strict=False):
        if excess.any():
            forms.append((residual_sum + excess * variance_sum, variance_sum))

    slopes = []
    for residual_sum, variance_sum in forms:
        beyond_rounding = residual_sum**2 > 1e-16 * total_variance
        has_slope = data.sets.selected & beyond_rounding & (variance_sum > 1e-12 * total_variance)
        if has_slope.any():
            slope = np.divide(residual_sum, variance_sum, out=np.zeros(len(variants)), where=has_slope)
            slopes.append(_as_log_odds(data, slope) if data.null.binary else slope)
    return slopes


def _as_log_odds(data: GeneData, slope: Floats) -> Floats:
    """Return the log of a case's chance of being seen over a control's, given the slope d of that chance."""
    in_cases = np.maximum(1 + slope * (1 - data.case_share), 0.01)
    in_controls = np.maximum(1 - slope * data.case_share, 0.01)
    return np.log(in_cases / in_controls)


def _times_counted(data: GeneData) -> Floats:
    """Return how many times over a variant's carriers are shifted, if every variant's slope is added to its carriers.

    The slopes are divided by this, so that each variant's carriers are shifted by their own slope. It is the mean
    number of the set's variants that those carriers have, less the mean of people like them. For an unlinked variant
    that is 1 less the carriers' share of the people, and for one of m variants in perfect linkage it is about m.
    Linkage is believed only beyond 2 standard errors, which errs towards a stronger guard.
    """
    sets = data.sets
    selected = sets.selected[sets.variant_of_carrier]
    carriers = np.diff(sets.carrier_offsets)
    mean_of_alike = _mean_counts(data, sets.variant_offsets)
    mean_of_carriers = sets.per_variant(sets.per_person(selected)[sets.people.of_carrier]) / carriers
    linked = mean_of_carriers - mean_of_alike - 2 * np.sqrt(np.maximum(mean_of_alike, 0.25) / carriers)
    return np.maximum(linked, np.maximum(1 - data.cached(_carrier_shares), 0.01))


def _carrier_shares(data: GeneData) -> Floats:
    """Return the share of people who carry each variant, among those who are like its carriers."""
    return _mean_counts(data, np.arange(len(data.sets.variants) + 1))


def _mean_counts(data: GeneData, offsets: Ints) -> Floats:
    """Return, for each variant, how many variants of its run people like its carriers have. Runs start at `offsets`.

    That is the mean of everyone, or what the strata and covariates predict from the other people if that is more.
    Variants that are private to one ancestry are commoner there, and share carriers without being linked.
    """
    sets = data.sets
    null = data.null
    run = ragged.owners(offsets)
    person = sets.carriers["person"]
    variance = null.variance[person]
    selected = sets.selected[sets.variant_of_carrier]
    of_everyone = ragged.sums(offsets, sets.per_variant(variance * selected))[run] / _total_variance(data)
    if null.coefficients == 1:
        return of_everyone

    stratum = null.strata[person]
    group = np.unique(run[sets.variant_of_carrier] * len(null.stratum_variance) + stratum, return_inverse=True)[1]
    of_others = np.bincount(group, variance * selected)[group] - variance * selected
    by_strata = sets.per_variant(variance * of_others / np.maximum(null.stratum_variance[stratum], 1e-300))

    shape = len(sets.variants), len(null.people)
    loadings = null.loadings(csr_array((np.ones(len(person)), person.copy(), sets.carrier_offsets), shape))
    run_loadings = np.add.reduceat(loadings * sets.selected[:, None], offsets[:-1])
    from_themselves = sets.per_variant(variance * selected * null.leverage[person])
    by_covariates = (loadings * run_loadings[run]).sum(1) - from_themselves
    return np.maximum(of_everyone, (by_strata + by_covariates) / np.maximum(sets.per_variant(variance), 1e-300))


def _tail_ratio(total: Floats, squares: Floats, correction: Floats) -> Floats:
    """Return Q(z - s) / Q(z), for the observed sum A and the variance `squares` - `correction`."""
    can_vary = squares - correction > 1e-9 * squares
    sd = np.sqrt(np.where(can_vary, squares - correction, 1))
    z = total / sd
    log_ratio = np.where(can_vary, log_ndtr(sd - z) - log_ndtr(-z), 0)
    return np.exp(np.clip(log_ratio, 0, 700))

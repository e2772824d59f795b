"""Simulates genotype calling: quality scores, and the wrong calls that they stand for."""

import numpy as np
from numpy.random import Generator

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.codes import MISSING, phred_to_quality
from gpuamelia.simulate.genes import PHREDS, QUALITY_OF_GRADE, Codes, SimulatedGene, frequencies

QUANTILES = 1024  # A distribution of scores is given by this many evenly spaced quantiles.
WELL_CALLED = 10  # Q10 is a quality of 0.9.


def two_humps(poor_share: float) -> Floats:
    """Return quantiles of Phred scores with two modes.

    A `poor_share` has a quality under 0.1, half as many have 0.1 to 0.9, and the rest have Q10 to Q60.
    """
    probabilities = (np.arange(QUANTILES) + 0.5) / QUANTILES
    share_under_q10 = 1.5 * poor_share
    low_qualities = np.interp(probabilities, [0, poor_share, share_under_q10], [0, 0.1, 0.9])
    low_scores = -10 * np.log10(1 - low_qualities)
    high_scores = np.interp(probabilities, [share_under_q10, 1], [WELL_CALLED, 60])
    return np.where(probabilities < share_under_q10, low_scores, high_scores)


def called(
    rng: Generator, gene: SimulatedGene, quantiles: Floats, *, per_site: bool, spared: Ints | None = None
) -> SimulatedGene:
    """Return the gene after genotype calling. Variants that are `spared` draw only scores of Q10 and above.

    A call of quality q is kept with probability q. Otherwise it is drawn afresh at the variant's frequency,
    so a poor call says nothing about its person, and a poor site nothing about the trait.
    """
    variants, people = gene.codes.shape
    drawn = rng.integers(QUANTILES, size=(variants, 1 if per_site else people), dtype=np.uint16)
    if spared is not None:
        first_well_called = int(np.searchsorted(quantiles, WELL_CALLED))
        drawn[spared] = rng.integers(first_well_called, QUANTILES, size=drawn[spared].shape, dtype=np.uint16)
    if per_site:
        site_phred = quantiles.round(2)[drawn[:, 0]]
        site_quality = phred_to_quality(site_phred).astype(np.float32)
        codes = _with_wrong_calls(rng, gene.codes, site_quality[:, None])
        return SimulatedGene(codes, gene.effect, site_phred=site_phred)
    # A score is rounded down to one of PHREDS, but never to 0, which a scan reads as a missing call.
    grade_of_quantile = np.searchsorted(PHREDS, quantiles, "right").clip(2) - 1
    call_grade = grade_of_quantile.astype(np.uint8).take(drawn)
    codes = _with_wrong_calls(rng, gene.codes, QUALITY_OF_GRADE.astype(np.float32).take(call_grade))
    return SimulatedGene(codes, gene.effect, call_grade=call_grade)


def _with_wrong_calls(rng: Generator, truth: Codes, quality: np.ndarray) -> Codes:
    """Return the calls with each drawn afresh, in Hardy-Weinberg proportions, with probability 1 - quality."""
    is_redrawn = (rng.random(truth.shape, np.float32) >= quality) & (truth != MISSING)
    redrawn = np.flatnonzero(is_redrawn)
    maf = frequencies(truth).astype(np.float32)[redrawn // truth.shape[1]]
    uniform = rng.random(len(redrawn), np.float32)
    is_carrier = uniform < maf * (2 - maf)
    is_homozygote = uniform < maf * maf
    codes = truth.copy()
    codes.ravel()[redrawn] = is_carrier.astype(np.uint8) + is_homozygote
    return codes

"""Qualities, and the wrong calls that they stand for."""

import numpy as np
from numpy.random import Generator

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.codes import MISSING, phred_to_quality
from gpuamelia.simulate.genes import PHREDS, Codes, Gene, frequencies

QUANTILES = 1024
WELL_CALLED = 10  # Q10 is a quality of 0.9
_CHANCE_RIGHT = phred_to_quality(PHREDS).astype(np.float32)


def two_humps(poor: float) -> Floats:
    """Quantiles of Phred scores. A share `poor` has a quality under 0.1, and half as many have 0.1 to 0.9."""
    place = (np.arange(QUANTILES) + 0.5) / QUANTILES
    low = -10 * np.log10(1 - np.interp(place, [0, poor, 1.5 * poor], [0, 0.1, 0.9]))
    return np.where(place < 1.5 * poor, low, np.interp(place, [1.5 * poor, 1], [WELL_CALLED, 60]))


def called(rng: Generator, gene: Gene, quantiles: Floats, *, per_site: bool, spared: Ints | None = None) -> Gene:
    """The gene after genotype calling. Variants that are `spared` draw only scores of Q10 and above.

    A call of quality q is kept with probability q. Otherwise it is drawn afresh at the variant's frequency,
    so a poor call says nothing about its person, and a poor site nothing about the trait.
    """
    variants, people = gene.codes.shape
    places = rng.integers(QUANTILES, size=(variants, 1 if per_site else people), dtype=np.uint16)
    if spared is not None:
        lowest = int(np.searchsorted(quantiles, WELL_CALLED))
        places[spared] = rng.integers(lowest, QUANTILES, size=places[spared].shape, dtype=np.uint16)
    if per_site:
        site_phred = quantiles.round(2)[places[:, 0]]
        codes = _miscalled(rng, gene.codes, phred_to_quality(site_phred).astype(np.float32)[:, None])
        return Gene(codes, gene.effect, site_phred=site_phred)
    grades = np.searchsorted(PHREDS, quantiles, "right").clip(2) - 1
    call_grade = grades.astype(np.uint8).take(places)
    return Gene(_miscalled(rng, gene.codes, _CHANCE_RIGHT.take(call_grade)), gene.effect, call_grade=call_grade)


def _miscalled(rng: Generator, truth: Codes, chance_right: np.ndarray) -> Codes:
    redrawn = np.flatnonzero((rng.random(truth.shape, np.float32) >= chance_right) & (truth != MISSING))
    maf = frequencies(truth).astype(np.float32)[redrawn // truth.shape[1]]
    draw, codes = rng.random(len(redrawn), np.float32), truth.copy()
    codes.ravel()[redrawn] = (draw < maf * (2 - maf)).astype(np.uint8) + (draw < maf * maf)
    return codes

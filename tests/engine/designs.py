"""Every test's reductions on one awkward cohort, under the options that change the programs."""

from functools import cache

import numpy as np

from gpuamelia.analysis.arrays import ArrayScanner
from gpuamelia.engine.numpy_backend import NumpyBackend
from gpuamelia.model.codes import MISSING
from gpuamelia.model.people import Trait
from gpuamelia.options import FilterOptions, InferenceOptions

PEOPLE = 150
# Whether the trait is binary, the filter options, and the inference options.
DESIGNS = {
    "binary": (True, {"quality": "genotype"}, {}),
    "quantitative": (False, {"quality": "genotype"}, {}),
    "site quality, reselected": (True, {"quality": "site", "maf_from": "cases"}, {}),
    "literal": (True, {"quality": "genotype"}, {"null": "literal"}),
}


def scanner_and_genes(design, backend):
    """Return an ArrayScanner, and the arguments that give it five genes of 1 to 40 variants."""
    binary, filters, inference = DESIGNS[design]
    rng = np.random.default_rng(5)
    covariate = rng.normal(size=(PEOPLE, 1))
    values = covariate[:, 0] + rng.normal(size=PEOPLE)
    if binary:
        values = (values > 0.5) * 1.0
    strata = rng.integers(0, 2, PEOPLE)
    codes = rng.binomial(2, rng.choice([0.004, 0.01, 0.15], (60, 1)), (60, PEOPLE))
    codes[rng.random(codes.shape) < 0.02] = MISSING
    scanner = ArrayScanner(
        Trait("y", binary, np.arange(PEOPLE), values, covariate, ("x",), strata),
        PEOPLE,
        FilterOptions(maf=(0.2,), **filters),
        InferenceOptions(tests=("all",), perms=200, refine=False, **inference),
        backend,
    )
    genes = {
        "codes": codes,
        "variant_offsets": [0, 1, 2, 5, 20, 60],
        "quality": 1 - 10 ** (-rng.integers(2, 100, codes.shape) / 10),
        "site_phred": rng.uniform(2, 30, 60),
    }
    return scanner, genes


def scan(design, backend):
    scanner, genes = scanner_and_genes(design, backend)
    return scanner.scan(**genes)


@cache
def ready_to_count(design):
    """Return the design's packed reductions, their thresholds, and its permutations."""
    scanner, genes = scanner_and_genes(design, NumpyBackend())
    (plan,) = scanner.plans(**genes)
    packed = [counted.packed for counted in plan.reductions]
    thresholds = [counted.thresholds for counted in plan.reductions]
    return packed, thresholds, scanner.analysis.permutations[plan.ploidy_region]

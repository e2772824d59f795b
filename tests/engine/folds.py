"""The folds of every test, on one awkward cohort."""

from functools import cache
from unittest import mock

import numpy as np

from gpuamelia.analysis import trait_analysis as analysis
from gpuamelia.analysis.arrays import ArrayScanner
from gpuamelia.engine.numpy_backend import NumpyBackend
from gpuamelia.model.codes import MISSING
from gpuamelia.model.people import Trait
from gpuamelia.options import FilterOptions, InferenceOptions

PEOPLE = 150
DESIGNS = {
    "binary": (True, {"quality": "genotype"}, {}),
    "quantitative": (False, {"quality": "genotype"}, {}),
    "site quality, reselected": (True, {"quality": "site", "maf_from": "cases"}, {}),
    "literal": (True, {"quality": "genotype"}, {"null": "literal"}),
}


def scan(design, backend, perms=200):
    binary, filters, inference = DESIGNS[design]
    rng = np.random.default_rng(5)
    covariate = rng.normal(size=(PEOPLE, 1))
    values = covariate[:, 0] + rng.normal(size=PEOPLE)
    strata = rng.integers(0, 2, PEOPLE)
    trait = Trait("y", binary, np.arange(PEOPLE), (values > 0.5) * 1.0 if binary else values, covariate, ("x",), strata)
    codes = rng.binomial(2, rng.choice([0.004, 0.01, 0.15], (60, 1)), (60, PEOPLE))
    codes[rng.random(codes.shape) < 0.02] = MISSING
    scanner = ArrayScanner(
        trait,
        PEOPLE,
        FilterOptions(maf=(0.2,), **filters),
        InferenceOptions(tests=("all",), perms=perms, refine=False, **inference),
        backend,
    )
    quality = 1 - 10 ** (-rng.integers(2, 100, codes.shape) / 10)
    return scanner.scan(codes, [0, 1, 2, 5, 20, 60], quality=quality, site_phred=rng.uniform(2, 30, 60))


@cache
def jobs(design):
    """The design's folds, ready to count, and its permutations."""
    with mock.patch.object(analysis, "count", wraps=analysis.count) as count:
        scan(design, NumpyBackend(), perms=1)
    plan, _, permutations = count.call_args.args[:3]
    return plan.jobs, permutations

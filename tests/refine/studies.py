"""Seeded genes and nulls for the refinement tests and bench/tails.py."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from gpuamelia import ragged
from gpuamelia.engine.numba_backend import NumbaBackend
from gpuamelia.engine.numpy_backend import observed_scores, tie_thresholds
from gpuamelia.engine.packing import pack
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.reduction import GeneReduction
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.methods.definition import reduction_of
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.registry import METHODS
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.refine.driver import solve_one
from gpuamelia.refine.exact import enumeration
from gpuamelia.refine.gene_null import GeneNull
from gpuamelia.refine.linear import linear_form
from gpuamelia.refine.problem import TailProblem, Tilt
from gpuamelia.refine.splitting import Splitting
from gpuamelia.refine.tilting import tail_by_tilting
from gpuamelia.regression.null import fit_null
from gpuamelia.sets.variant_sets import CARRIER, UNCERTAIN_CALL, VARIANT, VariantSets
from tests.cohorts import trait_of


@dataclass(frozen=True)
class Question:
    """What is the chance of a score at or above the threshold?"""

    reduction: GeneReduction
    threshold: float
    scheme: PermutationScheme
    tilt: Tilt | None = None

    def refine(self, seed=0, hits=0, perms=10_000, **options):
        """Answer by whichever method refinement chooses."""
        problem = TailProblem(self.reduction, self.threshold, hits, perms, seed, tilt=self.tilt, **options)
        return solve_one(problem, self.scheme)

    @property
    def null(self):
        return GeneNull(self.reduction, self.scheme, self.tilt)

    def split(self, seed=0, rel_error=0.2):
        return Splitting(self.null, self.threshold, np.random.default_rng(seed), rel_error).finish()

    def by_tilting(self, seed=0, rel_error=0.2):
        null = self.null
        return tail_by_tilting(null, linear_form(null.gene), self.threshold, np.random.default_rng(seed), rel_error)

    def enumerated(self):
        return enumeration(self.null).p_value(self.threshold)


def plain_scheme(null):
    """The null's permutations, with the covariates' totals left free, as the exact formulas have them."""
    scheme = PermutationScheme.of(null)
    return replace(scheme, covariates=np.empty((len(scheme), 0)))


def scheme_of(values, strata=None, case_chance=None):
    """A scheme with no fitted model behind it. It is a case-control one if there are chances."""
    strata = np.zeros(len(values), int) if strata is None else strata
    binary = case_chance is not None
    size = len(values)
    expected = case_chance if binary else (np.bincount(strata, values) / np.bincount(strata))[strata]
    chance = case_chance if binary else np.zeros(size)
    return PermutationScheme(binary, values, strata, chance, expected, np.ones(size), np.empty((size, 0)))


def assert_close(estimate, p):
    assert p / 2 < estimate.p < p * 2
    assert estimate.p / 2 < estimate.low < estimate.p < estimate.high < estimate.p * 2


def null_for(values, covariates=None, strata=None):
    return fit_null(trait_of(values, covariates=covariates, strata=strata))


def random_null(rng, people, *, binary=True, covariates=0, strata=1, share=0.5):
    """A skewed measurement, or about this share of cases, which the covariates and strata affect."""
    x, stratum = rng.normal(size=(people, covariates)), rng.permutation(people) % strata
    mean = 0.8 * x.sum(1) + 1.5 * stratum / strata
    liability = mean + rng.logistic(size=people)
    values = liability > np.quantile(liability, 1 - share) if binary else mean + rng.gamma(3, size=people)
    return null_for(values, x, stratum)


def gene_for(test, doses, null, quality=None, alternative="greater", cases_maf=None):
    """One gene with complete calls, from variants x people. A signed test gives the one tail that is asked for."""
    order = np.argsort(doses.sum(1), kind="stable")
    doses, quality = doses[order], np.ones(doses.shape) if quality is None else quality[order]
    cases = null.outcome * null.binary
    groups, variants = np.column_stack([1 - cases, cases]), np.zeros(len(doses), VARIANT)
    variants["called"], variants["alleles"], variants["copies"] = groups.sum(0), 2 * groups.sum(0), doses @ groups
    variants["quality_sum"], variants["quality_squared_sum"] = quality @ groups, quality**2 @ groups
    variants["site_quality"] = variants["weight"] = 1
    variant, person = np.nonzero(doses)
    carriers = np.zeros(len(person), CARRIER)
    carriers["person"], carriers["quality"] = person, quality[variant, person]
    carriers["dose"] = carriers["copies"] = doses[variant, person]
    carriers["gene_quality_sum"], carriers["gene_called"] = quality.sum(0)[person], len(doses)
    variants["cutoff"] = cases_maf or 1
    first, no_gaps = ragged.offsets(np.count_nonzero(doses, axis=1)), np.zeros(len(doses) + 1, int)
    sets = VariantSets(np.array([0, len(doses)]), variants, first, carriers, no_gaps, np.zeros(0, UNCERTAIN_CALL))
    context = GeneData(
        sets,
        null,
        FilterOptions(quality="genotype", maf_from="cases" if cases_maf else "all"),
        InferenceOptions(alternative=alternative),
    )
    return reduction_of(context, [METHODS[test].define(context)])


def as_observed(reduction, null, scheme=None):
    scheme = plain_scheme(null) if scheme is None else scheme
    observed = observed_scores(pack(reduction, shortcuts=null.binary), scheme.observed)
    return Question(reduction, float(tie_thresholds(reduction, observed)[0, 0]), scheme)


def random_gene(rng, null, copies, effects=0.0):
    """Doses and qualities. A variant's effect is the log odds of a carrier for each unit of the trait."""
    people = len(null.people)
    chances = np.exp(np.broadcast_to(effects, len(copies))[:, None] * np.tile(null.outcome, 2))
    keys = rng.exponential(size=chances.shape) / chances
    doses = [np.bincount(np.argsort(own)[:n] % people, minlength=people) for own, n in zip(keys, copies, strict=True)]
    return np.array(doses), expit(rng.normal(5, 2.5, (len(copies), people))).clip(0.3)


def spectrum(rng, variants, copies):
    """Numbers of copies as in an exome: many singletons, and a few variants that hold most of the total."""
    common = np.exp(rng.uniform(0, 2.5, max(1, variants // 6)))
    rare = np.minimum(rng.zipf(2.1, variants - len(common)), 12)
    return np.append(rare, np.ceil(common / common.sum() * max(copies - rare.sum(), 1))).astype(int)


def brute_force(reduction, null, perms, rank, scheme=None):
    """The question whose threshold is the score of this rank among the engine's permutations, and its hits."""
    scheme = plain_scheme(null) if scheme is None else scheme
    backend = NumbaBackend()
    backend.kept_bytes = 0
    scores = backend.scores([pack(reduction, shortcuts=null.binary)], Permutations(scheme, 5), perms)[0].ravel()
    threshold = float(tie_thresholds(reduction, np.partition(scores, -rank)[None, -rank, None])[0, 0])
    return Question(reduction, threshold, scheme), int((scores >= threshold).sum())

"""Studies with two difficulties at once, each against an exact or independent answer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom, hypergeom, norm

from gpuamelia.model.codes import HET, MISSING
from gpuamelia.regression.null import fit_null
from tests.analysis.test_known_answers import one_variant, scan
from tests.cohorts import Genes, case_control, trait_of

PEOPLE = 2000
MINORITY = np.arange(PEOPLE) < 200


def one_variant_genes(carriers):
    codes = np.zeros((len(carriers), PEOPLE), np.uint8)
    for row, people in zip(codes, carriers, strict=True):
        row[people] = HET
    return Genes(codes, np.arange(len(codes) + 1))


def ancestry_and_noise(rng):
    return np.column_stack([MINORITY + 0.05 * rng.normal(size=PEOPLE), rng.normal(size=(PEOPLE, 3))])


def test_a_dozen_zeros_in_one_ancestry_are_nothing_unusual():
    values = np.zeros(PEOPLE)
    values[170:290] = 2
    found = scan(
        trait_of(values, covariates=MINORITY), one_variant_genes([np.arange(12)]), ("vt", "collapsing", "acatv")
    )
    for test, findings in found.items():
        assert findings["p"][0] == pytest.approx(2 * hypergeom.pmf(0, 200, 30, 12), rel=0.15), test


@pytest.mark.parametrize("shape", ["mostly zeros", "half zeros", "a ceiling", "heavy skew", "skew"])
def test_genes_of_one_ancestry_keep_their_level_when_the_trait_has_a_floor(shape):
    rng = np.random.default_rng(0)
    chance = rng.random(PEOPLE)
    values = {
        "mostly zeros": (chance < np.where(MINORITY, 0.15, 0.05)) * rng.integers(1, 4, PEOPLE),
        "half zeros": (chance < np.where(MINORITY, 0.6, 0.4)) * rng.exponential(size=PEOPLE),
        "a ceiling": 30 - rng.poisson(np.where(MINORITY, 0.5, 0.2)),
        "heavy skew": np.exp(1.5 * norm.ppf(chance)) * (1 + MINORITY),
        "skew": np.exp(norm.ppf(chance)) + 0.5 * MINORITY,
    }[shape]
    genes = one_variant_genes([rng.choice(200, 12, replace=False) for _ in range(1000)])
    found = scan(trait_of(values, covariates=ancestry_and_noise(rng)), genes, ("vt", "collapsing"), perms=1000)
    for findings in found.values():
        for level in 0.05, 0.005:
            assert (findings["p"] <= level).sum() <= binom.isf(0.001, len(genes), level)


def test_such_a_trait_still_shows_a_true_effect():
    rng = np.random.default_rng(1)
    covariates = ancestry_and_noise(rng)
    values = np.maximum(rng.normal(size=PEOPLE) + 0.3 * covariates.sum(1), 0)
    carriers = rng.choice(PEOPLE, 40, replace=False)
    values[carriers] += 1
    found = scan(trait_of(values, covariates=covariates), one_variant_genes([carriers]), ("collapsing",))["collapsing"]
    design = np.column_stack([np.isin(np.arange(PEOPLE), carriers), np.ones(PEOPLE), covariates])
    assert found["beta"][0] == pytest.approx(np.linalg.lstsq(design, values)[0][0], abs=0.05)
    assert found["p"][0] < 1e-10


def test_ordinary_traits_keep_their_covariates():
    rng = np.random.default_rng(2)
    covariates = ancestry_and_noise(rng)
    noise = rng.normal(size=PEOPLE)
    for values in noise, np.exp(noise / 2), np.append(noise[1:], 8), np.rint(3 * noise):
        assert not fit_null(trait_of(values + MINORITY, covariates=covariates)).score_strata


def test_least_squares_gives_way_where_a_few_skewed_values_are_added():
    values = np.exp(norm.ppf((np.arange(PEOPLE) + 0.5) / PEOPLE))
    genes = one_variant_genes([[PEOPLE - 45], np.arange(3)])
    found = scan(trait_of(values), genes, ("collapsing",))["collapsing"]
    assert found["p"] == pytest.approx([2 * 45 / PEOPLE, 2 * hypergeom.pmf(3, PEOPLE, 3, 3)], rel=0.3)
    assert found["p_asymptotic"][0] < 0.01 and found["p_asymptotic"][1] > 0.1


@pytest.mark.parametrize("given_as", ["strata", "covariates"])
def test_patchy_controls_in_the_carriers_own_ancestry_are_guarded_against(given_as):
    """A fifth of the people have all the carriers, and 30% of their controls have no call."""
    ancestry = np.arange(20_000) % 10_000 < 2000
    trait = trait_of(np.arange(20_000) < 10_000, **{given_as: ancestry})
    for in_cases, in_controls in (200, 140), (230, 110):
        genes = one_variant(10_000, 10_000, in_cases, in_controls)
        genes.codes[0, 11_400:12_000] = MISSING
        among_called = 2 * hypergeom.sf(in_cases - 1, 3400, 2000, 340)
        for test, findings in scan(trait, genes, ("kbat", "vt", "acatv", "collapsing")).items():
            assert findings["p_unguarded"][0] < among_called / 100, test
            assert min(among_called / 2, 0.4) < findings["p"][0] < 3 * among_called, test


@pytest.mark.parametrize("given_as", ["strata", "covariates"])
def test_so_are_poor_calls_there(given_as):
    """Those controls' calls miss 30% of their carriers, as their quality says."""
    ancestry = np.arange(20_000) % 10_000 < 2000
    trait = trait_of(np.arange(20_000) < 10_000, **{given_as: ancestry})
    genes = one_variant(10_000, 10_000, 230, 110)
    quality = np.where(ancestry & (trait.values == 0), 0.7, 1)[None]
    among_seen = 2 * hypergeom.sf(229, 3400, 2000, 340)
    found = scan(trait, replace(genes, quality=quality), ("amelia", "vt", "ariel"), quality="genotype")
    for test, findings in found.items():
        assert among_seen / 3 < findings["p"][0] < 3 * among_seen, test


def test_carriers_who_are_all_at_the_floor_get_the_chance_of_that():
    values = 2.0 * (np.arange(PEOPLE) >= 1880)
    found = scan(trait_of(values), one_variant_genes([np.arange(150)]), ("acatv",))["acatv"]
    assert 0.5 < found["p"][0] / (2 * hypergeom.pmf(0, PEOPLE, 120, 150)) < 2


@pytest.mark.parametrize("test", ["kbac", "wod5"])
def test_missing_calls_that_split_a_haplotype_are_no_signal(test):
    rng = np.random.default_rng(3)
    values = rng.normal(size=PEOPLE)
    codes = np.repeat(rng.random((100, PEOPLE)) < 0.08, 6, axis=0).astype(np.uint8)
    codes[(rng.random(codes.shape) < 0.12) & (values > 0)] = MISSING
    trait = trait_of(values > 0 if test == "kbac" else values)
    found = scan(trait, Genes(codes, 6 * np.arange(101)), (test,), perms=200, refine=False)[test]
    assert (found["p"] <= 0.05).sum() <= binom.isf(0.001, 100, 0.05) < (found["p_unguarded"] <= 0.05).sum()


def test_without_refinement_the_guard_leaves_a_strong_signal_its_coarse_p():
    genes = one_variant(10_000, 10_000, 600, 360, missing_controls=1000)
    found = scan(case_control(10_000, 10_000), genes, ("kbat", "collapsing", "vt"), refine=False, perms=999)
    assert [findings["p"][0] for findings in found.values()] == pytest.approx([0.001, 0.002, 0.002])


def test_a_test_that_cant_be_refined_gets_the_second_nulls_chance_of_the_last_permutations_tail():
    genes = one_variant(2000, 2000, 200, 60, missing_controls=200)
    found = scan(case_control(2000, 2000), genes, ("wss",), perms=999, alternative="greater")["wss"]
    # Between the two counts of case carriers whose tails under the first null lie either side of 1 / 1000.
    reached = hypergeom.isf(0.001, 4000, 2000, 260)
    assert hypergeom.sf(reached + 1, 3800, 2000, 260) < found["p"][0] < hypergeom.sf(reached - 2, 3800, 2000, 260)

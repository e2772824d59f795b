from dataclasses import replace

import numpy as np
import pytest

from tests.cohorts import Genes, Scanner, awkward_genes, awkward_trait, trait_of
from tests.literal.scan import omnibus_p
from tests.methods.compare import Comparison

PEOPLE = 160
ALL = {"tests": ("all",), "maf": (0.1,)}


def study(seed, sizes=(1, 3, 10), **design):
    rng = np.random.default_rng(seed)
    return awkward_trait(rng, PEOPLE, **design), awkward_genes(rng, PEOPLE, sizes, most=0.12)


@pytest.mark.parametrize("covariates, strata", [(0, 1), (2, 1), (0, 3), (1, 2)])
@pytest.mark.parametrize("binary", [True, False])
def test_every_test_equals_its_literal_form(binary, covariates, strata):
    Comparison(*study(covariates + strata, binary=binary, covariates=covariates, strata=strata), **ALL).check()


@pytest.mark.parametrize("binary", [True, False])
def test_so_do_the_compiled_ones(binary):
    Comparison(*study(10, sizes=(1, 3, 25), binary=binary, covariates=1), device="cpu", **ALL).check()


@pytest.mark.parametrize("alternative", ["greater", "less"])
@pytest.mark.parametrize("binary", [True, False])
def test_one_sided_forms(binary, alternative):
    Comparison(*study(11, binary=binary, strata=2), alternative=alternative, **ALL).check()


@pytest.mark.parametrize("binary", [True, False])
def test_weights_multiply_the_doses(binary):
    trait, genes = study(12, sizes=(3, 12), binary=binary)
    weights = np.random.default_rng(0).choice([0, 0.02, 0.7, 1, 35], len(genes.codes))
    Comparison(trait, replace(genes, weights=weights), **ALL).check()


@pytest.mark.parametrize("binary", [True, False])
def test_a_gene_whose_weights_are_all_zero_shows_nothing(binary):
    trait, genes = study(13, sizes=(6,), binary=binary)
    tests = ("t5", "we", "vt", "skat", "skato", "omnibus")
    found = Scanner(trait, tests=tests, device="numpy", perms=40)(replace(genes, weights=np.zeros(6)))
    for test in tests:
        assert found[test]["p"][0] == 1 and np.isfinite(found[test]["statistic"][0]), test


def test_site_quality_weighs_ariel_alone():
    Comparison(*study(14), quality="site", **ALL).check("ariel-perm", "collapsing-perm", "t5")


@pytest.mark.parametrize("covariates", [0, 1])
@pytest.mark.parametrize("maf_from", ["cases", "controls"])
def test_variants_are_chosen_again_in_every_permutation(maf_from, covariates):
    both = Comparison(*study(15, sizes=(2, 5, 12), covariates=covariates), tests=("all",), maf_from=maf_from)
    both.check()
    assert len({len(both.genes[2].chosen("t5", moved)) for moved in both.labellings}) > 1


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
@pytest.mark.parametrize("binary", [True, False])
def test_single_is_the_best_variant_times_their_number(binary, alternative):
    trait, genes = study(16, sizes=(1, 2, 2, 3, 3, 5), binary=binary, covariates=1)
    both = Comparison(trait, genes, tests=("single",), maf=(0.1,), alternative=alternative, perms=100)
    for gene, row in both.tested("single"):
        each = [gene.variant_p(variant, both.labellings) for variant in gene.chosen("single")]
        assert row["p_unguarded"] == pytest.approx(min(min(each) * len(each), 1))
    assert (both.found["single"]["p"] < 1).sum() > 2


def test_single_names_its_variant():
    codes = np.zeros((3, 100), np.uint8)
    codes[0, 48:52] = codes[1, :8] = codes[2, 45:54] = 1
    found = Scanner(trait_of(np.arange(100) < 50), tests=("single",), device="numpy")(Genes(codes, np.array([0, 3])))
    assert found["single"]["note"][0] == "the best variant is 2"


@pytest.mark.parametrize("binary, options", [(True, {}), (False, {}), (True, {"maf_from": "cases"})])
def test_omnibus_is_the_harmonic_mean_of_every_other_test(binary, options):
    trait, genes = study(17, sizes=(1, 1, 2, 4, 8), binary=binary)
    found = Scanner(trait, perms=200, device="numpy", **ALL | options)(genes)
    omnibus = found.pop("omnibus")
    for gene, p in enumerate(omnibus["p"]):
        assert p == pytest.approx(omnibus_p(findings["p"][gene] for findings in found.values()), nan_ok=True)
        if not np.isnan(p):
            best = found[omnibus["best_test"][gene]]
            assert best["p"][gene] == omnibus["best_p"][gene] == np.nanmin([one["p"][gene] for one in found.values()])
            assert omnibus["case_carriers"][gene] == best["case_carriers"][gene]


def test_omnibus_ranges_over_the_masks_too():
    trait, genes = study(19, sizes=(1, 4, 2, 9, 1))
    tests, cutoffs = ("kbat", "t5", "ariel"), (0.008, 0.1)
    options = {"perms": 40, "device": "numpy"}
    masks = [Scanner(trait, tests=tests, maf=(cutoff,), **options)(genes) for cutoff in cutoffs]
    found = Scanner(trait, tests=(*tests, "omnibus"), maf=cutoffs, **options)(genes)["omnibus"]
    for gene, p in enumerate(found["p"]):
        assert p == pytest.approx(omnibus_p(mask[test]["p"][gene] for mask in masks for test in tests), nan_ok=True)


@pytest.mark.parametrize("by", ["covariates", "strata"])
def test_an_effect_that_opposes_the_confounding_is_found(by):
    """Carriers come from a population with few cases, and their risk brings them just up to the cohort's average."""
    rng, people = np.random.default_rng(18), 1200
    population = np.arange(people) % 2
    codes = ((rng.random((4, people)) < 0.045) & (population == 0)).astype(np.uint8)
    risk = np.where(codes.any(0), 0.5, np.where(population, 0.8, 0.15))
    status, genes = rng.random(people) < risk, Genes(codes, np.array([0, 4]))
    options = {"tests": ("all",), "quality": "none", "perms": 999, "device": "numpy"}
    plain, adjusted = (Scanner(trait_of(status, **given), **options)(genes) for given in ({}, {by: population}))
    for test in adjusted.keys() - {"t1"}:
        assert plain[test]["p"][0] > 0.05 and adjusted[test]["p"][0] < 0.02, test

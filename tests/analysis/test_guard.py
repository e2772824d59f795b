from dataclasses import replace

import numpy as np
import pytest

from gpuamelia.methods.registry import METHODS, in_omnibus
from tests.cohorts import NullGenes, OneVariant, Scanner, case_control, trait_of
from tests.literal import guard
from tests.methods.compare import Comparison

MULTIPLIED = [test for test in METHODS if in_omnibus(test) and not METHODS[test].needs_quality_sums]


def patchy(trait, genes=25, seed=0):
    """Genes whose calls are poor in the people with high values."""
    drawn = NullGenes(np.random.default_rng(seed), trait.values > trait.values.mean()).draw(genes, common=0.6)
    return replace(drawn, site_phred=np.full(len(drawn.codes), np.nan))


@pytest.mark.parametrize(
    "trait, options",
    [
        (case_control(400, 400), {}),
        (case_control(400, 400), {"quality": "none"}),
        (case_control(400, 400), {"alternative": "less"}),
        (case_control(740, 60), {}),
        (trait_of(np.random.default_rng(0).normal(size=800)), {}),
    ],
)
def test_p_is_multiplied_by_the_likelihood_ratio(trait, options):
    both, factors = Comparison(trait, patchy(trait), tests=("all",), perms=200, **options), []
    for test in both.found.keys() & MULTIPLIED:
        for gene, row in both.tested(test):
            factors.append(guard.factor(gene.chosen(test), both.model, "alternative" not in options))
            assert row["p"] == pytest.approx(min(row["p_unguarded"] * factors[-1], 1), rel=1e-9), test
            assert row["p_low"] <= row["p"] <= row["p_high"]
            assert ("guard" in row["note"]) == (row["p"] > 2 * row["p_unguarded"])
    assert min(factors) < 1.1 and max(factors) > 1.5


def test_the_ratio_of_densities_is_enough_for_equal_groups_and_few_carriers():
    outcomes = OneVariant(1000, 1000, 40, missing=(0.1, 0), quality=(0.97, 1), least=1e-4)
    genes = replace(outcomes.genes, site_phred=np.full(len(outcomes.genes), np.nan))
    both = Comparison(case_control(1000, 1000), genes, tests=("kbat",))
    for gene, row in both.tested("kbat"):
        ratio = max(guard.density_ratio(gene.variants, both.model), 1)
        assert row["p"] == pytest.approx(min(row["p_unguarded"] * ratio, 1), rel=1e-9)


def test_the_permutation_forms_survive_the_plain_count():
    trait, changed = case_control(400, 400), set()
    both = Comparison(trait, patchy(trait, 60), tests=("ariel-perm", "collapsing-perm"), perms=60)
    for test in both.found:
        for gene, row in both.tested(test):
            variants, p = gene.chosen(test), row["p_unguarded"]
            if guard.touches(variants, both.model):
                opposed = gene.statistic("count")(both.model.y) * row["statistic"] < -1e-12
                check = min(gene.p("count", both.labellings) * guard.factor(variants, both.model), 1)
                changed.add("opposed" if opposed else "weaker" if check > p else "neither")
                p = 1 if opposed else max(p, check)
            assert row["p"] == pytest.approx(p, rel=1e-9)
    assert changed == {"opposed", "weaker", "neither"}


def test_omnibus_is_guarded_as_its_best_member_is():
    trait = case_control(400, 400)
    found = Scanner(trait, tests=("kbat", "cmc", "omnibus"), perms=200, device="numpy")(patchy(trait))
    p, unguarded = (np.fmin(found["kbat"][column], found["cmc"][column]) for column in ("p", "p_unguarded"))
    assert found["omnibus"]["p"] == pytest.approx(
        np.minimum(found["omnibus"]["p_unguarded"] * p / unguarded, 1), nan_ok=True
    )
    assert np.nanmax(p / unguarded) > 1.5


def test_even_calls_and_the_literal_null_are_untouched():
    trait, rng = case_control(400, 400), np.random.default_rng(1)
    even = NullGenes(rng, np.zeros(800, bool), pool=8).draw(20, common=0.6)
    for genes, null in (even, "held"), (patchy(trait), "literal"):
        for findings in Scanner(trait, tests=("all",), null=null, perms=40, device="numpy")(genes).values():
            np.testing.assert_array_equal(findings["p"], findings["p_unguarded"])


@pytest.mark.parametrize(
    "test, groups, carriers, missing, quality, level",
    [
        pytest.param("ariel", (10_000, 10_000), 1800, (0.13, 0), (1, 1), 0.05, id="no other variant to divide by"),
        pytest.param("cmc", (10_000, 10_000), 1800, (0.13, 0), (0.9, 1), 0.05, id="fewer lost than the slope says"),
        pytest.param("amelia", (10_000, 10_000), 1800, (0.13, 0), (1, 0.7), 0.05, id="patchier with better calls"),
        pytest.param("kbat", (40, 1960), 100, (0, 0.13), (1, 1), 2.5e-6, id="too few cases to look uneven"),
        pytest.param("cmc", (2000, 18_000), 1500, (0, 0.05), (1, 1), 2.5e-6, id="one long tail"),
    ],
)
def test_one_variant_keeps_its_level_however_many_carriers_were_lost(test, groups, carriers, missing, quality, level):
    outcomes = OneVariant(*groups, carriers, missing=missing, quality=quality, least=level / 1000)
    found = Scanner(case_control(*groups), tests=(test,), perms=1000, refine=level < 0.05)(outcomes.genes)[test]
    assert outcomes.size(found["p_unguarded"], level, 1) > 2.5 * level
    for lost in 0, 0.5, 1:
        assert outcomes.size(found["p"], level, lost) < (1.5 if test == "ariel" else 1) * level

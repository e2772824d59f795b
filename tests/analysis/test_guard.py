from dataclasses import replace

import numpy as np
import pytest

from gpuamelia.methods.registry import METHODS
from gpuamelia.model.codes import MISSING
from tests.cohorts import NullGenes, OneVariant, Scanner, case_control, trait_of
from tests.literal import guard
from tests.literal.scan import smaller_tail
from tests.methods.compare import Comparison

MULTIPLIED = [
    test for test in METHODS if METHODS[test].define and not METHODS[test].unweighted_form and test != "single"
]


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
def test_an_ordinary_p_is_multiplied_by_the_ratio_of_tails(trait, options):
    both, factors = Comparison(trait, patchy(trait), tests=("all",), perms=200, **options), []
    for test in both.found.keys() & MULTIPLIED:
        for gene, row in both.tested(test):
            factors.append(guard.ratio(gene.chosen(test), both.model))
            assert row["p"] == pytest.approx(min(row["p_unguarded"] * factors[-1], 1), rel=1e-9), test
            assert row["p_low"] <= row["p"] <= row["p_high"]
            assert ("guard" in row["note"]) == (row["p"] > 2 * row["p_unguarded"])
    assert min(factors) < 1.1 and max(factors) > 1.5


@pytest.mark.parametrize(
    "test, unweighted", [("amelia", "kbat"), ("ariel-perm", "count"), ("collapsing-perm", "count")]
)
def test_where_calls_are_uneven_a_weighted_test_survives_its_unweighted_form(test, unweighted):
    trait, changed = case_control(400, 400), set()
    genes = patchy(trait, 40)
    if test == "amelia":
        genes.quality[::2, :400] *= 0.7  # AMELIA differs little from KBAT unless carriers are poorly called too.
    both = Comparison(trait, genes, tests=(test,), perms=60)
    for gene, row in both.tested(test):
        variants, tails = gene.chosen(test), gene.tail_p(test, both.labellings)
        ratio = guard.ratio(variants, both.model)
        if guard.has_uneven_calls(variants, both.model):
            checks = gene.tail_p(unweighted, both.labellings) * ratio
            changed.add(bool(checks[tails.argmin()] > tails.min()))
            assert row["p"] == pytest.approx(smaller_tail(np.maximum(tails, checks)), rel=1e-9)
        else:
            assert row["p"] == pytest.approx(smaller_tail(tails * ratio), rel=1e-9)
    assert changed == {True, False}


def test_complete_calls_and_the_literal_null_are_untouched():
    trait = case_control(400, 400)
    genes = patchy(trait)
    complete = replace(genes, codes=genes.codes % MISSING, quality=np.full(genes.codes.shape, 0.99))
    for scanned, null in (complete, "held"), (genes, "literal"):
        for findings in Scanner(trait, tests=("all",), null=null, perms=40, device="numpy")(scanned).values():
            np.testing.assert_array_equal(findings["p"], findings["p_unguarded"])


def test_variants_in_perfect_linkage_are_guarded_as_one():
    one = OneVariant(1000, 1000, 150, missing=(0, 0.1), least=1e-3).genes
    last = one.rows()[-1]
    found = Scanner(case_control(1000, 1000), tests=("t5",), device="numpy")(one.regroup([last, np.repeat(last, 5)]))
    alone, linked = np.log(found["t5"]["p"] / found["t5"]["p_unguarded"])
    assert linked == pytest.approx(alone, rel=0.06) and alone > 1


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
        assert outcomes.size(found["p"], level, lost) < level

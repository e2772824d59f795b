import numpy as np
import pytest

from gpuamelia.errors import OptionError
from gpuamelia.model.codes import MISSING, phred_to_quality
from gpuamelia.simulate import asimit, ladouceur
from gpuamelia.simulate.genes import PHREDS, SimulatedGene, frequencies, population, sequenced_gene
from gpuamelia.simulate.grid import cells, read_axes
from gpuamelia.simulate.quality import called, two_humps


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def cell(design, **options):
    return cells(design, read_axes(design, options))[0]


def test_frequencies_leave_out_missing_calls():
    assert frequencies(np.array([[0, 1, 2, MISSING], [MISSING] * 4], np.uint8)).tolist() == [0.5, 0]


def test_a_population_has_the_frequencies_asked_for_in_equilibrium(rng):
    maf = np.array([0.001, 0.05, 0.3])
    codes = population(rng, maf, 20_000)
    assert frequencies(codes) == pytest.approx(maf)
    assert np.bincount(codes[2]) / 20_000 == pytest.approx([0.49, 0.42, 0.09], abs=0.01)


def test_a_region_is_the_papers_and_is_linked_within_blocks_only(rng):
    codes = asimit.region(rng, 1000)
    assert (len(codes), (frequencies(codes) < 0.05).sum()) == (180, 140)
    r2, block = np.triu(np.corrcoef(codes) ** 2, 1), np.arange(180) // 30
    assert (r2 > 0.2).sum() > 30
    assert r2[block[:, None] != block].max() < 0.02


@pytest.mark.parametrize("direction", ["one", "mixed"])
def test_causal_variants_are_rare_and_half_of_them_protect(rng, direction):
    design = cell("asimit", cases="20", quality="none", direction=direction, odds_ratio="3")
    pool = asimit.region(rng, 40)
    maf = frequencies(pool)
    for _ in range(30):
        effect = design.replicate(rng, pool, maf)[0].effect
        causal = effect != 0
        assert maf[causal].max() < 0.02
        assert 0.03 < maf[causal].sum() <= 0.05 + 1e-12
        assert np.exp(abs(effect[causal])) == pytest.approx(3)
        assert (effect < 0).sum() == (causal.sum() // 2 if direction == "mixed" else 0)


@pytest.mark.parametrize("odds_ratio", [0.25, 1, 3])
def test_sampled_people_show_the_odds_ratio(rng, odds_ratio):
    status = rng.permutation(np.repeat([1, 0], 200_000))
    codes = asimit.sample(rng, population(rng, np.array([0.05]), 10_000), np.log([odds_ratio]), status).codes[0]
    cases, controls = np.bincount(codes[status == 1]), np.bincount(codes[status == 0])
    assert cases[1] / cases[0] / (controls[1] / controls[0]) == pytest.approx(odds_ratio, rel=0.05)


@pytest.mark.parametrize("per_site", [False, True])
def test_a_call_keeps_its_truth_as_often_as_its_quality_says(rng, per_site):
    truth = population(rng, np.full(900, 0.2), 500)
    gene = called(rng, SimulatedGene(truth, np.zeros(900)), two_humps(0.3), per_site=per_site, spared=np.arange(100))
    phred = np.broadcast_to(gene.site_phred[:, None], truth.shape) if per_site else PHREDS[gene.call_grade]
    quality = phred_to_quality(phred)
    assert phred[:100].min() >= 10
    assert [(quality[100:] < 0.1).mean(), (phred[100:] >= 10).mean()] == pytest.approx([0.3, 0.55], abs=0.05)
    redrawn_right = 0.64**2 + 0.32**2 + 0.04**2
    for low, high in (0, 0.1), (0.1, 0.9), (0.9, 1):
        some = (quality >= low) & (quality < high)
        expected = (quality[some] + (1 - quality[some]) * redrawn_right).mean()
        assert (gene.codes == truth)[some].mean() == pytest.approx(expected, abs=0.01)
    assert frequencies(gene.codes).mean() == pytest.approx(0.2, abs=0.002)


def test_a_missing_call_stays_missing(rng):
    truth = np.tile(np.array([0, 1, MISSING], np.uint8), (5, 100))
    gene = called(rng, SimulatedGene(truth, np.zeros(5)), two_humps(0.6), per_site=False)
    assert ((gene.codes == MISSING) == (truth == MISSING)).all()


@pytest.mark.parametrize("variants", ladouceur.GENE_SIZES)
def test_sequenced_genes_are_mostly_singletons(rng, variants):
    copies = sequenced_gene(rng, variants, 1998).sum(axis=1)
    assert (len(copies), (copies == 1).sum()) == (variants, round(0.55 * variants))
    assert copies.min() == 1 and copies.max() < 1998


def test_carriers_get_one_alleles_effect_and_a_rare_one_first(rng):
    groups = np.array([[0, 0, 0, 0], [1, 0, 0, 0], [2, 1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 1], [MISSING, 0, 0, 0]])
    gene = SimulatedGene(np.repeat(groups.T, 40_000, axis=1).astype(np.uint8), np.array([-1.5, -1.5, 1.5, -0.07]))
    values = ladouceur.trait_values(rng, gene, np.array([0.01, 0.001, 0.001, 0.2])).reshape(6, -1)
    assert values.mean(axis=1) == pytest.approx([0, -1.5, -1.5, 1.5, -0.07, 0], abs=0.02)
    assert values.std(axis=1) == pytest.approx([1, 0.2, 0.2, 0.2, 1.01, 1], rel=0.015)


@pytest.mark.parametrize(
    ("options", "lowered", "raised", "common"),
    [
        ({"causal_share": "0.3"}, 12, 0, 0),
        ({"causal_share": "0.3", "direction": "mixed"}, 6, 6, 0),
        ({"scenario": "none"}, 0, 0, 0),
        ({"scenario": "all-rare"}, 40, 0, 0),
        ({"scenario": "rare-common"}, 6, 0, 4),
        ({"scenario": "mixed"}, 3, 3, 0),
    ],
)
def test_each_scenario_has_its_causal_variants(rng, options, lowered, raised, common):
    effect = cell("ladouceur", **options).effects(rng, np.repeat([0.001, 0.01, 0.1], [30, 10, 10]))
    assert [(effect[:40] < 0).sum(), (effect > 0).sum(), (effect[40:] == -0.07).sum()] == [lowered, raised, common]


def test_effects_can_grow_as_maf_falls(rng):
    effect = cell("ladouceur", scenario="by-maf", causal_share="1").effects(rng, np.array([1, 4, 16]) / 3996)
    assert effect == pytest.approx([-1.64, -0.82, -0.41])


def test_extremes_are_the_500_highest_then_the_500_lowest(rng):
    pool = sequenced_gene(rng, 100, 1998)
    design = cell("ladouceur", trait="extremes", effect="2.5", causal_share="0.3")
    gene, status = design.replicate(rng, pool, frequencies(pool))
    assert status.tolist() == [1] * 500 + [0] * 500
    assert gene.codes[gene.effect != 0, 500:].sum() == pool[gene.effect != 0].sum() > 0


def test_the_default_grids_are_the_papers():
    assert (len(cells("asimit", {})), len(cells("ladouceur", {}))) == (2 * 2 * 3 * 2 * 6, 2 * 2 * 4 * 7)
    assert len(cells("ladouceur", read_axes("ladouceur", {"scenario": "all"}))) == 112 + 2 * 5
    assert read_axes("asimit", {"odds_ratio": "2, 2.0,3", "quality": "Site"}) == {
        "odds_ratio": (2, 3),
        "quality": ("site",),
    }


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        ("price", {}, "no design 'price'"),
        ("asimit", {"effect": "1"}, "--effect isn't part of --design asimit"),
        ("asimit", {"cases": "1,000"}, "'1' isn't a whole number"),
        ("asimit", {"odds_ratio": "nan"}, "'nan' isn't a number"),
        ("asimit", {"scenario": "rare"}, "Choose from causal-q10, q10, q1"),
        ("asimit", {"scenario": "q1", "quality": "none"}, "has no qualities"),
        ("asimit", {"cases": "90000", "controls_per_case": "4"}, "at most 200,000"),
        ("ladouceur", {"causal_share": "15"}, "from 0 to 1"),
        ("ladouceur", {"scenario": "all-rare", "causal_share": "0.2"}, "sets --causal-share itself"),
    ],
)
def test_a_design_that_cannot_be_honoured_is_refused(design, options, message):
    with pytest.raises(OptionError, match=message):
        cell(design, **options)

import numpy as np
import pytest

from gpuamelia.structure import components
from gpuamelia.structure.components import find_components
from gpuamelia.structure.linkage import thin
from tests.structure.studies import common, packed, with_missing


def found_in(doses, count=None, fitted=None):
    return find_components(*thin(packed(doses)), np.arange(doses.shape[1]) if fitted is None else fitted, count)


def literal_scores(doses):
    doses = np.where(doses < 0, np.nan, doses)
    frequency = np.nanmean(doses, axis=1, keepdims=True) / 2
    standardised = np.nan_to_num((doses - 2 * frequency) / np.sqrt(frequency * (1 - frequency)))
    return np.linalg.svd(standardised, full_matrices=False)[2]


@pytest.mark.parametrize(("variants", "people", "lapack"), [(2000, 150, 1200), (600, 900, 1200), (600, 900, 0)])
def test_three_populations_give_the_two_leading_singular_vectors(variants, people, lapack, monkeypatch):
    monkeypatch.setattr(components, "_LARGEST_FOR_LAPACK", lapack)
    rng = np.random.default_rng(1)
    frequencies = rng.uniform(0.2, 0.5, (variants, 1)) + rng.normal(0, [0.02, 0.1, 0.06], (variants, 3))
    doses = rng.binomial(2, frequencies.clip(0, 1)[:, np.arange(people) % 3]).astype(np.int8)
    doses = with_missing(rng, doses, 0.03)
    scores = found_in(doses).scores
    assert scores.shape == (people, 2) and scores.std(axis=0) == pytest.approx(1, abs=1e-3)
    for found, literal in zip(scores.T, literal_scores(doses), strict=False):
        assert abs(np.corrcoef(found, literal)[0, 1]) > 0.9995


@pytest.mark.parametrize(("variants", "people"), [(3000, 25), (2000, 200), (600, 600), (550, 3000)])
def test_no_structure_gives_no_component(variants, people):
    rng = np.random.default_rng(2)
    for _ in range(3):
        doses = with_missing(rng, common(rng, variants, people), rng.uniform(0, 0.1, people))
        doses = doses[(doses > 0).mean(axis=1) >= 0.1]
        assert not len(found_in(doses).strength)


def test_weak_structure_is_found():
    rng = np.random.default_rng(3)
    ancestry = np.arange(600) % 2
    scores = found_in(common(rng, 3000, 600, ancestry=ancestry, fst=0.008)).scores
    assert scores.shape[1] == 1 and abs(np.corrcoef(scores[:, 0], ancestry)[0, 1]) > 0.8


def test_a_strong_gene_is_never_a_component():
    rng = np.random.default_rng(4)
    is_case = np.arange(800) % 2
    doses = common(rng, 1540, 800)
    doses[145:205] = rng.binomial(2, 0.15 + 0.4 * is_case, (60, 800))
    assert abs(np.corrcoef(literal_scores(doses)[0], is_case)[0, 1]) > 0.9
    assert not len(found_in(doses).strength)
    assert np.abs(np.corrcoef(found_in(doses, 3).scores.T, is_case)[-1, :3]).max() < 0.1


def test_linkage_all_over_the_genome_gives_no_component():
    rng = np.random.default_rng(5)
    doses = common(rng, 220, 1500).repeat(6, axis=0)
    doses = np.where(rng.random(doses.shape) < 0.7, doses, rng.permuted(doses, axis=1))
    assert not len(found_in(doses).strength)


def test_projected_people_are_on_the_scale_of_the_fitted():
    rng = np.random.default_rng(6)
    ancestry = np.arange(400) % 2
    scores = found_in(common(rng, 4000, 400, ancestry=ancestry, fst=0.02), fitted=np.arange(200)).scores[:, 0]
    fitted, projected = (abs(part[::2].mean() - part[1::2].mean()) for part in (scores[:200], scores[200:]))
    assert projected == pytest.approx(fitted, rel=0.08)

from itertools import combinations, product

import numpy as np
import pytest

from gpuamelia.engine.gpu import open_gpu
from gpuamelia.structure import kinship, pruning
from gpuamelia.structure.components import find_components
from gpuamelia.structure.kinship import RelatedPairs, find_relatives
from gpuamelia.structure.linkage import thin
from tests.engine.host_gpu import host_gpu
from tests.structure.studies import carrier_lists, children, common, packed, unrelated, with_missing

NO_RARE = carrier_lists(np.zeros((0, 1)))
FAMILY = {(0, 1), (2, 4), (3, 4), (2, 5), (3, 5), (4, 5), (6, 8), (7, 8), (7, 9), (9, 10), (8, 9)}


def with_family(rng, doses):
    """0 and 1 are duplicates; 4 and 5 are the children of 2 and 3; 8 and 9 are half sibs."""
    doses[:, 1] = doses[:, 0]
    doses[:, [4, 5, 8, 9]] = children(rng, doses[:, [2, 2, 7, 7]], doses[:, [3, 3, 6, 10]])
    return doses


def literal_kinship(first, second):
    both = (first >= 0) & (second >= 0)
    first, second = first[both], second[both]
    hets = (first == 1).sum(), (second == 1).sum()
    both_het = ((first == 1) & (second == 1)).sum()
    opposite = (abs(first - second) == 2).sum()
    # Equation 11 of Manichaikul et al.
    return (both_het - 2 * opposite) / (2 * min(hets)) + 1 / 2 - sum(hets) / (4 * min(hets))


def pair_set(search):
    return set(zip(search.pairs.first.tolist(), search.pairs.second.tolist(), strict=True))


def test_kinship_is_the_papers_with_missing_calls_and_two_ancestries(monkeypatch):
    monkeypatch.setattr(kinship, "_TILE", 7)
    rng = np.random.default_rng(1)
    doses = with_missing(rng, with_family(rng, common(rng, 8001, 40, ancestry=np.arange(40) >= 25)), 0.05)
    search = find_relatives(packed(doses), 1.0, NO_RARE)
    literal = {pair: literal_kinship(doses[:, pair[0]], doses[:, pair[1]]) for pair in combinations(range(40), 2)}
    assert pair_set(search) == {pair for pair, value in literal.items() if value > 0.0884} == FAMILY
    assert search.pairs.kinship == pytest.approx([literal[pair] for pair in sorted(FAMILY)], abs=1e-12)
    assert search.threshold == 0.0884 and not search.limitation


@pytest.mark.parametrize("card", [host_gpu, pytest.param(lambda: open_gpu(0), marks=pytest.mark.gpu)])
@pytest.mark.parametrize("variants", [200, 3000])
def test_a_gpu_gives_the_same_pairs_and_components(card, variants, monkeypatch):
    monkeypatch.setattr(kinship, "_GPU_TILE", 128)
    rng = np.random.default_rng(2)
    doses = with_family(rng, common(rng, variants, 300, ancestry=np.arange(300) >= 200))
    genotypes = packed(with_missing(rng, doses, 0.02))
    for on_cpu, on_gpu in zip(
        *(find_relatives(genotypes, 1, NO_RARE, gpu).pairs for gpu in (None, card())), strict=True
    ):
        assert np.array_equal(on_cpu, on_gpu) and (len(on_cpu) > 0) == (variants == 3000)
    on_cpu, on_gpu = (find_components(genotypes, 1, np.arange(11, 300), None, gpu) for gpu in (None, card()))
    assert on_cpu.scores.shape == (300, 1) and np.array_equal(on_cpu.scores, on_gpu.scores)


def test_too_few_variants_give_no_false_relatives():
    rng = np.random.default_rng(3)
    doses = with_family(rng, common(rng, 1200, 400))
    assert find_relatives(packed(doses[:400]), 1.0, NO_RARE).threshold is None
    # Here chance alone takes some pairs above 0.0884, and more among people with few calls.
    doses[:, 380:] = with_missing(rng, doses[:, 380:], 0.8)
    search = find_relatives(packed(doses), 1.0, NO_RARE)
    assert 0.12 < search.threshold < 0.177 and search.limitation
    assert FAMILY - {(8, 9)} <= pair_set(search) <= FAMILY


def test_rare_alleles_confirm_a_pair_that_could_be_chance():
    rng = np.random.default_rng(4)
    doses = unrelated(rng, np.concatenate([rng.uniform(0.1, 0.5, 1000), np.full(8000, 0.004)]), 400)
    doses[:, :20] = children(rng, doses[:, 20:30].repeat(2, axis=1), doses[:, 30:50])
    doses = np.delete(doses, np.arange(20, 50), axis=1)
    half_sibs = {(first, first + 1) for first in range(0, 20, 2)}
    above = {pair for pair in half_sibs if literal_kinship(*doses[:1000, pair].T) > 0.0884}
    assert len(pair_set(find_relatives(packed(doses[:1000]), 1.0, NO_RARE))) < len(above)
    assert pair_set(find_relatives(packed(doses[:1000]), 1.0, carrier_lists(doses[1000:]))) == above


def test_variants_in_linkage_count_for_less():
    rng = np.random.default_rng(5)
    doses = common(rng, 1100, 300)
    assert len(thin(packed(doses))[0]) == 1100 and thin(packed(doses))[1] < 1.03
    assert len(thin(packed(doses.repeat(3, axis=0)))[0]) == 1100
    # Each variant gets a neighbour with half of its calls, and so an r-squared of 1/4.
    halves = np.where(rng.random(doses.shape) < 0.5, doses, rng.permuted(doses, axis=1))
    thinned, redundancy = thin(packed(np.stack([doses, halves], axis=1).reshape(2200, 300)))
    assert len(thinned) == 2200 and redundancy == pytest.approx(1.25, abs=0.04)


def test_rare_alleles_propose_every_pair_of_a_large_study(monkeypatch):
    monkeypatch.setattr(kinship, "ALL_PAIRS_UP_TO", 100)
    monkeypatch.setattr(kinship, "ALL_PAIRS_AT_MOST", 200)
    monkeypatch.setattr(kinship, "_PEOPLE_AT_ONCE", 7)
    rng = np.random.default_rng(6)
    doses = with_family(rng, unrelated(rng, np.concatenate([rng.uniform(0.1, 0.5, 6000), np.full(4000, 0.008)]), 300))
    variants = packed(doses[:6000])
    assert pair_set(find_relatives(variants, 1.0, carrier_lists(doses[6000:]))) == FAMILY
    assert find_relatives(variants, 1.0, carrier_lists(doses[6000:6100])).threshold is None


def test_the_partners_are_those_who_share_most():
    doses = unrelated(np.random.default_rng(7), np.full(600, 0.02), 200)
    shared = (doses > 0).T.astype(int) @ (doses > 0)
    np.fill_diagonal(shared, 0)
    ((person, partner),) = kinship.RareAlleleSharing(carrier_lists(doses), 200).proposed_pairs()
    for row, counts in enumerate(shared):
        assert sorted(counts[partner[person == row]]) == sorted(counts[counts >= 2])[-32:]


def test_a_cross_is_not_pruned_to_one_person():
    rng = np.random.default_rng(8)
    parents = common(rng, 3000, 2)
    sibs = children(rng, *(parents[:, [parent] * 150] for parent in (0, 1)))
    search = find_relatives(packed(sibs), 1.0, NO_RARE)
    assert search.threshold is None and "nearly everyone" in search.limitation


def as_pairs(edges):
    first, second = np.array(edges, int).reshape(-1, 2).T
    return RelatedPairs(first, second, np.full(len(first), 0.25))


def test_pruning_keeps_the_most_cases_and_then_the_most_people():
    rng = np.random.default_rng(9)
    for _ in range(40):
        edges = [pair for pair in combinations(range(9), 2) if rng.random() < 0.25]
        is_case = rng.random(9) < 0.4
        kept = ~pruning.to_leave_out(as_pairs(edges), is_case, rng.random(9))
        allowed = [stay for stay in product((0, 1), repeat=9) if not any(stay[a] and stay[b] for a, b in edges)]
        assert tuple(kept) in allowed
        assert (is_case[kept].sum(), kept.sum()) == max((is_case @ stay, sum(stay)) for stay in allowed)


def test_the_better_called_of_a_pair_stays():
    assert pruning.to_leave_out(as_pairs([(0, 1)]), np.zeros(2, bool), np.array([0.9, 0.99])).tolist() == [True, False]


def test_a_large_family_is_pruned_greedily():
    chain = as_pairs([(person, person + 1) for person in range(1000)])
    assert np.array_equal(pruning.to_leave_out(chain, np.zeros(1001, bool), np.ones(1001)), np.arange(1001) % 2)
    is_case = np.arange(1001) % 2 == 1
    assert np.array_equal(pruning.to_leave_out(chain, is_case, np.ones(1001)), ~is_case)

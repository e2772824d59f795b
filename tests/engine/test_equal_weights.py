"""Counting the cases among carriers of equal weight gives the sums that adding each carrier would."""

from collections import Counter

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.draws import unpack
from gpuamelia.engine.equal_weights import find_groups
from gpuamelia.engine.formula import lookup
from gpuamelia.engine.numpy_backend import NumpyBackend
from gpuamelia.engine.packing import pack
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, GeneReduction, Rows, WeightedCarriers
from tests.refine.studies import scheme_of

PEOPLE = 900
# For each list, how many people have each of its weights. A group has 6 to 255, and a list's first 32 weights may.
PEOPLE_BY_WEIGHT = [[], [1], [5], [6], [7, 1, 9], [255], [256], [260, 2], [261], [600, 64, 3], [8] * 40, [1] * 50, []]


def some_lists(rng):
    weights = [rng.permutation(np.repeat(rng.uniform(-1, 2, len(sizes)), sizes)) for sizes in PEOPLE_BY_WEIGHT[1:-1]]
    person = np.concatenate([rng.permutation(PEOPLE)[: len(of_list)] for of_list in weights])
    return WeightedCarriers(ragged.offsets(list(map(sum, PEOPLE_BY_WEIGHT))), person, np.concatenate(weights))


def entries(carriers):
    return Counter(zip(ragged.owners(carriers.offsets), carriers.person, carriers.weight, strict=True))


def test_each_carrier_is_in_one_group_or_is_left():
    carriers = some_lists(np.random.default_rng(0))
    groups, others = find_groups(carriers)
    sizes = np.diff(groups.member_offsets)
    offsets = groups.member_offsets[groups.group_offsets]
    grouped = WeightedCarriers(offsets, groups.member, np.repeat(groups.group_weight, sizes))
    assert entries(grouped) + entries(others) == entries(carriers)
    assert np.diff(others.offsets).tolist() == [0, 1, 5, 0, 1, 0, 1, 7, 0, 3, 64, 50, 0]
    assert (sizes.min(), sizes.max()) == (6, 255)


STATISTIC = Statistic(
    terms=lambda row: (row.first * row.first + row.second + lookup(row.entry),),
    score=lambda gene, total, peak: total + 2 * peak,
    running=lambda row, total: 0 - total,
)


def test_scores_are_the_plain_products_on_every_backend(backend):
    rng = np.random.default_rng(1)
    size = len(PEOPLE_BY_WEIGHT)
    lists = {"first": some_lists(rng), "second": some_lists(rng).take(rng.permutation(size))}
    rows = Rows(np.arange(size + 1), lists, {"entry": np.arange(size) % 2.0}, np.array([3.0, 5]), np.ones(size, bool))
    packed = pack(GeneReduction(rows, (BoundStatistic(STATISTIC, np.ones(size)),)), shortcuts=True)
    # With nearly everyone a case, the counts reach their highest digit. The last line of words is incomplete.
    for cases in 450, 899:
        labels = 1.0 * (np.arange(PEOPLE) < cases)
        permutations = Permutations(scheme_of(labels, case_chance=np.full(PEOPLE, labels.mean())), 3)
        (scores,) = backend.scores([packed], permutations, 600)
        np.testing.assert_array_equal(backend.to_host(scores), NumpyBackend().scores([packed], permutations, 600)[0])

        draws = unpack(permutations.draw(0, 600))[:, :600]
        first, second = (np.column_stack([carriers.of(draw) for draw in draws.T]) for carriers in lists.values())
        expected = -(first**2 + second + np.resize([3, 5], size)[:, None])
        np.testing.assert_allclose(backend.to_host(scores)[:, 0], expected, rtol=1e-12, atol=1e-11)

"""Rows of one or two people score the same when they are worked out beforehand."""

from itertools import product

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.numpy_backend import NumpyReduction
from gpuamelia.engine.packing import pack
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, GeneReduction, Rows, WeightedCarriers
from gpuamelia.engine.singles import short_rows


def test_every_arrangement_of_a_few_people_in_two_lists():
    rng = np.random.default_rng(0)
    lists = [(), (0,), (2,), (0, 1), (2, 1), (1, 1), (0, 1, 2)]
    people_of_rows = list(product(lists, lists))
    carrier_sums = {}
    for name, of_rows in zip(("het", "hom"), zip(*people_of_rows, strict=True), strict=True):
        person = np.array([person for people in of_rows for person in people])
        carrier_sums[name] = WeightedCarriers(ragged.offsets(list(map(len, of_rows))), person, rng.random(len(person)))
    rows = Rows(np.arange(0, len(people_of_rows) + 1, len(lists)), carrier_sums)
    assert short_rows(rows).tolist() == [len({*het, *hom}) in (1, 2) for het, hom in people_of_rows]

    statistic = Statistic(lambda row: (1 / (1 + row.het * row.het + 3 * row.hom), row.het), lambda gene, a, b: a - b)
    packed = pack(GeneReduction(rows, (BoundStatistic(statistic, np.ones(len(lists))),)), shortcuts=True)
    for labels in map(np.array, product([0.0, 1.0], repeat=3)):
        het, hom = (carriers.of(labels) for carriers in carrier_sums.values())
        expected = (1 / (1 + het**2 + 3 * hom) - het).reshape(-1, len(lists)).sum(axis=1)
        np.testing.assert_allclose(NumpyReduction(packed, 3).scores(labels[:, None]).ravel(), expected, rtol=1e-13)

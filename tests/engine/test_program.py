import copy

import numpy as np
import pytest

from gpuamelia.engine.numpy_backend import observed_scores
from gpuamelia.engine.packing import pack
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, GeneReduction, Rows, WeightedCarriers

# Two genes: one with a row of persons 0 and 1, and one with a row of person 2 and a row of person 0.
ROWS = Rows(np.array([0, 1, 3]), {"dose": WeightedCarriers(np.array([0, 2, 3, 4]), np.array([0, 1, 2, 0]), np.ones(4))})
LABELS = np.array([1.0, 1.0, 0.0])


def terms(row):
    return (row.weight * row.dose,)


UPPER = Statistic(terms, lambda gene, total: total)
LOWER = Statistic(terms, lambda gene, total: -total)


def two_tails(upper_weight, lower_weight):
    upper = BoundStatistic(UPPER, np.ones(2), {"weight": upper_weight})
    lower = BoundStatistic(LOWER, np.ones(2), {"weight": lower_weight})
    return GeneReduction(ROWS, (upper, lower))


def test_the_two_tails_of_a_test_share_their_sum_and_constants():
    weight = np.array([1.0, 10.0, 100.0])
    reduction = two_tails(weight, weight)
    for same in reduction, reduction.take(np.array([0, 1])), copy.deepcopy(reduction):
        assert same.program.sums == 1
        assert len(same.program.row_columns) == 1
        np.testing.assert_array_equal(observed_scores(pack(same, shortcuts=True), LABELS), [[2, -2], [100, -100]])
    np.testing.assert_array_equal(observed_scores(pack(reduction.only(1), shortcuts=True), LABELS), [[-2], [-100]])


def test_statistics_with_different_constants_keep_their_own_sums():
    reduction = two_tails(np.array([1.0, 10.0, 100.0]), np.array([2.0, 20.0, 200.0]))
    np.testing.assert_array_equal(observed_scores(pack(reduction, shortcuts=True), LABELS), [[2, -4], [100, -200]])


def test_a_constant_that_was_not_given_is_named():
    reduction = GeneReduction(ROWS, (BoundStatistic(UPPER, np.ones(2)),))
    with pytest.raises(AttributeError, match=r"reads row\.weight, but its rows have only dose, dose_total"):
        pack(reduction, shortcuts=True)

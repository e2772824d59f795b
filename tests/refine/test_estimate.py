import numpy as np
from scipy.stats import binomtest

from gpuamelia.refine.estimate import from_counts
from gpuamelia.refine.problem import needs_refining


def test_interval_is_clopper_pearsons():
    hits = np.array([0, 1, 37, 999, 1000])
    p, low, high = from_counts(hits, 1000)
    np.testing.assert_array_equal(p, (hits + 1) / 1001)
    np.testing.assert_allclose(np.column_stack([low, high]), [binomtest(b, 1000).proportion_ci() for b in hits])


def test_interval_contains_p():
    for perms in 1, 2, 99, 10**4, 10**9, 10**12:
        p, low, high = from_counts(np.unique(np.clip([0, 1, 5, perms // 2, perms - 1, perms], 0, perms)), perms)
        assert ((low >= 0) & (low <= p) & (p <= high) & (high <= 1)).all()


def test_which_results_are_refined():
    assert needs_refining(np.array([0, 9, 10]), 100).tolist() == [True, True, False]
    assert needs_refining(np.array([9, 10, 48, 49, 50]), 49_999).tolist() == [True, True, True, False, False]
    assert needs_refining(np.array([99, 100]), 10**7).tolist() == [True, False]

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

from gpuamelia.regression.chisquares import log_tail

LEVELS = [1 - 1e-9, 0.9, 0.5, 0.4, 0.05, 1e-6, 1e-30, 1e-100, 1e-300]


@pytest.mark.parametrize("count", [1, 2, 3, 30, 3000])
def test_equal_weights_give_a_chi_square(count):
    for p in LEVELS:
        q = 7 * stats.chi2.isf(p, count)
        assert log_tail(q, np.full(count, 7.0), np.ones(count)) == pytest.approx(np.log(p), abs=1e-7)
        assert log_tail(q, np.array([7.0]), np.array([float(count)])) == pytest.approx(np.log(p), abs=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_paired_weights_give_a_sum_of_exponentials(seed):
    rng = np.random.default_rng(seed)
    weights = np.exp(rng.normal(size=rng.choice([2, 5, 40])) * rng.choice([0.1, 1, 5]))
    with mpmath.workdps(150):
        exact = [mpmath.mpf(w) for w in weights]
        shares = [mpmath.fprod(w / (w - other) for other in exact if other != w) for w in exact]
        for q in [
            *(2 * weights.sum() * np.array([0.01, 0.5, 0.99, 1.01, 2])),
            *(weights.max() * np.array([150, 1300])),
        ]:
            expected = mpmath.log(mpmath.fdot(shares, [mpmath.exp(-q / (2 * w)) for w in exact]))
            found = log_tail(q, np.repeat(weights, 2), np.ones(2 * len(weights)))
            assert found == pytest.approx(float(expected), abs=1e-7)


@pytest.mark.parametrize(("small", "count"), [(1e-2, 100), (1e-2, 3000.5), (1e-4, 20_000), (1e-6, 1000)])
def test_one_large_weight_among_many_small_ones(small, count):
    bulk = stats.chi2(count, scale=small)
    for excess in [1e-3, 0.3, 0.99, 1.01, 5, 130]:
        q = bulk.mean() + excess
        x = np.linspace(bulk.ppf(1e-14), min(bulk.isf(1e-14), q), 20_001)
        expected = integrate.simpson(bulk.pdf(x) * stats.chi2.sf(q - x, 1), x=x) + bulk.sf(q)
        found = log_tail(q, np.array([1, small]), np.array([1.0, count]))
        assert found == pytest.approx(np.log(expected), abs=1e-5)


def test_the_ends_and_weights_of_zero():
    weights, freedom = np.array([-1e-17, 0, 2.0]), np.ones(3)
    assert log_tail(0.0, weights, freedom) == 0
    assert log_tail(1e-30, weights, freedom) == pytest.approx(0, abs=1e-14)
    assert log_tail(6.0, weights, freedom) == pytest.approx(stats.chi2.logsf(3, 1))
    assert log_tail(1e300, weights, freedom) < -1e9

"""Functions of lanes mean the same on a GPU as in Numba, or are refused."""

import numpy as np
import pytest

from gpuamelia.engine.cuda_printer import as_cuda
from gpuamelia.engine.cuda_warps import WarpLauncher
from gpuamelia.engine.simd import load, log, maximum, spread, store, truncate, uniform, where
from gpuamelia.engine.words_call import WordsCall, run_on_cpu
from gpuamelia.jit import jit


@jit(_nrt=False)
def some_arithmetic(first_word, word_step, half, seeds, counts, out):
    for word in range(first_word, len(seeds), word_step):
        number = uniform(seeds[word], 7)
        store(out[word], 0, number)
        store(out[word], 1, log(number * number * 1e30))
        store(out[word], 2, spread(abs(-half) + word / 2))
        store(out[word], 3, where(number < half, truncate(10 * number), maximum(-number, -0.75)))
        for row in range(2, -1, -1):
            counts[word, 0] += row
        counts[word, 1] = load(out[word], 0) >= half


def test_a_function_of_lanes_gives_the_same_on_both_devices(gpu):
    seeds = np.random.default_rng(0).integers(2**32, size=(3, 32), dtype=np.uint32)

    def results(runner):
        changed = np.ones((3, 2), np.int64), np.zeros((3, 4, 32))
        runner(WordsCall(some_arithmetic, str, (0.5, seeds, *changed), 3, changed, ()))
        return changed

    counts, out = results(lambda call: WarpLauncher(gpu, 2**20).run([call]))
    np.testing.assert_equal((counts, out), results(run_on_cpu))
    numbers = out[:, 0]
    assert len(np.unique(numbers)) == 96 and numbers.min() > 0 and numbers.max() < 1
    np.testing.assert_allclose(out[:, 1], np.log(numbers**2 * 1e30), rtol=0, atol=1e-9)
    np.testing.assert_array_equal(out[:, 2, 5], [0.5, 1, 1.5])
    np.testing.assert_array_equal(
        out[:, 3], np.where(numbers < 0.5, np.trunc(10 * numbers), np.maximum(-numbers, -0.75))
    )
    np.testing.assert_array_equal(counts.T, [[4, 4, 4], (numbers >= 0.5) @ 2 ** np.arange(32)])


def test_python_that_c_would_read_differently_is_refused():
    def remainder(number):
        return number % 3

    def chained(number):
        return 0 < number < 3

    with pytest.raises(TypeError, match="remainder: `number % 3` can't be printed"):
        as_cuda(remainder)
    with pytest.raises(TypeError, match="chained: `0 < number < 3` can't be printed"):
        as_cuda(chained)

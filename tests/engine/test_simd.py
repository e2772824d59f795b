import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from gpuamelia.engine import simd
from gpuamelia.jit import jit


@jit
def every_operation(rows, table, whole_numbers, out):
    total = 0
    for row in range(len(rows)):
        total += simd.load(rows, row)
    first = simd.load(rows, 0)
    second = simd.load(rows, 1)
    simd.store(out, 0, total)
    simd.store(out, 1, (1 - first) * second / 3 + -abs(first))
    simd.store(out, 2, simd.where(first < second, first, 7))
    simd.store(out, 3, simd.gather(table, simd.load(whole_numbers, 0)))
    simd.store(out, 4, simd.maximum(simd.truncate(4.0 * first), -1))
    simd.store(whole_numbers, 0, simd.spread(np.uint32(5)))
    return first >= 0.25


def test_lanes_do_the_arithmetic_that_numpy_does():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3, 32))
    table = rng.normal(size=10)
    whole_numbers = rng.integers(0, 10, (1, 32), np.int32)
    first, second, third = rows
    expected = [
        first + second + third,
        (1 - first) * second / 3 + -abs(first),
        np.where(first < second, first, 7),
        table[whole_numbers[0]],
        np.maximum(np.trunc(4 * first), -1),
    ]
    out = simd.aligned(5)
    mask = every_operation(rows, table, whole_numbers, out)
    np.testing.assert_array_equal(out, expected)
    assert mask == sum(1 << lane for lane in range(32) if first[lane] >= 0.25)
    assert (whole_numbers == 5).all()
    assert out.ctypes.data % 64 == 0


@jit
def add_where_each(masks, total):
    for row in range(len(masks)):
        simd.store(total, 0, simd.add_where(masks[row], simd.load(total, 0), 0.1 * row))


def test_an_amount_is_added_in_the_lanes_of_a_mask():
    masks = np.random.default_rng(1).integers(2**32, size=500, dtype=np.uint32)
    total = simd.aligned(1)
    add_where_each(masks, total)
    expected = np.zeros(32)
    for row, mask in enumerate(masks):
        expected += 0.1 * row * (mask >> np.arange(32) & 1)
    np.testing.assert_array_equal(total[0], expected)


def test_a_processor_without_avx512_gives_the_same():
    check = """
from gpuamelia.engine.numba_backend import NumbaBackend
from tests.engine import test_equal_weights, test_simd
test_simd.test_an_amount_is_added_in_the_lanes_of_a_mask()
test_equal_weights.test_scores_are_the_plain_products_on_every_backend(NumbaBackend())
"""
    plainest_processor = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", check], env=os.environ | plainest_processor, cwd=root, check=True)

import numpy as np
import pytest

from gpuamelia.intervals import merge, merge_by_group


def literal_merge(ranges, gap):
    """Walk along the covered numbers, and start a new range after each hole that is wider than the gap."""
    merged = []
    for number in sorted({number for start, stop in ranges for number in range(start, stop)}):
        if merged and number - merged[-1][1] <= gap:
            merged[-1] = (merged[-1][0], number + 1)
        else:
            merged.append((number, number + 1))
    return merged


@pytest.mark.parametrize("gap", [0, 1, 5])
def test_merging_equals_a_literal_walk(gap):
    random = np.random.default_rng(gap)
    for size in range(30):
        group = random.integers(3, size=size)
        start = random.integers(100, size=size)
        stop = start + random.choice([1, 2, 5, 30], size)
        expected = []
        for number in range(3):
            ranges = list(zip(start[group == number], stop[group == number], strict=True))
            assert merge(ranges, gap=gap) == literal_merge(ranges, gap)
            expected += [(number, *pair) for pair in literal_merge(ranges, gap)]
        assert list(zip(*merge_by_group(group, start, stop, gap=gap), strict=True)) == expected

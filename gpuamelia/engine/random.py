"""Random numbers that are a function of a key and a counter, so that they can be made in any order, on any device.

The generator is SplitMix64 (Steele, Lea and Flood 2014). kernels/random.cu has the same two functions for the GPU.
"""

import numpy as np
from numpy import uint64 as u64

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Ints


@jit(inline="always")
def random_bits(key: u64, counter: int) -> u64:
    """Return 64 random bits."""
    mixed = key + u64(counter + 1) * u64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> u64(27))) * u64(0x94D049BB133111EB)
    return mixed ^ (mixed >> u64(31))


@jit(inline="always")
def random_fraction(key: u64, counter: int) -> float:
    """Return a number that is uniform on [0, 1)."""
    return np.int64(random_bits(key, counter) >> u64(11)) * 2.0**-53


@jit
def permutation_keys(seed: u64, first: int, count: int) -> Ints:
    """Return the keys of `count` permutations, from number `first` on."""
    stream = random_bits(seed, 0)
    keys = np.empty(count, u64)
    for index in range(count):
        keys[index] = random_bits(stream, first + index)
    return keys

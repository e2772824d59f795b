"""Loops that draw permutations from a counter-based generator (SplitMix64).

A random number is a hash of its permutation's key and a counter, which is the person it is drawn for. Inner loops run
across permutations, so that they vectorise.
"""

import numpy as np
from numpy import uint64 as u64

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints

BLOCK = 64  # people a leaf of an odds tree
CERTAIN = 2**31
_STEP = 0x9E3779B97F4A7C15
_LANES = 256  # permutations drawn side by side
_NODE_COUNTERS = 2**40  # an odds tree's counters, clear of the people's


@jit(inline="always")
def random_bits(key: u64, counter: int) -> u64:
    z = key + u64(counter + 1) * u64(_STEP)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@jit(inline="always")
def random_fraction(key: u64, counter: int) -> float:
    """Uniform on [0, 1)."""
    return np.int64(random_bits(key, counter) >> u64(11)) * 2.0**-53


@jit
def permutation_keys(seed: u64, first: int, count: int) -> Ints:
    keys, stream = np.empty(count, u64), random_bits(seed, 0)
    for i in range(count):
        keys[i] = random_bits(stream, first + i)
    return keys


@jit(inline="always")
def _pack_flags(eights: Ints, lanes: int, bits: Ints, person: int, first: int) -> None:
    """The multiplication gathers the low bits of eight bytes into the top one."""
    for byte in range(lanes // 8):
        bits[person, u64(first // 8 + byte)] = (eights[byte] * u64(0x0102040810204080)) >> u64(56)


@jit
def choose_evenly(keys: Ints, members: Ints, cases: int, bits: Ints) -> None:
    """Selection sampling: each person in turn is a case with chance (cases left) / (people left)."""
    left, eights = np.empty(_LANES, u64), np.empty(_LANES // 8, u64)
    flags = eights.view(np.uint8)
    for first in range(0, keys.size, _LANES):
        own = keys[first : first + _LANES]
        for lane in range(_LANES):
            left[lane] = cases
        for place in range(members.size):
            person, people_left = members[place], u64(np.uint32(members.size - place))
            for lane in range(own.size):
                is_case = ((random_bits(own[lane], person) >> u64(32)) * people_left) >> u64(32) < left[lane]
                left[lane] -= u64(is_case)
                flags[lane] = is_case
            _pack_flags(eights, own.size, bits, person, first)


@jit
def choose_by_odds(
    keys: Ints,
    members: Ints,
    cases: int,
    children: Ints,
    first_chance: Ints,
    fewest: Ints,
    mean: Floats,
    variance: Floats,
    chances: Floats,
    cutoff: Ints,
    bits: Ints,
) -> None:
    """Share the cases down an odds.OddsTree, then among each block's people."""
    blocks = len(children) + 1
    counts, eights = np.empty((2 * blocks - 1, _LANES), np.int64), np.empty(_LANES // 8, u64)
    flags, limits = eights.view(np.uint8), np.empty(_LANES, np.uint32)
    for first in range(0, keys.size, _LANES):
        own = keys[first : first + _LANES]
        for lane in range(_LANES):
            counts[-1, lane] = cases
        for node in range(2 * blocks - 2, blocks - 1, -1):
            a, b = children[node - blocks, 0], children[node - blocks, 1]
            of_a, of_b = chances[first_chance[a] : first_chance[a + 1]], chances[first_chance[b] : first_chance[b + 1]]
            slope = variance[a] / (variance[a] + variance[b] + 1e-300)
            for lane in range(own.size):
                total = counts[node, lane]
                target = random_fraction(own[lane], _NODE_COUNTERS + members[node - blocks])
                target *= chances[first_chance[node] + total - fewest[node]]
                likely = int(mean[a] + slope * (total - mean[node])) - fewest[a]
                counts[a, lane] = fewest[a] + _share(of_a, of_b, total - fewest[a] - fewest[b], likely, target)
                counts[b, lane] = total - counts[a, lane]
        for place in range(members.size):
            person, left, below = members[place], counts[place // BLOCK], cutoff[place]
            # Looking up in a loop of its own lets the next one vectorise.
            for lane in range(own.size):
                limits[lane] = below[u64(left[lane])]
            for lane in range(own.size):
                is_case = (random_bits(own[lane], person) >> u64(33)) < u64(limits[lane])
                left[lane] -= is_case
                flags[lane] = is_case
            _pack_flags(eights, own.size, bits, person, first)


@jit(inline="always")
def _share(of_a: Floats, of_b: Floats, total: int, likely: int, target: float) -> int:
    """Invert the distribution of_a[k] * of_b[total - k], walking outward from a likely k."""
    low, high = max(0, total - of_b.size + 1), min(of_a.size - 1, total)
    down = min(max(likely, low), high)
    up, chosen = down + 1, down
    while target >= 0 and (down >= low or up <= high):
        if down >= low:
            target -= of_a[u64(down)] * of_b[u64(total - down)]
            chosen = down
            down -= 1
        if target >= 0 and up <= high:
            target -= of_a[u64(up)] * of_b[u64(total - up)]
            chosen = up
            up += 1
    return chosen


@jit
def shuffle(keys: Ints, members: Ints, residual: Floats, values: Floats) -> None:
    """The inside-out Fisher-Yates shuffle.

    It shuffles places, one permutation at a time, so that its random accesses stay in the cache. Then it writes eight
    permutations to a cache line.
    """
    order, partners, own = np.zeros((8, members.size), np.uint32), np.empty(members.size, np.uint32), residual[members]
    for first in range(0, keys.size, 8):
        for lane in range(8):
            key, places = keys[first + lane], order[lane]
            for place in range(members.size):
                partners[place] = np.int64(random_fraction(key, members[place]) * (place + 1))
            for place in range(members.size):
                places[place] = places[partners[place]]
                places[partners[place]] = place
        for place in range(members.size):
            row = values[u64(members[place])]
            for lane in range(8):
                row[u64(first + lane)] = own[order[lane, place]]

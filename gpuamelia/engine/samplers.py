"""The loops that draw permutations on the CPU. kernels/samplers.cu draws the same ones on a GPU.

`permutations.py` chooses among them: `choose_evenly` for strata whose people have equal odds of being a case,
`choose_by_odds` for the other strata, and `shuffle` for a quantitative trait. Each fills its people's rows of a batch
(see draws.py). `label_bytes` is a case-control batch, seen as bytes of eight permutations each.

A random number is a function of its permutation's key and of the person that it is drawn for (see random.py). So a
permutation doesn't depend on the others in its batch. The number of keys is a multiple of 32. Inner loops run across
permutations, or *lanes*, so that they vectorise. Indices are unsigned where Numba's check for negative ones costs time.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64

from gpuamelia.engine.odds import OddsForest
from gpuamelia.engine.random import random_bits, random_fraction
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints

_SIDE_BY_SIDE = 256  # the permutations whose labels are drawn together
_DOUBLES_A_LINE = 8  # the float64 values in one line of the cache


class StrataLists(NamedTuple):
    """The people of some strata."""

    people: Ints  # stratum after stratum
    offsets: Ints  # where each stratum starts in `people`, with the number of people last


@jit
def choose_evenly(keys: Ints, strata: StrataLists, cases: Ints, label_bytes: Ints) -> None:
    """Choose each stratum's cases, with every choice equally likely.

    This is selection sampling: each person in turn is a case with chance (cases left) / (people left).
    """
    cases_left = np.empty(_SIDE_BY_SIDE, u64)
    flags_by_eight = np.empty(_SIDE_BY_SIDE // 8, u64)
    flags = flags_by_eight.view(np.uint8)  # each lane's label for the present person
    for first in range(0, keys.size, _SIDE_BY_SIDE):
        lane_keys = keys[first : first + _SIDE_BY_SIDE]
        for stratum in range(len(cases)):
            for lane in range(lane_keys.size):
                cases_left[lane] = cases[stratum]
            stop = strata.offsets[stratum + 1]
            for index in range(strata.offsets[stratum], stop):
                person = strata.people[index]
                people_left = u64(np.uint32(stop - index))
                for lane in range(lane_keys.size):
                    # A random whole number below people_left: 32 random bits, as a fraction, times that number.
                    rank = ((random_bits(lane_keys[lane], person) >> u64(32)) * people_left) >> u64(32)
                    is_case = rank < cases_left[lane]
                    cases_left[lane] -= u64(is_case)
                    flags[lane] = is_case
                _pack_flags(flags_by_eight, lane_keys.size, label_bytes, person, first)


@jit
def choose_by_odds(keys: Ints, forest: OddsForest, label_bytes: Ints) -> None:
    """Choose each stratum's cases, with a choice as likely as the product of its cases' odds.

    The cases are first shared among the blocks of the stratum's tree, and then chosen within each. odds.py derives it.
    """
    node_cases = np.empty((len(forest.fewest), min(keys.size, _SIDE_BY_SIDE)), np.int32)
    cutoffs = np.empty(_SIDE_BY_SIDE, np.uint32)
    flags_by_eight = np.empty(_SIDE_BY_SIDE // 8, u64)
    flags = flags_by_eight.view(np.uint8)  # each lane's label for the present person
    for first in range(0, keys.size, _SIDE_BY_SIDE):
        lane_keys = keys[first : first + _SIDE_BY_SIDE]
        _share_cases(lane_keys, forest, node_cases)
        for block in range(len(forest.block_offsets) - 1):
            cases_left = node_cases[block]
            for index in range(forest.block_offsets[block], forest.block_offsets[block + 1]):
                person = forest.people[index]
                cutoff = forest.cutoff[index]
                # Looking up in a loop of its own lets the next loop vectorise.
                for lane in range(lane_keys.size):
                    cutoffs[lane] = cutoff[np.uint32(cases_left[lane])]
                for lane in range(lane_keys.size):
                    is_case = (random_bits(lane_keys[lane], person) >> u64(33)) < u64(cutoffs[lane])
                    cases_left[lane] -= is_case
                    flags[lane] = is_case
                _pack_flags(flags_by_eight, lane_keys.size, label_bytes, person, first)


@jit(inner=True)
def _share_cases(keys: Ints, forest: OddsForest, node_cases: Ints) -> None:
    """Fill `node_cases`, nodes x permutations, by sharing each stratum's cases from its root down."""
    offsets = forest.chance_offsets
    fewest = forest.fewest
    for stratum in range(len(forest.roots)):
        for lane in range(keys.size):
            node_cases[forest.roots[stratum], lane] = forest.root_cases[stratum]
    for split in range(len(forest.splits)):
        node = forest.splits[split, 0]
        left = forest.splits[split, 1]
        right = forest.splits[split, 2]
        counter = forest.splits[split, 3]
        left_chances = forest.chances[offsets[left] : offsets[left + 1]]
        right_chances = forest.chances[offsets[right] : offsets[right + 1]]
        # The regression of the left half's cases on the node's, which predicts the likeliest share.
        slope = forest.variance[left] / (forest.variance[left] + forest.variance[right] + 1e-300)
        for lane in range(keys.size):
            cases = node_cases[node, lane]
            target = random_fraction(keys[lane], counter) * forest.chances[offsets[node] + cases - fewest[node]]
            likely = int(forest.mean[left] + slope * (cases - forest.mean[node])) - fewest[left]
            # Each node's chances start at its `fewest` cases, so only the cases beyond those are shared.
            spare_cases = cases - fewest[left] - fewest[right]
            left_cases = fewest[left] + _left_share(left_chances, right_chances, spare_cases, likely, target)
            node_cases[left, lane] = left_cases
            node_cases[right, lane] = cases - left_cases


@jit(inline="always")
def _left_share(left_chances: Floats, right_chances: Floats, total: int, likely: int, target: float) -> int:
    """Return the k at which left_chances[k] x right_chances[total - k], added up, passes the target.

    Any order of the k gives the right distribution. Going outward from a likely one takes the fewest steps.
    """
    lowest = max(0, total - right_chances.size + 1)
    highest = min(left_chances.size - 1, total)
    down = min(max(likely, lowest), highest)
    up = down + 1
    chosen = down
    while target >= 0 and (down >= lowest or up <= highest):
        if down >= lowest:
            target -= left_chances[u64(down)] * right_chances[u64(total - down)]
            chosen = down
            down -= 1
        if target >= 0 and up <= highest:
            target -= left_chances[u64(up)] * right_chances[u64(total - up)]
            chosen = up
            up += 1
    return chosen


@jit(inline="always")
def _pack_flags(flags_by_eight: Ints, lanes: int, label_bytes: Ints, person: int, first: int) -> None:
    """Write a person's flags, a byte each, as bits. The product gathers eight bytes' low bits into its top byte."""
    for byte in range(lanes // 8):
        label_bytes[person, u64(first // 8 + byte)] = (flags_by_eight[byte] * u64(0x0102040810204080)) >> u64(56)


@jit
def shuffle(keys: Ints, strata: StrataLists, values: Floats, draws: Floats) -> None:
    """Shuffle the values within each stratum, by the inside-out form of the Fisher-Yates shuffle.

    It shuffles small indices, one permutation at a time, so that its random accesses stay in the cache. Then it writes
    the values of eight permutations at once, which fills a cache line.
    """
    largest = 0
    for stratum in range(len(strata.offsets) - 1):
        largest = max(largest, strata.offsets[stratum + 1] - strata.offsets[stratum])
    orders = np.zeros((_DOUBLES_A_LINE, largest), np.uint32)
    partners = np.empty(largest, np.uint32)
    stratum_values = np.empty(largest)
    for stratum in range(len(strata.offsets) - 1):
        people = strata.people[strata.offsets[stratum] : strata.offsets[stratum + 1]]
        for index in range(people.size):
            stratum_values[index] = values[people[index]]
        for first in range(0, keys.size, _DOUBLES_A_LINE):
            for lane in range(_DOUBLES_A_LINE):
                key = keys[first + lane]
                for index in range(people.size):
                    partners[index] = np.int64(random_fraction(key, people[index]) * (index + 1))
                for index in range(people.size):
                    orders[lane, index] = orders[lane, partners[index]]
                    orders[lane, partners[index]] = index
            for index in range(people.size):
                person = u64(people[index])
                for lane in range(_DOUBLES_A_LINE):
                    draws[person, u64(first + lane)] = stratum_values[orders[lane, index]]

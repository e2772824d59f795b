"""Finds the carriers who share a weight, so that their cases can be counted before anything is multiplied.

Most of a variant's carriers have one weight: a dose of 1, or the top quality. With case-control labels, what a *group*
of them adds to a carrier sum is its weight x its number of cases. Logic on whole words of labels gives that number in
binary, for hundreds of permutations at once. Each binary *digit* is then added as if it were one person's label, with
the weight x 1, 2, 4 and so on. So a group of 200 people costs little more than 8 people do.
"""

from typing import NamedTuple

import numpy as np

from gpuamelia.engine.reduction import WeightedCarriers
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints

DIGITS = 8  # of a group's number of cases
_LARGEST_GROUP = 2**DIGITS - 1
_SMALLEST_GROUP = 6  # A smaller one has nearly as many digits as people.
_MOST_WEIGHTS = 32  # Only the first so many distinct weights of a list can have groups, which bounds the search.


class Groups(NamedTuple):
    """The groups of some carrier lists."""

    group_offsets: Ints  # where each list's groups start
    group_weight: Floats
    member_offsets: Ints  # where each group's people start
    member: Ints

    @classmethod
    def none(cls, lists: int) -> "Groups":
        return cls(np.zeros(lists + 1, np.int64), np.zeros(0), np.zeros(1, np.int64), np.zeros(0, np.int32))


def find_groups(carriers: WeightedCarriers) -> tuple[Groups, WeightedCarriers]:
    """Return the lists' groups, and the same lists with only the people who are in no group."""
    offsets = carriers.offsets
    person = carriers.person.astype(np.int32, copy=False)
    weight = carriers.weight.astype(np.float64, copy=False)
    most_groups = len(person) // _SMALLEST_GROUP
    groups = Groups(
        np.zeros_like(offsets), np.empty(most_groups), np.zeros(most_groups + 1, np.int64), np.empty_like(person)
    )
    others = WeightedCarriers(np.zeros_like(offsets), np.empty_like(person), np.empty_like(weight))
    _fill(WeightedCarriers(offsets, person, weight), groups, others)

    # Copies, so that the unused room is freed.
    group_count = groups.group_offsets[-1]
    groups = groups._replace(
        group_weight=groups.group_weight[:group_count].copy(),
        member_offsets=groups.member_offsets[: group_count + 1].copy(),
        member=groups.member[: groups.member_offsets[group_count]].copy(),
    )
    other_count = others.offsets[-1]
    return groups, others._replace(person=others.person[:other_count].copy(), weight=others.weight[:other_count].copy())


@jit
def _fill(carriers: WeightedCarriers, groups: Groups, others: WeightedCarriers) -> None:
    """Share each list's people between its groups and `others`."""
    weights = np.empty(_MOST_WEIGHTS)  # the present list's distinct weights
    people = np.empty(_MOST_WEIGHTS, np.int64)  # how many have each
    next_member = np.empty(_MOST_WEIGHTS, np.int64)  # where the next of them goes in `groups.member`
    stop_member = np.empty(_MOST_WEIGHTS, np.int64)
    group = 0
    other = 0
    for row in range(len(carriers.offsets) - 1):
        start = carriers.offsets[row]
        stop = carriers.offsets[row + 1]
        distinct = 0
        for entry in range(start, stop if stop - start >= _SMALLEST_GROUP else start):
            index = _index_of(carriers.weight[entry], weights, distinct)
            if index < distinct:
                people[index] += 1
            elif distinct < _MOST_WEIGHTS:
                weights[index] = carriers.weight[entry]
                people[index] = 1
                distinct += 1

        for index in range(distinct):
            next_member[index] = groups.member_offsets[group]
            for left in range(people[index], _SMALLEST_GROUP - 1, -_LARGEST_GROUP):
                groups.group_weight[group] = weights[index]
                groups.member_offsets[group + 1] = groups.member_offsets[group] + min(left, _LARGEST_GROUP)
                group += 1
            stop_member[index] = groups.member_offsets[group]
        if group == groups.group_offsets[row]:
            distinct = 0  # This saves searching again.

        for entry in range(start, stop):
            index = _index_of(carriers.weight[entry], weights, distinct)
            if index < distinct and next_member[index] < stop_member[index]:
                groups.member[next_member[index]] = carriers.person[entry]
                next_member[index] += 1
            else:
                others.person[other] = carriers.person[entry]
                others.weight[other] = carriers.weight[entry]
                other += 1
        groups.group_offsets[row + 1] = group
        others.offsets[row + 1] = other


@jit(inline="always")
def _index_of(weight: float, weights: Floats, count: int) -> int:
    """Return the weight's index among the first `count` weights, or `count` if it isn't there."""
    index = 0
    while index < count and weights[index] != weight:
        index += 1
    return index

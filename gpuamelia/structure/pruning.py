"""Chooses whom to leave out so that no related pair remains: a maximum-weight independent set of each family."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.structure.kinship import RelatedPairs

LARGEST_EXACT_FAMILY = 30  # The exact search takes up to 2 ** (people / 2) steps.

_Relatives = dict[int, set[int]]


def flags_of(people: Ints, size: int) -> Flags:
    """Return `size` flags, set for these people."""
    flags = np.zeros(size, bool)
    flags[people] = True
    return flags


def among(pairs: RelatedPairs, is_present: Flags) -> RelatedPairs:
    """Return the pairs of which both people are present."""
    both = is_present[pairs.first] & is_present[pairs.second]
    return RelatedPairs(pairs.first[both], pairs.second[both], pairs.kinship[both])


def to_leave_out(pairs: RelatedPairs, is_case: Flags, call_rate: Floats) -> Flags:
    """Return who goes, so as to keep the most cases, then the most people, and then the best call rates."""
    relatives: _Relatives = defaultdict(set)
    for first, second in zip(pairs.first.tolist(), pairs.second.tolist(), strict=True):
        relatives[first].add(second)
        relatives[second].add(first)
    is_left_out = np.zeros(len(is_case), bool)
    for family in _families(relatives):
        family.sort(key=lambda person: (-call_rate[person], person))
        choose = _best_unrelated if len(family) <= LARGEST_EXACT_FAMILY else _greedy_unrelated
        is_left_out[family] = True
        is_left_out[choose(family, relatives, is_case)] = False
    return is_left_out


def _families(relatives: _Relatives) -> Iterator[list[int]]:
    """Yield the groups of people who are joined by chains of related pairs."""
    seen: set[int] = set()
    for person in relatives:
        if person not in seen:
            seen.add(person)
            family = [person]
            for member in family:  # The list grows as it is walked.
                family += relatives[member] - seen
                seen |= relatives[member]
            yield family


def _best_unrelated(family: list[int], relatives: _Relatives, is_case: Flags) -> list[int]:
    """Return the best set of a family's members with no related pair. Ties go to those who are listed first."""
    size = len(family)
    # Sets of members are the bits of an integer, and the first member has the highest bit.
    bit = {person: 1 << (size - 1 - index) for index, person in enumerate(family)}
    ruled_out = [bit[person] + sum(bit[other] for other in relatives[person]) for person in family]

    @cache
    def best(available: int) -> tuple[int, int, int]:
        """Return the cases, the people and the members of the best set among those available."""
        if not available:
            return 0, 0, 0
        index = size - available.bit_length()
        person = family[index]
        cases, people, members = best(available & ~ruled_out[index])
        return max((cases + int(is_case[person]), people + 1, members | bit[person]), best(available - bit[person]))

    _, _, members = best((1 << size) - 1)
    return [person for person in family if members & bit[person]]


def _greedy_unrelated(family: list[int], relatives: _Relatives, is_case: Flags) -> list[int]:
    """Return members with no related pair, taking cases first, and each time whoever rules out the fewest others."""
    undecided = {person: set(relatives[person]) for person in family}
    rank = {person: index for index, person in enumerate(family)}

    def priority(person: int) -> tuple[bool, int, int, int, int]:
        cases_lost = sum(int(is_case[other]) for other in undecided[person])
        return not is_case[person], cases_lost, len(undecided[person]), rank[person], person

    queue = sorted(map(priority, family))
    kept = []
    while queue:
        # Priorities only improve, so a person's first entry to come up is their latest.
        person = heapq.heappop(queue)[-1]
        if person in undecided:
            kept.append(person)
            decided = undecided[person] | {person}
            affected = set().union(*(undecided.pop(member) for member in decided)) - decided
            for other in affected:
                undecided[other] -= decided
                heapq.heappush(queue, priority(other))
    return kept

"""The compiled loops of `kinship`."""

import numpy as np

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Ints
from gpuamelia.readers.genotypes.simd import count_bits


@jit
def count_differences(low: Ints, high: Ints, first: Ints, second: Ints, distance: Ints, fewer_hets: Ints) -> None:
    """Fill in each pair's sum of squared differences in dose, and the smaller of their numbers of heterozygotes.

    Both are over the variants at which both people are called. `low` and `high` are those of `CommonVariants`.
    """
    for pair in range(len(first)):
        low_1 = low[first[pair]]
        high_1 = high[first[pair]]
        low_2 = low[second[pair]]
        high_2 = high[second[pair]]
        hets_1 = 0
        hets_2 = 0
        squares = 0
        for word in range(len(low_1)):
            both_called = ~((low_1[word] & high_1[word]) | (low_2[word] & high_2[word]))
            het_1 = low_1[word] & both_called
            het_2 = low_2[word] & both_called
            opposite_homozygotes = (high_1[word] ^ high_2[word]) & ~(low_1[word] | low_2[word])
            hets_1 += count_bits(het_1)
            hets_2 += count_bits(het_2)
            squares += count_bits(het_1 ^ het_2) + 4 * count_bits(opposite_homozygotes)
        distance[pair] = squares
        fewer_hets[pair] = min(hets_1, hets_2)


@jit
def best_partners(
    first_person: int,
    variant_offsets: Ints,
    variant_of: Ints,
    alleles_used: Ints,
    carrier_offsets: Ints,
    carrier: Ints,
    partners: Ints,
) -> None:
    """Fill each row of `partners` with those who share the most of a person's rare alleles, and at least two.

    Row 0 is for `first_person`. Person i's alleles are the first `alleles_used[i]` of `variant_of` from
    `variant_offsets[i]`. Cells that aren't needed are left as they are.
    """
    shared = np.zeros(len(alleles_used), np.uint8)
    sharing_two = np.empty(len(alleles_used), np.int32)
    people_by_shared = np.zeros(256, np.int64)
    for row in range(len(partners)):
        person = first_person + row
        start = variant_offsets[person]
        found = 0
        for entry in range(start, start + alleles_used[person]):
            variant = variant_of[entry]
            for index in range(carrier_offsets[variant], carrier_offsets[variant + 1]):
                other = carrier[index]
                shared[other] += 1
                if shared[other] == 2 and other != person:
                    sharing_two[found] = other
                    found += 1

        # Everyone who shares more than `least` is taken, and then those who share just that while there is room.
        people_by_shared[:] = 0
        for index in range(found):
            people_by_shared[shared[sharing_two[index]]] += 1
        least = 255
        room = partners.shape[1]
        while least > 2 and people_by_shared[least] < room:
            room -= people_by_shared[least]
            least -= 1
        taken = 0
        for index in range(found):
            other = sharing_two[index]
            if shared[other] > least or (shared[other] == least and room > 0):
                room -= shared[other] == least
                partners[row, taken] = other
                taken += 1

        for entry in range(start, start + alleles_used[person]):
            variant = variant_of[entry]
            for index in range(carrier_offsets[variant], carrier_offsets[variant + 1]):
                shared[carrier[index]] = 0

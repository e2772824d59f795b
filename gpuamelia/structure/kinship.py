"""Finds related pairs by the KING-robust kinship of Manichaikul et al. (2010), which needs no allele frequencies.

    kinship = 1/2 - (sum of squared differences in dose) / (4 x the smaller of the two numbers of heterozygotes)

over the variants at which both people are called. The counts are whole numbers, so every device finds the same pairs.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammainc, ndtri

from gpuamelia import ragged
from gpuamelia.engine.gpu import Gpu
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.sets.block import PersonLists
from gpuamelia.structure import kinship_loops
from gpuamelia.structure.genotypes import NO_CALL, CommonVariants

# KING's lower limits for each degree of relationship, which lie between the expected 1/2, 1/4, 1/8 and 1/16.
DUPLICATE = 0.354
FIRST_DEGREE = 0.177
SECOND_DEGREE = 0.0884

ALL_PAIRS_UP_TO = 10_000  # people
ALL_PAIRS_AT_MOST = 50_000  # people, when they have too few rare alleles to propose the pairs
_FALSE_PAIRS = 0.01  # expected in a whole study
_MOST_PAIRS_A_PERSON = 50

# A second-degree relative shares a quarter of a person's rare alleles, and is proposed if they share two or more.
_ENOUGH_RARE_ALLELES = 25
_FEWEST_RARE_ALLELES = 10
_MOST_RARE_ALLELES = 255
_CONFIRMING_SHARE = 0.125
_CARRIERS_VISITED = 6000  # for each person, which keeps the time linear in the people
_PARTNERS = 32

_TILE = 512
_GPU_TILE = 2048
_PEOPLE_AT_ONCE = 16_384


class RelatedPairs(NamedTuple):
    """Pairs of people in ascending order, with `first` below `second`."""

    first: Ints
    second: Ints
    kinship: Floats


NO_PAIRS = RelatedPairs(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


class KinshipSearch(NamedTuple):
    """What a search for relatives found."""

    pairs: RelatedPairs
    threshold: float | None  # the kinship above which pairs were sought; None if they couldn't be
    limitation: str = ""  # why they couldn't, or what may have been missed


class _PairCounts(NamedTuple):
    """For each pair, the two whole numbers of the formula above: the squared differences, and the heterozygotes."""

    first: Ints
    second: Ints
    distance: Ints
    fewer_hets: Ints


def find_relatives(
    variants: CommonVariants, redundancy: float, rare: PersonLists, gpu: Gpu | None = None
) -> KinshipSearch:
    """Return the pairs of second degree or closer, or as many of them as these variants can tell from chance.

    `redundancy` comes from `linkage.thin`, and `rare` lists the carriers of rare variants.
    """
    people = variants.people
    comparisons = people * (people - 1) // 2
    all_counts = _all_pairs(variants) if gpu is None else _all_pairs_on_gpu(variants, gpu)
    limitation = ""
    if people > ALL_PAIRS_UP_TO:
        sharing = RareAlleleSharing(rare, people)
        usual_alleles = np.median(sharing.alleles_used)
        if usual_alleles >= _ENOUGH_RARE_ALLELES or people > ALL_PAIRS_AT_MOST:
            if usual_alleles < _FEWEST_RARE_ALLELES:
                return KinshipSearch(NO_PAIRS, None, "the files have too few rare alleles to search so many people")
            if usual_alleles < _ENOUGH_RARE_ALLELES:
                limitation = "the files have few rare alleles, by which relatives are traced among so many people"
            comparisons = people * _PARTNERS
            all_counts = (_counted(variants, *pairs) for pairs in sharing.proposed_pairs())

    by_chance = -ndtri(_FALSE_PAIRS / comparisons) * _standard_error(variants, redundancy)
    if not by_chance <= FIRST_DEGREE:
        return KinshipSearch(NO_PAIRS, None, f"{len(variants):,} common variants are too few to tell them from chance")
    if by_chance > SECOND_DEGREE:
        limitation = f"{len(variants):,} common variants are too few to tell them all from chance"

    found = [_PairCounts(*np.zeros((4, 0), np.int64))]
    pair_count = 0
    for counts in all_counts:
        found.append(_above_second_degree(counts))
        pair_count += len(found[-1].first)
        if pair_count > _MOST_PAIRS_A_PERSON * people:
            return KinshipSearch(NO_PAIRS, None, "nearly everyone seems related, as in a cross or an inbred line")
    columns = np.concatenate(found, axis=1)
    # A pair may have been proposed by each of its people.
    _, distinct = np.unique(columns[0] * people + columns[1], return_index=True)
    first, second, distance, fewer_hets = columns[:, distinct]
    kinship = 0.5 - distance / (4 * fewer_hets)

    # People with many missing calls have a less certain kinship.
    usual_hets = variants.genotype_shares[:, 1].sum()
    is_related = kinship > by_chance * np.sqrt(np.maximum(usual_hets / fewer_hets, 1))
    if not is_related.all():
        is_related[~is_related] = _share_rare_alleles(first[~is_related], second[~is_related], rare, people)
    pairs = RelatedPairs(first[is_related], second[is_related], kinship[is_related])
    return KinshipSearch(pairs, max(float(by_chance), SECOND_DEGREE), limitation)


def _standard_error(variants: CommonVariants, redundancy: float) -> float:
    """Return the standard error of an unrelated pair's kinship.

    Apart from a term that only lowers it, kinship is (both heterozygous - 2 x opposite homozygotes) / (2 x
    heterozygotes). With genotype shares P0, P1 and P2, a variant adds a variance of P1^2 + 8 P0 P2 to the numerator.
    """
    hom_ref, het, hom_alt = variants.genotype_shares.T
    if not het.any():
        return math.inf
    return math.sqrt(redundancy * (het**2 + 8 * hom_ref * hom_alt).sum()) / (2 * het.sum())


def _above_second_degree(counts: _PairCounts) -> _PairCounts:
    """Return the pairs whose kinship is above SECOND_DEGREE, each with its lower-numbered person first."""
    close = np.flatnonzero(counts.distance < (2 - 4 * SECOND_DEGREE) * counts.fewer_hets)
    first, second, distance, fewer_hets = (column[close] for column in counts)
    return _PairCounts(np.minimum(first, second), np.maximum(first, second), distance, fewer_hets)


def _share_rare_alleles(first: Ints, second: Ints, rare: PersonLists, people: int) -> Flags:
    """Return which of these pairs, whose kinship could be chance, share as many rare alleles as only relatives do."""
    alleles = _by_person(rare, people)
    shared = alleles[first].multiply(alleles[second]).sum(axis=1)
    counts = np.diff(alleles.indptr)
    sizes = np.diff(rare.offsets).astype(np.float64)
    usually_shared = (sizes * (sizes - 1)).sum() / (people * (people - 1))
    # This is a Poisson tail. Linked alleles are shared together, so each counts as a half.
    chance = gammainc(np.maximum(shared / 2, 1), usually_shared / 2)
    is_large_share = shared >= np.maximum(_CONFIRMING_SHARE * np.minimum(counts[first], counts[second]), 4)
    return is_large_share & (chance < _FALSE_PAIRS / len(first))


def _by_person(carriers: PersonLists, people: int) -> Any:
    """Return a sparse people x variants matrix, with 1 for a carrier."""
    ones = np.ones(len(carriers.person), np.int8)
    return sparse.csc_array((ones, carriers.person, carriers.offsets), (people, len(carriers.offsets) - 1)).tocsr()


def _counted(variants: CommonVariants, first: Ints, second: Ints) -> _PairCounts:
    """Return the counts of these pairs of people."""
    distance, fewer_hets = np.empty((2, len(first)), np.int64)
    low = variants.low.view(np.int64)
    high = variants.high.view(np.int64)
    kinship_loops.count_differences(low, high, first, second, distance, fewer_hets)
    return _PairCounts(first, second, distance, fewer_hets)


def _tiles(people: int, size: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield the rows and columns of squares that cover all pairs."""
    for row_start in range(0, people, size):
        for column_start in range(row_start, people, size):
            rows = np.arange(row_start, min(row_start + size, people))
            yield rows, np.arange(column_start, min(column_start + size, people))


def _all_pairs(variants: CommonVariants) -> Iterator[_PairCounts]:
    """Yield the counts of every pair, a tile at a time."""
    for rows, columns in _tiles(variants.people, _TILE):
        row, column = np.nonzero(rows[:, None] < columns)
        yield _counted(variants, rows[row], columns[column])


def _all_pairs_on_gpu(variants: CommonVariants, gpu: Gpu) -> Iterator[_PairCounts]:
    """Yield the same counts by products of matrices, leaving out the pairs whose kinship isn't positive."""
    xp = gpu.xp

    def indicators(people: Ints) -> tuple[Any, Any, Any]:
        doses = xp.asarray(variants.doses(people))
        is_called = doses != NO_CALL
        signs = (doses - 1) * is_called
        return is_called.astype(np.float32), (doses == 1).astype(np.float32), signs.astype(np.float32)

    for rows, columns in _tiles(variants.people, _GPU_TILE):
        with gpu.current():
            called_1, het_1, sign_1 = indicators(rows)
            called_2, het_2, sign_2 = indicators(columns)
            hets_1 = het_1 @ called_2.T
            hets_2 = called_1 @ het_2.T
            # A sign's square is 1 for any call but a heterozygote.
            distance = 2 * (called_1 @ called_2.T) - hets_1 - hets_2 - 2 * (sign_1 @ sign_2.T)
            fewer_hets = xp.minimum(hets_1, hets_2)
            is_wanted = (distance < 2 * fewer_hets) & (xp.asarray(rows)[:, None] < xp.asarray(columns))
            row, column = xp.nonzero(is_wanted)
            counts = _PairCounts(
                first=rows[gpu.to_host(row)],
                second=columns[gpu.to_host(column)],
                distance=gpu.to_host(distance[row, column]).astype(np.int64),
                fewer_hets=gpu.to_host(fewer_hets[row, column]).astype(np.int64),
            )
        yield counts


class RareAlleleSharing:
    """Proposes pairs in time that is linear in the people: each person, with those who share their rarest alleles."""

    def __init__(self, rare: PersonLists, people: int) -> None:
        sizes = np.diff(rare.offsets)
        shared = np.flatnonzero(sizes > 1)
        rarest_first = shared[np.argsort(sizes[shared], kind="stable")]
        self._carrier_offsets, entries = ragged.take(rare.offsets, rarest_first)
        self._carrier = rare.person[entries].astype(np.int32)
        by_person = _by_person(PersonLists(self._carrier_offsets, self._carrier), people)
        self._variant_offsets = by_person.indptr.astype(np.int64)
        self._variant_of = by_person.indices.astype(np.int32)

        visited = ragged.offsets(sizes[rarest_first][self._variant_of])
        starts = self._variant_offsets[:-1]
        affordable = np.searchsorted(visited, visited[starts] + _CARRIERS_VISITED, side="right") - 1 - starts
        self.alleles_used = np.minimum(np.minimum(affordable, np.diff(self._variant_offsets)), _MOST_RARE_ALLELES)

    def proposed_pairs(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield the two people of each pair, some at a time."""
        people = len(self.alleles_used)
        for start in range(0, people, _PEOPLE_AT_ONCE):
            partners = np.full((min(_PEOPLE_AT_ONCE, people - start), _PARTNERS), -1, np.int64)
            kinship_loops.best_partners(
                start,
                self._variant_offsets,
                self._variant_of,
                self.alleles_used,
                self._carrier_offsets,
                self._carrier,
                partners,
            )
            row, column = np.nonzero(partners >= 0)
            yield start + row, partners[row, column]

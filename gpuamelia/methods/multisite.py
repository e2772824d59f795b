"""Tests that group people by their genotype across all of a gene's variants: CMC, KBAC and WOD."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from gpuamelia import ragged
from gpuamelia.engine.formula import Expr, lookup
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, Rows, WeightedCarriers
from gpuamelia.methods.burden import burden_tails
from gpuamelia.methods.definition import PermutationTest, directions
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.scores import only_sum
from gpuamelia.model.arrays import Floats, Ints


def _kbac_terms(row: Any) -> tuple[Expr, ...]:
    excess = (row.dose - row.centre) * row.per_case
    return (lookup(row.table_start + row.dose) * excess,)


def _wod_terms(row: Any) -> tuple[Expr, ...]:
    return (row.weight * (row.dose * row.dose * abs(row.dose)),)


KBAC = Statistic(_kbac_terms, only_sum)
WOD = Statistic(_wod_terms, only_sum)


def cmc(data: GeneData) -> PermutationTest:
    """Return the test of Li and Leal 2008 with one collapsed group: the sum of the residuals of all carriers."""
    people = data.sets.people
    sets = len(data.sets)
    carriers = WeightedCarriers(people.offsets, people.person, np.ones(len(people.person)))
    rows = Rows(np.arange(sets + 1), {"dose": carriers}, {"centre": data.expected_sums(carriers)})
    tails = burden_tails(data, np.ones(sets), np.sqrt(carriers.of(data.null.variance)))
    return PermutationTest(rows, tails, carriers.of(data.null.residual))


def kbac(data: GeneData) -> PermutationTest:
    """Return the test of Liu and Leal 2010.

    Each genotype's excess of cases is weighted by the hypergeometric chance of no more cases than it has. With
    covariates, that chance is for a cohort with the share of cases that they lead one to expect among its people.
    """
    rows = data.cached(_genotype_rows)
    people = len(data.null.people)
    cases = data.null.outcome.sum()
    sizes = np.diff(rows.carrier_sums["dose"].offsets)
    cohort_cases = np.rint(rows.constants["centre"] / sizes * people).astype(np.int64)

    # Genotypes of one size and one expected share use the same table of chances.
    table_keys, table_of_row = np.unique(sizes * (people + 1) + cohort_cases, return_inverse=True)
    table_sizes, table_cases = np.divmod(table_keys, people + 1)
    table_offsets, at_most, at_least = _hypergeometric_tails(people, table_sizes, table_cases)
    table_start = table_offsets[table_of_row]

    # One more case raises the genotype's share of the cases, and lowers its share of the controls.
    per_case = 1 / cases + 1 / (people - cases)
    tails = []
    for direction in directions(data):
        # The lower tail is the mirror image: the controls' excess, weighted by the chance of no fewer cases.
        row = {
            "table_start": table_start + (0 if direction > 0 else len(at_most)),
            "per_case": np.full(len(sizes), direction * per_case),
        }
        tails.append(BoundStatistic(KBAC, np.full(len(data.sets), per_case), row))
    return PermutationTest(replace(rows, table=np.concatenate([at_most, at_least])), tuple(tails))


def wod(data: GeneData) -> PermutationTest:
    """Return weighted outlier detection: each genotype's mean residual in SDs, times its surprisal z^2 / 2.

    For n people whose residuals sum to d, that is |d / n| / SD x d^2 / (2 n SD^2) = |d|^3 / (2 n^2 SD^3).
    """
    rows = data.cached(_genotype_rows)
    people = rows.carrier_sums["dose"]
    sizes = np.diff(people.offsets)
    variance = people.of(data.null.variance) / sizes
    weight = 1 / (2 * sizes**2.0 * variance**1.5)
    return PermutationTest(rows, (BoundStatistic(WOD, np.ones(len(data.sets)), {"weight": weight}),))


def _genotype_rows(data: GeneData) -> Rows:
    """Return a row for each multi-site genotype but the empty one. A missing call counts as no copy."""
    people = data.sets.people
    genotype = genotype_hashes(data)
    order = np.lexsort((genotype, ragged.owners(people.offsets)))
    # A row starts wherever the genotype or the set changes. One more flag marks the end of the last row.
    starts_row = np.concatenate([[True], np.diff(genotype[order]) != 0, [True]])
    starts_row[people.offsets] = True
    members = WeightedCarriers(np.flatnonzero(starts_row), people.person[order], np.ones(len(order)))
    row_offsets = ragged.offsets(starts_row)[people.offsets]
    return Rows(row_offsets, {"dose": members}, {"centre": data.expected_sums(members)})


def genotype_hashes(data: GeneData) -> Ints:
    """Return a 64-bit number for each entry of `sets.people`, which is equal for people of one genotype in a set.

    It is the sum of a fixed random number for each (variant, dose) that the person has.
    """
    sets = data.sets
    first_of_set = sets.variant_offsets[sets.set_of_variant]
    variant_in_set = sets.variant_of_carrier - first_of_set[sets.variant_of_carrier]
    random_numbers = np.random.PCG64(0).random_raw(2 * (variant_in_set.max(initial=0) + 1))
    hashes = np.zeros(len(sets.people.person), np.uint64)
    np.add.at(hashes, sets.people.of_carrier, random_numbers[2 * variant_in_set + sets.carriers["dose"] - 1])
    return hashes


def _hypergeometric_tails(people: int, sizes: Ints, cases: Ints) -> tuple[Ints, Floats, Floats]:
    """Return tables of P(X <= a) and P(X >= a), for a = 0 to size, after the offsets at which each table starts.

    X is the number of cases in a group of `sizes[k]` that is drawn from `people` of whom `cases[k]` are cases.
    """
    offsets = ragged.offsets(sizes + 1)
    table = ragged.owners(offsets)
    a = np.arange(offsets[-1]) - offsets[table]
    size = sizes[table]
    all_cases = cases[table]
    chance = np.exp(_log_choose(all_cases, a) + _log_choose(people - all_cases, size - a) - _log_choose(people, size))
    chance /= ragged.sums(offsets, chance)[table]

    # Tables of one length are summed together. One running sum over all of them would lose their small chances.
    at_most = np.empty(len(chance))
    for length in np.unique(sizes + 1):
        entries = offsets[:-1][sizes + 1 == length, None] + np.arange(length)
        at_most[entries] = np.cumsum(chance[entries], axis=1)
    return offsets, at_most, 1 - at_most + chance


def _log_choose(n: Any, k: Any) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

"""Tests that group people by their genotype across all of a gene's variants: CMC, KBAC and WOD."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from gpuamelia import ragged
from gpuamelia.engine.formula import Expr, lookup, maximum
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, Rows, WeightedCarriers
from gpuamelia.methods.definition import GeneData, PermutationTest
from gpuamelia.methods.scores import BURDEN, only_sum
from gpuamelia.model.arrays import Floats, Ints


def _kbac_terms(row: Any) -> tuple[Expr, ...]:
    excess = (row.dose - row.centre) * row.per_case
    return lookup(row.at_most + row.dose) * excess, 0 - lookup(row.at_least + row.dose) * excess


def _kbac_score(gene: Any, risk: Expr, protective: Expr) -> Expr:
    return maximum(risk + gene.risk_bar, protective + gene.protective_bar)


def _wod_terms(row: Any) -> tuple[Expr, ...]:
    return (row.weight * (row.dose * row.dose * abs(row.dose)),)


KBAC = Statistic(_kbac_terms, _kbac_score)
WOD = Statistic(_wod_terms, only_sum)


def _genotype_rows(context: GeneData) -> Rows:
    """A row for each multi-site genotype but the empty one. A missing call counts as no copy."""
    sets, people = context.sets, context.sets.people
    # A genotype is known by the sum of a random 64-bit number for each (variant, dose) in it.
    rank = sets.variant_of_carrier - sets.variant_offsets[sets.set_of_variant][sets.variant_of_carrier]
    marks = np.random.PCG64(0).random_raw(2 * (rank.max(initial=0) + 1))
    genotype = np.zeros(len(people.person), np.uint64)
    np.add.at(genotype, people.of_carrier, marks[2 * rank + sets.carriers["dose"] - 1])
    order = np.lexsort((genotype, ragged.owners(people.offsets)))
    opens_row = np.concatenate([[True], np.diff(genotype[order]) != 0, [True]])
    opens_row[people.offsets] = True
    tally = WeightedCarriers(np.flatnonzero(opens_row), people.person[order], np.ones(len(order)))
    return Rows(ragged.offsets(opens_row)[people.offsets], {"dose": tally}, {"centre": tally.of(context.expected)})


def cmc(context: GeneData) -> PermutationTest:
    """Li and Leal 2008, with every variant in one collapsed group."""
    people = context.sets.people
    tally = WeightedCarriers(people.offsets, people.person, np.ones(len(people.person)))
    rows = Rows(np.arange(len(context.sets) + 1), {"dose": tally}, {"centre": tally.of(context.expected)})
    part = BoundStatistic(
        BURDEN, np.sqrt(tally.of(context.null.variance)), {"weight": np.ones(len(context.sets))}, context.sides
    )
    return PermutationTest(rows, part, tally.of(context.null.residual))


def kbac(context: GeneData) -> PermutationTest:
    """Liu and Leal 2010. With covariates, a genotype is weighed against the cases that they lead one to expect."""
    rows, people = context.shared(_genotype_rows), len(context.null.people)
    cases, sizes = context.null.outcome.sum(), np.diff(rows.carrier_sums["dose"].offsets)
    expected_cases = np.rint(rows.constants["centre"] / sizes * people).astype(np.int64)
    kinds, kind = np.unique(sizes * (people + 1) + expected_cases, return_inverse=True)
    first, at_most, at_least = _hypergeometric_tails(people, *np.divmod(kinds, people + 1))
    per_case = 1 / cases + 1 / (people - cases)
    row = {"at_most": first[kind], "at_least": first[kind] + len(at_most), "per_case": np.full(len(sizes), per_case)}
    barred = {"risk_bar": "less", "protective_bar": "greater"}
    gene = {
        bar: np.full(len(context.sets), -np.inf if context.inference.alternative == side else 0.0)
        for bar, side in barred.items()
    }
    part = BoundStatistic(KBAC, np.full(len(context.sets), per_case), row, gene)
    return PermutationTest(replace(rows, table=np.concatenate([at_most, at_least])), part)


def _hypergeometric_tails(people: int, sizes: Ints, cases: Ints) -> tuple[Ints, Floats, Floats]:
    """P(X <= a) and P(X >= a) for a = 0 to size, where X is the cases in a group of that size."""
    first = ragged.offsets(sizes + 1)
    kind = ragged.owners(first)
    a, size, total = np.arange(first[-1]) - first[kind], sizes[kind], cases[kind]

    def log_choose(n: Any, k: Any) -> Floats:
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    chance = np.exp(log_choose(total, a) + log_choose(people - total, size - a) - log_choose(people, size))
    chance /= ragged.sums(first, chance)[kind]
    at_most = np.empty(len(chance))
    for length in np.unique(sizes + 1):
        places = first[:-1][sizes + 1 == length, None] + np.arange(length)
        at_most[places] = np.cumsum(chance[places], axis=1)
    return first, at_most, 1 - at_most + chance


def wod(context: GeneData) -> PermutationTest:
    """Each genotype's mean residual, in standard deviations, times its surprisal z^2 / 2."""
    rows = context.shared(_genotype_rows)
    sizes = np.diff(rows.carrier_sums["dose"].offsets)
    weight = 1 / (2 * sizes**2.0 * context.null.variance[0] ** 1.5)
    return PermutationTest(rows, BoundStatistic(WOD, np.ones(len(context.sets)), {"weight": weight}))

"""Works out beforehand the rows that have only one or two people, as two thirds of rare variants do.

With case-control labels x and y, such a row's terms are a + b x + c y + d x y. The constant a goes into the gene's
base. Each of the others is a *single*: an amount that is added if a person and their partner are both cases. For b and
c, a person is their own partner. A row of one person has only b.
"""

from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.numpy_ops import as_matrix, row_terms
from gpuamelia.engine.program import Program
from gpuamelia.engine.reduction import Rows, WeightedCarriers
from gpuamelia.model.arrays import Flags, Floats, Ints


class Singles(NamedTuple):
    """What some genes' short rows come to. In each gene, the singles that need two people come last."""

    base: Floats  # genes x sums: those rows' terms if all their people are controls
    single_offsets: Ints  # where each gene's singles start
    single_person: Ints
    single_partner: Ints
    single_change: Floats  # singles x sums


def short_rows(rows: Rows) -> Flags:
    """Return which rows have one or two people in all their lists together, and may be added out of turn."""
    lists = list(rows.carrier_sums.values())
    longest = np.max([np.diff(carriers.offsets) for carriers in lists], axis=0)
    is_short = (longest == 1) | (longest == 2)
    if rows.ordered is not None:
        is_short &= ~rows.ordered
    candidates = np.flatnonzero(is_short)
    lists = [carriers.take(candidates) for carriers in lists]
    first, second = _first_and_last_person(lists)
    for carriers in lists:
        row = ragged.owners(carriers.offsets)
        is_a_third = (carriers.person != first[row]) & (carriers.person != second[row])
        is_short[candidates[row[is_a_third]]] = False
    return is_short


def as_singles(program: Program, rows: Rows, row_constants: Floats, is_short: Flags) -> Singles:
    """Return the short rows as singles. `row_constants` is all rows x the program's columns."""
    short = np.flatnonzero(is_short)
    lists = [carriers.take(short) for carriers in rows.carrier_sums.values()]
    first, second = _first_and_last_person(lists)
    has_two = first != second
    constants = row_constants[short]

    def weights_of(person: Ints) -> Floats:
        """Return lists x short rows, of the weight of each row's given person."""
        weights = np.zeros((len(lists), len(short)))
        for of_list, carriers in zip(weights, lists, strict=True):
            row = ragged.owners(carriers.offsets)
            of_list += ragged.sums_by(row, carriers.weight * (carriers.person == person[row]), len(short))
        return weights

    def terms_at(carrier_sums: Floats, chosen: Flags | slice) -> Floats:
        """Return the chosen short rows x sums."""
        terms = row_terms(program, rows.table, carrier_sums[:, chosen], constants[chosen].T)
        return as_matrix(terms, len(first[chosen]))

    first_weights = weights_of(first)
    second_weights = weights_of(second)
    if_neither = terms_at(np.zeros_like(first_weights), slice(None))
    if_first = terms_at(first_weights, slice(None))
    if_second = terms_at(second_weights, has_two)
    if_both = terms_at(first_weights + second_weights, has_two)

    of_first = if_first - if_neither
    of_second = if_second - if_neither[has_two]
    of_both = if_both - if_first[has_two] - of_second

    gene_offsets = ragged.offsets(is_short)[rows.offsets]
    gene_of_row = ragged.owners(gene_offsets)
    gene = np.concatenate([gene_of_row, gene_of_row[has_two], gene_of_row[has_two]])
    order = np.argsort(gene, kind="stable")
    return Singles(
        base=np.column_stack([ragged.sums(gene_offsets, terms) for terms in if_neither.T]),
        single_offsets=np.searchsorted(gene[order], np.arange(len(gene_offsets))),
        single_person=np.concatenate([first, second[has_two], first[has_two]])[order],
        single_partner=np.concatenate([first, second[has_two], second[has_two]])[order],
        single_change=np.concatenate([of_first, of_second, of_both])[order],
    )


def _first_and_last_person(lists: list[WeightedCarriers]) -> tuple[Ints, Ints]:
    """Return the lowest and the highest number of a person in any of each row's lists."""
    row_count = len(lists[0].offsets) - 1
    first = np.full(row_count, np.iinfo(np.int32).max, np.int32)
    last = np.zeros(row_count, np.int32)
    for carriers in lists:
        row = ragged.owners(carriers.offsets)
        person = carriers.person.astype(np.int32, copy=False)
        np.minimum.at(first, row, person)
        np.maximum.at(last, row, person)
    return first, last

"""Decides which masks hold each member of a set.

A mask is judged on rows. A member has one row or, if some mask reads a subfield of CSQ, one for each of its gene's
most affected transcripts. The member is in the mask if any of its rows passes.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.annotations import Annotations
from gpuamelia.readers.genes.effects import Entry
from gpuamelia.readers.genes.info import InfoField
from gpuamelia.readers.genes.records import Listing, WantedColumns
from gpuamelia.sets.coordinates import factorize
from gpuamelia.sets.expressions import Comparison, Name, Node, evaluate, leaves
from gpuamelia.sets.fields import OPERATORS, Numbers, Subfield, VcfField, Words
from gpuamelia.sets.grouping import Members
from gpuamelia.sets.mask_names import COUNT_FIELDS, TABLE_PREFIX, Everything, HasTerm, MaskResolver
from gpuamelia.sets.mask_requests import MaskRequest


def mask_columns(requests: Sequence[MaskRequest]) -> WantedColumns:
    """Return the columns that these masks would take from a table of variants."""
    comparisons = _table_comparisons(requests)
    return WantedColumns(
        numbers=[_column_of(one) for one in comparisons if not isinstance(one.value, str)],
        texts=[_column_of(one) for one in comparisons if isinstance(one.value, str)],
        flags={one.text.lower() for request in requests for one in request.mentions() if isinstance(one, Name)},
    )


def compare_columns(listing: Listing, requests: Sequence[MaskRequest]) -> None:
    """Fill in `listing.passes` for each comparison with one of its columns. Workers then need only these answers."""
    words = {name: Words(cells) for name, cells in listing.texts.items()}
    for comparison in _table_comparisons(requests):
        column = _column_of(comparison)
        if isinstance(comparison.value, str) and column in words:
            listing.passes[comparison] = words[column].passing(comparison)
        elif not isinstance(comparison.value, str) and column in listing.numbers:
            listing.passes[comparison] = Numbers(listing.numbers[column]).passing(comparison)


def _table_comparisons(requests: Sequence[MaskRequest]) -> list[Comparison]:
    mentions = dict.fromkeys(one for request in requests for one in request.mentions())
    return [one for one in mentions if isinstance(one, Comparison) and not _is_count(one)]


def _column_of(comparison: Comparison) -> str:
    return comparison.field_name.removeprefix(TABLE_PREFIX)


def _is_count(leaf: Hashable) -> bool:
    return isinstance(leaf, Comparison) and leaf.field_name in COUNT_FIELDS


def _any_row(passes: Flags, row_offsets: Ints) -> Flags:
    """Return whether any of each member's rows passes. Every member has a row."""
    return passes if len(passes) == len(row_offsets) - 1 else np.logical_or.reduceat(passes, row_offsets[:-1])


@dataclass(frozen=True)
class PendingMasks:
    """The masks that use MAC or MAF, with all their other leaves already judged. It is a `CountMasks`."""

    trees: dict[int, Node]  # by the mask's index
    truth: dict[Hashable, Flags]  # each other leaf's value on each row
    row_offsets: Ints

    def take(self, entries: Ints) -> "PendingMasks":
        row_offsets, rows = ragged.take(self.row_offsets, entries)
        return PendingMasks(self.trees, {leaf: values[rows] for leaf, values in self.truth.items()}, row_offsets)

    def join(self, offsets: Ints) -> "PendingMasks":
        return PendingMasks(self.trees, self.truth, self.row_offsets[offsets])

    def holding(self, mac: Floats, maf: Floats) -> dict[int, Flags]:
        member = ragged.owners(self.row_offsets)
        counts = {"MAC": mac[member], "MAF": maf[member]}

        def truth(leaf: Hashable, _negated: bool) -> Flags:
            if isinstance(leaf, Comparison) and leaf.field_name in counts:
                values = counts[leaf.field_name]
                return OPERATORS[leaf.operator](values, leaf.value) & ~np.isnan(values)
            return self.truth[leaf]

        return {mask: _any_row(evaluate(tree, truth), self.row_offsets) for mask, tree in self.trees.items()}


class Masks:
    """The requested masks. Each field is read once a block, and each leaf judged once, however many masks use it."""

    def __init__(self, requests: Sequence[MaskRequest], listing: Listing | None, files: Sequence[Annotations]) -> None:
        resolver = MaskResolver(listing, files)
        self._trees = resolver.resolve_all(requests)
        self._fields = resolver.fields
        self._leaves = list(dict.fromkeys(leaf for tree in self._trees for leaf in leaves(tree) if not _is_count(leaf)))
        self._count_trees = {mask: tree for mask, tree in enumerate(self._trees) if any(map(_is_count, leaves(tree)))}
        self._reads_subfields = any(isinstance(one.reader, Subfield) for each in self._fields.values() for one in each)

        self.names = tuple(request.name for request in requests)
        self.notes = resolver.notes
        self.describe_alt = tuple(
            not all(_is_count(leaf) or leaf == Everything() for leaf in leaves(tree)) for tree in self._trees
        )
        self.uses_vcf_consequences = not resolver.is_labelled and any(isinstance(one, HasTerm) for one in self._leaves)
        self.needs_effects = self.uses_vcf_consequences or self._reads_subfields
        self.needs_info = self.needs_effects or bool(self._fields)

    def judge(
        self, sites: Sites, source: int, members: Members, consequences: list[str], listed: dict[Hashable, Flags]
    ) -> tuple[Flags, PendingMasks | None]:
        """Return masks x members, and the masks that must wait for MAC and MAF.

        `listed` has, for each comparison with a column of the group file, whether each of its entries passes.
        """
        rows = _MaskRows(sites, members, consequences, by_transcript=self._reads_subfields)
        truth: dict[Hashable, Flags] = {}
        for leaf in self._leaves:
            if isinstance(leaf, HasTerm):
                truth[leaf] = rows.have(leaf)
            elif leaf in listed:
                truth[leaf] = listed[leaf][members.listed][rows.member]
            elif isinstance(leaf, Comparison):
                truth[leaf] = rows.passing(leaf, self._fields[leaf.field_name][source])
            else:
                truth[leaf] = np.ones(len(rows.member), bool)

        def most_favourable(leaf: Hashable, negated: bool) -> Flags:
            return np.full(len(rows.member), not negated) if _is_count(leaf) else truth[leaf]

        in_mask = np.array([_any_row(evaluate(tree, most_favourable), rows.offsets) for tree in self._trees])
        return in_mask, PendingMasks(self._count_trees, truth, rows.offsets) if self._count_trees else None


class _MaskRows:
    """The rows of one block's members, with the fields that have been read for them so far."""

    def __init__(self, sites: Sites, members: Members, consequences: list[str], *, by_transcript: bool) -> None:
        self._sites = sites
        self._consequences, self._consequence_of_member = factorize(consequences)
        self._entries: list[Entry | None] = []
        sizes = np.ones(len(consequences), np.int64)
        if by_transcript:
            for member, (entries, effect) in enumerate(zip(members.entries or [], members.effects or [], strict=True)):
                self._entries += [entries[index] for index in effect.most_affected] or [None]
                sizes[member] = len(effect.most_affected) or 1
        self.offsets = ragged.offsets(sizes)
        self.member = ragged.owners(self.offsets)
        self._allele = members.allele[self.member]
        self._values: dict[tuple[str, bool], Numbers | Words] = {}

    def have(self, leaf: HasTerm) -> Flags:
        """Return whether each row's member has this consequence."""
        holds = np.array([leaf.holds(consequence) for consequence in self._consequences], bool)
        return holds[self._consequence_of_member][self.member]

    def passing(self, comparison: Comparison, field: VcfField) -> Flags:
        """Return whether each row passes the comparison."""
        is_text = isinstance(comparison.value, str)
        key = (field.origin, is_text)
        if key not in self._values:
            cells = self._cells(field.reader, is_text)
            self._values[key] = (
                Words(cells) if is_text else Numbers.parse(cells, field.origin, self._sites, self._allele)
            )
        return self._values[key].passing(comparison)

    def _cells(self, reader: InfoField | Subfield, is_text: bool) -> list[str]:
        if isinstance(reader, Subfield):
            return list(map(reader.cell if is_text else reader.numeric_cell, self._entries))
        alleles = self._allele.tolist()
        cell_of = {allele: reader.cell(self._sites, allele) for allele in dict.fromkeys(alleles)}
        return [cell_of[allele] for allele in alleles]

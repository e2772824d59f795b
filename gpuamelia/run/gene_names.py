"""Gives sets their final names, once the first round has found where they all lie. See `sets.symbols` for why."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gpuamelia.contigs import Interval, canonical
from gpuamelia.output.tsv import text_cell
from gpuamelia.run.piece_result import PieceResult, Table
from gpuamelia.run.pieces import Piece
from gpuamelia.run.study import Study
from gpuamelia.sets.grouping import extents_by_set, gene_of


def found_extents(study: Study, gene_extents: Sequence[Table]) -> dict[str, list[Interval]]:
    """Return each set's first and last position on each of its contigs, over all of these pieces."""
    parts = []
    for extents in gene_extents:
        columns = (extents[name].tolist() for name in ("gene", "chrom", "start", "end"))
        contig_of = {chrom: canonical(chrom, study.autosomes) for chrom in set(extents["chrom"].tolist())}
        for gene, chrom, start, end in zip(*columns, strict=True):
            parts.append((gene, Interval(contig_of[chrom], start, end)))
    return extents_by_set(parts)


class GeneNames:
    """The final name of each set.

    The first round stores a set under a *key*, as genes that share a symbol can't be told apart until all are found.
    Later rounds, and all outputs, use its name.
    """

    def __init__(self, study: Study, found_at: dict[str, list[Interval]]) -> None:
        """`found_at` is the first round's `found_extents`."""
        self.name_of_key = study.catalog.settle_names(found_at)
        self._cell_of_key = {_cell(key): _cell(name) for key, name in self.name_of_key.items()}
        traits = b"|".join(re.escape(_cell(analysis.name)) for analysis in study.analyses)
        self._gene_cell = re.compile(b"(\n(?:%s)\t)([^\t]*)" % traits)

    def notes(self) -> list[str]:
        """Return what the summary says of the genes that share a symbol."""
        apart = {name for key, name in self.name_of_key.items() if name != gene_of(key)}
        if not apart:
            return []
        return [f"{len(apart):,} genes that share a symbol are tested apart, with names like {min(apart)}."]

    def in_extents(self, gene_extents: Sequence[Table]) -> list[Table]:
        """Return the first round's extents by name. A set that was tested under several keys has to be tested again."""
        key_counts = Counter(self.name_of_key.values())
        tables = []
        for table in map(self._in_table, gene_extents):
            has_several_keys = np.array([key_counts[name] > 1 for name in table["gene"].tolist()], bool)
            tables.append(table | {"deferred": table["deferred"] | has_several_keys})
        return tables

    def with_keys(self, pieces: Iterable[Piece]) -> list[Piece]:
        """Return pieces of a later round, each with the keys of its sets."""
        pairs_of = defaultdict(list)
        for key, name in self.name_of_key.items():
            pairs_of[name].append((key, name))
        return [
            replace(piece, name_of_key=tuple(pair for name in sorted(piece.only or ()) for pair in pairs_of[name]))
            for piece in pieces
        ]

    def in_result(self, result: PieceResult) -> PieceResult:
        """Return a result of the first round with names for its keys."""
        return replace(
            result,
            results=self._in_table(result.results),
            gene_extents=self._in_table(result.gene_extents),
            blocked=self._in_table(result.blocked),
        )

    def _in_table(self, table: Table) -> Table:
        """Return the table with names for the keys in its `gene` column."""
        if not table or not self.name_of_key:
            return table
        return table | {"gene": np.array([self.name_of_key[key] for key in table["gene"].tolist()], object)}

    def in_lines(self, text: memoryview) -> memoryview:
        """Return stored lines of a table that starts with the trait and the gene, with names for the keys."""
        if not self.name_of_key:
            return text
        parts = self._gene_cell.split(b"\n" + text)
        parts[2::3] = [self._cell_of_key[key] for key in parts[2::3]]
        return memoryview(b"".join(parts))[1:]


def _cell(text: str) -> bytes:
    return text_cell(text).encode()

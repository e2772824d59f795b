"""Cuts a scan into pieces. They depend on the study alone, so local, resumed, sharded and cluster runs share them.

The first round cuts the genotype files into spans, and tests the sets that lie within one. The second reads again the
records of the sets that turned out to cross spans, and tests those. So nothing depends on the order of the records.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gpuamelia.intervals import merge_by_group
from gpuamelia.model.calls import Source, Span
from gpuamelia.run.cuts import GeneGaps, is_worth_recutting
from gpuamelia.run.piece_result import Table
from gpuamelia.run.study import Study
from gpuamelia.sets.quality_sums import OPEN_BYTES, bytes_a_gene

# A piece should outweigh its overheads and hold most of its genes whole, and yet its memory must be bounded.
_FEWEST_RECORDS = 256
_MOST_RECORDS = 8192
_USUAL_RECORDS = 2048
_USUAL_CALLS = 8_000_000  # a small study has more records in a piece, to reach this many calls
_MOST_CALLS = 256_000_000  # from a dense file for a few traits, as the number of carriers isn't known beforehand
_MOST_CARRIERS = 2_000_000  # from a sparse file, over all traits. Each takes about 100 bytes.
_MOST_LITERAL_CALLS = 1_000_000  # the literal null keeps every call that is less than certain


@dataclass(frozen=True)
class Piece:
    """Some records to read, and which of their sets to test."""

    name: str
    spans: tuple[tuple[int, Span], ...]  # each with the index of its source
    cut_before: bool = False  # a set may go on in the piece before
    cut_after: bool = False
    only: frozenset[str] | None = None  # after the first round, the sets to test
    name_of_key: tuple[tuple[str, str], ...] = ()  # for those of them that the catalog knows by other names
    left_out: tuple[str, ...] = ()  # for --leave-one-out: the set in `only` is tested without each of these variants


def first_round(study: Study) -> list[Piece]:
    """Return pieces that cover every record that can be in a set, each with one span of one file."""
    pieces: list[Piece] = []
    intervals = study.catalog.intervals()
    gaps = GeneGaps(study.catalog) if any(map(is_worth_recutting, study.sources)) else None
    for index, source in enumerate(study.sources):
        spans = source.spans(_records(study, source), intervals)
        in_gaps: set[int] = set()
        if gaps and gaps.are_known and is_worth_recutting(source):
            spans, in_gaps = gaps.recut(source, spans)
        cuts = ({span.start for span in spans} & {span.stop for span in spans}) - in_gaps
        for span in spans:
            pieces.append(Piece(f"read-{len(pieces):06}", ((index, span),), span.start in cuts, span.stop in cuts))
    return pieces


def _records(study: Study, source: Source) -> int:
    """Return about how many of a source's records to put in a piece."""
    samples = len(source.samples)
    records = _clipped(_USUAL_CALLS / samples, _USUAL_RECORDS, _MOST_RECORDS)
    records = min(records, max(_most_records(study, source), _FEWEST_RECORDS))
    if study.inference.null == "literal":
        return min(records, max(_MOST_LITERAL_CALLS // samples, 16))
    return records


def _most_records(study: Study, source: Source) -> int:
    """Return how many of a source's records fit in a piece's memory."""
    carriers_a_record = getattr(source, "entries_per_record", None)
    if carriers_a_record is None:
        return _MOST_CALLS // (len(source.samples) * max(len(study.every_analysis) // 2, 1))
    return int(_MOST_CARRIERS / max(carriers_a_record * len(study.every_analysis), 1))


@dataclass
class FoundGene:
    """Where the first round found a gene's records."""

    spans: list[tuple[int, Span]] = field(default_factory=list)
    pieces: set[str] = field(default_factory=set)
    alleles: int = 0
    is_deferred: bool = False  # a piece left it untested


def find_genes(pieces: Sequence[Piece], gene_extents: Sequence[Table]) -> dict[str, FoundGene]:
    """Return where each gene is, from the extents that each piece of the first round recorded."""
    found: dict[str, FoundGene] = defaultdict(FoundGene)
    for piece, extents in zip(pieces, gene_extents, strict=True):
        ((source, _),) = piece.spans
        columns = (extents[name].tolist() for name in ("gene", "first_address", "last_address", "alleles", "deferred"))
        for name, first_address, last_address, alleles, is_deferred in zip(*columns, strict=True):
            gene = found[name]
            gene.spans.append((source, Span(first_address, last_address + 1)))
            gene.pieces.add(piece.name)
            gene.alleles += alleles
            gene.is_deferred |= bool(is_deferred)
    return found


def second_round(study: Study, pieces: Sequence[Piece], gene_extents: Sequence[Table]) -> list[Piece]:
    """Return the pieces for the genes that none of the first round's could test whole, from each one's extents."""
    found = find_genes(pieces, gene_extents)
    unfinished = {name: gene for name, gene in found.items() if gene.is_deferred or len(gene.pieces) > 1}
    compact = {name: gene for name, gene in unfinished.items() if len(gene.pieces) <= 2}
    scattered = {name: gene for name, gene in unfinished.items() if len(gene.pieces) > 2}

    most_genes = most_open_genes(study)
    # Small groups keep many workers busy. But scattered sets, such as pathways, each need much of the same records.
    groups = [
        *_grouped(compact, min(most_genes, _clipped(len(compact) / 16, 2, 32)), most_alleles(study)),
        *_grouped(scattered, most_genes, most_alleles(study)),
    ]
    return [
        Piece(
            f"join-{index:06}",
            merged_spans([span for name in group for span in found[name].spans]),
            only=frozenset(group),
        )
        for index, group in enumerate(groups)
    ]


def most_alleles(study: Study) -> int:
    """Return how many alleles fit in a piece's memory, counting each once for every set that it is in."""
    return min(_most_records(study, source) for source in study.sources)


def most_open_genes(study: Study) -> int:
    """Return how many genes a piece can keep everyone's sums of quality for, all at once."""
    if study.filters.quality != "genotype":
        return sys.maxsize
    return max(1, OPEN_BYTES // (bytes_a_gene(study.people, len(study.masks)) * len(study.every_analysis)))


def _grouped(genes: dict[str, FoundGene], most_genes: int, room: int) -> Iterator[list[str]]:
    """Yield the genes' names in groups of at most `most_genes`, whose alleles fit in `room` unless one gene's don't."""
    group: list[str] = []
    alleles = 0
    for name, gene in genes.items():
        if group and (len(group) == most_genes or alleles + gene.alleles > room):
            yield group
            group = []
            alleles = 0
        group.append(name)
        alleles += gene.alleles
    if group:
        yield group


def merged_spans(spans: list[tuple[int, Span]]) -> tuple[tuple[int, Span], ...]:
    """Return the (source, span) pairs in order, with those that overlap or touch made one."""
    rows = [(source, span.start, span.stop) for source, span in spans]
    columns = (column.tolist() for column in merge_by_group(*zip(*rows, strict=True)))
    return tuple((source, Span(start, stop)) for source, start, stop in zip(*columns, strict=True))


def _clipped(value: float, low: int, high: int) -> int:
    return int(min(max(value, low), high))

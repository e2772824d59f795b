"""The units of work. They depend on the study alone, so local, resumed, sharded and cluster runs share them.

The first round cuts the genotype files into spans, and tests the sets that lie within one. The second reads again the
records of the sets that turned out to cross spans, and tests those.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpuamelia.model.calls import Span
from gpuamelia.run.piece_result import Table
from gpuamelia.run.study import Study
from gpuamelia.sets.quality_sums import OPEN_BYTES, bytes_a_gene

_MOST_CALLS = 256_000_000  # in a task, which bounds its carriers


@dataclass(frozen=True)
class Piece:
    name: str
    spans: tuple[tuple[int, Span], ...]  # each with its source's place
    cut_before: bool = False  # another task reads the records just before
    cut_after: bool = False
    only: frozenset[str] | None = None  # the sets of a second-round task


def _records(samples: int, literal: bool) -> int:
    """Enough to outweigh a task's overheads and to hold most genes whole, and few enough to bound its memory."""
    records = min(int(np.clip(8e6 / samples, 2048, 8192)), max(_MOST_CALLS // samples, 256))
    # The literal null keeps every call that is less than certain.
    return min(records, max(1_000_000 // samples, 16)) if literal else records


def first_round(study: Study) -> list[Piece]:
    tasks: list[Piece] = []
    intervals, literal = study.catalog.intervals(), study.analyses[0].inference.null == "literal"
    for place, source in enumerate(study.sources):
        spans = source.spans(_records(len(source.samples), literal), intervals)
        starts, stops = {span.start for span in spans}, {span.stop for span in spans}
        for span in spans:
            tasks.append(Piece(f"read-{len(tasks):06}", ((place, span),), span.start in stops, span.stop in starts))
    return tasks


def second_round(study: Study, tasks: Sequence[Piece], gene_extents: Sequence[Table]) -> list[Piece]:
    """`gene_extents` has each first-round task's."""
    found: dict[str, list[tuple[int, Span]]] = defaultdict(list)
    tasks_of: dict[str, set[str]] = defaultdict(set)
    alleles: Counter[str] = Counter()
    deferred: set[str] = set()
    for task, seen in zip(tasks, gene_extents, strict=True):
        columns = (seen[name].tolist() for name in ("gene", "first_address", "last_address", "alleles", "deferred"))
        for gene, first, last, count, is_deferred in zip(*columns, strict=True):
            found[gene].append((task.spans[0][0], Span(first, last + 1)))
            tasks_of[gene].add(task.name)
            alleles[gene] += count
            if is_deferred:
                deferred.add(gene)
    genes = [gene for gene in found if gene in deferred or len(tasks_of[gene]) > 1]
    people = len(study.columns[0])
    fitting = max(1, OPEN_BYTES // (bytes_a_gene(people, len(study.masks)) * len(study.analyses)))
    # Small groups keep many workers busy. But scattered sets, such as pathways, each need much of the same records.
    local, scattered = ([gene for gene in genes if (len(tasks_of[gene]) > 2) == far] for far in (False, True))
    groups = [
        *_grouped(local, min(fitting, int(np.clip(len(local) / 16, 2, 32))), alleles, _MOST_CALLS // people),
        *_grouped(scattered, fitting, alleles, _MOST_CALLS // people),
    ]
    return [
        Piece(f"join-{place:06}", _merged([span for gene in group for span in found[gene]]), only=frozenset(group))
        for place, group in enumerate(groups)
    ]


def _grouped(genes: list[str], most_genes: int, alleles: Counter[str], most_alleles: int) -> Iterator[list[str]]:
    group: list[str] = []
    for gene in genes:
        if group and (len(group) == most_genes or sum(map(alleles.__getitem__, [*group, gene])) > most_alleles):
            yield group
            group = []
        group.append(gene)
    if group:
        yield group


def _merged(spans: list[tuple[int, Span]]) -> tuple[tuple[int, Span], ...]:
    merged: list[tuple[int, Span]] = []
    for source, span in sorted(spans):
        if merged and merged[-1][0] == source and span.start <= merged[-1][1].stop:
            merged[-1] = source, Span(merged[-1][1].start, max(span.stop, merged[-1][1].stop))
        else:
            merged.append((source, span))
    return tuple(merged)

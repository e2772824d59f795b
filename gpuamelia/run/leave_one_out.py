"""--leave-one-out: a last round of pieces, whose sets are a gene's but for one variant.

Each such set goes through the same steps as any other, so its p is the one that --exclude-variants would give.
"""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpuamelia.errors import OptionError, shortened
from gpuamelia.model.calls import Sites
from gpuamelia.model.membership import Membership
from gpuamelia.output import tsv, variants
from gpuamelia.run.piece_result import PieceResult, Table
from gpuamelia.run.pieces import Piece, find_genes, merged_spans, most_alleles, most_open_genes
from gpuamelia.run.study import Study
from gpuamelia.sets.filters import Status

MOST_VARIANTS = 2000  # in a gene, since the work grows with their square
_MOST_ALLELES = 8192  # over the sets of a piece, so that one gene keeps many cores busy
_SEPARATOR = "\t"  # No gene's name has one.


class Variant(NamedTuple):
    chrom: str
    pos: int
    id: str
    ref: str
    alt: str

    @property
    def key(self) -> str:
        """CHROM:POS:REF:ALT, as `Sites.allele_name` gives it."""
        return f"{self.chrom}:{self.pos}:{self.ref}:{self.alt}"


def set_name(gene: str, variant_key: str) -> str:
    """Return the name of the gene's set that lacks this variant."""
    return f"{gene}{_SEPARATOR}{variant_key}"


def gene_of_set(name: str) -> str:
    """Return the gene of a set that `set_name` named."""
    return name.rpartition(_SEPARATOR)[0]


def without_each(members: Membership, sites: Sites, left_out: Sequence[str]) -> Membership:
    """Return one gene's members once for each variant to leave out, in a set that lacks that variant."""
    keys = [sites.allele_name(allele) for allele in members.allele.tolist()]
    entries, lacking = np.nonzero(np.array(keys, object)[:, None] != np.array(left_out, object))
    names = [set_name(members.name[0], key) for key in left_out] if members.name else []
    return replace(members.take(entries), name=[names[index] for index in lacking.tolist()])


class UsedVariants:
    """The variants that the first round used, from its lines of variants.tsv."""

    def __init__(self) -> None:
        self.name_of_key: dict[str, str] = {}  # from `run.gene_names`, once the first round is over
        # By piece, so that their order doesn't depend on which piece was read first.
        self._rows: dict[str, list[dict[str, str]]] = {}

    def add(self, piece: Piece, result: PieceResult) -> None:
        """Keep the used variants of a piece that has just been read."""
        text = io.StringIO(result.text["variants"].tobytes().decode(), newline="")
        rows = csv.DictReader(text, variants.COLUMNS, delimiter="\t")
        self._rows[piece.name] = [row for row in rows if row["status"] == Status.USED.label]

    def by_gene(self) -> dict[str, dict[Variant, set[tuple[str, str]]]]:
        """Return each gene's variants in the files' order, each with the (trait, mask) pairs that use it."""
        genes: dict[str, dict[Variant, set[tuple[str, str]]]] = defaultdict(lambda: defaultdict(set))
        for piece in sorted(self._rows):
            for cells in self._rows[piece]:
                row = {name: tsv.original_text(cell) for name, cell in cells.items()}
                variant = Variant(row["chrom"], int(row["pos"]), row["id"], row["ref"], row["alt"])
                gene = self.name_of_key.get(row["gene"], row["gene"])
                genes[gene][variant].add((row["trait"], row["mask"]))
        return genes


def leave_one_out_round(
    study: Study, first_round: Sequence[Piece], gene_extents: Sequence[Table], used: UsedVariants
) -> list[Piece]:
    """Return pieces that each test one gene without each of some of its variants."""
    found = find_genes(first_round, gene_extents)
    pieces: list[Piece] = []
    for name, gene_variants in used.by_gene().items():
        keys = list(dict.fromkeys(variant.key for variant in gene_variants))
        if len(keys) > MOST_VARIANTS:
            raise OptionError(
                f"--leave-one-out: {shortened(name)} has {len(keys):,} variants, and the limit is {MOST_VARIANTS:,}. "
                "Narrow --mask, --maf or --region."
            )
        gene = found[name]
        size = max(1, min(min(most_alleles(study), _MOST_ALLELES) // gene.alleles, most_open_genes(study)))
        for first in range(0, len(keys), size):
            left_out = tuple(keys[first : first + size])
            pieces.append(
                Piece(f"omit-{len(pieces):06}", merged_spans(gene.spans), only=frozenset([name]), left_out=left_out)
            )
    return pieces

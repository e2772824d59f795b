"""GTF and GFF3: each gene's exons."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from gpuamelia.readers.genes.lines import NOT_DATA, Lines
from gpuamelia.readers.genes.records import Ranges

FEATURES = ("exon", "CDS", "gene")  # the first kind that the file has is used
GTF_NAME = re.compile(r'gene_name "([^"]+)"')
GTF_ATTRIBUTE = re.compile(r'(\w+) +"*([^";]+)')
GFF_NAME = re.compile(r"gene_name=([^;\n]+)")
GFF_ATTRIBUTE = re.compile(r"([\w-]+)=([^;\n]+)")
IS_GFF = re.compile(r"\s*[\w-]+=")

Feature = tuple[str, str, str, str]  # name, contig, start, end


def read_gff(lines: Lines) -> Ranges:
    # Transcripts share most of their exons, so each distinct one is kept once, with a line number for messages.
    found: dict[str, dict[Feature, int]] = {kind: {} for kind in FEATURES}
    exons = found["exon"]
    tree = _Tree()
    for number, text in lines.raw():
        cells = text.split("\t", 8)
        if len(cells) < 9 or text[0] == "#":
            if text.startswith("##FASTA"):
                break
            if NOT_DATA.match(text):
                continue
            cells = text.split(None, 8)
            if len(cells) < 9:
                raise lines.fault(number, f"GTF and GFF3 have 9 tab-separated columns, and this has {len(cells)}.")
        chrom, _, kind, start, end, _, _, _, attributes = cells
        if kind == "exon" and (name := GTF_NAME.search(attributes)):
            exons[name[1], chrom, start, end] = number
        elif kind == "exon" or (not exons and kind in found):
            names = list(tree.names(attributes))
            if not names:
                raise lines.fault(number, f"this {kind} has no gene_name, gene_id or Parent.")
            found[kind].update(((name, chrom, start, end), number) for name in names)
        if kind not in ("exon", "CDS") and "ID=" in attributes:
            tree.add(attributes)

    kind = next((kind for kind in FEATURES if found[kind]), "exon")
    ranges = Ranges(gene_models=True, understood_as=f"GTF or GFF3 ({kind} features)")
    for (owner, chrom, start, end), number in found[kind].items():
        first, last = lines.position(number, start.strip()), lines.position(number, end.strip())
        if not 0 < first <= last:
            raise lines.fault(number, f"the range from {first} to {last} holds no base.")
        ranges.add(tree.gene(owner), chrom, first, last)
    return ranges


class _Tree:
    """GFF3 may name a gene only on an exon's grandparent, which may come later in the file."""

    PARENT = "\t"  # marks an ID that stands in for a name

    def __init__(self) -> None:
        self._owner: dict[str, str] = {}

    def add(self, attributes: str) -> None:
        if own := dict(GFF_ATTRIBUTE.findall(attributes)).get("ID"):
            self._owner[own] = next(self.names(attributes), own)

    def names(self, attributes: str) -> Iterator[str]:
        if not IS_GFF.match(attributes):
            values = dict(GTF_ATTRIBUTE.findall(attributes))
            yield from [values[key].strip() for key in ("gene_name", "gene", "gene_id") if key in values][:1]
        elif name := GFF_NAME.search(attributes):
            yield unquote(name[1])
        else:
            values = dict(GFF_ATTRIBUTE.findall(attributes))
            if "Parent" in values and "gene" not in values:
                yield from (self.PARENT + parent for parent in values["Parent"].split(","))
            else:
                yield from [unquote(values[key]) for key in ("gene", "Name", "gene_id", "ID") if key in values][:1]

    def gene(self, owner: str) -> str:
        for _ in range(10):  # deeper than any real model; a cycle ends here
            if not owner.startswith(self.PARENT) or owner[1:] not in self._owner:
                break
            owner = self._owner[owner[1:]]
        return " ".join(owner.split())

"""GTF and GFF3: each gene's exons."""

import re
from functools import cache
from itertools import starmap
from urllib.parse import unquote

from gpuamelia.readers.genes.lines import NOT_DATA, Lines
from gpuamelia.readers.genes.records import Ranges

_FEATURE_TYPES = ("exon", "CDS", "gene")  # The first that the file has is used.
_USUAL_GTF = re.compile(r'(?P<id_text>gene_id "(?P<id>[^"]*)").*?(?P<name_text>gene_name "(?P<name>[^"]+)")')
_GTF_ATTRIBUTE = re.compile(r'(\w+) +"*([^";]+)')
_GFF_ATTRIBUTE = re.compile(r"([\w-]+)=([^;\n]+)")
_USUAL_GFF_NAME = re.compile(r"gene_name=([^;\n]+)")
_USUAL_GFF_ID = re.compile(r"gene_id=([^;\n]+)")
_IS_GFF = re.compile(r"\s*[\w-]+=")
_DEEPEST_PARENT = 10  # deeper than any real gene model, so that a cycle of parents ends

# A gene's name and ID, as far as a line gives them, and the ID of the parent that may give the rest. "" where unknown.
_Owner = tuple[str, str, str]


def read_gff(lines: Lines) -> Ranges:
    # Transcripts share most of their exons, so each distinct one is kept once, with a line number for messages.
    features: dict[str, dict[tuple[_Owner, str, str, str], int]] = {kind: {} for kind in _FEATURE_TYPES}
    exons = features["exon"]
    owner_by_id: dict[str, _Owner] = {}
    last_owner: _Owner = ("", "", "")
    id_text = name_text = "\n\n"  # how the last exon wrote these; at first, something that no line has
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

        if kind == "CDS" and exons:
            continue
        # Ensembl's and GENCODE's GTF files have millions of exons, and most are of the same gene as the last.
        if kind == "exon" and attributes.startswith(id_text) and name_text in attributes:
            exons[last_owner, chrom, start, end] = number
        elif kind == "exon" and (usual := _USUAL_GTF.match(attributes)):
            id_text = usual["id_text"]
            name_text = usual["name_text"]
            last_owner = (usual["name"], usual["id"], "")
            exons[last_owner, chrom, start, end] = number
        elif kind == "exon" or (not exons and kind in features):
            owners = _owners(attributes, is_gene=kind == "gene")
            if not owners:
                raise lines.fault(number, f"this {kind} has no gene_name, gene_id or Parent.")
            for owner in owners:
                features[kind][owner, chrom, start, end] = number
        if kind not in ("exon", "CDS") and "ID=" in attributes:
            feature_id = dict(_GFF_ATTRIBUTE.findall(attributes)).get("ID")
            if feature_id and _IS_GFF.match(attributes):
                owner_by_id[feature_id] = _owners(attributes, is_gene=not kind.endswith(("RNA", "transcript")))[0]

    @cache
    def gene_of(name: str, gene_id: str, parent: str) -> tuple[str, str]:
        """Return the gene's name and ID. GFF3 may give them only on an exon's grandparent, later in the file."""
        for _ in range(_DEEPEST_PARENT):
            if (name and gene_id) or parent not in owner_by_id:
                break
            parent_name, parent_gene_id, parent = owner_by_id[parent]
            name = name or parent_name
            gene_id = gene_id or parent_gene_id
        return " ".join((name or gene_id or parent).split()), gene_id

    kind = next((kind for kind in _FEATURE_TYPES if features[kind]), "exon")
    ranges = Ranges(gene_models=True, has_gene_ids=True, understood_as=f"GTF or GFF3 ({kind} features)")
    if not features[kind]:
        return ranges
    exon_owners, chroms, starts, ends = zip(*features[kind], strict=True)
    numbers = list(features[kind].values())
    genes = list(starmap(gene_of, exon_owners))
    ranges.name = [gene_name for gene_name, _ in genes]
    ranges.model = [gene_id for _, gene_id in genes]
    ranges.chrom = list(chroms)
    ranges.start = lines.positions(numbers, starts)
    ranges.end = lines.positions(numbers, ends)
    for number, first, last in zip(numbers, ranges.start, ranges.end, strict=True):
        if not 0 < first <= last:
            raise lines.fault(number, f"the range from {first} to {last} holds no base.")
    return ranges


def _owners(attributes: str, *, is_gene: bool) -> list[_Owner]:
    """Return what the attributes say of the feature's gene: once for each parent, and not at all if nothing."""
    if not _IS_GFF.match(attributes):
        values = dict(_GTF_ATTRIBUTE.findall(attributes))
        name = _first_of(values, "gene_name", "gene", "gene_id").strip()
        return [(name, values.get("gene_id", "").strip(), "")] if name else []

    if (usual_name := _USUAL_GFF_NAME.search(attributes)) and (usual_id := _USUAL_GFF_ID.search(attributes)):
        return [(unquote(usual_name[1]), usual_id[1], "")]
    values = dict(_GFF_ATTRIBUTE.findall(attributes))
    if "Parent" in values:
        # The Name of an exon or a transcript isn't its gene's.
        name = unquote(_first_of(values, "gene_name", "gene"))
        return [(name, "", parent) for parent in values["Parent"].split(",")]
    name = unquote(_first_of(values, "gene_name", "gene", "Name", "gene_id", "ID"))
    # The ID of an exon or a transcript with no parent says nothing of its gene.
    gene_id = _first_of(values, "gene_id", "ID") if is_gene else values.get("gene_id", "")
    return [(name, gene_id, "")] if name else []


def _first_of(values: dict[str, str], *keys: str) -> str:
    return next((values[key] for key in keys if key in values), "")

"""The GMT format for sets of genes: a name, a description, and then the genes."""

from pathlib import Path

from gpuamelia.readers.cells import NO_VALUE, is_number
from gpuamelia.readers.genes.formats import check_names
from gpuamelia.readers.genes.lines import Lines
from gpuamelia.readers.text import open_text


def read_gmt(path: Path) -> dict[str, list[str]]:
    """Return each set's genes, in the file's order and without repeats."""
    gene_sets: dict[str, list[str]] = {}
    with open_text(path) as handle:
        lines = Lines(path, enumerate(handle, 1), "gene sets", keeps_gaps=True)
        for number, cells in lines:
            name = cells[0]
            genes = [gene for cell in cells[2:] for gene in (_genes_in(cell) if "," in cell else [cell])]
            genes = [gene for gene in dict.fromkeys(genes) if gene.lower() not in NO_VALUE]
            if not genes or name.lower() in NO_VALUE:
                raise lines.fault(number, "expected a set's name, a description and its genes, separated by tabs.")
            if set(gene_sets.setdefault(name, genes)) != set(genes):
                raise lines.fault(number, f"the set {name[:40]!r} is defined twice. Rename one.")
    check_names(list(gene_sets), path)
    return gene_sets


def _genes_in(cell: str) -> list[str]:
    """Return the genes that commas join in a cell. Enrichr writes a weight after each gene, as in `ABC1,1.0`."""
    first, *others = map(str.strip, cell.split(","))
    is_weighted = len(others) == 1 and is_number(others[0]) and ("." in others[0] or not first.isdecimal())
    return [first] if is_weighted else [first, *others]

"""variants.tsv: every allele of every set, with its counts and what became of it."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Sites
from gpuamelia.model.membership import Membership
from gpuamelia.output.tsv import NO_VALUE, number_cells, text_cell, text_cells
from gpuamelia.sets.collector import VariantQC
from gpuamelia.sets.filters import Mask, Status
from gpuamelia.sets.sample_index import CASE, CONTROL

COLUMNS = [
    *("trait", "gene", "mask", "chrom", "pos", "id", "ref", "alt", "consequence", "minor", "maf", "weight"),
    *("case_carriers", "control_carriers", "case_called", "control_called", "case_quality", "control_quality"),
    *("z", "status", "case_homozygotes", "control_homozygotes", "p"),
]
HEADER = "\t".join(COLUMNS) + "\n"
_STATUS_CELLS = [status.label for status in Status]


class TraitVariants(NamedTuple):
    """What became of a block's members for one trait."""

    name: str
    binary: bool
    qc: VariantQC


def lines(sites: Sites, members: Membership, masks: Sequence[Mask], traits: Sequence[TraitVariants]) -> str:
    """Return a line for each member, trait and mask, in that order."""
    genes = text_cells(members.name)
    consequences = text_cells(members.consequence)
    described = _joined([*site_columns(sites, members.allele).values(), consequences])
    by_trait_and_mask = []
    for trait in traits:
        trait_cell = text_cell(trait.name)
        before_status, after_status = _number_cells(trait)
        for mask, statuses in zip(masks, trait.qc.status.tolist(), strict=True):
            mask_cell = text_cell(mask.label)
            by_trait_and_mask.append(
                [
                    f"{trait_cell}\t{gene}\t{mask_cell}\t{site}\t{before}\t{_STATUS_CELLS[status]}\t{after}\n"
                    for gene, site, before, status, after in zip(
                        genes, described, before_status, statuses, after_status, strict=True
                    )
                ]
            )
    return "".join(chain.from_iterable(zip(*by_trait_and_mask, strict=True)))


def site_columns(sites: Sites, alleles: Ints) -> dict[str, list[str]]:
    """Return the cells of `chrom`, `pos`, `id`, `ref` and `alt` for these alleles."""
    indices = alleles.tolist()
    return {
        "chrom": [text_cell(sites.chrom)] * len(indices),
        "pos": list(map(str, sites.pos[alleles].tolist())),
        "id": text_cells([sites.id[index] for index in indices]),
        "ref": text_cells([sites.ref[index] for index in indices]),
        "alt": text_cells([sites.alt[index] for index in indices]),
    }


def _number_cells(trait: TraitVariants) -> tuple[list[str], list[str]]:
    """Return each member's cells from `minor` up to `status`, and those after `status`, joined by tabs."""
    variants = trait.qc.variants
    with np.errstate(invalid="ignore"):
        mean_quality = variants["quality_sum"] / variants["called"] * variants["site_quality"][:, None]

    def by_group(template: str, pair: np.ndarray) -> list[list[str]]:
        if trait.binary:
            return [number_cells(pair[:, CASE], template), number_cells(pair[:, CONTROL], template)]
        return [number_cells(pair[:, CONTROL], template), [NO_VALUE] * len(pair)]  # everyone goes in the cases' column

    before_status = [
        np.array(["ALT", "REF"], object)[trait.qc.minor_is_ref.astype(int)].tolist(),
        number_cells(variants["maf"], "%.8g"),
        number_cells(variants["weight"], "%.8g"),
        *by_group("%d", variants["carriers"]),
        *by_group("%d", variants["called"]),
        *by_group("%.6f", mean_quality),
        number_cells(trait.qc.z, "%.3f"),
    ]
    after_status = [*by_group("%d", variants["homozygotes"]), number_cells(trait.qc.p, "%.6g")]
    return _joined(before_status), _joined(after_status)


def _joined(columns: list[list[str]]) -> list[str]:
    return list(map("\t".join, zip(*columns, strict=True)))


def absent_lines(listed: Sequence[tuple[str, str]], traits: Sequence[str], masks: Sequence[Mask]) -> str:
    """Return the lines for the (set, variant) pairs of a group file that no genotype file has."""
    cells = dict.fromkeys(COLUMNS, NO_VALUE)
    cells |= {"trait": "{0}", "gene": "{1}", "mask": "{2}", "id": "{3}", "status": Status.NOT_IN_GENOTYPES.label}
    template = "\t".join(cells.values()) + "\n"
    trait_cells = text_cells(traits)
    mask_cells = text_cells([mask.label for mask in masks])
    return "".join(
        template.format(trait, text_cell(gene), mask, text_cell(variant))
        for gene, variant in listed
        for trait in trait_cells
        for mask in mask_cells
    )

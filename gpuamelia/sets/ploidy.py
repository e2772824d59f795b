"""Which ploidy region a variant lies in: the part of the genome, as far as sex is concerned."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuamelia.contigs import HUMAN_AUTOSOMES, Interval, names_pseudo_autosomal_region
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Sites
from gpuamelia.options import Build
from gpuamelia.readers.vcf_header import structured_lines

# X and Y are those chromosomes outside their pseudo-autosomal regions (PARs), which are analysed as autosomes are.
# UNCLEAR is a PAR in only one of the builds that the file may use. MIXED is never a variant's region, but that of a set
# with variants both on an autosome and on X or Y.
AUTOSOME, X, Y, PAR, UNCLEAR, MIXED = range(6)


class _Assembly(NamedTuple):
    name_pattern: str  # of its FASTA files
    lengths: tuple[int, int, int]  # of X, chromosome 1 and Y
    pars: dict[str, list[tuple[int, int]]]  # the first and last position of each, by contig


_ASSEMBLIES: dict[Build, _Assembly] = {
    "GRCh37": _Assembly(
        r"GRCh37|hg19|hs37|\bb37|_v37",
        (155_270_560, 249_250_621, 59_373_566),
        {"X": [(60_001, 2_699_520), (154_931_044, 155_260_560)], "Y": [(10_001, 2_649_520), (59_034_050, 59_363_566)]},
    ),
    "GRCh38": _Assembly(
        r"GRCh38|hg38|\bb38|assembly38",
        (156_040_895, 248_956_422, 57_227_415),
        {"X": [(10_001, 2_781_479), (155_701_383, 156_030_895)], "Y": [(10_001, 2_781_479), (56_887_903, 57_217_415)]},
    ),
    "CHM13": _Assembly(
        r"CHM13|\bhs1\b",
        (154_259_566, 248_387_328, 62_460_029),
        {"X": [(1, 2_394_410), (153_925_835, 154_259_566)], "Y": [(1, 2_458_320), (62_122_810, 62_460_029)]},
    ),
}
_USUAL_BUILDS: tuple[Build, ...] = ("GRCh37", "GRCh38")  # a file that doesn't say is taken to use one of these
OUTSIDE_PARS = Interval("X", 2_781_480, 153_925_834)  # in every build


def detect_build(header: Sequence[str]) -> Build:
    """Return the build that the lengths of the contigs show, or else the reference's name, or else "auto"."""
    lengths = {contig.get("length") for contig in structured_lines(header, "contig")}
    # Y comes last, since early releases of CHM13 were used with GRCh38's.
    for chromosome in range(3):
        builds = [build for build, known in _ASSEMBLIES.items() if str(known.lengths[chromosome]) in lengths]
        if builds:
            break
    else:
        text = "\n".join(line for line in header if line.startswith(("##contig", "##reference")))
        builds = [build for build, known in _ASSEMBLIES.items() if re.search(known.name_pattern, text, re.IGNORECASE)]
    return builds[0] if len(builds) == 1 else "auto"


def ploidy_regions_of(sites: Sites, alleles: Ints, build: Build) -> Ints:
    """Return the ploidy region of each of these alleles."""
    pos = sites.pos[alleles]
    if sites.contig not in ("X", "Y"):
        return np.full(len(pos), AUTOSOME)
    if names_pseudo_autosomal_region(sites.chrom, sites.autosomes):
        return np.full(len(pos), PAR)
    outside = X if sites.contig == "X" else Y
    if build == "auto" and sites.autosomes != HUMAN_AUTOSOMES:
        return np.full(len(pos), outside)

    in_par_by_build = [
        np.any([(start <= pos) & (pos <= end) for start, end in _ASSEMBLIES[candidate].pars[sites.contig]], axis=0)
        for candidate in (_USUAL_BUILDS if build == "auto" else (build,))
    ]
    return np.select([np.all(in_par_by_build, axis=0), np.any(in_par_by_build, axis=0)], [PAR, UNCLEAR], outside)


def may_overlap_par(interval: Interval) -> bool:
    """Return whether the interval overlaps a pseudo-autosomal region of any human build."""
    pars = (par for assembly in _ASSEMBLIES.values() for par in assembly.pars.get(interval.contig, ()))
    return any(start <= interval.end and interval.start <= end for start, end in pars)


def unclear_build_error(sites: Sites, allele: int) -> InputError:
    """Return the error for an allele whose ploidy region is UNCLEAR."""
    return InputError(
        f"{sites.chrom}:{sites.pos[allele]} is pseudo-autosomal in only one of GRCh37 and GRCh38, and the genotype "
        "file's header doesn't say which build it uses. Give --build GRCh37, GRCh38 or CHM13."
    )

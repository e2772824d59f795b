"""Which part of the genome a variant lies in, as far as sex is concerned."""

import re
from collections.abc import Sequence

import numpy as np

from gpuamelia.contigs import Interval, canonical
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Sites
from gpuamelia.options import Build

# PAR is analysed as AUTOSOME is, except that its half calls are haploid. UNCLEAR is PAR in one build only.
# MIXED is for a set, not a variant: one that has AUTOSOME or PAR, and X or Y too.
AUTOSOME, X, Y, PAR, UNCLEAR, MIXED = range(6)

_PARS = {
    "GRCh37": {
        "X": [(60_001, 2_699_520), (154_931_044, 155_260_560)],
        "Y": [(10_001, 2_649_520), (59_034_050, 59_363_566)],
    },
    "GRCh38": {
        "X": [(10_001, 2_781_479), (155_701_383, 156_030_895)],
        "Y": [(10_001, 2_781_479), (56_887_903, 57_217_415)],
    },
}
_CONTIG_LENGTHS: dict[Build, set[int]] = {
    "GRCh37": {249_250_621, 155_270_560, 59_373_566},
    "GRCh38": {248_956_422, 156_040_895, 57_227_415},
}
_BUILD_NAMES: dict[Build, str] = {"GRCh37": r"GRCh37|hg19|hs37|\bb37|_v37", "GRCh38": r"GRCh38|hg38|\bb38|assembly38"}
OUTSIDE_PARS = Interval("X", 2_781_480, 154_931_043)  # in both builds


def detect_build(header: Sequence[str]) -> Build:
    """From the length of chromosome 1, X or Y, or else the reference's name. "auto" if the header doesn't say."""
    text = "\n".join(line for line in header if line.startswith(("##contig", "##reference")))
    lengths = set(map(int, re.findall(r"length=(\d+)", text)))
    builds = [build for build, known in _CONTIG_LENGTHS.items() if known & lengths]
    builds = builds or [build for build, name in _BUILD_NAMES.items() if re.search(name, text, re.IGNORECASE)]
    return builds[0] if len(builds) == 1 else "auto"


def ploidy_regions_of(sites: Sites, alleles: Ints, build: Build) -> Ints:
    contig, pos = canonical(sites.chrom), sites.pos[alleles]
    if contig not in ("X", "Y"):
        return np.full(len(pos), AUTOSOME)
    if sites.chrom.upper().removeprefix("CHR") in ("25", "XY", "PAR1", "PAR2"):
        return np.full(len(pos), PAR)
    inside = [
        np.any([(start <= pos) & (pos <= end) for start, end in pars[contig]], axis=0)
        for name, pars in _PARS.items()
        if build in (name, "auto")
    ]
    return np.where(np.all(inside, axis=0), PAR, np.where(np.any(inside, axis=0), UNCLEAR, X if contig == "X" else Y))


def refuse_unclear(sites: Sites, allele: int) -> InputError:
    return InputError(
        f"{sites.chrom}:{sites.pos[allele]} is pseudo-autosomal in only one of GRCh37 and GRCh38, and the genotype "
        "file's header doesn't say which it uses. Give --build GRCh37 or --build GRCh38."
    )

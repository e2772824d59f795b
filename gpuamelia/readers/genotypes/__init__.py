"""Opens genotype files as `Source`s: VCF, BCF and PLINK.

Each format's modules are imported only when it is used, since Numba and pgenlib are slow to load.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.calls import Source
from gpuamelia.options import FilterOptions, GenotypeOptions
from gpuamelia.readers.genotypes.chromosome_set import Contigs, count_autosomes

if TYPE_CHECKING:
    from gpuamelia.readers.genotypes.record_file import RecordFile


def open_sources(options: GenotypeOptions, scratch: Path) -> list[Source]:
    """Return a source for each file, in the order given.

    Pipes and plain gzip are copied into the folder `scratch`, which must last as long as the sources are read.
    """
    if not (options.vcf or options.bfile or options.pfile):
        raise OptionError("No genotypes were given. Use --vcf, --bfile or --pfile.")
    sources: list[Source] = []
    contigs = []
    try:
        for path in options.vcf:
            file = _open_vcf_or_bcf(Path(path), scratch)
            sources.append(file)
            contigs.append(Contigs(file.name, file.header, file.highest_positions))
        if options.bfile or options.pfile:
            from gpuamelia.readers.genotypes.plink import BFILE, PFILE, PlinkSource

            for prefixes, suffixes in (options.bfile, BFILE), (options.pfile, PFILE):
                for prefix in prefixes:
                    fileset = PlinkSource(Path(prefix), suffixes)
                    sources.append(fileset)
                    contigs.append(Contigs(fileset.name, fileset.header, fileset.variants.highest_positions()))
    except OSError as error:
        raise InputError(f"{error.filename or 'The genotypes'} can't be read: {error.strerror}.") from None
    autosomes = options.autosomes or count_autosomes(contigs)
    for source in sources:
        source.autosomes = autosomes
    return sources


def refuse_unusable_filters(sources: Sequence[Source], filters: FilterOptions) -> None:
    """Refuse --min-depth and --min-allele-balance if any file's records lack the fields that they need."""
    needs: list[tuple[str, tuple[str, ...]]] = []
    if filters.min_depth:
        needs.append(("--min-depth", ("DP", "AD", "LAD")))
    if filters.min_allele_balance:
        needs.append(("--min-allele-balance", ("AD", "LAD")))
    for option, keys in needs:
        for source in sources:
            # A file with no records has no spans, and no call that could escape the filter.
            if source.format_keys.isdisjoint(keys) and source.spans(sys.maxsize):
                raise OptionError(
                    f"{option} needs FORMAT/{' or '.join(keys)}, which the records of {source.name} don't have. "
                    "Leave the option out, or give a VCF or BCF that has the field."
                )


def on_device(source: Source, gpu: Any) -> Source:
    """Return a source with the same calls that reads on an `engine.gpu.Gpu`, in the process that has it.

    That is the same source if `gpu` is None, if the file isn't a BGZF VCF, or if nvCOMP isn't installed.
    """
    if gpu is None:
        return source
    from gpuamelia.readers.genotypes.gpu_vcf import on_gpu

    return on_gpu(source, gpu)


def is_regular_file(path: Path) -> bool:
    """Return whether another process could open the same bytes, which it couldn't for a pipe."""
    return str(path) != "-" and path.resolve().is_file() and not path.resolve().is_relative_to("/dev/fd")


def _open_vcf_or_bcf(path: Path, scratch: Path) -> "RecordFile":
    from gpuamelia.readers.genotypes.bcf import BcfSource
    from gpuamelia.readers.genotypes.seekable import open_seekable
    from gpuamelia.readers.genotypes.vcf import VcfSource

    stream = open_seekable(path, scratch)
    original = path if is_regular_file(path) else stream.path
    return BcfSource(stream, original) if stream.begins_with(b"BCF") else VcfSource(stream, original)

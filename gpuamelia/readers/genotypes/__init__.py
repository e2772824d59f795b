"""Opens genotype files as `Source`s: VCF, BCF and PLINK.

Each format's modules are imported only when it is used, since Numba and pgenlib are slow to load.
"""

from pathlib import Path

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.calls import Source
from gpuamelia.options import GenotypeOptions


def open_sources(options: GenotypeOptions, scratch: Path) -> list[Source]:
    """Return a source for each file, in the order given.

    Pipes and plain gzip are copied into the folder `scratch`, which must last as long as the sources are read.
    """
    if not (options.vcf or options.bfile or options.pfile):
        raise OptionError("No genotypes were given. Use --vcf, --bfile or --pfile.")
    try:
        sources = [_open_vcf_or_bcf(Path(path), scratch) for path in options.vcf]
        if options.bfile or options.pfile:
            from gpuamelia.readers.genotypes.plink import BFILE, PFILE, PlinkSource

            sources += [PlinkSource(Path(prefix), BFILE) for prefix in options.bfile]
            sources += [PlinkSource(Path(prefix), PFILE) for prefix in options.pfile]
    except OSError as error:
        raise InputError(f"{error.filename or 'The genotypes'} can't be read: {error.strerror}.") from None
    return sources


def is_regular_file(path: Path) -> bool:
    """Return whether another process could open the same bytes, which it couldn't for a pipe."""
    return str(path) != "-" and path.resolve().is_file() and not path.resolve().is_relative_to("/dev/fd")


def _open_vcf_or_bcf(path: Path, scratch: Path) -> Source:
    from gpuamelia.readers.genotypes.bcf import BcfSource
    from gpuamelia.readers.genotypes.seekable import open_seekable
    from gpuamelia.readers.genotypes.vcf import VcfSource

    stream = open_seekable(path, scratch)
    original = path if is_regular_file(path) else stream.path
    return BcfSource(stream, original) if stream.begins_with(b"BCF") else VcfSource(stream, original)

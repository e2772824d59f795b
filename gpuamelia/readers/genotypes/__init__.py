"""Genotype files as `Source`s: VCF, BCF and PLINK."""

from pathlib import Path

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.calls import Source
from gpuamelia.options import GenotypeOptions


def open_sources(options: GenotypeOptions, scratch: Path) -> list[Source]:
    """A source for each file, in the order given. Pipes and plain gzip are copied into `scratch`, which must last."""
    if not (options.vcf or options.bfile or options.pfile):
        raise OptionError("No genotypes were given. Use --vcf, --bfile or --pfile.")
    try:
        sources = [_open_variant_file(Path(path), scratch) for path in options.vcf]
        if options.bfile or options.pfile:
            from gpuamelia.readers.genotypes.plink import BFILE, PFILE, PlinkSource

            sources += [PlinkSource(Path(prefix), BFILE) for prefix in options.bfile]
            sources += [PlinkSource(Path(prefix), PFILE) for prefix in options.pfile]
    except OSError as error:
        raise InputError(f"{error.filename or 'The genotypes'} can't be read: {error.strerror}.") from None
    return sources


def _open_variant_file(path: Path, scratch: Path) -> Source:
    from gpuamelia.readers.genotypes.bcf import BcfSource
    from gpuamelia.readers.genotypes.spool import is_regular, seekable
    from gpuamelia.readers.genotypes.vcf import VcfSource

    stream = seekable(path, scratch)
    original = path if is_regular(path) else stream.path
    return (BcfSource if stream.begins_with(b"BCF") else VcfSource)(stream, original)

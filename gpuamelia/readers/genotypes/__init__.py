"""Genotype files as `Source`s: VCF, BCF and PLINK."""

from pathlib import Path

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model import Source
from gpuamelia.options import GenotypeOptions


def open_sources(options: GenotypeOptions, scratch: Path) -> list[Source]:
    """A source for each file, in the order given. Pipes and plain gzip are copied into `scratch`, which must last."""
    if not (options.vcf or options.bfile or options.pfile):
        raise OptionError("No genotypes were given. Use --vcf, --bfile or --pfile.")
    try:
        return [_open_variant_file(Path(path), scratch) for path in options.vcf]
    except OSError as error:
        raise InputError(f"{error.filename} can't be read: {error.strerror}.") from None


def _open_variant_file(path: Path, scratch: Path) -> Source:
    from gpuamelia.readers.genotypes.spool import seekable
    from gpuamelia.readers.genotypes.vcf import VcfSource

    return VcfSource(seekable(path, scratch), path if str(path) != "-" and path.is_file() else None)

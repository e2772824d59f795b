"""A record that comes twice would be counted twice. Nothing else depends on the order of records or files."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from gpuamelia.contigs import canonical
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Sites, Source, Span


def _identity(sites: Sites, allele: int) -> str:
    """Symbolic alleles at one position can differ in length alone, so their IDs count too."""
    alt = sites.alt[allele]
    return f"{sites.ref[allele]}>{alt} {sites.id[allele]}" if alt[:1] == "<" else f"{sites.ref[allele]}>{alt}"


def allele_keys(sites: Sites, alleles: Ints) -> Ints:
    contig = crc32(f"{canonical(sites.chrom)} ".encode())
    hashes = [crc32(_identity(sites, allele).upper().encode(), contig) for allele in alleles.tolist()]
    return np.array(hashes, np.uint64) << np.uint64(32) ^ sites.pos[alleles].astype(np.uint64)


def refuse_duplicates(keys: Sequence[Ints], spans: Sequence[tuple[Source, Span]]) -> None:
    """`keys` has those of each span's tested alleles. Equal keys are read again, to be sure and to name the place."""
    ordered = np.sort(np.concatenate([np.zeros(0, np.uint64), *keys]))
    suspects = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if not len(suspects):
        return
    seen: dict[tuple[str, int, str], Source] = {}
    for own, (source, span) in zip(keys, spans, strict=True):
        if not np.isin(own, suspects).any():
            continue
        for calls in source.read(span, np.zeros(1, np.int64), quality=False, info=False):
            sites = calls.sites
            for allele in np.flatnonzero(np.isin(allele_keys(sites, np.arange(len(sites.pos))), suspects)).tolist():
                identity = canonical(sites.chrom), int(sites.pos[allele]), _identity(sites, allele).upper()
                if identity in seen:
                    raise _duplicate(f"{sites.chrom}:{identity[1]} {_identity(sites, allele)}", seen[identity], source)
                seen[identity] = source


def _duplicate(allele: str, first: Source, second: Source) -> InputError:
    if first is second:
        return InputError(f"{first.name}: {allele} is duplicated. Keep one record, as `bcftools norm -d exact` does.")
    return InputError(f"{allele} is in both {first.name} and {second.name}. Give each variant in one file only.")

"""Refuses an allele that comes twice, since its carriers would be counted twice.

Each piece reports a 64-bit key for every allele that it may test. Equal keys only raise a suspicion: those records are
read again, to be sure and to name them.
"""

from collections.abc import Iterable
from zlib import crc32

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.calls import Sites, Source, Span
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.pieces import Piece
from gpuamelia.run.study import Study

# The INFO fields that tell apart symbolic alleles at one position, such as deletions of two lengths.
_DEFINING_FIELDS = ("END", "SVLEN", "CN", "CHR2", "POS2", "END2", "MEINFO", "SEQ", "SVINSSEQ", "RUS", "RUC", "RB")


def allele_keys(sites: Sites, alleles: Ints) -> Ints:
    """Return a key for each of these alleles. Duplicates have equal keys, and other alleles seldom do."""
    contig = crc32(f"{sites.contig} ".encode())
    names = np.array([crc32(_name(sites, allele).upper().encode(), contig) for allele in alleles.tolist()], np.uint64)
    # With the position in the high bits, a piece's keys lie together when sorted, and are quick to look up.
    return (sites.pos[alleles] + contig).astype(np.uint64) << np.uint64(32) | names


class DuplicateFinder:
    """Takes the pieces of the first round in any order, and raises as soon as an allele has come twice."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._pieces: list[tuple[Piece, Ints]] = []  # each with its sorted keys
        # All keys so far, in sorted arrays that each are over twice as long as the next. So there are few to search,
        # and a key is sorted again only a few times.
        self._sorted_keys: list[Ints] = []

    def add(self, piece: Piece, result: PieceResult) -> None:
        """Raise an InputError if the piece repeats an allele of its own, or one of an earlier piece."""
        keys = np.sort(result.accounts["keys"])
        if not len(keys):
            return
        self._pieces.append((piece, keys))
        is_suspect = np.append(keys[1:] == keys[:-1], False)
        for earlier in self._sorted_keys:
            is_suspect |= _contains(earlier, keys)
        if is_suspect.any():
            suspects = np.unique(keys[is_suspect])
            holders = [other for other, its_keys in self._pieces if _contains(its_keys, suspects).any()]
            spans = sorted(span for holder in holders for span in holder.spans)
            sources = [(self._study.sources[index], span) for index, span in spans]
            _compare_records(sources, suspects, self._study.filters.keep_filtered)

        while self._sorted_keys and len(self._sorted_keys[-1]) <= 2 * len(keys):
            keys = np.sort(np.concatenate([self._sorted_keys.pop(), keys]), kind="stable")
        self._sorted_keys.append(keys)


def _contains(sorted_keys: Ints, wanted: Ints) -> Flags:
    return sorted_keys.take(np.searchsorted(sorted_keys, wanted), mode="clip") == wanted


def _compare_records(spans: Iterable[tuple[Source, Span]], suspects: Ints, keep_filtered: bool) -> None:
    """Read the alleles that have these sorted keys again, and raise if any two are the same."""
    seen: dict[tuple[str, int, str, str], Source] = {}
    for source, span in spans:
        for calls in source.read(span, np.zeros(1, np.int64), quality=False, info=True):
            sites = calls.sites
            alleles = np.flatnonzero(sites.passed | keep_filtered)
            for allele in alleles[_contains(suspects, allele_keys(sites, alleles))].tolist():
                name = _name(sites, allele)
                identity = sites.contig, int(sites.pos[allele]), name.upper(), _symbolic_details(sites, allele)
                if identity in seen:
                    raise _duplicate_error(f"{sites.chrom}:{sites.pos[allele]} {name}", seen[identity], source)
                seen[identity] = source


def _name(sites: Sites, allele: int) -> str:
    """Return REF>ALT. A symbolic allele, such as <DEL>, says so little that its record's ID is added."""
    name = f"{sites.ref[allele]}>{sites.alt[allele]}"
    return f"{name} {sites.id[allele]}" if sites.alt[allele].startswith("<") else name


def _symbolic_details(sites: Sites, allele: int) -> str:
    """Return what INFO says that a symbolic allele is, or nothing for an allele that is spelled out."""
    if sites.info is None or not sites.alt[allele].startswith("<"):
        return ""
    info = dict(field.partition("=")[::2] for field in sites.info[allele].split(";"))
    alts = sites.alts[allele].split(",")
    number = sites.allele[allele]
    # One record may give the same symbol for several alleles, as in <CNV>,<CNV>.
    details = [str(alts[:number].count(sites.alt[allele]))]
    for key in _DEFINING_FIELDS:
        values = info.get(key, ".").split(",")
        details.append(values[number - 1] if len(values) == len(alts) else ",".join(values))
    return ";".join(details)


def _duplicate_error(allele: str, first: Source, second: Source) -> InputError:
    if first is second:
        return InputError(f"{first.name}: {allele} is duplicated. Keep one record, as `bcftools norm -d exact` does.")
    return InputError(f"{allele} is in both {first.name} and {second.name}. Give each variant in one file only.")

"""The ways in which group files spell out a variant's position and alleles."""

import re

_ALLELE = r"[ACGTN]+|<[^>]+>|\*"
LOCATION = re.compile(rf"([^:\s]+?)[:_-](\d{{1,12}})(?:[:_-]({_ALLELE})[:_/>-]({_ALLELE})(?:_.*)?)?", re.IGNORECASE)

Location = tuple[str, int, str, str]  # chrom, position, REF and ALT; "" for alleles that aren't given


def trimmed(ref: str, alt: str) -> tuple[str, str]:
    """Return the alleles in capitals, less the trailing bases that another allele of their record made them carry."""
    ref = ref.upper()
    alt = alt.upper()
    if ref[-1:] != alt[-1:]:
        return ref, alt
    shared = 0
    while shared < min(len(ref), len(alt)) - 1 and ref[-1 - shared] == alt[-1 - shared]:
        shared += 1
    return (ref[:-shared], alt[:-shared]) if shared else (ref, alt)


def location(variant: str) -> Location | None:
    """Return what `1:100:A:G`, `chr1:100_A/G`, `1-100-A-G` or `1:100` says, or None for any other name."""
    match = LOCATION.fullmatch(variant)
    if not match:
        return None
    chrom, pos, ref, alt = match.groups("")
    if not ref and ":" not in variant:  # an ID such as `snp_12`
        return None
    return chrom, int(pos), *trimmed(ref, alt)

"""The annotations that a genotype file's header declares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gpuamelia.readers.genes.effects import AnnovarEffects, BcftoolsEffects, Effects, VepEffects
from gpuamelia.readers.genes.info import InfoField
from gpuamelia.readers.vcf_header import definitions

_USUAL_KEYS = ("CSQ", "ANN", "vep")
_SUBFIELDS = re.compile(r"(?:Format:|annotations:)\s*'?([^\"']*\|[^\"']*)")


@dataclass(frozen=True)
class Annotations:
    """One file's INFO fields. Files that were annotated separately may differ in them, and in their layout."""

    file_name: str
    info_fields: dict[str, InfoField]
    effects: Effects | None

    @classmethod
    def declared_in(cls, header: Sequence[str], file_name: str) -> "Annotations":
        declared = definitions(header, "INFO")
        fields = {
            key: InfoField(key, values.get("Number", "."), values.get("Type") == "Flag")
            for key, values in declared.items()
        }
        return cls(
            file_name, fields, _effects({key: values.get("Description", "") for key, values in declared.items()})
        )


def _effects(descriptions: dict[str, str]) -> Effects | None:
    """Return the layout of the first annotator's field that the header has: VEP, SnpEff, bcftools or ANNOVAR."""
    # VEP's --vcf_info_field and bcftools' --custom-tag give their fields any name, even each other's.
    by_vep = [key for key, text in descriptions.items() if "Consequence annotations from Ensembl VEP" in text]
    by_bcftools = [key for key, text in descriptions.items() if key == "BCSQ" or "from BCFtools/csq" in text]
    for key in (*_USUAL_KEYS, *by_vep):
        if key not in by_bcftools and (match := _SUBFIELDS.search(descriptions.get(key, ""))):
            return VepEffects(key, [name.strip() for name in match[1].split("|")])
    if by_bcftools:
        return BcftoolsEffects(by_bcftools[0])
    for key in descriptions:
        database = key.removeprefix("ExonicFunc.")
        if database != key and f"Gene.{database}" in descriptions and f"Func.{database}" in descriptions:
            return AnnovarEffects(database)
    return None

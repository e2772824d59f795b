"""The values that a VCF's INFO column gives each ALT allele."""

import re
from dataclasses import dataclass

from gpuamelia.errors import InputError
from gpuamelia.model.calls import Sites

ABSENT = frozenset(["", ".", "-", "NA", "nan", "NaN"])
_HEX_ESCAPE = re.compile(r"\\x([2-7][0-9a-fA-F])")


def info_values(info: str, key: str, *, first_only: bool = False) -> list[str]:
    """Return the key's text each time that it occurs in an INFO column."""
    marker = f";{key}="
    padded = f";{info};"
    values = []
    start = padded.find(marker)
    while start >= 0:
        end = padded.find(";", start + 1)
        values.append(padded[start + len(marker) : end])
        start = -1 if first_only else padded.find(marker, end)
    return values


def site_name(sites: Sites, index: int) -> str:
    """Return the allele's position, for a message."""
    return f"{sites.chrom}:{sites.pos[index]}"


@dataclass(frozen=True)
class InfoField:
    key: str
    number: str  # as the header declares it: A, R, 1, ...
    is_flag: bool = False

    def cell(self, sites: Sites, index: int) -> str:
        """Return this ALT allele's text, which may hold several values, or "" if it has none."""
        info = sites.info[index] if sites.info else ""
        if self.is_flag:
            return "1" if f";{self.key};" in f";{info};" or info_values(info, self.key) == ["1"] else ""
        texts = info_values(info, self.key)
        if not texts:
            return ""
        alts = sites.alts[index].count(",") + 1
        if len(texts) == alts == 1 and self.number != "R" and "," not in texts[0] and "\\" not in texts[0]:
            return texts[0]  # as nearly always
        if len(texts) > 1 or (alts > 1 and "ALLELE_END" in info and self._follows_annovar(info)):
            return self._from_repeats(texts, alts, sites, index)
        return _unescaped(self._from_list(texts[0], alts, sites, index))

    def _follows_annovar(self, info: str) -> bool:
        return info.find("ANNOVAR_DATE") < info.find(f";{self.key}=") < info.rfind("ALLELE_END")

    def _from_repeats(self, texts: list[str], alts: int, sites: Sites, index: int) -> str:
        """Return this allele's value of a key that INFO repeats.

        ANNOVAR writes all of its keys once for each ALT allele, and closes each run of them with ALLELE_END.
        """
        runs = (sites.info or [])[index].split("ALLELE_END")[:-1]
        allele_texts = set(texts)
        if runs and len(runs) % alts == 0:  # A file that was annotated twice has twice as many.
            allele_runs = runs[int(sites.allele[index]) - 1 :: alts]
            # A key before ANNOVAR_DATE is the caller's, and may differ from ANNOVAR's of that name.
            allele_texts = {text for run in allele_runs for text in info_values(run, self.key)}
        elif len(texts) == alts:
            allele_texts = {texts[int(sites.allele[index]) - 1]}
        if len(allele_texts) > 1:
            raise InputError(
                f"{self.key} has several different values for one allele at {site_name(sites, index)}. Split records "
                "before annotating them, and remove or rename any earlier field of that name."
            )
        return _unescaped("".join(allele_texts))

    def _from_list(self, text: str, alts: int, sites: Sites, index: int) -> str:
        """Return this allele's value in a comma-separated list, or the whole list if it is about the record."""
        values = text.split(",")
        allele = int(sites.allele[index])
        if self.number == "R" and len(values) == alts + 1:
            return values[allele]
        if self.number != "R" and len(values) == alts:
            return values[allele - 1]
        if self.number not in ("A", "R") or ABSENT.issuperset(values):
            return text
        # SnpSift declares dbNSFP's fields as Number=A, and then writes a value for each transcript.
        is_dbnsfp = self.key.startswith("dbNSFP")
        if is_dbnsfp and alts == 1:
            return text
        remedy = "Split the records, and annotate them again." if is_dbnsfp else "Annotate the VCF again."
        raise InputError(
            f"{self.key} has {len(values)} values for {alts} ALT alleles at {site_name(sites, index)}, "
            f"though the header says Number={self.number}. {remedy}"
        )


def _unescaped(text: str) -> str:
    """Return the text with the characters that INFO reserves put back. ANNOVAR writes them in hexadecimal."""
    return _HEX_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text) if "\\" in text else text

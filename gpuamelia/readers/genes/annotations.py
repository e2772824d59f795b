"""The VCF's own annotations: INFO fields, and the entries of VEP's CSQ or SnpEff's ANN."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, nan

from gpuamelia.errors import InputError
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.variant_names import trimmed

INFO_LINE = re.compile(r"##INFO=<ID=([^,>]+)")
NUMBER = re.compile(r",\s*Number=([^,>]+)")
SUBFIELDS = re.compile(r"(?:Format:|annotations:)\s*'?([^\"']*\|[^\"']*)")
EFFECT_KEYS = ("CSQ", "ANN", "vep")
SYMBOLIC_NAMES = {"<DEL>": "deletion", "<DUP>": "duplication", "<INS>": "insertion", "<INV>": "inversion"}
ABSENT = ("", ".", "-", "NA", "nan", "NaN")

Entry = list[str]


def info_value(info: str, key: str) -> str:
    """The key's text in an INFO column, or "" if it is absent."""
    start = 0 if info.startswith(f"{key}=") else info.find(f";{key}=") + 1 or -1
    if start < 0:
        return ""
    end = info.find(";", start)
    return info[start + len(key) + 1 : end if end >= 0 else None]


def largest(texts: Sequence[str], field: str, sites: Sites, place: int) -> float:
    """The largest of these numbers, or NaN. PolyPhen and SIFT write theirs as `benign(0.01)`."""
    values = []
    for text in texts:
        if text not in ABSENT:
            try:
                values.append(float(text[text.find("(") + 1 :].rstrip(")")))
            except ValueError:
                values.append(nan)
            if not isfinite(values[-1]):
                raise InputError(
                    f"{field} is {text[:40]!r} at {sites.chrom}:{sites.pos[place]}, which isn't a number. "
                    "Choose a numeric field for --weights and --frequency."
                )
    return max(values, default=nan)


@dataclass(frozen=True)
class InfoField:
    key: str
    number: str  # as the header declares it: A, R, 1, ...

    def value(self, sites: Sites, info: str, place: int) -> float:
        texts = info_value(info, self.key).split(",")
        alts, own = sites.alts[place].count(",") + 1, int(sites.allele[place])
        if self.number == "R" and len(texts) == alts + 1:
            texts = [texts[own]]
        elif self.number != "R" and len(texts) == alts:
            texts = [texts[own - 1]]
        elif self.number in ("A", "R") and any(text not in ABSENT for text in texts):
            raise InputError(
                f"{self.key} has {len(texts)} values for {alts} ALT alleles at {sites.chrom}:{sites.pos[place]}, "
                f"though the header says Number={self.number}. Annotate the VCF again."
            )
        return largest(texts, self.key, sites, place)


def info_fields(header: Sequence[str]) -> dict[str, InfoField]:
    fields = {}
    for line in header:
        if key := INFO_LINE.match(line):
            number = NUMBER.search(line)
            fields[key[1]] = InfoField(key[1], number[1] if number else ".")
    return fields


class Effects:
    """A field with an entry for each allele and transcript."""

    def __init__(self, key: str, subfields: list[str]) -> None:
        self.key, self.subfields = key, subfields
        self._allele, self._allele_number = self._place("Allele"), self._place("ALLELE_NUM")
        self._consequence = self._place("Consequence", "Annotation")
        self._symbol, self._gene_id = self._place("SYMBOL", "Gene_Name"), self._place("Gene", "Gene_ID")
        self._symbol_source = self._place("SYMBOL_SOURCE")
        self._trims = "Annotation" not in subfields
        self.names_genes = max(self._symbol, self._gene_id) >= 0
        self.has_consequences = self._consequence >= 0

    @classmethod
    def declared_in(cls, header: Sequence[str]) -> "Effects | None":
        lines = {found[1]: line for line in header if (found := INFO_LINE.match(line))}
        for key in EFFECT_KEYS:
            if found := SUBFIELDS.search(lines.get(key, "")):
                return cls(key, [name.strip() for name in found[1].split("|")])
        return None

    def _place(self, *names: str) -> int:
        """Where the subfield is. Every entry ends in an empty cell, which -1 gives for an undeclared one."""
        return next((self.subfields.index(name) for name in names if name in self.subfields), -1)

    def consequence(self, entry: Entry) -> str:
        return entry[self._consequence]

    def gene(self, entry: Entry) -> str:
        if entry[self._consequence].startswith("intergenic"):  # SnpEff names the two neighbours
            return ""
        # Rfam's symbols, such as Y_RNA, are shared by hundreds of genes.
        shared = entry[self._symbol_source] == "RFAM"
        return (entry[self._gene_id] if shared else "") or entry[self._symbol] or entry[self._gene_id]

    def aliases(self, entry: Entry) -> tuple[str, str]:
        return entry[self._symbol], entry[self._gene_id]

    def value(self, subfield: int, entries: list[Entry], sites: Sites, place: int) -> float:
        texts = [text for cell in {entry[subfield] for entry in entries} for text in cell.split("&")]
        if any(":" in text for text in texts):  # older VEP writes frequencies as A:0.01&G:0.2
            own = {entry[self._allele] for entry in entries}
            texts = [text.partition(":")[2] for text in texts if text.partition(":")[0] in own]
        return largest(texts, self.subfields[subfield], sites, place)

    def entries(self, sites: Sites, info: str, place: int) -> list[Entry]:
        """The entries that describe this ALT allele."""
        text = info_value(info, self.key)
        if text in ABSENT:
            return []
        entries = [entry.split("|") for entry in text.split(",")]
        for entry in entries:
            entry += [""] * max(1, len(self.subfields) + 1 - len(entry))
        alts = sites.alts[place].split(",")
        # The numbers go stale when a record is split, so they count only where it still has several alleles.
        if len(alts) > 1 and entries[0][self._allele_number]:
            return [entry for entry in entries if entry[self._allele_number] == str(sites.allele[place])]
        if self._allele < 0 and len(alts) > 1:
            raise InputError(f"{self.key} has no Allele subfield, which {sites.chrom}:{sites.pos[place]} needs.")
        written = {entry[self._allele] for entry in entries}
        own = self._spelling(sites.ref[place], sites.alt[place], alts, written)
        return [entry for entry in entries if entry[self._allele] == own]

    def _spelling(self, ref: str, alt: str, alts: list[str], written: set[str]) -> str | None:
        """How the entries write this allele."""
        if alt in written and len(alts) == 1 and len(ref) == len(alt):
            return alt
        # VEP drops the first base where a record has an indel and all of its alleles start alike.
        real = [other for other in alts if other != "*" and other[:1] != "<"]
        drops = self._trims and any(len(other) != len(ref) for other in real)
        drops = drops and all(other[:1] == ref[:1] for other in real)
        usual = {other: (other[1:] or "-") if drops and other in real else other for other in alts}
        if usual.get(alt) in written:
            return usual[alt]
        # The record was split or merged after annotation, or VEP ran with --minimal.
        shortest_ref, shortest = trimmed(ref, alt)
        spellings = [alt, alt.upper(), alt.strip("<>"), SYMBOLIC_NAMES.get(alt)]
        if alt[:1] == ref[:1]:
            spellings.append(alt[1:] or "-")
        while shortest and shortest[0] == shortest_ref[:1]:
            shortest_ref, shortest = shortest_ref[1:], shortest[1:]
        for spelling in [*spellings, shortest or "-"]:
            if spelling in written and spelling not in usual.values():
                return spelling
        lone = len(alts) == len(written) == 1 and (self._allele < 0 or len(ref) != len(alt))
        return next(iter(written)) if lone else None

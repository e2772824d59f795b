"""The entries that VEP, SnpEff, bcftools csq and ANNOVAR write in INFO, one for each allele and transcript."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from urllib.parse import unquote

from gpuamelia.errors import InputError
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.consequences import (
    LOF_TERMS,
    GeneEffect,
    annovar_consequences,
    gene_effect,
    terms_of,
)
from gpuamelia.readers.genes.info import ABSENT, InfoField, info_values, site_name
from gpuamelia.readers.genes.variant_names import trimmed

# An entry's cells follow an empty one, so that column 0 can stand for any subfield that the header doesn't declare.
Entry = list[str]

_SYMBOLIC_NAMES = {"<DEL>": "deletion", "<DUP>": "duplication", "<INS>": "insertion", "<INV>": "inversion"}
_SYMBOLIC_NAMES["<DUP:TANDEM>"] = "tandem_duplication"
_DNA_CHANGE = re.compile(r"(\d+)([^\d>+]+)>([^+]+)")


@lru_cache(maxsize=4096)
def _decoded_names(symbol: str, gene_id: str) -> tuple[str, str]:
    return "" if symbol in ABSENT else unquote(symbol), "" if gene_id in ABSENT else unquote(gene_id)


class Effects(ABC):
    """One file's layout of the entries."""

    def __init__(self, key: str, subfields: Sequence[str]) -> None:
        self.key = key
        self.subfields = list(subfields)
        self._last_column = 0
        self._symbol = self.column("SYMBOL", "Gene_Name", "gene")
        self._gene_id = self.column("Gene", "Gene_ID")
        self._consequence = self.column("Consequence", "Annotation")
        self._transcript = itemgetter(
            self._symbol,
            self._gene_id,
            self._consequence,
            self.column("BIOTYPE", "Transcript_BioType", "biotype"),
            self.column("LoF"),
        )
        self.allele_column = self.column("Allele")
        self.names_genes = bool(self._symbol or self._gene_id)
        self.has_consequences = bool(self._consequence)

    def column(self, *names: str) -> int:
        """Return where the first of these subfields is in an entry, or 0. Entries will be split at least that far."""
        column = next((self.subfields.index(name) + 1 for name in names if name in self.subfields), 0)
        self._last_column = max(self._last_column, column)
        return column

    def aliases(self, entry: Entry) -> tuple[str, str]:
        """Return the symbol and the ID of the entry's gene, or "" for either. `PIP1%3B2` stands for `PIP1;2`."""
        return _decoded_names(entry[self._symbol], entry[self._gene_id])

    def effect(self, entries: Sequence[Entry]) -> GeneEffect:
        """Return what the allele does to the gene or genes of these entries."""
        return gene_effect(tuple(map(self._transcript, entries)))

    @abstractmethod
    def entries(self, sites: Sites, index: int) -> list[Entry]:
        """Return the entries that describe this ALT allele."""

    def _record_entries(self, sites: Sites, index: int) -> list[Entry]:
        """Return the entries of all of the record's alleles, padded or cut off after the last column that is used."""
        texts = info_values(sites.info[index] if sites.info else "", self.key, first_only=True)
        if not texts or texts[0] in ABSENT:
            return []
        splits = self._last_column + 1
        padding = "|" * splits
        return [f"|{entry}{padding}".split("|", splits) for entry in texts[0].split(",")]


class VepEffects(Effects):
    """VEP's CSQ and SnpEff's ANN, whose entries name their allele."""

    def __init__(self, key: str, subfields: Sequence[str]) -> None:
        super().__init__(key, subfields)
        self._allele_number = self.column("ALLELE_NUM")
        self._is_snpeff = "Annotation" in subfields

    def entries(self, sites: Sites, index: int) -> list[Entry]:
        entries = self._record_entries(sites, index)
        if not entries:
            return []
        alts = sites.alts[index].split(",")
        if len(alts) > 1 and self._numbers_hold(entries, sites.ref[index], alts):
            column = self._allele_number
            wanted = str(sites.allele[index])
        elif len(alts) > 1 and not self.allele_column:
            raise InputError(f"{self.key} has no Allele subfield, which {site_name(sites, index)} needs.")
        else:
            column = self.allele_column
            spelling = self._spelling(sites.ref[index], sites.alt[index], alts, {entry[column] for entry in entries})
            if spelling is None:
                return []
            wanted = spelling
        entries = [entry for entry in entries if entry[column] == wanted]
        if self._allele_number and len({entry[self._allele_number] for entry in entries} - {""}) > 1:
            raise InputError(
                f"{self.key} spells several alleles alike at {site_name(sites, index)}, and the record has lost or "
                "gained alleles since, so their numbers don't tell. Annotate the VCF again."
            )
        if self._is_snpeff and any("&" in entry[self._symbol] for entry in entries):
            return [part for entry in entries for part in self._one_for_each_gene(entry)]
        return entries

    def _numbers_hold(self, entries: list[Entry], ref: str, alts: list[str]) -> bool:
        """Return whether each entry has an ALLELE_NUM that fits it. They go stale when a record's alleles change."""
        for number, written in {(entry[self._allele_number], entry[self.allele_column]) for entry in entries}:
            if not number.isdecimal() or not 1 <= int(number) <= len(alts):
                return False
            alt = alts[int(number) - 1]
            if written and alt.isalpha() and written not in _spellings(ref, alt):
                return False
        return True

    def _one_for_each_gene(self, entry: Entry) -> list[Entry]:
        """Return a copy for each gene. SnpEff writes one entry, named `A&B`, for an allele that spans or fuses two."""
        symbols = entry[self._symbol].split("&")
        gene_ids = entry[self._gene_id].split("&")
        parts = []
        for index, symbol in enumerate(symbols):
            part = entry.copy()
            part[self._gene_id] = gene_ids[index] if len(gene_ids) == len(symbols) else ""
            part[self._symbol] = symbol
            parts.append(part)
        return parts

    def _spelling(self, ref: str, alt: str, alts: list[str], written: set[str]) -> str | None:
        """Return which of the alleles that the entries have `written` is this one, or None."""
        if alt in written and len(alts) == 1 and len(ref) == len(alt):
            return alt

        # VEP drops the first base where a record has an indel and all of its alleles start alike.
        sequences = [other for other in alts if other != "*" and not other.startswith("<")]
        has_indel = any(len(other) != len(ref) for other in sequences)
        drops_base = not self._is_snpeff and has_indel and all(other[:1] == ref[:1] for other in sequences)
        usual = {other: (other[1:] or "-") if drops_base and other in sequences else other for other in alts}
        if usual.get(alt) in written:
            return usual[alt]

        # The record was split or merged after annotation, or VEP ran with --minimal.
        for spelling in _spellings(ref, alt):
            if spelling in written and spelling not in usual.values():
                return spelling

        # A lone indel may have been realigned since, but a lone substitution with another base is another allele.
        is_lone = len(alts) == len(written) == 1
        return next(iter(written)) if is_lone and (not self.allele_column or len(ref) != len(alt)) else None


def _spellings(ref: str, alt: str) -> list[str]:
    """Return the ways in which an annotator may have written this ALT allele, the likeliest first."""
    spellings = [alt, alt.upper(), alt.strip("<>"), _SYMBOLIC_NAMES.get(alt, alt)]
    if alt[:1] == ref[:1]:
        spellings.append(alt[1:] or "-")
    return [*spellings, _minimal_allele(ref, alt)]


def _minimal_allele(ref: str, alt: str) -> str:
    """Return ALT without the bases at either end that it shares with REF, or "-" if none is left."""
    ref, alt = trimmed(ref, alt)
    while alt and alt[0] == ref[:1]:
        ref = ref[1:]
        alt = alt[1:]
    return alt or "-"


class BcftoolsEffects(Effects):
    """The BCSQ of bcftools csq. Its entries name their allele only in a coding change, such as `100C>T+102A>G`."""

    def __init__(self, key: str) -> None:
        subfields = ["Consequence", "gene", "transcript", "biotype", "strand", "amino_acid_change", "dna_change"]
        super().__init__(key, subfields)
        self._dna_change = self.column("dna_change")

    def entries(self, sites: Sites, index: int) -> list[Entry]:
        alone: list[Entry] = []
        compound: list[Entry] = []
        for entry in self._record_entries(sites, index):
            # `@100` says that the allele is always on a haplotype with the one at 100, whose record has the entry.
            if entry[self._consequence].startswith("@"):
                continue
            # `*` says that the haplotype has a stop further up.
            entry[self._consequence] = entry[self._consequence].removeprefix("*")
            if self._describes(entry, sites, index):
                (compound if "+" in entry[self._dna_change] else alone).append(entry)
        # What the allele does together with a neighbour doesn't hold for those who carry it alone.
        return alone if any(entry[self._dna_change] for entry in alone) else alone + compound

    def _describes(self, entry: Entry, sites: Sites, index: int) -> bool:
        """Return whether the entry is about this ALT allele. Refuse a loss of function that could be another's."""
        ref = sites.ref[index]
        changes = _DNA_CHANGE.findall(entry[self._dna_change])
        here = [trimmed(old, new) for pos, old, new in changes if pos == str(sites.pos[index])]
        if here:
            return trimmed(ref, sites.alt[index]) in here
        # Any other entry is about the position, and holds for all the alleles if they change the same bases.
        alts = [alt for alt in sites.alts[index].split(",") if alt != "*" and not alt.startswith("<")]
        if len(set(map(len, alts))) > 1 and not terms_of(entry[self._consequence]).isdisjoint(LOF_TERMS):
            raise InputError(
                f"{self.key} doesn't say which ALT allele at {site_name(sites, index)} is "
                f"{entry[self._consequence][:40]}. Split the records with bcftools norm -m-, and annotate them again."
            )
        return True


class AnnovarEffects(Effects):
    """ANNOVAR's Gene, Func and ExonicFunc fields for one gene database, such as refGene."""

    def __init__(self, database: str) -> None:
        super().__init__(f"Func.{database}", ["SYMBOL", "Consequence"])
        self._fields = [InfoField(f"{name}.{database}", ".") for name in ("Gene", "Func", "ExonicFunc")]
        self._changes = InfoField(f"AAChange.{database}", ".")

    def entries(self, sites: Sites, index: int) -> list[Entry]:
        genes, regions, exonic = (field.cell(sites, index) for field in self._fields)
        changes = self._changes.cell(sites, index) if ";" in genes or "," in genes else ""
        return [["", gene, consequence] for gene, consequence in annovar_consequences(genes, regions, exonic, changes)]

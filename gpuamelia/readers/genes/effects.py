"""The entries that VEP, SnpEff, bcftools csq and ANNOVAR write in INFO, one for each allele and transcript."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter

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
# These name families of RNAs or proteins, and Ensembl gives each such name to many genes.
_FAMILY_SOURCES = ("RFAM", "miRBase", "Uniprot_gn")
_FAMILY_SYMBOL = re.compile(
    r"Y_RNA|Metazoa_SRP|7SK|Vault|5(_8)?S_rRNA|RNase(_MRP|P_nuc)|U\d+(atac)?|sno[A-Z]\w*|ACA\d+|uc_338|RF\d{5}|pRNA"
)
# Each of these is both a family, and the approved symbol of one of its genes.
_FAMILY_OR_GENE_SYMBOL = re.compile(r"SNOR[AD]\d+|SCARNA\d+")
_DNA_CHANGE = re.compile(r"(\d+)([^\d>+]+)>([^+]+)")


@lru_cache(maxsize=4096)
def _gene_name(symbol: str, gene_id: str, symbol_source: str) -> str:
    if symbol_source:
        is_shared = symbol_source in _FAMILY_SOURCES
    else:
        is_shared = bool(_FAMILY_SYMBOL.fullmatch(symbol) or _FAMILY_OR_GENE_SYMBOL.fullmatch(symbol))
    if symbol in ABSENT or (is_shared and gene_id not in ABSENT):
        return "" if gene_id in ABSENT else gene_id
    return symbol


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
        self._gene_names = itemgetter(self._symbol, self._gene_id, self.column("SYMBOL_SOURCE"))
        self.allele_column = self.column("Allele")
        self.names_genes = bool(self._symbol or self._gene_id)
        self.has_consequences = bool(self._consequence)

    def column(self, *names: str) -> int:
        """Return where the first of these subfields is in an entry, or 0. Entries will be split at least that far."""
        column = next((self.subfields.index(name) + 1 for name in names if name in self.subfields), 0)
        self._last_column = max(self._last_column, column)
        return column

    def gene(self, entry: Entry) -> str:
        """Return the name of the entry's gene: its symbol, or its ID if other genes share the symbol; or ""."""
        return _gene_name(*self._gene_names(entry))

    def aliases(self, entry: Entry) -> tuple[str, str]:
        """Return the symbol and the ID of the entry's gene."""
        return entry[self._symbol], entry[self._gene_id]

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
        # The numbers go stale when a record is split, so they count only where it still has several alleles.
        if len(alts) > 1 and entries[0][self._allele_number]:
            column, wanted = self._allele_number, str(sites.allele[index])
        elif len(alts) > 1 and not self.allele_column:
            raise InputError(f"{self.key} has no Allele subfield, which {site_name(sites, index)} needs.")
        else:
            column = self.allele_column
            spelling = self._spelling(sites.ref[index], sites.alt[index], alts, {entry[column] for entry in entries})
            if spelling is None:
                return []
            wanted = spelling
        entries = [entry for entry in entries if entry[column] == wanted]
        if self._is_snpeff and any("&" in entry[self._symbol] for entry in entries):
            return [part for entry in entries for part in self._one_for_each_gene(entry)]
        return entries

    def _one_for_each_gene(self, entry: Entry) -> list[Entry]:
        """SnpEff writes one entry, with the name `A&B`, for an allele that spans or fuses two genes."""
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
        spellings = [alt, alt.upper(), alt.strip("<>"), _SYMBOLIC_NAMES.get(alt)]
        if alt[:1] == ref[:1]:
            spellings.append(alt[1:] or "-")
        spellings.append(_minimal_allele(ref, alt))
        for spelling in spellings:
            if spelling in written and spelling not in usual.values():
                return spelling

        # A lone indel may have been realigned since, but a lone substitution with another base is another allele.
        is_lone = len(alts) == len(written) == 1
        return next(iter(written)) if is_lone and (not self.allele_column or len(ref) != len(alt)) else None


def _minimal_allele(ref: str, alt: str) -> str:
    """Return ALT without the bases at either end that it shares with REF, or "-" if none is left."""
    ref, alt = trimmed(ref, alt)
    while alt and alt[0] == ref[:1]:
        ref = ref[1:]
        alt = alt[1:]
    return alt or "-"


class BcftoolsEffects(Effects):
    """The BCSQ of bcftools csq. Its entries name their allele only in a coding change, such as `100C>T+102A>G`."""

    def __init__(self) -> None:
        subfields = ["Consequence", "gene", "transcript", "biotype", "strand", "amino_acid_change", "dna_change"]
        super().__init__("BCSQ", subfields)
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
        ref = sites.ref[index]
        changes = _DNA_CHANGE.findall(entry[self._dna_change])
        here = [trimmed(old, new) for pos, old, new in changes if pos == str(sites.pos[index])]
        if here:
            return trimmed(ref, sites.alt[index]) in here
        # Any other entry is about the position, and holds for all the alleles if they change the same bases.
        alts = [alt for alt in sites.alts[index].split(",") if alt != "*" and not alt.startswith("<")]
        if len(set(map(len, alts))) > 1 and not terms_of(entry[self._consequence]).isdisjoint(LOF_TERMS):
            raise InputError(
                f"BCSQ doesn't say which ALT allele at {site_name(sites, index)} is {entry[self._consequence][:40]}. "
                "Split the records with bcftools norm -m-, and annotate them again."
            )
        return True


class AnnovarEffects(Effects):
    """ANNOVAR's Gene, Func and ExonicFunc fields for one gene database, such as refGene."""

    def __init__(self, database: str) -> None:
        super().__init__(f"Func.{database}", ["SYMBOL", "Consequence"])
        self._fields = [InfoField(f"{name}.{database}", ".") for name in ("Gene", "Func", "ExonicFunc")]

    def entries(self, sites: Sites, index: int) -> list[Entry]:
        genes, regions, exonic = (field.cell(sites, index) for field in self._fields)
        return [["", gene, consequence] for gene, consequence in annovar_consequences(genes, regions, exonic)]

"""The annotators' words for consequences, and the one consequence that an allele has for a gene."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

# Sequence Ontology terms without "_variant", most severe first. The order is Ensembl's, with the terms of SnpEff and
# bcftools beside their kin.
_BY_SEVERITY = """
    transcript_ablation feature_ablation exon_loss splice_acceptor splice_donor stop_gained frameshift stop_lost
    start_lost transcript_amplification feature_elongation feature_truncation inframe_insertion
    disruptive_inframe_insertion conservative_inframe_insertion inframe_deletion disruptive_inframe_deletion
    conservative_inframe_deletion missense rare_amino_acid inframe_altering protein_altering initiator_codon
    splice_donor_5th_base splice_region splice_branch splice_donor_region splice_polypyrimidine_tract
    incomplete_terminal_codon start_retained stop_retained synonymous coding_sequence mature_mirna mirna
    5_prime_utr_premature_start_codon_gain 5_prime_utr_truncation 3_prime_utr_truncation 5_prime_utr 3_prime_utr
    non_coding_transcript_exon non_coding conserved_intron intron nmd_transcript non_coding_transcript coding_transcript
    intragenic gene upstream_gene downstream_gene tfbs_ablation tfbs_amplification tf_binding_site
    regulatory_region_ablation regulatory_region_amplification regulatory_region intergenic intergenic_region sequence
    gene_fusion bidirectional_gene_fusion feature_fusion rearranged_at_dna_level chromosome_number_variation duplication
    inversion structural_interaction protein_protein_contact sequence_feature
"""
SEVERITY = {term: rank for rank, term in enumerate(_BY_SEVERITY.split())}

LOF_TERMS = frozenset(
    [term for term, rank in SEVERITY.items() if rank <= SEVERITY["start_lost"]]
    + ["lof", "plof", "ptv", "nonsense", "stopgain", "stoploss", "startloss", "splicing"]
)
LOW_CONFIDENCE = "LOFTEE_LC"  # is added to a transcript's terms where LOFTEE doubts its loss of function

# The Sequence Ontology's term for each label of ANNOVAR, of the Mutation Annotation Format and of older annotators.
_SYNONYMS = {
    **dict.fromkeys(["frameshift_deletion", "frameshift_insertion", "frameshift_substitution"], "frameshift"),
    **dict.fromkeys(["frameshift_block_substitution", "frame_shift_del", "frame_shift_ins"], "frameshift"),
    **dict.fromkeys(["stopgain", "stopgain_snv", "nonsense_mutation"], "stop_gained"),
    **dict.fromkeys(["stoploss", "stoploss_snv", "nonstop_mutation"], "stop_lost"),
    **dict.fromkeys(["startloss", "translation_start_site"], "start_lost"),
    **dict.fromkeys(["nonsynonymous_snv", "missense_mutation"], "missense"),
    **dict.fromkeys(["synonymous_snv", "silent"], "synonymous"),
    **dict.fromkeys(["nonframeshift_deletion", "in_frame_del"], "inframe_deletion"),
    **dict.fromkeys(["nonframeshift_insertion", "in_frame_ins"], "inframe_insertion"),
    **dict.fromkeys(["nonframeshift_substitution", "nonframeshift_block_substitution"], "protein_altering"),
    **dict.fromkeys(["frame_shift", "frameshift_coding"], "frameshift"),
    **dict.fromkeys(["splice_site", "essential_splice_site"], "splicing"),
    **dict.fromkeys(["non_coding_exon", "ncrna_exonic"], "non_coding_transcript_exon"),
    "splice_site_acceptor": "splice_acceptor",
    "splice_site_donor": "splice_donor",
    "splice_site_region": "splice_region",
    "exon_deleted": "exon_loss",
    "non_synonymous_coding": "missense",
    "synonymous_coding": "synonymous",
    "nc_transcript": "non_coding_transcript",
    "exonic": "coding_sequence",
    "utr5": "5_prime_utr",
    "utr3": "3_prime_utr",
    "intronic": "intron",
    "upstream": "upstream_gene",
    "downstream": "downstream_gene",
}
KNOWN_TERMS = frozenset([*SEVERITY, LOW_CONFIDENCE.lower()])
ANNOVAR_TERMS = frozenset([*_SYNONYMS, "splicing", "ncrna_splicing", "ncrna_intronic", "startgain", "unknown"])

_OUTSIDE_A_GENE = frozenset(["upstream_gene", "downstream_gene", "upstream", "downstream"]) | frozenset(
    ["intergenic", "intergenic_region", "conserved_intergenic"]
)
_NON_CODING_TERMS = frozenset(["non_coding_transcript", "non_coding_transcript_exon", "non_coding", "nmd_transcript"])
_CODING_BIOTYPE = re.compile(r"protein_coding|coding|mRNA|(IG|TR)_[A-Z]+(_gene)?", re.IGNORECASE)
# Ensembl gives the first biotypes only to a coding gene's faulty transcripts, and the second to long RNAs' too.
_DECAYED_BIOTYPES = ("nonsense_mediated_decay", "NMD", "non_stop_decay", "protein_coding_CDS_not_defined")
_UNTRANSLATED_BIOTYPES = ("retained_intron", "processed_transcript")


def term_of(label: str) -> str:
    """Return one spelling for `Missense` and `missense_variant`, and for `synonymous SNV` and `synonymous_SNV`."""
    return "_".join(label.lower().split()).removesuffix("_variant")


@lru_cache(maxsize=4096)
def terms_of(consequence: str) -> frozenset[str]:
    """Return the terms of a consequence such as `missense_variant&splice_region_variant`, and their synonyms."""
    written = [term_of(label) for label in re.split("[&,]", consequence)]
    terms = set(written) - {""}
    # SnpEff writes the loss of an untranslated exon as `5_prime_UTR_truncation&exon_loss_variant`. No codon is lost.
    if written.count("exon_loss") <= sum(term.endswith("_utr_truncation") for term in written):
        terms.discard("exon_loss")
    return frozenset(terms | {_SYNONYMS[term] for term in terms if term in _SYNONYMS})


def is_low_confidence(consequence: str) -> bool:
    return LOW_CONFIDENCE.lower() in terms_of(consequence)


class _Severity(NamedTuple):
    """A sort key, which is least for the most severe consequence."""

    tier: int  # 0 for a loss of function, 1 for one that LOFTEE doubts, and for the rest 2 + the worst term's rank
    ranks: list[int]
    consequence: str


@lru_cache(maxsize=4096)
def _severity(consequence: str) -> _Severity:
    terms = terms_of(consequence)
    # The last rank makes a consequence with more terms sort before one with only the first of them.
    ranks = [*sorted(SEVERITY.get(term, len(SEVERITY)) for term in terms), len(SEVERITY) + 1]
    tier = 2 + ranks[0] if terms.isdisjoint(LOF_TERMS) else int(is_low_confidence(consequence))
    return _Severity(tier, ranks, consequence)


def most_severe(consequences: Iterable[str]) -> str:
    """Return the most severe of these consequences, or "" if there is none."""
    return min(consequences, key=_severity, default="")


Transcript = tuple[str, str, str, str, str]  # the gene's symbol and ID, consequence, biotype and LOFTEE's verdict


class GeneEffect(NamedTuple):
    """What an allele does to a gene. The indices are those of the transcripts that it was worked out from."""

    consequence: str
    counted: tuple[int, ...]  # for a coding gene, the protein-coding transcripts
    most_affected: tuple[int, ...]  # those of them that share the worst term, or that all lose their function
    is_outside: bool  # the allele is only upstream or downstream of the gene


@lru_cache(maxsize=16_384)  # The alleles of one exon or intron mostly have the same few.
def gene_effect(transcripts: tuple[Transcript, ...]) -> GeneEffect:
    """Return the effect on these transcripts, which are of one gene, or of all those that a window or pathway has."""
    kinds = [_kind_of(consequence, biotype) for _, _, consequence, biotype, _ in transcripts]
    genes = [symbol or gene_id for symbol, gene_id, *_ in transcripts]
    coding_genes = {gene for gene, kind in zip(genes, kinds, strict=True) if kind == "coding"}

    severities = {}
    for index, (_, _, consequence, _, loftee) in enumerate(transcripts):
        if kinds[index] == "coding" or (kinds[index] == "other" and genes[index] not in coding_genes):
            severities[index] = _severity(f"{consequence}&{LOW_CONFIDENCE}" if loftee == "LC" else consequence)
    is_outside = all(_is_outside(transcript[2]) for transcript in transcripts)
    if not severities:
        return GeneEffect("", (), (), is_outside)
    worst = min(severities.values())
    most_affected = tuple(index for index, severity in severities.items() if severity.tier == worst.tier)
    return GeneEffect(worst.consequence, tuple(severities), most_affected, is_outside)


@lru_cache(maxsize=4096)
def _is_outside(consequence: str) -> bool:
    return bool(consequence) and terms_of(consequence) <= _OUTSIDE_A_GENE


@lru_cache(maxsize=4096)
def _kind_of(consequence: str, biotype: str) -> str:
    """Return "coding", "faulty" (it never counts) or "other" (it counts if none of the gene's transcripts codes)."""
    terms = terms_of(consequence)
    if biotype in _DECAYED_BIOTYPES or "nmd_transcript" in terms:
        return "faulty"
    if biotype in _UNTRANSLATED_BIOTYPES and not terms.isdisjoint(LOF_TERMS):
        return "faulty"
    if biotype:
        return "coding" if _CODING_BIOTYPE.fullmatch(biotype) else "other"
    # Without a biotype, the terms must tell.
    return "coding" if terms.isdisjoint(_NON_CODING_TERMS) and not _is_outside(consequence) else "other"


def annovar_consequences(genes: str, regions: str, exonic: str, changes: str) -> list[tuple[str, str]]:
    """Return each gene and its consequence, from ANNOVAR's Gene, Func, ExonicFunc and AAChange.

    An allele that is exonic in one gene and at a splice site of another has `A;B` and `exonic;splicing`. ExonicFunc is
    only the worst over all the genes, and AAChange names those that it holds for, as in `A:NM_1:exon2:c.C4T:p.Q2X`.
    """
    # Older releases add details in brackets, as in `ABC1(NM_1:exon2:c.10+1G>A)`.
    names = re.split("[;,]", re.sub(r"\([^()]*\)", "", genes))
    changed = {change.partition(":")[0] for change in changes.split(",")}.intersection(names)
    if len(names) == 1:  # All that is said is then about this gene.
        changed = set()
    all_regions = re.split("[;,]", regions)
    consequences = []
    for index, name in enumerate(names):
        gene_regions = _annovar_regions(all_regions, index, len(names))
        if changed and len(gene_regions) > 1 and "exonic" in gene_regions:
            gene_regions = [region for region in gene_regions if (region == "exonic") == (name in changed)]
        if exonic not in ("", ".", "NA") and (name in changed or not changed):
            gene_regions = [exonic if region == "exonic" else region for region in gene_regions]
        if name not in ("", ".", "NONE"):
            consequences.append((name, "&".join(gene_regions)))
    return consequences


def _annovar_regions(regions: list[str], gene: int, genes: int) -> list[str]:
    """Return the regions that one of the genes may have. Genes come in their regions' order, and may share one."""
    if genes < len(regions):
        return regions
    return regions[max(gene - (genes - len(regions)), 0) : gene + 1]

"""Gives simulated variants consequences and a CADD-like score, in the CSQ field that VEP writes."""

from numpy.random import Generator

from gpuamelia.simulate.genes import SimulatedGene, frequencies

CSQ_HEADER = (
    '##INFO=<ID=CSQ,Number=.,Type=String,Description="Simulated consequence annotations, as from Ensembl VEP. '
    'Format: Allele|Consequence|IMPACT|SYMBOL|Gene|Feature_type|Feature|BIOTYPE|CADD_PHRED">'
)
# In a gene with no effect, this share of the variants under this MAF look damaging, so that masks test it too.
DAMAGING_SHARE = 0.15
DAMAGING_MAF = 0.02
# Each kind of variant: its consequence, its impact, its share, and its lowest and highest score.
DAMAGING_KINDS = (
    ("stop_gained", "HIGH", 0.25, 33.0, 45.0),
    ("splice_donor_variant", "HIGH", 0.1, 25.0, 35.0),
    ("missense_variant", "MODERATE", 0.65, 20.5, 33.0),
)
BENIGN_KINDS = (
    ("missense_variant", "MODERATE", 0.55, 0.0, 19.5),
    ("synonymous_variant", "LOW", 0.45, 0.0, 12.0),
)


def annotate(rng: Generator, name: str, gene: SimulatedGene, alt: str) -> list[str]:
    """Return each variant's INFO field. In a gene with an effect, the damaging variants are exactly the causal ones."""
    is_damaging = gene.effect != 0
    if not is_damaging.any():
        is_rare = frequencies(gene.codes) < DAMAGING_MAF
        is_damaging = is_rare & (rng.random(len(is_rare)) < DAMAGING_SHARE)
    fields = []
    for damaging in is_damaging:
        kinds = DAMAGING_KINDS if damaging else BENIGN_KINDS
        kind = rng.choice(len(kinds), p=[share for _, _, share, _, _ in kinds])
        consequence, impact, _, lowest, highest = kinds[kind]
        score = rng.uniform(lowest, highest)
        fields.append(f"CSQ={alt}|{consequence}|{impact}|{name}|{name}|Transcript|{name}.1|protein_coding|{score:.1f}")
    return fields

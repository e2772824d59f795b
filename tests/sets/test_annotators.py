"""What VEP, LOFTEE, SnpEff, SnpSift, bcftools csq and ANNOVAR really write."""

import shutil
import subprocess

import numpy as np
import pytest

from gpuamelia.errors import GpuameliaError
from gpuamelia.sets.grouping import gene_of
from tests.sets.catalogs import VEP, catalog, members, sites

SNPEFF = (
    "##INFO=<ID=ANN,Number=.,Type=String,Description=\"Functional annotations: 'Allele | Annotation | "
    "Annotation_Impact | Gene_Name | Gene_ID | Feature_Type | Feature_ID | Transcript_BioType' \">"
)
BCSQ = '##INFO=<ID=BCSQ,Number=.,Type=String,Description="Format: Consequence|gene|transcript|biotype|strand|a|b">'
ANNOVAR = [
    f'##INFO=<ID={key},Number=.,Type=String,Description="x">'
    for key in ("Func.refGene", "Gene.refGene", "ExonicFunc.refGene", "AF")
]


def info_line(key, number="A"):
    return f'##INFO=<ID={key},Number={number},Type=Float,Description="x">'


def test_each_file_has_its_own_layout(tmp_path):
    headers = {
        "header": [VEP.format("AF|REVEL"), info_line("score", "A")],
        "more_headers": [
            [VEP.format("REVEL|AF"), info_line("score", "R")],
            [SNPEFF, info_line("score"), info_line("AF")],
        ],
    }
    sets = catalog(tmp_path, **headers, frequency="AF", weights="score", mask=("m=missense & AF < 0.2",))
    infos = [
        "score=2;CSQ=G|missense_variant|A|E1|0.1|0.9",
        "score=9,2;CSQ=G|missense_variant|A|E1|0.9|0.1",
        "score=2;AF=0.1;ANN=G|missense_variant|LOW|A|E1",
    ]
    for source, info in enumerate(infos):
        found = sets.assign(sites("1", f"5 . A G {info}"), source)
        assert (found.name, found.in_mask.tolist()) == (["A@E1"], [[True]])
        assert (found.frequency[0], found.weight[0]) == (0.1, 2)


@pytest.mark.parametrize(
    "options", [{}, {"window": 9, "mask": ("lof",)}, {"window": 9, "weights": "AF"}, {"window": 9, "mask": ("m=AF>0",)}]
)
def test_a_second_file_without_the_annotation_is_refused(tmp_path, options):
    with pytest.raises(GpuameliaError, match=r"No genes|needs consequences|has this field|no field 'AF'"):
        catalog(tmp_path, header=[VEP.format("AF")], more_headers=[[]], **options)


def test_header_keys_in_any_order(tmp_path):
    header = [
        '##INFO=<Description="Format: Allele|Consequence|SYMBOL",Number=.,ID=CSQ>',
        '##INFO=<Description="not,Number=A",ID=score,Number=R>',
    ]
    found = catalog(tmp_path, header=header, weights="score").assign(sites("1", "5 . A G score=9,2;CSQ=G|x|A"))
    assert (gene_of(found.name[0]), found.weight.tolist()) == ("A", [2])


def test_a_variant_only_near_a_gene_is_not_in_it(tmp_path):
    block = sites(
        "1",
        "5 . A G CSQ=G|upstream_gene_variant|A|E1,G|intron_variant|B|E2,G|downstream_gene_variant|C|E3",
        "6 . A G CSQ=G|upstream_gene_variant|A|E1,G|5_prime_UTR_variant|A|E1",
    )
    assert members(catalog(tmp_path, header=[VEP.format("x")]), block) == {"B": [0], "A": [1]}


def test_a_variant_in_two_genes_at_once(tmp_path):
    block = sites("1", "5 . AT A ANN=A|gene_fusion&frameshift_variant|HIGH|A&B|E1&E2|transcript|T1|protein_coding")
    assert members(catalog(tmp_path, header=[SNPEFF], mask=("lof",)), block) == {"A": [0], "B": [0]}
    assert members(catalog(tmp_path, header=[SNPEFF], gene=("E2",)), block) == {"E2": [0]}


# Each variant's transcripts: consequence, biotype and LOFTEE's verdict.
TRANSCRIPTS = [
    [("synonymous_variant", "protein_coding", ""), ("splice_donor_variant", "retained_intron", "")],
    [("intron_variant", "protein_coding", ""), ("stop_gained&NMD_transcript_variant", "nonsense_mediated_decay", "")],
    [("stop_gained", "protein_coding", "LC")],
    [("splice_donor_variant", "protein_coding", "LC"), ("stop_gained", "protein_coding", "HC")],
    [("stop_gained", "nonsense_mediated_decay", "")],
    [("frameshift_variant", "protein_coding", "")],
    [("splice_donor_variant", "lncRNA", "")],
]


@pytest.mark.parametrize("source", ["csq", "csq and bed", "table"])
def test_masks_use_coding_transcripts_and_confident_lof(tmp_path, source):
    infos = [",".join(f"G|{terms}|A|E1|{biotype}|{lof}" for terms, biotype, lof in rows) for rows in TRANSCRIPTS]
    block = sites("1", *(f"{pos} . A G CSQ={info}" for pos, info in enumerate(infos, 1)))
    rows = ["\t".join(["A", f"1:{pos}:A:G", *row]) for pos, rows in enumerate(TRANSCRIPTS, 1) for row in rows]
    table = "\n".join(["gene\tvariant\tConsequence\tBIOTYPE\tLoF", *rows])
    text = {"csq": None, "csq and bed": "1 0 99 A\n", "table": table}[source]
    masks = ("lof", "synonymous", "stop=stop_gained", "all")
    sets = catalog(tmp_path, text, header=[VEP.format("BIOTYPE|LoF")], mask=masks)
    assert [members(sets, block, mask)["A"] for mask in range(4)] == [[3, 5, 6], [0], [2, 3], list(range(7))]
    assert sets.assign(block).consequence[2] == "stop_gained&LOFTEE_LC"


def test_without_biotypes_the_terms_tell_which_transcripts_code(tmp_path):
    block = sites("1", "5 . A G CSQ=G|missense_variant|A|E,G|splice_donor_variant&non_coding_transcript_variant|A|E")
    assert catalog(tmp_path, header=[VEP.format("x")]).assign(block).consequence == ["missense_variant"]


def test_dbnsfp_has_a_value_for_each_transcript(tmp_path):
    key = "dbNSFP_REVEL_score"
    sets = catalog(tmp_path, window=99, header=[info_line(key), info_line("AF")], weights=key, frequency="AF")
    block = sites("1", *(f"5 . A G {key}={values}" for values in (".,0.9,0.8", "0.1,0.7", "0.5", ".,.")))
    np.testing.assert_equal(sets.assign(block).weight, [0.9, 0.7, 0.5, np.nan])
    with pytest.raises(GpuameliaError, match=r"3 values for 2 ALT alleles.*Split the records"):
        sets.assign(sites("1", f"5 . A G,T {key}=0.1,0.2,0.3"))
    with pytest.raises(GpuameliaError, match="AF has 2 values for 1 ALT"):
        sets.assign(sites("1", "5 . A G AF=0.1,0.2"))


def test_negative_weights_are_refused_if_they_would_be_used(tmp_path):
    block = sites("1", "5 . A G RAW=1", "6 . A C RAW=-1")
    options = {"window": 99, "header": [info_line("RAW")], "weights": "RAW"}
    with pytest.raises(GpuameliaError, match="INFO/RAW gives -1 for 1:6:A:C"):
        catalog(tmp_path, **options).assign(block)
    with pytest.raises(GpuameliaError, match="the group file gives -2 for 1:5:A:G"):
        catalog(tmp_path, "A var 1:5:A:G\nA weight -2\n", weights="group").assign(block)
    assert members(catalog(tmp_path, **options, mask=("m=RAW > 0",)), block) == {"1:1-99": [0]}


def annovar_info(*alleles):
    keys = "ANNOVAR_DATE=2020-06-08;Func.refGene={};Gene.refGene={};ExonicFunc.refGene={};AF={};ALLELE_END"
    return ";".join(keys.format(*allele.split()) for allele in alleles)


def test_annovar_repeats_its_keys_for_each_allele(tmp_path):
    block = sites(
        "1",
        "5 . A G,T " + annovar_info("exonic A nonsynonymous_SNV 0.2", "exonic A stopgain 1e-05"),
        "6 . AT A " + annovar_info(r"exonic\x3bsplicing A\x3bB nonframeshift_deletion ."),
        "7 . A G " + annovar_info(r"intergenic A\x3bB . 0.1"),
        "8 . AT A " + annovar_info("exonic A frameshift_deletion 0.3"),
    )
    sets = catalog(tmp_path, header=ANNOVAR, frequency="AF", mask=("lof", "missense"))
    assert (members(sets, block, 0), members(sets, block, 1)) == ({"A": [1, 4], "B": [2]}, {"A": [0]})
    np.testing.assert_equal(sets.assign(block).frequency, [0.2, 1e-05, np.nan, np.nan, 0.3])
    # The record was split after annotation, or has the caller's AF as well as gnomAD's.
    for info in annovar_info("exonic A . 0.2", "exonic A . 0.1"), "AF=0.5;" + annovar_info("exonic A . 0.1"):
        with pytest.raises(GpuameliaError, match="AF has several different values for one allele at 1:5"):
            sets.assign(sites("1", f"5 . A G {info}"))


@pytest.mark.parametrize(
    ("mask", "labels"),
    [
        ("lof", ["stopgain", "stopgain SNV", "frameshift deletion", "frameshift_insertion", "frameshift substitution"]),
        ("lof", ["startloss", "stoploss", "splicing", "Frame_Shift_Del", "Nonsense_Mutation", "Splice_Site"]),
        ("missense", ["nonsynonymous SNV", "nonsynonymous_SNV", "Missense_Mutation"]),
        ("lof", ["FRAME_SHIFT", "SPLICE_SITE_DONOR", "SPLICE_SITE_ACCEPTOR", "STOP_GAINED", "ESSENTIAL_SPLICE_SITE"]),
        ("synonymous", ["synonymous SNV", "Silent", "SYNONYMOUS_CODING"]),
    ],
)
def test_annovar_and_maf_labels(tmp_path, mask, labels):
    others = ["nonframeshift deletion", "ncRNA_splicing", "unknown"]
    text = "gene\tvariant\tconsequence\n"
    text += "".join(f"A\t1:{pos}:A:G\t{label}\n" for pos, label in enumerate(labels + others, 1))
    assert members(catalog(tmp_path, text, mask=(mask,)), sites("1", *range(1, 20))) == {"A": list(range(len(labels)))}


def test_annovar_table(tmp_path):
    text = (
        "Chr,Start,End,Ref,Alt,Func.refGene,Gene.refGene,ExonicFunc.refGene\n"
        "1,5,5,A,G,splicing,A,.\n1,11,12,TC,-,exonic,A,frameshift deletion\n1,20,20,-,T,exonic,A,frameshift insertion\n"
        "1,30,30,A,G,exonic,A,synonymous SNV\n1,40,40,A,G,intergenic,A;B,.\n"
    )
    block = sites("1", 5, "10 . GTC G,GT", "20 . C CT", 30, 40)
    sets = catalog(tmp_path, text, mask=("lof", "all"))
    assert (members(sets, block, 0), members(sets, block, 1)) == ({"A": [0, 1, 3]}, {"A": [0, 1, 3, 4]})


def test_bcsq(tmp_path):
    tail = "|A|T1|protein_coding"
    block = sites(
        "1",
        f"24 . C T,G BCSQ=*stop_gained{tail}|+|x|24C>T,missense{tail}|+|x|24C>G",
        f"30 . C A BCSQ=missense{tail}|+|x|30C>A,stop_gained{tail}|+|x|30C>A+32A>G",
        "32 . A G BCSQ=@30",
        f"51 . G A,C BCSQ=splice_donor{tail}",
    )
    sets = catalog(tmp_path, header=[BCSQ], mask=("lof", "missense"))
    assert (members(sets, block, 0), members(sets, block, 1)) == ({"A": [0, 4, 5]}, {"A": [1, 2]})
    with pytest.raises(GpuameliaError, match="doesn't say which ALT allele at 1:50 is splice_donor"):
        sets.assign(sites("1", f"50 . AG A,CG BCSQ=splice_donor{tail}"))


@pytest.mark.skipif(not shutil.which("bcftools"), reason="needs bcftools")
def test_what_bcftools_csq_writes(tmp_path):
    sequence = "C" * 20 + "ATG" + "CAA" * 9 + "GT" + "A" * 36 + "AG" + "CAA" * 9 + "TAA" + "C" * 60
    (tmp_path / "r.fa").write_text(f">1\n{sequence}\n")
    features = [
        ("gene", 11, 130, "ID=gene:E1;biotype=protein_coding;Name=A"),
        ("transcript", 11, 130, "ID=transcript:T1;Parent=gene:E1;biotype=protein_coding"),
        *[
            (*part, "Parent=transcript:T1")
            for part in [("exon", 11, 50), ("exon", 91, 130), ("CDS", 21, 50), ("CDS", 91, 120)]
        ],
    ]
    (tmp_path / "g.gff").write_text("".join("1\t.\t{}\t{}\t{}\t.\t+\t0\t{}\n".format(*row) for row in features))
    records = [(24, "C", "T,G"), (32, "A", "G"), (36, "CAA", "C,AAA"), (51, "G", "A,C"), (70, "A", "AT")]
    vcf = "##fileformat=VCFv4.2\n##contig=<ID=1>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    vcf += "".join("1\t{}\t.\t{}\t{}\t.\t.\t.\n".format(*record) for record in records)
    command = ["bcftools", "csq", "--local-csq", "-f", "r.fa", "-g", "g.gff", "-"]
    lines = subprocess.run(
        command, input=vcf, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    found = catalog(tmp_path, header=lines).assign(sites("1", *(" ".join([*row[1:5], row[7]]) for row in rows)))
    expected = "stop_gained missense synonymous frameshift missense splice_donor splice_donor intron"
    assert (found.consequence, set(map(gene_of, found.name))) == (expected.split(), {"A"})


@pytest.mark.parametrize("key", ["CSQ", "EFFECT"])
def test_bcftools_csq_under_another_name(tmp_path, key):
    description = "Local consequence annotation from BCFtools/csq. Format: Consequence|gene|transcript|biotype"
    sets = catalog(tmp_path, header=[f'##INFO=<ID={key},Description="{description}">'], mask=("lof",))
    entries = "*stop_gained|A|T1|protein_coding|+|x|24C>T,missense|A|T1|protein_coding|+|x|24C>G"
    assert members(sets, sites("1", f"24 . C G,T {key}={entries}")) == {"A": [1]}


@pytest.mark.parametrize("source", ["vcf", "table"])
@pytest.mark.parametrize(
    ("regions", "genes", "exonic", "changes", "expected"),
    [
        ("exonic", "A;B", "stopgain", "B:NM_2:exon1:c.C4T:p.Q2X", ["exonic", "stopgain"]),
        ("exonic", "A;B", "stopgain", "A:NM_1:exon1:c.C4T:p.Q2X,B:NM_2:exon1:c.C4T:p.Q2X", ["stopgain"] * 2),
        ("exonic;splicing", "A;B;C", "synonymous_SNV", "A:NM_1,B:NM_2", [*["synonymous_SNV"] * 2, "splicing"]),
        ("exonic;splicing", "A;B;C", "synonymous_SNV", "A:NM_1", ["synonymous_SNV", "splicing", "splicing"]),
        ("exonic;splicing", "A", "synonymous_SNV", "A:NM_1", ["synonymous_SNV&splicing"]),
        ("exonic", "A;B", "unknown", "UNKNOWN", ["unknown"] * 2),
    ],
)
def test_annovar_gives_overlapping_genes_one_exonic_function(
    tmp_path, source, regions, genes, exonic, changes, expected
):
    cells = {"Func": regions, "Gene": genes, "ExonicFunc": exonic, "AAChange": changes}
    info = ";".join(f"{key}.refGene=" + cell.replace(";", r"\x3b") for key, cell in cells.items())
    headings = ["Chr", "Start", "End", "Ref", "Alt", *(f"{key}.refGene" for key in cells)]
    table = "\t".join(headings) + "\n" + "\t".join(["1", "5", "5", "A", "G", *cells.values()]) + "\n"
    sets = catalog(tmp_path, table if source == "table" else None, header=ANNOVAR)
    assert sets.assign(sites("1", f"5 . A G {info}")).consequence == expected


def test_the_loss_of_an_untranslated_exon_is_no_loss_of_function(tmp_path):
    terms = ["5_prime_UTR_truncation&exon_loss_variant", "exon_loss_variant"]
    terms += ["exon_loss_variant&3_prime_UTR_truncation&exon_loss_variant"]
    block = sites("1", *(f"5 . AT A ANN=A|{term}|x|A|E1|transcript|T1|protein_coding" for term in terms))
    assert members(catalog(tmp_path, header=[SNPEFF], mask=("lof",)), block) == {"A": [1, 2]}


def test_allele_numbers_that_went_stale(tmp_path):
    sets = catalog(tmp_path, header=[VEP.format("ALLELE_NUM")], mask=("lof",))
    info = "CSQ=C|stop_gained|A|E1|1,G|missense_variant|A|E1|2,T|stop_gained|A|E1|3"
    # Nobody in the subset has C, so bcftools view --trim-alt-alleles dropped it.
    assert members(sets, sites("1", f"5 . A G,T {info}")) == {"A": [1]}
    assert members(sets, sites("1", f"5 . A G,C,T {info}")) == {"A": [1, 2]}
    with pytest.raises(GpuameliaError, match="spells several alleles alike at 1:5"):
        sets.assign(sites("1", "5 . CAAA C CSQ=-|inframe_deletion|A|E1|1,-|frameshift_variant|A|E1|2"))


def test_percent_encoded_values(tmp_path):
    header = [VEP.format("HGVSp"), info_line("disease"), info_line("score")]
    block = sites("1", "5 . A G disease=Type%3B2%2C_late;score=0.1%2C0.7;CSQ=G|x|PIP1%3B2|E1|p.Leu5%3D")
    masks = ('a=disease == "type;2,_late"', 'b=HGVSp == "p.Leu5="', 'c=disease == "late"')
    sets = catalog(tmp_path, header=header, mask=masks, weights="score", gene=("PIP1;2",))
    assert [members(sets, block, mask) for mask in range(3)] == [{"PIP1;2": [0]}, {"PIP1;2": [0]}, {}]
    assert sets.assign(block).weight.tolist() == [0.7]

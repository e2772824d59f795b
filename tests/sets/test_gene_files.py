"""Names and builds in gene files."""

import numpy as np
import pandas as pd
import pytest

from gpuamelia.errors import GpuameliaError
from gpuamelia.options import SetOptions
from gpuamelia.readers.genes.gmt import read_gmt
from gpuamelia.sets.catalog import open_catalog
from gpuamelia.sets.selection import chosen_genes
from tests.sets.catalogs import catalog, members, sites

GRCH38 = ["##contig=<ID=chr1,length=248956422>"]
EXON = '1\tx\texon\t{0}\t{1}\t.\t+\t.\tgene_id "{2}"; transcript_id "T"; gene_name "{3}";\n'
GFF_GENE = (
    "1\tx\texon\t{0}\t{1}\t.\t+\t.\tParent=t{2};gene={3}\n"
    "1\tx\tmRNA\t{0}\t{1}\t.\t+\t.\tID=t{2};Parent={2}\n"
    "1\tx\tgene\t{0}\t{1}\t.\t+\t.\tID={2};Name={3}\n"
)


@pytest.mark.parametrize("line", [EXON, GFF_GENE])
def test_genes_that_share_a_symbol_are_separate_sets_unless_they_overlap(tmp_path, line):
    exons = [(1, 9, "E1", "A"), (51, 59, "E1", "A"), (101, 109, "E2", "A"), (1, 9, "E3", "B"), (5, 59, "E4", "B")]
    text = "".join(line.format(*exon) for exon in exons)
    block = sites("1", 2, 55, 105)
    assert members(catalog(tmp_path, text, flank=2), block) == {"A@E1": [0, 1], "A@E2": [2], "B": [0, 1]}
    assert catalog(tmp_path, text, gene=("A",)).declared() == ["A@E1", "A@E2"]


def test_transcripts_far_apart_are_separate_genes(tmp_path):
    text = "".join(f"A NM 1 + 0 9 0 9 1 {start}, {start + 9},\n" for start in (0, 5000, 9_000_000))
    assert members(catalog(tmp_path, text), sites("1", 5, 5005, 9_000_005)) == {"A@1:1": [0, 1], "A@1:9000001": [2]}


LINES = {
    "bed": "{chrom}\t0\t9\t{name}\n",
    "setfile": "{name}\t{chrom}:1-9\n",
    "saige": "{name}\tvar\t{chrom}:5:A:G\n",
    "epacts": "{name}\t{chrom}:5_A/G\n",
    "regenie-anno": "{chrom}:5:A:G\t{name}\tLoF\n",
}


@pytest.mark.parametrize("kind", LINES)
@pytest.mark.parametrize("name", ["1-Mar", "Mar-01", "2024-03-01", "3/1/2024", "NA", ".", "#N/A"])
def test_dates_and_missing_names_pool_nothing(tmp_path, kind, name):
    rows = [("1", name), ("4", name), ("1", "pathway"), ("4", "pathway")]
    sets = catalog(tmp_path, "".join(LINES[kind].format(chrom=chrom, name=name) for chrom, name in rows))
    first, second = (set(members(sets, sites(chrom, 5))) for chrom in "14")
    assert first & second == {"pathway"}
    if name[-1].isdigit() or name == "1-Mar":
        assert (first, second) == ({name, "pathway"}, {f"{name}@4", "pathway"})


@pytest.mark.parametrize(
    "text",
    [
        "#!genome-build GRCh37.p13\n" + EXON.format(1, 9, "E", "A"),
        "##description: the human genome (GRCh38), version 44, mapped to GRCh37\n" + EXON.format(1, 9, "E", "A"),
        "##sequence-region 1 1 249250621\n" + GFF_GENE.format(1, 9, "E", "A"),
        "@HD\tVN:1.6\n@SQ\tSN:chr1\tLN:249250621\nchr1\t1\t9\t+\tA\n",
        "track name=x db=hg19\nchr1\t0\t9\tA\n",
    ],
)
def test_genes_on_another_build_are_refused(tmp_path, text):
    with pytest.raises(GpuameliaError, match="is on GRCh37, and the header of the VCF says GRCh38"):
        catalog(tmp_path, text, header=GRCH38)
    for header in [], ["##reference=hg19.fa"]:
        assert catalog(tmp_path, text, header=header).declared() == ["A"]


def test_chromosomes_of_another_species(tmp_path):
    (tmp_path / "genes").write_text("23\t0\t9\tA\nX\t0\t9\tB\n")
    sets = open_catalog(SetOptions(genes=tmp_path / "genes", region=("23", "30")), [], autosomes=29)
    assert sets.intervals() == [("23", 1, 9), ("X", 1, 9)]


def test_sets_from_a_data_frame():
    frame = pd.DataFrame(
        {"gene": ["A", "A", "B", None], "chrom": 1, "pos": [5, 6, 7, 8], "ref": "A", "alt": "G"}
        | {"score": [0.1 + 0.2, np.nan, 2, 3], "rare": [True, False, True, True]},
        index=[10, 30, 20, 40],
    )
    block = sites("1", 5, 6, 7, 8)
    sets = open_catalog(SetOptions(genes=frame, mask=("all", "m=rare & score < 1"), weights="score"), [])
    assert (members(sets, block, 0), members(sets, block, 1)) == ({"A": [0, 1], "B": [2]}, {"A": [0]})
    np.testing.assert_equal(sets.assign(block).weight, [0.1 + 0.2, np.nan, 2])

    ranges = pd.DataFrame({"chrom": 1, "start": [5, 7], "end": [6, 8], "gene": ["A", "B"]}, index=[3, 1])
    for frame in ranges, ranges.set_index("gene"), ranges.reset_index(drop=True):
        sets = open_catalog(SetOptions(genes=frame, genes_format="ranges"), [])
        assert members(sets, block) == {"A": [0, 1], "B": [2, 3]}
    with pytest.raises(GpuameliaError, match="the DataFrame of genes is a table of ranges"):
        open_catalog(SetOptions(genes=ranges), [])


@pytest.mark.parametrize(
    "text",
    [
        "SET\nmy set\nB\n",
        "SET, my set,\nB\n",
        "Candidates\n\nGene\nSET\nmy set\nB\n#N/A\n",
        'sep=;\nremarks;Gene symbol\n"A; C";SET\n;my set\nok;B\n',
        "trait\tgene\tp\nstatus\tSET\t0.1\nstatus\tmy set\t1\nstatus\tB\tNA\n",
        '"gene"\t"p"\n"1"\t"SET"\t0.1\n"2"\t"my set"\t1\n"3"\t"B"\t1\n',
    ],
)
def test_lists_of_genes(tmp_path, text):
    (tmp_path / "chosen").write_text(text)
    assert chosen_genes([f"@{tmp_path / 'chosen'}"]) == {"SET", "my set", "B"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\t0\t9\tA\n#N/A\t10\t19\tB\n", "line 2: '#N/A' isn't a contig"),
        ("#REF!\t0\t9\tA\n1\t10\t19\tB\n", "line 1: '#REF!' isn't a contig"),
        ("gene,chrom,start\nA,1,1001\n", "line 1: this header needs columns"),
    ],
)
def test_a_damaged_table_of_ranges_loses_no_gene_silently(tmp_path, text, message):
    with pytest.raises(GpuameliaError, match=message):
        catalog(tmp_path, text, genes_format="ranges")


def test_commas_in_a_gmt_file(tmp_path):
    (tmp_path / "sets.gmt").write_text("P\tx\tA,1.0\tB,\tC,D\t7157,672\t9,0.5\n")
    assert read_gmt(tmp_path / "sets.gmt") == {"P": ["A", "B", "C", "D", "7157", "672", "9"]}

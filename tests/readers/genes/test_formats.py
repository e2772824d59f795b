"""The same two genes in every format, however the file was saved."""

import gzip
from random import Random

import pytest

from gpuamelia.errors import GpuameliaError
from gpuamelia.readers.genes.formats import read_genes
from tests.readers.damage import damaged
from tests.sets.catalogs import catalog, members, sites

BLOCK = sites("1", "100 rs0 A G", "101 rs1 A G", "200 rs2 C T", "201 rs3 A G", "301 rs4 AT A", "401 rs5 A G")
EXPECTED = {"ABC1": [1, 2, 4], "DEF2": [2, 3]}
EXONS = [("ABC1", 101, 200), ("ABC1", 150, 200), ("ABC1", 301, 400), ("DEF2", 200, 201)]
VARIANTS = [("ABC1", 1), ("DEF2", 3), ("ABC1", 4), ("ABC1", 2), ("DEF2", 2)]


def exons(line):
    return "".join(line.format(name=name, start=start, zero=start - 1, end=end) + "\n" for name, start, end in EXONS)


def variants(line):
    rows = ((name, BLOCK.pos[at], BLOCK.id[at], BLOCK.ref[at], BLOCK.alt[at]) for name, at in VARIANTS)
    return "".join(line.format(*row) + "\n" for row in rows)


FILES = {
    "bed": exons("chr1\t{zero}\t{end}\t{name}"),
    "track": 'browser position chr1\ntrack name="a b"\n# made here\n' + exons("1\t{zero}\t{end}\t{name}\t0\t+"),
    "bed with a header": "#chrom\tstart\tend\tname\n" + exons("chr1\t{zero}\t{end}\t{name}"),
    "bed12": "chr1\t100\t400\tABC1\t0\t+\t0\t0\t0,0,0\t2\t100,100,\t0,200,\n"
    "1\t199\t201\tDEF2\t0\t-\t0\t0\t0\t1\t2\t0\n",
    "bed with twelve other columns": exons("chr1\t{zero}\t{end}\t{name}\t0\t+\t0\t0\t0\t1\t9\t5"),
    "interval list": "@HD\tVN:1.6\n@SQ\tSN:chr1\tLN:999\n" + exons("chr1\t{start}\t{end}\t+\t{name}"),
    "interval list with no header": exons("chr1\t{start}\t{end}\t-\t{name}"),
    "gtf": '#!genome-build x\n1\ts\tgene\t1\t999\t.\t+\t.\tgene_id "E"; gene_name "ABC1";\n'
    + exons('1\ts\texon\t{start}\t{end}\t.\t+\t.\tgene_id "E"; gene_name "{name}";'),
    "gtf without names": exons('1\ts\texon\t{start}\t{end}\t.\t+\t.\tgene_id "{name}"; transcript_id "T";'),
    "gff3 with names": exons("1\ts\texon\t{start}\t{end}\t.\t+\t.\tID=e;Parent=t;gene_name={name}"),
    "gff3 with parents": "##gff-version 3\n"
    + exons("1\ts\texon\t{start}\t{end}\t.\t+\t.\tParent=t:{name};Name=ENSE1")
    + exons("1\ts\tmRNA\t1\t999\t.\t+\t.\tID=t:{name};Parent=g:{name};Name={name}-201")
    + exons("1\ts\tgene\t1\t999\t.\t+\t.\tID=g:{name};Name={name}")
    + "##FASTA\n>1\nACGT\n",
    "refflat": "ABC1\tNM_1\tchr1\t+\t100\t400\t100\t400\t2\t100,300,\t200,400,\n"
    + exons("{name}\tNM_2\tchr1\t-\t0\t0\t0\t0\t1\t{zero},\t{end},"),
    "setfile": "ABC1\tchr1:101-200,chr1:150-200\nDEF2\t1:200-201\nABC1\tchr1:301-400\n",
    "saige": "ABC1\tvar\t1:301:AT:A\t1:101:A:G\t1:200:C:T\nABC1\tanno\tlof\tlof\tlof\n"
    "DEF2\tvar\t1:200:C:T\t1:201:A:G\n",
    "epacts": "ABC1\tchr1:101_A/G\t1:200_C/T_rs2\t1:301_AT/A\nDEF2\t1:200_C/T\t1:201_A/G\t1:201_A/G\n",
    "old saige": "ABC1\t1:101_A/G;1\t1:200_C/T;0.5\t1:301_AT/A;2\nDEF2\t1:200_C/T;1\trs3;1\n",
    "setid": variants("{0}\t{2}"),
    "setid under a comment": "# gene variant\n" + variants("{0}\t{2}"),
    "setid by position": variants("{0}\tchr1:{1}:{3}:{4}"),
    "regenie annotations": variants("1:{1}:{3}:{4}\t{0}\tLoF"),
    "regenie set list": "ABC1\t1\t101\trs1,rs2,rs4\nDEF2\t1\t200\trs2,rs3\n",
    "table": "CHROM\tPOS\tID\tREF\tALT\tgene_name\n" + variants("chr1\t{1}\tNA\t{3}\t{4}\t{0}"),
    "table with #": "#CHROM\tPOS\tREF\tALT\tSYMBOL\n" + variants("chr1\t{1}\t{3}\t{4}\t{0}"),
    "table from a data frame": "chr\tpos\tref\talt\tgene\n" + variants("1.0\t{1}.0\t{3}\t{4}\t{0}"),
    "table of IDs": "rsid\tgene\n" + variants("{2}\t{0}") + "rs0\tNA\n",
}


def spreadsheet(text, separator):
    """Padded to one width, and quoted where needed."""
    rows = [line.split("\t") for line in text.splitlines()]
    width = max(map(len, rows))
    quoted = [[f'"{cell}"' if separator in cell else cell for cell in row] + [""] * (width - len(row)) for row in rows]
    return "".join(separator.join(row) + "\r\n" for row in quoted)


SAVED = {
    "clean": str,
    "gzip": lambda text: gzip.compress(text.encode()),
    "spaces": lambda text: text.replace("\t", " "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n").rstrip(),
    "commas": lambda text: spreadsheet(text, ","),
    "semicolons": lambda text: spreadsheet(text, ";"),
    "padded tabs": lambda text: spreadsheet(text, "\t"),
}
CASES = [(kind, way) for kind in FILES for way in SAVED if kind[0] != "g" or way not in ("commas", "semicolons")]
CASES.remove(("old saige", "commas"))  # Its semicolons would pass for the separator.


@pytest.mark.parametrize(("kind", "way"), CASES)
def test_format_is_recognised_and_read(tmp_path, kind, way):
    sets = catalog(tmp_path, SAVED[way](FILES[kind]))
    assert members(sets, BLOCK) == EXPECTED
    assert sets.declared() == ["ABC1", "DEF2"]


@pytest.mark.parametrize("kind", ["bed", "gtf", "refflat", "setfile", "saige", "epacts", "setid"])
def test_order_of_lines_is_irrelevant(tmp_path, kind):
    assert members(catalog(tmp_path, "\n".join(FILES[kind].splitlines()[::-1])), BLOCK) == EXPECTED


def test_table_of_ranges_needs_its_convention(tmp_path):
    text = "gene,chr,start,end\n" + exons("{name},1,{start},{end}")
    assert members(catalog(tmp_path, text, genes_format="ranges"), BLOCK) == EXPECTED
    with pytest.raises(GpuameliaError, match="--genes-format ranges if its starts count from 1"):
        catalog(tmp_path, text)


@pytest.mark.parametrize("corner", ['"",', ""])
def test_table_of_ranges_with_row_numbers(tmp_path, corner):
    rows = "".join(f"{row},1,{start},{end},{name}\n" for row, (name, start, end) in enumerate(EXONS, 1))
    assert members(catalog(tmp_path, f"{corner}chr,start,end,gene\n{rows}", genes_format="ranges"), BLOCK) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "1\t100\t200\tA\n1\t300\t300\tB\n",
        "@HD\tVN:1.6\n1\t101\t200\t+\tA\n1\t301\t300\t+\tB\n",
        "A NM 1 + 0 9 0 9 2 100,300, 200,300,\n",
    ],
)
def test_a_feature_of_no_length_is_skipped_and_counted(tmp_path, text):
    sets = catalog(tmp_path, text)
    assert members(sets, BLOCK) == {"A": [1, 2]}
    assert any("no length, which were skipped: 1." in note for note in sets.notes)


@pytest.mark.parametrize("ranges", ["chr1:100-100,chr1:201", "chr1:100-100,chr1:201-"])
def test_a_range_with_no_end_runs_to_the_end_of_its_contig(tmp_path, ranges):
    sets = catalog(tmp_path, f"A {ranges}\nB chr1:401\n")
    assert members(sets, BLOCK) == {"A": [0, 3, 4, 5], "B": [5]}
    assert sets.extent("A") == ()


def test_weights_after_semicolons(tmp_path):
    sets = catalog(tmp_path, "A\tchr1:100_A/G;1\tchr1:101_A/G;0.5\n", weights="group")
    assert sets.assign(BLOCK).weight.tolist() == [1, 0.5]


def test_bed_as_r_writes_it(tmp_path):
    assert catalog(tmp_path, '"chr1" 1e+05 1.2e+07 "A"\n').extent("A") == (("1", 100_001, 12_000_000),)


def test_bed_names(tmp_path):
    assert catalog(tmp_path, "chr1\t100\t200\n").declared() == ["chr1:101-200"]
    assert catalog(tmp_path, 'chr1,100,200,"my\tgene\n set"\n1,1,2,A\n').declared() == ["A", "my gene set"]
    assert catalog(tmp_path, "chr1\t100\t200\tmy gene\n").declared() == ["my gene"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.bed", "1\t1\t9\tA\n1\t20\t10\tB\n", "line 2: the range from 20 to 10 holds no base"),
        ("x.bed", "1\t5\t5\tA\n", "--genes-format ranges"),
        ("x.bed", "1\t1\t9\tA\n1\t1.23E+08\t1.24E+08\tB\n", "line 2: '1.23E.08' isn't a position"),
        ("x.bed", "1\t1\t9\tA\n1\t10\t20\n", "line 2: expected contig, start, end and name"),
        ("x.bed", "1\t1\t9\tA\t0\t+\n1\t10\t20\t\t0\t+\n", "line 2: expected contig, start, end and name"),
        ("x.bed", "1\t1\t9\t+\tA\n", "line 1: the name is a strand"),
        ("x.bed", "1\t0\t99\tA\t0\t+\t0\t0\t0\t3\t9,9,\t0,90,\n", "line 1: its 3 blocks, with 2 sizes"),
        ("x.interval_list", "1\t1\t9\tA\n", "line 1: expected a contig, start, end, strand"),
        ("x", "1-Mar rs1\nA rs2\n", "the date '1-Mar', which may stand for two genes"),
        ("x", "gene,chr,pos\nA,1,5\nA,NA,6\n", "line 3: 'NA' isn't a contig"),
        ("x.bed", "1.000E+00\t1\t9\tA\n", "line 1: '1.000E.00' isn't a contig"),
        ("x.bed", "1\t-1\t9\tA\n", "line 1: '-1' isn't a position"),
        ("x.bed", "1\t1.000\t9.000\tA\n1\t10\t20\tB\n", "line 1: '1.000' isn't a position"),
        ("x.bed", "1\t1\t9\tA\x00\n", "control character"),
        ("x", "CHROM POS REF ALT\n1 1 A G\n", "needs one named gene"),
        ("x.bed", "# nothing\n", "names no genes"),
        ("x.gtf", "1\ts\texon\t1\t9\n", "line 1: GTF and GFF3 have 9"),
        ("x", "A N 1 + 0 9 0 9 2 0, 9,\n", "line 1: 2 exons are given 1 starts"),
        ("x", "A 1:1-9\nB 1:1-9,1:20..30\n", "line 2: expected a range"),
        ("x", "A var 1:1:A:G 1:2:A:G\nA anno lof\n", "line 2: A has 2 variants and 1 anno values"),
        ("x", "A var 1:1:A:G\nA weight high\n", "line 2: the weight 'high'"),
        ("x", "A 1:1_A/G 1:2_A\n", "line 1: expected a variant"),
        ("x", "A rs1\nB rs2 rs3\n", "line 2: expected a set's name and one variant ID"),
        ("x", "ABC1\nDEF2\n", "isn't in a known format"),
        ("x", "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n1\t1\t.\tA\tG\t.\t.\t.\n", "is a VCF"),
    ],
)
def test_faults_are_named(tmp_path, name, text, message):
    with pytest.raises(GpuameliaError, match=message):
        catalog(tmp_path, text, name=name)


def test_damage_never_gives_a_traceback(tmp_path):
    random, outcomes = Random(1), set()
    for _ in range(600):
        text = damaged(SAVED[random.choice(["clean", "spaces", "commas"])](random.choice([*FILES.values()])), random)
        try:
            sets = catalog(tmp_path, text)
            outcomes.add(members(sets, BLOCK).keys() <= set(sets.declared()))
        except GpuameliaError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_public_refflat(data):
    ranges = read_genes(data / "hg19_refFlat.txt.gz")
    assert len(set(ranges.name)) == 23_403
    assert (ranges.name[0], ranges.chrom[0], ranges.start[0], ranges.end[0]) == (
        "C17orf76-AS1",
        "chr17",
        16342301,
        16342728,
    )

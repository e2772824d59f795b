import gzip
import shutil
import subprocess

import numpy as np
import pytest

from gpuamelia.errors import GpuameliaError
from tests.sets.catalogs import VEP, catalog, members, sites

HEADER = [
    VEP.format("PolyPhen|AF"),
    '##INFO=<ID=AF,Number=A,Type=Float,Description="x">',
    '##INFO=<ID=score,Number=R,Type=Float,Description="x">',
    '##INFO=<ID=gerp,Number=1,Type=Float,Description="x">',
]
SNPEFF = (
    "##INFO=<ID=ANN,Number=.,Type=String,Description=\"Functional annotations: 'Allele | Annotation | "
    "Annotation_Impact | Gene_Name | Gene_ID' \">"
)
BLOCK = sites(
    "1",
    "10 . A G,T gnomad_AF=0.5;AF=0.01,.;score=9,1,2;gerp=3;CSQ=G|synonymous_variant|A|E1||G:0.1&T:0.2,"
    "G|missense_variant&splice_region_variant|A|E1|probably_damaging(0.99)|,G|missense_variant|A|E1|benign(0.1)|,"
    "G|intron_variant|B|E2||,T|stop_gained|A|E1||G:0.1&T:0.2",
    "20 . C T AF=0.2;CSQ=T|synonymous_variant||E3||0.3",
    "30 . C T CSQ=T|intergenic_variant||||",
    "40 . C T",
)


def test_genes_and_masks(tmp_path):
    sets = catalog(tmp_path, header=HEADER, mask=("all", "lof", "missense", "synonymous", "near=splice_region_variant"))
    assert sets.needs_info
    expected = [{"A": [0, 1], "B": [0], "E3": [2]}, {"A": [1]}, {"A": [0]}, {"E3": [2]}, {"A": [0]}]
    assert [members(sets, BLOCK, mask) for mask in range(5)] == expected
    assert sets.assign(BLOCK).consequence[:2] == ["missense_variant&splice_region_variant", "intron_variant"]


def test_gene_by_symbol_or_id(tmp_path):
    sets = catalog(tmp_path, header=HEADER, gene=("B", "E1"), region=("1:1-15",))
    assert (members(sets, BLOCK), sets.declared()) == ({"B": [0], "E1": [0, 1]}, ["B", "E1"])


def test_a_set_from_a_file_takes_its_own_genes_consequence(tmp_path):
    text = "1 0 99 A\n1 0 99 B\n1 0 99 pathway\n"
    assert members(catalog(tmp_path, text, header=HEADER, mask=("missense",)), BLOCK) == {"A": [0], "pathway": [0]}
    assert not catalog(tmp_path, text, header=HEADER).needs_info


@pytest.mark.parametrize(
    ("ref", "alts", "written"),
    [
        ("AT", "A", "-"),
        ("A", "ATT", "TT"),
        ("CAT", "C,CATAT,CGT", "-,ATAT,GT"),
        ("A", "AT,T", "AT,T"),
        ("A", "AA,AAA", "A,AA"),
        ("AT", "A,GT", "A,GT"),
        ("CAT", "C,CATAT", "-,AT"),  # --minimal
        ("A", "<DEL>,<CN2>", "deletion,CN2"),
    ],
)
def test_each_entry_goes_to_its_own_allele(tmp_path, ref, alts, written):
    info = "CSQ=" + ",".join(f"{allele}|x|G{number}|" for number, allele in enumerate(written.split(",")))
    expected = {f"G{number}": [number] for number in range(alts.count(",") + 1)}
    sets = catalog(tmp_path, header=HEADER)
    assert members(sets, sites("1", f"5 . {ref} {alts} {info}")) == expected
    if alts != "AT,T":  # once split, that record can't be told from A to AT,AAT
        assert members(sets, sites("1", *(f"5 . {ref} {alt} {info}" for alt in alts.split(",")))) == expected


def test_allele_numbers(tmp_path):
    sets = catalog(tmp_path, header=[VEP.format("ALLELE_NUM")])
    block = sites("1", "5 . CAA C,CA CSQ=-|x|A||1,-|x|B||2", "9 . C T CSQ=G|x|A||1,T|x|B||2")
    assert members(sets, block) == {"A": [0], "B": [1, 2]}


def test_snpeff(tmp_path):
    info = "ANN=AT|frameshift_variant|HIGH|A|E1,T|missense_variant|MODERATE|A|E1,T|intergenic_region|MODIFIER|A-B|E1-E2"
    sets = catalog(tmp_path, header=[SNPEFF], mask=("all", "lof"))
    for block in sites("1", f"5 . A AT,T {info}"), sites("1", f"5 . A AT {info}", f"5 . A T {info}"):
        assert [members(sets, block, mask) for mask in (0, 1)] == [{"A": [0, 1]}, {"A": [0]}]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("AF", [0.01, 0.01, np.nan, 0.2]),
        ("CSQ/AF", [0.1, np.nan, 0.2, 0.3]),
        ("score", [1, 1, 2, np.nan]),
        ("gerp", [3, 3, 3, np.nan]),
        ("PolyPhen", [0.99, np.nan, np.nan, np.nan]),
    ],
)
def test_weights(tmp_path, field, expected):
    np.testing.assert_equal(catalog(tmp_path, header=HEADER, weights=field).assign(BLOCK).weight, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "polyphen"}, "The VCF has 'PolyPhen'"),
        ({"weights": "SYMBOL"}, "SYMBOL is 'A' at 1:10, which isn't a number"),
        ({"frequency": "gerp"}, "gives 3 at 1:10"),
        ({"mask": ("stop_gain",)}, "no variant can be 'stop_gain'"),
    ],
)
def test_refusals(tmp_path, options, message):
    with pytest.raises(GpuameliaError, match=message):
        catalog(tmp_path, header=HEADER, **options).assign(BLOCK)


def test_too_few_values_for_the_alleles(tmp_path):
    with pytest.raises(GpuameliaError, match="AF has 1 values for 2 ALT alleles at 1:5"):
        catalog(tmp_path, window=10, header=HEADER, frequency="AF").assign(sites("1", "5 . A G,T AF=0.1"))


@pytest.mark.parametrize("gene", ["ADH1B", "SLC24A5"])
def test_public_vep_files_agree_with_bcftools(tmp_path, data, gene):
    path = data / f"1kg_p3_{gene}_vep.vcf.gz"
    command = ["bcftools", "+split-vep", "-d", "-f", r"%POS %SYMBOL %Consequence\n", path]
    answer = subprocess.run(command, capture_output=True, text=True, check=False) if shutil.which("bcftools") else None
    if not answer or answer.returncode:
        pytest.skip("needs bcftools with its split-vep plugin")
    entries = [line.split() for line in answer.stdout.splitlines()]
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    rows = [line.split("\t", 8) for line in lines if line[0] != "#"]
    block = sites(rows[0][0], *(" ".join([*row[1:5], row[7]]) for row in rows))
    sets = catalog(tmp_path, header=[line for line in lines if line.startswith("##")], mask=("all", "missense"))
    found = [
        {(str(block.pos[i]), name) for name, at in members(sets, block, mask).items() for i in at} for mask in (0, 1)
    ]
    assert found[0] == {(pos, name) for pos, name, terms in entries if name != "." and "stream_gene" not in terms}
    assert found[1] == {(pos, name) for pos, name, terms in entries if "missense" in terms}

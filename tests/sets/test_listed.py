import numpy as np
import pytest

from gpuamelia.errors import GpuameliaError
from gpuamelia.options import SetOptions
from gpuamelia.sets.catalog import open_catalog
from tests.sets.catalogs import catalog, members, sites

SAIGE = """\
A var 1:10:A:G 1:20:C:T 2:5:A:AT 1:30:G:C
A anno lof missense lof synonymous
A weight 7.8 3.9 1 2
B var chr1:20:C:T 1:99:A:G
B anno synonymous lof
C var
"""
BLOCK = sites("chr1", "10 rs1 A G", "20 rs2 C A,T", "30 rs3 G C")
ANNOTATIONS = "rs1 A LoF\nrs2 A missense(5/5)\nrs3 A missense(0/5)\nrs3 B LoF\n"


def test_listed_variants_can_be_accounted_for(tmp_path):
    sets = catalog(tmp_path, SAIGE)
    found = [sets.listed()[place] for place in sets.assign(BLOCK).listed]
    assert found == [("A", "1:10:A:G"), ("A", "1:20:C:T"), ("B", "chr1:20:C:T"), ("A", "1:30:G:C")]
    assert set(sets.listed()) - set(found) == {("A", "2:5:A:AT"), ("B", "1:99:A:G")}
    assert sets.declared() == ["A", "B", "C"]
    assert sets.extent("A") == (("1", 10, 30), ("2", 5, 5))
    assert sets.intervals() == [("1", 10, 99), ("2", 5, 5)]
    assert members(sets, sites("3", 10)) == {}


def test_gene_and_region_narrow_everything(tmp_path):
    sets = catalog(tmp_path, SAIGE, gene=("A",), region=("1:15-100",))
    assert list(sets.listed()) == [("A", "1:20:C:T"), ("A", "1:30:G:C")]
    assert (sets.declared(), sets.intervals(), members(sets, BLOCK)) == (["A"], [("1", 20, 30)], {"A": [2, 3]})


def test_region_with_ids(tmp_path):
    sets = catalog(tmp_path, "A rs1\nB rs3\n", region=("1:25-35",))
    assert (members(sets, BLOCK), sets.assign(BLOCK).listed.tolist()) == ({"B": [3]}, [-1])
    assert (sets.declared(), list(sets.listed()), sets.intervals()) == ([], [], [("1", 25, 35)])


def test_split_and_unsplit_records_agree(tmp_path):
    sets = catalog(tmp_path, "A var 1:10:A:G 1:20:AT:GT\n")
    assert members(sets, sites("1", "10 . AT A,GT", "20 . A G")) == {"A": [1, 2]}


def test_swapped_alleles_match_unless_they_are_an_indel(tmp_path):
    sets = catalog(
        tmp_path, "gene chrom pos ref alt af\nA 1 10 G A 0.99\nA 1 20 A AT 0.1\nA 1 30 C T 0.2\n", frequency="af"
    )
    membership = sets.assign(sites("1", "10 . A G", "20 . AT A", "30 . C T"))
    assert membership.allele.tolist() == [0, 2]
    assert membership.frequency == pytest.approx([0.01, 0.2])


def test_an_allele_named_in_two_ways_counts_once(tmp_path):
    assert members(catalog(tmp_path, "A var rs1 1:10:A:G chr1:10:a:g 1:10\n"), BLOCK) == {"A": [0]}


def test_ids(tmp_path):
    sets = catalog(tmp_path, "A rs2\nB 1:40:A:T\nC 1:5:A:G\nD 1:60:A:AT\n")
    block = sites("1", "20 rs9;rs2 C A,T", "40 1:40:A:C;1:40:A:T A C,T", "50 1:5:A:G A G", "60 1:60:A:AT AT A")
    assert members(sets, block) == {"A": [0, 1], "B": [3], "C": [4], "D": [5]}
    assert (sets.extent("C"), sets.intervals()) == ((), None)


def test_masks_from_labels(tmp_path):
    sets = catalog(tmp_path, SAIGE, mask=("lof", "lof+missense", "quiet=synonymous", "all"))
    assert (sets.masks, sets.needs_info) == (("lof", "lof+missense", "quiet", "all"), False)
    expected = [{"A": [0]}, {"A": [0, 2]}, {"B": [2], "A": [3]}, {"A": [0, 2, 3], "B": [2]}]
    assert [members(sets, BLOCK, mask) for mask in range(4)] == expected


def test_weights_are_used_only_when_asked_for(tmp_path):
    plain = catalog(tmp_path, SAIGE)
    assert plain.assign(BLOCK).weight.tolist() == [1, 1, 1, 1]
    assert any("--weights group" in note for note in plain.notes)
    np.testing.assert_equal(catalog(tmp_path, SAIGE, weights="group").assign(BLOCK).weight, [7.8, 3.9, np.nan, 2])


def test_regenie(tmp_path):
    files = {"anno_file": ANNOTATIONS, "set_list": "A 1 10 rs1,rs2\nB 1 30 rs3,rs1\n"}
    sets = catalog(tmp_path, **files, mask_def="M1 LoF\nM2 LoF,missense(5/5),absent\nM3 NULL\n")
    assert sets.masks == ("M1", "M2", "M3")
    expected = [{"A": [0], "B": [3]}, {"A": [0, 1, 2], "B": [3]}, {"B": [0]}]
    assert [members(sets, BLOCK, mask) for mask in range(3)] == expected
    assert any("'absent'" in note for note in sets.notes)
    assert catalog(tmp_path, **files, mask_def="M1 LoF\nM2 NULL\n", mask=("M2", "lof")).masks == ("M2", "lof")
    assert members(catalog(tmp_path, anno_file=ANNOTATIONS, mask=("missense",)), BLOCK) == {"A": [1, 2, 3]}


@pytest.mark.parametrize("line", ["rs1 A LoF 0.5", "rs1 A domain1 LoF 0.5"])
def test_regenie_domains_and_weights(tmp_path, line):
    membership = catalog(tmp_path, anno_file=line, weights="group").assign(BLOCK)
    assert (membership.consequence, membership.weight.tolist()) == (["LoF"], [0.5])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SAIGE, {"mask": ("m=lof,misense",)}, "no variant can be 'misense'.*'lof', 'missense', 'synonymous'"),
        ("A var 1:1:A:G\nA anno lof\n", {"mask": ("missense",)}, "no variant can be 'missense'"),
        (SAIGE, {"mask": ("m=lof", "m=missense")}, "defined twice"),
        (SAIGE, {"mask": ("m=",)}, "name=term,term"),
        ("A rs1\n", {"mask": ("lof",)}, "needs consequences"),
        ("A rs1\n", {"weights": "group"}, "no group file with such values"),
        ("A rs1\n", {"flank": 2}, "--flank widens"),
        (SAIGE, {"gene": ("Z",)}, "has no 'Z'"),
        ("A var 1:1:A:G chr1:1:A:G\nA weight 1 2\n", {"weights": "group"}, "twice for A, with the values 1 and 2"),
        ("gene\tid\taf\nA\trs1\thigh\n", {"frequency": "af"}, "line 2: 'high' in column 'af'"),
    ],
)
def test_refusals(tmp_path, text, options, message):
    with pytest.raises(GpuameliaError, match=message):
        catalog(tmp_path, text, **options)


def test_public_variant_table(data):
    path = data / "rvat_25000.varinfo"
    sets = open_catalog(SetOptions(genes=path, mask=("all", "HighImpact"), weights="CADDphred", frequency="AF"), [])
    assert len(sets.declared()) == 12
    rows = [row for line in path.read_text().splitlines() if (row := line.split("\t"))[0] == "chr1"]
    membership = sets.assign(sites("1", *(f"{row[1]} . {row[3]} {row[4]}" for row in rows)))
    assert membership.name == [row[10] for row in rows]
    assert membership.in_mask[1].tolist() == [row[11] == "1" for row in rows]
    assert membership.frequency.tolist() == [float(row[9]) for row in rows]
    np.testing.assert_equal(membership.weight, [np.nan if row[14] == "." else float(row[14]) for row in rows])

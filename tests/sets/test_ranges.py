import numpy as np
import pytest

from gpuamelia.errors import OptionError
from gpuamelia.sets.selection import parse_regions
from tests.sets.catalogs import catalog, members, sites

BED = "chr1 100 200 A\nchr1 300 400 A\nchr2 100 200 A\nchr1 150 350 B\nchrX 0 10 C\nchrM 0 10 D\n"


@pytest.mark.parametrize("seed", range(25))
def test_ranges_equal_a_literal_search(tmp_path, seed):
    random = np.random.default_rng(seed)

    def stretch(longest):
        start = int(random.integers(1, 300))
        return str(random.integers(1, 3)), start, start + int(random.integers(longest))

    ranges = [(f"G{random.integers(8)}", *stretch(random.choice([3, 30, 200]))) for _ in range(25)]
    regions = [stretch(100) for _ in range(seed % 2 * 4)]
    flank = seed % 3
    text = "".join(f"chr{contig} {start - 1} {end} {name}\n" for name, contig, start, end in ranges)
    sets = catalog(tmp_path, text, flank=flank, region=tuple("{}:{}-{}".format(*region) for region in regions))

    inside = {
        (name, contig, pos)
        for name, contig, start, end in ranges
        for pos in range(max(1, start - flank), end + flank + 1)
        if not regions or any(contig == other and low <= pos <= high for other, low, high in regions)
    }
    assert sets.declared() == sorted({name for name, _, _ in inside})
    covered = [(contig, pos) for contig, start, end in sets.intervals() for pos in range(start, end + 1)]
    assert covered == sorted({entry[1:] for entry in inside})
    for name in sets.declared():
        places = {contig: [pos for *key, pos in inside if key == [name, contig]] for contig in "12"}
        assert sets.extent(name) == tuple((contig, min(pos), max(pos)) for contig, pos in places.items() if pos)
    for contig in "123":
        positions = random.integers(1, 520, 80).tolist()
        expected = {
            name: [i for i, pos in enumerate(positions) if (name, contig, pos) in inside] for name in sets.declared()
        }
        assert members(sets, sites(contig, *positions)) == {name: found for name, found in expected.items() if found}


@pytest.mark.parametrize(("chrom", "name"), [("X", "C"), ("23", "C"), ("chrX", "C"), ("MT", "D"), ("chrM", "D")])
def test_contig_spellings(tmp_path, chrom, name):
    assert members(catalog(tmp_path, BED), sites(chrom, 5)) == {name: [0]}


def test_a_gene_model_on_another_contig_is_another_set(tmp_path):
    text = (
        "".join(f"A NM {chrom} + 0 9 0 9 1 0, 9,\n" for chrom in ("chrY", "chrX", "chr6_alt"))
        + "B NM 1 + 0 9 0 9 1 0, 9,"
    )
    sets = catalog(tmp_path, text, gene=("A",))
    assert sorted(sets.declared()) == ["A", "A@6_ALT", "A@Y"]
    assert (members(sets, sites("X", 5)), members(sets, sites("Y", 5))) == ({"A": [0]}, {"A@Y": [0]})
    assert catalog(tmp_path, text, gene=("A@Y",)).declared() == ["A@Y"]


def test_gene(tmp_path):
    (tmp_path / "chosen").write_text("\ufeffB\r\n\r\nC\r\n")
    sets = catalog(tmp_path, BED, gene=(f"@{tmp_path / 'chosen'}",))
    assert sets.declared() == ["B", "C"]
    assert sets.intervals() == [("1", 151, 350), ("X", 1, 10)]
    assert members(sets, sites("1", 120, 160)) == {"B": [1]}


def test_windows(tmp_path):
    block = sites("chr1", 1, 100, 101, 350)
    sets = catalog(tmp_path, window=100)
    assert members(sets, block) == {"1:1-100": [0, 1], "1:101-200": [2], "1:301-400": [3]}
    assert (sets.extent("1:101-200"), sets.intervals(), sets.declared()) == ((("1", 101, 200),), None, [])
    sets = catalog(tmp_path, window=100, region=("1:50-120",))
    assert members(sets, block) == {"1:1-100": [1], "1:101-200": [2]}
    assert sets.extent("1:101-200") == (("1", 101, 120),)
    assert members(catalog(tmp_path, window=100, gene=("chr1:301-400",)), block) == {"1:301-400": [3]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("chr1", [("1", 1, 2**40)]),
        ("chr1:1,000-2,000,000", [("1", 1000, 2_000_000)]),
        ("1:100-200,2:5,X:7-", [("1", 100, 200), ("2", 5, 5), ("X", 7, 2**40)]),
        ("21,22", [("21", 1, 2**40), ("22", 1, 2**40)]),
    ],
)
def test_regions(text, expected):
    assert parse_regions(text) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (BED, {"gene": ("A", "b")}, "has no 'b'. Did you mean 'B'"),
        (BED, {"region": ("7",)}, "lies in --region. Check the genome build"),
        (BED, {"region": ("1:200-100",)}, "ends before it starts"),
        (BED, {"region": ("1:1Mb-2Mb",)}, "as in chr1:10001-19000"),
        (BED, {"region": ("1:1-2,00",)}, "as in chr1:10001-19000"),
        (BED, {"window": 10}, "each define the sets"),
        (BED, {"flank": -1}, "--flank -1"),
        (BED, {"genes_format": "csv"}, "choose from auto, bed"),
        (None, {"window": 0}, "--window 0"),
        (None, {"window": 10, "flank": 2}, "--flank widens"),
        (None, {"window": 10, "gene": ("ABC1",)}, "name a window"),
        (None, {}, "Give --genes FILE or --window BP"),
    ],
)
def test_refusals(tmp_path, text, options, message):
    with pytest.raises(OptionError, match=message):
        catalog(tmp_path, text, **options)

from random import Random

import numpy as np
import pandas as pd
import pytest

from gpuamelia.errors import GpuameliaError, OptionError
from tests.sets.catalogs import VEP, catalog, members, sites

HEADER = [
    VEP.format("IMPACT|CANONICAL|SIFT|CLIN_SIG"),
    '##INFO=<ID=CADD,Number=A,Type=Float,Description="x">',
    '##INFO=<ID=GERP++_RS,Number=A,Type=Float,Description="x">',
    '##INFO=<ID=DB,Number=0,Type=Flag,Description="x">',
]


def random_variants(seed, size=200):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"gene": "A", "chrom": 1, "pos": np.arange(1, size + 1), "ref": "A", "alt": "G"})
    frame["consequence"] = random.choice(
        ["stop_gained", "frameshift_variant", "missense_variant", "intron_variant"], size
    )
    frame["IMPACT"] = random.choice(["HIGH", "LOW", ""], size)
    frame["CADD"] = random.choice([np.nan, -1.5, 0, 20, 25.5], size)
    frame["SIFT"] = random.choice([np.nan, 0.01, 0.5], size)
    frame["DB"] = random.integers(2, size=size)
    return frame, random.integers(1, 4, size).astype(float), random.choice([0.001, 0.01], size)


def random_expression(random, leaves, depth):
    """Return an expression, and what pandas makes of it."""
    if depth == 0 or random.random() < 0.2:
        return random.choice(leaves)
    (a, x), (b, y), (c, z) = (random_expression(random, leaves, depth - 1) for _ in range(3))
    return random.choice(
        [(f"!({a})", ~x), (f"({a})&({b})", x & y), (f"({a}) | ({b}) & !({c})", x | (y & ~z)), (f"{a} | {b}", x | y)]
    )


@pytest.mark.parametrize("source", ["vcf", "table"])
@pytest.mark.parametrize("seed", range(4))
def test_masks_agree_with_pandas(tmp_path, source, seed):
    frame, mac, maf = random_variants(seed)
    leaves = [
        ("lof", frame.consequence.isin(["stop_gained", "frameshift_variant"])),
        ("missense", frame.consequence == "missense_variant"),
        ("!Stop_Gained", frame.consequence != "stop_gained"),
        ("DB", frame.DB == 1),
        ('IMPACT == "HIGH"', frame.IMPACT == "HIGH"),
        ("IMPACT != 'HIGH'", frame.IMPACT == "LOW"),
        ("CADD > 20", frame.CADD > 20),
        ("2e+1<=CADD", frame.CADD >= 20),
        ("CADD<-1", frame.CADD < -1),
        ("CADD != 0", frame.CADD.notna() & (frame.CADD != 0)),
        ("SIFT <= .01", frame.SIFT <= 0.01),
        ("MAC == 1", pd.Series(mac == 1)),
        ("MAF < 0.01", pd.Series(maf < 0.01)),
    ]
    random = Random(seed)
    expressions = leaves + [random_expression(random, leaves, 3) for _ in range(20)]
    masks = tuple(f"m{number}={text}" for number, (text, _) in enumerate(expressions))
    records = [
        f"{row.pos} . A G {'DB;' * row.DB}CADD={row.CADD};CSQ=G|{row.consequence}|A|E|{row.IMPACT}||{row.SIFT}"
        for row in frame.itertuples()
    ]
    sets = catalog(tmp_path, frame.to_csv(index=False) if source == "table" else None, header=HEADER, mask=masks)
    assert sets.needs_info == (source == "vcf")
    found = sets.assign(sites("1", *(record.replace("nan", ".") for record in records)))
    expected = np.array([answer for _, answer in expressions])
    np.testing.assert_equal(found.masks_holding(np.arange(len(frame)), mac, maf), expected)
    assert (found.in_mask >= expected).all()

    some = np.arange(5, len(frame), 3)
    np.testing.assert_equal(
        found.take(some).masks_holding(np.arange(9), mac[some[:9]], maf[some[:9]]), expected[:, some[:9]]
    )


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('lof & CANONICAL == "YES"', [0]),
        ("!lof", [2]),
        ("missense & SIFT < 0.05", [2]),
        ('SIFT == "deleterious"', [2]),
        ('SIFT < 0.05 & CANONICAL == "YES"', []),
        ('CLIN_SIG == "pathogenic"', [0]),
        ('CSQ/IMPACT == "high" & MAC == 1', [0, 1]),
        ("GERP++_RS > 4", [1]),
        ("`GERP++_RS` > 4 || missense && all", [1, 2]),
        ("(lof+missense) & !DB", [0, 2]),
    ],
)
def test_subfields_are_judged_on_the_most_affected_transcripts(tmp_path, expression, expected):
    block = sites(
        "1",
        "1 . A G CSQ=G|splice_donor_variant|A|E|HIGH|||,G|stop_gained|A|E|HIGH|YES||pathogenic&drug_response",
        "2 . A G DB;GERP++_RS=5;CSQ=G|stop_gained|A|E|HIGH|||likely_pathogenic,G|intron_variant|A|E|MODIFIER|YES||",
        "3 . A G CSQ=G|missense_variant|A|E|MODERATE|YES|tolerated(0.5)|,"
        "G|missense_variant|A|E|MODERATE||deleterious(0)|",
    )
    found = catalog(tmp_path, header=HEADER, mask=(f"m={expression}",)).assign(block)
    assert np.flatnonzero(found.masks_holding(np.arange(3), np.ones(3), np.ones(3))).tolist() == expected


def test_which_masks_describe_the_alt_allele(tmp_path):
    sets = catalog(tmp_path, header=HEADER, mask=("all", "one=MAC == 1", "lof", "high=CADD > 20 | MAC == 1"))
    found = sets.assign(sites("1", 5))
    assert found.mask_describes_alt == (False, False, True, True)
    assert found.masks_holding(np.arange(0), np.ones(0), np.ones(0)).shape == (4, 0)


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ("m=lof & cadd > 20", r"'m', at character 7 \('cadd > 20'\): there is no field 'cadd'. The fields are 'CADD'"),
        ("m=lof | misense", "character 7.*no variant can be 'misense'.*stop_gained.*'MAC', 'MAF'"),
        ("m=lof & CADD", "character 7.*compare this field with a value"),
        ("m=lof & (missense", "character 7.*bracket isn't closed"),
        ("m=lof)", "character 4.*expected & or |"),
        ("m=lof &", "at its end: expected a name or a value"),
        ("m=lof and MAC == 1", "write & for 'and'"),
        ("m=lof & MAC = 1", "write == to compare"),
        ("m=IMPACT == HIGH", 'text in quotes, as in "HIGH"'),
        ('m=IMPACT == "HIGH', "quotation mark isn't closed"),
        ('m=IMPACT > "HIGH"', "> compares numbers"),
        ('m=MAC == "1"', "MAC is a number"),
        ("m=1 < CADD < 5", "expected & or |, and found '<'"),
        ("m=IMPACT > 1", "CSQ/IMPACT is 'HIGH' at 1:5, which isn't a number"),
        ("lof & MAC == 1", "give an expression a name"),
        ("m=__import__('os').getcwd() & lof", "character"),
        pytest.param("m=" + "(" * 4000 + "lof" + ")" * 4000, "nested at most 50 deep", id="brackets"),
        pytest.param("m=" + "!" * 9000 + "lof", "nested at most 50 deep", id="negations"),
        pytest.param("m=" + "lof|" * 1_000_000 + "lof", "at most 10,000 characters", id="long"),
    ],
)
def test_bad_expressions(tmp_path, mask, message):
    with pytest.raises(GpuameliaError, match=message) as error:
        catalog(tmp_path, header=HEADER, mask=(mask,)).assign(sites("1", "5 . A G CSQ=G|stop_gained|A|E|HIGH"))
    assert len(str(error.value)) < 600


def test_random_text_never_gives_a_traceback(tmp_path):
    random = Random(1)
    pieces = [*"&|!()<>=\"'`,+; 1.e-", "lof", "CADD", "MAC", "DB", "==", "all", " & "]
    outcomes = set()
    for _ in range(1500):
        mask = random.choice(["m=", "m=", ""]) + "".join(random.choices(pieces, k=random.randint(1, 6)))
        try:
            sets = catalog(tmp_path, header=HEADER, mask=(mask,))
            outcomes.add(len(sets.assign(sites("1", "5 . A G CADD=1;CSQ=G|stop_gained|A|E")).name))
        except OptionError:
            outcomes.add("refused")
    assert outcomes == {1, "refused"}


ANNOTATIONS = "v0 A stop_gained\nv1 A missense_variant&splice_region_variant\nv2 A missense_variant\nv3 A CADD>20\n"
BLOCK = sites("1", *(f"{number + 1} v{number} A G" for number in range(4)))


def test_the_labels_of_mask_definitions_are_matched_whole(tmp_path):
    definitions = "M1 stop_gained,missense_variant&splice_region_variant\nM2 missense_variant\n"
    masks = ("M1", "M2", "missense", "odd=CADD>20")
    sets = catalog(tmp_path, anno_file=ANNOTATIONS, mask_def=definitions, mask=masks)
    assert [members(sets, BLOCK, mask)["A"] for mask in range(4)] == [[0, 1], [2], [1, 2], [3]]


def test_graded_labels_in_an_expression(tmp_path):
    annotations = "v0 A LoF\nv1 A missense(>=1/5)\nv2 A missense(5/5)\n"
    sets = catalog(tmp_path, anno_file=annotations, mask=("a=LoF,missense(>=1/5)", "b=missense & !missense(5/5)"))
    assert [members(sets, BLOCK, mask)["A"] for mask in range(2)] == [[0, 1], [1]]


def test_one_empty_mask_does_not_stop_the_others(tmp_path):
    sets = catalog(tmp_path, anno_file=ANNOTATIONS, mask_def="M1 stop_gained\nM2 absent\n")
    assert (members(sets, BLOCK, 0), members(sets, BLOCK, 1)) == ({"A": [0]}, {})
    assert "Mask M2: no variant is labelled 'absent'." in sets.notes
    with pytest.raises(OptionError, match="no variant can be 'absent'"):
        catalog(tmp_path, anno_file=ANNOTATIONS, mask_def="M2 absent\n")

import pytest

from gpuamelia.errors import InputError
from gpuamelia.options import SetOptions
from gpuamelia.readers.genes.variant_list import names_given
from gpuamelia.sets.catalog import open_catalog
from gpuamelia.sets.named_variants import NamedVariants
from tests.sets.catalogs import catalog, sites

BLOCK = sites("chr1", "10 rs1 A G", "20 rs2 C A,T", "30 rs3 G C", "40 1:9:AT:A AT A")


@pytest.mark.parametrize(
    "text",
    [
        "rs1\n1:20:C:T\n",
        "# failed review\nchr1-10-G-A\r\n1:20_C/T\r\n2:30:G:C\r\n",
        "rs1, 1:20:C:T",
        "variant\n1:10\n1:20:C:T\n",
        "ID,reason\nrs1,rs3 is better\n1:20:C:T,\n",
        "CHROM\tPOS\tREF\tALT\n1\t10\tA\tG\n1\t20\tC\tT\n",
        "1 10 A G\n1 20 C T\n",
        "1\t10\trs1\tA\tG\n1\t20\t.\tC\tT\n",
        "1\trs1\t0\t10\tG\tA\n1\t.\t0\t20\tT\tC\n",
        "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\n1\t10\t.\tA\tG\t.\n1\t20\trs2\tC\tT,G\t.\n",
    ],
)
def test_excluded_variants(tmp_path, text):
    found = catalog(tmp_path, "1 0 99 A\n1 15 25 B\n", exclude_variants=text).assign(BLOCK)
    excluded = [
        (name, allele) for name, allele, is_out in zip(found.name, found.allele, found.excluded, strict=True) if is_out
    ]
    assert excluded == [("A", 0), ("A", 2), ("B", 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\t10\t20\n", "line 1: this isn't a variant"),
        ("rs1\n1:10-20\n", "line 2: '1:10-20' is a range"),
        ("chr,pos,ref,alt\n1,20,C,TRUE\n", "line 2: '1:20:C:TRUE' isn't a variant"),
        ("\n", "no variants"),
    ],
)
def test_lists_that_name_no_variants_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        catalog(tmp_path, window=99, exclude_variants=text)


def test_finding_named_variants(tmp_path):
    (tmp_path / "more").write_text("1:9:AT:A\nrs2\n")
    names = names_given(["1:30:C:G,rs9", f"@{tmp_path / 'more'}", "rs2"])
    variants = NamedVariants(names, 22)
    found = variants.find(BLOCK)
    pairs = [(allele, names[index]) for allele, index in zip(found.allele, found.variant, strict=True)]
    assert pairs == [(1, "rs2"), (2, "rs2"), (3, "1:30:C:G"), (4, "1:9:AT:A")]
    assert found.swapped.tolist() == [False, False, True, False]
    assert variants.intervals() is None
    assert NamedVariants(["chr2:5:A:G", "1:30"], 22).intervals() == [("1", 30, 30), ("2", 5, 5)]

    membership = open_catalog(SetOptions(window=99), [], conditioned=variants).assign(BLOCK)
    assert membership.conditioned.tolist() == [False, True, True, True, True]

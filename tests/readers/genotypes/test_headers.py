"""Header keys in any order, and species other than ours."""

import re

import pytest

from gpuamelia.contigs import ALL_NUMBERS_ARE_AUTOSOMES, HUMAN_AUTOSOMES, Interval, canonical
from gpuamelia.errors import InputError
from gpuamelia.options import GenotypeOptions
from gpuamelia.readers.genotypes import open_sources
from tests.readers.genotypes.support import as_bcf, assert_same, literal, open_data, random_vcf, read, record

COLUMNS = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts0\n"
CATTLE = "##chrSet=<autosomePairCt=29,X,Y,M>\n"


def test_bcf_header_in_any_order(tmp_path):
    text = random_vcf(1, 3, 30)
    data = as_bcf(tmp_path, text)
    end = data.index(b"\n\0")
    *lines, columns = data[9:end].split(b"\n")
    # With the lines reversed, only IDX says which name has which number.
    moved = [re.sub(rb"<(ID=\w+)(.*),(IDX=\d+)>", rb"<\3\2,\1>", line) for line in reversed(lines)]
    assert b"##contig=<IDX=0,ID=chr1>" in moved
    source = open_data(tmp_path, data[:9] + b"\n".join([*moved, columns]) + data[end:])
    assert_same(read(source), literal(text))


def vcf(contigs, header="", pos=5_000_000):
    return header + COLUMNS + "".join(record("0/1", chrom=str(contig), pos=pos) for contig in contigs)


@pytest.mark.parametrize(
    ("text", "autosomes"),
    [
        (vcf([22, 23, 24], CATTLE), 29),
        (vcf(range(23, 30)), ALL_NUMBERS_ARE_AUTOSOMES),
        (vcf(["chr23"], "##contig=<length=9,ID=chr29>\n"), ALL_NUMBERS_ARE_AUTOSOMES),
        (vcf([23] * 2000 + [27] + [3] * 2300), ALL_NUMBERS_ARE_AUTOSOMES),
        (vcf([23, 26]), ALL_NUMBERS_ARE_AUTOSOMES),
        (vcf([23, 24, 25, "MT"]), ALL_NUMBERS_ARE_AUTOSOMES),
        (vcf([23], "##contig=<ID=23,length=50000000>\n##contig=<ID=X,length=150000000>\n"), ALL_NUMBERS_ARE_AUTOSOMES),
        (vcf([22, 23, 24, 25, 26], pos=16_000), HUMAN_AUTOSOMES),
        (vcf([1, 23, 24, "MT", 1007]), HUMAN_AUTOSOMES),
        (vcf([23, "X"]), HUMAN_AUTOSOMES),
    ],
    ids=range(10),
)
def test_the_species_is_told_from_the_file(tmp_path, text, autosomes):
    source = open_data(tmp_path, text)
    assert source.autosomes == autosomes
    contig = "X" if autosomes == HUMAN_AUTOSOMES else "23"
    blocks = [
        calls for span in source.probe(Interval(contig)) for calls in source.read(span, [0], quality=False, info=False)
    ]
    assert {calls.sites.contig for calls in blocks if calls.sites.chrom.endswith("23")} == {contig}


def test_all_files_are_of_one_species(tmp_path):
    def autosomes(*texts, **options):
        paths = [tmp_path / f"{number}.vcf" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return [source.autosomes for source in open_sources(GenotypeOptions(vcf=tuple(paths), **options), tmp_path)]

    assert autosomes(vcf([23]), vcf([29])) == [ALL_NUMBERS_ARE_AUTOSOMES] * 2
    assert autosomes(vcf([23]), vcf([29]), autosomes=29) == [29, 29]
    with pytest.raises(InputError, match=r"0\.vcf has 29 and .*1\.vcf has 38"):
        autosomes(vcf([23], CATTLE), vcf([1], CATTLE.replace("29", "38")))


def test_numbers_after_the_autosomes():
    assert [canonical(str(number), 29) for number in range(29, 35)] == ["29", "X", "Y", "X", "MT", "34"]

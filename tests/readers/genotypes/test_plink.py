import pickle

import pytest

from gpuamelia.contigs import Interval
from gpuamelia.errors import InputError
from gpuamelia.model.codes import HET, HOM_ALT, HOM_REF, MISSING
from gpuamelia.model.people import FEMALE, MALE, UNKNOWN_SEX
from gpuamelia.readers.genotypes import plink_tables
from tests.readers.genotypes.support import FORMATS, literal, open_path, random_vcf, read, run

FAM = "f1 007 0 0 1 2\nf2 NA 0 0 2 1\nf3 c 0 0 0 -9\n"
BIM = "1\trs1\t0\t100\tG\tA\n1\trs2\t0\t150\t0\tA\n23\trs3\t0\t200\tT\tC\n"
BED = bytes([0x6C, 0x1B, 1, 0b11_10_00, 0b11_11_11, 0b10_11_01])


def bfile(folder, fam=FAM, bim=BIM, bed=BED, name="study.v1"):
    for suffix, data in ("fam", fam.encode()), ("bim", bim.encode()), ("bed", bed):
        (folder / f"study.v1.{suffix}").write_bytes(data)
    return open_path(folder / name, folder, "bfile")


@pytest.mark.parametrize("name", ["study.v1", "study.v1.bed", "study.v1.fam"])
@pytest.mark.parametrize("edit", [str, lambda text: "\ufeff" + text.replace("\t", " ").replace("\n", "\r\n\r\n")])
def test_bed(tmp_path, name, edit):
    source = bfile(tmp_path, edit(FAM), edit(BIM), name=name)
    assert (source.samples, source.sex.tolist()) == (("007", "NA", "c"), [MALE, FEMALE, UNKNOWN_SEX])
    assert [(a.chrom, a.pos, a.id, a.ref, a.alt, a.codes) for a in read(source)] == [
        ("1", 100, "rs1", "A", "G", [HOM_ALT, HET, HOM_REF]),
        ("23", 200, "rs3", "C", "T", [MISSING, HOM_REF, HET]),
    ]
    assert [allele.id for allele in read(source, source.probe(Interval("X")))] == ["rs3"]


def test_repeated_iids_get_their_family(tmp_path):
    assert bfile(tmp_path, FAM.replace("NA", "c")).samples == ("f1_007", "f2_c", "f3_c")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bed": BED[:-1]}, "cut short"),
        ({"bed": BED + b"\0"}, "doesn't go with"),
        ({"bed": b"hello!"}, "doesn't go with"),
        ({"bim": BIM[:-5]}, "doesn't have 6 columns"),
        ({"bim": BIM.replace("150", "x")}, "1:x: this isn't a position"),
        ({"fam": FAM.replace("f2 NA", "f3 c")}, "'f3_c' twice"),
        ({"name": "other"}, "other.bed can't be read"),
    ],
)
def test_bad_fileset(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        bfile(tmp_path, **change)


def test_pgen_equals_its_vcf(tmp_path, monkeypatch):
    monkeypatch.setattr(plink_tables, "VARIANTS_PER_PAGE", 16)
    text = (
        random_vcf(1, 37, 120, diploid=True, formats=FORMATS)
        .replace("chr", "")
        .replace("\n10\t", "\n3\t")
        .replace("\n1\t", "\n4\t")
    )
    (tmp_path / "in.vcf").write_text(text)
    run("plink2", "--vcf", tmp_path / "in.vcf", "--make-pgen", "--out", tmp_path / "p", "--threads", 1, "--memory", 640)
    source, columns = pickle.loads(pickle.dumps(open_path(tmp_path / "p", tmp_path, "pfile"))), [36, 2, 0, 11]
    assert (source.has_site_quality, source.has_call_quality) == (True, False)
    assert any(line.startswith("##INFO=<ID=CSQ") for line in source.header)
    assert [a[:-1] for a in read(source, source.spans(7), columns)] == [a[:-1] for a in literal(text, columns)]
    near = {allele.pos for allele in read(source, source.spans(7, [Interval("3", 400, 450)]))}
    assert {a.pos for a in literal(text) if 400 <= a.pos <= 450} <= near
    assert len(near) <= 32

    (tmp_path / "p.pgen").write_bytes((tmp_path / "p.pgen").read_bytes()[:-3])
    with pytest.raises(InputError, match="cut short"):
        open_path(tmp_path / "p", tmp_path, "pfile")
    (tmp_path / "p.pvar").rename(tmp_path / "p.pvar.zst")
    with pytest.raises(InputError, match="--zst-decompress"):
        open_path(tmp_path / "p", tmp_path, "pfile")


def test_a_bim_of_cattle(tmp_path):
    source = bfile(tmp_path, bim=BIM.replace("1\trs1", "29\trs1"))
    assert [allele.id for allele in read(source, source.probe(Interval("23")))] == ["rs3"]
    assert source.probe(Interval("X")) == []

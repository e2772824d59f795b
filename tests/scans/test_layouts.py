"""One study, laid out in files in different ways."""

import gzip

import numpy as np
import pandas as pd
import pytest

from gpuamelia import InputError
from gpuamelia.readers.genotypes import blocks
from gpuamelia.run import reading
from tests.run.small_study import cut_finely
from tests.scans.studies import convert, diploid, record, write_vcf

GENES = "1\t0\t40\tA\n1\t20\t90\tB\n2\t0\t90\tC\n1\t50\t60\tPATH\n2\t10\t30\tPATH\n"


def multiallelic(study):
    """Records with two ALT alleles each, and the same split in two."""
    joint, split = [], []
    for chrom, pos in ((chrom, pos) for chrom in (1, 2) for pos in range(1, 90, 3)):
        alleles = study.rng.choice(3, (study.people, 2), p=[0.97, 0.02, 0.01])
        missing = study.rng.random(study.people) < 0.03

        def calls(numbers, missing=missing):
            return ["./." if gone else f"{a}/{b}" for gone, (a, b) in zip(missing, numbers.tolist(), strict=True)]

        joint.append(record(chrom, pos, calls(alleles), alt="G,T"))
        split += [record(chrom, pos, calls(1 * (alleles == k)), alt=alt) for k, alt in ((1, "G"), (2, "T"))]
    return joint, split


@pytest.mark.parametrize(
    "layout",
    ["split", "gzip", "bcf", "by chromosome", "interleaved", "unsorted", "pieces", "small blocks", "pfile", "bfile"],
)
def test_every_layout_gives_the_same_results(study, layout, monkeypatch):
    joint, split = multiallelic(study)
    options = {"genes": study.file("genes.bed", GENES), "tests": "kbat,ariel,kbac,skat", "quality": "none"}
    expected = study.scan(joint, **options)
    vcf, other = study.folder / "calls.vcf", study.folder / "other"
    if layout == "split":
        options["vcf"] = study.vcf(split)
    elif layout == "gzip":
        other.write_bytes(gzip.compress(vcf.read_bytes()))
        options["vcf"] = other
    elif layout == "bcf":
        convert("bcftools", "view", "-Ob", "-o", other, vcf)
        options["vcf"] = other
    elif layout == "by chromosome":
        backwards = [row[:9] + row[:8:-1] for row in joint[30:]]
        options["vcf"] = [write_vcf(other, study.samples[::-1], backwards), study.vcf(joint[:30])]
    elif layout == "interleaved":
        options["vcf"] = [study.vcf(split[::2], "snvs.vcf"), study.vcf(split[1::2], "others.vcf")]
    elif layout in ("unsorted", "pieces"):
        cut_finely(monkeypatch, 7)
        order = study.rng.permutation(60) if layout == "unsorted" else range(60)
        options["vcf"] = study.vcf([joint[k] for k in order])
    elif layout == "small blocks":
        monkeypatch.setattr(blocks, "BLOCK_CALLS", 50)
        convert("plink2", "--vcf", vcf, "--make-pgen", "--threads", 1, "--memory", 700, "--out", other)
        options["pfile"] = other
    else:
        source, make = (vcf, "--make-pgen") if layout == "pfile" else (study.vcf(split), "--make-bed")
        convert("plink2", "--vcf", source, make, "--threads", 1, "--memory", 700, "--out", other)
        options[layout] = other
    found = study.scan(**options)
    assert found.attrs["run"]["counts"]["pieces"] > 1 or layout != "pieces"
    assert expected.p.notna().all()
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9, atol=0)
    assert len(study.variants) == 2 * (14 + 23 + 30 + 3 + 6)


def test_genes_whose_quality_sums_do_not_fit_in_memory_are_read_again(study, monkeypatch):
    records = [
        [*row[:8], "GT:GQ", *(f"{call}:{study.rng.integers(30)}" for call in row[9:])] for row in multiallelic(study)[0]
    ]
    options = {"genes": study.file("genes.bed", GENES), "tests": "ariel,collapsing", "max_missing": 0.5}
    expected = study.scan(records, **options)
    monkeypatch.setattr(reading, "OPEN_BYTES", 1)
    monkeypatch.setattr(blocks, "BLOCK_CALLS", 250)
    found = study.scan(records, **options)
    assert found.attrs["run"]["counts"]["pieces"] > expected.attrs["run"]["counts"]["pieces"]
    assert expected.p.notna().all() and found.equals(expected)


def test_the_order_of_the_phenotype_rows_changes_nothing(study):
    records = [record(1, k + 1, diploid(row)) for k, row in enumerate(study.doses(6))]
    expected = study.scan(records)
    study.phenotypes(IID=study.samples[::-1], status=study.status[::-1])
    assert study.scan(records).equals(expected)


def test_a_gene_alone_gets_the_same_p_as_among_others(study):
    joint, _ = multiallelic(study)
    options = {"genes": study.file("genes.bed", GENES), "tests": "all"}
    everything, alone = study.scan(joint, **options), study.scan(joint, gene="B", **options)
    np.testing.assert_array_equal(alone.p, everything.p[everything.gene == "B"])


def test_a_duplicated_record_stops_the_scan(study):
    calls = study.carried_by(0)
    with pytest.raises(InputError, match=r"calls\.vcf: 1:5 A>G is duplicated"):
        study.scan([record(1, 5, calls), record(1, 7, calls), record(1, 5, calls, alt="T,G")])
    files = [study.vcf([record(chrom, 5, calls)], f"{chrom}.vcf") for chrom in ("chr1", "1")]
    with pytest.raises(InputError, match=r"in both .*chr1\.vcf and .*1\.vcf"):
        study.scan(vcf=files)
    assert study.scan([record(1, 5, calls), record(1, 5, calls, alt="T")]).n_variants[0] == 2


def test_a_file_that_lacks_people_is_named(study):
    calls = study.carried_by(0)
    short = write_vcf(study.folder / "short.vcf", study.samples[:-2], [record(2, 5, calls[:-2])])
    with pytest.raises(InputError, match=r"short\.vcf lacks 2 of the people analysed, such as S198.*--keep"):
        study.scan(vcf=[study.vcf([record(1, 5, calls)]), short])

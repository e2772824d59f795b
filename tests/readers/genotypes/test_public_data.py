import gzip
import re

import numpy as np
import pytest

from gpuamelia.model.codes import HALF_ALT, HAPLOID_ALT, HET, HOM_ALT, MISSING
from tests.readers.genotypes.support import assert_same, literal, open_path, read, run

FILES = """1kg_exome_1182_gq.vcf 1kg_highcov_3202_chr21_gq.vcf.gz 1kg_p1_CFH_85_ds_gl.vcf.gz 1kg_p3_ADH1B_vep.vcf.gz
1kg_p3_SLC24A5_vep.vcf.gz 1kg_p3_chr22_2504.vcf.gz 1kg_p3_chrX_1126_halfcalls.vcf.gz bcftools_call_chrX_haploid_pl.vcf
hail_100_chr22_multiallelic.vcf hail_epacts_2535.vcf htsspecs_4.3_complex.vcf rvat_25000.vcf.gz skat_example.vcf.gz"""


def contents(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


@pytest.mark.parametrize("name", FILES.split())
def test_allele_counts_equal_bcftools(data, tmp_path, name):
    source, found = open_path(data / name, tmp_path), []
    for span in source.spans(500):
        for calls in source.read(span, np.arange(len(source.samples)), quality=True, info=False):
            codes = calls.dense_codes()
            singles = (codes == HET) | (codes == HAPLOID_ALT) | (codes == HALF_ALT)
            copies = singles.sum(1) + 2 * (codes == HOM_ALT).sum(1)
            called = 2 * (codes < MISSING).sum(1) + (codes > MISSING).sum(1)
            found += zip(calls.sites.pos.tolist(), calls.sites.alt, copies.tolist(), called.tolist(), strict=True)

    # bcftools refuses decimals in an Integer GQ, and contigs or INFO keys that aren't declared.
    text = re.sub(rb"(ID=GQ,Number=1,Type=)Integer", rb"\1Float", contents(data / name), count=1)
    contigs = {line.partition(b"\t")[0] for line in text.splitlines() if not line.startswith(b"#")}
    declared = b"".join(b"##contig=<ID=%s>\n" % contig for contig in contigs)
    declared += b"".join(b"##INFO=<ID=%s,Number=.,Type=String>\n" % key for key in (b"ANNO", b"ANNOFULL"))
    (tmp_path / "copy.vcf").write_bytes(text.replace(b"#CHROM", declared + b"#CHROM", 1))
    expected = []
    for line in run("bcftools", "+fill-AN-AC", tmp_path / "copy.vcf").splitlines():
        if not line.startswith("#"):
            _, pos, _, _, alts, _, _, info, _ = line.split("\t", 8)
            tags = dict(entry.partition("=")[::2] for entry in info.split(";"))
            for alt, copies in zip(alts.split(","), tags.get("AC", "0").split(","), strict=True):
                if alt not in ("*", "."):
                    expected.append((int(pos), alt, int(copies), int(tags["AN"])))
    assert found == expected


@pytest.mark.parametrize("name", [name for name in FILES.split() if re.search("_gq|_gl|_pl|hail_100|complex", name)])
def test_quality_equals_the_literal_reader(data, tmp_path, name):
    source = open_path(data / name, tmp_path)
    columns = range(0, len(source.samples), len(source.samples) // 30 + 1)
    assert source.has_call_quality
    assert_same(read(source, columns=columns), literal(contents(data / name).decode(), columns))

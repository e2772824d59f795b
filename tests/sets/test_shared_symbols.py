"""Whole scans of genes that share a symbol in the VCF's annotations."""

import pandas as pd
import pytest

import gpuamelia
from tests.run.small_study import cut_finely
from tests.scans.studies import Study, diploid, read_table, record
from tests.sets.catalogs import VEP, catalog, members, sites

HEADER = VEP.format("x") + "\n##reference=GRCh38\n"
# Each variant's contig, position and (symbol, ID) entries, and then the sets that it belongs in.
VARIANTS = [
    ("1", 100, ["PLAIN ENSG01"], ["PLAIN"]),
    ("1", 200, ["PLAIN ENSG01.7"], ["PLAIN"]),
    ("1", 300, ["TWIN ENSG02"], ["TWIN@ENSG02"]),
    ("1", 400, ["TWIN ENSG02", "TWIN ENSG03"], ["TWIN@ENSG02", "TWIN@ENSG03"]),
    ("1", 500, ["TWIN ENSG03"], ["TWIN@ENSG03"]),
    ("1", 600, ["MERGED ENSG04"], ["MERGED"]),
    ("1", 700, ["MERGED 44", "MERGED ENSG04"], ["MERGED"]),
    ("1", 800, ["MERGED 44"], ["MERGED"]),
    ("1", 900, ["Y_RNA ENSG05"], ["Y_RNA@ENSG05"]),
    ("1", 2_499_000, ["BARE "], ["BARE@1:2499000"]),
    ("1", 2_501_000, ["BARE "], ["BARE@1:2499000"]),
    ("1", 90_000_000, ["BARE "], ["BARE@1:90000000"]),
    ("2", 100, ["Y_RNA ENSG06"], ["Y_RNA@ENSG06"]),
    ("2", 200, ["Y_RNA 66"], ["Y_RNA@ENSG06"]),
    ("2", 300, [" ENSG07"], ["ENSG07"]),
    ("2", 400, ["IGH@ ENSG08"], ["IGH@"]),
    ("X", 630_000, ["SHOX ENSG09"], ["SHOX"]),
    ("Y", 631_000, ["SHOX ENSG10"], ["SHOX"]),
]
PAIRS = sorted((name, chrom, pos) for chrom, pos, _, names in VARIANTS for name in names)
OPTIONS = {"tests": "collapsing,skat", "window": None, "maf": 0.2}


@pytest.fixture
def study(tmp_path):
    study = Study(tmp_path)
    study.phenotypes(sex=[1] * study.people)
    doses = study.doses(len(VARIANTS), 0.01)
    doses[:, 7] = 1
    doses[2, 1:60:2] = 1  # so that one p is refined
    study.records = []
    for (chrom, pos, entries, _), dose in zip(VARIANTS, doses, strict=True):
        info = "CSQ=" + ",".join("G|missense_variant|" + entry.replace(" ", "|") for entry in entries)
        study.records.append(record(chrom, pos, diploid(dose), info=info))
    study.path = study.vcf(study.records, header=HEADER)
    return study


def pairs_in(table):
    return sorted(set(zip(table.gene, table.chrom, table.pos, strict=True)))


def test_a_set_for_each_gene(study):
    found = study.scan(vcf=study.path, carriers=True, **OPTIONS)
    assert pairs_in(study.variants) == PAIRS
    assert pairs_in(read_table(study.folder / "out" / "carriers.tsv")) == PAIRS
    assert "6 genes that share a symbol are tested apart" in " ".join(found.attrs["run"]["notes"])
    expected = study.scan(vcf=study.path, genes=pd.DataFrame(PAIRS, columns=["gene", "chrom", "pos"]), **OPTIONS)
    pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), rtol=1e-9)


def test_the_same_in_any_order_and_in_shards(study, monkeypatch):
    options = OPTIONS | {"refine": True}
    expected = study.scan(vcf=study.path, **options)
    shuffled = study.vcf([study.records[k] for k in study.rng.permutation(len(VARIANTS))], "shuffled.vcf", HEADER)
    cut_finely(monkeypatch, 3)
    for shard in "1/2", "2/2":
        study.scan(vcf=shuffled, shard=shard, out=study.folder / "shards", **options)
    merged = gpuamelia.merge(study.folder / "shards", report=False, threads=1)
    pd.testing.assert_frame_equal(pd.DataFrame(merged), pd.DataFrame(expected), rtol=1e-9)
    assert pairs_in(merged.variants.astype({"chrom": str})) == PAIRS


@pytest.mark.parametrize(
    ("gene", "names"),
    [
        ("TWIN", ["TWIN@ENSG02", "TWIN@ENSG03"]),
        ("Y_RNA@ENSG06", ["Y_RNA@ENSG05", "Y_RNA@ENSG06"]),
        ("MERGED", ["MERGED"]),
    ],
)
def test_choosing_a_gene(study, gene, names):
    columns = ["gene", "test", "n_variants", "case_carriers", "statistic", "p"]
    everything = study.scan(vcf=study.path, **OPTIONS)
    expected = everything[everything.gene.isin(names)].reset_index(drop=True)
    found = study.scan(vcf=study.path, gene=gene, leave_one_out=True, **OPTIONS)
    pd.testing.assert_frame_equal(found[columns], expected[columns])
    assert pairs_in(found.leave_one_out) == [pair for pair in PAIRS if pair[0] in names]


def test_a_gene_set_takes_every_gene_of_a_symbol(study):
    study.scan(vcf=study.path, gene_sets=study.file("sets.gmt", "P\tx\tTWIN\tIGH@\tENSG01\n"), **OPTIONS)
    assert pairs_in(study.variants) == [*(("P", "1", pos) for pos in range(100, 600, 100)), ("P", "2", 400)]


def test_each_copy_gets_its_own_id_from_the_other_database(tmp_path):
    genes = ["ENSG01", "11", "22", "ENSG02"]
    positions = [100, 200, 5000, 5100]
    block = sites("1", *(f"{pos} . A G CSQ=G|x|U6|{gene}" for pos, gene in zip(positions, genes, strict=True)))
    assert members(catalog(tmp_path, header=[VEP.format("x")]), block) == {"U6@ENSG01": [0, 1], "U6@ENSG02": [2, 3]}


def test_copies_on_x_and_y_outside_the_pars_are_two_genes(study):
    calls = study.carried_by(1, 2, call="1/1")
    places = [("X", 50_000_000, "ENSG01"), ("Y", 10_000_000, "ENSG02")]
    records = [record(chrom, pos, calls, info=f"CSQ=G|x|U6|{gene}") for chrom, pos, gene in places]
    assert list(study.scan(vcf=study.vcf(records, header=HEADER), **OPTIONS).genes.gene) == ["U6@ENSG01", "U6@ENSG02"]

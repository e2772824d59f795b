"""Whole scans with masks, exclusions and gene sets, against scans of groups that pandas has chosen."""

import numpy as np
import pandas as pd
import pytest

import gpuamelia
from gpuamelia.errors import InputError
from tests.run.small_study import cut_finely
from tests.scans.studies import Study, diploid, read_table, record
from tests.sets.catalogs import VEP

COMPARED = ["gene", "test", "n_variants", "case_carriers", "control_carriers", "statistic", "p"]


def test_gene_sets_with_an_expression_and_exclusions(tmp_path):
    study = Study(tmp_path)
    doses = study.doses(90, 0.006)
    table = pd.DataFrame({"gene": np.repeat(list("ABC"), 30), "chrom": np.repeat([1, 1, 2], 30), "pos": range(1, 91)})
    table["consequence"] = study.rng.choice(["stop_gained", "missense_variant"], 90)
    table["CADD"] = study.rng.choice([10, 30, np.nan], 90)
    records = [record(row.chrom, row.pos, diploid(doses[row.Index])) for row in table.itertuples()]
    # With a file for each contig, the set that spans both is joined from two pieces.
    options = {"vcf": [study.vcf(records[:60], "1.vcf"), study.vcf(records[60:], "2.vcf")], "tests": "amelia,ariel"}

    found = study.scan(
        genes=table,
        gene_sets=study.file("sets.gmt", "AB\tx\tA\tB\nBC\tx\tB\tC\n"),
        mask="m=(lof & MAC <= 2) | (missense & CADD > 20)",
        exclude_variants=study.file("exclude.txt", "".join(f"1:{pos}:A:G\n" for pos in range(1, 11))),
        **options,
    )
    statuses = study.variants.query("gene == 'AB'").set_index("pos").status

    is_lof = table.consequence == "stop_gained"
    in_mask = (is_lof & (doses.sum(axis=1) <= 2)) | (~is_lof & (table.CADD > 20))
    kept = table[in_mask & (table.pos > 10)]
    groups = pd.concat([kept[kept.gene.isin(list(name))].assign(gene=name) for name in ("AB", "BC")])
    expected = study.scan(genes=groups[["gene", "chrom", "pos"]], **options)
    assert expected.p.notna().all()
    pd.testing.assert_frame_equal(found[COMPARED], expected[COMPARED], rtol=1e-9)
    assert set(statuses.index[statuses == "excluded"]) == set(table.pos[in_mask & (table.pos <= 10)])


def test_names_to_exclude_that_match_nothing(tmp_path):
    study = Study(tmp_path)
    records = [record(1, 10 * (k + 1), diploid(dose)) for k, dose in enumerate(study.doses(30))]

    def notes(names):
        path = study.file("exclude.txt", "\n".join(names))
        run = study.scan(records, exclude_variants=path, tests="collapsing").attrs["run"]
        return [note for note in run["notes"] if note.startswith("--exclude-variants")]

    assert notes(["1:10:A:G", "1:20"]) == []
    assert "matches 2 of its 3 names" in notes(["1:10:A:G", "1:10:A:G", "1:20:A:T", "rs1"])[0]
    # A list for the whole genome may have nothing on this job's chromosome.
    assert "nothing was excluded" in notes([f"2:{pos}:A:G" for pos in range(11, 300, 10)])[0]
    with pytest.raises(InputError, match=r"such as 1:11:A:G.*though 29 lie within the sets.*genome build"):
        notes([f"1:{pos}:A:G" for pos in range(11, 300, 10)])


@pytest.mark.parametrize(
    "options",
    [
        {"mask": ["m=(lof & MAC <= 3) | CADD > 20", "lof"], "exclude_variants": "exclude.txt", "gene_sets": "sets.gmt"},
        {"pool": 3, "min_depth": 10, "carriers": True},
        {"model": "recessive", "min_allele_balance": 0.2},
    ],
)
def test_shards_and_a_resumed_scan_give_the_whole_scans_results(tmp_path, monkeypatch, options):
    study = Study(tmp_path)
    study.file("exclude.txt", "1:3:A:G\n1:40:A:G\nrs1\n")
    study.file("sets.gmt", "AB\tx\tG0\tG1\nAD\tx\tG0\tG3\n")
    monkeypatch.chdir(tmp_path)
    fields = [":9,9:PASS", ":9,9:PASS", ":9,9:PASS", ":2,2:PASS", ":19,1:PASS", ":9,9:Low"]
    records = []
    for k in range(48):
        haplotypes = study.rng.random((study.people, 2)) < (0.03 if k % 2 else 0.006)
        calls = [f"{first:d}|{second:d}" for first, second in haplotypes.tolist()]
        calls = [call + (fields[0] if call == "0|0" else study.rng.choice(fields)) for call in calls]
        info = f"CSQ=G|{study.rng.choice(['stop_gained', 'missense'])}|G{k // 12}|E{k // 12}|{study.rng.integers(40)}"
        records.append(record(1, k + 1, calls, info=info, keys="GT:AD:FT"))
    options = options | {
        "vcf": study.vcf(records, header=VEP.format("CADD") + "\n"),
        "window": None,
        "tests": "t5,skat",
    }

    def tables(out):
        return {path.name: read_table(path) for path in (tmp_path / out).glob("*.tsv")}

    whole = study.scan(**options)
    assert whole.p.notna().any()
    cut_finely(monkeypatch, 7)
    for shard in "1/2", "2/2":
        study.scan(**options, shard=shard, out="shards")
    merged = gpuamelia.merge("shards", out="merged", report=False, threads=1)

    def interrupt(stage, *_):
        if stage == "writing":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study.scan(**options, out="resumed", progress=interrupt)
    resumed = study.scan(**options, out="resumed", force=False)
    assert resumed.attrs["run"]["counts"]["pieces_reused"] == resumed.attrs["run"]["counts"]["pieces"] > 7

    for out, results in ("merged", merged), ("resumed", resumed):
        assert tables(out).keys() == tables("out").keys()
        for name, table in tables("out").items():
            pd.testing.assert_frame_equal(tables(out)[name], table, rtol=1e-8)
        counted = [note for note in whole.attrs["run"]["notes"] if note.startswith(("Calls", "--exclude"))]
        assert counted
        assert set(counted) <= set(results.attrs["run"]["notes"])

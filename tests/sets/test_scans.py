"""Whole scans with masks, exclusions and gene sets, against scans of groups that pandas has chosen."""

import numpy as np
import pandas as pd

from tests.scans.studies import Study, diploid, record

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

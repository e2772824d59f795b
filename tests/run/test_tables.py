import pickle

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import gpuamelia
from gpuamelia.output import tsv
from tests.run import small_study

study = small_study.study
GENE_COLUMNS = """trait gene chrom start end cases controls p q_fdr p_fwer best_test best_mask best_p n_variants
case_carriers control_carriers case_homozygotes control_homozygotes effect effect_low effect_high note"""
AWKWARD = ["=2+2", "+x", "-1x", "@SUM(A1)", '"open', 'a"b', "O'Neil", "'=quoted", "#1", "tab\there", "plain", "é"]


@pytest.mark.parametrize("threads", [1, 2])
def test_tables_that_are_written_in_parts_are_the_same(study, tmp_path, monkeypatch, threads):
    gpuamelia.scan(**study)
    monkeypatch.setattr(tsv, "_ROWS_AT_ONCE", 7)
    gpuamelia.scan(**study | {"out": tmp_path / "parts", "threads": threads})
    assert small_study.tables(tmp_path / "parts") == small_study.tables(study["out"])
    assert small_study.listing(tmp_path / "parts") == small_study.listing(study["out"])


def test_figures_are_the_same_from_a_process_of_their_own(study, tmp_path, monkeypatch):
    study |= {"report": True}
    gpuamelia.scan(**study)
    monkeypatch.delattr("gpuamelia.output.report.figures.save_figures")
    gpuamelia.scan(**study | {"out": tmp_path / "apart", "threads": 4})
    for name in "manhattan.png", "manhattan.pdf", "qq.png", "qq.pdf":
        assert (tmp_path / "apart" / name).read_bytes() == (study["out"] / name).read_bytes()


def test_genes_have_the_omnibus_p_and_the_counts_of_their_best_test(study):
    with study["genes"].open("a") as bed:
        bed.write("3\t90000\t91000\tEMPTY\n")
    study |= {"maf": [0.015, 0.05], "refine": False, "tests": "kbat,ariel"}
    results = gpuamelia.scan(**study)
    genes = pd.read_csv(study["out"] / "genes.tsv", sep="\t").set_index("gene", drop=False)
    assert list(genes) == GENE_COLUMNS.split() and len(genes) == 20 and "omnibus" not in set(results["test"])
    assert (genes["cases"] == 60).all() and (genes["controls"] == 60).all()
    assert genes.loc["EMPTY", "note"] == "no variant in the genotypes" and genes.loc["EMPTY"].isna()["best_mask"]

    tested = genes.drop("EMPTY")
    best = results.dropna(subset="p").sort_values("p", kind="stable").drop_duplicates("gene").set_index("gene")
    pairs = {"best_test": "test", "best_mask": "mask", "n_variants": "n_variants", "case_carriers": "case_carriers"}
    for name, in_results in pairs.items():
        assert tested[name].tolist() == best.loc[tested.index, in_results].tolist()
    np.testing.assert_allclose(tested["p_fwer"], multipletests(tested["p"], method="holm")[1], rtol=1e-8)

    asked = gpuamelia.scan(**study | {"tests": "kbat,ariel,omnibus", "out": None})
    np.testing.assert_allclose(asked["p"][asked["test"] == "omnibus"], genes["p"], rtol=1e-9)
    assert asked.genes.equals(results.genes) and pickle.loads(pickle.dumps(results)).genes.equals(results.genes)
    assert len(pd.concat([results[:2], results[2:]])) == len(results)


def test_the_other_tables_come_back_with_their_names_as_given(study):
    study |= {"tests": "kbat", "refine": False, "carriers": True, "trait": "=2+2"}
    study["pheno"].write_text(study["pheno"].read_text().replace("status", "=2+2"))
    study["genes"].write_text(study["genes"].read_text().replace("G1_0", "007").replace("G1_1", '+"x'))
    written, in_memory = gpuamelia.scan(**study), gpuamelia.scan(**study | {"out": None})
    for name in "variants", "samples", "carriers":
        table = getattr(in_memory, name)
        assert table.equals(getattr(written, name)) and set(table["trait"]) == {"=2+2"}
        assert len(table) == len(pd.read_csv(study["out"] / f"{name}.tsv", sep="\t")) >= 120
    assert set(in_memory.variants["gene"]) == set(in_memory.genes["gene"]) >= {"007", '+"x'}
    assert pickle.loads(pickle.dumps(in_memory)).samples.equals(in_memory.samples)

    replaced = gpuamelia.scan(**study)
    latest = gpuamelia.scan(**study | {"carriers": False, "force": True})
    with pytest.raises(gpuamelia.InputError, match="changed or removed since"):
        len(replaced.variants)
    with pytest.raises(gpuamelia.OptionError, match="needs carriers=True"):
        len(latest.carriers)


@pytest.mark.parametrize("name", AWKWARD)
def test_a_name_is_never_a_formula_and_reads_back_whole(tmp_path, name):
    table = pd.DataFrame({"name": [name, "next", name], "p": [0.5, np.nan, 1e-300]})
    tsv.write_table(tmp_path / "table.tsv", table)
    read = pd.read_csv(tmp_path / "table.tsv", sep="\t")
    assert not read["name"].str.match("[-=+@]").any()
    assert read.assign(name=read["name"].map(tsv.original_text)).equals(table)

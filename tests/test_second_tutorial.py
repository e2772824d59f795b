"""Every command of the second tutorial runs, and its results are as it says."""

import pandas as pd
import pytest

from tests.test_docs import blocks, run


def test_the_second_tutorial(tmp_path):
    printed = run("bash", "-ec", blocks("second-tutorial.md", "sh"), folder=tmp_path)

    def table(path):
        return pd.read_csv(tmp_path / "annotated" / path, sep="\t")

    whole, together = (table(f"{out}/genes.tsv").query("p_fwer < 0.05") for out in ("whole", "together"))
    assert whole["gene"].tolist() == together["gene"].tolist() == ["CAUSAL1", "CAUSAL2"]
    assert set(whole["best_mask"]) == {"damaging"}
    assert whole["effect"].tolist() == pytest.approx([2, 2], rel=0.1)
    assert together["effect"].tolist() == pytest.approx(whole["effect"].tolist(), rel=0.02)

    weakest = table("closer/leave_one_out.tsv").query("test == 'omnibus'").nlargest(1, "p").iloc[0]
    assert weakest["pos"] == 23450 and weakest["p"] < 0.001
    assert f"23450 {weakest['p']:.10g}" in printed
    assert whole["p"].iloc[0] < table("conditioned/genes.tsv")["p"][0] < 0.001
    assert table("by-cohort/heterogeneity.tsv")["p_heterogeneity"].min() > 0.05
    for heading in "gene\tp\teffect\teffect_low\teffect_high", "gene\tmask\teffect\tp_heterogeneity":
        assert heading in printed

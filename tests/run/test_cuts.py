import numpy as np
import pgenlib
import pytest

import gpuamelia
from gpuamelia.run.cuts import GeneGaps
from tests.run.small_study import cut_finely, tables

PEOPLE = 60


def write_fileset(folder, positions):
    rng = np.random.default_rng(2)
    with pgenlib.PgenWriter(bytes(folder / "c.pgen"), PEOPLE, variant_ct=len(positions), nonref_flags=False) as pgen:
        for _ in positions:
            pgen.append_biallelic((rng.random(PEOPLE) < 0.05).astype(np.int8))
    (folder / "c.pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + "".join(f"1\t{at}\t.\tA\tG\n" for at in positions))
    (folder / "c.psam").write_text("#IID\n" + "".join(f"P{k}\n" for k in range(PEOPLE)))
    (folder / "pheno.tsv").write_text("id\tstatus\n" + "".join(f"P{k}\t{k % 2}\n" for k in range(PEOPLE)))
    # Genes of 7 records that touch each other, and one that overlaps two of them.
    ranges = [(start, start + 7) for start in range(0, 140, 7)] + [(18, 24)]
    (folder / "genes.bed").write_text("".join(f"1\t{start}\t{end}\tG{start}\n" for start, end in ranges))
    inputs = {"pfile": folder / "c", "pheno": folder / "pheno.tsv", "genes": folder / "genes.bed"}
    return inputs | {"perms": 200, "refine": False, "threads": 1, "report": False, "device": "cpu"}


@pytest.mark.parametrize("is_sorted", [True, False])
def test_a_sorted_fileset_is_read_once_and_no_cut_changes_a_result(tmp_path, monkeypatch, is_sorted):
    positions = np.arange(1, 141) if is_sorted else np.random.default_rng(1).permutation(140) + 1
    options = write_fileset(tmp_path, positions)
    cut_finely(monkeypatch, 20)

    def pieces_of_each_round(out):
        totals = {}
        gpuamelia.scan(**options, out=out, progress=lambda stage, _, total: totals.update({stage: total}))
        return totals["scanning"], totals["joining genes that span pieces"]

    first, second = pieces_of_each_round(tmp_path / "in_gaps")
    assert first == 7 and (second == 0) == is_sorted
    monkeypatch.setattr(GeneGaps, "recut", lambda _, source, spans: (spans, set()))
    assert pieces_of_each_round(tmp_path / "anywhere")[1] > 0
    assert tables(tmp_path / "in_gaps") == tables(tmp_path / "anywhere")

import numpy as np
import pgenlib
import pytest

import gpuamelia
from gpuamelia.run import cuts
from gpuamelia.run.cuts import GeneGaps
from tests.readers.genotypes.support import as_bcf, bgzf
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


def with_record_file(options, folder, positions, kind):
    """Return the options with a VCF or BCF in place of the fileset."""
    rng = np.random.default_rng(2)
    names = "\t".join(f"P{k}" for k in range(PEOPLE))
    text = '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    text += f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{names}\n"
    for at in positions:
        calls = "\t".join(np.where(rng.random(PEOPLE) < 0.05, "0/1", "0/0"))
        text += f"1\t{at}\t.\tA\tG\t.\t.\t.\tGT\t{calls}\n"
    data = as_bcf(folder, text) if kind == "bcf" else text.encode()
    # Records are longer than blocks of 100 bytes, as a large study's are longer than real blocks.
    path = folder / "genotypes"
    path.write_bytes(data if kind == "vcf" else bgzf(data, 1000 if kind == "shared blocks" else 100))
    return {name: value for name, value in options.items() if name != "pfile"} | {"vcf": path}


def pieces_of_each_round(options, out):
    totals = {}
    gpuamelia.scan(**options, out=out, progress=lambda stage, _, total: totals.update({stage: total}))
    return totals["scanning"], totals["joining genes that span pieces"]


@pytest.mark.parametrize(("records", "is_sorted"), [(20, True), (5, True), (20, False)])
@pytest.mark.parametrize("kind", ["pgen", "vcf", "vcf.gz", "bcf", "shared blocks"])
def test_a_sorted_file_is_read_once_and_no_cut_changes_a_result(tmp_path, monkeypatch, kind, records, is_sorted):
    positions = np.arange(1, 141) if is_sorted else np.random.default_rng(1).permutation(140) + 1
    options = write_fileset(tmp_path, positions)
    if kind != "pgen":
        options = with_record_file(options, tmp_path, positions, kind)
    cut_finely(monkeypatch, records)
    monkeypatch.setattr(cuts, "_FEWEST_SAMPLES_TO_BISECT", PEOPLE)

    first, second = pieces_of_each_round(options, tmp_path / "in_gaps")
    assert first >= 4
    if not is_sorted:
        assert second > 0
    elif kind != "shared blocks":
        # No gap follows the last gene, so a cut inside it stays.
        assert second <= (1 if records == 5 else 0)
    monkeypatch.setattr(GeneGaps, "recut", lambda _, source, spans: (spans, set()))
    assert pieces_of_each_round(options, tmp_path / "anywhere")[1] > 0
    assert tables(tmp_path / "in_gaps") == tables(tmp_path / "anywhere")

"""Work that an earlier release stored must still merge and resume.

`python -m tests.run.test_stored_format` stores shards in the current format. The tests compare with a new scan of the
same study, so they hold whether the stored pieces are used or, being out of date, are done again.
"""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

import gpuamelia
from gpuamelia.run import fingerprint, records
from gpuamelia.run.records import FORMAT, is_out_of_date, read_record
from gpuamelia.run.store import MANIFEST
from gpuamelia.version import STATISTICS_VERSION
from tests.run import small_study
from tests.run.small_study import TABLES, cut_finely, interrupt, listing, reused, tables, write_study

study, expected = small_study.study, small_study.expected
STORED = Path(__file__).parent / "stored"
QUIET = {"device": "cpu", "threads": 1, "report": False}
OUT_OF_DATE = "statistics are out of date"


def store_current_format():
    """Write stored/format-N: a study and two shards of it. Once a format has been released, these must never change."""
    folder = STORED / f"format-{FORMAT}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        cut_finely(patch, 22)
        options = write_study(Path(), people=40, genes=3, files=["cohort.vcf"]) | {"maf": 0.2, "refine": False}
        for shard in 1, 2:
            gpuamelia.scan(**options, out="shards", shard=f"{shard}/2")
        for manifest in Path("shards").glob(f"*/{MANIFEST}"):
            manifest.write_text(manifest.read_text().replace(json.dumps(f"{Path.cwd()}/")[1:-1], ""))


def copy_of_stored(version, tmp_path, monkeypatch):
    """Moves into a copy, scans its study afresh into new/, and returns the first shard's manifest and the options."""
    monkeypatch.chdir(shutil.copytree(STORED / f"format-{version}", tmp_path / "copy"))
    manifest = read_record(Path("shards/shard-1-of-2", MANIFEST))
    options = manifest["options"] | {"shard": None}
    gpuamelia.scan(**options | {"out": "new"})
    return manifest, options


def assert_as_new(folder):
    for name in TABLES:
        found, new = (pd.read_csv(Path(where, name), sep="\t") for where in (folder, "new"))
        pd.testing.assert_frame_equal(found, new, rtol=1e-7, atol=0)


def says_out_of_date(results):
    return any(OUT_OF_DATE in note for note in results.attrs["run"]["notes"])


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_stored_shards_of_every_format_merge(tmp_path, monkeypatch, version):
    manifest, _ = copy_of_stored(version, tmp_path, monkeypatch)
    before = listing(Path("shards"))
    results = gpuamelia.merge("shards", out="merged", **QUIET)
    assert says_out_of_date(results) == is_out_of_date(manifest)
    assert reused(results) == (0 if is_out_of_date(manifest) else 2)
    assert listing(Path("shards")) == before
    assert_as_new("merged")


def test_an_old_shard_merges_with_one_that_was_run_again(tmp_path, monkeypatch):
    _, options = copy_of_stored(1, tmp_path, monkeypatch)
    cut_finely(monkeypatch, 10)
    assert says_out_of_date(gpuamelia.scan(**options | {"shard": "2/2"}))
    results = gpuamelia.merge("shards", out="merged", **QUIET)
    assert says_out_of_date(results) and reused(results) == len(list(Path("shards/shard-2-of-2").glob("*.npz"))) > 1
    assert_as_new("merged")


def test_old_shards_merge_though_the_phenotypes_were_coded_differently(tmp_path, monkeypatch):
    manifest, _ = copy_of_stored(1, tmp_path, monkeypatch)
    for path in Path("shards").glob(f"*/{MANIFEST}"):
        path.write_text(path.read_text().replace(manifest["fingerprint"]["people"], "another coding"))
    gpuamelia.merge("shards", out="merged", **QUIET)
    assert_as_new("merged")


def test_old_unfinished_work_and_old_tables_are_replaced_without_force(tmp_path, monkeypatch):
    manifest, options = copy_of_stored(1, tmp_path, monkeypatch)
    shutil.copytree("shards/shard-1-of-2", "expected/unfinished")
    Path("expected/run.json").write_text(json.dumps(manifest))
    with pytest.raises(gpuamelia.OptionError, match=r"\(a change in --seed\)"):
        gpuamelia.scan(**options | {"out": "expected", "seed": 2})
    results = gpuamelia.scan(**options | {"out": "expected"})
    assert says_out_of_date(results) and reused(results) == 0
    assert_as_new("expected")


def test_pieces_of_other_statistics_are_never_mixed_in(study, expected, monkeypatch):
    interrupt(study)
    with monkeypatch.context() as later:
        for module in records, fingerprint:
            later.setattr(module, "STATISTICS_VERSION", STATISTICS_VERSION + 1)
        results = gpuamelia.scan(**study)
    assert says_out_of_date(results) and reused(results) == 0 and tables(study["out"]) == expected
    with pytest.raises(gpuamelia.OptionError, match="a later gpuamelia"):
        gpuamelia.scan(**study)


if __name__ == "__main__":
    store_current_format()

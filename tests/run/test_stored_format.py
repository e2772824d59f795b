"""Shards that an earlier release stored must still merge. `python -m tests.run.test_stored_format` stores new ones."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

import gpuamelia
from gpuamelia.run.store import FORMAT, MANIFEST
from tests.run.small_study import TABLES, cut_finely, reused, write_study

STORED = Path(__file__).parent / "stored"
QUIET = {"device": "cpu", "threads": 1, "report": False}


def store_current_format():
    """Write stored/format-N: a study, two shards of it, and the tables of an unsharded scan.

    Do this on raising FORMAT. Once a format has been released, its folder must never change.
    """
    folder = STORED / f"format-{FORMAT}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        cut_finely(patch, 22)
        # Refinement is left out, so that it is free to improve.
        options = write_study(Path(), people=40, genes=3, files=["cohort.vcf"]) | {"maf": 0.2, "refine": False}
        gpuamelia.scan(**options, out="expected")
        Path("expected/run.json").unlink()
        for shard in 1, 2:
            gpuamelia.scan(**options, out="shards", shard=f"{shard}/2")
        for manifest in Path("shards").glob(f"*/{MANIFEST}"):
            manifest.write_text(manifest.read_text().replace(json.dumps(f"{Path.cwd()}/")[1:-1], ""))


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_stored_shards_of_every_format_merge(tmp_path, monkeypatch, version):
    monkeypatch.chdir(STORED / f"format-{version}")
    results = gpuamelia.merge("shards", out=tmp_path, **QUIET)
    assert 2 == reused(results) < results.attrs["run"]["counts"]["pieces"]
    for name in TABLES:
        merged, expected = (pd.read_csv(Path(folder, name), sep="\t") for folder in (tmp_path, "expected"))
        pd.testing.assert_frame_equal(merged, expected, rtol=1e-7, atol=0)


if __name__ == "__main__":
    store_current_format()

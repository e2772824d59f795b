import json
import os
import shutil

import pytest

import gpuamelia
from gpuamelia import InputError, OptionError
from gpuamelia.cli.main import main
from gpuamelia.run.store import MANIFEST
from tests.run import small_study
from tests.run.small_study import command, cut_finely, interrupt, listing, pieces, reused, tables

study, expected = small_study.study, small_study.expected
QUIET = {"device": "cpu", "threads": 1, "report": False}


def run_shards(study, count, only=None):
    for shard in only or range(1, count + 1):
        gpuamelia.scan(**study, shard=f"{shard}/{count}")


def merge(study, *folders):
    return gpuamelia.merge(folders or study["out"], out=study["out"], **QUIET)


def edit_manifest(folder, **changes):
    (folder / MANIFEST).write_text(json.dumps(json.loads((folder / MANIFEST).read_text()) | changes))


@pytest.mark.parametrize("count", [1, 3, 14])
def test_shards_give_the_same_tables_and_no_piece_is_done_twice(study, expected, monkeypatch, count):
    done = small_study.pieces_read(monkeypatch)
    run_shards(study, count)
    assert 3 < len(done) < 14 and not (study["out"] / "results.tsv").exists()
    results = merge(study)
    assert len(done) == len(set(done)) == results.attrs["run"]["counts"]["pieces"]
    assert tables(study["out"]) == expected


def test_shards_in_separate_folders_merge_from_anywhere_on_the_command_line(study, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "study")
    near = study | {"vcf": [path.name for path in study["vcf"]], "pheno": "pheno.tsv", "genes": "genes.bed"}
    quiet = ["--no-report", "--threads", "1"]
    for shard in 1, 2:
        with pytest.raises(SystemExit, match="0"):
            main(command(near | {"out": f"../part{shard}", "shard": f"{shard}/2"})[3:])
    monkeypatch.chdir(tmp_path)
    for folders in ["part2", "part1/shard-1-of-2", "part1"], ["part1", "part2", "--out", "out"]:
        with pytest.raises(SystemExit, match="0"):
            main(["merge", *folders, *quiet])
    assert tables(tmp_path / "part2") == tables(tmp_path / "out") == expected


def test_a_merge_can_be_repeated_and_need_write_nothing(study, expected):
    run_shards(study, 2)
    before = listing(study["out"])
    results = gpuamelia.merge(str(study["out"]), **QUIET)
    assert listing(study["out"]) == before
    assert merge(study).equals(results) and merge(study).equals(results)
    assert tables(study["out"]) == expected


def test_a_merge_uses_the_shards_cuts(study, expected, monkeypatch):
    run_shards(study, 2)
    cut_finely(monkeypatch, 40)
    merge(study)
    assert tables(study["out"]) == expected


def test_a_missing_shard_is_named(study):
    run_shards(study, 4, only=[1, 3])
    with pytest.raises(InputError, match=r"missing: 2, 4\. .*--shard 2/4"):
        merge(study)


def test_an_unfinished_shard_is_refused_and_carries_on(study, expected):
    run_shards(study, 2, only=[1])
    interrupt(study | {"shard": "2/2"}, 2)
    with pytest.raises(InputError, match=r"shard-2-of-2 is unfinished.*--shard 2/2"):
        merge(study)
    before = {path: path.stat().st_mtime_ns for path in pieces(study["out"])}
    run_shards(study, 2)
    assert before.items() < {path: path.stat().st_mtime_ns for path in pieces(study["out"])}.items()
    assert reused(merge(study)) > len(before) and tables(study["out"]) == expected


@pytest.mark.parametrize("fault", ["cut", "flipped", "foreign"])
def test_a_damaged_piece_is_refused_and_its_shard_mends_it(study, expected, tmp_path, fault):
    run_shards(study, 2)
    run_shards(study | {"seed": 2, "out": tmp_path / "other"}, 2, only=[2])
    sound = (piece := pieces(study["out"])[-1]).read_bytes()
    foreign = pieces(tmp_path / "other")[-1].read_bytes()
    piece.write_bytes({"cut": sound[:900], "flipped": sound.replace(b"G3_", b"G4_", 1), "foreign": foreign}[fault])
    with pytest.raises(InputError, match=rf"{piece.name} is damaged.*--shard 2/2"):
        merge(study)
    assert not (study["out"] / "results.tsv").exists()
    run_shards(study, 2, only=[2])
    merge(study)
    assert tables(study["out"]) == expected


def test_a_damaged_manifest_is_refused(study):
    run_shards(study, 2)
    (study["out"] / "shard-2-of-2" / MANIFEST).write_text('{"format": 1, "finger')
    with pytest.raises(InputError, match="shard-2-of-2 is unfinished or damaged"):
        merge(study)


@pytest.mark.parametrize(
    ("other", "reason"), [({"seed": 2, "shard": "2/2"}, "a change in --seed"), ({"shard": "2/3"}, "of 2 and of 3")]
)
def test_a_foreign_shard_is_refused(study, other, reason):
    run_shards(study, 2, only=[1])
    gpuamelia.scan(**study | other)
    with pytest.raises(InputError, match=rf"shards of different runs \({reason}"):
        merge(study)


def test_shards_that_cut_the_files_differently_are_refused(study, monkeypatch):
    run_shards(study, 2, only=[1])
    cut_finely(monkeypatch, 40)
    run_shards(study, 2, only=[2])
    with pytest.raises(InputError, match="cut the genotypes differently"):
        merge(study)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"format": 99, "version": "9.0"}, r"later gpuamelia \(9\.0\)"), ({"version": "0.0.1"}, r"and 0\.0\.1")],
)
def test_a_shard_of_another_release_is_refused(study, changes, message):
    run_shards(study, 2)
    edit_manifest(study["out"] / "shard-2-of-2", **changes)
    with pytest.raises(InputError, match=message):
        merge(study)


def test_changed_inputs_are_refused_and_the_shards_kept(study):
    run_shards(study, 2)
    before = listing(study["out"])
    study["vcf"][0].write_bytes(study["vcf"][0].read_bytes().replace(b"0/0", b"0/1", 1))
    with pytest.raises(InputError, match=r"aren't those that the shards read \(a change in the genotypes\)"):
        merge(study)
    assert listing(study["out"]) == before
    with pytest.raises(OptionError, match="--force"):
        run_shards(study, 2)


def test_a_folder_without_shards_is_refused(study, tmp_path):
    interrupt(study)
    for folder in study["out"], study["out"] / "unfinished", tmp_path / "absent", study["pheno"]:
        with pytest.raises(InputError, match="holds no shard"):
            merge(study, folder)


@pytest.mark.parametrize("option", ["vcf", "pheno", "genes"])
def test_a_shard_refuses_a_pipe(study, tmp_path, option):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OptionError, match="--shard can't read the pipe"):
        run_shards(study | {option: tmp_path / "pipe"}, 2)


def test_moved_shards_merge(study, expected, tmp_path):
    run_shards(study, 2)
    merge(study, shutil.move(study["out"], tmp_path / "archive"))
    assert tables(study["out"]) == expected

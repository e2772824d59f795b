import errno
import fcntl
import io
import json
import os
import resource
import sys
from contextlib import contextmanager

import pandas as pd
import pytest

import gpuamelia
from gpuamelia import InputError, OptionError, RunError
from gpuamelia.run import fingerprint, work
from tests.run import small_study
from tests.run.small_study import ROOT, TABLES, cut_finely, interrupt, listing, pieces, reused, run, tables

study, expected = small_study.study, small_study.expected
FINISHED = sorted([*TABLES, "relatives.tsv", "run.json"])


def edit(path, old, new):
    """In place, keeping the file's size and date."""
    status, text = path.stat(), path.read_bytes()
    assert old in text and len(old) == len(new)
    path.write_bytes(text.replace(old, new, 1))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_the_study_has_joins_a_pathway_and_refined_p(study, expected):
    totals = {}
    results = gpuamelia.scan(**study, progress=lambda stage, _, total: totals.update({stage: total}))
    assert totals["scanning"] >= 9 and totals["joining genes that span pieces"] >= 3
    assert set(results["chrom"][results["gene"] == "PATHWAY"]) == {"1,2,3"}
    assert results["p"][results["test"] == "kbat"].min() < 0.1 / study["perms"]
    assert (pd.read_csv(io.BytesIO(expected["results.tsv"]), sep="\t")["p_fwer"] < 0.01).any()


@pytest.mark.parametrize(("stage", "after"), [("scanning", 4), ("joining genes that span pieces", 2), ("writing", 0)])
def test_a_resumed_scan_does_only_the_rest(study, expected, monkeypatch, stage, after):
    interrupt(study, after, stage)
    finished = {path.name.split(".")[0] for path in pieces(study["out"])}
    assert len(finished) >= 4 and not (study["out"] / "results.tsv").exists()
    done = small_study.pieces_read(monkeypatch)
    results = gpuamelia.scan(**study)
    assert reused(results) == len(finished) and finished.isdisjoint(done)
    assert len(finished) + len(done) == results.attrs["run"]["counts"]["pieces"]
    assert tables(study["out"]) == expected and listing(study["out"]) == FINISHED


def test_kills_at_random_moments_and_while_publishing_lose_and_change_nothing(tmp_path):
    done = run([sys.executable, "-m", "tests.run.kills", tmp_path], cwd=ROOT)
    assert done.returncode == 0, done.stderr
    trials = json.loads(done.stdout)
    for trial in trials:
        assert trial["whole"] and trial["results_last"] and trial["same"], trial
        assert trial["reused"] == trial["finished"] and trial["files"] == FINISHED, trial
    finished = [trial["finished"] for trial in trials if trial["kind"] == "random"]
    assert len(finished) == 20 and len(set(finished)) >= 3


def test_damaged_pieces_are_done_again(study, expected):
    interrupt(study, 5)
    empty, cut, flipped, swapped, sound = pieces(study["out"])
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-100])
    edit(flipped, b"<f8", b"<i8")
    swapped.write_bytes(sound.read_bytes())
    assert reused(gpuamelia.scan(**study)) == 1
    assert tables(study["out"]) == expected


def test_pieces_of_other_records_are_not_reused(study, expected, monkeypatch):
    """The files are cut elsewhere once they have an index."""
    with monkeypatch.context() as patch:
        cut_finely(patch, 40)
        interrupt(study)
    assert reused(gpuamelia.scan(**study)) == 0
    assert tables(study["out"]) == expected


CHANGES = {
    "the genotypes": lambda study: edit(study["vcf"][1], b"0/0", b"0/1"),
    "the phenotypes": lambda study: edit(study["pheno"], b"P2\t0", b"P2\t1"),
    "--genes": lambda study: edit(study["genes"], b"1020", b"1030"),
    "--seed": lambda study: study.update(seed=2),
    "--maf": lambda study: study.update(maf=0.04),
    "--tests": lambda study: study.update(tests="kbat"),
    "--region": lambda study: study.update(region="1"),
}


@pytest.mark.parametrize("what", CHANGES)
def test_changed_inputs_and_options_are_noticed(study, what):
    interrupt(study)
    before = pieces(study["out"])
    CHANGES[what](study)
    with pytest.raises(OptionError, match=rf"another run \(a change in {what}\).*--force"):
        gpuamelia.scan(**study)
    assert pieces(study["out"]) == before


def test_force_discards_other_work_but_keeps_this_runs(study, expected):
    interrupt(study | {"seed": 2}, 6)
    interrupt(study | {"force": True}, 2)
    assert reused(gpuamelia.scan(**study, force=True)) == 2
    assert tables(study["out"]) == expected


def test_large_genotypes_are_known_by_their_dates(study, monkeypatch):
    monkeypatch.setattr(fingerprint, "_HASHED_WHOLE", 0)
    monkeypatch.setattr(fingerprint, "_END_BYTES", 16)
    interrupt(study, 2)
    interrupt(study, 3)
    edit(study["vcf"][0], b"0/0", b"0/1")
    os.utime(study["vcf"][0], ns=(0, study["vcf"][0].stat().st_mtime_ns + 10**6))
    with pytest.raises(OptionError, match="a change in the genotypes"):
        gpuamelia.scan(**study)


def test_moved_inputs_and_another_device_carry_on(study, expected, tmp_path):
    interrupt(study)
    moved = (tmp_path / "study").rename(tmp_path / "moved")
    study |= {"vcf": [moved / path.name for path in study["vcf"]], "device": "numpy"}
    assert reused(gpuamelia.scan(**study | {"pheno": moved / "pheno.tsv", "genes": moved / "genes.bed"})) == 3
    assert tables(study["out"]) == expected


@contextmanager
def piped(text):
    source, sink = os.pipe()
    os.write(sink, text.encode())
    os.close(sink)
    try:
        yield f"/dev/fd/{source}"
    finally:
        os.close(source)


def test_a_change_in_piped_sets_is_noticed(study):
    groups = "A var 1:1001:A:G 1:1011:A:G 2:1021:A:G\nA anno lof missense lof\n"
    study |= {"mask": "lof", "genes_format": "saige"}
    with piped(groups) as genes:
        interrupt(study | {"genes": genes}, 1)
    changed = groups.replace("lof missense", "missense lof")
    with piped(changed) as genes, pytest.raises(OptionError, match="a change in the sets"):
        gpuamelia.scan(**study | {"genes": genes})
    with piped(""), piped(groups) as genes:
        assert reused(gpuamelia.scan(**study | {"genes": genes})) == 1


def test_genotypes_that_change_during_the_scan_stop_it(study):
    def touch(stage, done, _):
        if (stage, done) == ("scanning", 2):
            os.utime(study["vcf"][1], (0, 0))

    with pytest.raises(InputError, match=r"chr2\.vcf changed during the scan"):
        gpuamelia.scan(**study, progress=touch)
    assert not study["out"].exists()


def test_another_runs_results_are_replaced_only_with_force(study, expected):
    for _ in range(2):
        gpuamelia.scan(**study)
    with pytest.raises(OptionError, match=r"results\.tsv isn't from this run \(a change in --perms\).*--force"):
        gpuamelia.scan(**study | {"perms": 100})
    interrupt(study | {"perms": 100, "force": True})
    assert tables(study["out"]) == expected
    gpuamelia.scan(**study | {"perms": 100, "force": True})
    assert tables(study["out"]) != expected and listing(study["out"]) == FINISHED


def test_an_old_report_goes_with_its_tables(study):
    gpuamelia.scan(**study | {"report": True, "carriers": True})
    assert {"carriers.tsv", "report.html", "qq.pdf"} < set(listing(study["out"]))
    gpuamelia.scan(**study, seed=2, force=True)
    assert listing(study["out"]) == FINISHED


@pytest.mark.parametrize(("name", "text"), [("samples.tsv", "mine"), ("run.json", '{"format": "mine"}')])
def test_a_users_file_is_not_overwritten(study, name, text):
    study["out"].mkdir()
    (study["out"] / name).write_text(text)
    with pytest.raises(OptionError, match=f"{name} isn't from this run"):
        gpuamelia.scan(**study)
    assert listing(study["out"]) == [name] and (study["out"] / name).read_text() == text


def test_an_input_is_not_overwritten_even_with_force(study):
    pheno = study["pheno"].rename(study["pheno"].with_name("samples.tsv"))
    with pytest.raises(OptionError, match="is one of the inputs"):
        gpuamelia.scan(**study | {"pheno": pheno, "out": pheno.parent, "force": True})


def test_a_users_files_are_never_deleted(study):
    mine = ["qq.png", *(f"unfinished/{name}" for name in ("data.npz", "lock", "manifest.json", "scratch/notes.txt"))]
    for name in mine:
        (study["out"] / name).parent.mkdir(parents=True, exist_ok=True)
        (study["out"] / name).write_text("mine")
    interrupt(study | {"seed": 2})
    gpuamelia.scan(**study, force=True)
    assert listing(study["out"]) == sorted(FINISHED + mine)
    assert {(study["out"] / name).read_text() for name in mine} == {"mine"}


def test_a_users_empty_folders_stay(study):
    (study["out"] / "unfinished").mkdir(parents=True)
    with pytest.raises(InputError):
        gpuamelia.scan(**study | {"pheno": "absent.tsv"})
    assert (study["out"] / "unfinished").is_dir()


def test_two_runs_cannot_share_a_folder(study, expected):
    refused = []

    def intrude(stage, done, _):
        if (stage, done) in (("scanning", 2), ("finishing", 0)):
            with pytest.raises(RunError, match="Another run is using"):
                gpuamelia.scan(**study, force=True)
            refused.append(stage)

    gpuamelia.scan(**study, progress=intrude)
    assert len(refused) == 2 and tables(study["out"]) == expected


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_without_locks_a_killed_jobs_lock_file_stops_nothing(study, expected, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    interrupt(study)
    (study["out"] / "unfinished" / "gpuamelia.lock").write_text("4242\nanother-node\n")
    assert reused(gpuamelia.scan(**study)) == 3
    assert tables(study["out"]) == expected and listing(study["out"]) == FINISHED


def test_refined_p_values_are_kept_before_their_piece_is_finished(study, expected, tmp_path, monkeypatch):
    refined, refine = [], work.refine
    monkeypatch.setattr(work, "refine", lambda *arguments: refined.append(1) or refine(*arguments))
    gpuamelia.scan(**study | {"out": tmp_path / "whole"})
    needed = len(refined)
    refined.clear()

    def stop(*_):
        if list(study["out"].glob("*/*.refined")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gpuamelia.scan(**study, progress=stop)
    (saved,) = study["out"].glob("*/*.refined")
    saved.write_bytes(saved.read_bytes() + b"\n[1, 0.5")  # as a power cut would leave it
    gpuamelia.scan(**study)
    assert len(refined) == needed
    assert tables(study["out"]) == expected and listing(study["out"]) == FINISHED


def test_a_duplicate_is_refused_as_soon_as_it_is_read(study, monkeypatch):
    lines = study["vcf"][0].read_text().splitlines(keepends=True)
    study["vcf"][0].write_text("".join(lines[:3] + lines[2:]))
    done = small_study.pieces_read(monkeypatch)
    with pytest.raises(InputError, match="1:1001 A>G is duplicated"):
        gpuamelia.scan(**study)
    assert len(done) == 1


def test_out_that_is_a_file_is_refused(study):
    with pytest.raises(OptionError, match=r"--out .*can't write"):
        gpuamelia.scan(**study | {"out": study["pheno"]})


@pytest.fixture
def disk(study):
    """Mounts --out as a file system of so many kilobytes, or resizes it."""
    study["out"].mkdir()
    if sys.platform != "linux" or run(["mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", study["out"]]).returncode:
        pytest.skip("can't mount a small file system")
    yield lambda size: run(["mount", "-o", f"remount,size={size}k", study["out"]], check=True)
    run(["umount", study["out"]], check=True)


def test_a_disk_that_fills_at_each_stage_gives_an_error_and_then_resumes(study, expected, disk):
    failed_in = []
    for size in range(4, 2000, 24):
        disk(size)
        finished, stages = len(pieces(study["out"])), []
        try:
            results = gpuamelia.scan(**study, progress=lambda stage, *_, stages=stages: stages.append(stage))
            break
        except RunError as error:
            assert "No space left on device" in str(error) and str(study["out"]) in str(error)
        assert len(pieces(study["out"])) >= finished and not set(listing(study["out"])) & set(FINISHED)
        failed_in.append(stages[-1])
    assert set(failed_in) >= {"opening the files", "scanning", "joining genes that span pieces", "writing"}
    assert reused(results) == finished and tables(study["out"]) == expected


@pytest.mark.parametrize("stage", ["opening the files", "scanning", "writing"])
def test_a_write_that_fails_gives_an_error_and_then_resumes(study, expected, stage):
    """The same where nothing can be mounted. The files are opened by copying the one in plain gzip."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(now, *_):
        if now == stage:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))

    interrupt(study)
    try:
        with pytest.raises(RunError, match="File too large"):
            gpuamelia.scan(**study, progress=fill)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all(name.startswith("unfinished/") and "scratch" not in name for name in listing(study["out"]))
    assert reused(gpuamelia.scan(**study)) >= 3 and tables(study["out"]) == expected

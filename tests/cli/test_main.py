import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gpuamelia.cli import progress
from gpuamelia.cli.main import main
from gpuamelia.methods.registry import METHODS
from gpuamelia.settings import OPTIONS, flag
from tests.run.small_study import without_progress
from tests.scans.studies import Study, diploid, read_table, record


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    out, err = capsys.readouterr()
    return stop.value.code, out, without_progress(err)


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    study = Study(tmp_path)
    for chrom in 1, 2:
        study.vcf([record(chrom, k + 1, diploid(row)) for k, row in enumerate(study.doses(3))], f"chr{chrom}.vcf")
    study.file("genes.bed", "1\t0\t9\t[bold]A[/x]\n2\t0\t9\tB\n")
    monkeypatch.chdir(tmp_path)
    return [
        "--pheno",
        "pheno.tsv",
        "--genes",
        "genes.bed",
        "--perms",
        "1e3",
        "--no-refine",
        "--no-report",
        "--threads",
        "1",
    ]


@pytest.mark.parametrize(
    "files", [["--vcf", "chr1.vcf", "chr2.vcf"], ["--vcf", "chr*.vcf"], ["--vcf=chr1.vcf", "--vcf", "chr2.vcf"]]
)
def test_a_scan_writes_its_tables_and_a_summary(capsys, arguments, files):
    code, out, err = run(capsys, *files, *arguments)
    assert (code, err) == (0, "")
    for fact in "100 cases, 100 controls", "6 used", "2 of 2 tested", "[bold]A[/x]", "gpuamelia-results":
        assert fact in out
    assert read_table("gpuamelia-results/results.tsv").perms.max() == 1000


def test_the_summary_names_the_strata(capsys, arguments):
    header, *rows = Path("pheno.tsv").read_text().splitlines()
    with_sites = [f"{header}\tsite", *(f"{row}\t{number % 3}" for number, row in enumerate(rows))]
    Path("pheno.tsv").write_text("\n".join(with_sites))
    code, out, _ = run(capsys, "--vcf", "chr1.vcf", "--strata", "site", "--trait", "status", *arguments)
    assert code == 0 and re.search(r"Strata +by site", out)


def test_verbose_logs_each_stage_and_piece(capsys, arguments):
    code, _, err = run(capsys, "--vcf", "chr1.vcf", "chr2.vcf", "--verbose", *arguments)
    assert code == 0 and "Stage: scanning" in err and "Stored read-000001" in err


def test_progress_goes_on_in_plain_lines_where_there_is_no_terminal(capsys, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0.001)
    err = ""
    with progress.showing_progress() as show:
        show("scanning", 1200, 3000)
        while "scanning" not in (err := err + capsys.readouterr().err):
            time.sleep(0.01)
    assert re.search(r"^\[0:00:\d\d\] scanning: 1,200 of 3,000$", err, re.MULTILINE)


def test_bad_input_is_one_line_and_leaves_nothing(capsys, arguments, tmp_path):
    text = (tmp_path / "chr2.vcf").read_text()
    (tmp_path / "chr2.vcf").write_text(text[:-99] + "\n")
    code, out, err = run(capsys, "--vcf", "chr1.vcf", "chr2.vcf", *arguments)
    assert (code, out) == (1, "")
    assert re.fullmatch(r"Error: chr2\.vcf, line 8, 2:3: .*\n", err)
    assert not (tmp_path / "gpuamelia-results").exists()


def test_help_lists_every_option_and_test_without_loading_numpy():
    script = "import atexit, sys; atexit.register(lambda: print('numpy' in sys.modules))"
    script += "; from gpuamelia.cli.main import main; main()"
    out = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True).stdout
    words = set(re.findall(r"[\w-]+", re.sub(r"\x1b\[[\d;]*m", "", out)))
    assert {flag(name) for name in OPTIONS} | METHODS.keys() <= words
    assert out.endswith("False\n")


def test_the_demo_finds_its_planted_genes_and_no_others(capsys, tmp_path):
    for _ in range(2):
        code, out, _ = run(capsys, "demo", "--out", tmp_path, "--threads", "1")
        assert code == 0
    results = read_table(tmp_path / "results.tsv")
    found = set(results.gene[results.p < 2.5e-6])
    assert len(found) == 5
    assert not any(gene.startswith("NULL") for gene in found)
    assert all(gene in out and gene in (tmp_path / "report.html").read_text() for gene in found)


def test_a_repeated_option_is_refused_rather_than_ignored(capsys, arguments):
    code, _, err = run(capsys, "--vcf", "chr1.vcf", *arguments, "--genes=other.bed")
    assert (code, err) == (2, "Error: --genes is given 2 times. Give it once, joining its values or files.\n")
    assert "--odds-ratio is given 2 times" in run(capsys, "power", "--odds-ratio", 1, "--odds-ratio", 2)[2]

"""The commands and code in the docs run, and their links lead somewhere."""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))


def run(*command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_tutorial_and_the_python_examples(tmp_path):
    run("bash", "-ec", blocks("tutorial.md", "sh") + blocks("choosing-a-test.md", "sh"), folder=tmp_path)
    study = tmp_path / "tutorial" / "study"
    assert all((study / out / "report.html").exists() for out in ("first", "adjusted", "everything", "closer"))
    (study / "example.py").write_text(blocks("python.md", "python"))
    assert "MIXED_STRONG" in run(sys.executable, "example.py", folder=study)


def test_the_example_of_a_new_test_gets_refinement(tmp_path):
    use = """
import gpuamelia
status = np.arange(200) % 2
genotypes = (status * (np.arange(200) < 40))[:, None]
print(gpuamelia.scan_gene(genotypes, status, tests="absolute", maf=0.5).p[0])
"""
    p = float(run(sys.executable, "-c", blocks("architecture.md", "python") + use, folder=tmp_path))
    assert p == pytest.approx(2 * math.comb(100, 20) / math.comb(200, 20), rel=1e-6)


def test_the_example_of_a_users_statistic_finds_its_variant(tmp_path):
    printed = run(sys.executable, "-c", blocks("own-tests.md", "python"), folder=tmp_path)
    assert float(re.search(r"largest +(\S+)", printed)[1]) < 0.01


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

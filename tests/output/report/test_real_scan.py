"""The report of a real scan, in which nothing is made up."""

import re

import gpuamelia
from tests.run.small_study import write_study


def test_the_page_names_no_person(tmp_path):
    options = write_study(tmp_path, files=["chr1.vcf"])
    with options["pheno"].open("a") as file:
        file.write("P500\t1\n")  # who isn't genotyped
    lists = {"keep": [f"P{person}" for person in range(110)], "remove": ["P3"]}
    gpuamelia.scan(**options | lists | {"report": True, "carriers": True, "refine": False, "out": tmp_path / "out"})
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    without_numbers = re.sub('"bytes":"[^"]*"', "", page)
    assert "in 54 cases and 55 controls" in page
    assert re.findall(r"\bP\d+\b", without_numbers) == []

"""A file gives the same cohort however it was saved."""

import gzip
import os
import subprocess
import sys
from random import Random

import numpy as np
import pytest

from gpuamelia.errors import GpuameliaError, InputError
from gpuamelia.options import PhenotypeOptions
from gpuamelia.readers.phenotypes import read_cohort
from tests.readers.damage import damaged
from tests.readers.phenotypes.cohorts import IDS, STATUS, read, table, values

CLEAN = table(status=STATUS, age=["40.5", "NA", "61", "37", "52", "48"], pc=["0.1", "0.2", "0.3", "0.4", "0.5", "-1"])
HEADER, *ROWS = CLEAN.splitlines()
EMPTY_CELL = CLEAN.replace("NA", "")


def each_row(change, header=HEADER):
    return "\n".join([header, *map(change, ROWS)]) + "\n"


def quoted(separator):
    return "\n".join(separator.join(f'"{cell}"' for cell in line.split("\t")) for line in CLEAN.splitlines())


LAYOUTS = {
    "clean": CLEAN,
    "spaces": CLEAN.replace("\t", " "),
    "aligned": "\n".join("".join(cell.rjust(8) for cell in line.split()) for line in CLEAN.splitlines()),
    "commas": CLEAN.replace("\t", ","),
    "commas and spaces": CLEAN.replace("\t", ", "),
    "semicolons": CLEAN.replace("\t", ";"),
    "decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace("\t", " ").replace(".", ","),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n\t\t\t\n"),
    "blank csv rows": CLEAN.replace("\t", ",") + ",,,\n,,,\n",
    "empty cell": EMPTY_CELL,
    "empty csv cell": EMPTY_CELL.replace("\t", ","),
    "empty cell between spaces": EMPTY_CELL.replace("\t", " "),
    "#IID": "#" + CLEAN,
    "#FID": each_row(lambda row: f"fam\t{row}", f"#FID\t{HEADER}"),
    "quoted": quoted(","),
    "quoted with spaces": quoted(" "),
    "R row names": each_row(lambda row: f'"{ROWS.index(row) + 1}"\t{row}'),
    "R row names as IDs": CLEAN.removeprefix("IID\t"),
    "pandas index": each_row(lambda row: f"{ROWS.index(row)}\t{row}", f"\t{HEADER}").replace("\t", ","),
    "trailing separators": CLEAN.replace("\n", "\t\n"),
    "trailing separators on rows": each_row(lambda row: row + "\t"),
    "header typed with spaces": each_row(str, HEADER.replace("\t", " ")),
    "one row typed with spaces": CLEAN.replace(ROWS[2], ROWS[2].replace("\t", " ")),
    "title": "Study of 2024,,,\n\n" + CLEAN.replace("\t", ","),
    "comments": "##source=x\n# exported, by hand\n" + CLEAN,
    "comment between spaces": "#Samples of the second and third wave\n" + CLEAN.replace("\t", " "),
    "separator hint": "sep=;\n" + CLEAN.replace("\t", ";"),
    "repeated header": CLEAN.replace(ROWS[3], f"{HEADER}\n{ROWS[3]}"),
    "repeated row": CLEAN + ROWS[0].replace("\t1\t", "\t1.0\t"),
    "reversed": "\n".join([HEADER, *ROWS[::-1]]),
    "upper-case header": each_row(str, HEADER.upper()),
    "notes over two lines": each_row(lambda row: row + '\t"x,\ny"', HEADER + "\tnote").replace("\t", ","),
    "notes trimmed from some rows": each_row(lambda row: row + "\tx" * (row[0] == "c"), HEADER + "\tnote"),
    "gzip": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_changes_nothing(tmp_path, layout):
    cohort = read(tmp_path, LAYOUTS[layout], trait=("status",), covar=("age", "pc"), genotyped=IDS[::-1])
    assert values(cohort) == {"a": 1, "c": 1, "d": 0, "e": 0, "f": 1}
    assert cohort.traits[0].covariates.tolist() == [[40.5, 0.1], [61, 0.3], [37, 0.4], [52, 0.5], [48, -1]]
    assert list(cohort.traits[0].left_out.values()) == [["b"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EMPTY_CELL.replace("\t", "  "), "line 3 has 3 cells where the table has 4 columns"),
        (CLEAN.replace("\t", ",").replace("0.3", "0,3"), "line 4 has 5 cells"),
        (CLEAN.replace("\t", ",").replace("61", '"61'), "line 4: a quotation mark"),
        (CLEAN.replace("61", "1,234"), "line 4: the comma of '1,234'"),
        (LAYOUTS["decimal commas"].replace("40,5", "1.234"), "line 2: the point of '1.234'"),
        (CLEAN.replace("pc", "age"), "2 columns named 'age'"),
        (CLEAN.encode("utf-16"), "isn't UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        ("\n\n", "is empty"),
        (HEADER, "no rows"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, trait=("status",), covar=("age",))


@pytest.mark.parametrize("name", ["study.fam", "study.psam", "study.txt"])
def test_headerless_fam(tmp_path, name):
    rows = zip(IDS, [1, 2, 0, 1, 2, 1], [2, 1, 2, 1, 0, -9], strict=True)
    cohort = read(tmp_path, "".join(f"F {iid} 0 0 {sex} {status}\n" for iid, sex, status in rows), name=name)
    assert values(cohort) == {"a": 1, "b": 0, "c": 1, "d": 0}
    assert cohort.traits[0].coding == "2 = case, 1 = control; 0 and -9 missing"
    assert cohort.sex.tolist() == [1, 2, 0, 1]


@pytest.mark.parametrize("line", ["{0} {1}", "{0} {0} {1}", "fam {0} {1}"])
@pytest.mark.parametrize("words", [("0", "1"), ("control", "case")])
@pytest.mark.parametrize("first", ["", "z"])
def test_headerless_columns(tmp_path, line, words, first):
    rows = [(first, 1)] * bool(first) + list(zip(IDS, STATUS, strict=True))
    cohort = read(tmp_path, "\n".join(line.format(iid, words[status]) for iid, status in rows))
    assert values(cohort) == dict(zip(IDS, STATUS, strict=True))
    assert cohort.traits[0].left_out == ({"not genotyped": ["z"]} if first else {})


def test_damage_never_gives_a_traceback(tmp_path):
    random, outcomes = Random(1), set()
    for _ in range(600):
        text = damaged(random.choice([text for text in LAYOUTS.values() if isinstance(text, str)]), random)
        try:
            cohort = read(tmp_path, text, trait=("status",), covar=("age",))
            outcomes.add(len(cohort.samples) >= 4 and np.isfinite(cohort.traits[0].covariates).all())
        except GpuameliaError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_pipe():
    reader, writer = os.pipe()
    os.write(writer, gzip.compress(CLEAN.encode()))
    os.close(writer)
    cohort = read_cohort(PhenotypeOptions(pheno=f"/dev/fd/{reader}", trait=("status",)), IDS)
    os.close(reader)
    assert list(values(cohort).values()) == STATUS


def test_absent_file(tmp_path):
    with pytest.raises(InputError, match=r"Can't read .*nothing: No such file"):
        read_cohort(PhenotypeOptions(pheno=tmp_path / "nothing"), IDS)


def test_start_up_is_light():
    code = "import sys, gpuamelia.readers.phenotypes, gpuamelia.sets.catalog; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in loaded
    assert not {"pandas", "scipy", "numba"} & set(loaded)

"""A file gives the same cohort however it was saved."""

import gzip
import io
import os
import subprocess
import sys
import zipfile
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
    "title and notes": "Table 1,,,\nExported,2026-01-02,,\n,,,\n" + CLEAN.replace("\t", ","),
    "note as wide as the table": "Exported:,2,January,2026\n" + CLEAN.replace("\t", ","),
    "R row names with commas": each_row(lambda row: f'"r{ROWS.index(row)}"\t{row}').replace("\t", ","),
    "R row numbers with commas": each_row(lambda row: f"{ROWS.index(row) + 1}\t{row}").replace("\t", ","),
    "R row names and a blank last cell": each_row(lambda row: f"{ROWS.index(row)}\t{row}").replace("\t0.2", "\t"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": each_row(lambda row: row + "\tZürich", HEADER + "\tsite").encode("cp1252"),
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
        (CLEAN.encode("utf-16-le"), "UTF-16 with no byte-order mark"),
        (CLEAN.replace("61", "6\0"), "line 4 holds a NUL"),
        (b"PK\x03\x04 and no more", "an archive or a workbook that can't be read"),
        (CLEAN.replace("\t61", ""), "line 4 has 3 cells where the table has 4 columns, so 'age' may"),
        (CLEAN.replace("\t61", "").replace("\t", ","), "line 4 has 3 cells"),
        (CLEAN.replace("\t61", "").replace("\n", "\t\n"), "line 4 has 3 cells"),
        (each_row(lambda row: row + "\tx", HEADER + "\tnote").replace("\t61", ""), "line 4 has 4 cells"),
        (CLEAN.replace("\t", ",").replace("40.5", "40").replace("0.", "0,").replace("-1", "1,5"), "line 2 has 5"),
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


def test_a_short_row_matters_only_for_someone_who_is_analysed(tmp_path):
    cohort = read(tmp_path, CLEAN.replace("\t61", "") + "z\t1\t50\n", trait=("status",), covar=("pc",), remove="c")
    assert cohort.samples == ("a", "b", "d", "e", "f")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Müller", "é", "Š€"])
def test_names_survive_each_encoding(tmp_path, encoding, name):
    ids = [*IDS[:5], name]
    assert values(read(tmp_path, table(ids, status=STATUS).encode(encoding), genotyped=ids))[name] == 1


@pytest.mark.parametrize("name", ["Ã©", "李", "Иван", "<meta charset=koi8-r>é"])
@pytest.mark.parametrize("decoded_whole", [16, 2**20])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, monkeypatch, name, decoded_whole):
    monkeypatch.setattr("gpuamelia.readers.text.DECODED_WHOLE", decoded_whole)
    ids = [*IDS[:5], name]
    assert values(read(tmp_path, table(ids, status=STATUS), genotyped=ids))[name] == 1


def workbook(*sheets):
    """An OpenDocument workbook. Each sheet is a list of rows of numbers and text."""

    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    def sheet(number, rows):
        cells = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
        return f'<table:table table:name="Sheet{number}">{cells}</table:table>'

    body = "".join(sheet(number, rows) for number, rows in enumerate(sheets))
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{body}</office:spreadsheet>")
    return data.getvalue()


def test_workbook(tmp_path):
    heights = [1.5, 1 / 3, 2, 1e-7, 1.8, 1.65]
    rows = [["My study"], ["IID", "height", "note"], *([1001 + n, x, '5" tall'] for n, x in enumerate(heights))]
    options = {"genotyped": [str(1001 + n) for n in range(6)], "name": "p.ods", "trait": ("height",)}
    assert list(values(read(tmp_path, workbook([], rows), **options)).values()) == heights
    with pytest.raises(InputError, match=r"2 sheets with data \('Sheet0', 'Sheet1'"):
        read(tmp_path, workbook(rows, rows), **options)


def test_oxford_sample_file(tmp_path):
    rows = [f"{iid} {iid} 0.01 {n % 3 + 1} {40 + n} {STATUS[n]}\n" for n, iid in enumerate(IDS)]
    text = "ID_1 ID_2 missing centre age status\n0 0 0 D C B\n" + "".join(rows)
    (trait,) = read(tmp_path, text, name="p.sample", covar=("centre", "age")).traits
    assert (trait.name, trait.values.tolist(), trait.left_out) == ("status", STATUS, {})
    assert trait.covariate_names == ("centre=2", "centre=3", "age")


@pytest.mark.parametrize("cell", ["NA", "", "-0,5", "\N{MINUS SIGN}0.5", "ND"])
def test_a_late_odd_cell_in_a_long_measurement(tmp_path, monkeypatch, cell):
    monkeypatch.setattr("gpuamelia.readers.cutting.ROWS_AT_ONCE", 100)
    ids = [f"p{number:03d}" for number in range(300)]
    cohort = read(tmp_path, table(ids, y=[*range(299), cell]), genotyped=ids, missing=("ND",))
    assert cohort.traits[0].values.tolist() == [*range(299), *[-0.5] * ("5" in cell)]


@pytest.mark.parametrize("cell", ["1_0", "0x10", "inf", "1d3", "2#"])
def test_a_late_word_in_a_long_measurement_is_refused(tmp_path, cell):
    ids = [f"p{number:03d}" for number in range(300)]
    with pytest.raises(InputError, match=f"line 301: '{cell}'"):
        read(tmp_path, table(ids, y=[*range(299), cell]), genotyped=ids)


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
    assert not {"pandas", "scipy", "numba", "bs4", "python_calamine"} & set(loaded)

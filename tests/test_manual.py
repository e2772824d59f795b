"""The manual names every option and every column that the product has."""

import re
from pathlib import Path

import pytest

from gpuamelia.output import results, variants
from gpuamelia.sets.filters import Status
from gpuamelia.settings import OPTIONS, flag

DOCS = Path(__file__).parents[1] / "docs"


def test_the_page_of_options_has_them_all():
    documented = set(re.findall(r"`(--[a-z-]+)", (DOCS / "options.md").read_text()))
    spellings = {flag(f"no_{name}" if option.default is True else name) for name, option in OPTIONS.items()}
    assert documented == spellings | {"--help", "--verbose"}


@pytest.mark.parametrize(
    ("page", "heading", "names"),
    [
        ("outputs.md", "genes.tsv", results.GENE_COLUMNS),
        ("outputs.md", "results.tsv", results.RESULT_COLUMNS),
        ("outputs.md", "variants.tsv", [*variants.COLUMNS, *(status.label for status in Status)]),
        ("following-up.md", "Leaving out each variant", results.LEAVE_ONE_OUT_COLUMNS),
        ("following-up.md", "Testing within groups", [*results.GROUP_COLUMNS, *results.HETEROGENEITY_COLUMNS]),
    ],
)
def test_each_table_has_its_columns_described(page, heading, names):
    section = (DOCS / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    assert [name for name in names if f"`{name}`" not in section] == []

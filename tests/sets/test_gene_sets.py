import numpy as np
import pandas as pd
import pytest

from gpuamelia.errors import GpuameliaError
from tests.sets.catalogs import VEP, catalog, members, sites

GMT = "P\thttp://example.org/P\tA\tB\tunknown\nQ\t\tB\tC\nR\tna\tunknown\n"
BED = "1 0 20 A\n1 10 30 B\n2 0 10 C\n1 0 99 D\n"


def test_sets_join_their_genes(tmp_path):
    sets = catalog(tmp_path, BED, gene_sets=GMT)
    assert members(sets, sites("1", 5, 15, 25, 50)) == {"P": [0, 1, 2], "Q": [1, 2]}
    assert members(sets, sites("3", 5)) == {}
    assert (sets.declared(), sets.intervals()) == (["P", "Q"], [("1", 1, 30), ("2", 1, 10)])
    assert sets.extent("Q") == (("1", 11, 30), ("2", 1, 10))
    assert any("1 of the gene sets' 4 genes aren't in" in note for note in sets.notes)
    assert catalog(tmp_path, BED, gene_sets=GMT, gene=("Q",)).intervals() == [("1", 11, 30), ("2", 1, 10)]


@pytest.mark.parametrize("source", ["table", "vcf"])
def test_joined_sets_agree_with_pandas(tmp_path, source):
    random = np.random.default_rng(1)
    table = pd.DataFrame({"gene": random.choice(list("ABCDE"), 150), "chrom": 1, "pos": random.integers(1, 60, 150)})
    table = table.drop_duplicates().assign(ref="A", alt="G")
    table["consequence"] = random.choice(["stop_gained", "missense"], len(table))
    table["score"] = random.integers(1, 9, len(table))
    pathways = pd.DataFrame([(name, gene) for name in ("ABC", "CD", "B") for gene in name], columns=["name", "gene"])
    gmt = "".join("\t".join([name, "x", *name]) + "\n" for name in pathways.name.unique())
    entry = "G|" + table.consequence + "|" + table.gene + "||" + table.score.astype(str)
    block = sites("1", *(f"{pos} . A G CSQ={','.join(entry[table.pos == pos])}" for pos in range(1, 50)))

    masks = ("lof", "m=missense & score > 4 & MAC == 1")
    text = table.to_csv(index=False) if source == "table" else None
    sets = catalog(tmp_path, text, header=[VEP.format("score")], gene_sets=gmt, mask=masks, weights="score")
    found = sets.assign(block)
    pos = block.pos[found.allele]
    holding = found.masks_holding(np.arange(len(pos)), pos % 2 + 1.0, np.zeros(len(pos)))

    joined = (
        table.merge(pathways).eval("lof = consequence == 'stop_gained'").eval("m = ~lof & score > 4 & pos % 2 == 0")
    )
    expected = joined.groupby(["pos", "name"], as_index=False)[["lof", "m", "score"]].max()
    assert list(zip(pos, found.name, *holding, found.weight, strict=True)) == list(
        map(tuple, expected.query("pos < 50").values)
    )
    assert found.consequence == ["stop_gained" if is_lof else "missense" for is_lof in holding[0]]
    if source == "table":
        missing = set(sets.listed()) - {sets.listed()[index] for index in found.listed}
        assert missing == {(row.name, f"1:{row.pos}:A:G") for row in expected.query("pos >= 50").itertuples()}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (BED, {"gene_sets": "P\tx\t1017\t1018\n"}, "has none of the genes of .*such as '1017'"),
        (BED, {"gene_sets": "P\tA\n"}, "line 1: expected a set's name, a description and its genes"),
        (BED, {"gene_sets": "P\tx\tA\nP\tx\tB\n"}, "line 2: the set 'P' is defined twice"),
        (BED, {"gene_sets": GMT, "gene": ("A",)}, "has no 'A'"),
        (None, {"gene_sets": GMT, "window": 10}, "--window makes none"),
    ],
)
def test_refusals(tmp_path, text, options, message):
    with pytest.raises(GpuameliaError, match=message):
        catalog(tmp_path, text, **options)

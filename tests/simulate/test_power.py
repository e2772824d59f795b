from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, ttest_ind

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.codes import MISSING
from gpuamelia.options import GenotypeOptions, SetOptions
from gpuamelia.simulate import pools
from gpuamelia.simulate.grid import read_axes
from gpuamelia.simulate.power import PowerOptions, estimate_power, wilson
from tests.simulate.commands import run

EXTREMES = {"trait": "extremes", "direction": "one", "causal_share": "0.3", "people": "600"}
HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"


def options(design, axes, **more):
    return PowerOptions(design=design, axes=read_axes(design, axes), **{"device": "numpy", "threads": 1} | more)


def write_vcf(path, records, people=200, reverse=False):
    """Each record is a contig, position, filter, and the first people's calls. The last of them is repeated."""
    order = slice(None, None, -1 if reverse else 1)
    lines = [HEADER + "\t".join([f"P{n:03d}" for n in range(people)][order])]
    for chrom, pos, passed, *calls in (record.split() for record in records):
        calls += calls[-1:] * (people - len(calls))
        lines.append("\t".join([chrom, pos, ".", "A", "C", ".", passed, ".", "GT", *calls[order]]))
    path.write_text("\n".join(lines) + "\n")
    return GenotypeOptions(vcf=(path,))


@pytest.mark.parametrize(("hits", "trials"), [(0, 250), (1, 1), (13, 250), (249, 250), (250, 250)])
def test_intervals_are_wilsons(hits, trials):
    expected = binomtest(hits, trials).proportion_ci(method="wilson")
    assert wilson(hits / trials, trials) == pytest.approx(tuple(expected), abs=1e-12)


def test_with_no_effect_power_is_the_level():
    axes = {"scenario": "none", "trait": "extremes", "people": "600"}
    table = estimate_power(options("ladouceur", axes, tests=("we",), replicates=1000, level=0.2, perms=99)).table
    assert table.power.item() == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("test, level", [("collapsing", 1e-5), ("ariel", 0.05), ("rarecover", 0.5)])
def test_a_test_that_is_run_alone_finds_a_huge_effect(test, level):
    axes = {"cases": "500", "quality": "none", "direction": "one", "odds_ratio": "10"}
    table = estimate_power(options("asimit", axes, tests=(test,), level=level, replicates=3)).table
    assert table.power.tolist() == [1]


def test_power_agrees_with_a_t_test_on_the_same_model(tmp_path):
    genotypes = write_vcf(tmp_path / "a.vcf", ["1 5 PASS 0/1 0/1 0/1 0/1 0/0"])
    axes = {"trait": "continuous", "direction": "one", "causal_share": "1", "effect": "1.05"}
    own = options("ladouceur", axes, genotypes=genotypes, sets=SetOptions(window=100), tests=("collapsing",))
    row = estimate_power(replace(own, replicates=200)).table.iloc[0]
    rng = np.random.default_rng(1)
    expected = (ttest_ind(rng.normal(-1.05, 0.2, (4, 10_000)), rng.normal(size=(196, 10_000))).pvalue <= 0.05).mean()
    assert 0.3 < expected < 0.8
    assert (row.people, row.perms) == (200, 999)
    assert row.power == pytest.approx(expected, abs=0.1)


def test_mixed_directions_cost_collapsing_more_than_allele_matching():
    axes = {"cases": "500", "quality": "site", "scenario": "causal-q10", "odds_ratio": "4"}
    table = estimate_power(options("asimit", axes, tests=("amelia", "ariel"), replicates=40, perms=99)).table
    power = table.set_index(["direction", "test"]).power
    assert min(power["one", "amelia"], power["one", "ariel"], power["mixed", "amelia"]) > 0.6
    assert power["mixed", "ariel"] < 0.45


def test_a_cell_depends_on_neither_the_threads_nor_the_rest_of_the_grid():
    alone = options("ladouceur", EXTREMES | {"effect": "1"}, tests=("we",), replicates=130, perms=99)
    among = replace(alone, axes={**alone.axes, "effect": (0.5, 1.0)}, tests=("t5", "we"), threads=2)
    expected = estimate_power(alone).table
    assert 0.1 < expected.power.item() < 0.9
    pd.testing.assert_frame_equal(estimate_power(among).table.tail(1).reset_index(drop=True), expected)


def test_single_also_reports_the_share_of_causal_variants_found(tmp_path):
    """Both variants are causal. Twelve carriers in one tail are enough, and one carrier never is."""
    records = [f"1 5 PASS {'0/1 ' * 12} 0/0", f"1 6 PASS {'0/0 ' * 12} 0/1 0/0"]
    axes = {"trait": "extremes", "direction": "one", "causal_share": "1", "effect": "2.5"}
    genes = {"genotypes": write_vcf(tmp_path / "a.vcf", records, 600), "sets": SetOptions(window=100)}
    table = estimate_power(options("ladouceur", axes, tests=("single",), replicates=5, **genes)).table
    assert dict(zip(table.test, table.power, strict=True)) == {"single": 1, "single-causal": 0.5}


def test_each_test_runs_on_the_traits_that_it_suits():
    axes = EXTREMES | {"trait": None, "effect": "1"}
    table = estimate_power(options("ladouceur", axes, tests=("wod1", "kbac"), replicates=1)).table
    assert list(zip(table.trait, table.test, strict=True)) == [("continuous", "wod1"), ("extremes", "kbac")]
    assert estimate_power(options("ladouceur", axes, tests=("kbac",), replicates=1)).table.trait.item() == "extremes"


def test_a_users_variants_are_those_a_scan_keeps_as_minor_alleles(tmp_path):
    records = [
        "1 5 PASS 0/1 1 ./. ./1 0/0",
        "1 6 . 0/1 0/0 ./. 1/1",
        "1 7 LowQual 0/1 0/0",
        "1 8 PASS 0/0",
        f"1 9 PASS {'./. ' * 31} 0/1 0/0",
        "1 105 PASS 0/0 0/1",
        "X 50000000 PASS 0/1 0/0",
    ]
    for reverse in False, True:
        genotypes = write_vcf(tmp_path / "a.vcf", records, reverse=reverse)
        found = pools.read_pools("asimit", genotypes, SetOptions(window=100), 1, tmp_path)
        assert list(found) == ["1:1-100"]
        assert found["1:1-100"].load()[:, :5].tolist() == [[1, 2, MISSING, MISSING, 0], [1, 2, MISSING, 0, 0]]


def test_masks_follow_each_files_own_annotations_and_the_counts(tmp_path):
    paths = []
    for chrom, layout in (1, "Allele|Consequence|SYMBOL"), (2, "Allele|SYMBOL|Consequence"):
        paths.append(tmp_path / f"{chrom}.vcf")
        write_vcf(paths[-1], [f"{chrom} 5 PASS 0/1 0/0", f"{chrom} 6 PASS 0/1 0/1 0/0", f"{chrom} 7 PASS 0/1 1/1"])
        csq = layout.replace("Allele", "C").replace("Consequence", "stop_gained").replace("SYMBOL", f"G{chrom}")
        header = f'##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: {layout}">\n#CHROM'
        paths[-1].write_text(paths[-1].read_text().replace("#CHROM", header).replace(".\tGT", f"CSQ={csq}\tGT"))
    sets = SetOptions(mask=("single=lof & MAC == 1",))
    found = pools.read_pools("asimit", GenotypeOptions(vcf=tuple(paths)), sets, 1, tmp_path)
    assert {name: pool.maf.tolist() for name, pool in found.items()} == {"G1": [1 / 400], "G2": [1 / 400]}


def test_many_genes_are_sampled_whole_whatever_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "MOST_GENES", 4)
    records = [f"{chrom} {pos} PASS 0/1 0/0" for chrom in range(1, 21) for pos in (5, 6)]
    samples = []
    for seed, lines in (1, records), (1, records[20:] + records[:20]), (2, records):
        found = pools.read_pools("asimit", write_vcf(tmp_path / "a.vcf", lines), SetOptions(window=99), seed, tmp_path)
        assert [len(pool.maf) for pool in found.values()] == [2] * 4
        samples.append(list(found))
    assert samples[0] == samples[1] != samples[2]


@pytest.mark.parametrize(
    ("records", "message"),
    [(["1 5 PASS 0/1 0/0"] * 2, "1:5:A:C is there twice"), (["1 5 PASS 0/0 0/1"], "none can be causal")],
)
def test_genes_that_cannot_be_used_are_refused(tmp_path, records, message):
    with pytest.raises(InputError, match=message):
        pools.read_pools("asimit", write_vcf(tmp_path / "a.vcf", records), SetOptions(window=100), 1, tmp_path)


def test_the_command_writes_a_table_and_plots_for_real_genes(tmp_path, data):
    grid = "--cases 100 --quality genotype --scenario q1 --direction one --odds-ratio 1,4 --replicates 6 --perms 99"
    genes = "--vcf", data / "1kg_p3_SLC24A5_vep.vcf.gz", "--gene", "SLC24A5"
    output = run(f"power {grid} --device numpy --threads 1 --out", tmp_path, *genes)
    table = pd.read_table(tmp_path / "power.tsv")
    assert table.test.tolist() == ["amelia", "kbat", "ariel", "collapsing"] * 2
    assert ((table.power_low <= table.power) & (table.power <= table.power_high)).all()
    assert (tmp_path / "power.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "power.pdf").read_bytes().startswith(b"%PDF")
    assert "Genes (1): SLC24A5" in output


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("--tests wod1", "wod1 needs a quantitative trait"),
        ("--tests kbta", "no test 'kbta'"),
        ("--design ladouceur --trait continuous --tests kbat", "kbat needs cases and controls"),
        ("--design ladouceur --perms 38", "at least 39"),
        ("--design ladouceur --tests skat --perms 18", "at least 19"),
        ("--design ladouceur --tests single --perms 999", "single, on 128 variants, needs at least 5,119"),
        ("--design ladouceur --level 1e-9", "the limit is"),
        ("--design ladouceur --tests ariel --perms 99", "none of the chosen tests"),
        ("--level 5", "between 0 and 1"),
        ("--maf 5", "at most 0.5"),
        ("--device tpu", "Choose from auto"),
        ("--gene ABC1", "Add --vcf"),
        ("--design ladouceur --vcf a.vcf --people 500", "uses everyone"),
        ("--cases 10,20,30,40,50,60,70,80,90", "108 power curves"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(tmp_path, command, message):
    with pytest.raises(OptionError, match=message):
        run(f"power {command} --out", tmp_path / "out")
    assert not (tmp_path / "out").exists()

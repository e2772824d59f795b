"""FORMAT/FT, depth, allele balance and phase."""

import numpy as np
import pytest

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.calls import NO_CALL_FILTERS, CallFilters
from gpuamelia.model.codes import FAILED_FT, HALF_ALT, HET, HOM_ALT, HOM_REF, LOW_DEPTH, MISSING, UNBALANCED
from gpuamelia.options import FilterOptions
from gpuamelia.readers.genotypes import blocks, refuse_unusable_filters
from tests.readers.genotypes.support import (
    as_bcf,
    assert_same,
    header,
    literal,
    literal_alleles,
    open_data,
    random_vcf,
    read,
    record,
    run,
)

STRICT = CallFilters(min_depth=10, min_allele_balance=0.2)


@pytest.fixture(params=["vcf", "bcf"])
def open_text(request, tmp_path):
    return lambda text: open_data(tmp_path, as_bcf(tmp_path, text) if request.param == "bcf" else text)


@pytest.mark.parametrize("filters", [STRICT, CallFilters(keep_filtered=True), CallFilters(True, 0, 0.5)])
def test_filters_give_the_literal_calls(open_text, monkeypatch, filters):
    monkeypatch.setattr(blocks, "BLOCK_CALLS", 100)
    text = random_vcf(11, 70, 80)
    columns = [69, 3, 3, *range(10, 60)]
    assert_same(read(open_text(text), columns=columns, filters=filters), literal(text, columns, filters))


@pytest.mark.parametrize(
    ("keys", "call", "codes"),
    [
        ("GT:FT", "0/1:low", [FAILED_FT] * 2),
        ("GT:FT", "0/0:low", [FAILED_FT] * 2),
        ("GT:FT:DP", "0/1:low:1", [FAILED_FT] * 2),
        ("GT:DP", "./.:0", [MISSING] * 2),
        ("GT:DP", "0/0:9", [LOW_DEPTH] * 2),
        ("GT:DP", "1/1:10", [HOM_ALT, HOM_REF]),
        ("GT:DP", "0/1:.", [HET, HOM_REF]),
        ("GT:DP:AD", "0/1:.:4,5,0", [LOW_DEPTH] * 2),
        ("GT:AD", "0/1:12,3,0", [HET, HOM_REF]),  # exactly 0.2, though 0.2 * 15 > 3 in floating point
        ("GT:AD", "0/1:3,13,0", [UNBALANCED] * 2),
        ("GT:AD", "1/2:0,9,9", [HET, HET]),
        ("GT:AD", "0/2:9,9,1", [UNBALANCED] * 2),
        ("GT:AD", "1/1:0,30,0", [HOM_ALT, HOM_REF]),
        ("GT:AD", "./1:0,30,0", [HALF_ALT, HALF_ALT - 1]),
        ("GT:DP:AD", "0/1:20:0,0,0", [UNBALANCED] * 2),
        ("GT:LAA:LAD", "0/2:2:9,9", [HOM_REF, HET]),
        ("LGT:LAA:LAD", "0/1:2,1:9,9,0", [HOM_REF, HET]),
        ("LGT:LAA:LAD", "0/2:2,1:9,9,0", [UNBALANCED] * 2),
    ],
)
def test_one_call(open_text, keys, call, codes):
    source = open_text(header(1) + record(call, keys=keys, alt="G,T"))
    assert [allele.codes[0] for allele in read(source, filters=STRICT)] == codes


def test_depth_and_ft_agree_with_bcftools(tmp_path):
    text = random_vcf(12, 20, 40, diploid=True, formats=["GT:DP:FT"])
    source = open_data(tmp_path, text)
    failing = 'FMT/DP<10 | (FMT/FT!="PASS" & FMT/FT!=".")'
    masked = run("bcftools", "filter", "--exclude", failing, "--set-GTs", ".", source.files[0])
    expected = [allele.codes for allele in literal(masked, filters=CallFilters(keep_filtered=True))]
    found = np.array([allele.codes for allele in read(source, filters=CallFilters(min_depth=10))])
    assert {FAILED_FT, LOW_DEPTH} <= set(found.ravel())
    assert np.minimum(found, MISSING).tolist() == expected


@pytest.mark.parametrize(("keys", "call"), [("GT:DP", "0/0:-3"), ("GT:DP:AD", "0/1:30:12"), ("GT:AD", "0/1:20,-1")])
def test_bad_depths_matter_only_to_their_filters(open_text, keys, call):
    source = open_text(header(1) + record(call, keys=keys))
    assert len(read(source)) == 1
    with pytest.raises(InputError, match=r"chr1:100, sample s0.*AD or LAD must have one for each allele"):
        read(source, filters=STRICT)


def test_a_filter_is_refused_without_its_field(open_text):
    both = FilterOptions(min_depth=10, min_allele_balance=0.2)
    source = open_text(header(1) + record("0/1:20", keys="GT:DP"))
    refuse_unusable_filters([source], FilterOptions(min_depth=5))
    with pytest.raises(OptionError, match="--min-allele-balance needs FORMAT/AD or LAD"):
        refuse_unusable_filters([source], both)
    with pytest.raises(OptionError, match="--min-depth needs"):
        refuse_unusable_filters([open_text(header(1) + record("0/1"))], both)
    refuse_unusable_filters([open_text(header(1))], both)


def phases(source):
    """The phase of every call of every allele."""
    rows = []
    for span in source.spans(10):
        for calls in source.read(span, np.arange(len(source.samples)), quality=False, info=False, phase=True):
            dense = np.zeros((len(calls.offsets) - 1, calls.people), np.int64)
            dense[np.repeat(np.arange(len(dense)), np.diff(calls.offsets)), calls.person] = calls.phase
            rows.append(dense)
    return np.concatenate(rows)


def test_phase_is_the_literal_one(open_text):
    text = random_vcf(13, 30, 80, formats=["GT", "GT:PS", "GT:LAA:LGT:PS"])
    expected = [call[2] for _, calls in literal_alleles(text, None, NO_CALL_FILTERS) for call in calls]
    pairs = set(zip(phases(open_text(text)).ravel().tolist(), expected, strict=True))
    # Two haplotypes in each of four phase sets, and the calls that have no phase, each with a number of its own.
    assert len(pairs) == len(dict(pairs)) == len(set(expected)) == 9
    number_of = {phase: number for number, phase in pairs}
    assert number_of[None] == 0
    assert number_of[0, "17"] == -number_of[1, "17"] > 0


@pytest.mark.parametrize("key", ["PS", "PSL", "PID"])
def test_named_phase_sets(tmp_path, key):
    calls = ["1|0:9_A_G", "|1|0:9_A_G", "0|1:9_A_G", "1|0:9_A_T", "|1/0:9_A_G", "1|1:9_A_G"]
    ((first, same, opposite, other, *unphased),) = phases(
        open_data(tmp_path, header(6) + record(*calls, keys=f"GT:{key}"))
    )
    assert first == same == -opposite != other
    assert min(first, other) > 1
    assert unphased == [0, 0]

"""From sparse calls to variant sets, against a dense version that takes the rules one call at a time."""

from types import SimpleNamespace

import numpy as np
import pytest

from gpuamelia.model import codes
from gpuamelia.model.calls import Calls, Sites
from gpuamelia.model.membership import Membership
from gpuamelia.model.people import FEMALE, MALE, UNKNOWN_SEX
from gpuamelia.options import FilterOptions
from gpuamelia.sets.block import CallBlock
from gpuamelia.sets.collector import Collector, RequiredData
from gpuamelia.sets.filters import masks_of
from gpuamelia.sets.ploidy import AUTOSOME, MIXED, PAR, X, Y
from gpuamelia.sets.quality_matrix import QualityMatrix
from gpuamelia.sets.sample_index import SampleIndex
from tests.engine.device_array import DeviceArray

PEOPLE = 90
SPELLED = dict(zip(range(8), ["0/0", "0/1", "1/1", "./.", "0", "1", "0/.", "1/."], strict=True))


@pytest.mark.parametrize("place", [np.asarray, DeviceArray])
def test_each_sets_rows_of_quality_are_added_in_order(place):
    rng = np.random.default_rng(0)
    quality, totals = rng.random((30, 7)), rng.random((5, 7))
    sets = [rng.choice(30, size, replace=False) for size in (3, 0, 25, 1, 3)]
    expected = [sum(quality[rows], total) for rows, total in zip(sets, totals, strict=True)]
    offsets = np.cumsum([0, *map(len, sets)])
    found = QualityMatrix(place(quality)).add_rows(offsets, np.concatenate(sets), totals.copy())
    assert np.array_equal(found, expected)


def alleles_of(code, q, region, sex):
    """The call's alleles as a string, which is empty if it is missing."""
    call = SPELLED.get(code, "./.")
    if q < 0.9 or (region == X and sex == UNKNOWN_SEX) or (region == Y and sex != MALE):
        return ""
    if region in (X, Y) and sex == MALE:
        return "" if call in ("0/1", "./.") else call[0]
    return "" if "." in call else call.replace("/", "")


def null_of(rng, people):
    residual = rng.normal(size=len(people))
    outcome, variance = rng.integers(2, size=len(people)), rng.random(len(people))
    return SimpleNamespace(
        binary=True,
        people=people,
        outcome=outcome,
        residual=residual - residual.mean(),
        variance=variance,
        coefficients=1,
    )


def collect(collector, filters, code, quality, regions, sex, absent=None):
    size = len(code)
    rows, text = np.arange(size), ["A"] * size
    sites = Sites("1", rows, text, text, text, text, rows, np.full(size, 20.0), np.ones(size, bool), None, rows)
    # The first allele is in no set.
    members = Membership(rows, ["G"] * size, np.ones((1, size), bool), text, np.ones(size), None, rows).take(rows[1:])
    block = CallBlock(Calls.from_dense(sites, code, quality), rows[1:], regions[1:], sex, filters, absent)
    return collector.add(block, members, regions[1:])


@pytest.mark.parametrize("source", ["genotype", "genotype on a device", "some blocks", "site", "none"])
@pytest.mark.parametrize("seed", range(3))
def test_totals_carriers_and_gene_sums_follow_the_rules(source, seed):
    rng = np.random.default_rng(seed)
    sex = rng.choice([UNKNOWN_SEX, MALE, FEMALE], PEOPLE, p=[0.1, 0.5, 0.4])
    absent = (sex == FEMALE) & (rng.random(PEOPLE) < 0.2)
    has_trait = rng.random(PEOPLE) < 0.9
    included = {AUTOSOME: True, MIXED: True, X: sex != UNKNOWN_SEX, Y: sex == MALE}
    nulls = {region: null_of(rng, np.flatnonzero(has_trait & who)) for region, who in included.items()}
    filters = FilterOptions(quality=source if source in ("site", "none") else "genotype", min_quality=10, max_missing=1)
    samples = {region: SampleIndex(null, PEOPLE) for region, null in nulls.items()}
    collector = Collector(samples, masks_of(("all",), (0.6,)), filters, RequiredData(True, "uncertain", True), np.inf)

    expected = []
    for number, regions in enumerate([[X, AUTOSOME, X, PAR, Y, X], [Y, Y, PAR, Y], [X, AUTOSOME, AUTOSOME]]):
        shape = len(regions), PEOPLE
        usual = rng.choice([codes.HOM_REF, codes.HOM_ALT], (len(regions), 1))
        code = np.where(rng.random(shape) < 0.4, rng.integers(codes.CODE_COUNT, size=shape), usual).astype(np.uint8)
        by_call = source.startswith("genotype") or (source == "some blocks" and number != 1)
        quality = (
            rng.choice([0, 0.5, 0.93, 0.99, 1], shape, p=[0.05, 0.05, 0.3, 0.3, 0.3]) if by_call else np.ones(shape)
        )
        given = DeviceArray(quality.copy()) if "device" in source else quality.copy() if by_call else None
        qc = collect(collector, filters, code, given, np.array(regions), sex, absent if number == 1 else None)

        # Variants with equal copies stay in the order in which they were taken, which is by region.
        for row, region in sorted(list(enumerate(regions))[1:], key=lambda item: item[1] % PAR):
            calls = [alleles_of(*call, region, s) for *call, s in zip(code[row], quality[row], sex, strict=True)]
            calls = np.where(absent & (number == 1), "", calls)
            null = nulls[AUTOSOME if region == PAR else region]
            everyone = "".join(calls[null.people])
            minor = "0" if everyone.count("1") > everyone.count("0") else "1"
            ploidy, copies = np.char.str_len(calls), np.char.count(calls, minor)
            dose, q = copies * 2 // np.maximum(ploidy, 1), quality[row] * (ploidy > 0)
            by_group = {"called": ploidy > 0, "alleles": ploidy, "copies": copies, "carriers": copies > 0}
            by_group |= {"homozygotes": dose == 2, "quality_sum": q, "quality_squared_sum": q * q}
            variant = qc.variants[row - 1]
            for field, values in by_group.items():
                np.testing.assert_allclose(variant[field], np.bincount(null.outcome, values[null.people], 2))
            for field, values in {"missing": ploidy == 0, "quality": q}.items():
                assert variant[f"{field}_residual"] == pytest.approx(values[null.people] @ null.residual)
                assert variant[f"{field}_variance"] == pytest.approx(values[null.people] @ null.variance)
            assert variant["quality_squared_variance"] == pytest.approx(q[null.people] ** 2 @ null.variance)
            expected.append((copies * has_trait, dose, q, null.people))

    (batch,) = collector.batches()
    sets, people = batch.sets, nulls[MIXED].people
    assert (batch.ploidy_region, len(sets.variants)) == (MIXED, 10)
    all_quality = np.array([q for _, _, q, _ in expected])
    for k, (copies, dose, q, analysed) in enumerate(sorted(expected, key=lambda variant: variant[0].sum())):
        carriers = sets.carriers[sets.variant_of_carrier == k]
        person = people[carriers["person"]]
        assert person.tolist() == np.flatnonzero(copies).tolist()
        gene_quality = all_quality.sum(0) * (0.99 if source == "site" else 1)
        fields = {"copies": copies, "dose": dose, "quality": q}
        for field, values in (
            fields | {"gene_called": (all_quality > 0).sum(0), "gene_quality_sum": gene_quality}
        ).items():
            np.testing.assert_allclose(carriers[field], values[person])
        uncertain = sets.uncertain_calls[sets.uncertain_offsets[k] : sets.uncertain_offsets[k + 1]]
        person = people[uncertain["person"]]
        assert person.tolist() == analysed[q[analysed] < 1].tolist()
        assert uncertain["quality"].tolist() == q[person].tolist()
        assert uncertain["missing"].tolist() == (q[person] == 0).tolist()


@pytest.mark.parametrize(("copies", "called"), [([codes.HOM_ALT, codes.HOM_REF], 40), ([codes.HET, codes.HET], 32)])
def test_a_compound_heterozygote_is_lost_with_either_of_two_calls(copies, called):
    """A fifth of the 50 controls are missing at each variant, so 0.8 x 0.8 of them are called at both."""
    outcome = np.arange(100) // 50
    null = SimpleNamespace(binary=True, people=np.arange(100), outcome=outcome, residual=outcome - 0.5, coefficients=1)
    null.variance = np.full(100, 0.25)
    filters = FilterOptions(quality="none", max_missing=1, model="recessive")
    required = RequiredData(True, "none", True)
    collector = Collector({AUTOSOME: SampleIndex(null, 100)}, masks_of(("all",), (0.5,)), filters, required, np.inf)
    code = np.zeros((3, 100), np.uint8)
    code[1, :10] = code[2, 8:18] = codes.MISSING
    code[1:, 99] = copies
    collect(collector, filters, code, None, np.full(3, AUTOSOME), None)
    (variant,) = collector.batches()[0].sets.variants
    assert variant["called"].tolist() == variant["quality_sum"].tolist() == pytest.approx([called, 50])
    assert variant["missing_residual"] == pytest.approx(-0.5 * (50 - called))


def test_variants_keep_their_names_through_sorting_and_pooling():
    filters = FilterOptions(quality="none", pool=1)
    samples = {AUTOSOME: SampleIndex(null_of(np.random.default_rng(0), np.arange(PEOPLE)), PEOPLE)}
    collector = Collector(samples, masks_of(("all",), (0.5,)), filters, RequiredData(False, "none", True, True), np.inf)
    code = (np.arange(PEOPLE) < np.array([[0], [5], [1], [3], [1]])).astype(np.uint8)
    collect(collector, filters, code, None, np.full(5, AUTOSOME), None)
    (batch,) = collector.batches()
    assert [batch.variant_names[name] for name in batch.sets.variants["name"]] == ["pooled", "1:3:A:A", "1:1:A:A"]

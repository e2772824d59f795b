from contextlib import closing

import numpy as np
import pytest

from gpuamelia import InputError
from gpuamelia.options import FilterOptions, GenotypeOptions, StructureOptions
from gpuamelia.readers.genotypes import bgzf, open_sources
from gpuamelia.run.pool import WorkerPool
from gpuamelia.structure import sampling
from gpuamelia.structure.survey import Survey, survey
from tests.structure.studies import exome_frequencies, unrelated, with_missing, write_pfile, write_vcf

PEOPLE = 600


@pytest.fixture(scope="module")
def doses():
    rng = np.random.default_rng(1)
    return with_missing(rng, unrelated(rng, exome_frequencies(rng, 110), PEOPLE), rng.uniform(0, 0.05, PEOPLE))


def read(tmp_path, threads=1, quality="none", min_quality=1.0, **files):
    sources = open_sources(GenotypeOptions(**files), tmp_path / "scratch")
    filters = FilterOptions(quality=quality, min_quality=min_quality)
    return sampling.read_sample(
        sources, [np.arange(PEOPLE)] * len(sources), filters, wants_common=True, threads=threads
    )


def test_small_files_are_read_whole_in_any_format(tmp_path, doses):
    write_pfile(tmp_path / "a", doses, *doses.shape)
    write_vcf(tmp_path / "a.vcf", doses)
    is_common = np.arange(len(doses)) % 18 >= 8
    for sample in read(tmp_path, pfile=(tmp_path / "a",)), read(tmp_path, 2, vcf=(tmp_path / "a.vcf",)):
        assert sample.size == len(doses) and np.isnan(sample.quality).all()
        assert sample.call_rate == pytest.approx((doses >= 0).mean(axis=0))
        found = {row.tobytes() for row in sample.common.doses(slice(None)).T}
        assert found == {row.tobytes() for row in np.where(doses < 0, np.int8(3), doses)[is_common]}
        rare = [np.flatnonzero(row > 0).tolist() for row in doses if 0 < (row > 0).sum() <= 12]
        assert [part.tolist() for part in np.split(sample.rare.person, sample.rare.offsets[1:-1])] == rare


def test_calls_of_low_quality_are_missing(tmp_path, doses):
    write_vcf(tmp_path / "a.vcf", doses[:180], gq=[5] + [20] * (PEOPLE - 1))
    sample = read(tmp_path, vcf=(tmp_path / "a.vcf",), quality="genotype", min_quality=10)
    assert sample.call_rate[0] == 0 and 0 not in sample.rare.person and (sample.common.doses([0]) == 3).all()
    assert sample.quality[1:] == pytest.approx(0.99)


def test_a_large_file_is_sampled_all_along_whatever_the_threads(tmp_path, doses, monkeypatch):
    monkeypatch.setattr(sampling, "_CHEAP_RECORDS", 1000)
    monkeypatch.setattr(sampling, "_ENOUGH_COMMON", 450)
    monkeypatch.setattr(sampling, "FEWEST_COMMON", 10)
    write_vcf(tmp_path / "a.vcf", doses)
    (tmp_path / "a.vcf.gz").write_bytes(bgzf.compress_blocks((tmp_path / "a.vcf").read_bytes()) + bgzf.END_MARKER)
    one, three = (read(tmp_path, threads, vcf=(tmp_path / "a.vcf.gz",)) for threads in (1, 3))
    assert 750 < one.size < 950 and len(set(one.common.chromosome)) >= 13
    assert np.array_equal(one.common.low, three.common.low) and np.array_equal(one.call_rate, three.call_rate)


def test_sex_chromosomes_are_left_out_by_the_species(tmp_path, doses):
    write_pfile(tmp_path / "a", doses[:290], 290, PEOPLE, chromosomes=29)
    assert read(tmp_path, pfile=(tmp_path / "a",), autosomes=29).size == 290
    assert read(tmp_path, pfile=(tmp_path / "a",), autosomes=25).size == 250


def test_one_chromosome_is_not_checked_and_the_survey_is_stored_exactly(tmp_path, doses):
    write_pfile(tmp_path / "a", doses, *doses.shape, chromosomes=1)
    sources = open_sources(GenotypeOptions(pfile=(tmp_path / "a",)), tmp_path)
    found = survey(sources, [np.arange(PEOPLE)], FilterOptions(quality="none"), StructureOptions())
    assert found.kinship_threshold is None and "too few chromosomes" in found.component_obstacle
    np.testing.assert_equal(vars(Survey.from_bytes(found.to_bytes())), vars(found))


def test_workers_read_the_same_sample_and_no_fault_beyond_it(tmp_path, doses, monkeypatch):
    monkeypatch.setattr(sampling, "_CHEAP_RECORDS", 1000)
    monkeypatch.setattr(sampling, "_ENOUGH_COMMON", 200)
    monkeypatch.setattr(sampling, "FEWEST_COMMON", 10)
    monkeypatch.setattr(sampling, "_CALLS_A_JOB", 100_000)
    path = tmp_path / "a.vcf"
    write_vcf(path, doses)
    expected = read(tmp_path, vcf=(path,))
    sources = open_sources(GenotypeOptions(vcf=(path,)), tmp_path)
    windows, _ = sampling._plan_windows(sources, [True])
    arguments = sources, [np.arange(PEOPLE)], FilterOptions(quality="none", min_quality=1)

    def spoil(window):
        text = path.read_bytes()
        at = text.index(b"\t0/0\t", sum(window.span) // 2)
        path.write_bytes(text[:at] + b"\tx/x\t" + text[at + 5 :])

    with closing(WorkerPool(3)) as pool:
        spoil(windows[-1])
        found = sampling.read_sample(*arguments, wants_common=True, threads=30, in_workers=pool.map)
        assert np.array_equal(found.common.low, expected.common.low)
        assert np.array_equal(found.call_rate, expected.call_rate)
        spoil(windows[1])
        with pytest.raises(InputError, match="x/x"):
            sampling.read_sample(*arguments, wants_common=True, threads=30, in_workers=pool.map)

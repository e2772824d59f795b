import os
import random
from itertools import pairwise

import pytest

from gpuamelia.contigs import Interval, canonical
from tests.readers.genotypes.support import as_bcf, bgzf, header, open_data, record, run

CONTIGS = {"chr10": 3000, "chrX": 1500, "chr2": 1, "chr1": 3000}
SITES = [(chrom, 1 + n // 3 * 50) for chrom, count in CONTIGS.items() for n in range(count)]


def study(sites=SITES):
    return header(1) + "".join(record("0/1", chrom=chrom, pos=pos, info="CSQ=" + "x" * 900) for chrom, pos in sites)


def sites_in(source, spans):
    assert all(a.stop <= b.start for a, b in pairwise(spans))
    blocks = (calls.sites for span in spans for calls in source.read(span, [0], quality=False, info=False))
    return [(sites.chrom, pos) for sites in blocks for pos in sites.pos.tolist()]


def within(sites, intervals):
    return [(c, p) for c, p in sites if any(canonical(c) == i.contig and i.start <= p <= i.end for i in intervals)]


def random_intervals(rng, count):
    starts = [rng.randrange(1000) * 50 + 1 for _ in range(count)]
    return [Interval(rng.choice(["1", "10", "X", "7"]), start, start + rng.choice([0, 300])) for start in starts]


@pytest.mark.parametrize("kind", ["tbi", "csi", "bcf"])
def test_an_index_skips_and_loses_nothing(tmp_path, kind):
    source = open_data(tmp_path, bgzf(as_bcf(tmp_path, study()) if kind == "bcf" else study().encode(), 9000))
    run("bcftools", "index", "--tbi" if kind == "tbi" else "--csi", source.files[0])
    os.utime(next(tmp_path.glob("calls.*")), (0, 0))  # as after copying the index first
    rng = random.Random(1)
    edges = [Interval("2"), Interval("X", 1, 1), Interval("10", 49_951), Interval("1", 49_951), Interval("Y")]
    for intervals in [*([edge] for edge in edges), *(random_intervals(rng, n) for n in (0, 1, 1, 2, 5, 40))]:
        found = sites_in(source, source.spans(100, intervals))
        assert within(found, intervals) == within(SITES, intervals)
        assert len(found) < 1000 * len(intervals) + 1


@pytest.mark.parametrize("index", ["none", "stale", "garbage"])
def test_without_a_fitting_index_everything_is_read(tmp_path, index):
    if index == "stale":
        run("bcftools", "index", "--tbi", open_data(tmp_path, bgzf(study().encode())).files[0])
    if index == "garbage":
        (tmp_path / "calls.tbi").write_bytes(bgzf(b"TBI\1" + b"\xff" * 99))
    unsorted = [*SITES, ("chr10", 77)]
    source = open_data(tmp_path, bgzf(study(unsorted).encode()))
    os.utime(source.files[0], (0, 0))
    assert sites_in(source, source.spans(1000, [Interval("10", 70, 80)])) == unsorted


@pytest.mark.parametrize("pack", [bytes, bgzf])
def test_probe_needs_no_index(tmp_path, pack):
    source = open_data(tmp_path, pack(study().encode()))
    for interval in Interval("X", 5000, 9000), Interval("2"), Interval("1", 49_951), Interval("10", 1, 1):
        found = sites_in(source, source.probe(interval))
        assert within(found, [interval]) == within(SITES, [interval])
        assert len(found) < 1500
    assert source.probe(Interval("Y")) == []

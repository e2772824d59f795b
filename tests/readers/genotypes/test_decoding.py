import gzip
import math
import os
import pickle
import random
import subprocess
import sys
import threading
from itertools import pairwise

import cyvcf2
import numpy as np
import pytest

from gpuamelia.model.calls import Span
from gpuamelia.model.codes import HAPLOID_ALT, HET, HOM_ALT, HOM_REF, MISSING
from gpuamelia.readers.genotypes import blocks
from tests.readers.genotypes.support import (
    FORMATS,
    as_bcf,
    assert_same,
    bgzf,
    header,
    literal,
    literal_code,
    open_data,
    open_path,
    random_vcf,
    read,
    record,
)

PACKINGS = {
    "plain": lambda data: data,
    "bgzf": bgzf,
    "tiny blocks": lambda data: bgzf(data, 97),
    "joined bgzf": lambda data: bgzf(data[:3000], 1000) + bgzf(b"") + bgzf(data[3000:], 1000),
    "gzip": lambda data: gzip.compress(data[:2000], 1) + gzip.compress(data[2000:], 1),
}


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("binary", [False, True], ids=["vcf", "bcf"])
@pytest.mark.parametrize(("seed", "samples"), [(1, 1), (2, 3), (3, 70)])
def test_any_partition_gives_the_literal_calls(tmp_path, monkeypatch, packing, binary, seed, samples):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 7)
    text, rng = random_vcf(seed, samples, 60, decimals=seed == 2), random.Random(seed)
    source = open_data(tmp_path, PACKINGS[packing](as_bcf(tmp_path, text) if binary else text.encode()))
    source = pickle.loads(pickle.dumps(source))
    assert source.samples == tuple(f"s{n}" for n in range(samples))
    assert_same(read(source, source.spans(9)), literal(text))
    stop = source.spans(9)[-1].stop
    cuts = [0, *sorted(rng.choices(range(stop), k=25)), stop + 5]
    columns = rng.sample(range(samples), (samples + 1) // 2)
    assert_same(read(source, [Span(*ends) for ends in pairwise(cuts)], columns), literal(text, columns))


@pytest.mark.parametrize("pack", [bytes, lambda data: bgzf(data, 30)])
def test_every_address_owns_its_own_records(tmp_path, pack):
    text = header(2) + "".join(record("0/1", "1/1", pos=pos) for pos in range(1, 9))
    for data in text.encode(), as_bcf(tmp_path, text):
        source = open_data(tmp_path, pack(data))
        ((start, stop),) = source.spans(1000)
        assert_same(read(source, [Span(at, at + 1) for at in range(start, stop)]), literal(text))


def test_calls_equal_htslib(tmp_path):
    text = random_vcf(4, 20, 100, formats=FORMATS)
    source = open_data(tmp_path, text)
    found = iter(read(source))
    for variant in cyvcf2.VCF(str(source.files[0])):
        genotypes = ["/".join("." if a < 0 else str(a) for a in call[:-1]) for call in variant.genotypes]
        for number, alt in enumerate(variant.ALT, 1):
            if alt not in ("*", "<*>", "<NON_REF>"):
                allele = next(found)
                assert (allele.pos, allele.alt) == (variant.POS, alt)
                assert allele.codes == [literal_code(genotype, number) for genotype in genotypes]
                if "GQ" in variant.FORMAT:
                    gq = variant.format("GQ")[:, 0]
                    scored = (gq >= 0) & (np.array(allele.codes) != MISSING)
                    assert np.array(allele.quality)[scored] == pytest.approx(1 - 10 ** (gq[scored] / -10), abs=1e-15)
    assert next(found, None) is None


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\n\n"),
        lambda text: "\n" + text + "\r\n \n\t\n ",
        lambda text: text.replace("\n", "\t\n"),
        lambda text: text.removesuffix("\n"),
    ],
    ids=["crlf", "bom", "blank lines", "blank ends", "trailing tabs", "no final newline"],
)
@pytest.mark.parametrize("packing", ["plain", "tiny blocks"])
def test_ways_of_saving(tmp_path, edit, packing):
    text = random_vcf(5, 3, 40) + record("0/1", "0/0", "1/1", pos=999)
    source = open_data(tmp_path, PACKINGS[packing](edit(text).encode()))
    assert source.samples == ("s0", "s1", "s2")
    assert source.header == tuple(line for line in text.split("\n") if line.startswith("##"))
    assert_same(read(source, source.spans(5)), literal(text))


@pytest.mark.parametrize(
    ("keys", "call", "code", "phred"),
    [
        ("GT:GQ", "0/1:12.5", HET, 12.5),
        ("GT:GQ", "0/1:105", HET, 105),
        ("GT:GQ", "0/0:0", HOM_REF, 0),
        ("GT:GQ", "0/1:1E+1", HET, 10),
        ("GT:GQ", "0/1:" + "9" * 400, HET, math.inf),
        ("GT:GQ:PL", "0/1:.:17,0,40", HET, 17),
        ("GT:GQ:PL", "0/1:NaN:17,.,5", HET, 12),
        ("GT:GQ:PL", "0/1::0,3,9", HET, 3),
        ("GT:GL", "1/1:-inf,-1.5,-0.25", HOM_ALT, 12.5),
        ("GT:PL", "1:31,0", HAPLOID_ALT, 31),
        ("GT:PL", "0/1:0,.,.", HET, math.inf),
        ("GT:DP:GQ", "0/1:7", HET, math.inf),
        ("GT:DP:GQ:PL", "0/1:what:20:ever", HET, 20),
        ("GT:GQ", "./.:unused", MISSING, 0),
        ("GQ:GT", "20:1|1", HOM_ALT, 20),
        ("GT", "|0|1", HET, math.inf),
        ("GT:GQ", "/1:7", HAPLOID_ALT, 7),
        ("GT:GL", "1/1:-Infinity,-.5,-0.", HOM_ALT, 5),
        ("GT:GQ", "0/1:+1.00000000000000000000001e1", HET, 10),
        ("GT:LAA:LPL", "0/1:1:3,0,300", HET, 3),
        ("GT:LAA:LAD:LPL", "0/0::30:0", HOM_REF, math.inf),
        ("GT:LAA:PL:LPL", "0/1:1:.:9,0,300", HET, 9),
        ("LGT:LA:LPL", "1/1:0,1:90,4,0", HOM_ALT, 4),
        ("GT:FT:GQ", "0/1::8", HET, 8),
        ("GT:FT", "./.:low", MISSING, 0),
        ("DP", "12", MISSING, 0),
    ],
)
def test_one_call(tmp_path, keys, call, code, phred):
    text = header(2) + record("0/1", "0/1", pos=1) + record(call, call, keys=keys)
    allele = read(open_data(tmp_path, text))[1]
    assert allele.codes == [code] * 2
    assert allele.quality == pytest.approx([1 - 10 ** (phred / -10)] * 2, abs=1e-15)


def test_what_is_not_used_is_not_judged(tmp_path):
    source = open_data(tmp_path, header(2) + record("0/1:bad", "0/1/7:3", keys="GT:GQ", qual="high"))
    (allele,) = read(source, columns=[0], quality=False)
    assert (allele.codes, allele.qual) == ([HET], blocks.UNREADABLE_QUAL)


def test_bcf_scores_stored_as_text(tmp_path):
    text = header(3, "String") + record("0/1:7", "0/1:12.5", "0/1:.", keys="GT:GQ")
    assert_same(read(open_data(tmp_path, as_bcf(tmp_path, text))), literal(text))


def test_quality_is_judged_from_the_records(tmp_path):
    plain = "".join(record("0/1", pos=pos, qual=".") for pos in range(1, 2000))
    source = open_data(tmp_path, header(1) + plain)
    assert (source.has_call_quality, source.has_site_quality) == (False, False)
    scored = "".join(record("0/1:0,3,9", pos=pos, keys="GT:PL") for pos in range(2000, 2300))
    source = open_data(tmp_path, header(1) + plain + scored)
    assert (source.has_call_quality, source.has_site_quality) == (True, True)


def test_header_alone(tmp_path):
    for data in header(2).encode(), header(2).strip().encode(), as_bcf(tmp_path, header(2)):
        for pack in bytes, bgzf:
            assert read(open_data(tmp_path, pack(data))) == []


def test_lines_of_many_megabytes(tmp_path):
    samples = 200_000
    calls = ["0/0:30,0:20"] * samples
    calls[-1] = "1/2:0,30:10"
    text = header(samples) + "".join(
        record(*calls, pos=n, alt="G,T", keys="GT:AD:GQ", info="x" * 5 * 10**6) for n in (1, 2)
    )
    source = open_data(tmp_path, bgzf(text.encode()))
    found = read(source, source.spans(1), [samples - 1, 0])
    assert [(a.pos, a.codes, len(a.info)) for a in found] == [(n, [HET, HOM_REF], 5 * 10**6) for n in (1, 1, 2, 2)]
    assert found[3].quality == pytest.approx([0.9, 0.99])


def test_addresses_find_their_records_again(tmp_path):
    source = open_data(tmp_path, bgzf(random_vcf(6, 5, 60).encode(), 500))
    for calls in source.read(Span(0, 10**9), np.arange(5), quality=False, info=False):
        for address, pos in zip(calls.sites.address.tolist(), calls.sites.pos, strict=True):
            assert pos in [allele.pos for allele in read(source, [Span(address, address + 1)])]


@pytest.mark.parametrize("packing", ["plain", "bgzf", "gzip"])
@pytest.mark.parametrize("binary", [False, True], ids=["vcf", "bcf"])
def test_named_pipe(tmp_path, packing, binary):
    text, pipe = random_vcf(7, 3, 30), tmp_path / "pipe"
    data = PACKINGS[packing](as_bcf(tmp_path, text) if binary else text.encode())
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[data], daemon=True).start()
    source = open_path(pipe, tmp_path / "scratch")
    assert (source.name, source.files[0].parent) == (str(pipe), tmp_path / "scratch")
    assert_same(read(source), literal(text))


def test_standard_input_and_a_light_import(tmp_path):
    program = """import sys, pathlib
from gpuamelia.options import GenotypeOptions
from gpuamelia.readers.genotypes import open_sources
(source,) = open_sources(GenotypeOptions(vcf=(pathlib.Path("-"),)), pathlib.Path(sys.argv[1]))
print(source.name, *source.samples, *{"pandas", "pgenlib", "cyvcf2"} & set(sys.modules))"""
    text = header(2) + record("0/1", "0/0")
    done = subprocess.run([sys.executable, "-c", program, tmp_path], input=text, capture_output=True, text=True)
    assert done.stdout == "- s0 s1\n"

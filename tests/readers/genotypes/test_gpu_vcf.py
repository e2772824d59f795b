"""Reading on a GPU. Without one, the kernels' own source runs on the host, and libdeflate stands in for nvCOMP."""

import ctypes
import logging
import random
import sys
from contextlib import nullcontext
from itertools import pairwise
from types import SimpleNamespace

import deflate
import numpy as np
import pytest

from gpuamelia.errors import InputError
from gpuamelia.model.calls import CallFilters, Span
from gpuamelia.readers.genotypes import gpu_text, gpu_vcf, nvcomp, on_device
from tests.engine.device_array import DeviceArray
from tests.engine.host_gpu import compile_with_nvrtc, host_gpu
from tests.readers.genotypes.support import (
    as_bcf,
    assert_same,
    bgzf,
    bgzf_blocks,
    header,
    literal,
    open_data,
    random_vcf,
    read,
    record,
)
from tests.readers.genotypes.test_faults import mutate

SAMPLES = 70


def stand_in_for_nvcomp():
    """C functions with nvCOMP's signatures, which work on the host's memory."""

    def array(address, count, kind=ctypes.c_uint64):
        return (kind * count).from_address(address)

    def scratch_size(count, largest, options, size, total, stream):
        size[0] = 8
        return 0

    def inflate(inputs, input_sizes, room, sizes, count, scratch, scratch_size, outputs, options, statuses, stream):
        for block in range(count):
            start, size, most, output = (array(at, count)[block] for at in (inputs, input_sizes, room, outputs))
            if start % 4:
                return 1
            try:
                data = bytes(deflate.deflate_decompress(ctypes.string_at(start, size), most))
            except deflate.DeflateError:
                array(statuses, count, ctypes.c_int32)[block] = 12
            else:
                ctypes.memmove(output, data, len(data))
                array(sizes, count)[block] = len(data)
        return 0

    def tune(sizes, count, tuning, largest, stream):
        tuning[0].bytes_per_read = 16
        return 0

    def checksum(inputs, sizes, count, results, options, segment, statuses, stream):
        for block in range(count):
            data = ctypes.string_at(array(inputs, count)[block], array(sizes, count)[block])
            array(results, count, ctypes.c_uint32)[block] = deflate.crc32(data)
        return int(options.tuning.bytes_per_read != 16 or options.definition.polynomial != 0x04C11DB7)

    functions = zip(nvcomp.PARAMETERS.items(), (scratch_size, inflate, tune, checksum), strict=True)
    return SimpleNamespace(
        **{name: ctypes.CFUNCTYPE(ctypes.c_int, *types, ctypes.c_void_p)(body) for (name, types), body in functions}
    )


@pytest.fixture
def open_on_gpu(gpu, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "gpuamelia")
    library = stand_in_for_nvcomp() if gpu.xp.ndarray is DeviceArray else nvcomp.load_library()
    monkeypatch.setattr(gpu_vcf, "_nvcomp_library", lambda: library)
    monkeypatch.setattr(gpu_vcf, "SMALLEST_SPAN_BYTES", 1)
    return lambda data: on_device(open_data(tmp_path, data), gpu)


@pytest.fixture
def host_rows(monkeypatch):
    """The number of rows that the host's parser read for each piece."""
    counts, scan = [], gpu_vcf._scan_on_host
    monkeypatch.setattr(gpu_vcf, "_scan_on_host", lambda *given: counts.append(given[1]) or scan(*given))
    return counts


def usual_lines(seed, records, samples=SAMPLES):
    rng = random.Random(seed)
    lines = []
    for number in range(records):
        keys = rng.choice(["GT", "GT:GQ", "GT:GQX:DP:GQ:PL", "GT:DP"]).split(":")
        calls = []
        for _ in range(samples):
            values = {"GQ": str(rng.choice([0, 7, 42, 99, 130, 999])), "GQX": "x" * rng.randrange(40), "DP": "."}
            values |= {"GT": rng.choice(["0/0"] * 5 + ["0/1", "1|0", "1/1", ".|."]), "PL": "0,3,9"}
            calls.append(rng.choice([":".join(values[key] for key in keys)] * 20 + [".", "./."]))
        lines.append(record(*calls, pos=number + 1, keys=":".join(keys), info="CSQ=" + "y" * rng.randrange(1, 40)))
    return lines


def mixed_vcf(seed):
    lines = usual_lines(seed, 30) + random_vcf(seed, SAMPLES, 30).removeprefix(header(SAMPLES)).splitlines(True)
    random.Random(seed).shuffle(lines)
    return header(SAMPLES) + "".join(lines)


@pytest.mark.parametrize("edit", [str, lambda text: text.replace("\n", "\r\n"), lambda text: text.removesuffix("\n")])
def test_the_kernel_takes_the_usual_records(open_on_gpu, host_rows, caplog, edit):
    text = header(SAMPLES) + "".join(usual_lines(1, 40)) + record(*["0/1"] * SAMPLES)
    assert_same(read(open_on_gpu(bgzf(edit(text).encode(), 3000))), literal(text))
    assert host_rows == [gpu_vcf.CHECKED_RECORDS]
    assert not caplog.records


@pytest.mark.parametrize("block_bytes", [300, 60_000])
def test_any_partition_gives_the_literal_calls_at_the_hosts_addresses(open_on_gpu, tmp_path, caplog, block_bytes):
    text, rng = mixed_vcf(2), random.Random(block_bytes)
    data = bgzf(text.encode()[:9000], block_bytes) + bgzf(text.encode()[9000:], block_bytes)
    source = open_on_gpu(data)
    cuts = [0, *sorted(rng.choices(range(len(data)), k=12)), len(data) + 5]
    columns = [69, 3, 3, *range(10, 60)]
    assert_same(read(source, [Span(*ends) for ends in pairwise(cuts)], columns), literal(text, columns))

    def addresses(source):
        blocks = source.read(Span(0, len(data)), [0], quality=False, info=False)
        return np.concatenate([calls.sites.address for calls in blocks]).tolist()

    assert addresses(source) == addresses(open_data(tmp_path, data))
    assert not caplog.records


@pytest.mark.parametrize("filters", [CallFilters(keep_filtered=True), CallFilters(min_depth=10)])
def test_filters_and_small_pieces(open_on_gpu, monkeypatch, caplog, filters):
    monkeypatch.setattr(gpu_vcf, "PIECE_BYTES", 20_000)
    text = mixed_vcf(3)
    assert_same(read(open_on_gpu(bgzf(text.encode(), 2000)), filters=filters), literal(text, filters=filters))
    assert not caplog.records


def outcome(source):
    try:
        return repr(read(source))
    except InputError as error:
        return str(error)


def test_fuzzed_text_gives_the_hosts_calls_or_message(open_on_gpu, tmp_path, monkeypatch, caplog):
    # With no record checked, every slip of the kernel's would show.
    monkeypatch.setattr(gpu_vcf, "CHECKED_RECORDS", 0)
    outcomes = []
    for seed in range(150):
        text = header(9) + "".join(usual_lines(seed, 3, samples=9)) + record(*["1"] * 9)
        data = bgzf(mutate(random.Random(seed), text.encode(), len(header(9)), b"\t\r\n #:/|.,0129x", True), 500)
        try:
            expected = outcome(open_data(tmp_path, data))
        except InputError:
            continue
        assert outcome(open_on_gpu(data)) == expected
        outcomes.append(expected.startswith("["))
    assert 20 < sum(outcomes) < len(outcomes) - 20
    assert not [entry for entry in caplog.records if entry.levelno >= logging.WARNING]


# Not on a real card, where nvCOMP may do anything with a corrupt block, and so spoil the later tests.
@pytest.mark.parametrize("gpu", ["kernel on the host"], indirect=True)
@pytest.mark.parametrize("place", [0, 16, 40, -8, -4, -1])
def test_a_corrupt_block_gets_the_hosts_message(open_on_gpu, tmp_path, caplog, place):
    data = bgzf_blocks((header(SAMPLES) + "".join(usual_lines(4, 20))).encode(), 2000)
    source = open_on_gpu(b"".join(data))
    host = open_data(tmp_path, b"".join(data))
    data[3] = bytearray(data[3])
    data[3][place] ^= 0x10
    source.files[0].write_bytes(b"".join(data))
    assert outcome(source) == outcome(host)
    assert "is damaged after chr1:" in outcome(source)
    assert not caplog.records


@pytest.mark.parametrize("spoiled", ["code", "phred"])
def test_the_host_takes_over_from_a_kernel_that_is_wrong(open_on_gpu, monkeypatch, caplog, spoiled):
    decode = gpu_vcf._decode_usual_calls

    def wrong(*arguments):
        decoded = decode(*arguments)
        (decoded.calls.code if spoiled == "code" else decoded.phreds)[:] = 1
        return decoded

    monkeypatch.setattr(gpu_vcf, "_decode_usual_calls", wrong)
    text = header(SAMPLES) + "".join(usual_lines(5, 20))
    source = open_on_gpu(bgzf(text.encode(), 2000))
    assert_same(read(source, source.spans(5)), literal(text))
    (message,) = caplog.messages
    assert "The CPU read bytes" in message
    assert "chr1:1 was read differently" in message


@pytest.mark.parametrize("gpu", ["kernel on the host"], indirect=True)
def test_the_host_reads_on_from_a_card_on_which_every_call_has_begun_to_fail(open_on_gpu, gpu, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("cudaErrorIllegalAddress")

    def fault(*_):
        gpu.xp.cuda.runtime.memGetInfo = fail
        monkeypatch.setattr(gpu.xp.cuda.Device, "__exit__", fail)
        fail()

    gpu.xp.cuda.Device = type("Device", (nullcontext,), {})
    monkeypatch.setattr(nvcomp, "inflate", fault)
    text = header(SAMPLES) + "".join(usual_lines(5, 20))
    source = open_on_gpu(bgzf(text.encode(), 2000))
    assert len(source.spans(5)) > 1
    with gpu.current():
        assert_same(read(source, source.spans(5)), literal(text))
    (message,) = caplog.messages
    assert "cudaErrorIllegalAddress" in message


def test_a_short_stretch_is_left_to_the_host(open_on_gpu, host_rows, monkeypatch):
    text = header(SAMPLES) + "".join(usual_lines(1, 10))
    data = bgzf(text.encode(), 3000)
    monkeypatch.setattr(gpu_vcf, "SMALLEST_SPAN_BYTES", len(data) + 1)
    assert_same(read(open_on_gpu(data), [Span(0, 2 * len(data))]), literal(text))
    assert not host_rows


def test_other_files_are_left_to_the_host(open_on_gpu, tmp_path):
    text = header(1) + record("0/1")
    for data in text.encode(), bgzf(as_bcf(tmp_path, text)):
        assert not isinstance(open_on_gpu(data), gpu_vcf.GpuVcfSource)


def test_without_nvcomp_the_log_says_so(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "nvidia", None)
    monkeypatch.setattr(gpu_vcf, "_nvcomp_library", gpu_vcf._nvcomp_library.__wrapped__)
    source = open_data(tmp_path, bgzf((header(1) + record("0/1")).encode()))
    assert on_device(source, object()) is source
    assert "nvCOMP isn't installed" in caplog.text


def test_nvrtc_compiles_the_kernels():
    compile_with_nvrtc(gpu_text.vcf_kernel(host_gpu(), "read_usual_calls"))

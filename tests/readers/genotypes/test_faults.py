import gzip
import random
from contextlib import suppress

import pytest

from gpuamelia.errors import InputError
from gpuamelia.model.calls import NO_CALL_FILTERS, CallFilters
from gpuamelia.model.codes import CODE_COUNT
from tests.readers.genotypes.support import (
    as_bcf,
    assert_same,
    bgzf,
    bgzf_blocks,
    header,
    literal,
    open_data,
    open_path,
    random_vcf,
    read,
    record,
)

GOOD = header(2) + record("0/1", "0/0", pos=50)
STRICT = CallFilters(min_depth=10, min_allele_balance=0.2)
LINE = GOOD.count("\n") + 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (record("0/1"), "fewer columns"),
        (record("0/1", ""), "fewer columns"),
        ("chr1\t100\t.\tA\n", "fewer columns"),
        (record("0/1", "0/0").replace("\t", " "), "fewer columns"),
        (record("0/1", "0/0", "0/0"), "more columns"),
        (record(*["0"] * 500), "more columns"),
        (record("0/1", "0/2"), "sample s1.*ALT doesn't have"),
        (record("0/1", "0/0", alt="."), "sample s0.*ALT doesn't have"),
        (record("0/1", "0/" + "9" * 30), "ALT doesn't have"),
        (record("0/1/1", "0/0"), "more than two alleles"),
        (record("A/G", "0/0"), "'A/G'.*can't be read"),
        (record("", "0/0"), "can't be read"),
        (record("0/1:high", "0/0:3", keys="GT:GQ"), "valid score"),
        (record("0/1:-3", "0/0:3", keys="GT:GQ"), "valid score"),
        (record("0/1:12,5", "0/0:3", keys="GT:GQ"), "valid score"),
        (record("0.1", "1.9", keys="DS"), "dosages but no GT"),
        (record("0/0:.", "0/2:1", keys="LGT:LAA"), "sample s1.*LAA doesn't list"),
        (record("0/0:.", "0/1:2", keys="LGT:LAA"), "sample s1.*ALT doesn't have"),
    ],
)
@pytest.mark.parametrize("pack", [bytes, lambda data: bgzf(data, 40)])
def test_bad_record(tmp_path, line, message, pack):
    with pytest.raises(InputError, match=f"calls, line {LINE}, chr1:100.*{message}"):
        read(open_data(tmp_path, pack((GOOD + line + record("0/0", "0/0", pos=200)).encode())))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (record("0/1", "0/2"), "sample s1.*ALT doesn't have"),
        (record("0/1", "0/1/1"), "sample s1.*more than two alleles"),
        (record("0/1:-3", "0/0:3", keys="GT:GQ"), "valid score"),
        (record("0.1", "1.9", keys="DS"), "dosages but no GT"),
        (record("0/0:.", "0/2:1", keys="LGT:LAA"), "sample s1.*LAA doesn't list"),
        (record("0/0:.", "0/1:2", keys="LGT:LAA"), "sample s1.*ALT doesn't have"),
        (record("0/0", "0/0", alt="<*>", info="END=300"), "block of reference calls"),
        (record("0/0:14", "0/1:.", alt="G,<*>", keys="GT:LEN"), "block of reference calls"),
    ],
)
def test_bad_bcf_record(tmp_path, line, message):
    with pytest.raises(InputError, match=f"chr1:100.*{message}"):
        read(open_data(tmp_path, as_bcf(tmp_path, GOOD + line)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("IID\tstatus\n", "no valid #CHROM line"),
        (GOOD.encode("utf-16"), "UTF-8"),
        (GOOD.replace("s1", "s0"), "'s0' twice"),
        (header(0).replace("\tFORMAT\t", "") + "chr1\t1\t.\tA\tG\t.\t.\t.\n", "sites only"),
        (header(1) + record("0.3", keys="DS"), "dosages but no GT"),
        (header(1) + record("3", keys="DP"), "has no GT"),
        (header(1) + record("0/0", alt="<NON_REF>", info="END=300"), "is a gVCF"),
        (header(1) + record("0/0:14", alt="<*>", keys="GT:LEN"), "is a gVCF"),
        (GOOD.replace("\n", "\r"), "carriage returns alone"),
        (GOOD + GOOD, f"line {LINE}: a header line"),
        (GOOD + record("0/1", "0/0", pos="1e3"), "chr1:1e3: this isn't a position"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isprintable() else "file",
)
def test_bad_file(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(open_data(tmp_path, text))


def test_no_file(tmp_path):
    for path in tmp_path / "absent.vcf", tmp_path:
        with pytest.raises(InputError, match=f"{path.name} can't be read"):
            open_path(path, tmp_path)


@pytest.mark.parametrize(
    ("keys", "call"), [("GT", "0/1"), ("GT:DP:GQ", "0/1:20:35"), ("GT:PL", "0/1:30,0,25"), ("GT:FT", "0/1:PASS")]
)
def test_text_cut_anywhere_in_a_line(tmp_path, keys, call):
    line = record(call, call, keys=keys)
    for length in range(1, len(line) - 1):
        with pytest.raises(InputError, match="cut short"):
            open_data(tmp_path, GOOD + line[:length])


def test_bcf_cut_anywhere_in_a_record(tmp_path):
    whole = as_bcf(tmp_path, GOOD + record("0/1:3", "0/0:9", keys="GT:GQ"))
    for length in range(len(as_bcf(tmp_path, GOOD)) + 1, len(whole)):
        with pytest.raises(InputError, match="cut short after chr1:50"):
            open_data(tmp_path, whole[:length])


@pytest.mark.parametrize("binary", [False, True], ids=["vcf", "bcf"])
def test_damaged_compression(tmp_path, binary):
    text = header(2) + "".join(record("0/1", "0/0", pos=pos) for pos in range(1, 400))
    data = as_bcf(tmp_path, text) if binary else text.encode()
    blocks = bgzf_blocks(data, 2000)
    for cut in b"".join(blocks[:-1]), b"".join(blocks[:3]), b"".join(blocks[:4])[:-20]:
        with pytest.raises(InputError, match=r"cut short after chr1:\d+, at byte"):
            open_data(tmp_path, cut)
    for place in 0, 12, 16, 40, -8, -4, -1:
        spoiled = bytearray(blocks[3])
        spoiled[place] ^= 0x10
        with pytest.raises(InputError, match=r"damaged after chr1:\d+, near byte"):
            read(open_data(tmp_path, b"".join([*blocks[:3], spoiled, *blocks[4:]])))
    zipped = gzip.compress(data)
    with pytest.raises(InputError, match="cut short near byte"):
        open_data(tmp_path, zipped[:-30])
    with pytest.raises(InputError, match="damaged near byte"):
        open_data(tmp_path, zipped[:-8] + bytes(4) + zipped[-4:])


def test_file_changed_after_opening(tmp_path):
    source = open_data(tmp_path, GOOD)
    source.files[0].write_text(header(2))
    with pytest.raises(InputError, match="changed while"):
        read(source)


def test_bytes_that_look_like_blocks_lose_nothing(tmp_path):
    decoy = bgzf_blocks(b"")[0] * 40
    lines = [record("0/1", pos=pos, info="@").encode().replace(b"@", decoy) for pos in range(1, 200)]
    with suppress(InputError):
        source = open_data(tmp_path, bgzf(header(1).encode() + b"".join(lines), 50_000, level=0))
        assert [allele.pos for allele in read(source, source.spans(3))] == list(range(1, 200))


def mutate(rng, data, start, alphabet, resize):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(start, len(data))
        data[at : at + (rng.choice([0, 1, 1, 5]) if resize else 1)] = rng.choices(
            alphabet, k=rng.randint(1 - resize, 1)
        )
    return bytes(data)


def fuzz_text(folder, seed):
    """True if the mutant was read, in which case the literal reader has agreed."""
    rng = random.Random(seed)
    samples = rng.choice([1, 3, 20])
    data = mutate(rng, random_vcf(seed, samples, 5).encode(), len(header(samples)), b"\t\n:/|.,0129x", True)
    filters = rng.choice([NO_CALL_FILTERS, STRICT])
    try:
        source = open_data(folder, bgzf(data, 200) if seed % 2 else data)
        found = read(source, source.spans(2), filters=filters, phase=seed % 3 == 0)
    except InputError:
        return False
    with suppress(ValueError):  # the literal reader knows no stray QUAL, or number that is only a point
        assert_same(found, literal(data.decode(), filters=filters))
    return True


def fuzz_bcf(folder, data, records, seed):
    """True if the mutant was read, in which case it has its records, however it is divided."""
    rng = random.Random(seed)
    data = mutate(rng, data, data.index(b"\n\0") + 2, [0, 1, 2, 0x11, 0x17, 0x7F, 0x80, 0x81, 0xF1, 0xF7, 0xFF], False)
    try:
        source = open_data(folder, data)
        found = read(source, source.spans(1), filters=STRICT, phase=True)
    except InputError:
        return False
    assert len(list(source.headers_from(0))) == records
    assert repr(found) == repr(read(source, filters=STRICT))
    assert all(0 <= code < CODE_COUNT for allele in found for code in allele.codes)
    return True


def test_fuzzed_text(tmp_path):
    assert 30 < sum(fuzz_text(tmp_path, seed) for seed in range(300)) < 270


def test_fuzzed_bcf(tmp_path):
    data = as_bcf(tmp_path, random_vcf(1, 3, 16))
    assert 15 < sum(fuzz_bcf(tmp_path, data, 16, seed) for seed in range(150)) < 135

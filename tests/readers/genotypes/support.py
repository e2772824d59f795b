"""Writers of awkward files, and a literal VCF reader that shares no code with the real one."""

import gzip
import math
import random
import re
import shutil
import struct
import subprocess
import zlib
from fractions import Fraction
from typing import NamedTuple

import cyvcf2
import numpy as np
import pytest

from gpuamelia.model import codes as model
from gpuamelia.model.calls import NO_CALL_FILTERS
from gpuamelia.options import GenotypeOptions
from gpuamelia.readers.genotypes import open_sources
from gpuamelia.sets.quality_matrix import to_host

HEADER = """##fileformat=VCFv4.2
##FILTER=<ID=low,Description="Low">
##INFO=<ID=AF,Number=.,Type=Float,Description="Frequency">
##INFO=<ID=END,Number=1,Type=Integer,Description="End">
##INFO=<ID=DB,Number=0,Type=Flag,Description="Known">
##INFO=<ID=N,Number=.,Type=Integer,Description="Counts">
##INFO=<ID=CSQ,Number=.,Type=String,Description="Consequence, ID=other">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=GQ,Number=1,Type={gq},Description="Quality">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Phred likelihoods">
##FORMAT=<ID=GL,Number=G,Type=Float,Description="Likelihoods">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">
##FORMAT=<ID=DS,Number=1,Type=Float,Description="Dosage">
##FORMAT=<ID=AD,Number=.,Type=Integer,Description="Depths">
##FORMAT=<ID=GQX,Number=1,Type=String,Description="Text">
##FORMAT=<ID=FT,Number=1,Type=String,Description="Filter">
##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">
##FORMAT=<ID=LEN,Number=1,Type=Integer,Description="Length">
##FORMAT=<ID=LGT,Number=1,Type=String,Description="Local genotype">
##FORMAT=<ID=LAA,Number=.,Type=Integer,Description="Local alleles">
##FORMAT=<ID=LAD,Number=.,Type=Integer,Description="Local depths">
##FORMAT=<ID=LPL,Number=.,Type=Integer,Description="Local Phred likelihoods">
##FORMAT=<ID=LGL,Number=.,Type=Float,Description="Local likelihoods">
##contig=<ID=chr1>
##contig=<ID=chr2>
##contig=<ID=chr10>
##contig=<ID=chrX>
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{samples}
"""
FORMATS = ["GT", "GT", "GT:GQ", "GT:AD:DP:GQ:PL", "GT:PL", "GT:DP:GL", "GT:GQX:AD:DP:PL:GQ:GL", "GT:DP"]
FILTERED_FORMATS = ["GT:AD:PS:FT:GQ", "GT:GQX:FT:DP", "GT:LAA:LAD:LPL", "GT:LAA:LGT:DP:LGL:PS", "LGT:LAA:LAD:GQ:FT"]
ALTS = ["G"] * 8 + ["G,T", "*,T", "G,*,<DEL>", ".", "<*>", "T,<NON_REF>", ",".join("G" * n for n in range(1, 13))]


class Allele(NamedTuple):
    chrom: str
    pos: int
    id: str
    ref: str
    alt: str
    alts: str
    allele: int
    qual: float | None
    passed: bool
    info: str
    codes: list
    quality: list


def header(samples, gq="Integer"):
    return HEADER.format(gq=gq, samples="\t".join(f"s{n}" for n in range(samples)))


def record(*calls, pos=100, alt="G", keys="GT", chrom="chr1", info=".", qual="50"):
    return "\t".join([chrom, str(pos), ".", "A", alt, qual, "PASS", info, keys, *calls]) + "\n"


def random_vcf(seed, samples, records, *, decimals=False, diploid=False, formats=(*FORMATS, *FILTERED_FORMATS)):
    rng = random.Random(seed)

    def value(key, alleles, tidy):
        if key == "LAA":
            return ",".join(map(str, rng.sample(range(1, alleles), alleles - 1))) or "."
        if key in ("GT", "LGT"):
            pool = ["0"] * 6 + [str(n) for n in range(alleles)]
            if rng.random() < 0.1:
                return "./."
            if tidy or diploid:
                return rng.choice("/|").join(rng.choices(pool, k=2))
            return rng.choice("/|").join(rng.choices([*pool, "."], k=rng.choice([1, 2, 2])))
        if rng.random() < 0.1:
            return "."
        if key == "GQ":
            score = rng.choice([0, 7, 30, 99, rng.randrange(100), rng.randrange(100 if tidy else 400)])
            return rng.choice([f"{score}.25", f"{score}e-1", str(score)]) if decimals else str(score)
        if key == "FT":
            return rng.choice(["PASS"] * 4 + ["low", "low;PASS", "PASSED", "P"])
        if key == "PS":
            return rng.choice(["0", "17", "123456"])
        if key in ("AD", "LAD"):
            return ",".join(str(rng.choice([0, 3, 12, rng.randrange(300)])) for _ in range(alleles))
        if key in ("PL", "GL", "LPL", "LGL"):
            numbers = [
                rng.choice([0, rng.randrange(60), rng.randrange(10 ** rng.randint(3, 5))]) for _ in range(alleles + 1)
            ]
            return ",".join("." if n == 5 else str(n if "PL" in key else -n / 100) for n in numbers)
        return "x" * rng.randrange(1, 90) if key == "GQX" else str(rng.randrange(rng.choice([20, 300])))

    lines = [header(samples, "Float" if decimals else "Integer")]
    for n in range(records):
        alts, keys, tidy = rng.choice(ALTS), rng.choice(formats).split(":"), rng.random() < 0.5
        alleles = 1 if alts == "." else alts.count(",") + 2
        calls = []
        for sample in range(samples):
            kept = len(keys) if sample == 0 or rng.random() < 0.9 else rng.randint(1 + (keys[0] == "LGT"), len(keys))
            calls.append(":".join(value(key, alleles, tidy) for key in keys[:kept]))
        site = [["chr2", "chr10", "chr1"][3 * n // records], str(10 + 7 * n), rng.choice([".", f"rs{n}"]), "A", alts]
        site += [rng.choice([".", "56.7", "3"]), rng.choice(["PASS", ".", "low"])]
        site += [rng.choice([".", "AF=0.01,.;DB", "N=1,.,-70000;CSQ=G|missense_variant|ABC1"]), ":".join(keys)]
        lines.append("\t".join(site + calls) + "\n")
    return "".join(lines)


def literal_code(genotype, allele):
    alleles = re.split("[/|]", genotype)
    called = [int(text) for text in alleles if text != "."]
    if not called:
        return model.MISSING
    if len(called) == 2:
        return [model.HOM_REF, model.HET, model.HOM_ALT][called.count(allele)]
    if len(alleles) == 1:
        return model.HAPLOID_ALT if allele in called else model.HAPLOID_REF
    return model.HALF_ALT if allele in called else model.HALF_REF


def literal_numbers(call, key):
    """A field's values, with None for those that are missing."""
    return [None if text in (".", "") else float(text) for text in call.get(key, ".").split(",")]


def literal_genotype(call):
    if re.search(r"\d", call.get("GT", "")):
        return call["GT"]
    local = ["0", *call.get("LAA", "").split(",")]
    return re.sub(r"\d+", lambda found: local[int(found[0])], call.get("LGT") or ".")


def literal_quality(call):
    if call.get("GQ", ".") not in (".", ""):
        return 1 - 10 ** (-float(call["GQ"]) / 10)
    for key, scale in ("PL", 1), ("LPL", 1), ("GL", -10), ("LGL", -10):
        scores = sorted(scale * number for number in literal_numbers(call, key) if number is not None)
        if len(scores) > 1:
            return 1 - 10 ** ((scores[0] - scores[1]) / 10)
    return 1.0


def literal_rejection(call, filters):
    """The code of the first filter that a call fails, or None."""
    if call.get("FT", ".") not in ("PASS", ".", "") and not filters.keep_filtered:
        return model.FAILED_FT
    if filters.min_depth:
        depths = [[n for n in literal_numbers(call, key) if n is not None] for key in ("DP", "AD", "LAD")]
        if sum(next((known for known in depths if known), [math.inf])) < filters.min_depth:
            return model.LOW_DEPTH
    alleles = {int(text) for text in re.findall(r"\d+", literal_genotype(call))}
    if filters.min_allele_balance and len(alleles) == 2:
        for key, listed in ("AD", range(99)), ("LAD", [0, *literal_numbers(call, "LAA")]):
            reads = literal_numbers(call, key)
            of_called = [n for allele, n in zip(listed, reads, strict=False) if allele in alleles and n is not None]
            if len(of_called) == 2:
                total = sum(n for n in reads if n)
                share = Fraction(min(of_called)) / Fraction(total) if total else 0
                return model.UNBALANCED if share < Fraction(str(filters.min_allele_balance)) else None
    return None


def literal_call(call, allele, filters):
    """A call's code, its quality, and its phase: None, or ALT's haplotype and the name of the phase set."""
    genotype = literal_genotype(call).lstrip("/|")
    code = literal_code(genotype, allele)
    if code == model.MISSING:
        return code, 0, None
    if rejection := literal_rejection(call, filters):
        return rejection, 0, None
    phase = None
    if code == model.HET and "|" in genotype:
        phase = [int(text) for text in genotype.split("|")].index(allele), call.get("PS") or "."
    return code, literal_quality(call), phase


def literal_alleles(text, columns, filters):
    """Each testable allele's fixed columns, and the literal calls."""
    for line in text.split("\n"):
        if line.strip() and not line.startswith("#"):
            chrom, pos, name, ref, alts, qual, status, info, keys, *cells = line.rstrip().split("\t")
            cells = cells if columns is None else [cells[column] for column in columns]
            calls = [dict(zip(keys.split(":"), cell.split(":"), strict=False)) for cell in cells]
            for number, alt in enumerate(alts.split(","), 1):
                if alt not in ("*", "<*>", "<NON_REF>", ".", ""):
                    score = None if qual == "." else float(qual)
                    site = chrom, int(pos), name, ref, alt, alts, number, score, status in ("PASS", "."), info
                    yield site, [literal_call(call, number, filters) for call in calls]


def literal(text, columns=None, filters=NO_CALL_FILTERS):
    return [
        Allele(*site, [call[0] for call in calls], [call[1] for call in calls])
        for site, calls in literal_alleles(text, columns, filters)
    ]


def read(source, spans=None, columns=None, quality=True, **options):
    columns = np.arange(len(source.samples)) if columns is None else np.array(columns, int)
    alleles = []
    for span in source.spans(10**6) if spans is None else spans:
        for calls in source.read(span, columns, quality=quality, info=True, **options):
            s = calls.sites
            assert np.all((span.start <= s.address) & (s.address < span.stop))
            assert np.all(calls.code != model.HOM_REF)
            assert all(np.all(np.diff(people) > 0) for people in np.split(calls.person, calls.offsets[1:-1]))
            codes = calls.dense_codes()
            unused = (codes == model.MISSING) | (codes >= model.FAILED_FT)
            q = np.where(unused, 0, 1.0 if calls.quality is None else to_host(calls.quality))
            quals = [None if math.isnan(qual) else qual for qual in s.qual.tolist()]
            columns_of_sites = s.pos.tolist(), s.id, s.ref, s.alt, s.alts, s.allele.tolist(), quals, s.passed.tolist()
            rows = zip(*columns_of_sites, s.info, codes.tolist(), q.tolist(), strict=True)
            alleles += [Allele(s.chrom, *row) for row in rows]
    return alleles


def assert_same(found, expected):
    assert [allele[:-1] for allele in found] == [allele[:-1] for allele in expected]
    np.testing.assert_allclose([a.quality for a in found], [a.quality for a in expected], rtol=0, atol=1e-15)


def bgzf_blocks(data, size=60_000, level=1):
    blocks = []
    for piece in [*(data[at : at + size] for at in range(0, len(data), size)), b""]:
        body = zlib.compress(piece, level if piece else 6, -15)
        head = struct.pack("<4BI2BH2sHH", 31, 139, 8, 4, 0, 0, 255, 6, b"BC", 2, len(body) + 25)
        blocks.append(head + body + struct.pack("<II", zlib.crc32(piece), len(piece)))
    return blocks


def bgzf(data, size=60_000, level=1):
    return b"".join(bgzf_blocks(data, size, level))


def as_bcf(folder, text):
    """The uncompressed BCF that htslib makes of this text."""
    (folder / "for_htslib.vcf").write_text(text)
    reader = cyvcf2.VCF(str(folder / "for_htslib.vcf"))
    writer = cyvcf2.Writer(str(folder / "from_htslib.bcf"), reader, mode="wb")
    writer.write_header()
    for variant in reader:
        writer.write_record(variant)
    writer.close()
    return gzip.decompress((folder / "from_htslib.bcf").read_bytes())


def open_path(path, scratch, option="vcf"):
    (source,) = open_sources(GenotypeOptions(**{option: (path,)}), scratch)
    return source


def open_data(folder, data):
    path = folder / "calls"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return open_path(path, folder)


def run(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} isn't installed")
    return subprocess.run([program, *map(str, arguments)], check=True, capture_output=True, text=True).stdout

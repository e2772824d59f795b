"""BCF, compressed or not. It is decoded here because htslib can't start at an arbitrary block, or say that a
region ended early."""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.calls import Calls
from gpuamelia.readers.genotypes.bcf_records import LAYOUT, MALFORMED_ERRORS, NUMBERING, Dictionary
from gpuamelia.readers.genotypes.bcf_scan import CHAR, FIXED, KEYS, scan_records
from gpuamelia.readers.genotypes.blocks import Records, to_calls
from gpuamelia.readers.genotypes.buffers import Buffers
from gpuamelia.readers.genotypes.calls import FULL, MALFORMED, marking_space
from gpuamelia.readers.genotypes.locate import Glimpse
from gpuamelia.readers.genotypes.packed import ANY_OTHER_ALLELE, PackedSource
from gpuamelia.readers.genotypes.streams import DamagedError, Window

SAMPLE_COUNT_AT = 28
LONGEST_SITE = 1 << 26  # without a limit, bytes that only look like a record could have gigabytes read


class BcfSource(PackedSource):
    def read_header(self, window: Window) -> list[str]:
        if not window.need(9):
            raise DamagedError(self.stream.size)
        major, minor, length = struct.unpack_from("<3xBBI", window.data)
        if major != 2 or minor > 2:
            raise InputError(f"{self.name} isn't BCF 2.1 or 2.2. Convert it to VCF with the program that wrote it.")
        if not window.need(9 + length):
            raise DamagedError(self.stream.size)
        window.at = 9 + length
        lines = [line.strip() for line in window.data[9 : window.at].decode(errors="replace").strip("\0\n").split("\n")]
        self.dictionary = Dictionary(lines)
        return [NUMBERING.sub("", line) for line in lines]

    def check_ending(self) -> None:
        last = self.last_record(self.stream.size)
        for _ in self.glimpses(last.address if last else self.first):
            pass

    def synchronise(self, window: Window, stop: int) -> bool:
        """Records have no marker, but each repeats the number of samples, and its lengths must all add up."""
        count = len(self.samples).to_bytes(3, "little")
        while window.need(FIXED + 1) and window.place()[0] < stop:
            found = window.data.find(count, window.at + SAMPLE_COUNT_AT, window.size - 2)
            window.at = found - SAMPLE_COUNT_AT if found >= 0 else window.size - FIXED
            if found >= 0:
                if window.data[window.at + FIXED] & 15 == CHAR and self.inspect(window):
                    return window.place()[0] < stop
                window.at += 1
        return False

    def inspect(self, window: Window) -> Glimpse | None:
        """The record that starts here, if a whole one does."""
        shared, individual, contig, *_, counts = LAYOUT.unpack_from(window.data, window.at)
        if contig in self.dictionary.contigs and counts & 0xFFFFFF == len(self.samples) and shared < LONGEST_SITE:
            with suppress(*MALFORMED_ERRORS):
                window.need(8 + shared)
                chrom, pos, _, _, alts, qual, *_ = self.dictionary.site(window.data, window.at, False)
                if window.need(size := 8 + shared + individual):
                    keys = self.dictionary.format_keys(window.data, window.at)
                    info = self.dictionary.site(window.data, window.at, alts in ANY_OTHER_ALLELE)[7]
                    return Glimpse(*window.place(), size, chrom, pos, ";END=" in f";{info}", not math.isnan(qual), keys)
        return None

    def glimpse(self, window: Window) -> Glimpse | None:
        if not window.need(1):
            return None
        if not window.need(FIXED) or (record := self.inspect(window)) is None:
            raise self.broken(window)
        window.at += record.size
        return record

    def broken(self, window: Window) -> DamagedError:
        shared, individual = struct.unpack_from("<II", window.data, window.at)
        cut_short = window.cursor.address >= self.stream.size and window.at + 8 + shared + individual > window.size
        return DamagedError(self.stream.size if cut_short else window.place()[0])

    def decode(self, window: Window, stop: int, block: Buffers, info: bool) -> Iterator[Calls]:
        keys = np.array([self.dictionary.numbers.get(key, -1) for key in KEYS])
        work = keys, np.zeros((len(KEYS), 3), np.int64), *marking_space(len(block.columns)), len(self.samples)
        while True:
            data, limit = np.frombuffer(window.data, np.uint8), window.cursor.offset(stop) - window.base
            fault, window.at, detail = scan_records(
                data, window.at, limit, window.size, window.base, block.arrays(), work
            )
            if fault == FULL and block.used[0]:
                yield from self.flush(block, window, info)
            elif fault == FULL:
                block.grow(detail, window.size)
            elif fault:
                if fault == MALFORMED or (record := self.inspect(window)) is None:
                    raise DamagedError(window.place()[0])
                sample = [f"sample {self.samples[detail]}"] if detail >= 0 else []
                raise self.fault(fault, f"{record.chrom}:{record.pos}", *sample)
            elif not window.extend(stop):
                if window.place()[0] >= min(stop, self.stream.size) or window.at == window.size:
                    break
                if not window.extend():
                    raise DamagedError(self.stream.size)
        # The next span's reader searches for its first record. If it were misled, records would be lost.
        following = window.place() if window.need(1) else None
        if following != next((other.place() for other in self.enter(stop, self.stream.size)), None):
            raise DamagedError(stop)
        if block.used[0]:
            yield from self.flush(block, window, info)

    def flush(self, block: Buffers, window: Window, info: bool) -> Iterator[Calls]:
        heads, offsets, codes, quality = block.take()
        addresses, sites, at = window.cursor.addresses(offsets), [], 0
        try:
            while at < len(heads):
                sites.append(site := self.dictionary.site(heads, at, info))
                at = site[-1]
        except MALFORMED_ERRORS:
            raise DamagedError(int(addresses[len(sites)])) from None
        chrom, pos, ids, ref, alts, qual, status, infos, _ = map(list, zip(*sites, strict=True))
        # By way of the shortest decimals, so that a BCF gives its VCF's results.
        qual = np.array(qual, np.float32).astype(str).tolist()
        records = Records(chrom, pos, ids, ref, alts, qual, status, infos if info else None)
        return to_calls(self.name, records, addresses, codes, quality)

"""Text VCF, plain or BGZF."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.calls import Calls
from gpuamelia.readers.genotypes.blocks import Records, to_calls
from gpuamelia.readers.genotypes.buffers import Buffers
from gpuamelia.readers.genotypes.calls import FULL, LATE_HEADER, TOO_FEW
from gpuamelia.readers.genotypes.locate import Glimpse
from gpuamelia.readers.genotypes.packed import ANY_OTHER_ALLELE, PackedSource
from gpuamelia.readers.genotypes.streams import BLOCK, Window
from gpuamelia.readers.genotypes.vcf_scan import scan_lines, workspace

COUNTED_BYTES = 1 << 26  # how far into a file an error still gets its line number


def decoded(text: bytes | bytearray) -> str:
    return text.decode(errors="replace")


class VcfSource(PackedSource):
    def read_header(self, window: Window) -> list[str]:
        if window.need(3) and window.data.startswith(BOM_UTF8):
            window.at = 3
        lines = [""]
        while window.need(1) and window.data[window.at] in b"# \t\r\n":
            line = decoded(window.line()).strip()
            if line.startswith("##"):
                lines.insert(-1, line)
            elif line.upper().startswith("#CHROM"):
                lines[-1] = line
                break
        return lines

    def check_ending(self) -> None:
        with self.stream.open(self.stream.size) as cursor:
            if cursor.byte_before() in (b"\n", b"\r"):
                return
        line, reach = b"", BLOCK
        while not line and reach < 4 * max(self.stream.size, BLOCK):
            for window in self.enter(self.stream.size - reach, self.stream.size):
                while following := window.line():
                    line = following
            reach *= 2
        if line.strip() and not _is_whole(decoded(line).rstrip().split("\t"), len(self.samples)):
            raise InputError(
                f"{self.name}, {_position(line)}: the file stops in this record with no newline, so it looks cut "
                "short. Copy or write it again; if it is whole, end it with a newline."
            )

    def synchronise(self, window: Window, stop: int) -> bool:
        if window.cursor.byte_before() == b"\n":
            return True
        while window.extend(stop):
            if window.at == 0 and (end := window.data.find(b"\n", 0, window.size)) >= 0:
                window.at = end + 1
                return True
            window.at = window.size
        return False

    def glimpse(self, window: Window) -> Glimpse | None:
        while window.need(1):
            (address, within), line = window.place(), window.line()
            if line.isspace():
                continue
            columns = line.split(b"\t", 9)
            if len(columns) < 10 or line.startswith(b"#"):
                raise self.error(LATE_HEADER if line.startswith(b"#") else TOO_FEW, line, window)
            chrom, pos, _, _, alts, qual, _, info, keys = map(decoded, columns[:9])
            place = int(pos) if pos.isdecimal() and len(pos) < 19 else 0
            block = alts in ANY_OTHER_ALLELE and ";END=" in f";{info}"
            return Glimpse(address, within, len(line), chrom, place, block, qual != ".", frozenset(keys.split(":")))
        return None

    def decode(self, window: Window, stop: int, block: Buffers, info: bool) -> Iterator[Calls]:
        head_columns = 7 + info
        work = workspace(len(self.samples), block.columns, head_columns)
        for limit in _whole_lines(window, stop):
            text = np.frombuffer(window.data, np.uint8)
            while window.at < limit:
                fault, window.at, detail = scan_lines(text, window.at, limit, window.base, block.arrays(), work)
                if fault == FULL and block.used[0]:
                    yield from self.flush(block, window, head_columns)
                elif fault == FULL:
                    block.grow(detail, limit)
                elif fault:
                    raise self.error(fault, window.line(), window, detail)
        if block.used[0]:
            yield from self.flush(block, window, head_columns)

    def flush(self, block: Buffers, window: Window, width: int) -> Iterator[Calls]:
        heads, offsets, codes, quality = block.take()
        cells = decoded(heads).split("\t")
        records = Records(*(cells[column:-1:width] for column in range(width)))
        return to_calls(self.name, records, window.cursor.addresses(offsets), codes, quality)

    def error(self, fault: int, line: bytes, window: Window, sample: int = -1) -> InputError:
        """For the line that the window has just passed."""
        places = []
        if number := self.line_number(*window.cursor.place(window.base + window.at - len(line))):
            places.append(f"line {number}")
        if fault != LATE_HEADER:
            places.append(_position(line))
        if sample >= 0:
            column = decoded(line.split(b"\t")[9 + sample]).strip()
            places.append(f"sample {self.samples[sample]} ({column[:60]!r})")
        return self.fault(fault, *places)

    def line_number(self, address: int, within: int) -> int | None:
        if address > COUNTED_BYTES // (8 if self.stream.bgzf else 1):
            return None
        with self.stream.open(0) as cursor:
            window, number = Window(cursor), 1
            while window.extend(address):
                number += window.data.count(b"\n", 0, window.size)
                window.at = window.size
            window.need(within)
            return number + window.data.count(b"\n", window.at, window.at + within)


def _whole_lines(window: Window, stop: int) -> Iterator[int]:
    """Slide over the lines that start below the address `stop`. Yields each time the end of those at hand."""
    fresh = window.size - window.at
    while True:
        if limit := window.data.rfind(b"\n", window.size - fresh, window.size) + 1:
            yield limit
        if not (fresh := window.extend(stop)):
            break
    if window.at < window.size:
        limit = window.line_end()
        if window.data[limit - 1] != ord("\n"):
            window.data[limit] = ord("\n")
            limit = window.size = limit + 1
        yield limit


def _position(line: bytes) -> str:
    return ":".join(word[:40] for word in decoded(line[:200]).split()[:2])


def _is_whole(columns: list[str], samples: int) -> bool:
    """Whether a last record with no newline is complete as far as it is used: more text could change no call."""
    if len(columns) != 9 + samples:
        return False
    keys, values, alleles = columns[8].split(":"), columns[-1].split(":"), columns[4].count(",") + 2
    if values in (["./."], [".|."]):
        return True
    if len(values) != len(keys) or not values[-1] or values[-1].endswith(","):
        return False
    if keys[-1] == "GT":
        return alleles <= 10 and re.fullmatch(r".+[/|].+", values[-1]) is not None
    if keys[-1] == "GQ":
        return values[-1] in ("99", ".")
    if keys[-1] in ("PL", "GL"):
        complete = values[-1] == "." or values[-1].count(",") + 1 == alleles * (alleles + 1) // 2
        return complete and (values[-1] == "." or dict(zip(keys, values, strict=True)).get("GQ", ".") != ".")
    return True

"""Reads a BGZF VCF on a GPU.

The GPU inflates a piece of the file, and decodes the records that have one ALT allele and only the usual calls. The
host's parser reads every other record, so the rules stay in one place. It also reads a few of the GPU's records, as a
check. If anything goes wrong, the host reads the whole piece: it then gives the right calls, or its usual message.
"""

import logging
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.errors import InputError, first_line
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.calls import Calls, Source, Span
from gpuamelia.model.codes import MISSING
from gpuamelia.readers.genotypes import locate, nvcomp
from gpuamelia.readers.genotypes.bgzf import LARGEST_BLOCK
from gpuamelia.readers.genotypes.blocks import CallLists, Records, lists_to_calls
from gpuamelia.readers.genotypes.buffers import Request, ScannedRecords, new_buffers, new_scratch, take_records
from gpuamelia.readers.genotypes.call_rules import QUALITY_OF_PHRED
from gpuamelia.readers.genotypes.gpu_text import THREADS_PER_BLOCK, GpuText, copy_ranges, inflate_on_gpu, vcf_kernel
from gpuamelia.readers.genotypes.record_file import FIXED_COLUMNS
from gpuamelia.readers.genotypes.sample_fields import NEWLINE, SCORE_KEYS, new_field_index
from gpuamelia.readers.genotypes.streams import Location, Window
from gpuamelia.readers.genotypes.vcf import VcfSource
from gpuamelia.readers.genotypes.vcf_scan import ALT_COLUMN, FORMAT_COLUMN, scan_lines

log = logging.getLogger(__name__)

PIECE_BYTES = 1 << 29  # of text; about 8,000 blocks, which is enough to keep a large GPU busy
_SMALLEST_PIECE_BYTES = 1 << 24
# Of the file. A core reads less than this, such as one gene, sooner than it can wait for all the card's steps.
SMALLEST_SPAN_BYTES = 1 << 20
CHECKED_RECORDS = 4  # of each piece
# The text, its newlines' mask and the quality of its calls take up to about 8 bytes for each byte of text. The rest of
# this allowance is for whatever else uses the GPU.
_FREE_BYTES_PER_TEXT_BYTE = 24
_WARP = 32
_FOR_THE_HOST = -1  # in place of the number of fields before a record's GQ


def bytes_for_gpu(sources: Iterable[Source]) -> int:
    """Return the size of the files that a GPU can read: the BGZF VCFs, if nvCOMP is installed."""
    size = sum(source.stream.size for source in sources if type(source) is VcfSource and source.stream.is_bgzf)
    return size if size and _nvcomp_library() is not None else 0


def on_gpu(source: Source, gpu: Any) -> Source:
    """Return a source that reads on the GPU if it can, and else the same source."""
    if isinstance(source, VcfSource) and bytes_for_gpu([source]):
        return GpuVcfSource(source, gpu, _nvcomp_library())
    return source


@cache
def _nvcomp_library() -> Any:
    try:
        return nvcomp.load_library()
    except (nvcomp.NvcompError, OSError, AttributeError) as error:
        log.warning("The CPU reads the genotypes, as %s.", first_line(error))
        return None


class _OddPieceError(InputError):
    """A piece has a line that isn't a well-formed record. That is no fault of the GPU's."""


class _CrossCheckError(Exception):
    """The GPU and the host's parser read a record differently."""


class _LineBounds(NamedTuple):
    """A piece's lines, as indices into its text."""

    starts: Ints
    sample_starts: Ints  # where the first sample's column starts
    ends: Ints  # where the newline is


class _Decoded(NamedTuple):
    """What the kernel made of a piece, with a row for each record. A row that isn't usual means nothing."""

    is_usual: Flags
    calls: CallLists
    phreds: Any  # records x people, on the GPU


class GpuVcfSource(VcfSource):
    """A `VcfSource` whose blocks have their `quality` on the GPU. It belongs to one process, and isn't pickled."""

    def __init__(self, source: VcfSource, gpu: Any, library: Any) -> None:
        vars(self).update(vars(source))
        self._gpu = gpu
        self._library = library
        self._trusts_gpu = True

    def read_request(self, span: Span, request: Request) -> Iterator[Calls]:
        clipped = Span(max(span.start, self.records_start.address), min(span.stop, self.stream.size))
        # The kernel reads neither depths nor phase, so it could take no record.
        is_beyond_kernel = request.phase or request.min_depth or request.min_allele_balance
        is_small = clipped.stop - clipped.start < SMALLEST_SPAN_BYTES or not len(request.columns)
        if is_beyond_kernel or is_small or not self._trusts_gpu:
            yield from super().read_request(span, request)
            return
        text_bytes = min(PIECE_BYTES, max(self._gpu.free_bytes() // _FREE_BYTES_PER_TEXT_BYTE, _SMALLEST_PIECE_BYTES))
        for piece in locate.cut([clipped], max(int(text_bytes * self.compression_ratio), 1)):
            yield from self._read_piece(piece, request)

    def _read_piece(self, piece: Span, request: Request) -> Iterator[Calls]:
        if not self._trusts_gpu:
            yield from super().read_request(piece, request)
            return
        try:
            with self._gpu.current():
                blocks = self._decode_piece(piece, request)
        except Exception as error:  # CuPy and CUDA raise errors of many kinds.
            # The host goes first, so that a corrupt file gets its usual message and the GPU no blame.
            yield from super().read_request(piece, request)
            where = f"bytes {piece.start:,} to {piece.stop:,} of {self.name}"
            if isinstance(error, InputError):
                log.info("The CPU read %s, as %s.", where, first_line(error))
            else:
                log.warning("The CPU read %s, and reads on from there. On the GPU, %s.", where, first_line(error))
                self._trusts_gpu = False
        else:
            yield from blocks

    def _decode_piece(self, piece: Span, request: Request) -> list[Calls]:
        """Return the piece's calls: the GPU's for the usual records, and the host's for the rest."""
        gpu = self._gpu
        begin = self._next_record(piece.start)
        end = self._next_record(piece.stop)
        if begin >= end:
            return []
        text = inflate_on_gpu(gpu, self._library, self.stream, begin, end)
        if text.start == text.stop:
            return []
        lines = _find_lines(gpu, text, request.samples)

        # Every fixed column ends in a tab, so the last of the split is empty.
        cells = _fetch(gpu, text, lines.starts, lines.sample_starts).decode(errors="replace").split("\t")
        columns: Any = [cells[column : -1 : len(FIXED_COLUMNS)] for column in range(len(FIXED_COLUMNS))]
        records = Records(*columns[:FORMAT_COLUMN])
        rows_per_record = np.array([alts.count(",") + 1 for alts in records.alts])

        gq_field_of = {keys: _gq_field(keys, request) for keys in set(columns[FORMAT_COLUMN])}
        gq_fields = np.array([gq_field_of[keys] for keys in columns[FORMAT_COLUMN]], np.int32)
        gq_fields[(rows_per_record > 1) | np.array([alts == "." for alts in columns[ALT_COLUMN]])] = _FOR_THE_HOST
        decoded = _decode_usual_calls(gpu, text, lines, gq_fields, request)

        usual = np.flatnonzero(decoded.is_usual)
        checked = usual[np.linspace(0, len(usual) - 1, min(CHECKED_RECORDS, len(usual))).astype(np.int64)]
        by_host = ~decoded.is_usual
        by_host[checked] = True
        host_lines = _fetch(gpu, text, lines.starts[by_host], lines.ends[by_host] + 1)
        host = _scan_on_host(host_lines, int(rows_per_record[by_host].sum()), request)
        host_row_of_record = ragged.offsets(rows_per_record * by_host)
        for record in checked:
            if not _agree(gpu, decoded, record, host, host_row_of_record[record]):
                raise _CrossCheckError(f"{records.chrom[record]}:{records.pos[record]} was read differently")

        calls, quality = _merge(gpu, decoded, host, by_host, rows_per_record)
        records = records if request.info else records._replace(info=None)
        return list(lists_to_calls(self.name, records, text.addresses(lines.starts), calls, quality, self.autosomes))

    def _next_record(self, address: int) -> Location:
        """Return where the first record at or after an address starts, or else where the file ends."""
        with self.window_at(address, self.stream.size, LARGEST_BLOCK) as window:
            return window.location() if window else Location(self.stream.size, 0)


def _find_lines(gpu: Any, text: GpuText, samples: int) -> _LineBounds:
    """Return where each line and its samples lie. Raise _OddPieceError if one can't be a whole record."""
    xp = gpu.xp
    # The file's last line may lack its newline. If it has one, this makes an empty line, which is dropped.
    text.data[text.stop] = NEWLINE
    ends = gpu.to_host(xp.flatnonzero(text.data[text.start : text.stop + 1] == NEWLINE)) + text.start
    starts = np.append(text.start, ends[:-1] + 1)
    if starts[-1] == text.stop:
        starts = starts[:-1]
        ends = ends[:-1]

    found = xp.empty(len(starts), np.int64)
    grid = len(starts) // THREADS_PER_BLOCK + 1
    kernel = vcf_kernel(gpu, "find_samples")
    kernel(grid, THREADS_PER_BLOCK, text.data, xp.asarray(starts), xp.asarray(ends), len(starts), found)
    sample_starts = gpu.to_host(found)
    # The second test also bounds the memory that the lines' calls can take.
    if (sample_starts < 0).any() or (ends - sample_starts < 2 * samples - 1).any():
        raise _OddPieceError("it has a line that is blank or isn't a whole record")
    return _LineBounds(starts, sample_starts, ends)


def _fetch(gpu: Any, text: GpuText, starts: Ints, stops: Ints) -> bytes:
    """Return these ranges of the text, joined."""
    joined, _ = copy_ranges(gpu, text.data, starts, stops - starts)
    return gpu.to_host(joined).tobytes()


def _gq_field(format_column: str, request: Request) -> int:
    """Return how many fields come before GQ; 0 if the calls count as certain; or _FOR_THE_HOST."""
    location = {key: number for number, key in enumerate(format_column.split(":"))}
    if location.get("GT") != 0 or "LGT" in location or ("FT" in location and not request.keep_filtered):
        return _FOR_THE_HOST
    if not request.quality or location.keys().isdisjoint(SCORE_KEYS):
        return 0
    return location.get("GQ", _FOR_THE_HOST)


def _decode_usual_calls(gpu: Any, text: GpuText, lines: _LineBounds, gq_fields: Ints, request: Request) -> _Decoded:
    xp = gpu.xp
    records = len(gq_fields)
    people = len(request.columns)
    codes = xp.zeros((records, request.samples), np.uint8)
    phreds = xp.zeros((records, request.samples), np.uint8)
    is_usual = xp.zeros(records, np.uint8)
    vcf_kernel(gpu, "read_usual_calls")(
        records * _WARP // THREADS_PER_BLOCK + 1,
        THREADS_PER_BLOCK,
        text=text.data,
        sample_starts=xp.asarray(lines.sample_starts),
        line_ends=xp.asarray(lines.ends),
        gq_fields=xp.asarray(gq_fields),
        records=records,
        samples=request.samples,
        codes=codes,
        phreds=phreds,
        is_usual=is_usual,
    )
    if not request.takes_every_sample:
        columns = xp.asarray(request.columns)
        codes = codes.take(columns, axis=1)
        phreds = phreds.take(columns, axis=1)

    listed = xp.flatnonzero(codes)
    offsets = xp.searchsorted(listed, xp.arange(records + 1) * people)
    person = (listed % people).astype(np.int32)
    calls = CallLists(people, gpu.to_host(offsets), gpu.to_host(person), gpu.to_host(codes.take(listed)))
    return _Decoded(gpu.to_host(is_usual).astype(bool), calls, phreds)


def _scan_on_host(lines: bytes, rows: int, request: Request) -> ScannedRecords:
    """Return what the host's parser makes of some whole lines, which have so many ALT alleles in all."""
    text = np.zeros(len(lines) + Window.PADDING, np.uint8)
    text[: len(lines)] = np.frombuffer(lines, np.uint8)
    fields = new_field_index(request.samples, is_text=True)
    buffers = new_buffers(request, least_rows=rows, least_site_bytes=len(lines))
    fault, _, _ = scan_lines(text, 0, len(lines), 0, request, fields, new_scratch(request), buffers)
    if fault or buffers.used["rows"] != rows:
        # If the file is at fault, the host will say so when it reads the piece. If it isn't, the GPU is.
        raise _CrossCheckError("a line that came back wasn't a valid record")
    return take_records(buffers, request)


def _agree(gpu: Any, decoded: _Decoded, record: int, host: ScannedRecords, host_row: int) -> bool:
    """Return whether the GPU and the host gave a record the same calls, and the same quality to those not missing."""
    codes = np.zeros((2, decoded.calls.people), np.uint8)
    for side, (calls, row) in enumerate([(decoded.calls, record), (host.calls, host_row)]):
        listed = slice(calls.offsets[row], calls.offsets[row + 1])
        codes[side, calls.person[listed]] = calls.code[listed]
    if not np.array_equal(codes[0], codes[1]):
        return False
    if host.quality is None:
        return True
    quality = QUALITY_OF_PHRED[gpu.to_host(decoded.phreds[int(record)])]
    return bool(np.all((quality == host.quality[host_row]) | (codes[0] == MISSING)))


def _merge(
    gpu: Any, decoded: _Decoded, host: ScannedRecords, by_host: Flags, rows_per_record: Ints
) -> tuple[CallLists, Floats | None]:
    """Return the piece's calls and quality in the file's order, with the host's rows in place of the GPU's."""
    xp = gpu.xp
    record_of_row = np.repeat(np.arange(len(by_host)), rows_per_record)
    host_rows = np.flatnonzero(by_host[record_of_row])

    # With the host's lists put after the GPU's, each row takes one of them.
    list_of_row = record_of_row.copy()
    list_of_row[host_rows] = len(by_host) + np.arange(len(host_rows))
    all_offsets = np.concatenate([decoded.calls.offsets, decoded.calls.offsets[-1] + host.calls.offsets[1:]])
    offsets, taken = ragged.take(all_offsets, list_of_row)
    person = np.concatenate([decoded.calls.person, host.calls.person])[taken]
    code = np.concatenate([decoded.calls.code, host.calls.code])[taken]

    quality = None
    if host.quality is not None:
        quality = xp.asarray(QUALITY_OF_PHRED).take(decoded.phreds.take(xp.asarray(record_of_row), axis=0))
        quality[xp.asarray(host_rows)] = xp.asarray(host.quality)
    return CallLists(decoded.calls.people, offsets, person, code), quality

"""Sends each piece through the steps of run.work, and stores it when it is finished."""

import logging
import math
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gpuamelia.refine.estimate import Estimate
from gpuamelia.run import work
from gpuamelia.run.batching import Batching
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.pieces import Piece
from gpuamelia.run.pool import Executor, Queue
from gpuamelia.run.refining import Refiner
from gpuamelia.run.store import Store
from gpuamelia.run.study import Study
from gpuamelia.run.work import PendingPiece

_log = logging.getLogger(__name__)


class Scheduler:
    """Keeps track of which pieces are read, counted, refined and stored, and submits each one's next step.

    Apart from `read` and `finish`, every method is called back by the executor, and so runs under its lock. The later
    steps of a piece go ahead of any more reading, which bounds the memory in use and the work at risk.
    """

    def __init__(
        self, study: Study, executor: Executor, batching: Batching, store: Store, progress: Callable[[int, int], None]
    ) -> None:
        self.results: dict[str, PieceResult] = {}  # by piece. They have findings, and no text, once they are stored.
        self.reused = 0  # pieces that an earlier run finished
        self._study = study
        self._executor = executor
        self._batching = batching
        self._refiner = Refiner(executor, next((card for card in batching.backends if card.gpu), None))
        self._store = store
        self._progress = progress
        self._round: Sequence[Piece] = ()  # what `read` is waiting for
        self._pieces = 0  # over all rounds
        self._stored = 0
        self._on_read: Callable[[Piece, PieceResult], None] = lambda *_: None
        self._is_finishing = False
        # These are used only where this process counts.
        self._unread: deque[Piece] = deque()
        self._being_read = 0
        self._batch: list[PendingPiece] = []
        self._is_counting = False

    def read(
        self,
        pieces: Sequence[Piece],
        load: Callable[[Piece], PieceResult | None],
        on_read: Callable[[Piece, PieceResult], None] = lambda *_: None,
    ) -> list[PieceResult]:
        """Return the pieces' results once all have been read. Counting and refining may still be going on.

        `load` gives a piece that is already finished, and `on_read` sees each result as soon as there is one.
        """
        with self._executor.lock:
            self._round = pieces
            self._pieces += len(pieces)
            self._on_read = on_read
            for piece in pieces:
                if stored := load(piece):
                    self._note_read(piece, stored)
                    stored.text = {}
                    self.reused += 1
                    self._stored += 1
            self._report()
            self._start([piece for piece in pieces if piece.name not in self.results])
        self._executor.run(until=lambda: len(self.results) == self._pieces)
        return [self.results[piece.name] for piece in pieces]

    def finish(self) -> None:
        """Return once every piece that was read has its findings, and is stored."""
        with self._executor.lock:
            self._is_finishing = True
            self._report()
            self._advance()
        self._executor.run(until=lambda: self._stored == self._pieces)

    def _start(self, pieces: list[Piece]) -> None:
        if self._batching.backends:
            self._unread += pieces
            self._advance()
        elif pieces:
            size = min(self._batching.pieces_a_job, math.ceil(len(pieces) / self._executor.cores))
            threads = max(1, self._batching.spare_cores // len(pieces))
            for first in range(0, len(pieces), size):
                arguments = pieces[first : first + size], self._batching.batch_bytes, threads
                self._executor.submit(work.read_and_count, *arguments, then=self._after_reading_and_counting)

    def _after_reading_and_counting(self, done: list[tuple[PieceResult, PendingPiece]]) -> None:
        for result, pending in done:
            self._note_read(pending.piece, result)
            self._refine(pending)
            self._report()

    def _advance(self) -> None:
        """Read more pieces while the batch has room, and count it when it is ready."""
        batching = self._batching
        gathered = sum(pending.plan_bytes for pending in self._batch)
        is_full = gathered >= batching.batch_bytes
        is_last = self._is_finishing and not self._being_read
        # On the CPU, counting takes every core, so it waits for the pieces that are being read.
        can_count = not self._is_counting and (batching.on_gpu or not self._being_read)
        if self._batch and can_count and (is_full or is_last or not batching.cards_wait):
            self._executor.submit(
                work.count, self._batch, batching.backends, then=self._after_counting, queue=Queue.HERE
            )
            self._batch = []
            self._is_counting = True
            is_full = False
        has_room = not is_full and (batching.on_gpu or not self._is_counting)
        while has_room and self._unread and self._being_read < self._executor.cores:
            self._being_read += 1
            self._executor.submit(work.read_and_plan, self._unread.popleft(), then=self._after_reading)

    def _after_reading(self, done: tuple[PieceResult, PendingPiece]) -> None:
        result, pending = done
        self._being_read -= 1
        self._note_read(pending.piece, result)
        self._batch.append(pending)
        self._advance()
        self._report()

    def _after_counting(self, batch: list[PendingPiece]) -> None:
        megabytes = sum(pending.plan_bytes for pending in batch) / 1e6
        _log.debug("Counted the permutations of %d pieces, with %.0f MB of plans", len(batch), megabytes)
        self._is_counting = False
        for pending in batch:
            self._executor.submit(work.find_problems, pending, then=self._after_finding_problems, queue=Queue.URGENT)
        self._advance()

    def _after_finding_problems(self, pending: PendingPiece) -> None:
        self._refine(pending)
        self._report()

    def _refine(self, pending: PendingPiece) -> None:
        """Submit each of the piece's small p-values that an earlier run didn't refine."""
        refinements = pending.refinements()
        estimates = self._store.load_estimates(pending.piece) if refinements else {}

        def store_if_complete() -> None:
            if len(estimates) == len(refinements):
                self._store_piece(pending, [estimates[index] for index in range(len(refinements))])

        def after_refining(index: int, estimate: Estimate, seconds: float) -> None:
            estimates[index] = estimate
            pending.seconds[work.REFINING] += seconds
            self._store.save_estimate(pending.piece, index, estimate)
            store_if_complete()
            self._report()

        for index, refinement in enumerate(refinements):
            if index not in estimates:
                self._refiner.submit(refinement, partial(after_refining, index), cores_are_busy=bool(self._unread))
        store_if_complete()

    def _store_piece(self, pending: PendingPiece, estimates: list[Estimate]) -> None:
        """Put the piece's findings in its result, and store it."""
        if pending.findings is None:
            work.conclude(self._study, pending, estimates)
        result = self.results[pending.piece.name]
        result.results = pending.findings or {}
        result.effort = {"seconds": np.array([pending.seconds[step] for step in work.STEPS])}
        self._store.save(pending.piece, result)
        result.text = {}
        self._stored += 1
        effort = ", ".join(f"{step} {seconds:.2f} s" for step, seconds in pending.seconds.items())
        _log.debug("Stored %s, with %d refined p-values: %s", pending.piece.name, len(estimates), effort)

    def _note_read(self, piece: Piece, result: PieceResult) -> None:
        self._on_read(piece, result)
        self.results[piece.name] = result

    def _report(self) -> None:
        if self._is_finishing:
            self._progress(self._stored, self._pieces)
        else:
            unread = self._pieces - len(self.results)
            self._progress(len(self._round) - unread, len(self._round))

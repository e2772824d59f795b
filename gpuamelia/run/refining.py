"""Sends each small p to a core or to the GPU. An estimate is the same wherever it is made."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from gpuamelia.engine.backend import Backend
from gpuamelia.refine.estimate import Estimate
from gpuamelia.run import work
from gpuamelia.run.pool import Executor, Queue
from gpuamelia.run.work import Refinement

# With a GPU, one process still reweights, resamples and packs every population. That takes about 40% of the time that
# a core takes to do everything, so this many idle cores finish sooner by themselves.
_CORES_THAT_BEAT_A_GPU = 3
# This many cores find small p-values faster than that process can take them, and would end up waiting for it.
_CORES_THAT_SWAMP_A_GPU = 8
_MOST_AT_ONCE = 256  # At the default error, their particles about fill an H100.

Then = Callable[[Estimate, float], None]  # called with an estimate, and the seconds that it took

_log = logging.getLogger(__name__)


class Refiner:
    """Gives each small p to a core first. A core hands back one that needs splitting, if the GPU is to do that.

    The GPU takes all that are waiting at once, and more gather while it works. Every method runs under the executor's
    lock.
    """

    def __init__(self, executor: Executor, card: Backend | None) -> None:
        """`card` is this process's GPU, if it has one."""
        self._executor = executor
        self._card = card
        self._waiting_for_card: deque[tuple[Refinement, Then]] = deque()
        self._is_card_busy = False

    def submit(self, refinement: Refinement, then: Then, *, cores_are_busy: bool) -> None:
        """Have the p refined, and `then` called. `cores_are_busy` says whether other work is waiting for the cores."""
        too_many_cores = _CORES_THAT_SWAMP_A_GPU if cores_are_busy else _CORES_THAT_BEAT_A_GPU
        uses_card = self._card is not None and self._executor.cores < too_many_cores
        after = partial(self._after_core, refinement, then)
        self._executor.submit(work.refine, refinement, uses_card, then=after, queue=Queue.URGENT)

    def _after_core(self, refinement: Refinement, then: Then, done: tuple[Estimate | None, float]) -> None:
        estimate, seconds = done
        if estimate:
            then(estimate, seconds)
        else:
            self._waiting_for_card.append((refinement, then))
            self._start_card()

    def _start_card(self) -> None:
        waiting = self._waiting_for_card
        if self._is_card_busy or not waiting:
            return
        self._is_card_busy = True
        batch = [waiting.popleft() for _ in range(min(len(waiting), _MOST_AT_ONCE))]
        refinements, thens = zip(*batch, strict=True)
        after = partial(self._after_card, thens)
        self._executor.submit(work.refine_on_gpu, refinements, self._card, then=after, queue=Queue.HERE)

    def _after_card(self, thens: Sequence[Then], done: tuple[list[Estimate], float]) -> None:
        estimates, seconds = done
        _log.debug("Split %d p-values together on the GPU, in %.2f s", len(estimates), seconds)
        for then, estimate in zip(thens, estimates, strict=True):
            then(estimate, seconds / len(estimates))
        self._is_card_busy = False
        self._start_card()

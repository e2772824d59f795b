"""What the steps of one process share: the study, and that process's own handles on the device."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gpuamelia.engine.backend import Backend
from gpuamelia.engine.devices import DeviceChoice
from gpuamelia.engine.gpu import Gpu, open_gpu
from gpuamelia.errors import first_line
from gpuamelia.readers.genotypes import on_device
from gpuamelia.readers.genotypes.gpu_vcf import bytes_for_gpu
from gpuamelia.run.study import Study
from gpuamelia.run.worker import worker_number

_log = logging.getLogger(__name__)


@dataclass
class Workspace:
    study: Study
    choice: DeviceChoice
    readers_a_gpu: int = 0  # how many processes may use each card to read genotypes

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspace, (self.study, self.choice, self.readers_a_gpu)  # Each process opens the device for itself.

    @cached_property
    def backend(self) -> Backend:
        """This process's backend. It lasts for the whole scan, as it keeps the draws that fit in its memory."""
        return self.choice.backend(1)

    @contextmanager
    def reading(self) -> Iterator[Study]:
        """Yield the study to read from. Its files are read on a GPU if they and this process can be."""
        if self._reading_gpu is None:
            yield self.study
        else:
            with self._reading_gpu.current():
                yield self._study_on_gpu

    @cached_property
    def _reading_gpu(self) -> Gpu | None:
        """The card on which this process reads genotypes, or None if it reads them on the CPU."""
        gpus = self.choice.gpus
        number = worker_number()
        if number >= self.readers_a_gpu * len(gpus) or not bytes_for_gpu(self.study.sources):
            return None
        try:
            gpu = open_gpu(gpus[number % len(gpus)])
            gpu.probe()
        except (RuntimeError, MemoryError) as error:
            # Many clusters let only one process use a card, and the main process has it.
            _log.info("A worker reads on the CPU, as it can't use the GPU (%s)", first_line(error))
            return None
        return gpu

    @cached_property
    def _study_on_gpu(self) -> Study:
        return replace(self.study, sources=tuple(on_device(source, self._reading_gpu) for source in self.study.sources))

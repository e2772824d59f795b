"""What the steps of one process share: the study, and that process's own handles on the device."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gpuamelia.engine.backend import Backend
from gpuamelia.engine.devices import DeviceChoice
from gpuamelia.engine.gpu import Gpu, open_gpu
from gpuamelia.readers.genotypes import on_device
from gpuamelia.readers.genotypes.plink import PlinkSource
from gpuamelia.run.study import Study
from gpuamelia.run.worker import worker_number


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
        # Opening a card takes most of a second, and does nothing for PLINK's files.
        are_all_plink = all(isinstance(source, PlinkSource) for source in self.study.sources)
        if are_all_plink or number >= self.readers_a_gpu * len(gpus):
            return None
        return open_gpu(gpus[number % len(gpus)])

    @cached_property
    def _study_on_gpu(self) -> Study:
        return replace(self.study, sources=tuple(on_device(source, self._reading_gpu) for source in self.study.sources))

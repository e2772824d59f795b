"""Decides where permutations are counted, and for how many pieces at once. None of this changes a result.

Drawing a permutation takes time for every person, and counting it only for the carriers. So in a large study, drawing
costs far more than counting one piece, and the draws are too many to keep. There the plans of many pieces are gathered
into a batch, and the cores share out the permutations: each is drawn once, and counted for the whole batch.
"""

from dataclasses import dataclass

from gpuamelia.analysis.trait_analysis import TraitAnalysis
from gpuamelia.engine.backend import MEGABYTE, Backend
from gpuamelia.engine.devices import DeviceChoice
from gpuamelia.readers.genotypes.gpu_vcf import bytes_for_gpu
from gpuamelia.run.study import Study
from gpuamelia.sets.ploidy import AUTOSOME

# The budget for plans that wait to be counted. Only a study with many people and several traits comes near it.
_MOST_BYTES_A_CORE = 768 * MEGABYTE
_MOST_BYTES = 16384 * MEGABYTE
# Draws of up to this size take a moment to make, so each process makes and keeps its own, and no plan has to travel.
_SMALL_DRAWS = 32 * MEGABYTE
# Plans of this size for each person and trait take several times as long to count as the permutations do to draw.
# A larger batch would save little, and would lose more if the run were stopped.
_BATCH_BYTES_A_PERSON = 8192
_BATCH_BYTES_A_CORE = 64 * MEGABYTE  # enough pieces that the cores seldom wait for the last of a batch
# A process that reads on a GPU holds a CUDA context and some text there. Any other processes read on their own cores.
_GPU_BYTES_A_READER = 4096 * MEGABYTE
_MOST_READERS_A_GPU = 17  # the main process, and a worker for each of 16 cores
_LEAST_FILE_BYTES_A_CORE = 64 * MEGABYTE  # A core reads this much BGZF in the time that it takes to open a card.
_MOST_PIECES_A_JOB = 32  # on a cluster


@dataclass(frozen=True)
class Batching:
    """How one scan's permutations are counted."""

    batch_bytes: int  # plans are counted once they reach this size
    backends: tuple[Backend, ...] = ()  # this process counts on these; with none, the process that read a piece does
    on_gpu: bool = False  # the cores go on reading while the cards count
    cards_wait: bool = True  # for a full batch; cards that keep their draws take whatever is ready
    spare_cores: int = 1  # a job may count on several threads if there are fewer pieces than these
    readers_a_gpu: int = 0  # how many processes may use each card to read genotypes
    pieces_a_job: int = 1  # at most, where the process that reads also counts


def on_this_machine(study: Study, choice: DeviceChoice, cores: int) -> Batching:
    """Return the batching for this machine's cores and any GPUs."""
    budget = min(_MOST_BYTES_A_CORE * cores, _MOST_BYTES)
    batch_bytes = min(max(_worthwhile_batch(study), _BATCH_BYTES_A_CORE * cores), budget)
    if choice.device == "gpu":
        cards = tuple(choice.backends(cores))
        keeps_draws = _draw_bytes(study) <= cards[0].kept_bytes
        readers = _readers_a_gpu(study, cards, cores)
        # One batch is gathered while another is counted.
        return Batching(batch_bytes // 2, cards, on_gpu=True, cards_wait=not keeps_draws, readers_a_gpu=readers)
    if _draw_bytes(study) <= _SMALL_DRAWS:
        return Batching(0, spare_cores=cores)
    if len(study.every_analysis) >= 2 * cores:
        return Batching(batch_bytes, tuple(choice.backend(1) for _ in range(cores)))
    return Batching(batch_bytes, (choice.backend(cores),))


def _readers_a_gpu(study: Study, cards: tuple[Backend, ...], cores: int) -> int:
    """Return how many processes should read genotypes on each card, in the memory that its draws leave."""
    if bytes_for_gpu(study.sources) < _LEAST_FILE_BYTES_A_CORE * cores:
        return 0
    spare_bytes = min(
        card.gpu.free_bytes() - min(_draw_bytes(study), card.kept_bytes + card.batch_bytes)
        for card in cards
        if card.gpu
    )
    return min(int(spare_bytes // _GPU_BYTES_A_READER), _MOST_READERS_A_GPU)


def on_a_cluster(study: Study) -> Batching:
    """Return the batching for Dask. Plans stay on the worker that made them, so it gets a batch's pieces together."""
    if _draw_bytes(study) <= _SMALL_DRAWS:
        return Batching(0)
    return Batching(min(_worthwhile_batch(study), _MOST_BYTES_A_CORE), pieces_a_job=_MOST_PIECES_A_JOB)


def _worthwhile_batch(study: Study) -> int:
    """Return the bytes of plans at which counting takes several times as long as drawing."""
    return _BATCH_BYTES_A_PERSON * sum(map(_people, study.every_analysis))


def _draw_bytes(study: Study) -> float:
    """Return the size of all the scan's draws."""
    bytes_a_permutation = sum(analysis.permutations[AUTOSOME].bytes_each for analysis in study.every_analysis)
    return bytes_a_permutation * study.inference.perms


def _people(analysis: TraitAnalysis) -> int:
    return len(analysis.nulls[AUTOSOME].people)

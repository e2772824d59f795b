from collections import Counter

import numpy as np
import pytest

from gpuamelia.engine import cuda_source
from gpuamelia.engine.cuda_backend import CudaBackend
from gpuamelia.engine.draws import unpack
from gpuamelia.engine.numpy_backend import NumpyBackend
from gpuamelia.errors import RunError
from tests.engine.designs import DESIGNS, ready_to_count, scan
from tests.engine.host_gpu import compile_with_nvrtc, host_gpu


def counts(backend, design, perms, first=0):
    return backend.run(lambda: backend.count(*ready_to_count(design), perms, first))


def record_draws(backend, monkeypatch):
    """Return a Counter of the first permutation of each batch that the backend draws from now on."""
    drawn = Counter()
    draw = backend._draw

    def recording(permutations, first, size):
        drawn[first] += 1
        return draw(permutations, first, size)

    monkeypatch.setattr(backend, "_draw", recording)
    return drawn


@pytest.mark.parametrize("design", DESIGNS)
def test_scores_equal_numpys_to_the_last_bit(backend, design):
    packed, _, permutations = ready_to_count(design)
    backend.batch_limit = 96
    expected = NumpyBackend().scores(packed, permutations, 333)
    for found, wanted in zip(backend.scores(packed, permutations, 333), expected, strict=True):
        assert not np.isnan(wanted).any()
        assert np.ptp(wanted) > 0
        np.testing.assert_array_equal(backend.to_host(found), wanted)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("perms", "batch"), [(1, 32), (31, 32), (1057, 160), (1057, 4096)])
def test_counts_equal_numpys_whatever_the_batch(backend, design, perms, batch):
    packed, thresholds, permutations = ready_to_count(design)
    backend.batch_limit = batch
    scores = NumpyBackend().scores(packed, permutations, perms)
    for found, values, bounds in zip(counts(backend, design, perms), scores, thresholds, strict=True):
        np.testing.assert_array_equal(found, (values >= bounds[:, :, None]).sum(2))


@pytest.mark.parametrize("design", ["binary", "quantitative"])
def test_every_p_is_the_same_on_every_backend(backend, design):
    expected = scan(design, NumpyBackend())
    for test, findings in scan(design, backend).items():
        np.testing.assert_array_equal(findings["p"], expected[test]["p"], err_msg=test)


def test_counts_over_ranges_of_permutations_add_up(backend):
    early = counts(backend, "binary", 192)
    late = counts(backend, "binary", 308, first=192)
    np.testing.assert_equal(list(map(np.add, early, late)), counts(NumpyBackend(), "binary", 500))


def test_a_batch_is_drawn_once_for_all_reductions_and_kept_while_there_is_room(backend, monkeypatch):
    packed, _, permutations = ready_to_count("binary")
    assert len(packed) > 1
    backend.batch_limit = 128
    backend.kept_bytes = 2 * 128 * permutations.bytes_each
    drawn = record_draws(backend, monkeypatch)
    expected = counts(NumpyBackend(), "binary", 512)

    np.testing.assert_equal(counts(backend, "binary", 512), expected)
    assert drawn == {0: 1, 128: 1, 256: 1, 384: 1}
    np.testing.assert_equal(counts(backend, "binary", 512), expected)
    assert sorted(drawn.values()) == [1, 1, 2, 2]


@pytest.mark.parametrize("design", ["binary", "quantitative"])
def test_label_batches_are_the_shared_permutations(backend, design):
    _, _, permutations = ready_to_count(design)
    backend.batch_limit = 160
    backend.score_bytes = 64 * 8 * len(permutations.scheme)
    batches = [backend.to_host(labels) for labels in backend.label_batches(permutations, 333)]
    assert max(labels.nbytes for labels in batches) <= backend.score_bytes
    np.testing.assert_array_equal(np.hstack(batches), unpack(permutations.draw(0, 333))[:, :333])


def test_a_full_card_gets_smaller_batches_and_then_a_clear_error(monkeypatch):
    gpu = host_gpu()
    allocate = gpu.xp.empty
    room = 500_000

    def empty(*arguments):
        array = allocate(*arguments)
        if array.nbytes > room:
            raise MemoryError
        return array

    monkeypatch.setattr(gpu.xp, "empty", empty, raising=False)
    backend = CudaBackend(gpu)
    np.testing.assert_equal(counts(backend, "quantitative", 1000), counts(NumpyBackend(), "quantitative", 1000))
    assert backend.batch_bytes < 2 * room
    room = 0
    with pytest.raises(RunError, match="too little free memory"):
        counts(backend, "quantitative", 2000)


@pytest.mark.parametrize("design", DESIGNS)
def test_every_reduction_compiles_with_nvrtc(design):
    packed, _, permutations = ready_to_count(design)
    for program in {reduction.program for reduction in packed}:
        prelude = cuda_source.prelude(program, permutations.scheme.binary)
        compile_with_nvrtc(host_gpu().kernel("reduce.cu", "reduce_genes", prelude))


def test_a_batchs_launches_go_to_different_streams_with_no_wait_between_them():
    gpu = host_gpu()
    events = []

    class Stream:
        def __enter__(self):
            events.append(self)

        def __exit__(self, *error):
            pass

    gpu.xp.cuda.Stream = Stream
    gpu.xp.cuda.runtime.deviceSynchronize = lambda: events.append("wait")
    found = counts(CudaBackend(gpu), "binary", 64)
    assert events[0] == events[-1] == "wait"
    assert len(set(events[1:-1])) == len(events) - 2 == len(found) > 1

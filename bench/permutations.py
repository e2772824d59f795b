"""The section on counting permutations: each test's rate on each backend, and the peers' rates."""

from functools import cached_property
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from bench import peers, workloads
from bench.make_exome import Exome
from bench.markdown import rate, table, times
from bench.timing import cpu_clock, seconds
from gpuamelia.analysis.arrays import ArrayScanner
from gpuamelia.engine.devices import choose, open_backend
from gpuamelia.engine.formula import INPUTS, Formula
from gpuamelia.engine.numpy_backend import NumpyBackend
from gpuamelia.engine.packing import PackedReduction, pack
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, GeneReduction, Rows, WeightedCarriers
from gpuamelia.methods.registry import METHODS
from gpuamelia.model.codes import MISSING
from gpuamelia.model.people import Trait
from gpuamelia.options import Device, FilterOptions, InferenceOptions

_PERMS: dict[Device, int] = {"numpy": 512, "cpu": 9216, "gpu": 100_000}
_COLUMNS: dict[Device, str] = {"numpy": "NumPy", "cpu": "Numba", "gpu": "GPU"}
_GPU_COPIES = 100  # of the genes, so that a launch fills the card
_MAF = 0.05


class OneTest(NamedTuple):
    """One test's reduction, with nothing else fused into it."""

    reduction: GeneReduction
    permutations: Permutations

    def permutations_a_second(self, device: Device) -> float:
        """Return the rate for all its genes together, with the draws already made."""
        copies = _GPU_COPIES if device == "gpu" else 1
        perms = min(_PERMS[device], int(2e9 / self.permutations.bytes_each))
        packed = pack(self._copied(copies), shortcuts=self.permutations.scheme.binary)
        backend = open_backend(device, threads=1)
        backend.kept_bytes = max(backend.kept_bytes, 2**31)

        def count() -> None:
            backend.run(lambda: backend.count([packed], [np.zeros(packed.shape)], self.permutations, perms))

        count()
        return copies * perms / seconds(count, perf_counter if device == "gpu" else cpu_clock)

    def _copied(self, copies: int) -> GeneReduction:
        """Return copies of the genes. Each has other carriers, or it would find their labels in the cache."""
        copied = self.reduction.take(np.tile(np.arange(self.reduction.genes), copies))
        people = len(self.permutations.scheme)
        for carriers in copied.rows.carrier_sums.values():
            by_copy = carriers.person.reshape(copies, -1)
            by_copy[:] = (by_copy + np.arange(copies)[:, None] * people // copies) % people
        return copied


class GenesInMemory:
    """A simulated study's genes, as arrays."""

    def __init__(self, design: Exome) -> None:
        self.design = design
        self.arrays = design.as_arrays()

    @cached_property
    def is_rare(self) -> np.ndarray:
        """Which variants the tests use."""
        codes = self.arrays["codes"]
        called = codes != MISSING
        return (codes * called).sum(axis=1) < _MAF * 2 * called.sum(axis=1)

    def alone(self, test: str, binary: bool = True, **filters: Any) -> OneTest:
        """Return one test on these genes."""
        people = self.design.people
        values = self.design.is_case * 1.0 if binary else self.design.height
        trait = Trait("y", binary, np.arange(people), values, np.empty((people, 0)), (), np.zeros(people, int))
        filter_options = FilterOptions(maf=(_MAF,), quality="genotype", **filters)
        scanner = ArrayScanner(trait, people, filter_options, InferenceOptions(tests=(test,)), NumpyBackend())
        (plan,) = scanner.plans(**self.arrays)
        pending = plan.pending[test]
        fused = plan.reductions[pending.counts_index].reduction
        reduction = GeneReduction(fused.rows, tuple(fused.statistics[tail] for tail in pending.tails))
        return OneTest(reduction, scanner.analysis.permutations[plan.ploidy_region])

    def rates(self, devices: list[Device], test: str, **options: Any) -> dict[Device, float]:
        """Return a test's variant-permutations a second, on each device."""
        one_test = self.alone(test, **options)
        return {device: self.is_rare.sum() * one_test.permutations_a_second(device) for device in devices}


def each_test() -> list[str]:
    devices: list[Device] = ["numpy", "cpu", "gpu"] if choose("auto").gpus else ["numpy", "cpu"]
    genes = GenesInMemory(Exome(200, planted=False))
    tests = {name: test for name, test in METHODS.items() if test.define}
    rates = {f"`{name}`": genes.rates(devices, name) for name, test in tests.items() if test.binary}
    for name in "vt", "skat", "skato", "wod5":
        rates[f"`{name}`, quantitative"] = genes.rates(devices, name, binary=False)
    rates["`amelia`, `--maf-from cases`"] = genes.rates(devices, "amelia", maf_from="cases")
    for label, design in (
        ("200 people", Exome(500, people=200, planted=False)),
        ("1:49 cases", Exome(200, case_share=0.02, planted=False)),
        ("50,000 people", Exome(20, people=50_000, planted=False)),
    ):
        rates[f"`amelia`, {label}"] = GenesInMemory(design).rates(devices, "amelia")
    rows = [[name, *map(rate, by_device.values())] for name, by_device in rates.items()]

    amelia = rates["`amelia`"]["cpu"]
    peer_rates = peers.plink(workloads.EXOME_500) | peers.skat(genes.arrays, genes.is_rare, genes.design.is_case)
    peer_rows = [[name, rate(value), times(amelia / value)] for name, value in peer_rates.items()]

    one_test = genes.alone("amelia")
    operations = _operations(pack(one_test.reduction, shortcuts=True)) / genes.is_rare.sum()
    # The two take turns, so that a slow spell hits neither alone.
    turns = [(one_test.permutations_a_second("cpu"), _peak_operations(one_test.permutations)) for _ in range(5)]
    permutations_a_second, peak = np.max(turns, axis=0)
    share_of_peak = permutations_a_second * genes.is_rare.sum() * operations / peak
    return [
        "Variant-permutations a second, for each test alone, on one core or one GPU. The genes are the exome's, in "
        "1,000 cases and 1,000 controls unless the row says otherwise. Every test is credited with all variants under "
        "`--maf`, though `t1` uses only the rarest. Drawing the permutations is left out, as all genes and tests "
        "share it.",
        table(["test", *(_COLUMNS[device] for device in devices)], rows),
        "None of the peers offers AMELIA or weighs calls by quality, so their rows compare different statistics, and "
        "most of the lead is the algorithm.",
        table(["peer, one core", "rate", "AMELIA's lead"], peer_rows),
        f"The limit is arithmetic. AMELIA needs {operations:.1f} float64 operations a variant-permutation. So it runs "
        f"at {share_of_peak:.0%} of the {rate(peak)} a second that a core reaches on a statistic that "
        "only multiplies and adds.",
    ]


def _operations(packed: PackedReduction) -> int:
    """Return the float64 operations that a reduction's rows take in one permutation."""

    def of(formula: Formula) -> int:
        return sum(step.operation not in INPUTS for step in formula.steps) + len(formula.outputs)

    program, arrays = packed
    lean = arrays.is_lean
    digits = sum(size.bit_length() for size in np.diff(arrays.member_offsets).tolist())
    in_carrier_sums = arrays.single_change.size + len(arrays.weight) + digits
    return in_carrier_sums + lean.sum() * of(program.lean_terms) + (~lean).sum() * of(program.terms)


def _arithmetic_terms(row: Any) -> tuple[Any, ...]:
    """Many chains of steps, so that the processor needn't wait for a step's result."""
    chains = [row.x + number for number in range(12)]
    for _ in range(8):
        chains = [value * row.step + row.step for value in chains]
    return (sum(chains),)


def _peak_operations(permutations: Permutations) -> float:
    """Return one core's operations a second, on a statistic that does nothing but multiply and add."""
    size = 3000
    carriers = WeightedCarriers(np.arange(size + 1), np.zeros(size, np.int32), np.ones(size))
    rows = Rows(np.arange(0, size + 1, 30), {"x": carriers}, {"step": np.full(size, 0.5)}, ordered=np.ones(size, bool))
    statistic = Statistic(_arithmetic_terms, lambda gene, total: total)
    reduction = GeneReduction(rows, (BoundStatistic(statistic, np.ones(size // 30)),))
    return _operations(pack(reduction, shortcuts=True)) * OneTest(reduction, permutations).permutations_a_second("cpu")

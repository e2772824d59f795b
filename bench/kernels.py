"""The section on permutations: every test's rate on each backend, and the peers'."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from bench import peers
from bench.markdown import goal, rate, section, table, times
from bench.timing import cpu_clock, seconds
from bench.workloads import WORK, Workload, reference, simulated
from gpuamelia.engine.devices import choose, open_backend
from gpuamelia.engine.formula import LEAVES, Formula
from gpuamelia.engine.packing import PackedReduction, pack
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, GeneReduction, Rows, WeightedCarriers
from gpuamelia.methods.registry import METHODS
from gpuamelia.model.calls import Span
from gpuamelia.options import Device
from gpuamelia.run.pieces import Piece, first_round
from gpuamelia.run.reading import read
from gpuamelia.run.study import open_study
from gpuamelia.settings import Settings

PERMS: dict[Device, int] = {"numpy": 1024, "cpu": 18_432, "gpu": 100_000}
GPU_COPIES = 20  # of the genes, so that a launch fills the card


class Genes(NamedTuple):
    """A whole workload as one batch."""

    analysis: Any
    batch: Any

    @property
    def permutations(self) -> Permutations:
        return self.analysis.permutations[self.batch.ploidy_region]

    def fold(self, test: str) -> GeneReduction:
        self.analysis.tests = (test,)
        plan = self.analysis.plan(self.batch)
        return plan.jobs[plan.trials[test].fold].fold


def load(workload: Workload, **options: object) -> Genes:
    with TemporaryDirectory(dir=WORK) as scratch:
        study, _, _ = open_study(Settings.of(workload.files | {"tests": "all"} | options), Path(scratch))
        spans = [task.spans[0][1] for task in first_round(study)]
        batches, _ = read(study, Piece("all", ((0, Span(spans[0].start, spans[-1].stop)),)))
    return Genes(study.analyses[0], batches[0][0])


def folds_a_second(fold: GeneReduction, permutations: Permutations, device: Device) -> float:
    """Permutations of the whole fold a second, with the draws at hand: they are shared by all genes and tests."""
    copies, perms = GPU_COPIES if device == "gpu" else 1, PERMS[device]
    perms = min(perms, int(2e9 / permutations.bytes_each))
    packed = pack(fold.take(np.tile(np.arange(fold.genes), copies)), singles=permutations.null.binary)
    backend, thresholds = open_backend(device, 1), np.zeros(packed.shape)
    backend.kept_bytes = max(backend.kept_bytes, 2**31)

    def job() -> None:
        backend.run(lambda: backend.count([packed], [thresholds], permutations, perms))

    job()
    return copies * perms / seconds(job, perf_counter if device == "gpu" else cpu_clock)


def operations(packed: PackedReduction) -> int:
    """Float64 operations in one permutation of a fold's rows."""

    def steps(formula: Formula) -> int:
        return sum(op not in LEAVES for op, _ in formula.steps) + len(formula.outputs)

    program, arrays = packed
    lean = np.count_nonzero(np.diff(arrays.first_entry)[program.carrier_sums - 1 :: program.carrier_sums] == 0)
    full = len(arrays.row_constants) - lean
    return (
        arrays.single_change.size + len(arrays.weight) + lean * steps(program.lean_terms) + full * steps(program.terms)
    )


def _arithmetic(row: Any) -> tuple[Any, ...]:
    first, second = row.x, row.x + row.step
    for _ in range(40):
        first, second = first * row.step + row.step, second * row.step + row.step
    return (first + second,)


def peak_operations(permutations: Permutations, device: Device) -> float:
    """The rate of a fold that does nothing but multiply and add."""
    size = 3000
    tally = WeightedCarriers(np.arange(size + 1), np.zeros(size, np.int32), np.ones(size))
    rows = Rows(np.arange(0, size + 1, 30), {"x": tally}, {"step": np.full(size, 0.5)}, ordered=np.ones(size, bool))
    fold = GeneReduction(
        rows, (BoundStatistic(Statistic(_arithmetic, lambda gene, total: total), np.ones(size // 30)),)
    )
    return operations(pack(fold, singles=True)) * folds_a_second(fold, permutations, device)


def measure() -> str:
    devices: list[Device] = ["numpy", "cpu", *(["gpu"] if choose("auto").gpus else [])]  # type: ignore[list-item]

    def rates(genes: Genes, test: str) -> dict[Device, float]:
        fold, variants = genes.fold(test), len(genes.batch.sets.variants)
        return {device: variants * folds_a_second(fold, genes.permutations, device) for device in devices}

    def permutation_tests(genes: Genes) -> dict[str, dict[Device, float]]:
        return {test: rates(genes, test) for test in tuple(genes.analysis.tests) if METHODS[test].define}

    genes = load(reference(500))
    binary = permutation_tests(genes)
    quantitative = permutation_tests(load(simulated(2000, 200), trait="height"))
    shapes = {
        "200 people": rates(load(simulated(200, 500)), "amelia"),
        "2,000 people, 1:49": rates(load(simulated(2000, 200, case_share=0.02)), "amelia"),
        "50,000 people": rates(load(simulated(50_000, 100)), "amelia"),
        "2,000 people, `--maf-from cases`": rates(load(simulated(2000, 200), maf_from="cases"), "amelia"),
    }
    others = (
        peers.plink(reference(500)) | peers.skat(genes.batch.sets, genes.permutations.null.outcome) | peers.trials(2000)
    )
    rows = [(f"`{test}`", own) for test, own in binary.items()]
    rows += [(f"`{test}`, quantitative", own) for test, own in quantitative.items()]
    rows += [(f"`amelia`, {shape}", own) for shape, own in shapes.items()]

    amelia = binary["amelia"]
    work = operations(pack(genes.fold("amelia"), singles=True)) / len(genes.batch.sets.variants)
    shares = [
        f"{amelia[device] * work / peak:.0%} of the {rate(peak)} a second that the {name} reaches"
        for device, name in (("cpu", "core"), ("gpu", "GPU"))
        if device in devices and (peak := peak_operations(genes.permutations, device))
    ]
    return section(
        "Permutations",
        "Variant-permutations a second, each test alone, on one core or one GPU. Binary traits use the 500-gene "
        "workload, and the other rows simulated studies. Every test is credited with all variants under `--maf`, "
        "though `t1` and `wod1` use only the rarest. Drawing the permutations is left out, as all genes and tests "
        "share it; the scans below include it.",
        table(["test", "NumPy", "Numba", "GPU"], ([name, *(rate(own.get(d)) for d in PERMS)] for name, own in rows)),
        "None of the peers offers AMELIA or weighs calls by quality, so their rows compare different statistics, and "
        "most of the lead is the algorithm. The trials are plain AMELIA loops, kept with the public data.",
        table(
            ["peer, one core", "rate", "AMELIA's lead"],
            (
                [name, rate(value), times(amelia["numpy" if "NumPy" in name else "cpu"] / value)]
                for name, value in others.items()
            ),
        ),
        table(["comparison", "figure", "target"], _targets(binary, shapes["50,000 people"], others)),
        f"The limit is arithmetic. AMELIA needs {work:.1f} float64 operations a variant-permutation, so it runs at "
        f"{', and '.join(shares)} in a fold that only multiplies and adds.",
    )


def _targets(
    binary: dict[str, dict[Device, float]], large: dict[Device, float], others: dict[str, float]
) -> list[list[str]]:
    amelia = binary["amelia"]
    slowest = min((test for test in binary if test != "skato"), key=lambda test: binary[test]["cpu"])
    slowest_of_all = min(own["cpu"] for own in binary.values())
    ratios = [
        ("AMELIA on one core, against the Numba trial", amelia["cpu"], others.get("Numba trial"), 2),
        ("AMELIA on NumPy, against the NumPy trial", amelia["numpy"], others.get("NumPy trial"), 3),
        ("AMELIA on one core, against PLINK's set test", amelia["cpu"], others.get("PLINK 1.9 set test"), 50),
        ("the slowest binary test, against PLINK's set test", slowest_of_all, others.get("PLINK 1.9 set test"), 20),
    ]
    rows = [
        [what, times(own / peer), goal(f"{least}x", own >= least * peer)] for what, own, peer, least in ratios if peer
    ]
    behind = amelia["cpu"] / binary[slowest]["cpu"]
    rows.append(
        [
            f"AMELIA against the slowest binary test but `skato` (`{slowest}`)",
            times(behind),
            goal("at most 3x", behind <= 3),
        ]
    )
    for people, own, least in ("2,000", amelia.get("gpu"), 5e11), ("50,000", large.get("gpu"), 6e10):
        target = f"{rate(least)} on an H100"
        rows.append([f"AMELIA on a GPU, {people} people", rate(own), goal(target, own >= least) if own else target])
    return rows

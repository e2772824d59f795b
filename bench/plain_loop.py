"""The section on processors without AVX-512: the command's AMELIA, beside a straightforward Numba loop.

Run as a program, it repeats the loop until its input is closed, and prints its variant-permutations a second. Numba
reads the processor to compile for when it is imported, so each processor needs a new process.
"""

import os
import subprocess
import sys
from collections.abc import Mapping
from select import select
from subprocess import PIPE

import numba
import numpy as np

from bench import workloads
from bench.make_exome import Exome
from bench.markdown import rate, table, times
from bench.permutations import GenesInMemory
from bench.timing import cpu_clock, only_cores, scan_once
from gpuamelia.engine.draws import unpack
from gpuamelia.model.arrays import Flags, Floats, Ints

PROCESSORS = {
    "this processor": {},
    "AVX2": {"NUMBA_CPU_NAME": "znver3", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt"},
}
_FEW_PERMS = 10_000
_MANY_PERMS = 410_000


def beside_the_command() -> list[str]:
    workload = workloads.NULL_2000
    variants = GenesInMemory(workload.design).is_rare.sum()
    options = {"tests": "amelia", "refine": False, "report": False, "threads": 1, "device": "cpu"}
    rows = []
    for name, environment in PROCESSORS.items():
        scan_once(workloads.WARM_UP, environment, **options)
        with only_cores(1), _plain_loop_running(environment) as plain_loop:
            few = scan_once(workload, environment, perms=_FEW_PERMS, **options).cpu_seconds
            many = scan_once(workload, environment, perms=_MANY_PERMS, **options).cpu_seconds
            plain = float(plain_loop.communicate()[0])
        ours = variants * (_MANY_PERMS - _FEW_PERMS) / (many - few)
        rows.append([name, rate(ours), rate(plain), times(ours / plain)])
    return [
        "Variant-permutations a CPU second, on 2,000 null genes of the exome. The command's rate comes from the "
        f"difference between {_MANY_PERMS:,} and {_FEW_PERMS:,} permutations, so it includes drawing them. The plain "
        "loop (`bench/plain_loop.py`) keeps a byte for each label and leaves the vectorising to Numba, and its labels "
        "are drawn beforehand. The two share one core while they are timed, so that a slow spell hits both alike. "
        "The AVX2 row compiles both for a Zen 3, by `NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES`.",
        table(["compiled for", "the command", "a plain loop", "ratio"], rows),
    ]


def _plain_loop_running(environment: Mapping[str, str]) -> subprocess.Popen[str]:
    """Return a process that has begun to time the plain loop."""
    command = [sys.executable, "-m", __name__]
    process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, env={**os.environ, **environment})
    assert process.stdout is not None
    process.stdout.readline()
    return process


@numba.njit(error_model="numpy", fastmath={"contract"})
def _add_up_cases(carriers: tuple[Ints, Ints, Floats], variant: int, labels: Flags, in_cases: Floats) -> float:
    """Fill `in_cases` with the weight of a variant's carriers who are cases, and return the weight of them all."""
    offsets, person, weight = carriers
    for permutation in range(len(in_cases)):
        in_cases[permutation] = 0
    total = 0.0
    for entry in range(offsets[variant], offsets[variant + 1]):
        is_case = labels[person[entry]]
        quality = weight[entry]
        total += quality
        for permutation in range(len(in_cases)):
            in_cases[permutation] += quality if is_case[permutation] else 0.0
    return total


@numba.njit(fastmath={"contract"})
def _distances(het: float, hom: float, size: float, per_pair: float) -> tuple[float, float]:
    """Return a group's mean distance between two people's genotypes, and the sum of squares about that mean."""
    opposite = 2 * (size - het - hom) * hom
    total = het * (size - het) + opposite
    mean = total * per_pair
    return mean, total - total * mean + opposite


@numba.njit(error_model="numpy", fastmath={"contract"})
def _amelia(variant_offsets: Ints, hets: tuple, homs: tuple, labels: Flags) -> Floats:
    """Return genes x permutations of scores, for two groups of equal size."""
    people, permutations = labels.shape
    size = people / 2
    per_pair = 2 / (size * (size - 1))
    scores = np.empty((len(variant_offsets) - 1, permutations))
    het = np.empty(permutations)
    hom = np.empty(permutations)
    for gene in range(len(scores)):
        between = np.zeros(permutations)
        within = np.zeros(permutations)
        for variant in range(variant_offsets[gene], variant_offsets[gene + 1]):
            all_het = _add_up_cases(hets, variant, labels, het)
            all_hom = _add_up_cases(homs, variant, labels, hom)
            for k in range(permutations):
                case_mean, case_squares = _distances(het[k], hom[k], size, per_pair)
                control_mean, control_squares = _distances(all_het - het[k], all_hom - hom[k], size, per_pair)
                between[k] += (case_mean - control_mean) ** 2 * per_pair
                within[k] += case_squares + control_squares
        scores[gene] = between / within
    return scores


if __name__ == "__main__":
    reduction, permutations = GenesInMemory(Exome(500)).alone("amelia")
    hets, homs = map(tuple, reduction.rows.carrier_sums.values())
    labels = unpack(permutations.draw(0, 1024)).astype(bool)
    _amelia(reduction.rows.offsets, hets, homs, labels)
    print("ready", flush=True)
    start = cpu_clock()
    rounds = 0
    while not select([sys.stdin], [], [], 0)[0]:
        _amelia(reduction.rows.offsets, hets, homs, labels)
        rounds += 1
    print(rounds * reduction.rows.offsets[-1] * 1024 / (cpu_clock() - start))

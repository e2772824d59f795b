"""Prints a program as C, in front of kernels/fold.cu, and works out the kernel's launch. Needs no GPU."""

import math
from collections.abc import Callable
from importlib.resources import files

from gpuamelia.engine.formula import Formula
from gpuamelia.engine.program import Program

# Fused multiply-adds round differently from the CPU backends.
COMPILE_OPTIONS = ("--std=c++17", "--fmad=false")
THREADS = 128  # a block

_TEMPLATES = {
    "tally": "tally[{}][lane]",
    "sum": "state[{}][lane]",
    "row": "constants[{}]",
    "gene": "constants[{}]",
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "absolute": "fabs({})",
    "sqrt": "sqrt({})",
    "less": "{} < {}",
    "where": "{} ? {} : {}",
    "maximum": "fmax({}, {})",
    "lookup": "table[(long long){}]",
}


def lanes(program: Program) -> int:
    """Permutations a thread: as many as leave the state and tallies in registers."""
    values = program.sums + program.peaks + program.carrier_sums
    return 8 if values <= 5 else 4 if values <= 12 else 2


def grid(program: Program, genes: int, size: int) -> tuple[int, int]:
    return genes, math.ceil(size / (THREADS * lanes(program)))


def source(program: Program, binary: bool) -> str:
    sizes = {
        "BINARY": int(binary),
        "LANES": lanes(program),
        "TALLIES": program.carrier_sums,
        "SUMS": program.sums,
        "PEAKS": program.peaks,
        "PARTS": len(program.scores.outputs),
        "ROW_COLUMNS": len(program.row_columns),
        "GENE_COLUMNS": len(program.gene_columns),
        "INFINITE": "__longlong_as_double(0x7FF0000000000000ll)",
    }
    state, tally = "double (&state)[SUMS + PEAKS][LANES]", "const double (&tally)[TALLIES][LANES]"
    peak = "state[SUMS + {0}][lane]"
    return "\n".join(
        [
            *(f"#define {name} {value}" for name, value in sizes.items()),
            _function("terms", f"{state}, {tally}", program.terms, "state[{0}][lane] += {1};"),
            _function("lean_terms", f"{state}, {tally}", program.lean_terms, "state[{0}][lane] += {1};"),
            _function("running", state, program.running, f"{peak} = fmax({peak}, {{1}});"),
            _function("scores", f"double (&score)[PARTS], {state}", program.scores, "score[{0}] = {1};"),
            files("gpuamelia.kernels").joinpath("fold.cu").read_text(),
        ]
    )


def _function(name: str, parameters: str, formula: Formula, result: str) -> str:
    lines: list[str] = []

    def named(expression: Callable[..., str]) -> Callable[..., str]:
        def declare(*arguments: object) -> str:
            lines.append(f"const auto v{len(lines)} = {expression(*arguments)};")
            return f"v{len(lines) - 1}"

        return declare

    operations = {op: named(template.format) for op, template in _TEMPLATES.items()}
    operations["number"] = named(lambda value: repr(value).replace("inf", "INFINITE"))
    results = [result.format(place, value) for place, value in enumerate(formula.run(operations))]
    head = (
        f"__device__ __forceinline__ void {name}({parameters}, const double* constants, const double* table, int lane)"
    )
    return "\n    ".join([head + " {", *lines, *results]) + "\n}"

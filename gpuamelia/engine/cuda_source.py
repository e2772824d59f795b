"""Prints a program as the C functions that kernels/reduce.cu calls. It needs no GPU."""

from collections.abc import Callable, Mapping

from gpuamelia.engine.equal_weights import DIGITS
from gpuamelia.engine.formula import Formula
from gpuamelia.engine.program import Program

_C_OF_OPERATION = {
    "carrier_sum": "carrier_sums[{}][lane]",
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


def lanes_per_thread(program: Program, binary: bool) -> int:
    """Return how many permutations a thread takes: as many as leave its state and carrier sums in registers."""
    values = program.sums + program.peaks + program.carrier_sums
    if values <= 4 and binary:
        return 16  # On an H100 this beat 8, as each word of labels is then fetched half as often.
    if values <= 5:
        return 8
    return 4 if values <= 12 else 2


def definitions(binary: bool, constants: Mapping[str, object]) -> str:
    """Return C text that defines some constants, BINARY, and label_t, which is the type of a batch's elements."""
    lines = [f"#define {name} {value}" for name, value in {"BINARY": int(binary), **constants}.items()]
    return "\n".join([*lines, f"typedef {'unsigned' if binary else 'double'} label_t;"])


def prelude(program: Program, binary: bool, lanes: int | None = None) -> str:
    """Return the C text that a kernel needs in order to run a program, with `lanes` permutations in each thread.

    It defines the sizes below, the type of a batch's elements, and four functions. Each works on one lane, and ends
    with the parameters `constants` (of the row or the gene), `table` and `lane`:

        terms(state, carrier_sums, ...)       adds a row's terms to the sums
        lean_terms(state, carrier_sums, ...)  does the same for a row whose last carrier list is empty
        running(state, ...)                   updates the running maxima
        scores(score, state, ...)             writes each statistic's score
    """
    sizes = {
        "LANES": lanes or lanes_per_thread(program, binary),
        "CARRIER_SUMS": program.carrier_sums,
        "SUMS": program.sums,
        "PEAKS": program.peaks,
        "STATISTICS": len(program.scores.outputs),
        "ROW_COLUMNS": len(program.row_columns),
        "GENE_COLUMNS": len(program.gene_columns),
        "DIGITS": DIGITS,
        "INFINITE": "__longlong_as_double(0x7FF0000000000000ll)",
    }
    state = "double (&state)[SUMS + PEAKS][LANES]"
    carrier_sums = "const double (&carrier_sums)[CARRIER_SUMS][LANES]"
    add_to_sum = "state[{index}][lane] += {value};"
    raise_peak = "state[SUMS + {index}][lane] = fmax(state[SUMS + {index}][lane], {value});"
    pieces = [
        definitions(binary, sizes),
        _function("terms", f"{state}, {carrier_sums}", program.terms, add_to_sum),
        _function("lean_terms", f"{state}, {carrier_sums}", program.lean_terms, add_to_sum),
        _function("running", state, program.running, raise_peak),
        _function("scores", f"double (&score)[STATISTICS], {state}", program.scores, "score[{index}] = {value};"),
    ]
    return "\n".join(pieces)


def _function(name: str, parameters: str, formula: Formula, use_output: str) -> str:
    """Return a C function with a line for each of a formula's steps, and then `use_output` for each output."""
    lines: list[str] = []

    def as_variable(expression: Callable[..., str]) -> Callable[..., str]:
        def declare(*arguments: object) -> str:
            variable = f"v{len(lines)}"
            lines.append(f"const auto {variable} = {expression(*arguments)};")
            return variable

        return declare

    operations = {operation: as_variable(template.format) for operation, template in _C_OF_OPERATION.items()}
    operations["number"] = as_variable(lambda value: repr(value).replace("inf", "INFINITE"))
    outputs = formula.run(operations)
    lines += [use_output.format(index=index, value=value) for index, value in enumerate(outputs)]
    all_parameters = f"{parameters}, const double* constants, const double* table, int lane"
    return "\n    ".join([f"__device__ __forceinline__ void {name}({all_parameters}) {{", *lines]) + "\n}"

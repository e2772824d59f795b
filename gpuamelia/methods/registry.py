"""Every test, and the traits and options that it suits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gpuamelia.errors import OptionError
from gpuamelia.methods import collapsing, genotypes, kernel, matching, scores
from gpuamelia.methods.collapsing import Predictor
from gpuamelia.methods.definition import GeneData, PermutationTest
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.sets.collector import Needs


@dataclass(frozen=True, kw_only=True)
class AssociationTest:
    define: Callable[[GeneData], PermutationTest] | None = None  # a permutation test
    predictor: Predictor | None = None  # what a regression, or its permutation form, is on
    cutoff: float = 1.0  # within --maf
    each_variant: bool = False
    binary: bool = True
    quantitative: bool = True
    one_sided: bool = False
    reselects: bool = False  # can redo --maf-from in every permutation
    literal: bool = False
    weighted: bool = False
    needs_missing: bool = False
    blind_to_majority: bool = False


def _on(predictor: Predictor, *, permuted: bool) -> AssociationTest:
    define = partial(collapsing.permutation_form, predictor) if permuted else None
    return AssociationTest(define=define, predictor=predictor, one_sided=True, reselects=True, literal=True)


_matching = partial(AssociationTest, quantitative=False, reselects=True, literal=True, blind_to_majority=True)
_burden = partial(AssociationTest, one_sided=True, reselects=True, weighted=True)

OMNIBUS = "omnibus"
METHODS = {
    "amelia": _matching(define=matching.amelia),
    "kbat": _matching(define=matching.kbat),
    "ariel": _on(collapsing.ariel_shares, permuted=False),
    "collapsing": _on(collapsing.collapsing_shares, permuted=False),
    "ariel-perm": _on(collapsing.ariel_shares, permuted=True),
    "collapsing-perm": _on(collapsing.collapsing_shares, permuted=True),
    "t1": _burden(define=scores.plain_burden, cutoff=0.01),
    "t5": _burden(define=scores.plain_burden, cutoff=0.05),
    "we": _burden(define=scores.weighted_burden),
    "vt": AssociationTest(define=scores.variable_threshold, one_sided=True, weighted=True),
    "skat": AssociationTest(define=kernel.skat, reselects=True, weighted=True, needs_missing=True),
    "skato": AssociationTest(define=kernel.skato, weighted=True, needs_missing=True),
    "calpha": AssociationTest(define=scores.calpha, quantitative=False, reselects=True, weighted=True),
    "cmc": AssociationTest(define=genotypes.cmc, one_sided=True),
    "kbac": AssociationTest(define=genotypes.kbac, quantitative=False, one_sided=True),
    "wod1": AssociationTest(define=genotypes.wod, cutoff=0.01, binary=False),
    "wod5": AssociationTest(define=genotypes.wod, cutoff=0.05, binary=False),
    "single": AssociationTest(define=scores.one_variant, each_variant=True, one_sided=True),
    OMNIBUS: AssociationTest(one_sided=True, reselects=True, literal=True),
}
# What the call-rate guard checks ARIEL and collapsing against.
CARRIED_COUNT = AssociationTest(define=partial(collapsing.permutation_form, collapsing.carried_counts))
_DEFAULT = ("amelia", "kbat", "ariel", "collapsing")


def in_omnibus(name: str) -> bool:
    return METHODS[name].define is not None and not METHODS[name].each_variant


def choose_tests(trait: str, binary: bool, filters: FilterOptions, inference: InferenceOptions) -> tuple[str, ...]:
    """The tests for a trait, in the order asked for. One that is named but doesn't suit is refused."""
    if filters.maf_from != "all" and not binary:
        raise OptionError(f"--maf-from {filters.maf_from} needs cases and controls, and {trait} is quantitative.")

    def objection(name: str) -> str | None:
        method = METHODS[name]
        if not (method.binary if binary else method.quantitative):
            if binary:
                return f"needs a quantitative trait, and {trait} has cases and controls"
            return f"needs cases and controls, and {trait} is quantitative (--extremes makes them from its tails)"
        if inference.alternative != "two-sided" and not method.one_sided:
            return f"has no direction, so it can't honour --alternative {inference.alternative}"
        if filters.maf_from != "all" and not method.reselects:
            return f"can't redo --maf-from {filters.maf_from} in every permutation"
        if inference.null == "literal" and not method.literal:
            return "has no --null literal form"
        return None

    tests: list[str] = []
    for name in (name.lower() for name in inference.tests):
        if name == "all":
            tests += [name for name in METHODS if not objection(name)]
        elif name not in METHODS:
            raise OptionError(f"--tests: there is no test {name!r}. Choose from {', '.join(METHODS)}, or all.")
        elif reason := objection(name):
            raise OptionError(f"--tests: {name} {reason}. Leave it out, or use --tests all for those that suit.")
        else:
            tests.append(name)
    if OMNIBUS in tests and not any(map(in_omnibus, tests)):
        raise OptionError("--tests: omnibus combines the other permutation tests, and there are none. Add some.")
    return tuple(dict.fromkeys(tests or [name for name in _DEFAULT if not objection(name)]))


def check_weights(tests: set[str]) -> None:
    if not any(METHODS[name].weighted for name in tests):
        weighted = ", ".join(name for name, method in METHODS.items() if method.weighted)
        raise OptionError(f"--weights: none of the chosen tests takes variant weights. These do: {weighted}.")


def needs_of(tests: tuple[str, ...], inference: InferenceOptions) -> Needs:
    methods = [METHODS[name] for name in tests]
    missing = any(method.needs_missing for method in methods)
    return Needs(
        coverage=any(method.predictor for method in methods),
        uncertain_calls="uncertain" if inference.null == "literal" else "missing" if missing else "none",
        unweighted=not all(METHODS[name].weighted for name in tests if name != OMNIBUS),
    )

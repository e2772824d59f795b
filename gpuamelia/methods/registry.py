"""Every test: where it is defined, what it is called, and the traits and options that it suits.

This module imports neither NumPy nor Numba, so that `--help` can list the tests at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuamelia.errors import OptionError
from gpuamelia.options import FilterOptions, InferenceOptions

if TYPE_CHECKING:
    from gpuamelia.methods.collapsing import Predictor
    from gpuamelia.methods.definition import PermutationTest
    from gpuamelia.methods.gene_arrays import ArrayStatistic
    from gpuamelia.methods.gene_data import GeneData
    from gpuamelia.model.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class AssociationTest:
    """One entry of `--tests`."""

    display_name: str  # For headings, as in "SKAT-O".
    description: str  # For a methods paragraph. It completes the sentence "We applied ...".

    # A test has one of these four. `define` gives a permutation test that reduces row by row, which is the fastest
    # kind and can be refined. `array_statistic` gives any other permutation test. `predictor` gives a regression.
    # `direct` gives columns of results for a test that needs no permutations.
    define: "Callable[[GeneData], PermutationTest] | None" = None
    array_statistic: "ArrayStatistic | None" = None
    predictor: "Predictor | None" = None
    direct: "Callable[[GeneData], dict[str, Floats]] | None" = None
    # For a regression: the test that permutes its predictor.
    permutation_form: str | None = None
    # For a test that weights each carrier by their calls: the same test without, which the call-rate guard turns to.
    unweighted_form: str | None = None
    # Its weights are those of multi-site genotypes, which a missing call changes where variants are linked.
    by_genotype: bool = False

    # The variants that it runs on.
    maf_cutoff: float = 1.0  # Only those below this frequency, as well as below --maf.
    each_variant: bool = False  # Each variant is tested alone, and the best one stands for the gene.

    # The traits and options that it suits.
    binary: bool = True
    quantitative: bool = True
    signed: bool = False  # It has a direction, and so two tails, and can honour --alternative.
    reselects: bool = False  # It can redo --maf-from in every permutation.
    literal: bool = False  # It has a form for --null literal.
    weighted: bool = False  # It takes --weights.
    beta_weighted: bool = False  # It takes --beta.
    in_all: bool = True  # --tests all runs it. A slow test runs only when it is named.

    # What it needs to have kept besides the carriers.
    needs_missing_calls: bool = False
    needs_quality_sums: bool = False  # Each carrier's sums of quality, and of being called, over the gene.

    blind_to_majority: bool = False  # It can't tell a group of all carriers from a group of none.


def defined_in(module: str, function: str) -> Callable[..., Any]:
    """Return a function of a module of gpuamelia.methods, which is imported only when the function is called."""

    def call(*arguments: Any) -> Any:
        return getattr(import_module(f"gpuamelia.methods.{module}"), function)(*arguments)

    return call


_matching = partial(AssociationTest, quantitative=False, reselects=True, literal=True, blind_to_majority=True)
_collapsing = partial(AssociationTest, signed=True, reselects=True, literal=True, needs_quality_sums=True)
_burden = partial(AssociationTest, signed=True, reselects=True, weighted=True)

OMNIBUS = "omnibus"
CARRIED_COUNT = "carried count"
METHODS = {
    "amelia": _matching(
        display_name="AMELIA",
        description="AMELIA (Asimit et al. 2012)",
        define=defined_in("matching", "amelia"),
        unweighted_form="kbat",
    ),
    "kbat": _matching(
        display_name="KBAT",
        description="KBAT (as in Asimit et al. 2012)",
        define=defined_in("matching", "kbat"),
    ),
    "ariel": _collapsing(
        display_name="ARIEL",
        description="ARIEL (Asimit et al. 2012)",
        predictor=defined_in("collapsing", "ariel_shares"),
        permutation_form="ariel-perm",
    ),
    "collapsing": _collapsing(
        display_name="collapsing",
        description="the collapsing test (as in Asimit et al. 2012)",
        predictor=defined_in("collapsing", "collapsing_shares"),
        permutation_form="collapsing-perm",
    ),
    "ariel-perm": _collapsing(
        display_name="ARIEL by permutation",
        description="ARIEL by permutation (Asimit et al. 2012)",
        define=defined_in("collapsing", "ariel_by_permutation"),
        unweighted_form=CARRIED_COUNT,
    ),
    "collapsing-perm": _collapsing(
        display_name="collapsing by permutation",
        description="the collapsing test by permutation (as in Asimit et al. 2012)",
        define=defined_in("collapsing", "collapsing_by_permutation"),
        unweighted_form=CARRIED_COUNT,
    ),
    "t1": _burden(
        display_name="T1",
        description="a burden test below 1% frequency (T1; Price et al. 2010)",
        define=defined_in("burden", "fixed_threshold"),
        maf_cutoff=0.01,
    ),
    "t5": _burden(
        display_name="T5",
        description="a burden test below 5% frequency (T5; Price et al. 2010)",
        define=defined_in("burden", "fixed_threshold"),
        maf_cutoff=0.05,
    ),
    "we": _burden(
        display_name="WE",
        description="a frequency-weighted burden test (WE; Price et al. 2010)",
        define=defined_in("burden", "frequency_weighted"),
    ),
    "vt": _burden(
        display_name="VT",
        description="the variable-threshold test (VT; Price et al. 2010)",
        define=defined_in("burden", "variable_threshold"),
        reselects=False,
    ),
    "skat": AssociationTest(
        display_name="SKAT",
        description="SKAT (Wu et al. 2011)",
        define=defined_in("skat", "skat"),
        reselects=True,
        weighted=True,
        beta_weighted=True,
        needs_missing_calls=True,
    ),
    "skato": AssociationTest(
        display_name="SKAT-O",
        description="SKAT-O (Lee, Wu and Lin 2012)",
        define=defined_in("skat", "skato"),
        weighted=True,
        beta_weighted=True,
        needs_missing_calls=True,
    ),
    "calpha": AssociationTest(
        display_name="C-alpha",
        description="C-alpha (Neale et al. 2011)",
        define=defined_in("calpha", "calpha"),
        quantitative=False,
        reselects=True,
        weighted=True,
    ),
    "cmc": AssociationTest(
        display_name="CMC",
        description="a test of carrier status (CMC; Li and Leal 2008)",
        define=defined_in("multisite", "cmc"),
        signed=True,
    ),
    "kbac": AssociationTest(
        display_name="KBAC",
        description="KBAC (Liu and Leal 2010)",
        define=defined_in("multisite", "kbac"),
        unweighted_form=CARRIED_COUNT,
        by_genotype=True,
        quantitative=False,
        signed=True,
    ),
    "wod1": AssociationTest(
        display_name="WOD1",
        description="a reconstruction of weighted outlier detection below 1% frequency (WOD1; Ladouceur et al. 2012)",
        define=defined_in("multisite", "wod"),
        unweighted_form=CARRIED_COUNT,
        by_genotype=True,
        maf_cutoff=0.01,
        binary=False,
    ),
    "wod5": AssociationTest(
        display_name="WOD5",
        description="a reconstruction of weighted outlier detection below 5% frequency (WOD5; Ladouceur et al. 2012)",
        define=defined_in("multisite", "wod"),
        unweighted_form=CARRIED_COUNT,
        by_genotype=True,
        maf_cutoff=0.05,
        binary=False,
    ),
    "wss": AssociationTest(
        display_name="WSS",
        description="the weighted-sum rank test (Madsen and Browning 2009)",
        array_statistic=defined_in("rank_sum", "rank_sum"),
        quantitative=False,
        signed=True,
        in_all=False,
    ),
    "rarecover": AssociationTest(
        display_name="RareCover",
        description="RareCover (Bhatia et al. 2010)",
        array_statistic=defined_in("rarecover", "rarecover"),
        in_all=False,
    ),
    "rbt": AssociationTest(
        display_name="RBT",
        description="the replication-based test (Ionita-Laza et al. 2011)",
        define=defined_in("replication", "replication_based"),
        quantitative=False,
        signed=True,
        reselects=True,
    ),
    "acatv": AssociationTest(
        display_name="ACAT-V",
        description="ACAT-V (Liu et al. 2019)",
        direct=defined_in("acat", "acat_v"),
        beta_weighted=True,
    ),
    "single": AssociationTest(
        display_name="best single variant",
        description="the best single variant with Bonferroni's correction",
        define=defined_in("burden", "single_variant"),
        each_variant=True,
        signed=True,
    ),
    OMNIBUS: AssociationTest(
        display_name="omnibus",
        description="an omnibus test, the harmonic mean of a gene's p-values over the tests and masks (Wilson 2019)",
        signed=True,
        reselects=True,
        literal=True,
    ),
}
BUILT_IN = frozenset(METHODS)
# The plain count of the variants that a person carries. The call-rate guard uses it, and users can't ask for it.
_CARRIED_COUNT_TEST = AssociationTest(
    display_name="carried count",
    description="a test of the number of variants carried",
    define=defined_in("collapsing", "count_by_permutation"),
    signed=True,
)
_DEFAULT_BINARY_TESTS = ("amelia", "kbat", "ariel", "collapsing", "vt")
_DEFAULT_QUANTITATIVE_TESTS = ("ariel", "collapsing", "vt", "skat")


def find_test(name: str) -> AssociationTest:
    """Return an entry of METHODS, or the test that only the guard uses."""
    return _CARRIED_COUNT_TEST if name == CARRIED_COUNT else METHODS[name]


def choose_tests(trait: str, binary: bool, filters: FilterOptions, inference: InferenceOptions) -> tuple[str, ...]:
    """Return the tests for a trait, in the order asked for. One that is named but doesn't suit is refused."""
    if filters.maf_from != "all" and not binary:
        raise OptionError(f"--maf-from {filters.maf_from} needs cases and controls, and {trait} is quantitative.")
    objections = {name: _objection(test, trait, binary, filters, inference) for name, test in METHODS.items()}
    suitable = [name for name, objection in objections.items() if objection is None]
    if not inference.tests:
        defaults = _DEFAULT_BINARY_TESTS if binary else _DEFAULT_QUANTITATIVE_TESTS
        return tuple(name for name in defaults if name in suitable)

    chosen = []
    for name in map(str.lower, inference.tests):
        if name == "all":
            chosen += [each for each in suitable if METHODS[each].in_all]
        elif name not in METHODS:
            raise OptionError(f"--tests: there is no test {name!r:.60}. Choose from {', '.join(METHODS)}, or all.")
        elif objection := objections[name]:
            raise OptionError(f"--tests: {name} {objection}. Leave it out, or use --tests all for those that suit.")
        else:
            chosen.append(name)
    if set(chosen) == {OMNIBUS}:
        raise OptionError("--tests: omnibus combines the other tests, and there are none. Add some.")
    return tuple(dict.fromkeys(chosen))


def _objection(
    test: AssociationTest, trait: str, binary: bool, filters: FilterOptions, inference: InferenceOptions
) -> str | None:
    """Return why the test doesn't suit, to follow its name in a message, or None if it suits."""
    if binary and not test.binary:
        return f"needs a quantitative trait, and {trait} has cases and controls"
    if not binary and not test.quantitative:
        return f"needs cases and controls, and {trait} is quantitative (--extremes makes them from its tails)"
    if inference.alternative != "two-sided" and not test.signed:
        return f"has no direction, so it can't honour --alternative {inference.alternative}"
    if filters.maf_from != "all" and not test.reselects:
        return f"can't redo --maf-from {filters.maf_from} in every permutation"
    if inference.null == "literal" and not test.literal:
        return "has no --null literal form"
    return None


def check_beta(tests: set[str], inference: InferenceOptions) -> None:
    """Refuse --beta if none of these tests would use it."""
    if inference.beta != InferenceOptions.beta and not any(METHODS[name].beta_weighted for name in tests):
        weighted = ", ".join(name for name, test in METHODS.items() if test.beta_weighted)
        raise OptionError(f"--beta: none of the chosen tests has Beta weights. These do: {weighted}.")


def check_weights(tests: set[str]) -> None:
    """Refuse --weights if none of these tests would use them."""
    if not any(METHODS[name].weighted for name in tests):
        weighted = ", ".join(name for name, test in METHODS.items() if test.weighted)
        raise OptionError(f"--weights: none of the chosen tests takes variant weights. These do: {weighted}.")

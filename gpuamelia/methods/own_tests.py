"""Tests that users write themselves."""

import re
from functools import partial
from hashlib import sha256
from types import CodeType
from typing import Any

from gpuamelia.errors import OptionError
from gpuamelia.methods.gene_arrays import ArrayStatistic, GeneArrays
from gpuamelia.methods.registry import BUILT_IN, METHODS, AssociationTest


def add_test(name: str, statistic: ArrayStatistic, *, signed: bool = False, weighted: bool = False) -> None:
    """Let `scan` and `scan_gene` permute a statistic of your own, when `tests` has this name.

    `statistic(gene, labels)` returns one score for each column of `labels`, which is carriers x permutations: 1 for a
    case and 0 for a control, or a quantitative trait's residuals. `gene` is a `GeneArrays`. Write it with `gene.xp` in
    place of `numpy`, and it runs on a GPU too.

    Large scores are significant. If the statistic is `signed`, small ones are too: its p is twice the smaller tail,
    and it honours `alternative`. If it is `weighted`, it uses `gene.weights`, and variants with no weight are left out.
    """
    if name in BUILT_IN or name == "all" or not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise OptionError(f"A test can't be named {name!r:.60}. Give a new name of small letters, digits, - and _.")
    METHODS[name] = AssociationTest(
        display_name=name,
        description=f"a permutation test of our own ({name})",
        array_statistic=partial(_directed, statistic),
        signed=signed,
        weighted=weighted,
        in_all=False,
    )


def _directed(statistic: ArrayStatistic, gene: GeneArrays, labels: Any) -> Any:
    return gene.direction * gene.xp.asarray(statistic(gene, labels))


def code_digest(test: AssociationTest) -> str:
    """Return a digest that changes with the test's function and the values that it holds, but not its callees."""
    return sha256(repr([_code_of(test.array_statistic or test.define), test.signed]).encode()).hexdigest()


def _code_of(value: Any) -> Any:
    """Return what identifies a function or a value, without the addresses that differ from one run to the next."""
    if isinstance(value, partial):
        return [_code_of(part) for part in (value.func, *value.args, *value.keywords.values())]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, [_code_of(constant) for constant in value.co_consts]]
    if hasattr(value, "__code__"):
        named = [value.__globals__.get(name) for name in value.__code__.co_names]
        held = [*(value.__defaults__ or ()), *(cell.cell_contents for cell in value.__closure__ or ()), *named]
        return [_code_of(value.__code__), [item for item in held if isinstance(item, int | float | str)]]
    return value if isinstance(value, int | float | str) else type(value).__name__

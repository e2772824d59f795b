"""Results as named columns, before they become a table."""

from collections.abc import Sequence

import numpy as np

from gpuamelia.model.arrays import Flags, Ints

Findings = dict[str, np.ndarray]

NOTHING_PASSED = "no variant passed the filters"
EVERY_MASK = -1  # The mask of the omnibus test, which ranges over them all.

# What a set holds, whichever test is run on it.
COUNTS = ("n_variants", "case_carriers", "control_carriers", "case_homozygotes", "control_homozygotes")
EFFECTS = ("effect", "effect_low", "effect_high")
# What a permutation test, or the permutation form of a regression, says of its p-value.
P_VALUE = ("p", "p_low", "p_high", "p_unguarded", "perms", "method", "direction")

_NUMBERS = (
    *("statistic", "p", "p_low", "p_high", "perms", "p_unguarded", "p_asymptotic", "direction"),
    *("beta", "se", "odds_ratio", "or_low", "or_high"),
    *EFFECTS,
    *("best_mask", "best_p"),
)


def blank(size: int, note: str = "") -> Findings:
    """Return the findings of sets that have no variants and no results."""
    findings: Findings = {name: np.zeros(size) for name in COUNTS}
    findings |= {name: np.full(size, np.nan) for name in _NUMBERS}
    findings |= {name: np.full(size, "", object) for name in ("method", "best_test")}
    return findings | {"note": np.full(size, note, object)}


def taken(findings: Findings, rows: Ints | Flags) -> Findings:
    """Return a copy of some of the rows."""
    return {name: column[rows] for name, column in findings.items()}


def copied(findings: Findings) -> Findings:
    """Return a copy whose columns can be written to without changing these."""
    return {name: column.copy() for name, column in findings.items()}


def placed(findings: Findings, rows: Ints, size: int, note: str) -> Findings:
    """Return findings for `size` sets, with the given ones at these rows. The others get the note."""
    whole = blank(size, note)
    for name, column in findings.items():
        whole[name][rows] = column
    return whole


def joined(parts: Sequence[Findings]) -> Findings:
    """Return the rows of all the parts, one after another."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def add_note(findings: Findings, rows: Flags | Ints, note: str) -> None:
    """Add the note to these rows, after any that they have."""
    findings["note"][rows] = [with_note(earlier, note) for earlier in findings["note"][rows]]


def with_note(earlier: str, note: str) -> str:
    """Return the two notes as one. The earlier may be empty."""
    return f"{earlier}; {note}" if earlier else note


def smallest_in_groups(values: np.ndarray, group: Ints) -> Ints:
    """Return the index of each group's smallest value. Groups must ascend, and NaN counts as the largest."""
    group_starts = np.flatnonzero(np.diff(group, prepend=-1))
    return np.lexsort((values, group))[group_starts]

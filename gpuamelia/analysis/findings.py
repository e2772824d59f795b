"""Results as columns, before they become a table."""

from collections.abc import Sequence

import numpy as np

from gpuamelia.methods.gene_data import GeneData
from gpuamelia.model.arrays import Flags, Ints

Findings = dict[str, np.ndarray]

NOTHING_PASSED = "no variant passed the filters"
COUNTS = ("n_variants", "case_carriers", "control_carriers")
_NUMBERS = ("statistic", "p", "p_low", "p_high", "perms", "p_unguarded", "p_asymptotic")
_EFFECTS = ("beta", "se", "odds_ratio", "or_low", "or_high")


def blank(size: int, note: str = "") -> Findings:
    findings: Findings = {name: np.zeros(size) for name in COUNTS}
    findings |= {name: np.full(size, np.nan) for name in _NUMBERS + _EFFECTS}
    return findings | {"method": np.full(size, "", object), "note": np.full(size, note, object)}


def described(data: GeneData) -> Findings:
    """Blank findings with each set's numbers of variants and carriers."""
    sets, findings = data.sets, blank(len(data.sets))
    findings["n_variants"] = sets.per_set(sets.selected)
    carries = sets.carries(sets.selected)
    is_case = data.null.outcome[sets.people.person] == 1 if data.null.binary else carries
    findings["case_carriers"] = sets.over_people(carries & is_case)
    findings["control_carriers"] = sets.over_people(carries & ~is_case) + (0 if data.null.binary else np.nan)
    return findings


def copied(findings: Findings) -> Findings:
    return {name: column.copy() for name, column in findings.items()}


def add_note(findings: Findings, where: Flags | Ints, note: str) -> None:
    findings["note"][where] = [f"{old}; {note}" if old else note for old in findings["note"][where]]


def placed(findings: Findings, places: Ints, size: int, note: str) -> Findings:
    """Spread findings over more sets. The others get the note."""
    whole = blank(size, note)
    for name, column in findings.items():
        whole[name][places] = column
    return whole


def joined(statistics: Sequence[Findings]) -> Findings:
    return {name: np.concatenate([part[name] for part in statistics]) for name in statistics[0]}

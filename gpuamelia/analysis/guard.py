"""The call-rate guard.

Where one group has more missing or poor calls, a VCF can't say whether carriers were lost with them. Each test assumes
one answer, so `p` is made to survive the other too.
"""

import numpy as np

from gpuamelia.analysis.findings import Findings, add_note
from gpuamelia.methods.definition import Context
from gpuamelia.model import Floats, Ints


def _unevenness(context: Context) -> Floats:
    return context.sets.variants["unevenness"] * context.sets.selected * (context.inference.null == "held")


def uneven_sets(context: Context) -> Ints:
    return np.flatnonzero(context.sets.per_set(_unevenness(context) != 0))


def likelihood_ratio(context: Context) -> Floats:
    """How much likelier each set's carriers are if calls went missing at random, or 1 if they are no likelier."""
    d, carriers = _unevenness(context), context.tally(np.ones(len(context.sets.carriers)))
    log_ratio = d * carriers.of(context.null.residual) - d**2 * carriers.of(context.null.variance) / 2
    return np.exp(np.clip(context.sets.per_set(log_ratio), 0, 700))


def multiply(findings: Findings, factor: Floats) -> None:
    for name in "p", "p_low", "p_high":
        findings[name] = np.minimum(findings[name] * factor, 1)


def take_weaker(findings: Findings, sets: Ints, check: Findings, effect: str) -> None:
    """Keep the larger p of a test and its check, or 1 if their effects have opposite signs."""
    opposed = findings[effect][sets] * check[effect] < 0
    weaker = check["p"] > findings["p"][sets]
    for name in "p", "p_low", "p_high", "perms", "method":
        findings[name][sets[weaker]] = check[name][weaker]
    for name in "p", "p_low", "p_high":
        findings[name][sets[opposed & ~np.isnan(findings[name][sets])]] = 1


def note_changes(findings: Findings) -> None:
    changed = findings["p"] > 2 * findings["p_unguarded"]
    add_note(findings, changed, "uneven call rate or quality: the guard more than doubled p")

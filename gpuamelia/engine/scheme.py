"""What a trait's permutations move, and what they keep."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel


@dataclass(frozen=True, eq=False)
class PermutationScheme:
    """The law of a trait's permutations. Every array has an entry for each of the null model's people.

    Values move only within a stratum. A quantitative trait's values are shuffled, with every order equally likely. A
    binary trait keeps each stratum's number of cases, and a set of cases is as likely as the product of their odds.
    """

    binary: bool
    values: Floats  # what moves: 1 for a case and 0 for a control, or a quantitative trait's residuals
    strata: Ints  # each person's stratum, numbered from 0
    case_chance: Floats  # a binary trait's fitted chance of being a case, which gives the odds; otherwise zeros

    @classmethod
    def of(cls, null: NullModel) -> "PermutationScheme":
        """Return the scheme that permutes a trait under its null model."""
        if null.binary:
            return cls(True, null.outcome, null.strata, null.fitted)
        return cls(False, null.residual, null.strata, np.zeros(len(null.people)))

    def __len__(self) -> int:
        """Return the number of people."""
        return len(self.values)

    @property
    def observed(self) -> Floats:
        """The study's own labels, in the form in which a permutation gives them to a statistic."""
        return self.values

    @cached_property
    def people_by_stratum(self) -> Ints:
        """Everyone, stratum after stratum, and in ascending order within a stratum."""
        return np.argsort(self.strata, kind="stable")

    @cached_property
    def stratum_offsets(self) -> Ints:
        """Where each stratum starts in `people_by_stratum`, with the number of people last."""
        return ragged.offsets(np.bincount(self.strata))

    @cached_property
    def stratum_cases(self) -> Ints:
        """The number of cases in each stratum, for a binary trait."""
        return np.bincount(self.strata, self.values).astype(np.int64)

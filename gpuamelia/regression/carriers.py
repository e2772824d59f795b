"""Sparse rows of doses, regrouped so that each row's carriers come stratum by stratum."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpuamelia import ragged
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel


class GroupedCarriers(NamedTuple):
    """A group is one row's carriers in one stratum, in ascending order. People with no variance are left out."""

    row_offsets: Ints  # where each row's groups start
    group_offsets: Ints  # where each group's carriers start
    stratum: Ints  # of each group
    person: Ints
    dose: Floats

    @property
    def carrier_offsets(self) -> Ints:
        """Where each row's carriers start."""
        return self.group_offsets[self.row_offsets]


def group_carriers(null: NullModel, doses: sparse.csr_array) -> GroupedCarriers:
    """Return the carriers of rows x people of doses, by row and then by stratum."""
    if not doses.has_sorted_indices:
        doses = doses.sorted_indices()
    kept = np.flatnonzero((doses.data != 0) & (null.variance[doses.indices] > 0))
    row = ragged.owners(doses.indptr)[kept]
    stratum = null.strata[doses.indices[kept]].astype(np.int64)
    key = row * len(null.people) + stratum
    if stratum.any():
        order = np.argsort(key, kind="stable")
        kept = kept[order]
        stratum = stratum[order]
        key = key[order]
    starts = np.flatnonzero(np.diff(key, prepend=-1))
    return GroupedCarriers(
        row_offsets=ragged.offsets(np.bincount(row[starts], minlength=doses.shape[0])),
        group_offsets=np.append(starts, len(kept)),
        stratum=stratum[starts],
        person=doses.indices[kept].astype(np.int64),
        dose=doses.data[kept].astype(np.float64),
    )

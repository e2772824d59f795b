"""Recognises the columns that identify people, and matches their IDs to the genotyped samples."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat

import numpy as np

from gpuamelia.model.arrays import Flags, Ints

# Headings, without their case and punctuation. Of several that match equally, the first is chosen.
ID_NAMES = (
    *("iid", "indid", "individualid", "id2", "sampleid", "sample", "samplename", "id", "individual"),
    *("subjectid", "subject", "participantid", "participant", "personid", "patientid", "eid", "feid"),
)
FAMILY_NAMES = ("fid", "famid", "familyid", "id1")
PARENT_NAMES = ("pat", "mat", "fatid", "matid", "motid", "patid", "paternalid", "maternalid", "father", "mother")


class GenotypedSamples:
    """The samples of the genotype files, sorted by name. A sample's index is its position in that order."""

    def __init__(self, names: Iterable[str]) -> None:
        ordered = sorted(names)
        self.index_of: Mapping[str, int] = dict(zip(ordered, range(len(ordered)), strict=True))
        if len(self.index_of) < len(ordered):
            ordered = list(self.index_of)
            self.index_of = dict(zip(ordered, range(len(ordered)), strict=True))
        self.names = np.array(ordered, object)
        self._may_be_joined = "_" in "".join(ordered)

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, name: str) -> bool:
        return name in self.index_of

    def flags(self, samples: Ints) -> Flags:
        """Return, for each sample, whether a match found it."""
        return np.bincount(samples[samples >= 0], minlength=len(self)) > 0

    def match_exactly(self, ids: Iterable[str]) -> Ints:
        """Return the index of the sample with each ID, or -1 where there is none."""
        return np.fromiter(map(self.index_of.get, ids, repeat(-1)), np.int64)

    def match(self, ids: Sequence[str], families: Iterable[str] | None = None) -> Ints:
        """Return the index of the sample that each ID names, or -1. PLINK's exports name a sample FID_IID."""
        samples = self.match_exactly(ids)
        if not self._may_be_joined:
            return samples
        if families is not None:
            joined = self.match_exactly(map("_".join, zip(families, ids, strict=True)))
            samples = np.where(joined >= 0, joined, samples)
        if (samples < 0).all():
            # Where there are no families, PLINK repeats the IID as the FID, or writes 0.
            doubled = self.match_exactly(f"{name}_{name}" for name in ids)
            after_zero = self.match_exactly(f"0_{name}" for name in ids)
            samples = np.where(doubled >= 0, doubled, after_zero)
        return samples


def count_matched(samples: Ints) -> int:
    """Return how many different samples a match found."""
    return int(np.count_nonzero(np.bincount(samples[samples >= 0])))

"""What a trait's results come to."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuamelia.model.arrays import Ints
from gpuamelia.output.report.study import LEVEL, Study

FEWEST_PICTURES, MOST_PICTURES = 20, 100  # genes for each trait


@dataclass(frozen=True)
class Findings:
    trait: dict[str, Any]
    analyses: int  # pairs of a mask and a test
    tested: int  # this and the rest count genes
    significant: int  # in any analysis
    robust: int  # still so after Bonferroni's correction for the analyses
    suggestive: int  # not significant, but with a false discovery rate below the level
    guarded: int  # with a p that the call-rate guard more than doubled
    out_of_reach: bool  # unrefined permutations are too few for some analysis to reach Bonferroni's threshold
    untested: list[tuple[str, int]]  # by reason
    top: Ints  # each top gene's best row
    hits: list[int]  # the analyses in which each top gene is significant


def findings_of(study: Study, name: str) -> Findings:
    series, rows = [one for one in study.series if one.trait == name], study.tested_rows(name)
    genes, fwer, size = study.codes["gene"][rows], study.fwer[rows], len(study.names["gene"])

    def genes_with(flags: np.ndarray) -> int:
        return int(np.count_nonzero(np.bincount(genes[flags])))

    hits, best = np.bincount(genes[fwer < LEVEL], minlength=size), np.full(size, -1.0)
    np.maximum.at(best, genes, study.score[rows])
    tested, significant = int((best >= 0).sum()), int((hits > 0).sum())
    wanted = min(max(significant, FEWEST_PICTURES), MOST_PICTURES, tested)
    leaders = np.lexsort((-best, hits == 0))[:wanted]
    candidates = rows[np.isin(genes, leaders)]
    candidates = candidates[np.lexsort((-study.score[candidates], study.fwer[candidates] >= LEVEL))]
    top = candidates[np.sort(np.unique(study.codes["gene"][candidates], return_index=True)[1])]

    pairs = study.pairs[study.codes["trait"][study.pairs] == study.names["trait"].index(name)]
    idle = pairs[best[study.codes["gene"][pairs]] < 0]
    return Findings(
        trait=study.traits[name],
        analyses=len(series),
        tested=tested,
        significant=significant,
        robust=genes_with(fwer * len(series) < LEVEL),
        suggestive=genes_with((study.numbers("q_fdr")[rows] < LEVEL) & (hits[genes] == 0)),
        guarded=genes_with(study.numbers("p")[rows] > 2 * study.numbers("p_unguarded")[rows]),
        out_of_reach=any(one.floor is not None and one.floor < one.threshold for one in series),
        untested=Counter(study.name("note", row) for row in idle).most_common(),
        top=top,
        hits=hits[study.codes["gene"][top]].tolist(),
    )

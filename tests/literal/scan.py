"""Each permutation test on one gene, from its calls to its p-value."""

import math
import statistics
from functools import cache

import numpy as np

from tests.literal import scores, searches
from tests.literal.matching import matching
from tests.literal.study import is_rare, read_variant, well_called

MAF_CUTOFFS = {"t1": 0.01, "t5": 0.05, "wod1": 0.01, "wod5": 0.05}
# The tests that have two tails. A sum is reported with its sign, and the others as the larger of their tails' scores.
SIGNED_SUMS = ("t1", "t5", "we", "cmc", "ariel-perm", "collapsing-perm", "count")
SIGNED = (*SIGNED_SUMS, "vt", "kbac", "wss", "rbt")
SIGNS = {"two-sided": (1, -1), "greater": (1,), "less": (-1,)}


class Gene:
    def __init__(self, genes, rows, model, filters, inference):
        self.model, self.filters, self.inference = model, filters, inference
        weights = np.ones(len(genes.codes)) if genes.weights is None else genes.weights
        read = (
            read_variant(genes.codes[row], genes.quality[row], genes.site_phred[row], weights[row], filters)
            for row in rows
        )
        self.variants = [variant for variant in read if variant.g.any() and well_called(variant, model, filters)]

    def chosen(self, test, moved=None):
        limit = min(self.filters.maf[0], MAF_CUTOFFS.get(test, 1))
        moved = self.model.observed if moved is None else moved
        return [variant for variant in self.variants if is_rare(variant, limit, self.model, moved, self.filters)]

    def statistic(self, test, sign=1, *, as_published=False):
        """The test's statistic for the tail of this sign, as a function of `moved`, which is each person's label.

        Permutations take a missing call as a non-carrier. As published, it is left out or takes the mean dose.
        """
        model, observed = self.model, self.chosen(test)
        evenly = self.inference.null == "held" and not as_published
        references = cache(lambda: list(scores.skato_references(observed, model)))
        genotypes = cache(lambda: scores.multi_site_genotypes(observed))

        def of(moved):
            variants = self.chosen(test, moved)
            as_permuted = [variant.with_missing_as_non_carriers() for variant in variants]
            filled = variants if as_published else as_permuted
            match test:
                case "kbat" | "amelia":
                    return matching(variants, model, moved, weighted=test == "amelia", evenly=evenly)
                case "ariel-perm" | "collapsing-perm":
                    w = (scores.shares(variant, observed, weighted=test == "ariel-perm") for variant in variants)
                    return sign * sum(part @ model.residual_of(moved) for part in w)
                case "count":
                    return sign * sum(model.residual_of(moved)[variant.g > 0].sum() for variant in variants)
                case "t1" | "t5":
                    return sign * scores.burden(filled, model, moved)
                case "we":
                    return sign * scores.weighted_sum(filled, model, moved)
                case "cmc":
                    return sign * scores.cmc(filled, model, moved)
                case "vt":
                    return max(sign * z for z in scores.threshold_scores(filled, model, moved))
                case "skato":
                    return scores.skato(filled, model, moved, references())
                case "kbac":
                    return scores.kbac(genotypes(), model, moved, group=int(sign > 0))
                case "wss":
                    return searches.rank_sum(variants, moved == (sign > 0))
                case "rarecover":
                    return searches.rarecover(variants, model, moved)
                case "rbt":
                    chance = model.fitted if sign > 0 else 1 - model.fitted
                    return searches.replication(variants, moved == (sign > 0), chance)
                case "wod1" | "wod5":
                    return scores.wod(genotypes(), model, moved)
            return {"skat": scores.skat, "calpha": scores.calpha}[test](filled, model, moved)

        return of

    def signs(self, test):
        return SIGNS[self.inference.alternative] if test in SIGNED else (1,)

    def reported(self, test):
        """The `statistic` column. A sum keeps its sign, and any other statistic is the largest of its tails'."""
        signs = (1,) if test in SIGNED_SUMS else self.signs(test)[:1] if test == "wss" else self.signs(test)
        return max(self.statistic(test, sign, as_published=True)(self.model.observed) for sign in signs)

    def extremities(self, test, labellings, sign=1):
        """The observed labelling's statistic and then the others', on a scale where large is significant."""
        values = np.array(list(map(self.statistic(test, sign), [self.model.observed, *labellings])), float)
        return -np.log(values) if test == "skato" else values

    def tail_p(self, test, labellings):
        return np.array([share_at_least(self.extremities(test, labellings, sign)) for sign in self.signs(test)])

    def p(self, test, labellings):
        return smaller_tail(self.tail_p(test, labellings))

    def variant_p(self, variant, labellings):
        filled = variant.with_missing_as_non_carriers()
        u = np.array([scores.score(filled, self.model, moved) for moved in [self.model.observed, *labellings]])
        return smaller_tail([share_at_least(sign * u) for sign in self.signs("t5")])


def smaller_tail(tails):
    return min(min(tails) * len(tails), 1)


def share_at_least(values):
    """The share of the values that reach the first."""
    return at_least(values, values[0]).mean()


def omnibus_p(p_values):
    p = [value for value in p_values if not np.isnan(value)]
    if not p:
        return np.nan
    return min(statistics.harmonic_mean(p) * (1 + 0.15 * math.log(len(p))), min(p) * len(p), 1)


def at_least(values, bar):
    return values >= (bar if np.isinf(bar) else bar - 1e-10 * max(abs(bar), 1e-3))

"""Each permutation test on one gene, from its calls to its p-value."""

from functools import cache

import numpy as np

from tests.literal import scores
from tests.literal.matching import matching
from tests.literal.study import is_rare, read_variant, well_called

OWN_LIMIT = {"t1": 0.01, "t5": 0.05, "wod1": 0.01, "wod5": 0.05}
SIGNED = ("t1", "t5", "we", "cmc", "ariel-perm", "collapsing-perm", "count")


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
        limit = min(self.filters.maf[0], OWN_LIMIT.get(test, 1))
        moved = self.model.observed if moved is None else moved
        return [variant for variant in self.variants if is_rare(variant, limit, self.model, moved, self.filters)]

    def sided(self, up, down):
        return {"two-sided": max(up, down), "greater": up, "less": down}[self.inference.alternative]

    def statistic(self, test):
        """The test's statistic, as a function of the labelling."""
        model, observed, held = self.model, self.chosen(test), self.inference.null == "held"
        references = cache(lambda: list(scores.skato_references(observed, model)))
        genotypes = cache(lambda: scores.multi_site_genotypes(observed))

        def of(moved):
            variants = self.chosen(test, moved)
            match test:
                case "kbat" | "amelia":
                    return matching(variants, model, moved, weighted=test == "amelia", held=held)
                case "ariel-perm" | "collapsing-perm":
                    w = (scores.shares(variant, observed, weighted=test == "ariel-perm") for variant in variants)
                    return sum(part @ model.residual_of(moved) for part in w)
                case "count":
                    return sum(model.residual_of(moved)[variant.g > 0].sum() for variant in variants)
                case "t1" | "t5":
                    return scores.burden(variants, model, moved)
                case "we":
                    return scores.weighted_sum(variants, model, moved)
                case "vt":
                    return max(self.sided(z, -z) for z in scores.threshold_scores(variants, model, moved))
                case "skato":
                    return scores.skato(variants, model, moved, references())
                case "kbac":
                    return self.sided(*(scores.kbac(genotypes(), model, moved, group) for group in (1, 0)))
                case "wod1" | "wod5":
                    return scores.wod(genotypes(), model, moved)
            return {"skat": scores.skat, "calpha": scores.calpha, "cmc": scores.cmc}[test](variants, model, moved)

        return of

    def extremity(self, test, statistics):
        """Statistics on a scale where large is significant."""
        if test in SIGNED:
            return np.array([self.sided(value, -value) for value in statistics])
        return -np.log(statistics) if test == "skato" else np.array(statistics, float)

    def extremities(self, test, labellings):
        """The observed labelling's, and then the others'."""
        return self.extremity(test, list(map(self.statistic(test), [self.model.observed, *labellings])))

    def p(self, test, labellings):
        values = self.extremities(test, labellings)
        return at_least(values, values[0]).mean()

    def variant_p(self, variant, labellings):
        u = [scores.score(variant, self.model, moved) for moved in [self.model.observed, *labellings]]
        values = self.extremity("t5", u)
        return at_least(values, values[0]).mean()

    def each_extremity(self, tests, labellings):
        return [self.extremities(test, labellings) for test in tests if self.chosen(test)]


def omnibus_p(extremities):
    """The share of labellings whose smallest p is at most the observed one's."""
    smallest = np.min([[at_least(values, value).sum() for value in values] for values in extremities], axis=0)
    return (smallest <= smallest[0]).mean()


def at_least(values, bar):
    return values >= (bar if np.isinf(bar) else bar - 1e-10 * max(abs(bar), 1e-3))

"""The product and the literal implementation, side by side on the same permutations."""

import numpy as np
import pytest

from gpuamelia.engine.draws import unpack
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.regression.null import fit_null
from tests.cohorts import Scanner
from tests.literal.scan import Gene
from tests.literal.study import fit_model


class Comparison:
    def __init__(self, trait, genes, *, perms=40, **options):
        # NumPy's backend compiles nothing, and the engine's tests hold the others to its counts.
        scanner = Scanner(trait, perms=perms, **{"device": "numpy"} | options)
        self.found, self.model = scanner(genes), fit_model(trait)
        self.genes = [Gene(genes, rows, self.model, scanner.filters, scanner.inference) for rows in genes.rows()]
        self.labellings = unpack(
            Permutations(PermutationScheme.of(fit_null(trait)), scanner.inference.seed).draw(0, perms)
        ).T[:perms]

    def tested(self, test):
        """Each gene that has a variant for the test, and the product's row. The others must have a note and no p."""
        pairs = []
        for place, gene in enumerate(self.genes):
            row = {name: column[place] for name, column in self.found[test].items()}
            assert row["n_variants"] == len(gene.chosen(test))
            if gene.chosen(test):
                pairs.append((gene, row))
            else:
                assert np.isnan(row["p"]) and row["note"]
        assert pairs, f"{test} had no gene to test"
        return pairs

    def check(self, *tests):
        for test in tests or [
            test for test in self.found if test not in ("ariel", "collapsing", "single", "acatv", "omnibus")
        ]:
            for gene, row in self.tested(test):
                statistic = gene.reported(test)
                found = row["statistic"]
                assert found == pytest.approx(statistic, rel=1e-9, abs=1e-13), f"{test}: {found}, twin {statistic}"
                p = gene.p(test, self.labellings)
                assert row["p_unguarded"] == pytest.approx(p, rel=1e-12), f"{test}: p {row['p_unguarded']}, twin {p}"
                carries = np.any([variant.g for variant in gene.chosen(test)], axis=0)
                if self.model.binary:
                    assert row["case_carriers"] == (carries & (self.model.y == 1)).sum()
                    assert row["control_carriers"] == (carries & (self.model.y == 0)).sum()

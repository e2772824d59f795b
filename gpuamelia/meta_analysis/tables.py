"""Lines the scans' rows up, and builds one trait's part of each table of the meta-analysis."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from gpuamelia.analysis.carrier_model import CarrierModel, carrier_model
from gpuamelia.analysis.findings import COUNTS, EFFECTS, Findings, add_note, blank, joined, smallest_in_groups, taken
from gpuamelia.analysis.omnibus import masks_in_omnibus, omnibus
from gpuamelia.analysis.pooling import Pooled, pool
from gpuamelia.meta_analysis import p_values
from gpuamelia.meta_analysis.agreement import SharedTrait, mask_labels_in
from gpuamelia.methods.registry import METHODS, OMNIBUS
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.output.results import adjusted_over_genes
from gpuamelia.run.assembly import best_mask_labels, omnibus_mask_label

_CARRIERS = ("case_carriers", "control_carriers")
_ODDS_RATIOS = ("odds_ratio", "or_low", "or_high")
_SIZES = ("cases", "controls")
_OF_A_STUDY = (*COUNTS, *EFFECTS, "p", "q_fdr", "p_fwer")
_OF_A_TEST = (*_OF_A_STUDY, "p_unguarded", "direction", "beta", "se", *_ODDS_RATIOS)


class ScanTables(NamedTuple):
    results: pd.DataFrame
    genes: pd.DataFrame


class TraitTables(NamedTuple):
    results: Findings
    genes: Findings
    groups: Findings
    heterogeneity: Findings


class TraitCombination:
    """Combines the studies' results for one trait.

    Their columns are kept as studies x rows, with NaN or no text where a study lacks the row. A row is a gene in
    `_of_genes`. In `_of_tests` it is a gene, mask and test, in that order.
    """

    def __init__(self, trait: SharedTrait, tables: Mapping[str, ScanTables], genes: Findings) -> None:
        """`tables` are by the scan's name. `genes` has the columns gene, chrom, start and end."""
        self._trait = trait
        self._genes = genes
        self._alternative = trait.scans[0].options["alternative"]
        self._tests = [test for test in trait.tests if test != OMNIBUS]
        self._gene_count = len(genes["gene"])
        shape = self._gene_count, len(trait.masks), len(self._tests)
        self._gene, self._mask, self._test = np.indices(shape).reshape(3, -1)  # of each row of `_of_tests`

        of_genes = []
        of_tests = []
        for scan in trait.scans:
            labels = mask_labels_in(scan, trait.name)
            masks = [labels[mask] for mask in trait.masks]
            rows = {"trait": [trait.name], "gene": genes["gene"].tolist()}
            of_genes.append(_lined_up(tables[scan.name].genes, rows))
            of_tests.append(_lined_up(tables[scan.name].results, rows | {"mask": masks, "test": self._tests}))
        self._of_genes = _stacked(of_genes, (*_OF_A_STUDY, *_SIZES))
        self._of_tests = _stacked(of_tests, _OF_A_TEST)
        self._has_p = ~np.isnan(self._of_tests["p"])

    def tables(self) -> TraitTables:
        """Return the trait's rows of results.tsv, genes.tsv, groups.tsv and heterogeneity.tsv."""
        pooled = self._pooled_effects()
        by_test = blank(len(self._gene)) | self._counts() | self._regression_effects()
        by_test |= {name: getattr(pooled, name) for name in EFFECTS}
        self._fill_p_values(by_test)
        self._fill_notes(by_test)
        by_test |= self._labels(self._gene)
        by_test["mask"] = np.array(self._trait.mask_labels, object)[self._mask]
        by_test["test"] = np.array(self._tests, object)[self._test]
        by_test |= adjusted_over_genes(by_test["p"], len(self._trait.masks) * len(self._tests))
        by_gene = self._by_gene(by_test)

        results = by_test
        if OMNIBUS in self._trait.tests:
            results = _gene_by_gene([by_test, by_gene], [self._gene, np.arange(self._gene_count)])
        # Heterogeneity is shown for each gene and mask, over the variants of the test that did best there.
        best = smallest_in_groups(by_test["p"], np.arange(len(self._gene)) // len(self._tests))
        heterogeneity = taken(by_test | pooled._asdict() | {"groups": pooled.studies}, best)
        return TraitTables(results, by_gene, self._groups(by_test, best, by_gene), heterogeneity)

    def _labels(self, gene: Ints) -> Findings:
        return taken(self._genes, gene) | {"trait": np.full(len(gene), self._trait.name, object)}

    def _counts(self) -> Findings:
        counts = {name: self._total(name, self._of_tests[name]) for name in COUNTS}
        # The studies have some variants in common, so their numbers can't be added.
        return counts | {"n_variants": np.nan_to_num(self._of_tests["n_variants"]).max(0)}

    def _total(self, name: str, people: Floats) -> Floats:
        """Return the sum over the studies. A quantitative trait has no controls."""
        if name.startswith("control") and not self._trait.binary:
            return np.full(people.shape[1], np.nan)
        return np.nansum(people, axis=0)

    def _pooled_effects(self) -> Pooled:
        columns = np.array([self._of_tests[name] for name in (*EFFECTS, *_CARRIERS)])
        # The tests of one gene and mask mostly have the same variants, so each run of equal rows is pooled once.
        plain = np.nan_to_num(columns)
        starts_run = np.append(True, (plain[..., 1:] != plain[..., :-1]).any((0, 1)))
        pooled = pool(*columns[..., starts_run], binary=self._trait.binary)
        run = np.cumsum(starts_run) - 1
        return Pooled(*(values[run] for values in pooled))

    def _regression_effects(self) -> Findings:
        """Return the columns that only ariel and collapsing have."""
        rows = np.flatnonzero(~np.isnan(self._of_tests["beta"]).all(0))
        beta = self._of_tests["beta"][:, rows]
        se = self._of_tests["se"][:, rows]
        if self._trait.binary:
            studies = [self._of_tests[name][:, rows] for name in (*_ODDS_RATIOS, *_CARRIERS)]
            pooled = pool(*studies, binary=True)
            found = {"beta": np.log(pooled.effect)}
            found |= {ratio: getattr(pooled, effect) for ratio, effect in zip(_ODDS_RATIOS, EFFECTS, strict=True)}
            information = carrier_model(*studies).variances(found["beta"]).sum(0)
            information = np.where(pooled.studies > 1, information, np.nansum(se**-2, axis=0))
        else:
            information = np.nansum(se**-2, axis=0)
            found = {"beta": np.nansum(beta / se**2, axis=0) / information}
        found["se"] = information**-0.5
        columns = {name: np.full(len(self._gene), np.nan) for name in found}
        for name, values in found.items():
            columns[name][rows] = values
        return columns

    def _fill_p_values(self, findings: Findings) -> None:
        """Fill in p, its method and its direction. A row that only one study tested keeps that study's."""
        studies = self._of_tests
        p_count = self._has_p.sum(0)
        for name in "p", "p_unguarded", "direction":
            findings[name][p_count == 1] = np.nansum(np.where(self._has_p, studies[name], 0), axis=0)[p_count == 1]
        # The best variant of one study need not be the best of another, so its direction says nothing here.
        is_one_variant = np.array([test in METHODS and METHODS[test].each_variant for test in self._tests])[self._test]
        is_directed = (self._has_p & ~np.isnan(studies["direction"])).any(0) & ~is_one_variant
        findings["method"][p_count == 1] = "one study"

        is_guarded = (studies["p_unguarded"] < studies["p"]).any(0)
        ways = ("weighted z", self._signed_sum, is_directed), ("lancaster", self._unsigned_sum, ~is_directed)
        for method, combine, applies in ways:
            rows = applies & (p_count > 1)
            findings["method"][rows] = method
            findings["statistic"][rows], findings["p"][rows] = combine("p", rows)
            findings["p_unguarded"][rows] = findings["p"][rows]
            guarded = rows & is_guarded
            findings["p_unguarded"][guarded] = combine("p_unguarded", guarded)[1]

        side = {"greater": 1.0, "less": -1.0}.get(self._alternative, np.copysign(1, findings["statistic"]))
        direction = np.where(p_count > 1, side, findings["direction"])
        findings["direction"] = np.where(is_directed, direction, np.nan)

    def _signed_sum(self, column: str, rows: Flags) -> tuple[Floats, Floats]:
        """Return the statistic and p that combine this column of p-values, for tests with a direction."""
        p = self._of_tests[column][:, rows]
        direction = self._of_tests["direction"][:, rows]
        if self._trait.binary:
            return p_values.weighted_z_of_counts(p, direction, self._carrier_model(rows), self._alternative)
        return p_values.weighted_z(p, direction, np.sqrt(self._information(rows)), self._alternative)

    def _unsigned_sum(self, column: str, rows: Flags) -> tuple[Floats, Floats]:
        """Return the statistic and p that combine this column of p-values, for tests with none."""
        return p_values.lancaster(self._of_tests[column][:, rows], self._information(rows))

    def _case_share(self, rows: Flags) -> Floats:
        cases, controls = (self._of_genes[name][:, self._gene[rows]] for name in _SIZES)
        return cases / (cases + controls)

    def _information(self, rows: Flags) -> Floats:
        """Return each study's weight: about the variance of its carriers' score if the gene has no effect."""
        carriers = np.maximum(np.nansum([self._of_tests[name][:, rows] for name in _CARRIERS], axis=0), 1)
        if not self._trait.binary:
            return carriers
        share = self._case_share(rows)
        return carriers * share * (1 - share)

    def _carrier_model(self, rows: Flags) -> CarrierModel:
        """Return the model of the studies that have a p. One with no effect gets its plain counts."""
        cases, controls = (self._of_tests[name][:, rows] for name in _CARRIERS)
        fitted = carrier_model(*(self._of_tests[name][:, rows] for name in (*EFFECTS, *_CARRIERS)))
        plain = CarrierModel(cases, np.maximum(cases + controls, 1), logit(self._case_share(rows)))
        return CarrierModel(*np.where(self._has_p[:, rows], np.where(fitted.carriers > 0, fitted, plain), 0))

    def _fill_notes(self, findings: Findings) -> None:
        add_note(findings, findings["p"] > 2 * findings["p_unguarded"], "the studies' guards more than doubled p")
        p_count = self._has_p.sum(0)
        studies = len(self._trait.scans)
        findings["note"][p_count == 0] = "no study tested it"
        for count in range(1, studies):
            add_note(findings, p_count == count, f"tested in {count} of {studies} studies")

    def _by_gene(self, by_test: Findings) -> Findings:
        """Return the omnibus findings, by a scan's rule."""
        labels = self._trait.mask_labels
        each_test = {test: taken(by_test, self._test == index) for index, test in enumerate(self._tests)}
        masks = self._mask[self._test == 0]
        genes = self._genes["gene"][self._gene[self._test == 0]].tolist()
        found = omnibus(each_test, genes, masks, masks_in_omnibus(labels)[masks])
        gene_count = self._gene_count
        untested = np.isnan(by_test["p"]).reshape(gene_count, -1).all(1)
        found["note"][untested] = "no study tested it"
        found |= {name: np.full(gene_count, np.nan) for name in ("p_low", "p_high")}
        # Adding an empty total makes a quantitative trait's counts of controls NaN.
        found |= {name: self._total(name, np.zeros((1, gene_count))) + found[name] for name in COUNTS}
        found |= {name: self._total(name, self._of_genes[name]) for name in _SIZES}
        found["best_mask"] = best_mask_labels(labels, found["best_mask"])
        found["mask"] = np.full(gene_count, omnibus_mask_label(labels), object)
        found["test"] = np.full(gene_count, OMNIBUS, object)
        return found | self._labels(np.arange(gene_count)) | adjusted_over_genes(found["p"], 1)

    def _groups(self, by_test: Findings, best: Ints, by_gene: Findings) -> Findings:
        """Return each study's own row for each of the `best` rows, and its row of genes.tsv."""
        every_gene = np.arange(self._gene_count)
        kinds = (self._of_tests, by_test, best, self._gene[best]), (self._of_genes, by_gene, every_gene, every_gene)
        parts = []
        genes = []
        for index, scan in enumerate(self._trait.scans):
            for studies, combined, rows, gene in kinds:
                part = {name: combined[name][rows] for name in ("trait", "gene", "mask", "test")}
                part |= {name: studies[name][index, rows] for name in (*_OF_A_STUDY, "note")}
                part |= {name: self._of_genes[name][index, gene] for name in _SIZES}
                part["note"][np.isnan(part["cases"])] = "the study has no such gene"
                parts.append(part | {"group": np.full(len(rows), scan.name, object)})
                genes.append(gene)
        return _gene_by_gene(parts, genes)


def _lined_up(table: pd.DataFrame, keys: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Return the table's row for every combination of the keys' values, or an empty row."""
    wanted = pd.MultiIndex.from_product(list(keys.values()), names=list(keys))
    return table.set_index(list(keys)).reindex(wanted)


def _stacked(tables: Sequence[pd.DataFrame], numbers: Sequence[str]) -> Findings:
    """Return these columns and the notes, as studies x rows."""
    columns = {name: np.array([table[name].to_numpy(np.float64) for table in tables]) for name in numbers}
    return columns | {"note": np.array([table["note"].astype(object).to_numpy(na_value="") for table in tables])}


def _gene_by_gene(parts: Sequence[Findings], genes: Sequence[Ints]) -> Findings:
    """Return the rows of all the parts, with each gene's together. They get the first part's columns."""
    return taken(joined(parts), np.argsort(np.concatenate(genes), kind="stable"))

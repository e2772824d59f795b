"""A methods paragraph that says what this run did, and nothing that it didn't.

Every option that can change a result needs a sentence here, and tests/output/report/test_paragraph.py checks that.
"""

from collections.abc import Iterator
from itertools import compress
from pathlib import PurePath
from typing import Any

from gpuamelia.analysis.omnibus import masks_in_omnibus
from gpuamelia.analysis.plan import SMALL_REGRESSION_P
from gpuamelia.contigs import HUMAN_AUTOSOMES, canonical
from gpuamelia.methods.registry import OMNIBUS, find_test
from gpuamelia.model.p_values import SIGNIFICANCE_LEVEL
from gpuamelia.output.report.findings import TraitSummary
from gpuamelia.output.report.tables import described_test, scan_options, studies_of
from gpuamelia.regression.logistic import FEW_CARRIERS
from gpuamelia.structure.adjustment import CONFLICTING, COVARIATE_PREFIX
from gpuamelia.wording import counted, listed, percent

_REFINEMENTS = {
    "exact": "exact enumeration",
    "tilting": "importance sampling with exponential tilting",
    "splitting": "sequential Monte Carlo sampling",
}


def methods_paragraph(run: dict[str, Any], summary: TraitSummary) -> str:
    """Return the paragraph for one trait of a scan or of a meta-analysis."""
    methods = _Methods(run, summary)
    return " ".join(methods.of_meta_analysis() if "meta" in run else methods.of_scan())


def covariate_columns(trait: dict[str, Any], options: dict[str, Any]) -> list[str]:
    """Return the covariates in words. run.json lists an indicator for each level of a column, as in pop=EUR."""
    components = [COVARIATE_PREFIX + name for name in trait.get("verdict", {}).get("components", ())]
    names = [name for name in trait.get("covariates", ()) if name not in components]
    columns = list(dict.fromkeys(name if name in options.get("covar", ()) else name.split("=")[0] for name in names))
    return [*columns, counted(len(components), "ancestry component")] if components else columns


def _file_name(path: str) -> str:
    return PurePath(path).name


def _names_or_files(values: list[str]) -> str:
    """Return an option's names in words, where @FILE stands for a list of them."""
    return listed(f"those in {_file_name(value[1:])}" if value.startswith("@") else value for value in values)


class _Methods:
    """Each method gives the sentences on one topic."""

    def __init__(self, run: dict[str, Any], summary: TraitSummary) -> None:
        self.run = run
        self.options = scan_options(run)
        self.summary = summary
        self.trait = summary.trait
        self.is_binary = self.trait["type"] == "binary"
        self.tests = [described_test(name) for name in self.trait["tests"] if name != OMNIBUS]

    def of_scan(self) -> Iterator[str]:
        yield self._opening()
        yield from self._people()
        yield from self._relatives_and_ancestry()
        yield from self._sets()
        yield from self._calls()
        yield from self._variants()
        yield from self._model()
        yield from self._sex_chromosomes()
        yield f"We applied {listed(test.description for test in self.tests)}."
        yield from self._sides()
        yield from self._weights()
        yield from self._adjustments()
        yield from self._regressions()
        yield from self._permutations()
        yield from self._guard()
        yield from self._gene_p()
        yield from self._follow_up()

    def of_meta_analysis(self) -> Iterator[str]:
        studies = studies_of(self.run, self.trait["name"])
        yield self._opening()
        yield f"This was a meta-analysis of the summary results of {listed(studies)}, each analysed separately."
        yield f"The studies applied {listed(test.description for test in self.tests)}."
        if len(masks := self.summary.masks) > 1:
            yield f"They used the masks {listed(masks)}."
        yield from self._sides()
        yield from self._model()
        weighting = "weighted by the square root of the number of carriers"
        if self.is_binary:
            weighting = "on the binomial scale of each study's carriers, with a saddlepoint approximation"
        others = "the best single variant and any others" if "single" in self.trait["tests"] else "any others"
        yield (
            f"Tests with a direction were combined as a signed z-score, {weighting}, and {others} by Lancaster's "
            "weighted form of Fisher's method."
        )
        yield self._pooling("studies")
        yield from self._gene_p()

    def _opening(self) -> str:
        trait = self.trait
        unit = "gene set" if self.options["gene_sets"] else "window" if self.options["window"] else "gene"
        people = f"{trait['people']:,} people"
        if self.is_binary:
            people = f"{counted(trait['cases'], 'case')} and {counted(trait['controls'], 'control')}"
        return (
            f"We tested {counted(self.summary.tested, unit)} for association between rare variants and "
            f"{trait['name']} in {people}, with gpuamelia {self.run['version']}."
        )

    def _people(self) -> Iterator[str]:
        options = self.options
        if options["keep"]:
            yield "Only the people on a given list were analysed."
        if options["remove"]:
            yield "The people on an exclusion list were left out."
        if (share := options["max_sample_missing"]) is not None:
            yield f"We left out people who were missing in more than {percent(share)} of the variants."
        if options["extremes"]:
            yield f"Cases and controls were the highest and lowest {percent(options['extremes'])} of the trait."
        if options["rank_normal"] and not self.is_binary:
            yield "The trait was replaced by the normal scores of its ranks."

    def _relatives_and_ancestry(self) -> Iterator[str]:
        structure = self.run.get("structure")
        verdict = self.trait.get("verdict")
        if not structure or not verdict:
            return
        threshold = structure["kinship_threshold"]
        if threshold is None:
            yield "Relatedness was not checked."
        elif self.options["relatives"] == "keep":
            yield "Relatives were not left out."
        else:
            related = f"pair had a KING-robust kinship (Manichaikul et al. 2010) above {threshold:.3g}"
            pruned = counted(verdict["pruned"], "person", "people")
            yield f"We left out {pruned}, so that no {related}." if verdict["pruned"] else f"No {related}."
            if self.trait["left_out"].get(CONFLICTING):
                yield "Where duplicates differed in status, we left out both."
        if verdict["components"]:
            yield (
                f"We added {counted(len(verdict['components']), 'principal component')} of ancestry as covariates, "
                f"from {structure['component_variants']:,} autosomal variants, thinned for linkage, in the unrelated "
                "people."
            )
        else:
            yield "No principal components of ancestry were added."

    def _sets(self) -> Iterator[str]:
        options = self.options
        files = [_file_name(options[name]) for name in ("genes", "anno_file", "set_list") if options[name]]
        if options["window"]:
            grouping = f"into adjacent windows of {options['window']:,} bp"
        elif files:
            grouping = f"as defined in {listed(files)}"
        else:
            grouping = "by the genes in the VCF's annotations"
        if options["flank"]:
            grouping += f", with {options['flank']:,} bp flanks"
        if options["region"]:
            grouping += f", within {listed(options['region'])}"
        yield f"Variants were grouped {grouping}."
        if options["gene_sets"]:
            yield f"Each set in {_file_name(options['gene_sets'])} joined the variants of its genes."
        if options["gene"]:
            yield f"Testing was limited to {_names_or_files(options['gene'])}."

        masks = self.summary.masks
        if options["mask"] or options["mask_def"] or len(masks) > 1:
            source = f", as defined in {_file_name(options['mask_def'])}" if options["mask_def"] else ""
            yield f"We used the {'masks' if len(masks) > 1 else 'mask'} {listed(masks)}{source}."
        for mask in options["mask"]:
            name, equals, expression = mask.partition("=")
            if equals:
                yield f"The mask {name.strip()} was {expression.strip()}."

    def _calls(self) -> Iterator[str]:
        options = self.options
        faults = []
        if options["vcf"] and not options["keep_filtered"]:
            faults.append("failed a genotype filter (FT)")
        if self.run["quality"] == "genotype" and options["min_quality"] > 0:
            faults.append(f"had a Phred-scaled genotype quality below {options['min_quality']:g}")
        if options["min_depth"]:
            faults.append(f"had fewer than {counted(options['min_depth'], 'read')}")
        if balance := options["min_allele_balance"]:
            faults.append(f"were heterozygous with under {percent(balance)} of the reads for the rarer allele")
        if faults:
            yield f"Calls were set to missing if they {listed(faults, 'or')}."

    def _variants(self) -> Iterator[str]:
        options = self.options
        faults = []
        if options["exclude_variants"]:
            faults.append(f"were listed in {_file_name(options['exclude_variants'])}")
        if (options["vcf"] or options["pfile"]) and not options["keep_filtered"]:
            faults.append("failed FILTER")
        if self.run["quality"] == "site" and options["min_quality"] > 0:
            faults.append(f"had a QUAL below {options['min_quality']:g}")
        if options["max_missing"] < 1:
            whom = "cases or of controls" if self.is_binary else "people"
            faults.append(f"were missing in more than {percent(options['max_missing'])} of {whom}")
        if options["hwe"]:
            where = " in controls" if self.is_binary else ""
            faults.append(f"had too many heterozygotes{where} (exact Hardy-Weinberg p below {options['hwe']:g})")
        if faults:
            yield f"We excluded variants that {listed(faults, 'or')}."

        kept = f"We kept variants with a minor allele frequency below {listed(map(percent, options['maf']), 'or')}"
        if options["frequency"]:
            yield (
                f"{kept} in {options['frequency']}, where an absent variant counted as novel; the sample's "
                "frequency overruled a lower one if it was at least 1%, with 5 copies or more."
            )
        elif options["maf_from"] == "all":
            yield f"{kept} in the whole sample."
        else:
            yield f"{kept} in the {options['maf_from']}; this choice was redone in every permutation."
        if options["pool"]:
            copies = counted(options["pool"], "copy", "copies")
            yield f"Within each set, the variants with at most {copies} of the minor allele were pooled into one."

    def _model(self) -> Iterator[str]:
        if self.options["model"] == "recessive":
            yield (
                "The model was recessive: we counted the people with two or more minor alleles in a set, or a haploid "
                "one, unless their phase put all of them on one haplotype."
            )

    def _sex_chromosomes(self) -> Iterator[str]:
        options = self.options
        if options["autosomes"]:
            yield f"The species was taken to have {counted(options['autosomes'], 'pair')} of autosomes."
        autosomes = self.run.get("autosomes", HUMAN_AUTOSOMES)
        chromosomes = {canonical(name, autosomes) for name in self.summary.chromosomes}
        if chromosomes & {"X", "Y"}:
            build = "" if options["build"] == "auto" else f" of {options['build']}"
            source = f" (from the column {options['sex']})" if options["sex"] else ""
            yield (
                f"On the sex chromosomes, outside the pseudo-autosomal regions{build}, sex{source} was a stratum, "
                "and heterozygous calls in males were set to missing."
            )
        if "Y" in chromosomes:
            yield "Y was tested in males alone."

    def _sides(self) -> Iterator[str]:
        alternative = self.options["alternative"]
        if alternative != "two-sided":
            direction = "higher" if alternative == "greater" else "lower"
            yield f"Tests were one-sided, for {direction} {'risk' if self.is_binary else 'values'} in carriers."
        elif signed := [test.display_name for test in self.tests if test.signed]:
            yield f"For {listed(signed)}, the two-sided p-value was twice the smaller tail."

    def _weights(self) -> Iterator[str]:
        options = self.options
        families = dict.fromkeys(name.removesuffix("-perm") for name in self.trait["tests"])
        if by_quality := [find_test(name).display_name for name in families if name in ("amelia", "ariel")]:
            what = {
                "genotype": "each call by its genotype quality",
                "site": "each variant by its site quality",
                "none": "all calls equally",
            }
            yield f"{listed(by_quality)} weighted {what[self.run['quality']]}."
        if with_beta := [test.display_name for test in self.tests if test.beta_weighted]:
            first, second = options["beta"]
            density = f"the Beta({first:g}, {second:g}) density"
            yield f"{listed(with_beta)} took each variant's weight from {density} at its frequency in the sample."
        weighted = [test.display_name for test in self.tests if test.weighted]
        if options["weights"] and weighted:
            source = "the group file's weights" if options["weights"] == "group" else options["weights"]
            yield f"In {listed(weighted)}, variants were weighted by {source}."
            if missing := self.trait["variants_without_weight"]:
                scope = "that test" if len(weighted) == 1 else "those tests"
                only = " only" if len(weighted) < len(self.tests) else ""
                yield f"We left {counted(missing, 'variant')} with no weight out of {scope}{only}."

    def _adjustments(self) -> Iterator[str]:
        options = self.options
        if columns := covariate_columns(self.trait, options):
            yield f"All tests were adjusted for {listed(columns)}."
        if self.trait["score_strata"]:
            yield (
                "As the trait had a floor, a ceiling or an extreme value, that adjustment was by strata of the fitted "
                "values (Hansen 2008)."
            )
        if options["categorical"]:
            yield f"We took {listed(options['categorical'])} as categorical."
        if options["condition"]:
            yield (
                f"We conditioned on the doses of {_names_or_files(options['condition'])}, which were covariates and "
                "were left out of the sets."
            )
        if options["strata"]:
            yield f"The analysis was stratified by {listed(options['strata'])}."
        if self.trait["variance_note"]:
            yield self.trait["variance_note"]

    def _regressions(self) -> Iterator[str]:
        names = [test.display_name for test in self.tests if test.predictor]
        if not self.is_binary:
            fit = "weighted least squares" if self.trait["variance_note"] else "least squares"
        elif self.trait["conditional"]:
            fit = "penalised conditional logistic regression, as the strata were small"
        else:
            fit = (
                f"logistic regression, with Firth's penalty where either group had fewer than {FEW_CARRIERS} carriers "
                "or the fit separated"
            )
        effect = "odds ratios" if self.is_binary else "changes in the trait"
        exposure = "having two minor alleles" if self.options["model"] == "recessive" else "carrying one variant"
        yield f"Effects are {effect} for {exposure}, from {fit}."
        if not names:
            return
        if self.options["maf_from"] != "all":
            yield f"The p-values of {listed(names)} came from permutations, not from that regression."
        else:
            rough = "a penalised fit" if self.is_binary else "too few carriers for a normal approximation"
            yield (
                f"That regression gave the p-values of {listed(names)}, except that any below {SMALL_REGRESSION_P:g}"
                f", or from {rough}, was replaced by the p-value of a permutation test of the same burden."
            )

    def _permutations(self) -> Iterator[str]:
        options = self.options
        if direct := [test.display_name for test in self.tests if test.direct]:
            yield f"The p-values of {listed(direct)} came from the tails of the variants' scores, without permutations."
        if len(direct) == len(self.tests):
            return
        moved = "case status" if self.is_binary else "the null model's standardised residuals"
        how = f"{counted(options['perms'], 'permutation')} of {moved}"
        if options["strata"] or self.trait["score_strata"]:
            how += " within strata"
        how += f" (seed {self.run['seed']})"
        if self.trait["covariates"] and not self.trait["score_strata"]:
            odds = "each person's odds of being a case (Epstein et al. 2012) and " if self.is_binary else ""
            how += f", drawn so as to keep {odds}the covariates' totals"
        yield f"Permutation tests used {how}."
        if options["null"] == "held":
            yield "In the permutations, a missing call counted as a non-carrier."
        else:
            yield "The totals that depend on missing calls and call quality were recomputed in each permutation."
        yield from self._refinement()

    def _refinement(self) -> Iterator[str]:
        options = self.options
        floor = f"so none is below 1/{options['perms'] + 1:,}"
        if not options["refine"]:
            yield f"Permutation p-values were not refined, {floor}."
            return
        if any(test.define or test.predictor for test in self.tests):
            samplers = [text for method, text in _REFINEMENTS.items() if method in self.summary.methods]
            yield (
                f"Small p-values were refined by {listed(['further permutations', *samplers], 'or')}, aiming at a "
                f"relative standard error of {percent(options['rel_error'])}."
            )
        if unrefined := [test.display_name for test in self.tests if test.array_statistic]:
            yield f"The p-values of {listed(unrefined)} were not refined, {floor}."

    def _guard(self) -> Iterator[str]:
        if self.options["null"] == "held":
            yield (
                "To guard against differences in call rate or quality, we report the larger p-value under two nulls: "
                "that missing calls are non-carriers, and that carriers fall among the called alone."
            )

    def _gene_p(self) -> Iterator[str]:
        masks = self.summary.masks
        controls = list(compress(masks, ~masks_in_omnibus(masks)))
        counts = {"tests": len(self.tests), "masks": len(masks) - len(controls)}
        if over := [noun for noun, count in counts.items() if count > 1]:
            yield (
                f"A gene's p-value was the harmonic mean (Wilson 2019) of its p-values over the {listed(over)}, "
                "raised slightly to keep its level."
            )
        if controls:
            yield f"Synonymous variants ({listed(controls)}) were a control, and were left out of a gene's p-value."
        yield (
            "The genes' p-values were adjusted for their number by Holm's method "
            f"(significant below {SIGNIFICANCE_LEVEL}) and by the Benjamini-Hochberg method."
        )

    def _pooling(self, noun: str) -> str:
        if self.is_binary:
            return (
                f"The {noun}' odds ratios were pooled under a fixed effect, by Firth's penalised likelihood of the "
                "carriers' counts, with a likelihood-ratio test of heterogeneity."
            )
        return (
            f"The {noun}' effects were pooled by their inverse variances. Heterogeneity was tested by Cochran's Q, "
            "allowing for few carriers and a skewed trait."
        )

    def _follow_up(self) -> Iterator[str]:
        if column := self.options["by"]:
            yield f"We also tested within each group of {column}."
            yield self._pooling("groups")
        if self.options["leave_one_out"]:
            yield "Each test was repeated without each variant in turn."

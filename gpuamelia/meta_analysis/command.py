"""A meta-analysis from start to finish."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gpuamelia.analysis.findings import joined
from gpuamelia.api import as_paths
from gpuamelia.interrupts import safe_interrupts
from gpuamelia.keywords import File
from gpuamelia.meta_analysis.agreement import SharedTrait, shared_traits
from gpuamelia.meta_analysis.genes import list_genes
from gpuamelia.meta_analysis.scans import FinishedScan, open_scans
from gpuamelia.meta_analysis.tables import ScanTables, TraitCombination
from gpuamelia.options import RunOptions
from gpuamelia.output import tsv, variants
from gpuamelia.output.report import write_report
from gpuamelia.output.results import GENE_COLUMNS, GROUP_COLUMNS, HETEROGENEITY_COLUMNS, ScanResults, as_frame
from gpuamelia.output.saved_table import SavedTable
from gpuamelia.readers.phenotypes.layouts import SCAN_COLUMNS
from gpuamelia.run.publish import RUN_RECORD, publish, refuse_overwrite
from gpuamelia.run.records import FORMAT, Record
from gpuamelia.run.stages import Progress, Stages
from gpuamelia.run.store import UNFINISHED, open_store
from gpuamelia.settings import Settings
from gpuamelia.structure.verdict import Check
from gpuamelia.version import STATISTICS_VERSION, VERSION
from gpuamelia.wording import listed

# Variants and people stay in the studies' own folders.
_HEADERS_ONLY = {
    "variants.tsv": variants.HEADER,
    "samples.tsv": "\t".join([*SCAN_COLUMNS, "call_rate", "singletons"]) + "\n",
    "relatives.tsv": "sample_1\tsample_2\tkinship\n",
}


def meta(
    folders: Sequence[File],
    *,
    out: File | None = None,
    report: bool = True,
    force: bool = False,
    progress: Progress | None = None,
) -> ScanResults:
    """Combine the finished scans in these folders, and return the results as `scan` does.

    The result's `groups` has each study's own results, and its `heterogeneity` says how far their effects differ. Files
    are written only if `out` is given. `report` adds report.html and the plots, and `force` replaces other results.

    Raises a GpuameliaError, with a short message, for scans that can't be combined, such as those that share people.
    """
    options = Settings.of({"out": out, "report": report, "force": force}).run
    with safe_interrupts():
        return _run(as_paths(folders), options, Stages(progress))


def _run(folders: Sequence[Path], options: RunOptions, stages: Stages) -> ScanResults:
    stages.enter("reading the scans")
    scans = open_scans(folders)
    record: Record = {
        "format": FORMAT,
        "version": VERSION,
        "fingerprint": {"studies": [scan.run["fingerprint"] for scan in scans], "statistics": STATISTICS_VERSION},
        "options": {"out": options.out and str(options.out), "report": options.report, "force": options.force},
        "meta": {"studies": [{"name": scan.name, "run": scan.run} for scan in scans]},
        "autosomes": scans[0].run["autosomes"],
        "notes": [],
    }
    traits = shared_traits(scans, record["notes"])
    if options.out:
        refuse_overwrite(options.out, record, [scan.folder / RUN_RECORD for scan in scans], force=options.force)
    tables = {scan.name: ScanTables(scan.results(), scan.genes()) for scan in scans}

    stages.enter("combining")
    results = _combined(scans, traits, tables, record["notes"])
    tested = results["gene"][results["p"].notna()].nunique()
    record |= {
        "traits": [_trait_record(trait) for trait in traits],
        "counts": {"genes": results.genes["gene"].nunique(), "genes_tested": tested},
        "seconds": stages.seconds,
    }

    stages.enter("writing")
    with ExitStack() as stack:
        folder = options.out or Path(stack.enter_context(TemporaryDirectory(prefix="gpuamelia-")))
        staged = stack.enter_context(open_store(folder, UNFINISHED)).scratch
        for name, header in _HEADERS_ONLY.items():
            (staged / name).write_text(header)
        results.saved_tables = {name: SavedTable(staged / name, is_temporary=True) for name in _HEADERS_ONLY}
        if options.out:
            _write(results, record, staged, stages)
            publish(staged, folder, record)
    results.attrs["run"] = record
    return results


def _combined(
    scans: Sequence[FinishedScan], traits: Sequence[SharedTrait], tables: dict[str, ScanTables], notes: list[str]
) -> ScanResults:
    genes = list_genes(scans, [tables[scan.name].genes for scan in scans], notes)
    parts = [TraitCombination(trait, tables, genes).tables() for trait in traits]
    results = ScanResults(as_frame(joined([part.results for part in parts])))
    results.genes = as_frame(joined([part.genes for part in parts]), GENE_COLUMNS)
    results.groups = as_frame(joined([part.groups for part in parts]), GROUP_COLUMNS)
    results.heterogeneity = as_frame(joined([part.heterogeneity for part in parts]), HETEROGENEITY_COLUMNS)
    return results


def _trait_record(trait: SharedTrait) -> dict[str, Any]:
    """Return the trait's entry in run.json."""

    def total(key: str) -> int:
        return sum(scan.traits[trait.name][key] for scan in trait.scans)

    return {
        "name": trait.name,
        "type": "binary" if trait.binary else "quantitative",
        "people": total("people"),
        "cases": total("cases") if trait.binary else None,
        "controls": total("controls") if trait.binary else None,
        "studies": [scan.name for scan in trait.scans],
        "tests": trait.tests,
        "masks": trait.mask_labels,
        "verdict": _verdict(trait),
    }


def _verdict(trait: SharedTrait) -> dict[str, Any]:
    """Return the checks that some study didn't pass or couldn't make. Combining it with others doesn't mend it."""
    verdicts = {scan.name: scan.traits[trait.name]["verdict"] for scan in trait.scans}
    checks = []
    unchecked: dict[str, list[str]] = {}  # the studies that couldn't make each check
    for study, verdict in verdicts.items():
        for check in verdict["checks"]:
            if check["outcome"] == "not checked":
                unchecked.setdefault(check["name"], []).append(study)
            elif check["outcome"] != "passed":
                checks.append(check | {"text": f"In {study}: {check['text']}"})
    for name, studies in unchecked.items():
        checks.append(Check(name, "not checked", f"Not checked in {listed(studies)}.")._asdict())
    passed = Check("Checks", "passed", "Every study passed its own checks.")._asdict()
    return {"trusted": all(verdict["trusted"] for verdict in verdicts.values()), "checks": checks or [passed]}


def _write(results: ScanResults, record: Record, staged: Path, stages: Stages) -> None:
    for name, table in results.tables_in_memory().items():
        tsv.write_table(staged / name, table)
    if record["options"]["report"]:
        stages.enter("drawing the report")
        write_report(results, staged / "variants.tsv", record, staged)
    stages.enter("finishing")
    (staged / RUN_RECORD).write_text(json.dumps(record, indent=2) + "\n")

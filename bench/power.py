"""Run both papers' power studies and write docs/power.md: `python -m bench.power`.

Each run's table, figure and time go to docs/power/. With --reuse, a run that is already there isn't repeated.
"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from PIL import Image

from gpuamelia.simulate.plot import save_plot
from gpuamelia.simulate.power import grid_columns, wilson

DOCS = Path(__file__).parents[1] / "docs"
FOLDER = DOCS / "power"
RUNS = {
    "ladouceur": "--design ladouceur",
    "asimit": "--design asimit",
    "controls": "--design ladouceur --scenario none,all-rare,rare-common,mixed,by-maf --maf 0.5 "
    "--tests t1,t5,we,vt,skat,wod1,wod5",
    "single": "--design ladouceur --tests single --direction one --causal-share 0.2 --effect 1.5",
}
BURDEN = ["t1", "t5", "we", "vt"]
DRAWN = ("asimit", "ladouceur")
REPLICATES = 250  # the command's default
COMMON = "--device cpu --threads 2"


def processor() -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    return names[0].partition(":")[2].strip() if names else platform.processor()


def run(name: str) -> None:
    """Run one of RUNS, and store its table and how long it took."""
    with tempfile.TemporaryDirectory() as out:
        wall = time.perf_counter()
        cpu = sum(os.times()[:4])
        command = [Path(sys.executable).with_name("gpuamelia"), "power", *f"{RUNS[name]} {COMMON}".split()]
        subprocess.run([*command, "--out", out], check=True)
        took = {"wall": round(time.perf_counter() - wall), "cpu": round(sum(os.times()[:4]) - cpu)}
        shutil.copyfile(f"{out}/power.tsv", FOLDER / f"{name}.tsv")
    (FOLDER / f"{name}.json").write_text(json.dumps(took | {"processor": processor()}) + "\n")


def draw(name: str) -> None:
    """Save the command's figure, with a palette to keep the repository small."""
    path = FOLDER / f"{name}.png"
    save_plot(pd.read_table(FOLDER / f"{name}.tsv"), [path])
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def percent(name: str) -> pd.DataFrame:
    """Return a run's power in percent, with a row for each cell and a column for each test."""
    table = pd.read_table(FOLDER / f"{name}.tsv")
    design_columns, effect_column = grid_columns(table)
    return 100 * table.pivot_table("power", [*design_columns, effect_column], "test", sort=False)


def markdown(table: pd.DataFrame, form: str = "{:.0f}") -> str:
    cells = table.map(form.format, na_action="ignore").fillna("-").reset_index().astype(str)
    rows = [[column.replace("_", " ") for column in cells], *cells.to_numpy()]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * cells.shape[1], *lines[1:]])


def claims(*rows: tuple[str, str, bool]) -> str:
    """Return a Markdown table. Each row has a paper's claim, what was found here, and whether the two agree."""
    lines = [f"| {claim} | {found} | {'yes' if agrees else '**no**'} |" for claim, found, agrees in rows]
    return "\n".join(["| the paper | here | agrees |", "|---|---|---|", *lines])


def asimit() -> str:
    """Return the page's section on Asimit's design."""
    cells = percent("asimit")
    null = cells.query("odds_ratio == 1")
    active = cells.query("odds_ratio > 1")
    size = null.mean()  # each test's type I error
    by_quality = null.groupby("quality").mean().mean(axis=1)
    studies = REPLICATES * len(null)
    sizes = {}
    for test, rate in size.items():
        low, high = wilson(rate / 100, studies)
        sizes[test] = f"`{test}` {rate:.1f}% ({100 * low:.1f} to {100 * high:.1f})"
    means = active.groupby("direction").mean()
    loss = 100 * (1 - means.loc["mixed"] / means.loc["one"])
    losses = {test: f"`{test}` loses {share:.0f}%" for test, share in loss.items()}
    gains = pd.DataFrame(
        {"amelia - kbat": active.amelia - active.kbat, "ariel - collapsing": active.ariel - active.collapsing}
    )
    spread = gains.groupby(["quality", "scenario"], sort=False).agg(["min", "mean", "max"])
    spread.columns = [", ".join(column) for column in spread]
    by_site = gains.query("scenario == 'causal-q10' and quality == 'site'")
    by_call = gains.query("scenario == 'causal-q10' and quality == 'genotype'")
    filtered = gains.query("scenario != 'causal-q10'")

    def best(gain: pd.DataFrame) -> str:
        return f"AMELIA gains up to {gain.iloc[:, 0].max():.1f} points and ARIEL up to {gain.iloc[:, 1].max():.1f}"

    table = claims(
        (
            "With mixed directions the collapsing tests lose about half their power",
            f"{losses['collapsing']}, {losses['ariel']}",
            loss[["collapsing", "ariel"]].between(40, 60).all(),
        ),
        (
            "The allele-matching tests lose much less",
            f"{losses['kbat']}, {losses['amelia']}",
            loss[["kbat", "amelia"]].max() < loss[["collapsing", "ariel"]].min() / 2,
        ),
        (
            "Quality weights gain up to 15% when causal variants are well called: per site",
            best(by_site),
            by_site.max().between(10, 20).all(),
        ),
        ("The same, per call", best(by_call), by_call.max().between(10, 20).all()),
        (
            "Otherwise weights cost at most 5%",
            f"At most {-filtered.min().min():.1f} points, in any cell",
            filtered.min().min() >= -5,
        ),
        (
            "Collapsing tests have a type I error of 4% to 7%",
            f"{sizes['collapsing']}, {sizes['ariel']}",
            size[["collapsing", "ariel"]].between(4, 7).all(),
        ),
        (
            "KBAT and AMELIA have a type I error of 0.5%",
            f"{sizes['kbat']}, {sizes['amelia']}",
            size[["kbat", "amelia"]].max() < 1,
        ),
    )
    return f"""\
## Asimit et al. 2012

{table}

Losses are shares of the mean power over odds ratios above 1.
Type I errors pool {studies:,} studies, with 95% intervals.

Where the results differ:

- **Collapsing loses more than half.** Risk and protective alleles cancel in its sum. What is left comes from
  chance differences in their frequencies, and from a risk allele adding more carriers than a protective one removes.
- **Weights per call don't help.** AMELIA is on average {-by_call.iloc[:, 0].mean():.1f} points behind KBAT
  when only the causal variants are well called.
  Its between-group sum compares weighted means, so a variant with poor calls is noisier but counts no less.
  The paper gives no formula for how quality corrupts a call, and another could give other gains.
  The gain per site likewise rests on the share of poor sites, which is 30% here.
- **Type I error is {by_quality["site"]:.1f}% with a quality per site, and {by_quality["genotype"]:.1f}% with one \
per call.** A valid test at level 0.05 rejects
  up to 5% of null genes, so the paper's 0.5% isn't a target. With 15% of calls poor, the cases' and the controls'
  qualities often differ by chance. [The guard](methods.md#the-call-rate-guard) can't tell that from a batch effect, and
  allowing for it costs some power too.

Power (%), averaged over qualities and scenarios:

{markdown(cells.groupby(["cases", "direction", "odds_ratio"], sort=False).mean())}

The gain from quality weights, in percentage points, over the cells with an effect:

{markdown(spread, "{:+z.1f}")}

![Power in Asimit's design](power/asimit.png)
"""


def ladouceur() -> str:
    """Return the page's section on Ladouceur's design."""
    means = percent("ladouceur").groupby(["trait", "direction", "effect"], sort=False).mean()
    one = means.xs(("continuous", "one")).dropna(axis=1)
    mixed = means.xs(("continuous", "mixed")).dropna(axis=1)
    strong = mixed.loc[1.5:].mean()
    single = percent("single").groupby("trait").mean()
    found = single["single-causal"]

    def wod_leads_from(rivals: list[str]) -> float:
        """Return the smallest effect at which wod1 beats all of these tests, with mixed directions."""
        return mixed.index[mixed.wod1 > mixed[rivals].max(axis=1)].min()

    over_burden = wod_leads_from(BURDEN)
    over_skat = wod_leads_from(["skat"])
    table = claims(
        (
            "Single-variant tests find at most 20% of causal variants at 1.5 SD",
            f"{found['continuous']:.0f}% with the continuous trait and {found['extremes']:.0f}% with its extremes",
            found.max() <= 20,
        ),
        (
            "SKAT and WOD lead with mixed directions",
            f"From 1.5 SD: `skat` {strong.skat:.0f}%, `wod1` {strong.wod1:.0f}%, `wod5` {strong.wod5:.0f}%, "
            f"and the best burden test {strong[BURDEN].max():.0f}%",
            strong[["skat", "wod1", "wod5"]].min() > strong[BURDEN].max(),
        ),
        (
            "WOD is weak when effects share a direction",
            f"`wod1` has {one.wod1[1.0]:.0f}% at 1 SD, against {one.vt[1.0]:.0f}% for `vt`, "
            f"but {one.wod1[2.0]:.0f}% against {one.vt[2.0]:.0f}% at 2 SD",
            (one.wod1 < one[BURDEN].max(axis=1)).all(),
        ),
        (
            "With mixed directions WOD passes the burden tests above 1.5 SD, and nears SKAT above 2 SD",
            f"`wod1` reaches the burden tests at {over_burden:g} SD, and SKAT at {over_skat:g} SD",
            over_burden >= 1.5 and not over_skat < 2,
        ),
    )
    return f"""\
## Ladouceur et al. 2012

{table}

A variant is found if it passes Bonferroni's threshold for its gene; 20% of the rare variants are causal in that run.
Finding at least one variant is much easier: `single` does so in {single.single["continuous"]:.0f}% of the continuous \
studies.

Where the results differ:

- **WOD is stronger than the paper's at large effects.** `wod1` and `wod5` don't use the authors' statistic. They are a
  reconstruction, and these figures say nothing about the authors' test. It looks for outlying genotypes of either sign,
  so direction hardly matters to it. At 0.5 SD its power, {one.wod1[0.5]:.0f}%, is under the level: carriers have a
  standard deviation of 0.2, and are then less often outliers than other people.
- **The genes are simulated.** The paper used sequenced genes, and one-sided burden tests. These are two-sided, and
  the grid keeps variants under 5% MAF. With `--vcf`, `--alternative` and `--maf` you can change each of those.

Power (%), averaged over the shares of causal variants:

{markdown(means)}

![Power in Ladouceur's design](power/ladouceur.png)

Power (%) in the control scenarios, at 1.64 SD and with variants of any frequency. `none` gives the type I error.

{markdown(percent("controls").groupby(["trait", "scenario"], sort=False).mean())}
"""


def runs() -> str:
    """Return the page's section that lists the commands and their times."""
    lines = []
    for name, command in RUNS.items():
        took = json.loads((FOLDER / f"{name}.json").read_text())
        studies = REPLICATES * len(percent(name))
        table = f"[{name}.tsv](power/{name}.tsv)"
        lines.append(f"| `gpuamelia power {command}` | {table} | {studies:,} | {took['wall']} | {took['cpu']} |")
    rows = "\n".join(lines)
    return f"""\
## The runs

Each had `{COMMON}`, on this processor: {took["processor"]}.
Wall time includes any wait for cores that other programs were using.

| command | table | studies | wall seconds | CPU seconds |
|---|---|---|---|---|
{rows}
"""


def page() -> str:
    return f"""\
# Power, beside the papers' claims

`python -m bench.power` runs both papers' designs and writes this page. [simulation.md](simulation.md) gives the models.
Each cell has 250 studies at level 0.05, so one cell's power is known to within about 6 points.

{asimit()}
{ladouceur()}
{runs()}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reuse", action="store_true")
    reuse = parser.parse_args().reuse
    FOLDER.mkdir(exist_ok=True)
    for name in RUNS:
        if not (reuse and (FOLDER / f"{name}.json").exists()):
            run(name)
    for name in DRAWN:
        draw(name)
    (DOCS / "power.md").write_text(page())


if __name__ == "__main__":
    main()

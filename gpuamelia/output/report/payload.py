"""The data that the page's scripts draw from."""

import base64
from typing import Any

import deflate
import numpy as np
import pandas as pd

from gpuamelia.contigs import rank
from gpuamelia.output.report.qq import Curve
from gpuamelia.output.report.study import LEVEL, Series, Study
from gpuamelia.output.report.variants import GROUPS

MOST_VARIANTS = 300  # in a picture
_P_VALUES = ("p", "p_low", "p_high", "p_fwer", "q_fdr")
_NUMBERS = ("n_variants", "case_carriers", "control_carriers", "odds_ratio", "or_low", "or_high")
_VARIANT_TEXT = ("chrom", "id", "ref", "alt", "consequence", "minor")
_PER_GROUP = ("carriers", "called", "rate", "quality")
_VARIANT_NUMBERS = ("pos", "maf", "z", *(f"{group}_{name}" for group in GROUPS for name in _PER_GROUP))


def _packed(values: np.ndarray, kind: str = "float32") -> list[str]:
    """A typed array, which is smaller than JSON and far quicker to write."""
    data = values.astype(np.dtype(kind).newbyteorder("<")).tobytes()
    return [kind, base64.b64encode(deflate.zlib_compress(data, 1)).decode()]


def payload(study: Study, variants: pd.DataFrame) -> dict[str, Any]:
    lines, line_rows = study.group("trait", "gene", "mask")
    columns = {name: _packed(codes, "int32") for name, codes in (study.codes | {"line": lines}).items()}
    columns |= {name: _packed(study.minus_log(name)) for name in _P_VALUES}
    columns |= {name: _packed(study.numbers(name)) for name in _NUMBERS}
    # Where there is an odds ratio, the page shows that alone.
    linear = np.isnan(study.numbers("odds_ratio"))
    columns |= {name: _packed(np.where(linear, study.numbers(name), np.nan)) for name in ("beta", "se")}
    columns["significant"] = _packed(study.fwer < LEVEL, "uint8")

    chroms, chrom_names = pd.factorize(study.genes["chrom"])
    genes = {"x": _packed(study.x), "chrom": _packed(chroms, "int32")}
    genes |= {end: _packed(study.genes[end].to_numpy(float, na_value=np.nan), "float64") for end in ("start", "end")}
    kept, pictures = _pictures(variants)
    return {
        "names": study.names | {"chrom": chrom_names.tolist()},
        "packed": {
            "rows": columns,
            "genes": genes,
            "variants": {name: _packed(kept[name].to_numpy(), "float64") for name in _VARIANT_NUMBERS},
        },
        "variantText": {name: kept[name].tolist() for name in _VARIANT_TEXT},
        "pictures": pictures,
        "lines": len(line_rows),
        "contigs": study.contigs,
        "series": [_series(study, series) for series in study.series],
        "binary": [study.traits[name]["type"] == "binary" for name in study.names["trait"]],
        "hasQuality": study.run["quality"] != "none",
    }


def _series(study: Study, series: Series) -> dict[str, Any]:
    return {name: int(study.codes[name][series.rows[0]]) for name in ("trait", "mask", "test")} | {
        "title": study.title(series),
        "threshold": series.threshold,
        "floor": series.floor,
        "significant": int((study.fwer[series.rows] < LEVEL).sum()),
        "scale": series.scale._asdict(),
        "qqScale": series.qq_scale._asdict(),
        "curves": [_curve(curve) for curve in series.curves],
    }


def _curve(curve: Curve) -> dict[str, Any]:
    points = {name: getattr(curve, name).round(3).tolist() for name in ("expected", "observed", "gene", "band")}
    return points | {"few": curve.few, "label": curve.label}


def _pictures(variants: pd.DataFrame) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    """The variants to draw, and for each trait, gene and mask its stretch of them."""
    status, squares = variants["status"].to_numpy(), np.nan_to_num(variants["z"].to_numpy()) ** 2
    order = {name: place for place, name in enumerate(sorted(variants["chrom"].unique(), key=rank))}
    contig, pos = variants["chrom"].map(order).to_numpy(int), variants["pos"].to_numpy()
    kept: list[int] = []
    pictures = []
    for (trait, gene, mask), members in variants.groupby(["trait", "gene", "mask"], sort=False).indices.items():
        is_used = status[members] == "used"
        used = members[is_used]
        drawn = np.sort(used[np.argsort(-squares[used], kind="stable")[:MOST_VARIANTS]])
        reasons, counts = np.unique(status[members[~is_used]], return_counts=True)
        pictures.append(
            {"trait": trait, "gene": gene, "mask": mask, "first": len(kept), "drawn": len(drawn), "used": len(used)}
            | {"squares": squares[used].sum(), "leftOut": list(zip(reasons, counts.tolist(), strict=True))}
        )
        kept += drawn[np.lexsort((pos[drawn], contig[drawn]))].tolist()
    return variants.iloc[kept], pictures

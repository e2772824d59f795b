"""The little that the report needs from variants.tsv, found without parsing all of it."""

import csv
import io
import mmap
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuamelia.contigs import canonical

SAMPLE = 8000  # lines for each trait
GROUPS = ("case", "control")
_TEXT = ("trait", "gene", "mask", "chrom", "id", "ref", "alt", "consequence", "minor", "status")


def _parse(header: bytes, lines: Iterable[bytes], traits: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """Each line starts with its line break. Adds each group's call rate."""
    columns = header.decode().split()
    table = pd.read_csv(
        io.BytesIO(header + b"".join(lines)),
        sep="\t",
        quoting=csv.QUOTE_NONE,
        dtype={name: object if name in _TEXT else float for name in columns},
        keep_default_na=False,
        na_values={name: ["NA"] for name in columns if name not in _TEXT},
    )
    # Y is called in males alone, whose number isn't recorded.
    on_y = table["chrom"].isin([name for name in table["chrom"].unique() if canonical(name) == "Y"])
    for group in GROUPS:
        sizes = {name: trait[f"{group}s"] or trait["people"] for name, trait in traits.items()}
        table[f"{group}_rate"] = (table[f"{group}_called"] / table["trait"].map(sizes).astype(float)).mask(on_y)
    return table


def read_variants(
    path: Path, genes: Iterable[tuple[str, str]], traits: dict[str, dict[str, Any]]
) -> tuple[pd.DataFrame, pd.DataFrame, bool]:
    """Every line of each (trait, gene), evenly spread lines from the whole file, and whether those are all it has."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        header = text.readline().rstrip()
        keys = sorted({f"{trait}\t{gene}\t".encode() for trait, gene in genes})
        found = re.findall(b"\n" + _any_of(keys) + b"[^\n]*", text) if keys else []

        step = len(text) // (SAMPLE * len(traits))
        whole = step < 200
        if whole:
            spread = [text[len(header) :]]
        else:
            starts = np.unique([text.find(b"\n", offset) for offset in range(0, len(text), step)])
            spread = [text[start : text.find(b"\n", start + 1)] for start in starts[starts > 0].tolist()]
    return _parse(header, found, traits), _parse(header, spread, traits), whole


def _any_of(keys: list[bytes], depth: int = 0) -> bytes:
    """A pattern for the keys, branching on their first bytes so that a line isn't tried against each in turn."""
    if len(keys) == 1 or depth == 8:
        return b"(?:" + b"|".join(map(re.escape, keys)) + b")"
    shared = next(place for place, (first, last) in enumerate(zip(keys[0], keys[-1], strict=False)) if first != last)
    branches: dict[int, list[bytes]] = {}
    for key in keys:
        branches.setdefault(key[shared], []).append(key[shared:])
    return (
        re.escape(keys[0][:shared]) + b"(?:" + b"|".join(_any_of(rest, depth + 1) for rest in branches.values()) + b")"
    )

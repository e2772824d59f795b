"""A scan's options, gathered from keywords and checked."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from gpuamelia.errors import OptionError
from gpuamelia.options import (
    FilterOptions,
    GenotypeOptions,
    InferenceOptions,
    PhenotypeOptions,
    RunOptions,
    SetOptions,
)

MAX_PERMS = 10**12
_COMMA_LISTS = {"trait", "covar", "categorical", "missing", "gene", "maf", "tests"}
_ACCEPTED: dict[type, Any] = {int: Integral, float: Real, str: (str, Integral), Path: (str, PathLike), bool: bool}
_NOUNS = {int: "a whole number", float: "a number", str: "text", Path: "a path", bool: "True or False"}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Settings:
    genotypes: GenotypeOptions = field(default_factory=GenotypeOptions)
    phenotypes: PhenotypeOptions = field(default_factory=PhenotypeOptions)
    sets: SetOptions = field(default_factory=SetOptions)
    filters: FilterOptions = field(default_factory=FilterOptions)
    inference: InferenceOptions = field(default_factory=InferenceOptions)
    run: RunOptions = field(default_factory=RunOptions)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Settings":
        """A list may be given as one value, or as text with commas. None stands for the default."""
        kinds = {name: kind for _, name, kind, _ in cls.options()}
        if unknown := sorted(keywords.keys() - kinds):
            raise OptionError(f"There is no option {unknown[0]!r}. The options are {', '.join(kinds)}.")
        groups: dict[str, dict[str, Any]] = {group.name: {} for group in fields(cls)}
        for group, name, kind, _ in cls.options():
            if keywords.get(name) is not None:
                groups[group][name] = _convert(name, kind, keywords[name])
        settings = cls(**{name: type(getattr(cls(), name))(**given) for name, given in groups.items()})
        settings._check()
        return settings

    @classmethod
    def options(cls) -> Iterator[tuple[str, str, Any, Any]]:
        """Each option's group, name, type and default."""
        for group in fields(cls):
            for option in fields(getattr(cls(), group.name)):
                yield group.name, option.name, option.type, option.default

    def keywords(self, *, absolute: bool = False) -> dict[str, Any]:
        """As JSON can hold them. With `absolute`, they mean the same from any folder."""

        def plain(name: str, value: Any) -> Any:
            if isinstance(value, tuple):
                return [plain(name, item) for item in value]
            if isinstance(value, Path):
                return str(value.absolute() if absolute and str(value) != "-" else value)
            if absolute and name == "gene" and value.startswith("@"):
                return f"@{Path(value[1:]).absolute()}"
            return value

        return {name: plain(name, value) for group in asdict(self).values() for name, value in group.items()}

    @property
    def shard(self) -> tuple[int, int] | None:
        """Its number, from 1, and how many there are."""
        if self.run.shard is None:
            return None
        found = re.fullmatch(r"(\d+)/(\d+)", self.run.shard)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise OptionError(f"--shard {self.run.shard}: give I/N with I from 1 to N, such as 3/20.")
        return int(found[1]), int(found[2])

    def _check(self) -> None:
        filters, inference, run = self.filters, self.inference, self.run
        ranges = {
            "maf": (filters.maf and all(0 < maf <= 0.5 for maf in filters.maf), "frequencies above 0 and up to 0.5"),
            "min_quality": (0 <= filters.min_quality < math.inf, "a Phred score, such as 20"),
            "max_missing": (0 <= filters.max_missing <= 1, "a fraction from 0 to 1"),
            "perms": (1 <= inference.perms <= MAX_PERMS, f"1 to {MAX_PERMS:,}"),
            "seed": (0 <= inference.seed < 2**63, "a whole number from 0 to 2^63 - 1"),
            "rel_error": (0.01 <= inference.rel_error <= 1, "a fraction from 0.01 to 1"),
            "threads": (run.threads is None or run.threads >= 1, "at least 1"),
        }
        for name, (valid, wanted) in ranges.items():
            if not valid:
                value = self.keywords()[name]
                shown = ",".join(map(str, value)) if isinstance(value, list) else value
                raise OptionError(f"{flag(name)} {shown}: give {wanted}.")
        if self.sets.frequency and filters.maf_from != "all":
            raise OptionError("--frequency and --maf-from each say where frequencies come from. Give one.")
        if not inference.refine and inference.rel_error != InferenceOptions.rel_error:
            raise OptionError("--rel-error is the precision of refinement, which --no-refine turns off. Give one.")
        if self.shard and run.out is None:
            raise OptionError("--shard needs --out, the folder that `gpuamelia merge` will read.")
        if run.scheduler and run.threads:
            raise OptionError("--threads has no effect with --scheduler: the cluster's workers have their own.")


def _convert(name: str, kind: Any, value: Any) -> Any:
    origin, members = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return _convert(name, next(member for member in members if member is not NoneType), value)
    if origin is Literal:
        if value not in members:
            raise OptionError(f"{flag(name)} {value}: choose from {', '.join(members)}.")
        return value
    if origin is tuple:
        items = [value] if isinstance(value, str | PathLike | Real) else list(value)
        if name in _COMMA_LISTS:
            items = [part for item in items for part in _split(item)]
        converted = [_convert(name, members[0], item) for item in items]
        # A file given twice is a mistake to report, not to mend.
        return tuple(converted if members[0] is Path else dict.fromkeys(converted))
    if kind in (int, float) and isinstance(value, str):
        value = int(value) if value.isdecimal() else _number(value)
    if kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, _ACCEPTED[kind]):
        raise OptionError(f"{flag(name)} {value}: give {_NOUNS[kind]}.")
    return kind(value)


def _split(item: Any) -> list[Any]:
    return [part.strip() for part in item.split(",") if part.strip()] if isinstance(item, str) else [item]


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text

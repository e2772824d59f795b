"""A scan's options, gathered from keywords, converted to their declared types and checked."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from gpuamelia.errors import OptionError, shortened
from gpuamelia.options import (
    MOST_COMPONENTS,
    DataFrame,
    Declaration,
    FilterOptions,
    GenotypeOptions,
    InferenceOptions,
    PhenotypeOptions,
    RunOptions,
    SetOptions,
    StructureOptions,
)

_ACCEPTED: dict[type, Any] = {int: Integral, float: Real, str: (str, Integral), Path: (str, PathLike), bool: bool}
_NOUNS = {int: "a whole number", float: "a number", str: "text", Path: "a path", bool: "True or False"}


def flag(name: str) -> str:
    """Return an option's spelling on the command line."""
    return "--" + name.replace("_", "-")


class Option(NamedTuple):
    """One entry of gpuamelia.options."""

    group: str  # the field of Settings that holds it
    heading: str  # under which --help lists it
    name: str
    types: tuple[Any, ...]  # those that it may have, besides None. The command line gives the first.
    default: Any
    declaration: Declaration


@dataclass(frozen=True)
class Settings:
    """All the options of one scan, in their groups."""

    genotypes: GenotypeOptions = field(default_factory=GenotypeOptions)
    phenotypes: PhenotypeOptions = field(default_factory=PhenotypeOptions)
    structure: StructureOptions = field(default_factory=StructureOptions)
    sets: SetOptions = field(default_factory=SetOptions)
    filters: FilterOptions = field(default_factory=FilterOptions)
    inference: InferenceOptions = field(default_factory=InferenceOptions)
    run: RunOptions = field(default_factory=RunOptions)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Settings":
        """Return the checked settings. A list may be one value, or text with commas. None stands for the default."""
        refuse_unknown(keywords, OPTIONS, "scan")
        values = {name: _converted(OPTIONS[name], value) for name, value in keywords.items() if value is not None}
        settings = cls()._with(values)
        settings._refuse_conflicts()
        return settings

    def value(self, option: Option) -> Any:
        """Return this option's value."""
        return getattr(getattr(self, option.group), option.name)

    def keywords(self) -> dict[str, Any]:
        """Return every option's value as JSON can hold it. A table or a list of people in memory is only described."""
        in_memory = self.given_in_memory()
        return {name: in_memory.get(name) or _for_json(self.value(option)) for name, option in OPTIONS.items()}

    def given_in_memory(self) -> dict[str, str]:
        """Return a description of each option that was given as a DataFrame or a list, instead of as a file."""
        described = {}
        for name, option in OPTIONS.items():
            value = self.value(option)
            if option.types[0] is Path and not isinstance(value, Path | None):
                described[name] = f"<a list of {len(value):,}>" if isinstance(value, tuple) else "<a DataFrame>"
        return described

    def with_absolute_paths(self) -> "Settings":
        """Return settings that mean the same from any folder."""
        return self._with({name: _absolute(option, self.value(option)) for name, option in OPTIONS.items()})

    def input_files(self) -> list[Path]:
        """Return the paths that the options name, but for --out."""
        paths = []
        for option in OPTIONS.values():
            value = self.value(option)
            items = value if isinstance(value, tuple) else (value,)
            paths += [path for item in items if option.name != "out" and (path := named_file(option, item))]
        return paths

    @property
    def shard(self) -> tuple[int, int] | None:
        """The shard's number, from 1, and how many there are."""
        if self.run.shard is None:
            return None
        found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", self.run.shard)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise OptionError(f"--shard {shortened(self.run.shard)}: give I/N with I from 1 to N, such as 3/20.")
        return int(found[1]), int(found[2])

    def _with(self, values: Mapping[str, Any]) -> "Settings":
        groups = {}
        for group in fields(self):
            changes = {name: value for name, value in values.items() if OPTIONS[name].group == group.name}
            groups[group.name] = replace(getattr(self, group.name), **changes)
        return Settings(**groups)

    def _refuse_conflicts(self) -> None:
        if self.structure.pcs not in ("auto", *map(str, range(MOST_COMPONENTS + 1))):
            given = shortened(str(self.structure.pcs))
            raise OptionError(f"--pcs {given}: give auto, or a whole number from 0 to {MOST_COMPONENTS}.")
        if self.sets.frequency and self.filters.maf_from != "all":
            raise OptionError("--frequency and --maf-from each say where frequencies come from. Give one.")
        if not self.inference.refine and self.inference.rel_error != InferenceOptions.rel_error:
            raise OptionError("--rel-error is the precision of refinement, which --no-refine turns off. Give one.")
        if self.sets.leave_one_out and not self.sets.gene:
            raise OptionError(
                "--leave-one-out tests a gene again for each of its variants. Name the genes with --gene."
            )
        if self.shard and self.run.out is None:
            raise OptionError("--shard needs --out, the folder that `gpuamelia merge` will read.")
        if self.shard and (in_memory := self.given_in_memory()):
            raise OptionError(f"With shard, give {next(iter(in_memory))} as a file: the merge reads the inputs again.")
        if self.run.scheduler and self.run.threads:
            raise OptionError("--threads has no effect with --scheduler: the cluster's workers have their own.")


def _declared_options() -> dict[str, Option]:
    options = {}
    for group, group_class in get_type_hints(Settings).items():
        for entry in fields(group_class):
            members = get_args(entry.type) if isinstance(entry.type, UnionType) else (entry.type,)
            types = tuple(member for member in members if member is not NoneType)
            declaration = entry.metadata["declaration"]
            options[entry.name] = Option(group, group_class.HEADING, entry.name, types, entry.default, declaration)
    return options


OPTIONS = _declared_options()


def refuse_unknown(given: Iterable[str], known: Iterable[str], function: str) -> None:
    """Raise an OptionError if the function is given a keyword that it doesn't know."""
    if unknown := sorted(set(given).difference(known)):
        raise OptionError(f"{function} has no option {shortened(unknown[0])!r}. Its options are {', '.join(known)}.")


def named_file(option: Option, item: Any) -> Path | None:
    """Return the file that one of an option's values names: a path, or @FILE in a list of names."""
    if isinstance(item, Path):
        return item
    if isinstance(item, str) and item.startswith("@") and "@FILE" in option.declaration.help:
        return Path(item[1:])
    return None


def _absolute(option: Option, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_absolute(option, item) for item in value)
    path = named_file(option, value)
    if path is None or str(path) == "-":
        return value
    return path.absolute() if isinstance(value, Path) else f"@{path.absolute()}"


def _for_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_for_json(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _converted(option: Option, value: Any) -> Any:
    """Return the value as one of the option's types."""
    is_table = hasattr(value, "columns")
    if is_table and DataFrame in option.types:
        return value
    is_list = isinstance(value, Iterable) and not isinstance(value, str | bytes) and not is_table
    if is_list and tuple[str, ...] in option.types[1:]:
        return tuple(_single_value(option, str, item) for item in value)
    declared = option.types[0]
    if get_origin(declared) is not tuple:
        return _single_value(option, declared, value)

    items = list(value) if is_list else [value]
    if option.declaration.commas:
        items = [part for item in items for part in _split_at_commas(item)]
    if option.default and not items:
        raise OptionError(f"{flag(option.name)} is empty. Give at least one value, or leave it out.")
    item_type = get_args(declared)[0]
    converted = [_single_value(option, item_type, item) for item in items]
    if ... not in get_args(declared):
        if len(converted) != len(get_args(declared)):
            raise OptionError(
                f"{flag(option.name)} takes {len(get_args(declared))} values: {option.declaration.metavar}."
            )
        return tuple(converted)
    # A file given twice is a mistake to report, not to mend.
    return tuple(converted if item_type is Path else dict.fromkeys(converted))


def _single_value(option: Option, declared: Any, given: Any) -> Any:
    """Return one value as the declared type, or raise an OptionError that says what the option takes."""

    def refusal(remedy: str) -> OptionError:
        return OptionError(f"{flag(option.name)} {shortened(' '.join(str(given).split()))}: {remedy}.")

    if get_origin(declared) is Literal:
        if not isinstance(given, str) or given not in get_args(declared):
            raise refusal(f"choose from {', '.join(get_args(declared))}")
        return given
    value = given
    if declared in (int, float) and isinstance(value, str):
        value = _parsed_number(value)
    if declared is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    allowed = option.declaration.allowed
    if not isinstance(value, _ACCEPTED[declared]) or (allowed and value not in allowed):
        raise refusal(f"give {_NOUNS[declared]} {allowed or ''}".rstrip())
    return declared(value)


def _split_at_commas(item: Any) -> list[Any]:
    if not isinstance(item, str):
        return [item]
    return [part.strip() for part in item.split(",") if part.strip()]


def _parsed_number(text: str) -> float | str:
    """Return the number, or the text if it isn't one. Whole numbers keep all their digits."""
    try:
        return int(text) if text.isdecimal() and len(text) < 100 else float(text)
    except ValueError:
        return text

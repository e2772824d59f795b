"""Turns the options of a design into the cells of its grid.

An axis is one design option with its list of values. A cell is one combination of values, and so one kind of study.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from gpuamelia.errors import OptionError
from gpuamelia.settings import flag
from gpuamelia.simulate.asimit import MIN_QUALITY, Asimit
from gpuamelia.simulate.ladouceur import PEOPLE, Ladouceur

Cell = Asimit | Ladouceur
Axes = Mapping[str, Sequence[Any]]

MOST_PEOPLE = 200_000
DIRECTIONS = ("one", "mixed")
# The axes of each design, with the values that its paper used.
PAPERS: dict[str, Axes] = {
    "asimit": {
        "cases": (500, 1000),
        "controls_per_case": (1.0,),
        "quality": ("genotype", "site"),
        "scenario": tuple(MIN_QUALITY),
        "direction": DIRECTIONS,
        "odds_ratio": (1.0, 1.5, 2.0, 2.5, 3.0, 4.0),
    },
    "ladouceur": {
        "people": (PEOPLE,),
        "trait": ("continuous", "extremes"),
        "scenario": ("rare",),
        "direction": DIRECTIONS,
        "causal_share": (0.1, 0.15, 0.2, 0.3),
        "effect": (0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 2.5),
    },
}
# Ladouceur's control scenarios, and the axes that each of them fixes.
CONTROLS: dict[str, Axes] = {
    "none": {"direction": ("one",), "causal_share": (0.0,), "effect": (0.0,)},
    "all-rare": {"causal_share": (1.0,)},
    "rare-common": {},
    "mixed": {"direction": ("mixed",)},
    "by-maf": {},
}
# What a control scenario takes for the other axes, unless the user gives them.
_CONTROL_DEFAULTS: Axes = {"direction": ("one",), "causal_share": (0.15,), "effect": (1.64,)}
_CHOICES: dict[str, Axes] = {
    "asimit": {**PAPERS["asimit"], "quality": ("genotype", "site", "none")},
    "ladouceur": {**PAPERS["ladouceur"], "scenario": ("rare", *CONTROLS)},
}


class _NumberRange(NamedTuple):
    parse: Callable[[str], float]
    lowest: float
    highest: float


_NUMBER_RANGES = {
    "cases": _NumberRange(int, 10, MOST_PEOPLE // 2),
    "controls_per_case": _NumberRange(float, 0.2, 100),
    "odds_ratio": _NumberRange(float, 0.01, 100),
    "people": _NumberRange(int, 100, MOST_PEOPLE),
    "causal_share": _NumberRange(float, 0, 1),
    "effect": _NumberRange(float, 0.01, 10),
}


def read_axes(design: str, options: Mapping[str, str | None]) -> Axes:
    """Return the values of each axis that was given. An option's text is a list with commas, or None."""
    if design not in PAPERS:
        raise OptionError(f"--design: there is no design {design!r}. Choose {' or '.join(PAPERS)}.")
    axes = {}
    for axis, text in options.items():
        if text is None:
            continue
        if axis not in PAPERS[design]:
            known = ", ".join(map(flag, PAPERS[design]))
            raise OptionError(f"{flag(axis)} isn't part of --design {design}, which has {known}.")
        values: list[Any] = []
        for word in map(str.strip, text.lower().split(",")):
            if axis in _NUMBER_RANGES:
                values.append(_read_number(axis, word))
            else:
                values += _read_choice(design, axis, word)
        axes[axis] = tuple(dict.fromkeys(values))
    return axes


def _read_choice(design: str, axis: str, word: str) -> Sequence[str]:
    """Return the values that a word stands for: itself, or every choice if it is "all"."""
    choices = _CHOICES[design][axis]
    if word == "all":
        return choices
    if word not in choices:
        raise OptionError(f"{flag(axis)}: there is no {word!r}. Choose from {', '.join(choices)}.")
    return [word]


def _read_number(axis: str, word: str) -> float:
    parse, lowest, highest = _NUMBER_RANGES[axis]
    with suppress(ValueError):
        if lowest <= parse(word) <= highest:
            return parse(word)
    kind = "a whole number" if parse is int else "a number"
    raise OptionError(f"{flag(axis)}: {word!r} isn't {kind} from {lowest} to {highest}. Commas separate values.")


def cells(design: str, given: Axes, defaults: Axes | None = None) -> list[Cell]:
    """Return every combination of values. An axis that isn't given takes those of `defaults`, or else of the paper."""
    axes = {**PAPERS[design], **(defaults or {}), **given}
    return _asimit_cells(axes, given) if design == "asimit" else _ladouceur_cells(axes, given)


def _combinations(axes: Axes) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _asimit_cells(axes: Axes, given: Axes) -> list[Cell]:
    if "scenario" in given and tuple(axes["quality"]) == ("none",):
        raise OptionError("--scenario says how qualities are filtered, and --quality none has no qualities.")
    grid: list[Cell] = []
    for values in _combinations(axes):
        controls = round(values.pop("controls_per_case") * values["cases"])
        if controls + values["cases"] > MOST_PEOPLE:
            raise OptionError(f"--controls-per-case: a study has at most {MOST_PEOPLE:,} people. Ask for fewer.")
        if values["quality"] == "none":
            values["scenario"] = "none"
        grid.append(Asimit(controls=controls, **values))
    return list(dict.fromkeys(grid))  # Without qualities, the scenarios are all one cell.


def _ladouceur_cells(axes: Axes, given: Axes) -> list[Cell]:
    for axis in given:
        if all(axis in CONTROLS.get(scenario, ()) for scenario in axes["scenario"]):
            raise OptionError(f"--scenario {axes['scenario'][0]} sets {flag(axis)} itself. Leave that out.")
    grid: list[Cell] = []
    for scenario in axes["scenario"]:
        scenario_axes = dict(axes)
        if scenario in CONTROLS:
            scenario_axes |= {**_CONTROL_DEFAULTS, **given, **CONTROLS[scenario]}
        scenario_axes["scenario"] = (scenario,)
        grid += [Ladouceur(**values) for values in _combinations(scenario_axes)]
    return grid

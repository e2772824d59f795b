"""From the options of a design to the cells of its grid."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

from gpuamelia.errors import OptionError
from gpuamelia.settings import flag
from gpuamelia.simulate.asimit import MIN_QUALITY, Asimit
from gpuamelia.simulate.ladouceur import PEOPLE, Ladouceur

Cell = Asimit | Ladouceur
Axes = Mapping[str, Sequence[Any]]

MOST_PEOPLE = 200_000
DIRECTIONS = ("one", "mixed")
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
# Ladouceur's control scenarios: what each fixes, and what they take unless told otherwise.
CONTROLS: dict[str, Axes] = {
    "none": {"direction": ("one",), "causal_share": (0.0,), "effect": (0.0,)},
    "all-rare": {"causal_share": (1.0,)},
    "rare-common": {},
    "mixed": {"direction": ("mixed",)},
    "by-maf": {},
}
_CONTROL_DEFAULTS: Axes = {"direction": ("one",), "causal_share": (0.15,), "effect": (1.64,)}
_WORDS: dict[str, Axes] = {
    "asimit": {**PAPERS["asimit"], "quality": ("genotype", "site", "none")},
    "ladouceur": {**PAPERS["ladouceur"], "scenario": ("rare", *CONTROLS)},
}
_NUMBERS: dict[str, tuple[Callable[[str], float], float, float]] = {
    "cases": (int, 10, MOST_PEOPLE // 2),
    "controls_per_case": (float, 0.2, 100),
    "odds_ratio": (float, 0.01, 100),
    "people": (int, 100, MOST_PEOPLE),
    "causal_share": (float, 0, 1),
    "effect": (float, 0.01, 10),
}


def read_axes(design: str, options: Mapping[str, str | None]) -> Axes:
    """The axes that were given, each as a list with commas."""
    if design not in PAPERS:
        raise OptionError(f"--design: there is no design {design!r}. Choose {' or '.join(PAPERS)}.")
    axes = {}
    for axis, text in options.items():
        if text is None:
            continue
        if axis not in PAPERS[design]:
            known = ", ".join(map(flag, PAPERS[design]))
            raise OptionError(f"{flag(axis)} isn't part of --design {design}, which has {known}.")
        values = [value for word in text.lower().split(",") for value in _values(design, axis, word.strip())]
        axes[axis] = tuple(dict.fromkeys(values))
    return axes


def _values(design: str, axis: str, word: str) -> Sequence[Any]:
    if axis not in _NUMBERS:
        choices = _WORDS[design][axis]
        if word not in (*choices, "all"):
            raise OptionError(f"{flag(axis)}: there is no {word!r}. Choose from {', '.join(choices)}.")
        return choices if word == "all" else (word,)
    kind, low, high = _NUMBERS[axis]
    try:
        if low <= kind(word) <= high:
            return (kind(word),)
    except ValueError:
        pass
    number = "a whole number" if kind is int else "a number"
    raise OptionError(f"{flag(axis)}: {word!r} isn't {number} from {low} to {high}. Commas separate values.")


def cells(design: str, given: Axes, defaults: Axes | None = None) -> list[Cell]:
    """Every combination of the given values and, for the other axes, those of `defaults` or else of the paper."""
    axes = {**PAPERS[design], **(defaults or {}), **given}
    return _asimit(axes, given) if design == "asimit" else _ladouceur(axes, given)


def _combinations(axes: Axes) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _asimit(axes: Axes, given: Axes) -> list[Cell]:
    if "scenario" in given and tuple(axes["quality"]) == ("none",):
        raise OptionError("--scenario says how qualities are filtered, and --quality none has no qualities.")
    found: list[Cell] = []
    for values in _combinations(axes):
        controls = round(values.pop("controls_per_case") * values["cases"])
        if controls + values["cases"] > MOST_PEOPLE:
            raise OptionError(f"--controls-per-case: a study has at most {MOST_PEOPLE:,} people. Ask for fewer.")
        if values["quality"] == "none":
            values["scenario"] = "none"
        found.append(Asimit(controls=controls, **values))
    return list(dict.fromkeys(found))


def _ladouceur(axes: Axes, given: Axes) -> list[Cell]:
    for axis in given:
        if all(axis in CONTROLS.get(scenario, ()) for scenario in axes["scenario"]):
            raise OptionError(f"--scenario {axes['scenario'][0]} sets {flag(axis)} itself. Leave that out.")
    found: list[Cell] = []
    for scenario in axes["scenario"]:
        own = {**_CONTROL_DEFAULTS, **given, **CONTROLS[scenario]} if scenario in CONTROLS else {}
        found += [Ladouceur(**values) for values in _combinations({**axes, **own, "scenario": (scenario,)})]
    return found
